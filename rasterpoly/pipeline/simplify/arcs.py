"""Find a sheet's arcs and decide each one that is clear of the open seams.

An arc runs from junction to junction, or is a loop with none. It is always read from its earliest
end in scan order, so its result does not depend on the windows.
"""

import numpy as np

from rasterpoly.jit import Array, helper, inlined, int64, kernel
from rasterpoly.pipeline.sheet import DROPPED, EAST, KEPT, UNDECIDED, Sheet
from rasterpoly.pipeline.simplify.guard import Arc
from rasterpoly.pipeline.simplify.links import step
from rasterpoly.pipeline.simplify.lossless import MAX_SLIDE, keep_lossless
from rasterpoly.pipeline.simplify.measure import heading_from
from rasterpoly.pipeline.simplify.rounding import round_corners
from rasterpoly.pipeline.simplify.rule import MAX_TURN_SHIFT, Rule
from rasterpoly.pipeline.simplify.shortcuts import STACK_SIZE, next_vertex, refit, split, thin
from rasterpoly.pipeline.simplify.walk import ends_arc, follow, onward

_ANY_TURN = 4.0  # more than π


def simplify_arcs(
    sheet: Sheet, links: Array, width: int, rule: Rule, upper: int, lower: int
) -> None:
    """Set the fate of the nodes on every arc that lies wholly between lines `upper` and `lower`."""
    size, lines = len(sheet.nodes) + 1, sheet.bottom - sheet.top + 1
    shift = (lines * width // size).bit_length()  # a node or two to a bucket
    arc = Arc(
        path=np.empty(size, np.int32),
        xs=np.empty(size, np.int32),
        ys=np.empty(size, np.int32),
        fates=np.empty(size, np.uint8),
        place=np.full(size, -1, np.int32),
        nodes=sheet.nodes,
        faces=sheet.faces,
        links=links,
        buckets=np.empty((lines, (width >> shift) + 2), np.int32),
        shift=shift,
        top=sheet.top,
    )
    _simplify_all(arc, rule, upper, lower, np.empty((STACK_SIZE, 2), np.int64))


@kernel
def _simplify_all(arc: Arc, rule: Rule, upper: int, lower: int, stack: Array) -> None:
    nodes = arc.nodes
    _fill_buckets(arc)
    for is_free_loop in (False, True):  # what no junction leads to is a loop
        for start in range(len(nodes)):
            if ends_arc(nodes, start) == is_free_loop:
                continue
            for direction in range(4):
                corner = start if is_free_loop else follow(nodes, arc.links, start, direction)
                if corner < 0 or not _is_waiting(arc, corner):
                    continue
                last = _read(arc, start, EAST if is_free_loop else direction)
                if _lies_between(arc, last, upper, lower):
                    _decide(arc, rule, last, is_free_loop, stack)


@helper
def _fill_buckets(arc: Arc) -> None:
    arc.buckets[:] = 0
    for index in range(len(arc.nodes)):
        arc.buckets[arc.nodes[index].y - arc.top, (arc.nodes[index].x >> arc.shift) + 1] += 1
    total = 0
    for line in range(arc.buckets.shape[0]):
        for bucket in range(arc.buckets.shape[1]):
            total += arc.buckets[line, bucket]
            arc.buckets[line, bucket] = total


@inlined
def _is_waiting(arc: Arc, node: int) -> bool:
    undecided = arc.nodes[node].fate == UNDECIDED and arc.place[node] < 0
    return undecided and not ends_arc(arc.nodes, node)


@inlined
def _read(arc: Arc, start: int, heading: int) -> int:
    """Load the arc that leaves `start` on `heading`; return the place of its last node."""
    index, place = start, 0
    while True:
        node = arc.nodes[index]
        arc.path[place], arc.xs[place], arc.ys[place] = index, node.x, node.y
        arc.fates[place], arc.place[index] = node.fate, place
        if place:
            if index == start or ends_arc(arc.nodes, index):
                return place
            heading = onward(node.edges, heading)
        index = step(arc.links, index, heading)
        place += 1


@inlined
def _lies_between(arc: Arc, last: int, upper: int, lower: int) -> bool:
    between = True
    for place in range(last + 1):
        between &= upper < arc.ys[place] < lower
    return between


@inlined
def _decide(arc: Arc, rule: Rule, last: int, is_free_loop: bool, stack: Array) -> None:
    if rule.lossless:
        # The guards of the later steps need every vertex on a traced corner.
        keep_lossless(arc, last, 0 if rule.min_turn or rule.smooth else MAX_SLIDE, stack)
    elif rule.tolerance:
        split(arc, rule, last, stack)
        _thin_all_round(arc, rule, last, is_free_loop, rule.tolerance, np.float64(_ANY_TURN))
        if rule.refit:
            refit(arc, rule, last)
    if rule.min_turn:
        for place in range(last + 1):
            arc.fates[place] = DROPPED if arc.fates[place] == DROPPED else UNDECIDED
        shift = rule.tolerance + MAX_TURN_SHIFT
        _thin_all_round(arc, rule, last, is_free_loop, shift, rule.min_turn)
    if rule.smooth:
        round_corners(arc, last, is_free_loop)
    for place in range(0 if is_free_loop else 1, last):
        fate = arc.fates[place]
        arc.nodes[arc.path[place]].fate = KEPT if fate == UNDECIDED else fate


@helper
def _thin_all_round(
    arc: Arc, rule: Rule, last: int, is_free_loop: bool, tolerance: float, min_turn: float
) -> None:
    """Thin an arc. A loop is then read again from its next vertex, so its start can go too."""
    thin(arc, rule, last, tolerance, min_turn)
    if is_free_loop:
        for place in range(last):
            arc.nodes[arc.path[place]].fate = arc.fates[place]
        second = next_vertex(arc, int64(0), last)
        _read(arc, int64(arc.path[second]), heading_from(arc, second))
        thin(arc, rule, last, tolerance, min_turn)
