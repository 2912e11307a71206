"""Outlines against the shapes that were burnt into their masks."""

import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine
from rasterio import features

from rasterpoly import outline, vectorize
from tests import truths
from tests.checker import checked
from tests.common import SHARED, needs_shared


def outlines(cases, **options):
    frames = [vectorize(case.mask, **options) for case in cases]
    return np.array([shapely.multipolygons(frame.geometry.to_numpy()) for frame in frames])


def angles(polygon):
    """The turn at each vertex of the shell, in degrees."""
    points = (shapely.get_coordinates(polygon.exterior) @ (1, 1j))[:-1]
    return np.abs(np.angle((np.roll(points, -1) - points) / (points - np.roll(points, 1)), True))


def house(degrees, middle=(40.3, 40.6)):
    shape = shapely.box(-22, -13, 22, 13) - shapely.box(4, 2, 22, 13)
    return shapely.affinity.translate(shapely.affinity.rotate(shape, degrees, (0, 0)), *middle)


def test_fitted_walls_find_houses():
    cases = truths.burnt(truths.made_up_houses(60))
    fitted = outlines(cases, simplify=1)
    assert truths.error_of(fitted, cases) < truths.error_of(outlines(cases), cases) / 3
    assert truths.mean_vertices(fitted) < 1.15 * truths.mean_vertices([c.truth for c in cases])


def test_a_sprite_gets_the_same_fit():
    mask = features.rasterize([house(20)], (80, 80)) > 0
    assert outline(mask).geometry[0].equals(vectorize(mask, simplify=1).geometry[0])


@pytest.mark.parametrize("options", [{"simplify": 1.5}, {"simplify": 5}, {"smooth": 3}])
@pytest.mark.parametrize("slope", [0, 0.4])
def test_a_thin_road_keeps_its_area_and_its_length(options, slope):
    road = shapely.LineString([(3, 3.5), (23, 3.5 + 20 * slope)]).buffer(
        0.5 + slope, cap_style="flat"
    )
    mask = features.rasterize([road], (16, 28)) > 0
    (ours,) = checked(mask, mask, **options).geometry
    assert ours.area == pytest.approx(mask.sum())
    assert ours.hausdorff_distance(road) < 1.6


def test_smoothing_recovers_blobs():
    cases = truths.burnt(truths.smooth_blobs(50))
    curves = outlines(cases, smooth=2)
    assert truths.error_of(curves, cases) < 0.108
    assert shapely.length(curves).sum() == pytest.approx(sum(c.truth.length for c in cases), 0.015)
    assert truths.mean_vertices(curves) < truths.mean_vertices(outlines(cases)) / 2


def test_more_strength_gives_a_shorter_outline():
    rng = np.random.default_rng(0)
    ragged = np.hypot(*np.ogrid[-60:60, -60:60]) + rng.normal(0, 0.3, (120, 120)) < 50
    options = {"min_area": 9, "fill_holes": True}
    lengths = [vectorize(ragged, smooth=n, **options).length.sum() for n in (0, 0.5, 1, 2, 6)]
    assert lengths == sorted(lengths, reverse=True)


def test_smoothing_after_simplifying_leaves_long_walls_straight():
    mask = np.pad(np.ones((60, 200), bool), 4)
    (rounded,) = checked(mask, mask, simplify=1, smooth=2).geometry
    assert rounded.area == pytest.approx(12_000)
    assert angles(rounded).max() < 50
    xs = shapely.get_coordinates(rounded)[:, 0]
    assert ((xs > 30) & (xs < 178)).sum() <= 2


@pytest.mark.parametrize(("model_like", "error"), [(False, 0.06), (True, 0.21)])
def test_squaring_finds_houses(model_like, error):
    cases = truths.burnt(truths.made_up_houses(60), model_like=model_like)
    squared = outlines(cases, square=3)
    assert truths.error_of(squared, cases) < error
    assert truths.share_of_square_corners(squared, cases) >= 0.9
    assert truths.mean_vertices(squared) < 1.2 * truths.mean_vertices([c.truth for c in cases])


def test_a_slanted_wall_and_a_round_tower_stay_so():
    trapezium = shapely.Polygon([(5, 5), (70, 5), (45, 45), (5, 45)])
    trapezium = shapely.affinity.translate(shapely.affinity.rotate(trapezium, 9), 5, 8)
    (squared,) = vectorize(features.rasterize([trapezium], (70, 90)) > 0, square=3).geometry
    assert sorted(angles(squared)) == pytest.approx(sorted(angles(trapezium)), abs=1)
    tower = np.hypot(*np.ogrid[-50:50, -50:50]) < 45
    assert np.median(angles(vectorize(tower, square=3).geometry[0])) < 50


def test_right_angles_are_on_the_map_whatever_the_pixels():
    transform = Affine(0.5, 0.1, 0, 0, 1, 0)
    mask = features.rasterize([house(25, (50, 40))], (80, 170), transform=transform) > 0
    (squared,) = checked(mask, mask, square=3, transform=transform).geometry
    assert angles(squared) == pytest.approx([90] * 6, abs=1e-4)


def test_in_degrees_they_are_on_the_ground():
    local = "+proj=aeqd +lon_0=10 +lat_0=60 +x_0=40 +y_0=40"
    to_degrees = pyproj.Transformer.from_crs(local, 4326, always_xy=True)
    to_metres = pyproj.Transformer.from_crs(4326, local, always_xy=True)
    transform = Affine(1e-5, 0, 9.9992, 0, -1e-5, 60.0004)
    truth = shapely.transform(house(25), to_degrees.transform, interleaved=False)
    mask = features.rasterize([truth], (80, 160), transform=transform) > 0
    (squared,) = vectorize(mask, square=3, transform=transform, crs=4326).geometry
    on_ground = shapely.transform(squared, to_metres.transform, interleaved=False)
    assert angles(on_ground) == pytest.approx([90] * 6, abs=0.2)


def test_terraced_houses_share_their_squared_walls():
    row = [shapely.box(x, 30, x + 24, 55) for x in (10, 34, 58)]
    row = shapely.get_parts(shapely.affinity.rotate(shapely.GeometryCollection(row), 17))
    labels = features.rasterize(zip(row, (1, 2, 3), strict=True), (90, 95))
    squared = checked(labels, nodata=0, square=3).sort_values("value").geometry.to_numpy()
    assert shapely.get_num_coordinates(squared).tolist() == [5, 5, 5]
    assert shapely.hausdorff_distance(squared, row).max() < 1.2


@pytest.mark.parametrize("other", [{"simplify": 1}, {"smooth": 1}])
def test_square_takes_the_place_of_the_others(other):
    with pytest.raises(ValueError, match="square takes the place of"):
        vectorize([[1]], square=2, **other)


def test_an_origin_too_far_away_for_parts_of_pixels():
    with pytest.raises(ValueError, match="too far from 0"):
        vectorize([[1]], simplify=1, transform=Affine(1e-4, 0, 1e8, 0, 1e-4, 0))


@needs_shared
def test_real_houses():
    cases = truths.burnt(truths.read_polygons(SHARED / "buildings/osm_kotka.parquet"), 0.5, 150)
    assert truths.error_of(outlines(cases, simplify=1), cases) < 0.07
    assert truths.share_of_square_corners(outlines(cases, square=3), cases) >= 0.9
