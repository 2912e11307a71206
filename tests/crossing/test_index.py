"""The index on layouts that crowd a grid, and its slab tree on everything else too."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import shapely

from rasterpoly import PolygonIndex, crossings, locate, vectorize
from rasterpoly.adapters.points.arrays import raveled
from rasterpoly.core.geometries import flatten
from rasterpoly.crossing.index import Index
from rasterpoly.crossing.pairs import boxes_near_points
from rasterpoly.crossing.slabs import build_slab_tree
from rasterpoly.crossing.trapezoids import cut_into_trapezoids
from rasterpoly.joins.locator import LOCATORS
from rasterpoly.joins.validation.hard_points import hard_points
from tests.common import UTM, random_raster, seeds
from tests.crossing.shapes import SHAPES, fan, level_strips, points_among, upright_strips
from tests.joins.test_points import assert_agrees_with_shapely, by_fractions


@pytest.fixture(params=[2, 64])
def always_the_tree(monkeypatch, request):
    """With small leaves too, so that few polygons make a deep tree."""
    monkeypatch.setattr("rasterpoly.crossing.slabs._ENDS_PER_LEAF", request.param)
    monkeypatch.setattr(Index, "_tree_for", lambda self, xs, ys: build_slab_tree(self.flat))


@pytest.mark.parametrize("make", SHAPES.values(), ids=SHAPES)
def test_crowding_layouts_on_the_tree(make, always_the_tree):
    test_crowding_layouts(make)


@pytest.mark.parametrize("make", SHAPES.values(), ids=SHAPES)
def test_crowding_layouts(make):
    polygons = make(400)
    assert_agrees_with_shapely(polygons, 1500, expected_points=1500)
    xs, ys = points_among(polygons, 1500)
    own = polygons[np.random.default_rng(0).integers(len(polygons), size=1500)]
    inside = shapely.contains_xy(own, xs, ys)
    assert np.array_equal(locate(own, xs, ys) == 1, inside)
    assert np.array_equal(crossings(own, xs, ys) % 2, inside)
    alone = [crossings(*each) for each in zip(own[:50], xs[:50], ys[:50], strict=True)]
    assert crossings(own, xs, ys)[:50].tolist() == alone


@pytest.mark.parametrize("seed", seeds(10))
def test_the_tree_on_our_own_polygons(seed, always_the_tree):
    pixels = random_raster(np.random.default_rng(seed))
    frame = vectorize(pixels, transform=UTM, connectivity=8, simplify=seed % 3)
    if len(frame):
        assert_agrees_with_shapely(frame.geometry, 2000, seed, expected_points=10)


@pytest.mark.parametrize("seed", seeds(10))
def test_the_tree_on_tangled_rings_at_any_scale(seed, always_the_tree):
    rng = np.random.default_rng(seed)
    scale = [1.0, 0.1, 1e-320, 1e-170, 1e298][seed % 5]
    ring = (rng.integers(-5, 6, (30, 2)) if seed % 4 else rng.uniform(-5, 5, (30, 2))) * scale
    between = ring * 0.75 + np.roll(ring, 1, axis=0) * 0.25
    nudged = np.nextafter(between, rng.normal(size=(30, 2)))
    xy = np.concatenate([ring[:10], between, nudged, rng.integers(-6, 7, (30, 2)) * scale])
    expected = [by_fractions(ring, x, y)[1] for x, y in xy]
    assert locate(shapely.Polygon(ring), xy).tolist() == expected


def test_trapezoids_tile_a_valid_polygon():
    """Any pairing of edges gives right answers, so only the area shows a careless one."""
    centres = shapely.points(np.random.default_rng(0).random((300, 2)))
    polygon = shapely.box(0, 0, 1, 1) ^ shapely.union_all(
        shapely.buffer(centres, 0.03, quad_segs=2)
    )
    flat = flatten(np.array([polygon]))
    pieces = cut_into_trapezoids(flat)
    pieces = pieces[pieces["west"] < pieces["east"]]
    heights = []
    for side in ("floor", "roof"):
        (x1, y1), (x2, y2) = flat.coords[pieces[side]].T, flat.coords[pieces[side] + 1].T
        heights.append(y1 + (y2 - y1) * ((pieces["west"] + pieces["east"]) / 2 - x1) / (x2 - x1))
    areas = abs(heights[1] - heights[0]) * (pieces["east"] - pieces["west"])
    assert areas.sum() == pytest.approx(polygon.area)


@pytest.mark.parametrize("make", SHAPES.values(), ids=SHAPES)
def test_no_layout_is_left_to_a_crowded_grid(make):
    polygons = make(20_000)
    index = PolygonIndex(polygons, expected_points=100_000)
    xs, ys = points_among(polygons, 100_000)
    found = index.lookup(xs, ys)
    areas = index._locator.areas
    assert areas.tree is not None or areas.grid.most_work < 100
    assert areas.tree is None or make not in (level_strips, upright_strips)
    assert index.nbytes < 300 * shapely.get_num_coordinates(polygons).sum()
    assert shapely.intersects_xy(polygons[found], xs, ys)[found >= 0].all()
    assert np.array_equal(pickle.loads(pickle.dumps(index)).lookup(xs[:99], ys[:99]), found[:99])


def test_single_points_bring_on_the_tree_too():
    wedges = shapely.multipolygons(fan(2000)[::2])
    xs, ys = hard_points(flatten(np.array([wedges])), 3000, 0)
    found = np.array([locate(wedges, x, y) for x, y in zip(xs, ys, strict=True)])
    assert LOCATORS.index_of(wedges).areas.tree is not None
    assert np.array_equal(found == 1, shapely.contains_xy(wedges, xs, ys))
    assert np.array_equal(found >= 0, shapely.intersects_xy(wedges, xs, ys))


def test_with_the_compiler_off():
    script = """
from tests.crossing.test_index import *
for make in SHAPES.values():
    polygons = make(16)
    xs, ys = points_among(polygons, 16)
    assert np.array_equal(crossings(polygons[0], xs, ys) % 2, locate(polygons[0], xs, ys) == 1)
    assert_agrees_with_shapely(polygons, 60, expected_points=100)
Index._tree_for = lambda self, xs, ys: build_slab_tree(self.flat)
for make in SHAPES.values():
    assert_agrees_with_shapely(make(16), 60, expected_points=100)
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", script], env=environment, check=True
    )


@pytest.mark.parametrize("count", [0, 1, 50, 3000])
def test_a_join_leaves_out_only_polygons_far_from_its_points(count):
    rng = np.random.default_rng(count)
    corners = rng.integers(0, 200, (500, 2))
    boxes = np.append(shapely.box(*corners.T, *(corners + 2).T), [None, shapely.Polygon()])
    xs, ys = np.append(rng.integers(-20, 150, (2, count)), [[np.nan, np.inf]] * 2, axis=1)
    holding = np.unique(shapely.STRtree(boxes).query(shapely.points(xs[:count], ys[:count]))[1])
    near = boxes_near_points(shapely.bounds(boxes), raveled(xs), raveled(ys))
    assert near[holding].all()
    assert near.sum() < 400
