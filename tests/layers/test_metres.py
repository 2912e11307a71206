"""Metres on the ground, against `pyproj.Geod`."""

import pickle

import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from affine import Affine

import rasterpoly
from tests.checker import assert_same_rows, checked
from tests.common import UTM, blobs

ROTATED_POLE = "+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=39.25 +lon_0=18 +datum=WGS84"
GRIDS = {
    "UTM": (UTM, 32612),
    "UTM, far from its meridian": (Affine(4000, 0, 6e5, 0, -4000, 6e6), 32632),
    "degrees": (Affine(1e-4, 0, 7, 0, -1e-4, 47), 4326),
    "the globe": (Affine(4.5, 0, -180, 0, -3, 90), 4326),
    "south up, past 180°": (Affine(0.5, 0, 170, 0, 0.5, 40), 4326),
    "grads": (Affine(0.1, 0, 0, 0, -0.1, 55), 4807),
    "Web Mercator": (Affine(1e5, 0, 0, 0, -1e5, 1.3e7), 3857),
    "feet": (Affine(300, 40, 9.5e5, 40, -300, 2e5), 2263),
    "a pole": (Affine(5e4, 0, -2.01e6, 0, -5e4, 1.51e6), 3413),
    "sinusoidal": (Affine(1.4e4, 0, 6e6, 0, -1.4e4, 5.5e6), "+proj=sinu +R=6371007.181"),
    "a rotated pole": (Affine(0.44, 0, -20, 0, -0.44, 20), ROTATED_POLE),
}
PIXELS = blobs(np.random.default_rng(1), (60, 80), 3, sigma=1.5)


def geodesic_areas(frame, pixel):
    crs = frame.crs
    in_degrees = pyproj.crs.GeographicCRS(datum=crs.datum)
    shapes = frame.segmentize(pixel / 64).to_crs(in_degrees).orient_polygons()
    geod = crs.get_geod()

    def area(ring):
        return abs(geod.geometry_area_perimeter(ring)[0])

    return np.array([area(each.exterior) - sum(map(area, each.interiors)) for each in shapes])


@pytest.mark.parametrize("options", [{}, {"smooth": 2}], ids=["traced", "smooth"])
@pytest.mark.parametrize("name", GRIDS)
def test_areas_agree_with_geod(name, options):
    transform, crs = GRIDS[name]
    frame = rasterpoly.vectorize(PIXELS, transform=transform, crs=crs, columns="area", **options)
    assert list(frame.columns) == ["value", "pixels", "area", "geometry"]
    assert np.allclose(frame["area"], geodesic_areas(frame, transform.a), rtol=1e-4, atol=0)


def test_the_whole_globe_and_a_map_with_corners_beyond_it():
    def area(pixels, transform, crs):
        return rasterpoly.vectorize(pixels, transform=transform, crs=crs, columns="area")["area"]

    earth = 5.10065622e14
    with_half_pixels_over_the_poles = Affine(1, 0, -0.5, 0, -1, 90.5)
    assert area(np.ones((181, 360)), with_half_pixels_over_the_poles, 4326)[0] == pytest.approx(
        earth, rel=1e-4
    )
    ys, xs = np.ogrid[-90:90, -180:180]
    transform = Affine(1e5, 0, -1.8e7, 0, -1e5, 9e6)
    land = (np.hypot(xs / 2, ys) < 85) & (xs > 100)
    frame = rasterpoly.vectorize(land, transform=transform, crs="ESRI:54009", columns="area")
    assert np.allclose(frame["area"], geodesic_areas(frame, 1e5), rtol=1e-4)


@pytest.mark.parametrize("name", GRIDS)
def test_min_area_and_fill_holes_go_by_each_regions_own_area(name):
    transform, crs = GRIDS[name]
    islands, place = PIXELS == 2, {"transform": transform, "crs": crs}
    traced = rasterpoly.vectorize(islands, columns="area", **place)
    areas = np.sort(traced["area"])
    gap = len(areas) // 3 + np.diff(areas[len(areas) // 3 :][:8]).argmax()
    least = areas[gap : gap + 2].mean()
    kept = checked(islands, islands, min_area=least, units="metre", **place)
    assert_same_rows(kept, traced[traced["area"] > least].drop(columns="area"))

    ponds = np.pad(islands[1:-1, 1:-1], 1)
    sizes = rasterpoly.vectorize(ponds, columns="area", **place)
    filled = checked(~ponds, ~ponds, fill_holes=least, units="metre", **place)
    assert filled["pixels"].sum() == (~ponds).sum() + sizes["pixels"][sizes["area"] < least].sum()


@pytest.mark.parametrize(
    ("transform", "crs"),
    [(Affine(0.05, 0, 0, 0, -0.05, 78), 4326), (Affine(1e4, 0, 0, 0, -1e4, 1.5e7), 3857)],
)
@pytest.mark.parametrize("option", ["simplify", "square"])
def test_a_tolerance_holds_at_every_latitude_and_is_used_there(transform, crs, option):
    tile = np.pad(blobs(np.random.default_rng(2), (46, 60), sigma=2.5), 2).astype(bool)
    pixels, place, metres = np.tile(tile, (30, 1)), {"transform": transform, "crs": crs}, 7000
    shaped = checked(pixels, pixels, (37,), units="metre", **{option: metres}, **place)
    traced = rasterpoly.vectorize(pixels, **place)
    centres = (
        traced.centroid
        if crs == 3857
        else geopandas.GeoSeries(shapely.centroid(traced.geometry.to_numpy()), crs=crs)
    )
    for row, centre in list(enumerate(centres.to_crs(4326)))[::7]:
        local = f"+proj=aeqd +lat_0={centre.y} +lon_0={centre.x} +datum=WGS84"
        pair = pd.concat([traced[row : row + 1], shaped[row : row + 1]]).to_crs(local).boundary
        assert shapely.hausdorff_distance(*pair, densify=0.1) < metres * 1.01
    each = len(traced) // 30
    counts = shaped.count_coordinates().to_numpy()
    assert counts[:each].sum() < 0.95 * counts[-each:].sum()  # pixels are smaller in the north


def test_a_local_grid_is_flat_and_no_crs_is_an_error():
    local = 'LOCAL_CS["site",UNIT["foot",0.3048],AXIS["x",EAST],AXIS["y",NORTH]]'
    place = {"transform": Affine.scale(10, -10), "crs": local}
    frame = rasterpoly.vectorize(
        PIXELS, min_area=4 * 3.048**2, units="metre", columns="area", **place
    )
    assert np.allclose(frame["area"], frame["pixels"] * 3.048**2)
    assert_same_rows(frame, rasterpoly.vectorize(PIXELS, min_area=4, **place))
    with pytest.raises(ValueError, match="no CRS to tell metres by"):
        rasterpoly.vectorize(PIXELS, units="metre")


@pytest.mark.parametrize("grid", ["UTM", "the globe"])
def test_another_process_draws_the_same_lines(grid):
    transform, crs = GRIDS[grid]
    pixels = np.random.default_rng(0).integers(0, 3, (12, 16)).repeat(5, 0).repeat(5, 1)
    metres = 45 if grid == "UTM" else 7e5
    options = {
        "transform": transform,
        "crs": crs,
        "units": "metre",
        "simplify": metres,
        "smooth": 2,
    }
    sent = pickle.loads(pickle.dumps(rasterpoly.vectorize_dask(pixels, **options)))
    assert_same_rows(sent.compute(), rasterpoly.vectorize(pixels, **options))


def test_a_scale_too_small_to_show_anything():
    assert rasterpoly.vectorize(np.eye(9), map_scale=1e200, transform=UTM, crs=32612).empty
