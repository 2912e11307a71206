"""The rule of `min_area`: small groups take turns, the smallest first, to join a neighbour.

At its turn a group takes the value with which it shares most border, and so becomes one with every
neighbour of that value. If they are still small together, they get a later turn. With bins, it
takes the class nearest the middle of those that its pixels had, so it does not drift down a slope.

Turns go by pixels, then by lot, then in scan order. Their order matters only between neighbours,
so nothing is sorted: groups are visited in scan order, which suits the processor's cache, and each
first lets its earlier neighbours go. A group at least doubles at each turn, so it has few.
"""

import numpy as np

from rasterpoly.core.jit import Array, inlined, int64, kernel, record, uint64
from rasterpoly.pipeline.clean.graph import (
    CONTACT,
    DEFERRED,
    LOTS,
    OPEN,
    Adjacency,
    join_groups,
    list_neighbours,
)
from rasterpoly.pipeline.sheet import BEYOND

_MOST_PLAIN_KEY = 2**16
_CALL = record(group="i8", turn="i8")


def merge(graph: Adjacency, min_area: float, is_ordered: bool) -> None:
    """Take every turn, until each group is fixed, deferred or dropped."""
    labels = graph.groups["key"]
    if not is_ordered and labels.max() > _MOST_PLAIN_KEY:
        labels = np.unique(labels, return_inverse=True)[1]
    graph.groups["label"] = labels
    _take_turns(graph, int(labels.max()) + 1, min_area, is_ordered)


@kernel
def _take_turns(graph: Adjacency, label_count: int, min_area: float, is_ordered: bool) -> None:
    shared, found = np.zeros(label_count, np.int64), np.empty(len(graph.borders), CONTACT)
    stack = np.empty(len(graph.borders) + 1, _CALL)
    for start in range(len(graph.groups)):
        while _is_waiting(graph, start):
            stack[0].group, stack[0].turn, depth = start, _turn_of(graph.groups[start]), 1
            while depth:
                depth = _visit(graph, stack, depth, min_area, is_ordered, shared, found)


@inlined
def _is_waiting(graph: Adjacency, index: int) -> bool:
    return (graph.parent[uint64(index)] == index) & (graph.groups[uint64(index)].state <= OPEN)


@inlined
def _turn_of(group: np.record) -> int:
    return group.pixels * LOTS + group.lot


@inlined
def _visit(
    graph: Adjacency,
    stack: Array,
    depth: int,
    min_area: float,
    is_ordered: bool,
    shared: Array,
    found: Array,
) -> int:
    """Call the top group's earlier neighbours, or else take its turn. Return the new depth.

    A group calls only earlier ones, so no border adds to the stack twice at one time.
    """
    groups, index, turn = graph.groups, stack[depth - 1].group, stack[depth - 1].turn
    group = groups[uint64(index)]
    if not _is_waiting(graph, index) or _turn_of(group) != turn:  # it has merged since its call
        return depth - 1
    count, is_in_doubt, top = list_neighbours(graph, index, found), group.state == OPEN, depth
    for at in range(count):
        call, other = stack[uint64(top)], groups[np.uint32(found[at].other)]
        call.group, call.turn = found[at].other, _turn_of(other)
        top += (other.state <= OPEN) & (call.turn < turn + (call.group < index))
        is_in_doubt |= other.state == DEFERRED
    if top > depth:
        return top
    if is_in_doubt:
        group.state = DEFERRED
    elif count == 0:
        graph.parent[index] = BEYOND
    else:
        chosen = groups[_choose(groups, group, found, count, is_ordered, shared)]
        group.key, group.label = chosen.key, chosen.label
        for at in range(_keep_alike(groups, group.label, found, count)):
            index = join_groups(graph, index, found[at].other, min_area)
    return depth - 1


@inlined
def _choose(
    groups: Array, group: np.record, found: Array, count: int, is_ordered: bool, shared: Array
) -> int:
    """A neighbour with the best value. `shared` has a 0 for each label, before and after.

    The lot says whether a tie goes up or down, so that no class is favoured. Bins always go down,
    since specks on an even slope then pair off.
    """
    for at in range(count):
        shared[np.uint32(groups[np.uint32(found[at].other)].label)] += found[at].length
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
