"""`simplify`: few straight walls, each where it fits the pixels best, with the area kept."""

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
from rasterpoly.pipeline.simplify.lines import Lines, is_closed
from rasterpoly.pipeline.simplify.metric import Bound
from rasterpoly.pipeline.simplify.shapers import breaks, corners
from rasterpoly.pipeline.simplify.shapers.walls import SECTION, section_at


@kernel
def fit_walls(arcs: Arcs, lines: Lines, guard: Guard, bound: Bound) -> Lines:
    work = workspace_for(arcs.table, lines, guard, bound)
    _fit_all(work, breaks.scratch_for(lines))
    return work.result


@helper
def _fit_all(work: Workspace, scratch: breaks.BreakScratch) -> None:
    rules = corners.WallRules(metric=work.bound.metric, extra_vertices=-1, keeps_area=True)
    for number in range(len(work.table)):
        arc, original = work.table[number], original_of(work.lines, number)
        if corners.is_plain_already(arc, original):
            leave_as_it_is(work.result, number, original.points)
        else:
            count = _draft_walls(original, arc.is_loop, work.bound, work.draft, scratch)
            corners.build_walls(work, original, count, rules)


@inlined
def _draft_walls(
    original: Original, is_loop: bool, bound: Bound, draft: Array, scratch: breaks.BreakScratch
) -> int:
    old, area = original.points, original.area
    tolerance, least = bound.tolerance, 2 if area == 0 else 3  # one free vertex can keep the area
    if is_closed(old):
        tolerance, least = corners.tolerance_for_loop(tolerance, area), 5
    count = add_vertex(draft, int64(0), old, int64(0), not is_loop)
    for first in range(0, len(old) - 1, SECTION):
        section = section_at(old, first, is_loop, bound.metric, scratch.sums)
        found = breaks.choose_breaks(old[first:], section, bound.metric, tolerance, least, scratch)
        for place in range(1, found):
            start = end = scratch.breaks[place]
            if place < found - 1:
                before, after = max(draft[count - 1].source - first, 0), scratch.breaks[place + 1]
                start, end = breaks.blunted(old[first:], section, before, start, after)
            count = add_vertex(draft, count, old, first + start, False)
            if end > start:
                count = add_vertex(draft, count, old, first + end, False)
    draft[count - 1].pinned = not is_loop
    return count
