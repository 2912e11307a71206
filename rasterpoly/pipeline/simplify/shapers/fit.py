"""`simplify`: few straight walls, each where it fits the pixels best, with the area kept."""

import math
from typing import Any

from rasterpoly.core.jit import Array, helper, inlined, int64, kernel
from rasterpoly.pipeline.simplify.arcs import Arcs
from rasterpoly.pipeline.simplify.draft import Desk, add_vertex, desk_for, leave_as_it_is
from rasterpoly.pipeline.simplify.guard import Bound, Guard
from rasterpoly.pipeline.simplify.lines import Lines, area_under, count_corners, is_closed, span_of
from rasterpoly.pipeline.simplify.shapers.breaks import Pad, blunted, choose_breaks, pad_for
from rasterpoly.pipeline.simplify.shapers.corners import (
    build_walls,
    is_plain_already,
    tolerance_for_loop,
)
from rasterpoly.pipeline.simplify.shapers.walls import CHUNK, chunk_at

_PRICE = 0.9  # of a vertex, in squared distance, at a tolerance of 1


@kernel
def fit_walls(arcs: Arcs, lines: Lines, guard: Guard, bound: Bound) -> Lines:
    desk = desk_for(lines)
    _fit_all(arcs.table, lines, guard, bound, desk, pad_for(lines))
    return desk.result


@helper
def _fit_all(table: Array, lines: Lines, guard: Guard, bound: Bound, desk: Desk, pad: Pad) -> None:
    for number in range(len(table)):
        arc, old = table[number], lines.points[span_of(lines, number)]
        corners, area = count_corners(old), area_under(old, old[0].x, old[0].y)
        if is_plain_already(arc, corners, area):
            leave_as_it_is(desk.result, number, old)
        else:
            count = _draft_walls(arc, old, area, bound, desk.draft, pad)
            build_walls(
                desk, count, number, guard, arc, old, area, corners + 1, bound, bound.metric, True
            )


@inlined
def _draft_walls(arc: Any, old: Array, area: float, bound: Bound, draft: Array, pad: Pad) -> int:
    tolerance, least = bound.tolerance, 2 if area == 0 else 3  # one free vertex can keep the area
    if is_closed(old):
        tolerance, least = tolerance_for_loop(tolerance, area), 5
    # On a curve, a wall that strays by t is about √t long, and so has a misfit of t² √t.
    price = _PRICE * tolerance * tolerance * math.sqrt(tolerance)
    count = add_vertex(draft, int64(0), old, int64(0), not arc.is_loop)
    for first in range(0, len(old) - 1, CHUNK):
        chunk = chunk_at(old, first, arc.is_loop, bound.metric, pad.sums)
        found = choose_breaks(old[first:], chunk, bound.metric, tolerance, price, least, pad)
        for place in range(1, found):
            start = end = pad.breaks[place]
            if place < found - 1:
                before, after = max(draft[count - 1].source - first, 0), pad.breaks[place + 1]
                start, end = blunted(old[first:], chunk, before, start, after)
            count = add_vertex(draft, count, old, first + start, False)
            if end > start:
                count = add_vertex(draft, count, old, first + end, False)
    draft[count - 1].pinned = not arc.is_loop
    return count
