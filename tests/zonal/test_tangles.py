"""Rings that cross themselves and parts that overlap, against Shapely's overlay and rasterio."""

from functools import reduce

import geopandas
import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine
from rasterio import features

from rasterpoly import rasterize, vectorize, zonal_stats
from rasterpoly.core.geometries import flatten
from rasterpoly.crossing.scanline import zones_of
from rasterpoly.crossing.tangles import untangled
from tests.common import random_raster, seeds
from tests.zonal.shapes import coverage, use_windows_of

BOWTIE = shapely.Polygon([(0, 0), (3, 3), (3, 0), (0, 3)])


def filled(zone):
    """For each part, the faces of its rings that are inside an odd number of times."""
    faces = []
    for part in shapely.get_parts(zone):
        rings = shapely.get_rings(part)
        for face in shapely.polygonize(
            shapely.get_parts(shapely.union_all([*rings, *rings]))
        ).geoms:
            x, y = face.point_on_surface().coords[0]
            inside = shapely.contains_xy(shapely.polygons(rings), x, y)
            if reduce(np.logical_xor, inside):
                faces.append(face)
    return faces


def random_tangle(rng, size):
    def ring():
        corners = rng.uniform(0, size) + rng.normal(
            0, rng.choice([0.4, 4]), (rng.integers(3, 9), 2)
        )
        return np.round(corners) + np.eye(len(corners), 2) if on_lattice else corners

    on_lattice = rng.random() < 0.4  # so that edges lie on one another, and cross at vertices
    holes = [[ring() for _ in range(rng.choice([0, 0, 1]))] for _ in range(rng.integers(1, 4))]
    return shapely.MultiPolygon([(ring(), each) for each in holes])


@pytest.mark.parametrize("seed", seeds(40))
def test_coverage_is_that_of_the_union_of_even_odd_parts(seed, monkeypatch):
    rng, shape = np.random.default_rng(seed), (7, 9)
    pixels, zones = rng.random(shape), [random_tangle(rng, shape[::-1]) for _ in range(8)]
    zones.insert(3, shapely.box(1, 1, 5, 5) - shapely.box(2, 2, 3, 3))
    if seed % 2:
        use_windows_of(monkeypatch, 3, 4)
    found = zonal_stats(zones, pixels, ["count", "sum"]).fillna(0)
    for zone, count, total in zip(zones, found["count"], found["sum"], strict=True):
        shares = coverage(shapely.union_all(filled(zone), grid_size=1e-11), shape)
        assert (count, total) == pytest.approx((shares.sum(), (shares * pixels).sum()), abs=1e-7)


@pytest.mark.parametrize("seed", seeds(40))
def test_by_centres_all_three_agree_with_rasterio(seed):
    rng, shape = np.random.default_rng(seed), (12, 80)
    zone = shapely.transform(random_tangle(rng, (8, 12)), lambda xy: xy * (9, 1) + (0.013, 0.0371))
    zone = shapely.MultiPolygon([*zone.geoms, shapely.box(20, 4, 70, 6)])
    expected, pixels = features.rasterize([zone], shape), rng.random(shape)
    assert np.array_equal(rasterize(zone, shape=shape), expected)
    total = zonal_stats(zone, pixels, "sum", weights="center")["sum"][0]
    assert total == pytest.approx((pixels * expected).sum())
    masked = vectorize(np.ones(shape, "u1"), mask=zone)
    assert np.array_equal(features.rasterize(masked.geometry, shape), expected)


@pytest.mark.parametrize(
    ("zone", "count"),
    [
        (shapely.multipolygons(shapely.box([0, 1], [0, 1], [4, 5], [4, 5])), 23),
        (shapely.multipolygons([shapely.box(0, 0, 1.5, 1.5)] * 2), 2.25),
        (BOWTIE, 4.5),
        (shapely.Polygon([(0, 0), (1, 1), (1, 0), (0, 1)]), 0.5),
        (shapely.Polygon([(0, 0), (0, 2.5), (2.5, 0)] * 2), 0),
        (shapely.Polygon(shapely.box(0, 0, 1, 1).exterior, [shapely.box(3, 3, 5, 5).exterior]), 5),
    ],
)
def test_known_counts(zone, count):
    assert zonal_stats(zone, np.ones((6, 6)))["count"][0] == pytest.approx(count)


@pytest.mark.parametrize(("crs", "middle"), [(3413, (1e5, 2e5)), (3832, (3.3e6, 0))])
def test_a_pentagram_round_a_pole_or_across_180_degrees_stays_hollow(crs, middle):
    angles = 0.8 * np.pi * np.arange(5)
    star = shapely.Polygon(3e6 * np.column_stack([np.cos(angles), np.sin(angles)]) + middle)
    zones = geopandas.GeoSeries([star, shapely.Polygon([*star.exterior.coords[:3]] * 2)], crs=crs)
    lons, lats = np.meshgrid(np.arange(-179, 180, 2), np.arange(89, -90, -2))
    centres = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(lons, lats)
    expected = shapely.contains_xy(shapely.union_all(filled(star)), *centres)
    pixels, grid = np.random.default_rng(0).random(lons.shape), Affine(2, 0, -180, 0, -2, 90)
    found = zonal_stats(zones, pixels, ["count", "sum"], weights="center", transform=grid, crs=4326)
    assert found["count"].tolist() == [expected.sum(), 0]
    assert found["sum"][0] == pytest.approx(pixels[expected].sum())


@pytest.mark.parametrize("seed", seeds(20))
def test_reprojecting_keeps_what_a_tangle_fills(seed):
    zones = [random_tangle(np.random.default_rng([seed, each]), (9, 7)) for each in range(8)]
    pixels, moved = np.ones((7, 9)), Affine.translation(0, 1e7)
    grid = {"transform": moved, "crs": 32733}  # the northern zone's map, but for a false northing
    found = zonal_stats(geopandas.GeoSeries(zones, crs=32633), pixels, **grid)["count"]
    assert found.tolist() == pytest.approx(zonal_stats(zones, pixels)["count"].tolist(), abs=1e-5)


@pytest.mark.parametrize("seed", seeds(10))
def test_valid_polygons_are_left_as_they_are(seed):
    frame = vectorize(random_raster(np.random.default_rng(seed)), dissolve=True, simplify=seed % 2)
    zones = zones_of(flatten(frame.geometry.to_numpy()))
    assert untangled(zones) is zones


@pytest.mark.parametrize("broken", [np.inf, np.nan])
def test_a_polygon_that_is_not_finite_is_refused(broken):
    with np.errstate(invalid="ignore"):
        polygons = [shapely.box(0, 0, 2, 2), shapely.Polygon([(0, 0), (broken, 1), (0, 3)])]
    pixels, placed = np.ones((4, 4)), {"transform": Affine.identity()}
    for call in (
        lambda: zonal_stats(polygons, pixels),
        lambda: rasterize(polygons, shape=(4, 4), **placed),
        lambda: vectorize(pixels, mask=polygons),
    ):
        with pytest.raises(ValueError, match="polygon 1 has a coordinate that is not finite"):
            call()
