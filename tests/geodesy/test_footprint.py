"""Polygons over a raster in another CRS. The oracle takes each pixel's centre to the polygons."""

import geopandas
import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine

from rasterpoly import rasterize, vectorize, zonal_stats
from tests.common import SHARED, needs_shared, seeds

ROTATED = "+proj=ob_tran +o_proj=longlat +o_lat_p=42.5 +o_lon_p=0 +lon_0=263 +datum=WGS84"
SATELLITE = "+proj=geos +h=35785831 +lon_0=140.7 +datum=WGS84"
FROM_ABOVE = "+proj=ortho +lat_0=50 +lon_0=-100 +datum=WGS84"
SHIFTED = "+proj=stere +lat_0=90 +lon_0=11.3 +ellps=intl +towgs84=-87,-98,-121"
WORLD = (-180, -90, 180, 90)
# Each map has a CRS, a box for grids, and another for polygons where that one leaves the globe.
MAPS = {
    "degrees": (4326, WORLD),
    "0 to 360": (4326, (0, -90, 360, 90)),
    "NAD83 across 180": (4269, (160, 40, 230, 80)),
    "rotated": (ROTATED, (-34, -28, 34, 28)),
    "rotated globe": (ROTATED, WORLD),
    "Arctic": (3413, (-3.85e6, -5.35e6, 3.75e6, 5.85e6)),
    "Antarctic": (3031, (-4e6, -4e6, 4e6, 4e6)),
    "EASE north": (6931, (-9e6, -9e6, 9e6, 9e6)),
    "EASE globe": (6933, (-17367530, -7314540, 17367530, 7314540)),
    "Web Mercator": (3857, (-2e7, -2e7, 2e7, 2e7)),
    "Mercator past 180": (3857, (1.5e7, -5e6, 2.5e7, 5e6)),
    "Pacific Mercator": (3832, (-2e7, -1e7, 2e7, 1e7)),
    "Pacific Equal Earth": (8859, (-1.73e7, -8.4e6, 1.73e7, 8.4e6)),
    "Mollweide": ("ESRI:54009", (-1.81e7, -9.1e6, 1.81e7, 9.1e6)),
    "sinusoidal": ("+proj=sinu +R=6371007.181", (-2e7, -1e7, 2e7, 1e7)),
    "Goode": ("+proj=igh +datum=WGS84", (-2e7, -8.6e6, 2e7, 8.6e6)),
    "geostationary": (SATELLITE, (-5.5e6, -5.5e6, 5.5e6, 5.5e6)),
    "from above": (FROM_ABOVE, (-6.4e6,) * 2 + (6.4e6,) * 2),
    "Europe": (3035, (1e6, 1e6, 7e6, 6e6)),
    "azimuthal globe": (3035, (-8.5e6, -9.6e6, 1.71e7, 1.6e7), (-4e6, -5e6, 1.3e7, 1.2e7)),
    "Albers": (5070, (-2.4e6, 2e5, 2.3e6, 3.2e6)),
    "Alaska": (3338, (-2.2e6, 3e5, 1.5e6, 2.4e6)),
    "Fiji": (3460, (1.7e6, 3.6e6, 2.4e6, 4.2e6)),
    "UTM to the pole": (32633, (-5e5, 7e6, 1.5e6, 1.05e7)),
    "Paris, in grads": (27572, (0, 1.6e6, 1.2e6, 2.7e6)),
    "with a datum shift": (SHIFTED, (-3e6, -3e6, 3e6, 3e6)),
    "feet": (2263, (9e5, 1e5, 1.1e6, 3e5)),
}


def grid_over(box, shape):
    west, south, east, north = box
    return Affine((east - west) / shape[1], 0, west, 0, (south - north) / shape[0], north)


def burnt_three_ways(polygons, crs, transform, shape):
    """Which pixels the polygons hold. Statistics, burning and the mask must say the same."""
    place, numbers = {"transform": transform, "crs": crs}, np.arange(np.prod(shape)).reshape(shape)
    try:
        found = zonal_stats(polygons, numbers, ["count", "sum"], weights="center", **place)
    except ValueError as error:
        if "do not meet" not in str(error):
            raise
        return np.zeros(shape, bool)
    like = xarray_like(shape, transform, crs)
    burnt = np.asarray(rasterize(polygons, like=like, value=1)) == 1
    assert (found["count"].sum(), found["sum"].sum()) == (burnt.sum(), numbers[burnt].sum())
    if burnt.any():
        masked = vectorize(burnt.astype("u1"), mask=polygons, **place)
        assert set(masked["value"]) == {1} and masked["pixels"].sum() == burnt.sum()
    return burnt


def xarray_like(shape, transform, crs):
    xarray = pytest.importorskip("xarray")
    xs = transform.c + transform.a * (np.arange(shape[1]) + 0.5)
    ys = transform.f + transform.e * (np.arange(shape[0]) + 0.5)
    attrs = {"crs": pyproj.CRS(crs).to_wkt(), "transform": transform[:6]}
    return xarray.DataArray(np.zeros(shape, "u1"), {"y": ys, "x": xs}, ("y", "x"), attrs=attrs)


def held(polygons, crs, transform, shape, nudge=(0, 0)):
    """The oracle. A pixel that is no place on the globe is in no polygon."""
    columns, rows = np.meshgrid(np.arange(shape[1]) + 0.5, np.arange(shape[0]) + 0.5)
    xs = transform.c + transform.a * (columns + nudge[0])
    ys = transform.f + transform.e * (rows + nudge[1])
    is_place = np.ones(shape, bool)
    if crs not in (3857, 4326, 4269, ROTATED):  # PROJ wraps what lies off some maps' sides
        to_degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
        back = to_degrees.transform(*to_degrees.transform(xs, ys), direction="INVERSE")
        is_place = np.hypot(back[0] - xs, back[1] - ys) < transform.a / 10
    xs, ys = pyproj.Transformer.from_crs(crs, polygons.crs, always_xy=True).transform(xs, ys)
    period = 360 if polygons.crs.is_geographic else 2 * np.pi * 6378137 * (polygons.crs == 3857)
    area = polygons.union_all()
    inside = [shapely.intersects_xy(area, xs + turn * period, ys) for turn in (-1, 0, 1)]
    return np.any(inside, axis=0) & is_place


def assert_as_the_oracle(polygons, crs, transform, shape):
    """But for centres within a hundredth of a pixel of an edge."""
    burnt = burnt_three_ways(polygons, crs, transform, shape)
    nudges = [(0, 0), (0.01, 0.003), (-0.003, 0.01), (-0.01, -0.003), (0.003, -0.01)]
    answers = [held(polygons, crs, transform, shape, nudge) for nudge in nudges]
    wrong = np.all(answers != burnt, axis=0)
    if polygons.crs in (SATELLITE, FROM_ABOVE):  # or within 15 m, on that map, of its horizon
        columns, rows = np.meshgrid(np.arange(shape[1]) + 0.5, np.arange(shape[0]) + 0.5)
        centres = transform.c + transform.a * columns, transform.f + transform.e * rows
        seen = pyproj.Transformer.from_crs(crs, polygons.crs, always_xy=True).transform(*centres)
        back = pyproj.Transformer.from_crs(polygons.crs, 4326)
        wrong &= np.isfinite(back.transform(*np.multiply(seen, 1 + 15 / 5.4e6))[0]) | burnt
    assert np.argwhere(wrong).tolist() == []
    return burnt


def random_polygon(rng, box, middle):
    """A box or a star with a hole, of any size up to the whole map."""
    low, high = np.array(box[:2]), np.array(box[2:])
    reach = (high - low) * rng.choice([0.03, 0.2, 0.5, 1.2])
    if rng.random() < 0.4:
        shape = shapely.box(*middle - reach * rng.random(2), *middle + reach * rng.random(2))
    else:
        angles = np.sort(rng.uniform(0, 2 * np.pi, 9))
        rays = rng.uniform(0.3, 1, (9, 1)) * np.c_[np.cos(angles), np.sin(angles)]
        hole = shapely.box(*middle + reach / 20, *middle + reach / 7)
        shape = shapely.Polygon(middle + reach * rays).buffer(0) - hole
    return shape & shapely.box(*box)


@pytest.mark.parametrize("seed", seeds(3))
@pytest.mark.parametrize("name", MAPS)
def test_random_polygons_in_random_crss(name, seed):
    rng = np.random.default_rng([seed, list(MAPS).index(name)])
    (crs, box, *_), shape = MAPS[name], (41, 53)
    if seed % 3 == 2:  # a piece of the map
        corners = np.sort(rng.uniform(box[:2], box[2:], (2, 2)), axis=0)
        box = corners.ravel()
    other_crs, *_, other_box = MAPS[rng.choice([each for each in MAPS if MAPS[each][0] != crs])]
    if {crs, other_crs} == {3460, FROM_ABOVE}:
        pytest.skip("PROJ has no way between these two")
    to_other = pyproj.Transformer.from_crs(crs, other_crs, always_xy=True)
    middles = np.column_stack(to_other.transform(*rng.uniform(box[:2], box[2:], (50, 2)).T))
    middles = middles[shapely.contains_xy(shapely.box(*other_box), middles)]
    middle = middles[0] if len(middles) else rng.uniform(other_box[:2], other_box[2:])
    polygons = geopandas.GeoSeries([random_polygon(rng, other_box, middle)], crs=other_crs)
    assert_as_the_oracle(polygons, crs, grid_over(box, shape), shape)


ARCTIC = (3413, Affine(25_000, 0, -3.85e6, 0, -25_000, 5.85e6), (448, 304))


@pytest.mark.parametrize("west", [-180, 0])
def test_across_180_and_round_a_pole_over_degrees(west):
    grid = (4326, Affine(1, 0, west, 0, -1, 90), (180, 360))
    fiji = geopandas.GeoSeries([shapely.box(177, -19, 182, -16)], crs=4326).to_crs(3460)
    assert assert_as_the_oracle(fiji, *grid).sum() == 15
    disc = geopandas.GeoSeries([shapely.Point(0, 0).buffer(1.09e6)], crs=3413)
    assert assert_as_the_oracle(disc, *grid).sum() == 3600


@pytest.mark.parametrize(("crs", "lat"), [(32633, 60), (3857, 80), (3413, 89.9), (5070, 40)])
def test_short_edges_keep_their_course_over_fine_pixels(crs, lat):
    """Each side of a triangle some 3 km wide is met at its middle by pixels of 5 cm."""
    corners = np.array([(15, lat), (15.04, lat + 0.001), (15.01, lat + 0.02)])
    triangle = geopandas.GeoSeries([shapely.Polygon(corners)], crs=4326)
    to_grid = pyproj.Transformer.from_crs(4326, crs, always_xy=True)
    for middle in (corners + np.roll(corners, 1, axis=0)) / 2:
        x, y = to_grid.transform(*middle)
        grid = grid_over((x - 2, y - 2, x + 2, y + 2), (80, 80))
        assert 0 < assert_as_the_oracle(triangle, crs, grid, (80, 80)).mean() < 1


def test_long_edges_keep_their_course():
    sector = geopandas.GeoSeries([shapely.box(0, 70, 90, 90)], crs=4326)
    assert assert_as_the_oracle(sector, *ARCTIC).sum() == pytest.approx(5977, abs=65)
    box = geopandas.GeoSeries([shapely.box(-110, 35, -88, 43)], crs=4326)
    assert assert_as_the_oracle(
        box, 5070, grid_over(MAPS["Albers"][1], (150, 235)), (150, 235)
    ).any()


@pytest.mark.parametrize("side", [40, 41])
@pytest.mark.parametrize("crs", [3413, 3995, 6931, 3571])
@pytest.mark.parametrize("west", [-180, 0])
def test_a_cap_has_no_crack_where_its_ends_meet(crs, side, west):
    """Pixel centres lie exactly on those meridians, and on the pole."""
    cap = geopandas.GeoSeries([shapely.box(west, 60, west + 360, 90)], crs=4326)
    shape = (side, side)
    assert burnt_three_ways(cap, crs, grid_over((-1e6, -1e6, 1e6, 1e6), shape), shape).all()


@pytest.mark.parametrize("name", MAPS)
def test_the_whole_globe_covers_every_map(name):
    (crs, box, *_), shape = MAPS[name], (41, 53)
    globe = geopandas.GeoSeries([shapely.box(*WORLD)], crs=4326)
    assert assert_as_the_oracle(globe, crs, grid_over(box, shape), shape).mean() > 0.5


@needs_shared
@pytest.mark.parametrize("name", ["Arctic", "rotated", "geostationary", "Pacific Equal Earth"])
def test_countries(name):
    countries = geopandas.read_file(SHARED / "polygons/ne_110m_admin_0_countries.zip")
    (crs, box), shape = MAPS[name], (112, 76)
    assert_as_the_oracle(countries.geometry.make_valid(), crs, grid_over(box, shape), shape)
    found = zonal_stats(countries, np.ones(shape), transform=grid_over(box, shape), crs=crs)
    is_northern = name in ("Arctic", "rotated")
    assert (found.set_index("NAME")["count"]["Antarctica"] == 0) == is_northern
