"""The simplify stage on one sheet: find the arcs, map their territory, and run the shapers."""

from importlib import import_module

import numpy as np

from rasterpoly.core.flat import take_rings
from rasterpoly.core.jit import Array, int64, kernel
from rasterpoly.pipeline.sheet import Crossings, ShapedArcs, Sheet, join_shaped, port_of, right_of
from rasterpoly.pipeline.simplify import subpixel
from rasterpoly.pipeline.simplify.arcs import Arcs, take_arcs
from rasterpoly.pipeline.simplify.context import edges_near, keep_context, unshaped_edges
from rasterpoly.pipeline.simplify.guard import Guard
from rasterpoly.pipeline.simplify.lines import traced_lines, vertices_of
from rasterpoly.pipeline.simplify.links import link_nodes
from rasterpoly.pipeline.simplify.style import Mapper, Style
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
    return [Arcs(table, arcs.corners) for table in np.split(arcs.table, starts[1:])]


def _with_styles(arcs: Arcs, style: Style) -> list[tuple[Arcs, Style]]:
    if style.belts is None:
        return [(arcs, style)]
    return [
        (group, style._replace(tolerance=tolerance, metric=metric, ground=metric))
        for group, tolerance, metric in style.belts.sort(arcs)
    ]


def _shape(
    arcs: Arcs, style: Style, guard: Guard | None, interpolate: subpixel.Interpolator | None
) -> ShapedArcs:
    """Run the shapers that the style asks for."""
    lines = traced = traced_lines(arcs)
    if interpolate is not None:
        lines = interpolate(arcs, traced)
    for shaper in style.shapers:
        module, name = shaper.function.split(".")
        draw = getattr(import_module(f"rasterpoly.pipeline.simplify.shapers.{module}"), name)
        if shaper.bound is None:
            lines = draw(traced, lines)
        else:
            lines = draw(arcs, lines, guard, shaper.bound(style), *shaper.settings(style))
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
        chosen, ports = _arcs_of(sheet.nodes, sheet.shaped.ports, waiting, needed)
        shaped = ShapedArcs(ports, *take_rings(sheet.shaped.offsets, sheet.shaped.coords, chosen))
    if sheet.crossings is not None:
        stays = is_near(*subpixel.positions_of(sheet.crossings, width))
        crossings = Crossings(sheet.crossings.places[stays], sheet.crossings.shifts[stays])
    return shaped, crossings


@kernel
def _arcs_of(nodes: Array, ports: Array, faces: Array, needed: Array) -> tuple[Array, Array]:
    """The arcs beside some faces, and their ports among the needed nodes."""
    number, count = np.empty(len(nodes), np.int32), 0
    for index in range(len(nodes)):
        number[index] = count
        count += needed[index]
    chosen, count = np.empty(len(ports), np.int64), 0
    for arc in range(len(ports)):
        node, direction = divmod(ports[arc, 0], 4)
        chosen[count] = arc
        count += faces[nodes[node].faces[direction]] | faces[nodes[node].faces[right_of(direction)]]
    kept = np.empty((count, 2), np.int64)
    for place in range(count):
        for end in range(2):
            node, direction = divmod(ports[chosen[place], end], 4)
            kept[place, end] = port_of(int64(number[node]), direction)
    return chosen[:count], kept
