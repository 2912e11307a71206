"""Choose an arc's vertices within a tolerance: split at the worst corner, then thin out."""

import numpy as np

from rasterpoly.jit import Array, helper, inlined, int64
from rasterpoly.pipeline.sheet import DROPPED, KEPT, UNDECIDED
from rasterpoly.pipeline.simplify.guard import Arc, is_safe
from rasterpoly.pipeline.simplify.measure import (
    bulge,
    farthest,
    offset,
    outermost,
    squared_distance,
    turn,
)
from rasterpoly.pipeline.simplify.rule import Rule
from rasterpoly.pipeline.simplify.walk import ends_arc, follow, onward

_LOPSIDED_DEPTH = 32  # below this depth splits keep to the middle half, so time is n log n
STACK_SIZE = 256
_MAX_PASSES = 64
_REFIT_REACH = 2


@helper
def split(arc: Arc, rule: Rule, last: int, stack: Array) -> None:
    """Douglas–Peucker, which also splits where a shortcut is not safe."""
    for place in range(1, last):
        arc.fates[place] = DROPPED
    if arc.path[0] == arc.path[last]:
        _open_loop(arc, rule, last)
    first = 0
    while first < last:
        end = first + 1
        while arc.fates[end] == DROPPED:
            end += 1
        stack[0, 0], stack[0, 1] = end, 0
        height = 1
        while height:
            end, depth = stack[height - 1, 0], stack[height - 1, 1]
            worst, distance = farthest(arc, rule, first, end, int64(0))
            if end - first == 1 or _accepts(arc, rule, first, end, last, distance, rule.tolerance):
                first = end
                height -= 1
                continue
            if depth > _LOPSIDED_DEPTH:
                worst, _ = farthest(arc, rule, first, end, (end - first) // 4)
            elif rule.enclose and outermost(arc, first, end) >= 0:
                worst = outermost(arc, first, end)
            arc.fates[worst] = UNDECIDED
            stack[height - 1, 1] = depth + 1
            stack[height, 0], stack[height, 1] = worst, depth + 1
            height += 1


@helper
def _open_loop(arc: Arc, rule: Rule, last: int) -> None:
    """Keep the two corners that make the widest triangle with a loop's start."""
    start = none = int64(0)
    far, _ = farthest(arc, rule, start, last, none)
    before, before_distance = farthest(arc, rule, start, far, none)
    after, after_distance = farthest(arc, rule, far, last, none)
    arc.fates[far] = UNDECIDED
    arc.fates[before if before_distance >= after_distance else after] = UNDECIDED


@helper
def thin(arc: Arc, rule: Rule, last: int, tolerance: float, min_turn: float) -> None:
    """Drop vertices that turn less than `min_turn`, where their neighbours can be joined.

    A vertex is UNDECIDED until it has been tried between its present neighbours. One pass never
    drops two in a row, so each pass is linear, and long runs halve evenly.
    """
    spare = -3 if arc.path[0] == arc.path[last] else 0  # a loop needs three vertices
    for place in range(last):
        spare += arc.fates[place] != DROPPED
    for _ in range(_MAX_PASSES):
        spare_before = spare
        before = int64(0)
        corner = next_vertex(arc, before, last)
        while corner < last and spare > 0:
            after = next_vertex(arc, corner, last)
            if arc.fates[corner] == UNDECIDED:
                arc.fates[corner] = KEPT
                if min_turn > np.pi or turn(arc, rule, before, corner, after) < min_turn:
                    distance = farthest(arc, rule, before, after, int64(0))[1]
                    if _accepts(arc, rule, before, after, last, distance, tolerance):
                        arc.fates[corner] = DROPPED
                        arc.fates[before] = arc.fates[after] = UNDECIDED
                        spare -= 1
                        corner, after = after, next_vertex(arc, after, last)
            before, corner = corner, after
        if spare == spare_before:
            return


@helper
def refit(arc: Arc, rule: Rule, last: int) -> None:
    """Move each vertex to the nearby corner that best balances the pockets beside its two edges."""
    before = int64(0)
    corner = next_vertex(arc, before, last)
    while corner < last:
        after = next_vertex(arc, corner, last)
        best, least = corner, bulge(arc, before, corner) + bulge(arc, corner, after)
        for place in range(
            max(before + 1, corner - _REFIT_REACH), min(after, corner + _REFIT_REACH + 1)
        ):
            imbalance = bulge(arc, before, place) + bulge(arc, place, after)
            if imbalance < least:
                best, least = place, imbalance
        is_better = best != corner
        for first, end in ((before, best), (best, after)):
            if is_better and end - first > 1:
                distance = farthest(arc, rule, first, end, int64(0))[1]
                is_better = _accepts(arc, rule, first, end, last, distance, rule.tolerance)
        if is_better:
            arc.fates[corner], arc.fates[best], corner = DROPPED, KEPT, best
        before, corner = corner, after


@inlined
def next_vertex(arc: Arc, place: int, last: int) -> int:
    """The next corner that has not been dropped."""
    place += 1
    while place < last and arc.fates[place] == DROPPED:
        place += 1
    return place


@inlined
def _accepts(
    arc: Arc, rule: Rule, first: int, end: int, last: int, distance: float, tolerance: float
) -> bool:
    if distance > tolerance * tolerance or (rule.enclose and outermost(arc, first, end) >= 0):
        return False
    if end - first == last and _yields_to_twin(arc, rule, last, tolerance):
        return False
    return is_safe(arc, first, end)


@helper
def _yields_to_twin(arc: Arc, rule: Rule, last: int, tolerance: float) -> bool:
    """Whether another arc with the same two ends has first claim to the segment between them.

    The claim goes to an arc that is that segment already, else to the first, by the direction in
    which it leaves, of those that lie within the tolerance. `min_turn` comes afterwards, when any
    of them may have taken it.
    """
    start = int64(arc.path[0])
    end_u, end_v = offset(arc, rule, int64(0), arc.xs[last], arc.ys[last])
    passed_own = False
    for direction in range(4):
        heading = direction
        node = follow(arc.nodes, arc.links, start, heading)
        if node == arc.path[1]:
            passed_own = True
            continue
        has_claim = not passed_own or tolerance > rule.tolerance
        while has_claim and node >= 0 and not ends_arc(arc.nodes, node):
            u, v = offset(arc, rule, int64(0), arc.nodes[node].x, arc.nodes[node].y)
            if squared_distance(u, v, end_u, end_v) > tolerance * tolerance:
                break
            heading = onward(arc.nodes[node].edges, heading)
            node = follow(arc.nodes, arc.links, node, heading)
        if node == arc.path[last]:
            return True
    return False
