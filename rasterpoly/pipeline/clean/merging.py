"""The rule of `min_area`: small groups take turns, the smallest first, to join a neighbour.

At its turn a group takes the value with which it shares most border, and so becomes one with every
neighbour of that value. If they are still small together, they get a later turn. With bins, it
takes the class nearest the middle of those that its pixels had, so it does not drift down a slope.

Turns go by pixels, then by lot, then in scan order. A group joins none that is smaller and still
has a turn to come, so it at least doubles. All turns from n up to 2n pixels can therefore be
sorted at once, as a *round*.
"""

import numpy as np

from rasterpoly.core.jit import Array, inlined, int64, kernel, uint64
from rasterpoly.pipeline.clean.graph import (
    CONTACT,
    DEFERRED,
    FIXED,
    LOTS,
    OPEN,
    Adjacency,
    join_groups,
    list_neighbours,
)
from rasterpoly.pipeline.sheet import BEYOND

_MOST_PLAIN_KEY = 2**16


def merge(graph: Adjacency, min_area: float, is_ordered: bool) -> None:
    """Take every turn, until each group is fixed, deferred or dropped."""
    groups = graph.groups
    waiting = np.flatnonzero(groups["state"] != FIXED)
    if not len(waiting):
        return
    labels = groups["key"]
    if not is_ordered and labels.max() > _MOST_PLAIN_KEY:
        labels = np.unique(labels, return_inverse=True)[1]
    groups["label"] = labels
    shared, found = np.zeros(int(labels.max()) + 1, np.int64), np.empty(len(graph.borders), CONTACT)
    limit = 2
    while len(waiting):
        waiting, due, turns = _next_round(graph, waiting, limit)
        # NumPy sorts 16 bits or fewer by counting.
        order = turns.astype(np.min_scalar_type(limit * LOTS - 1)).argsort(kind="stable")
        _take_turns(graph, due[order], limit, min_area, is_ordered, shared, found)
        limit *= 2


@kernel
def _next_round(graph: Adjacency, waiting: Array, limit: int) -> tuple[Array, Array, Array]:
    """The groups that still have a turn to come; those under `limit` pixels, and their turns."""
    due, turns = np.empty(len(waiting), np.int64), np.empty(len(waiting), np.int64)
    count = due_count = 0
    for index in waiting:
        group, is_waiting = graph.groups[index], _is_waiting(graph, index)
        waiting[count], due[due_count] = index, index
        turns[due_count] = group.pixels * LOTS + group.lot
        count += is_waiting
        due_count += is_waiting & (group.pixels < limit)
    return waiting[:count], due[:due_count], turns[:due_count]


@inlined
def _is_waiting(graph: Adjacency, index: int) -> bool:
    return (graph.parent[uint64(index)] == index) & (graph.groups[uint64(index)].state <= OPEN)


@kernel
def _take_turns(
    graph: Adjacency,
    due: Array,
    limit: int,
    min_area: float,
    is_ordered: bool,
    shared: Array,
    found: Array,
) -> None:
    """`shared` has a 0 for each label, and `found` has room for any group's contacts."""
    for index in due:
        if _is_waiting(graph, index) and graph.groups[index].pixels < limit:  # none has joined it
            _take_turn(graph, index, min_area, is_ordered, shared, found)


@inlined
def _take_turn(
    graph: Adjacency, index: int, min_area: float, is_ordered: bool, shared: Array, found: Array
) -> None:
    groups, group = graph.groups, graph.groups[uint64(index)]
    count, is_in_doubt = list_neighbours(graph, index, found), group.state == OPEN
    for at in range(count):
        other = groups[np.uint32(found[at].other)]
        shared[np.uint32(other.label)] += found[at].length
        is_in_doubt |= other.state == DEFERRED
    chosen = groups[_choose(groups, group, found, count, is_ordered, shared)]
    if is_in_doubt:
        group.state = DEFERRED
    elif count == 0:
        graph.parent[index] = BEYOND
    else:
        group.key, group.label = chosen.key, chosen.label
        for at in range(_keep_alike(groups, group.label, found, count)):
            index = join_groups(graph, index, found[at].other, min_area)


@inlined
def _choose(
    groups: Array, group: np.record, found: Array, count: int, is_ordered: bool, shared: Array
) -> int:
    """A neighbour with the best value. It sets `shared` back to 0.

    The lot says whether a tie goes up or down, so that no class is favoured. Bins always go down,
    since specks on an even slope then pair off.
    """
    sign = 1 - 2 * int64(is_ordered | (group.lot % 2 == 1))
    chosen, least_distance, most_merit = BEYOND, 2**62, 0
    for at in range(count):
        label = int64(groups[np.uint32(found[at].other)].label)
        distance = abs(2 * label - group.low - group.high) if is_ordered else 0
        merit = (shared[uint64(label)] << 32) + sign * label
        shared[uint64(label)] = 0  # a repeat then loses to its first
        is_better = (distance < least_distance) | (
            (distance == least_distance) & (merit > most_merit)
        )
        chosen = found[at].other if is_better else chosen
        most_merit = merit if is_better else most_merit
        least_distance = min(distance, least_distance)
    return chosen


@inlined
def _keep_alike(groups: Array, label: int, found: Array, count: int) -> int:
    """Move the neighbours with this label to the front, without runs of one; return how many."""
    kept, last = 0, BEYOND
    for at in range(count):
        other = found[at].other
        found[uint64(kept)].other = other
        is_new = (groups[np.uint32(other)].label == label) & (other != last)
        last = other if is_new else last
        kept += is_new
    return kept
