"""The simplify stage on one sheet: find the arcs, map their territory, and run the shapers."""

from itertools import pairwise

import numpy as np

from rasterpoly.core.jit import Array, int64, kernel
from rasterpoly.pipeline.sheet import Crossings, ShapedArcs, Sheet, join_shaped, port_of
from rasterpoly.pipeline.simplify import subpixel
from rasterpoly.pipeline.simplify.arcs import Arcs, take_arcs
from rasterpoly.pipeline.simplify.context import edges_near, keep_context, unshaped_edges
from rasterpoly.pipeline.simplify.guard import Guard, bound_of
from rasterpoly.pipeline.simplify.lines import traced_lines, vertices_of
from rasterpoly.pipeline.simplify.links import link_nodes
from rasterpoly.pipeline.simplify.metric import Metric
from rasterpoly.pipeline.simplify.shapers.fit import fit_walls
from rasterpoly.pipeline.simplify.shapers.lossless import keep_centres
from rasterpoly.pipeline.simplify.shapers.shortcuts import ANY_TURN, drop_vertices
from rasterpoly.pipeline.simplify.shapers.smooth import ladder_up_to, smooth_lines
from rasterpoly.pipeline.simplify.shapers.square import square_walls
from rasterpoly.pipeline.simplify.style import MAX_TURN_SHIFT, Mapper, Style
from rasterpoly.pipeline.simplify.territory import map_territory

_BATCH_STEPS = 2**15  # a batch's lines stay in the processor's cache
_MOST_SLACK = 64


def simplify(sheet: Sheet, width: int, style: Style, upper: int, lower: int, run: Mapper) -> Sheet:
    """Shape every arc that has no line yet and lies wholly between lines `upper` and `lower`."""
    nodes, links = sheet.nodes, link_nodes(sheet.nodes, width)
    is_whole = sheet.shaped is None and upper < sheet.top and lower > sheet.bottom
    unshaped_before = None if is_whole else unshaped_edges(nodes)
    arcs = take_arcs(nodes, sheet.faces, links, upper, lower)
    if not len(arcs.table):
        return sheet
    guard = None
    if style.needs_guard:
        others = np.empty((0, 4), np.int32)
        if unshaped_before is not None:
            taken = unshaped_before & ~unshaped_edges(nodes)
            others = edges_near(arcs, ~taken, sheet, links, width, style.reach)
        territory = map_territory(arcs, others, sheet.top, sheet.bottom, width, style.furthest)
        guard = Guard(territory, min(2 * style.furthest - 2, _MOST_SLACK))
    interpolate = None
    if sheet.crossings is not None:
        interpolate = subpixel.interpolator(sheet.crossings, sheet.top, sheet.bottom, width)
    work = [each for batch in _batches(arcs) for each in _with_styles(batch, style)]
    batches = run(lambda each: _shape(each[0], each[1], guard, interpolate), work)
    earlier = [] if sheet.shaped is None else [sheet.shaped]
    return sheet._replace(shaped=join_shaped([*earlier, *batches]))


def _batches(arcs: Arcs) -> list[Arcs]:
    marks = arcs.table["mark"]
    if marks[-1] < _BATCH_STEPS:
        return [arcs]
    starts = np.unique(np.searchsorted(marks, np.arange(0, marks[-1], _BATCH_STEPS)))
    return [arcs.part(start, stop) for start, stop in pairwise([*starts, len(marks)])]


def _with_styles(arcs: Arcs, style: Style) -> list[tuple[Arcs, Style]]:
    if style.gauge is None:
        return [(arcs, style)]
    return [
        (group, style._replace(tolerance=tolerance, metric=metric, ground=metric))
        for group, tolerance, metric in style.gauge.sort(arcs)
    ]


def _shape(
    arcs: Arcs, style: Style, guard: Guard | None, interpolate: subpixel.Interpolator | None
) -> ShapedArcs:
    """The shapers that the style asks for, each on the lines of the one before."""
    lines = traced = traced_lines(arcs)
    if interpolate is not None:
        lines = interpolate(arcs, traced)
    if style.lossless:
        lines = keep_centres(traced, lines)
    if guard is not None:
        bound = bound_of(style.tolerance, style.metric)
        if style.tolerance and style.enclose:
            lines = drop_vertices(arcs, lines, guard, bound, ANY_TURN, True)
        elif style.tolerance and style.square:
            lines = square_walls(arcs, lines, guard, bound, style.ground)
        elif style.tolerance:
            lines = fit_walls(arcs, lines, guard, bound)
        if style.min_turn:
            bound = bound_of(MAX_TURN_SHIFT, style.metric)
            lines = drop_vertices(arcs, lines, guard, bound, style.min_turn, style.enclose)
        if style.smooth:
            bound = bound_of(style.smooth_shift, Metric())
            lines = smooth_lines(arcs, lines, guard, bound, ladder_up_to(style.blur))
    return ShapedArcs(*vertices_of(arcs, lines))


def what_stays(
    sheet: Sheet, width: int, style: Style, waiting: Array, needed: Array
) -> tuple[ShapedArcs | None, Crossings | None]:
    """What a rest needs for this stage: more `needed` nodes, and the lines and crossings to carry.

    The lines are those of the `waiting` faces, and their ports are numbered as in the rest.
    """
    links = link_nodes(sheet.nodes, width)
    is_near = keep_context(sheet, links, width, style.reach, needed)
    shaped = crossings = None
    if sheet.shaped is not None:
        shaped = ShapedArcs(*_lines_of(sheet.nodes, sheet.shaped, waiting, needed))
    if sheet.crossings is not None:
        stays = is_near(*subpixel.positions_of(sheet.crossings, width))
        crossings = Crossings(sheet.crossings.places[stays], sheet.crossings.shifts[stays])
    return shaped, crossings


@kernel
def _lines_of(
    nodes: Array, shaped: ShapedArcs, faces: Array, needed: Array
) -> tuple[Array, Array, Array]:
    number, count = np.empty(len(nodes), np.int32), 0
    for index in range(len(nodes)):
        number[index] = count
        count += needed[index]
    chosen, count, size = np.empty(len(shaped.ports) + 1, np.int64), 0, 0
    for arc in range(len(shaped.ports)):
        node, direction = divmod(shaped.ports[arc, 0], 4)
        stays = faces[nodes[node].faces[direction]] | faces[nodes[node].faces[(direction + 1) & 3]]
        chosen[count] = arc
        count, size = count + stays, size + stays * (shaped.offsets[arc + 1] - shaped.offsets[arc])
    ports = np.empty((count, 2), np.int64)
    offsets = np.zeros(count + 1, np.int64)
    coords = np.empty((size, 2))
    for kept, arc in enumerate(chosen[:count]):
        for end in range(2):
            node, direction = divmod(shaped.ports[arc, end], 4)
            ports[kept, end] = port_of(int64(number[node]), direction)
        at = offsets[kept]
        for point in range(shaped.offsets[arc], shaped.offsets[arc + 1]):
            coords[at, 0], coords[at, 1] = shaped.coords[point, 0], shaped.coords[point, 1]
            at += 1
        offsets[kept + 1] = at
    return ports, offsets, coords
