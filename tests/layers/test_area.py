"""Polygons as `mask=`, against the same polygons burnt by GDAL."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from rasterio import features

import rasterpoly
from rasterpoly.adapters.rasters.sources.windows import WindowReader
from rasterpoly.cli import run
from tests.checker import assert_same_rows, check_valid
from tests.common import UTM, blobs, save_raster, seeds

DEGREES = Affine(1 / 1200, 0, 7.1, 0, -1 / 1200, 47.3)
PIXELS = blobs(np.random.default_rng(0), (90, 120), 4)
BOX = shapely.box(500_600, 4_098_500, 501_500, 4_099_400)  # rows 20 to 50, columns 20 to 50


def star(rng, transform):
    angles = np.sort(rng.uniform(0, 2 * np.pi, 9))
    corners = (
        rng.uniform(10, 80, 2) + rng.uniform(5, 40, (9, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    )
    shape = shapely.Polygon(corners).buffer(0) - shapely.Point(corners.mean(axis=0)).buffer(3)
    return shapely.affinity.affine_transform(shape, transform.to_shapely())


@pytest.mark.parametrize("seed", seeds(12))
def test_polygons_give_the_rows_of_their_burnt_mask_to_the_last_bit(seed):
    rng = np.random.default_rng(seed)
    transform = [UTM, DEGREES, Affine(20, 5, 1000, 4, -20, 3000)][seed % 3]
    polygons = [star(rng, transform) for _ in range(rng.integers(1, 4))]
    burnt = features.rasterize(polygons, PIXELS.shape, transform=transform)
    options = {
        "transform": transform,
        "nodata": 0,
        "min_area": seed % 4,
        "fill_holes": seed % 2 * 9,
    }
    expected = rasterpoly.vectorize(PIXELS, mask=burnt, **options)
    assert_same_rows(rasterpoly.vectorize(PIXELS, mask=polygons, **options), expected)
    batches = rasterpoly.iter_vectorize(PIXELS, mask=polygons, window=7, **options)
    assert_same_rows(pd.concat(batches), expected)
    check_valid(rasterpoly.vectorize(PIXELS, mask=polygons, smooth=2, **options))


def test_every_form_of_polygons(tmp_path):
    path = save_raster(tmp_path / "a.tif", PIXELS)
    frame = geopandas.GeoDataFrame({"files": ["x"]}, geometry=[BOX], crs=32612)
    for name in ("a.geojson", "a.gpkg", "a.shp", "a.parquet"):
        rasterpoly.write(frame.to_crs(3857), tmp_path / name)
    expected = rasterpoly.vectorize(path, mask=BOX)
    assert expected["pixels"].sum() == 900
    forms = [frame, frame.to_crs(4326), frame.geometry, frame.geometry.array, np.array([BOX])]
    forms += [BOX.__geo_interface__, [BOX.__geo_interface__], frame.__geo_interface__]
    forms += [tmp_path / name for name in ("a.geojson", "a.gpkg", "a.shp", "a.parquet")]
    for mask in forms:
        assert_same_rows(rasterpoly.vectorize(path, mask=mask), expected)
    assert rasterpoly.convert(path, tmp_path / "a.gpkg", mask=frame, overwrite=True) == len(
        expected
    )
    assert rasterpoly.validate(path, mask=BOX, n=100).pixels == 900


def test_long_edges_keep_their_course():
    """A parallel is 200 m from the straight line between these corners in UTM."""
    transform, box = Affine(100, 0, 440_000, 0, -100, 5_230_000), shapely.box(8.4, 46.9, 9.6, 47.1)
    area = geopandas.GeoSeries([box], crs=4326)
    fine = area.segmentize(0.001).to_crs(32632)
    burnt = features.rasterize(fine, (400, 1200), transform=transform)
    found = rasterpoly.vectorize(np.ones(burnt.shape), mask=area, transform=transform, crs=32632)
    assert abs(found["pixels"].sum() - burnt.sum()) < 3


def test_only_the_covered_window_is_read(tmp_path, monkeypatch):
    path, asked, read = save_raster(tmp_path / "a.tif", PIXELS), [], WindowReader.read
    monkeypatch.setattr(
        WindowReader, "read", lambda *given: asked.append(given[2:]) or read(*given)
    )
    rasterpoly.vectorize(path, mask=BOX)
    assert asked == [(20, 50, slice(20, 50))]
    asked.clear()
    corners = [shapely.box(0, 0, 5, 10), shapely.box(110, 80, 120, 90)]
    list(rasterpoly.iter_vectorize(path, mask=corners, transform=Affine.scale(1), window=10))
    assert sorted(asked, key=str) == [(0, 10, slice(0, 5)), (80, 90, slice(110, 120))]


def test_an_area_that_misses_is_an_error_with_both_extents(tmp_path):
    path = save_raster(tmp_path / "a.tif", PIXELS)
    with pytest.raises(
        ValueError, match=r"within \(1, 2, 3, 4\).*a\.tif, within \(500000, 4097300"
    ):
        rasterpoly.vectorize(path, mask=shapely.box(1, 2, 3, 4))
    round_it = BOX.buffer(9000) - BOX.buffer(8000)
    with pytest.raises(ValueError, match="do not meet"):
        rasterpoly.vectorize(path, mask=round_it)
    with pytest.raises(ValueError, match="the mask has no polygons"):
        rasterpoly.vectorize(path, mask=geopandas.GeoSeries([None]))
    with pytest.raises(TypeError, match="is a Point"):
        rasterpoly.vectorize(path, mask=BOX.centroid)
    between_centres = shapely.box(500_601, 4_098_501, 500_602, 4_098_502)
    assert rasterpoly.vectorize(path, mask=between_centres, columns="area").empty


def test_a_grid_from_0_to_360():
    world, transform = np.ones((18, 36), "u1"), Affine(10, 0, 0, 0, -10, 90)
    found = rasterpoly.vectorize(
        world, mask=shapely.box(-20, 0, 10, 10), transform=transform, crs=4326
    )
    assert found.bounds.to_numpy().tolist() == [[0, 0, 10, 10], [340, 0, 360, 10]]


@pytest.mark.parametrize("options", [{}, {"bins": [0.5, 2.5], "subpixel": True}])
def test_on_dask(options):
    dask_array = pytest.importorskip("dask.array")
    options = {"mask": BOX.centroid.buffer(700), "transform": UTM, **options}
    lazy = rasterpoly.vectorize_dask(dask_array.from_array(PIXELS, 16), window=16, **options)
    assert_same_rows(lazy.compute(), rasterpoly.vectorize(PIXELS, **options))


def test_bounds_and_the_zoomed_preview(tmp_path, capsys):
    path, out = str(save_raster(tmp_path / "a.tif", PIXELS)), str(tmp_path / "a.gpkg")
    bounds = ["--bounds", ",".join(map(str, BOX.bounds))]
    assert run(["vectorize", path, out, *bounds, "--smooth", "2"]) == 0
    frame = geopandas.read_file(out)
    assert frame.union_all().equals(BOX)
    west, east = rasterpoly.preview(frame, source=path).axes[0].get_xlim()
    assert 500_400 < west < 500_600 and 501_500 < east < 501_700
    assert run(["vectorize", path, "-", *bounds, "--mask", out]) == 2
    assert run(["vectorize", path, "-", "--bounds", "3,2,1,4"]) == 2
    assert "expected west,south,east,north" in capsys.readouterr().err
