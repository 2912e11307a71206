"""Shapers that only leave vertices out: `min_turn`, and simplifying that encloses a mask."""

import math
from typing import Any

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, int64, kernel
from rasterpoly.pipeline.simplify.arcs import Arcs
from rasterpoly.pipeline.simplify.draft import (
    Workspace,
    add_vertex,
    finish,
    flag_moved_links,
    original_of,
    split_faulty,
    turns_inside_out,
    workspace_for,
)
from rasterpoly.pipeline.simplify.guard import Guard, find_faults
from rasterpoly.pipeline.simplify.lines import (
    Lines,
    farthest_between,
    is_closed,
    is_corner,
    measured,
)
from rasterpoly.pipeline.simplify.metric import Bound

_MAX_PASSES = 64


@kernel
def drop_vertices(
    arcs: Arcs, lines: Lines, guard: Guard, bound: Bound, min_turn: float, enclose: bool
) -> Lines:
    """Leave out the vertices that turn by less than `min_turn`, within the bound."""
    work = workspace_for(arcs.table, lines, guard, bound)
    _drop_all(work, min_turn, enclose, np.empty(len(work.draft), np.int64))
    return work.result


@helper
def _drop_all(work: Workspace, min_turn: float, enclose: bool, kept: Array) -> None:
    table, lines, guard, bound, result, draft, spare = work
    for number in range(len(table)):
        arc, (_, old, old_area, _) = table[number], original_of(lines, number)
        outward = 0 if not enclose else 1 if arc.counted_on_left else -1
        count = int64(0)
        for source in kept[: _thin(old, kept, bound, min_turn, outward)]:
            count = add_vertex(draft, count, old, source, True)
        while _has_faults(guard, arc, old, old_area, draft[:count], bound, outward):
            count = split_faulty(old, draft[:count], spare, bound.metric, True)
            draft, spare = spare, draft
        finish(result, number, draft[:count])


@helper
def _thin(old: Array, kept: Array, bound: Bound, min_turn: float, outward: int) -> int:
    """List the points that stay. A pass never drops two in a row, so long runs halve evenly."""
    count, last = 0, len(old) - 1
    for index in range(len(old)):
        kept[count] = index
        count += index == 0 or index == last or is_corner(old, index)
    least = 4 if is_closed(old) else 2
    for _ in range(_MAX_PASSES):
        staying, dropped_last = 1, False
        for place in range(1, count - 1):
            before, corner, after = kept[staying - 1], kept[place], kept[place + 1]
            dropped_last = (
                not dropped_last
                and staying + count - place > least
                and _turn(old, before, corner, after, bound) < min_turn
                and farthest_between(old, before, after, bound.metric)[1] <= bound.tolerance**2
                and not _cuts_mask(old, before, after, outward)
            )
            kept[staying] = corner
            staying += not dropped_last
        kept[staying] = last
        if staying + 1 == count:
            break
        count = staying + 1
    return count


@helper
def _has_faults(
    guard: Guard, arc: Any, old: Array, old_area: float, draft: Array, bound: Bound, outward: int
) -> bool:
    found = find_faults(guard, arc, old, draft, bound)
    for link in range(len(draft) - 1):
        if _cuts_mask(old, draft[link].source, draft[link + 1].source, outward):
            found = draft[link].faulty = True
    if not found and turns_inside_out(draft, old, old_area):
        return flag_moved_links(draft, old, bound.metric)
    return found


@inlined
def _turn(line: Array, before: int, corner: int, after: int, bound: Bound) -> float:
    """The turn at a corner, in radians from 0 to π."""
    point = line[corner]
    in_u, in_v = measured(bound.metric, point.x - line[before].x, point.y - line[before].y)
    out_u, out_v = measured(bound.metric, line[after].x - point.x, line[after].y - point.y)
    return math.atan2(abs(in_u * out_v - in_v * out_u), in_u * out_u + in_v * out_v)


@helper
def _cuts_mask(line: Array, first: int, last: int, outward: int) -> bool:
    """Whether a shortcut leaves a point outside. `outward` is 1 if that is on its right, or −1."""
    start = line[first]
    dx, dy = line[last].x - start.x, line[last].y - start.y
    cuts = False
    for index in range(first + 1, last if outward else 0):
        across, down = line[index].x - start.x, line[index].y - start.y
        cuts |= outward * (dx * down - dy * across) > 0
    return cuts
