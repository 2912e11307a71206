"""Weights by ground area, against pyproj's geodesic areas."""

import geopandas
import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine

from rasterpoly import zonal_stats
from rasterpoly.zonal.stats import STATISTICS
from tests.common import UTM
from tests.zonal.shapes import coverage, on_map, use_windows_of
from tests.zonal.test_stats import slowly

ROTATED = "+proj=ob_tran +o_proj=longlat +o_lat_p=39.25 +o_lon_p=0 +lon_0=18 +R=6371229"
SHAPE = 12, 10


def ground_areas(transform, crs):
    rows, columns = np.indices(SHAPE).reshape(2, -1)
    cells = shapely.box(columns, rows, columns + 1, rows + 1)
    cells = geopandas.GeoSeries(on_map(shapely.segmentize(cells, 0.05), transform), crs=crs)
    geod = pyproj.CRS(crs).get_geod()
    areas = [abs(geod.geometry_area_perimeter(each)[0]) for each in cells.to_crs(4326)]
    return np.reshape(areas, SHAPE)


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        (4326, Affine(2, 0, 10, 0, -2, 90)),
        (4326, Affine(1, 0.5, 10, 0.7, -1, 70)),
        (4807, Affine(2, 0, 10, 0, 2, 50)),
        (ROTATED, Affine(2, 0, -10, 0, -2, 50)),
        (3857, Affine(2e5, 0, 0, 0, -2e5, 9e6)),
        (3413, Affine(2e5, 0, 1e5, 0, -2e5, -1e6)),
    ],
)
def test_by_default_pixels_weigh_their_ground(crs, transform, monkeypatch):
    rows, columns = np.indices(SHAPE)
    pixels, zone = rows // 2 + columns // 4, shapely.Point(5.2, 5.9).buffer(4.7)
    shares = coverage(zone, SHAPE)
    areas = ground_areas(transform, crs)
    expected = slowly(pixels, shares * areas / areas.mean())
    expected |= {"count": shares.sum(), "sum": (shares * pixels).sum()}
    use_windows_of(monkeypatch, 5, 4)
    zones = geopandas.GeoSeries(on_map([zone], transform), crs=crs)
    for stated in crs, None:  # a raster with no CRS is in that of the polygons
        found = zonal_stats(zones, pixels, STATISTICS, transform=transform, crs=stated)
        assert found.iloc[0].drop("geometry").to_dict() == pytest.approx(expected, rel=2e-4)


def test_the_ground_north_of_60_degrees():
    pixels, zone = np.zeros((90, 360), "u1"), shapely.box(-180, 0, 180, 90)
    pixels[:30] = 1
    grid = {"transform": Affine(1, 0, -180, 0, -1, 90), "crs": 4326}
    found = zonal_stats(zone, pixels, ["mean", "fractions", "count", "sum"], **grid).iloc[0]
    heights = pyproj.Transformer.from_crs(4326, 6933).transform([60, 90], [0, 0])[1]
    share = 1 - heights[0] / heights[1]  # 0.134 on a sphere
    assert found[["mean", "fraction_1"]].tolist() == pytest.approx([share, share], rel=1e-5)
    assert found[["count", "sum"]].tolist() == [32_400, 10_800]
    assert zonal_stats(zone, pixels, weights="coverage", **grid)["mean"][0] == 1 / 3


@pytest.mark.parametrize("crs", [32612, 6933])
def test_pixels_that_are_nearly_alike_weigh_the_same_unless_asked(crs):
    transform, pixels = UTM * Affine.scale(500), np.indices(SHAPE)[1]
    zone, grid = (
        on_map([shapely.box(0, 0, 10, 12)], transform),
        {"transform": transform, "crs": crs},
    )
    assert zonal_stats(zone, pixels, **grid)["mean"][0] == 4.5
    expected = np.average(pixels, weights=ground_areas(transform, crs))
    found = zonal_stats(zone, pixels, weights="area", **grid)
    assert found["mean"][0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("crs", [3413, "+proj=ortho +lat_0=90 +ellps=WGS84"])
def test_long_rows_of_pixels_that_differ_a_little(crs, monkeypatch):
    """They are weighed in pieces of several pixels."""
    transform, shape = Affine(1500, 0, -5e5, 0, -1500, 1e6), (40, 4000)
    rows, columns = np.indices(shape)
    projection = pyproj.Proj(crs)
    centres = projection(*(transform * (columns + 0.5, rows + 0.5)), inverse=True)
    areas = 1 / projection.get_factors(*centres).areal_scale
    pixels = columns // 37 % 3 + columns / 4000
    starts, stops = [0, 1001, 3950], [4000, 1100, 3990]
    zones = on_map(shapely.box(starts, 0, stops, 40), transform)
    use_windows_of(monkeypatch, 16, 1024)
    found = zonal_stats(zones, pixels, transform=transform, crs=crs)
    for start, stop, count, mean in zip(starts, stops, found["count"], found["mean"], strict=True):
        assert count == 40 * (stop - start)
        expected = np.average(pixels[:, start:stop], weights=areas[:, start:stop])
        assert mean == pytest.approx(expected, rel=1e-4)
