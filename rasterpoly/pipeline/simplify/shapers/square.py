"""`square`: straight walls, at right angles wherever the pixels allow it.

A line has one main direction. Each wall runs along it, across it or, at a price, any way it likes.
Dynamic programming finds the cheapest walls; the direction is then refitted to them.
"""

import math
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, int64, kernel
from rasterpoly.pipeline.simplify.arcs import Arcs
from rasterpoly.pipeline.simplify.draft import (
    Original,
    Workspace,
    add_vertex,
    leave_as_it_is,
    original_of,
    workspace_for,
)
from rasterpoly.pipeline.simplify.guard import Guard
from rasterpoly.pipeline.simplify.lines import Lines, is_closed, is_corner, longest_line, measured
from rasterpoly.pipeline.simplify.metric import Bound, Metric
from rasterpoly.pipeline.simplify.shapers import corners
from rasterpoly.pipeline.simplify.shapers.walls import (
    SECTION,
    Section,
    best_direction,
    least_misfit,
    misfit,
    misfit_along,
    section_at,
    spread_of,
)

_ALONG, _ACROSS, _FREE = range(3)
_KINDS = 3
_MOST_STARTS = 10  # the places at which the current wall may have begun; this keeps time linear
_ROUNDS = 3
_LONG_WALL = 200  # pixels
_PRICE, _SURCHARGE = 0.6, 1.5  # of a wall, and of its being free; in squared tolerances


class _SquareScratch(NamedTuple):
    """Room to work on one section."""

    sums: Array
    costs: Array  # [point, kind]: of the cheapest walls that end there with one of that kind
    begins: Array  # where that last wall begins
    starts: Array
    walls: Array


@kernel
def square_walls(arcs: Arcs, lines: Lines, guard: Guard, bound: Bound, ground: Metric) -> Lines:
    """Right angles are those of the `ground` metric."""
    room = min(longest_line(lines), SECTION + 1)
    costs, begins = np.empty((room, _KINDS)), np.empty((room, _KINDS), np.int64)
    starts, walls = np.empty(_MOST_STARTS + 1, np.int64), np.empty((room, 2), np.int64)
    scratch = _SquareScratch(np.empty((room, 5)), costs, begins, starts, walls)
    work = workspace_for(arcs.table, lines, guard, bound)
    _square_all(work, ground, scratch)
    return work.result


@helper
def _square_all(work: Workspace, ground: Metric, scratch: _SquareScratch) -> None:
    rules = corners.WallRules(metric=ground, extra_vertices=0, keeps_area=False)
    for number in range(len(work.table)):
        arc, original = work.table[number], original_of(work.lines, number)
        if corners.is_plain_already(arc, original):
            leave_as_it_is(work.result, number, original.points)
        else:
            count = _draft_walls(original, arc.is_loop, work, ground, scratch)
            corners.build_walls(work, original, count, rules)


@helper
def _draft_walls(
    original: Original, is_loop: bool, work: Workspace, ground: Metric, scratch: _SquareScratch
) -> int:
    old, draft = original.points, work.draft
    tolerance = work.bound.tolerance * work.bound.pixels_per_unit
    if is_closed(old):
        tolerance = corners.tolerance_for_loop(tolerance, original.area)
    count = add_vertex(draft, int64(0), old, int64(0), not is_loop)
    for first in range(0, len(old) - 1, SECTION):
        section = section_at(old, first, is_loop, ground, scratch.sums)
        u, v = _main_direction(old[first : first + SECTION + 1], ground)
        found = int64(0)
        for _ in range(_ROUNDS):
            _price_walls(old[first:], section, u, v, tolerance, scratch)
            found = _cheapest_walls(section.last, scratch.costs, scratch.begins, scratch.walls)
            old_u, old_v = u, v
            u, v = _refit_direction(section, scratch.walls[:found], u, v)
            ends_move = abs(u * old_v - v * old_u) * min(section.last / 4, _LONG_WALL)
            if ends_move < 0.5:
                break
        for wall in range(found - 1, -1, -1):
            start, kind = draft[count - 1], scratch.walls[wall, 1]
            if kind != _FREE:
                start.wall_u, start.wall_v = (u, v) if kind == _ALONG else (-v, u)
            count = add_vertex(draft, count, old, first + scratch.walls[wall, 0], False)
    draft[count - 1].pinned = not is_loop
    return count


@helper
def _main_direction(line: Array, metric: Metric) -> tuple[float, float]:
    """Four times the angle of a chord is the same for all four sides of a rectangle."""
    span, total = min(max(len(line) // 10, 2), 10), 0j
    for index in range(len(line) - span):
        start, end = line[index], line[index + span]
        u, v = measured(metric, end.x - start.x, end.y - start.y)
        doubled = complex(u, v) * complex(u, v)
        total += doubled * doubled / (u * u + v * v + 1e-9) ** 2
    angle = math.atan2(total.imag, total.real) / 4
    return math.cos(angle), math.sin(angle)


@helper
def _price_walls(
    line: Array, section: Section, u: float, v: float, tolerance: float, scratch: _SquareScratch
) -> None:
    """Fill in `costs` and `begins` at every corner, for the main direction (u, v)."""
    costs, begins, starts = scratch.costs, scratch.begins, scratch.starts
    price, surcharge = _PRICE * tolerance**2, _SURCHARGE * tolerance**2
    costs[0, :], starts[0], count = 0.0, 0, 1
    for end in range(1, section.last + 1):
        if end < section.last and not is_corner(line, end):
            continue
        costs[end, :] = math.inf
        worst, dearest, bar = 0, -math.inf, math.inf
        kept = 0
        for start in starts[:count]:
            spread = spread_of(section, start, end)
            along, across = misfit_along(spread, u, v), misfit_along(spread, -v, u)
            free, before = least_misfit(spread), _cheapest(costs, start)
            if (end - start == section.last) & section.starts_pinned & section.ends_pinned:
                along, across, free = math.inf, math.inf, misfit(section, start, end) - surcharge
            # Two walls in a row cannot run the same way.
            options = (
                min(costs[start, _ACROSS], costs[start, _FREE]) + along,
                min(costs[start, _ALONG], costs[start, _FREE]) + across,
                before + free + surcharge,
            )
            for kind in range(_KINDS):
                if options[kind] + price < costs[end, kind]:
                    costs[end, kind], begins[end, kind] = options[kind] + price, start
            # A longer wall from here only gets dearer, so it stays in the running only while it is
            # within the price of starting anew.
            bar = min(bar, min(options) + 3 * price + surcharge)
            if min(options) < bar:
                if min(options) > dearest:
                    worst, dearest = kept, min(options)
                starts[kept] = start
                kept += 1
        if kept == _MOST_STARTS:
            kept -= 1
            starts[worst] = starts[kept]
        starts[kept], count = end, kept + 1


@inlined
def _cheapest(costs: Array, point: int) -> float:
    return min(costs[point, _ALONG], costs[point, _ACROSS], costs[point, _FREE])


@helper
def _cheapest_walls(last: int, costs: Array, begins: Array, walls: Array) -> int:
    """List each wall's last point and kind, from the line's end back; return how many."""
    count, end, following = 0, last, int64(_FREE)
    while end:
        kind = int64(_FREE)
        for square in (_ALONG, _ACROSS):
            if square != following and costs[end, square] <= costs[end, kind]:
                kind = square
        walls[count, 0], walls[count, 1] = end, kind
        count, end, following = count + 1, begins[end, kind], kind
    return count


@helper
def _refit_direction(section: Section, walls: Array, u: float, v: float) -> tuple[float, float]:
    """The best one for the square walls together, those across being turned to lie along."""
    total_uu, total_uv, total_vv = 1e-6 * u * u, 1e-6 * u * v, 1e-6 * v * v
    for wall in range(len(walls)):
        start = walls[wall + 1, 0] if wall + 1 < len(walls) else 0
        uu, uv, vv = spread_of(section, start, walls[wall, 0])
        if walls[wall, 1] == _ALONG:
            total_uu, total_uv, total_vv = total_uu + uu, total_uv + uv, total_vv + vv
        elif walls[wall, 1] == _ACROSS:
            total_uu, total_uv, total_vv = total_uu + vv, total_uv - uv, total_vv + uu
    new_u, new_v = best_direction((total_uu, total_uv, total_vv))
    length = math.sqrt(new_u * new_u + new_v * new_v)
    return (new_u / length, new_v / length) if length > 0 else (u, v)
