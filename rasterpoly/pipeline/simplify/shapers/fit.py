"""`simplify`: few straight walls, each where it fits the pixels best, with the area kept."""

import math
from typing import Any

from rasterpoly.jit import Array, helper, inlined, int64, kernel
from rasterpoly.pipeline.simplify.arcs import Arcs
from rasterpoly.pipeline.simplify.draft import Desk, add_vertex, desk_for, leave_as_it_is
from rasterpoly.pipeline.simplify.guard import Bound, Guard
from rasterpoly.pipeline.simplify.lines import Lines, area_under, count_corners, span_of
from rasterpoly.pipeline.simplify.shapers.breaks import Pad, choose_breaks, pad_for
from rasterpoly.pipeline.simplify.shapers.corners import build_walls
from rasterpoly.pipeline.simplify.shapers.walls import CHUNK, chunk_at


@kernel
def fit_walls(arcs: Arcs, lines: Lines, guard: Guard, bound: Bound, tune: Array) -> Lines:
    desk = desk_for(lines)
    _fit_all(arcs.table, lines, guard, bound, desk, pad_for(lines), tune)
    return desk.result


@helper
def _fit_all(
    table: Array, lines: Lines, guard: Guard, bound: Bound, desk: Desk, pad: Pad, tune: Array
) -> None:
    for number in range(len(table)):
        arc, old = table[number], lines.points[span_of(lines, number)]
        corners = count_corners(old)
        if corners <= (3 if arc.is_loop else 1):  # a rectangle, or a line with no vertex to spare
            leave_as_it_is(desk.result, number, old)
        else:
            area = area_under(old, old[0].x, old[0].y)
            count = _draft_walls(arc, old, area, bound, desk.draft, pad, tune)
            build_walls(
                desk, count, number, guard, arc, old, area, corners + 1, bound, bound.metric, True
            )


@inlined
def _draft_walls(
    arc: Any, old: Array, area: float, bound: Bound, draft: Array, pad: Pad, tune: Array
) -> int:
    tolerance = bound.tolerance
    if arc.is_loop:
        tolerance = min(tolerance, tune[4] * math.sqrt(abs(area) / 2))
    grain = min(tune[0] * tolerance ** tune[5], bound.tolerance)
    price = tune[1] * tolerance ** tune[2]
    least = 5 if arc.is_loop else 2 if abs(area) < 1e-9 else 3
    count = add_vertex(draft, int64(0), old, int64(0), not arc.is_loop)
    for first in range(0, len(old) - 1, CHUNK):
        chunk = chunk_at(old, first, arc.is_loop, bound.metric, pad.sums)
        for place in range(
            1, choose_breaks(old[first:], chunk, bound.metric, grain, price, least, pad)
        ):
            count = add_vertex(draft, count, old, first + pad.breaks[place], False)
    draft[count - 1].pinned = not arc.is_loop
    return count
