"""Each shaper by itself, on the arcs of small drawn masks."""

import math
from importlib import import_module

import numpy as np
import pytest
import shapely

from rasterpoly.pipeline.simplify.arcs import Arcs, take_arcs
from rasterpoly.pipeline.simplify.guard import Guard
from rasterpoly.pipeline.simplify.lines import traced_lines, vertices_of
from rasterpoly.pipeline.simplify.links import link_nodes
from rasterpoly.pipeline.simplify.metric import Metric, bound_of
from rasterpoly.pipeline.simplify.shapers.fit import fit_walls
from rasterpoly.pipeline.simplify.shapers.lossless import keep_centres
from rasterpoly.pipeline.simplify.shapers.shortcuts import drop_vertices
from rasterpoly.pipeline.simplify.shapers.smooth import smooth_lines
from rasterpoly.pipeline.simplify.shapers.square import square_walls
from rasterpoly.pipeline.simplify.style import SHAPERS, Style
from rasterpoly.pipeline.simplify.territory import map_territory
from rasterpoly.pipeline.trace import Pixels, trace

STAIRS = """
    ............
    ..........##
    ........####
    ......######
    ....########
    ..##########
    ############
    ############
"""
DISC = """
    ..............
    ..............
    .....####.....
    ...########...
    ...########...
    ..##########..
    ..##########..
    ..##########..
    ..##########..
    ...########...
    ...########...
    .....####.....
    ..............
    ..............
"""
CHIPPED_ELL = """
    ..................
    ..................
    ...#######........
    ..########........
    ..########........
    ..########........
    ..########........
    ..##############..
    ..##############..
    ..##############..
    ..##############..
    ..#############...
    ..................
    ..................
"""
BAY = """
    ....................
    ....................
    ....................
    ....................
    #######......#######
    #######..{}..#######
    #######......#######
    ####################
    ####################
    ####################
"""
ANY_TURN = 4.0


class Drawing:
    """The arc with the most corners in a mask, and a guard that knows all the others."""

    def __init__(self, text):
        self.mask = np.array([list(row) for row in text.split()]) == "#"
        height, width = self.mask.shape
        sheet = trace(Pixels(self.mask.view("u1"), self.mask), 0, False)
        every = take_arcs(sheet.nodes, sheet.faces, link_nodes(sheet.nodes, width), -1, height + 1)
        territory = map_territory(every, np.empty((0, 4), "i4"), 0, height, width, 12)
        self.guard = Guard(territory, 22)
        longest = np.argmax(every.table["last"] - every.table["first"])
        self.arcs = Arcs(every.table[longest : longest + 1], every.corners)
        self.traced = traced_lines(self.arcs)
        self.old = self.line(self.traced)

    def line(self, lines):
        return shapely.LineString(vertices_of(self.arcs, lines)[2])

    def shaped(self, shaper, tolerance, *settings):
        bound = bound_of(tolerance, Metric())
        return self.line(shaper(self.arcs, self.traced, self.guard, bound, *settings))


def turns(ring):
    """The turn at each vertex of a closed line, in degrees."""
    steps = np.diff(np.array(ring.coords) @ [1, 1j])
    return np.abs(np.angle(steps / np.roll(steps, 1), deg=True))


def swept_area(line):
    x, y = np.array(line.coords).T
    return (x[:-1] * y[1:] - x[1:] * y[:-1]).sum() / 2


GUARDED = {
    "fit": (fit_walls,),
    "square": (square_walls, Metric()),
    "shortcuts": (drop_vertices, ANY_TURN, False),
    "smooth": (smooth_lines, 2.0),
}


@pytest.mark.parametrize("text", [STAIRS, DISC, CHIPPED_ELL], ids=["stairs", "disc", "ell"])
@pytest.mark.parametrize("name", GUARDED)
def test_a_new_line_is_simple_and_within_its_bound_and_keeps_its_junctions(name, text):
    drawing, (shaper, *settings) = Drawing(text), GUARDED[name]
    for tolerance in (0.75, 1.5):
        line = drawing.shaped(shaper, tolerance, *settings)
        assert line.is_simple
        assert line.is_closed == drawing.old.is_closed
        assert line.boundary.equals(drawing.old.boundary)
        assert shapely.hausdorff_distance(line, drawing.old, densify=0.1) <= tolerance + 1e-9
        if name in ("fit", "smooth"):
            assert swept_area(line) == pytest.approx(swept_area(drawing.old), abs=1e-6)
    assert not line.equals(drawing.old)


@pytest.mark.parametrize("name", GUARDED)
def test_a_line_passes_an_island_on_the_same_side(name):
    drawing, (shaper, *settings) = Drawing(BAY.format("##")), GUARDED[name]
    line = drawing.shaped(shaper, 8, *settings)
    land = shapely.Polygon([*line.coords, (20, 10), (0, 10)])
    assert land.is_valid
    assert land.disjoint(shapely.box(9, 5, 11, 6))


def test_shortcuts_cross_a_bay_that_has_no_island():
    line = Drawing(BAY.format("..")).shaped(drop_vertices, 8, ANY_TURN, False)
    assert list(line.coords) == [(0, 4), (20, 4)]


def test_shortcuts_keep_turns_that_are_sharp_enough():
    drawing = Drawing(DISC)
    assert drawing.shaped(drop_vertices, 2, math.radians(89), False).equals(drawing.old)
    line = drawing.shaped(drop_vertices, 2, math.radians(91), False)
    assert set(line.coords) < set(drawing.old.coords)


def test_shortcuts_that_enclose_only_add_to_the_mask():
    drawing = Drawing(DISC)
    outline = shapely.Polygon(drawing.shaped(drop_vertices, 1, ANY_TURN, True))
    assert outline.equals(drawing.old.convex_hull)


def test_fit_makes_one_slope_of_even_stairs():
    drawing = Drawing(STAIRS)
    line = drawing.shaped(fit_walls, 1.5)
    assert len(drawing.old.coords) == 12
    # The slope runs through the middle of every tread, from the first to the last.
    expected = np.array([(12, 1), (11, 1), (1, 6), (0, 6)])
    assert np.array(line.coords) == pytest.approx(expected, abs=0.2)


def test_square_restores_chipped_corners():
    line = Drawing(CHIPPED_ELL).shaped(square_walls, 1.5, Metric())
    assert turns(line) == pytest.approx([90] * 6, abs=1e-3)
    ell = shapely.box(2, 2, 10, 12) | shapely.box(2, 7, 16, 12)
    assert shapely.hausdorff_distance(line, ell.exterior) < 0.5


def test_smooth_makes_a_circle_of_a_disc():
    line = Drawing(DISC).shaped(smooth_lines, 1.5, 3.0)
    radii = np.hypot(*(np.array(line.coords) - 7).T)
    assert radii == pytest.approx(math.sqrt(80 / math.pi), abs=0.2)
    assert turns(line).max() < 35


@pytest.mark.parametrize("text", [DISC, CHIPPED_ELL], ids=["disc", "ell"])
def test_lossless_drops_vertices_and_leaves_every_centre_on_its_side(text):
    drawing = Drawing(text)
    line = drawing.line(keep_centres(drawing.traced, drawing.traced))
    y, x = np.indices(drawing.mask.shape) + 0.5
    assert len(line.coords) < len(drawing.old.coords)
    assert np.array_equal(shapely.contains_xy(shapely.Polygon(line), x, y), drawing.mask)
    assert not shapely.intersects_xy(line, x, y).any()


@pytest.mark.parametrize(
    ("style", "modules", "furthest"),
    [
        (Style(), [], 2),
        (Style(lossless=True, smooth=2), ["lossless", "smooth"], 4),
        (Style(tolerance=3, square=True), ["square"], 5),
        (Style(tolerance=3, enclose=True), ["shortcuts"], 5),
        (Style(tolerance=3, min_turn=1, metric=Metric(0, 0.5)), ["fit", "shortcuts"], 40),
    ],
)
def test_a_style_asks_for_its_shapers_and_adds_up_their_bounds(style, modules, furthest):
    assert [shaper.function.split(".")[0] for shaper in style.shapers] == modules
    assert (style.active, style.furthest) == (bool(modules), furthest)


def test_each_entry_names_a_function():
    for module, name in (shaper.function.split(".") for shaper in SHAPERS):
        assert hasattr(import_module(f"rasterpoly.pipeline.simplify.shapers.{module}"), name)
