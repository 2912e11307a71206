"""`rasterize`, against rasterio and the pixels that polygons were traced from."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray
from affine import Affine
from rasterio import features

from rasterpoly import rasterize, vectorize, zonal_stats
from rasterpoly.cli import run
from tests.common import REAL_RASTERS, ROOT, UTM, needs_shared, random_raster, seeds, stem
from tests.export.test_files import room_for
from tests.zonal.shapes import TRANSFORMS, on_map, random_zones, use_windows_of

TWO = geopandas.GeoDataFrame({"height": [2.5, 300]}, geometry=shapely.box([0, 1], 0, [1, 2], 1))


@pytest.mark.parametrize("seed", seeds(60))
def test_it_is_rasterios_but_for_centres_on_a_border(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    shape, transform = tuple(rng.integers(1, (30, 150))), TRANSFORMS[seed % 4]
    zones = random_zones(rng, shape)
    zones = np.roll(zones, -shapely.equals(zones, shapely.box(0, 0, *shape[::-1])).argmax())
    use_windows_of(monkeypatch, int(rng.integers(1, 30)))
    ours = rasterize(on_map(zones, transform), shape=shape, transform=transform)
    pairs = [(zone, row + 1) for row, zone in enumerate(zones) if shapely.area(zone) > 0]
    rows, columns = np.nonzero(ours != features.rasterize(pairs, shape))
    borders = shapely.GeometryCollection([zone.boundary for zone, _ in pairs])
    assert (borders.distance(shapely.points(columns + 0.5, rows + 0.5)) < 1e-8).all()


@pytest.mark.parametrize("seed", seeds(30))
def test_in_a_coverage_every_centre_goes_to_one_polygon(seed):
    """All the vertices are on centres, so many borders run through others."""
    rng = np.random.default_rng(seed)
    corners = [
        (-0.5, -0.5),
        (-0.5, 20.5),
        (70.5, -0.5),
        (70.5, 20.5),
        *rng.integers(0, (70, 20), (40, 2)) + 0.5,
    ]
    triangles, transform = (
        shapely.get_parts(shapely.delaunay_triangles(shapely.multipoints(corners))),
        TRANSFORMS[seed % 4],
    )
    grid = {"transform": transform}
    counts = zonal_stats(on_map(triangles, transform), np.ones((20, 70)), weights="center", **grid)[
        "count"
    ]
    assert counts.sum() == 1400
    assert rasterize(on_map(triangles, transform), shape=(20, 70), **grid).all()


@pytest.mark.parametrize("seed", seeds(30))
def test_it_undoes_vectorize(seed):
    rng = np.random.default_rng(seed)
    pixels = random_raster(rng).astype(["u1", "i8", "f4", bool][seed % 4])
    options = {"transform": TRANSFORMS[rng.integers(4)]}
    frame = vectorize(
        pixels, connectivity=rng.choice([4, 8]), simplify=[0, "lossless"][seed % 2], **options
    )
    burnt = rasterize(frame, like=pixels, value="value", **options)
    assert burnt.dtype == pixels.dtype
    assert np.array_equal(burnt, pixels)


@needs_shared
@pytest.mark.parametrize("path", REAL_RASTERS, ids=stem)
def test_it_undoes_vectorize_on_real_files(path):
    with rasterio.open(path) as dataset:
        pixels, fill = dataset.read(1), dataset.nodata or 0
    assert np.array_equal(rasterize(vectorize(path), like=path, value="value", fill=fill), pixels)


def test_a_dataarray_keeps_its_own_order_of_axes():
    array = xarray.DataArray(
        [[1, 2], [3, 4], [5, 5]], {"x": [0.5, 1.5, 2.5], "y": [9.0, 8]}, ("x", "y")
    )
    assert np.array_equal(rasterize(vectorize(array), like=array, value="value"), array)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, np.array([1, 2, 0], "u1")),
        ({"fill": -1}, np.array([1, 2, -1], "i2")),
        ({"value": 700}, np.array([700, 700, 0], "u2")),
        ({"value": [4, 5], "fill": np.nan}, np.array([4, 5, np.nan])),
        ({"value": "height", "dtype": "f4"}, np.array([2.5, 300, 0], "f4")),
        ({"value": pd.Series([7, 8], dtype="Int16")}, np.array([7, 8, 0], "i2")),
    ],
)
def test_values_and_dtypes(options, expected):
    np.testing.assert_array_equal(rasterize(TWO, shape=(1, 3), **options)[0], expected, strict=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"value": "height", "dtype": "u2"}, "uint16 cannot hold 2.5, of column 'height'"),
        ({"value": 300, "dtype": "u1"}, "uint8 cannot hold 300"),
        ({"value": 2**24 + 1, "dtype": "f4"}, "float32 cannot hold 16777217"),
        ({"fill": -1, "dtype": "u8"}, "uint64 cannot hold -1, of fill"),
        ({"value": "depth"}, "no column 'depth'; they have height"),
        ({"value": ["a", "b"]}, "not numbers"),
        ({"value": pd.Series([7, None], dtype="Int16")}, "missing values"),
        ({"value": [1, 2, 3]}, "one for each row"),
        ({"value": pd.Series([7, 8], [1, 2])}, "index does not match"),
        ({"nodata": -1, "fill": 0, "dtype": "u1"}, "uint8 cannot hold -1, of nodata"),
        ({"like": [[1]]}, "by just one of like"),
        ({"shape": (3,)}, "shape must be"),
        ({"transform": UTM}, "do not meet the grid"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rasterize(TWO, **{"shape": (1, 3), **options})


def test_a_series_is_matched_by_its_index():
    backwards = TWO["height"][::-1]
    assert rasterize(TWO, shape=(1, 2), value=backwards).tolist() == [[2.5, 300]]
    assert rasterize(TWO[1:], shape=(1, 2), value=backwards).tolist() == [[0, 300]]
    with pytest.raises(ValueError, match="index does not match"):
        rasterize(list(TWO.geometry), shape=(1, 2), value=backwards)


def test_a_sorted_series_is_not_burnt_by_position(tmp_path):
    named = TWO.set_axis(pd.Index(["b", "a"], name="site")).set_crs(32612)
    by_site = named.groupby("site")["height"].sum()
    named.to_parquet(tmp_path / "a.parquet")
    named.to_file(tmp_path / "a.gpkg")
    assert rasterize(tmp_path / "a.parquet", shape=(1, 2), value=by_site).tolist() == [[2.5, 300]]
    for unlabelled in tmp_path / "a.gpkg", list(named.geometry):
        with pytest.raises(ValueError, match="index does not match"):
            rasterize(unlabelled, shape=(1, 2), value=by_site)


@pytest.mark.parametrize(
    ("flags", "nodata", "pixels"),
    [
        ("", None, [1, 2, 0]),
        ("--fill -9999", -9999, [1, 2, None]),
        ("--fill 0", 0, [1, 2, None]),
        ("--fill 2", None, [1, 2, 2]),
        ("--fill 9 --nodata none", None, [1, 2, 9]),
        ("--fill 9 --nodata 2", 2, [1, None, 9]),
        ("--nodata -1", -1, [1, 2, None]),
    ],
)
def test_the_files_nodata(tmp_path, flags, nodata, pixels):
    zones, like, out = tmp_path / "a.parquet", tmp_path / "like.tif", tmp_path / "b.tif"
    TWO.to_parquet(zones)
    rasterize(TWO, shape=(1, 3), transform=Affine(1, 0, 0, 0, -1, 1), path=like)
    assert run(["rasterize", str(zones), str(out), "--like", str(like), *flags.split()]) == 0
    with rasterio.open(out) as dataset:
        assert (dataset.nodata, dataset.read(1, masked=True)[0].tolist()) == (nodata, pixels)


def test_a_nodata_that_would_be_rounded_is_refused(tmp_path):
    with pytest.raises(ValueError, match="would be rounded"):
        rasterize(TWO, shape=(1, 3), fill=2**63 - 1, path=tmp_path / "a.tif")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("side", "resolution"), [(0.2, 30), (0.2, 1), (80, 30), (80, 10)])
def test_a_resolution_in_metres_for_polygons_in_degrees_is_refused(side, resolution):
    zones = geopandas.GeoSeries([shapely.box(0, 0, side, side)], crs=4326)
    with pytest.raises(ValueError, match=f"means {resolution} degrees"):
        rasterize(zones, resolution=resolution)
    assert rasterize(zones, resolution=side / 16).sum() == 256
    with pytest.raises(ValueError, match=f"means {resolution} grads"):
        rasterize(zones.set_crs(4807, allow_override=True), resolution=resolution)


def test_the_command_writes_a_tiled_compressed_geotiff(tmp_path):
    sample, zones, out = ROOT / "data" / "landcover.tif", tmp_path / "a.gpkg", tmp_path / "b.tif"
    vectorize(sample).to_crs(4326).to_file(zones)
    assert run(["rasterize", str(zones), str(out), "--like", str(sample), "--value", "value"]) == 0
    with rasterio.open(out) as ours, rasterio.open(sample) as source:
        assert np.array_equal(ours.read(), source.read())
        assert (ours.crs, ours.transform) == (source.crs, source.transform)
        assert (ours.block_shapes, ours.compression.name) == ([(512, 512)], "deflate")
    assert run(["rasterize", str(zones), str(out), "--like", str(out), "--overwrite"]) == 1


@pytest.mark.parametrize(("value", "expected"), [("2020", 7), ("2021", 2021), ("0.5", 0.5)])
def test_the_command_takes_a_column_before_a_number(tmp_path, value, expected):
    zones, out = tmp_path / "a.parquet", tmp_path / "b.tif"
    geopandas.GeoDataFrame({"2020": [7]}, geometry=[shapely.box(5, 5, 6, 6)]).to_parquet(zones)
    assert run(["rasterize", str(zones), str(out), "--resolution", "1", "--value", value]) == 0
    with rasterio.open(out) as dataset:
        assert dataset.read(1).tolist() == [[expected]]


@pytest.mark.filterwarnings("error")
def test_a_file_in_pixel_coordinates_raises_no_warning(tmp_path):
    rasterize([shapely.box(0, 0, 1, 1)], shape=(2, 2), path=tmp_path / "a.tif")
    assert vectorize(tmp_path / "a.tif", values=[1]).total_bounds.tolist() == [0, 0, 1, 1]


def test_a_file_of_many_windows_replaces_the_old_one_and_its_sidecars(tmp_path):
    disc, path = shapely.Point(1000, 0).buffer(700), tmp_path / "a.tif"
    stale = tmp_path / "a.tif.aux.xml"
    path.touch(), stale.touch()
    wide = [disc, shapely.box(-5000, 0, 0, 9)]
    rasterize(wide, resolution=1, path=path, overwrite=True)
    with rasterio.open(path) as dataset:
        assert dataset.transform == Affine(1, 0, -5000, 0, -1, 700)
        assert np.array_equal(dataset.read(1), rasterize(wide, resolution=1))
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("share", [0.01, 0.5, 0.9, 0.999])
@pytest.mark.parametrize("threads", [1, 2])
def test_whole_or_not_at_all(tmp_path, share, threads):
    path, options = tmp_path / "a.tif", {"resolution": 8, "threads": threads, "overwrite": True}
    cover = vectorize(ROOT / "data" / "landcover.tif")
    rasterize(cover, path=path, **options)
    before = path.read_bytes()
    with room_for(int(share * len(before))), pytest.raises(OSError, match="cannot write"):
        rasterize(cover, path=path, **options)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]
