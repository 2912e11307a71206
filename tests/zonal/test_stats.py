"""`zonal_stats`, against Shapely's intersections, NumPy and exactextract."""

import tracemalloc

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
import shapely
import xarray
from affine import Affine
from rasterio import features

from rasterpoly import vectorize, zonal_stats
from rasterpoly.adapters.rasters.sources.windows import WindowReader
from rasterpoly.cli import run
from rasterpoly.zonal.stats import STATISTICS
from tests.common import ROOT, SHARED, UTM, needs_shared, random_raster, save_raster, seeds
from tests.zonal.shapes import TRANSFORMS, coverage, on_map, random_zones, use_windows_of

BOX = shapely.box(0, 0, 2, 1)


def slowly(values, weights):
    values, weights = values[weights > 1e-10].astype(float), weights[weights > 1e-10]
    if not len(values):
        return {
            "count": 0,
            **dict.fromkeys(["sum", "mean", "std", "min", "max", "median", "majority"], np.nan),
        }
    mean, (classes, which) = (
        np.average(values, weights=weights),
        np.unique(values, return_inverse=True),
    )
    shares = np.bincount(which, weights) / weights.sum()
    middle = np.searchsorted(np.cumsum(shares), [0.5 - 1e-9, 0.5 + 1e-9])
    return {
        "count": weights.sum(),
        "sum": values @ weights,
        "mean": mean,
        "std": np.average((values - mean) ** 2, weights=weights) ** 0.5,
        "min": values.min(),
        "max": values.max(),
        "median": classes[middle].mean(),
        "majority": classes[shares >= shares.max() * (1 - 1e-9)].max(),
        **{f"fraction_{value:.0f}": share for value, share in zip(classes, shares, strict=True)},
    }


@pytest.mark.parametrize("seed", seeds(60))
def test_against_shapelys_intersections(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    shape, transform = tuple(rng.integers(1, (20, 80))), TRANSFORMS[seed % 4]
    pixels = rng.integers(0, rng.choice([3, 200]), shape).astype(["u1", "i4", "f4"][seed % 3])
    if pixels.dtype.kind == "f":
        pixels[rng.random(shape) < 0.1] = np.nan
    zones = random_zones(rng, shape)
    if seed % 2:
        use_windows_of(monkeypatch, *rng.integers(1, (9, 70)).tolist())
    ours = zonal_stats(on_map(zones, transform), pixels, STATISTICS, transform=transform, nodata=1)
    counted = (pixels != 1) & (pixels == pixels)
    expected = pd.DataFrame([slowly(pixels, coverage(zone, shape) * counted) for zone in zones])
    fractions = expected.filter(like="fraction_").columns
    expected.loc[expected["count"] > 0, fractions] = expected[fractions].fillna(0)
    assert set(ours.columns) == {"geometry", *expected.columns}
    assert np.allclose(ours[expected.columns].astype(float), expected, 1e-7, 1e-7, equal_nan=True)


@pytest.mark.parametrize("seed", seeds(20))
def test_by_centres_it_is_numpy_on_rasterios_mask(seed):
    rng = np.random.default_rng(seed)
    pixels, zones = rng.normal(size=(30, 90)), random_zones(rng, (30, 90))
    zones = shapely.transform(
        zones[shapely.area(zones) > 0], lambda xy: xy + np.array([0.0123, 0.0371])
    )
    names = "count", "sum", "mean", "std", "min", "max", "median"
    for row in zonal_stats(zones, pixels, names, weights="center").to_dict("records"):
        inside = pixels[features.rasterize([row["geometry"]], pixels.shape) > 0]
        assert row["count"] == len(inside)
        for name in names[1:] if len(inside) else ():
            assert row[name] == pytest.approx(getattr(np, name)(inside))


@pytest.mark.parametrize("seed", seeds(12))
def test_our_own_polygons_touch_no_other_pixels(seed):
    pixels = random_raster(np.random.default_rng(seed))
    place = {
        "transform": [*TRANSFORMS, Affine(1 / 3600, 0, -71.0001, 0, -1 / 3600, 44.7)][seed % 5]
    }
    found = zonal_stats(vectorize(pixels, **place), pixels, ["count", "min", "max"], **place)
    assert found["count"].equals(found["pixels"].astype(float))
    assert (found["min"] == found["value"]).all() and (found["max"] == found["value"]).all()


@pytest.mark.parametrize("dtype", [bool, "i1", ">u2", "f2", "u8"])
def test_other_dtypes(dtype):
    found = zonal_stats(shapely.box(0, 0, 3, 1), np.array([[1, 1, 0]], dtype), STATISTICS)
    assert found[["sum", "min", "median", "majority", "fraction_1"]].iloc[0].tolist() == [
        2,
        0,
        1,
        1,
        2 / 3,
    ]


def test_a_long_id_keeps_every_digit_and_a_large_mean_spoils_no_std():
    assert zonal_stats(BOX, np.full((1, 2), 2**62 + 1), "majority")["majority"][0] == 2**62 + 1
    assert zonal_stats(BOX, [[1e9, 1e9 + 0.002]], "std")["std"][0] == pytest.approx(0.001, 1e-3)


@pytest.mark.parametrize(("dtype", "base"), [("i8", 2**62), ("i8", -(2**63)), ("u8", 2**64 - 9)])
def test_the_extremes_of_long_integers_are_exact(dtype, base, monkeypatch):
    use_windows_of(monkeypatch, 1, 1)
    found = zonal_stats([BOX, None], np.array([[base + 3, base + 1]], dtype), ["min", "max"])
    assert found["min"].tolist() == [base + 1, pd.NA]
    assert found["max"].tolist() == [base + 3, pd.NA]


@pytest.mark.parametrize("far", [1e18, 1e308])
def test_a_vast_box_is_exact(far):
    found = zonal_stats(shapely.box(-far, -far, 0.75, far), [[2, 8]], transform=Affine.scale(0.5))
    assert found[["count", "mean"]].iloc[0].tolist() == [1.5, 4]


def test_every_digit_is_the_same_on_any_number_of_threads():
    pixels, disc = (
        np.random.default_rng(0).random((1500, 1500)),
        shapely.Point(750, 750).buffer(700),
    )
    names = ["count", "sum", "mean", "std", "median"]
    first, *others = (zonal_stats(disc, pixels, names, threads=each) for each in (1, 2, 8))
    assert all(first[names].equals(each[names]) for each in others)


@pytest.mark.parametrize("kind", ["noise", "half flat", "infinite", "striped", "integers"])
def test_the_median_of_large_zones(kind, monkeypatch):
    rng = np.random.default_rng(0)
    pixels = rng.normal(size=(512, 256))
    if kind == "half flat":
        pixels[:200] = 0.3
    elif kind == "infinite":
        pixels[130:] = np.inf
    elif kind == "striped":  # the sample is misled
        pixels[:, ::16] += 100
    pixels = (1e8 * pixels).astype("i4") if kind == "integers" else pixels
    use_windows_of(monkeypatch, 128)
    zones = shapely.box([0, 0.25, 3], [0, 0.5, 3], [256, 200.5, 9], [512, 400.25, 9])
    found = zonal_stats(zones, np.ma.masked_array(pixels, pixels < -1e8), "median")["median"]
    for (west, south, east, north), median in zip(shapely.bounds(zones), found, strict=True):
        across, down = (
            np.diff(np.arange(257).clip(west, east)),
            np.diff(np.arange(513).clip(south, north)),
        )
        copies = (16 * np.outer(down, across) * (pixels >= -1e8)).astype(int)
        assert median == np.median(np.repeat(pixels.ravel(), copies.ravel()))


@pytest.mark.parametrize("dry", [0, 0.3, 0.5, 0.7])
def test_the_median_of_one_zone_holds_little_more_than_its_values(dry):
    pixels, zone = np.random.default_rng(0).random((2000, 2000), "f4"), shapely.box(0, 0, 2e3, 2e3)
    pixels[pixels < dry] = 0
    zonal_stats(zone, pixels, "median")
    tracemalloc.start()
    try:
        median = zonal_stats(zone, pixels, "median")["median"][0]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert median == np.median(pixels.astype(float))
    assert peak < 3 * pixels.nbytes


def test_a_polygon_far_smaller_than_a_pixel():
    speck = shapely.box(1.5, 0.5, 1.500001, 0.500001)
    assert zonal_stats(speck, [[3, 4]]).iloc[0].tolist()[1:] == pytest.approx([1e-12, 4], 1e-3)


def test_every_route_to_a_packed_file_with_several_bands(tmp_path):
    layers = np.array([[[10, 30, -1]], [[2, -1, 6]]], "i2")
    path = save_raster(tmp_path / "a.tif", layers, nodata=-1)
    with rasterio.open(path, "r+") as dataset:
        dataset.scales, dataset.offsets, dataset.descriptions = (
            (-0.5, 1),
            (100, 0),
            ("rain", "wind"),
        )
    zone, names = on_map([shapely.box(0, 0, 3, 1)], UTM), ["sum", "min", "std", "median"]
    expected = {"rain_sum": 180, "rain_min": 85, "rain_std": 5, "rain_median": 90}
    expected |= {"wind_sum": 8, "wind_min": 2, "wind_std": 2, "wind_median": 4}
    with rasterio.open(path) as dataset, rioxarray.open_rasterio(path, chunks=2) as lazy:
        for source in path, dataset, lazy:
            assert zonal_stats(zone, source, names).iloc[0].drop("geometry").to_dict() == expected
        assert zonal_stats(zone, rasterio.band(dataset, 2))["mean"][0] == 4
    assert zonal_stats(zone, path, "sum", band=2, nodata=None)["sum"][0] == 7
    assert list(zonal_stats(zone, layers, "sum", band=[2], transform=UTM)) == [
        "geometry",
        "band2_sum",
    ]


def test_time_steps_and_longitudes_from_0_to_360():
    days, lon = pd.date_range("2020-01-01", periods=2), np.arange(0.5, 360)
    values = np.broadcast_to(lon, (2, 2, 360)) + np.reshape([0, 1000], (2, 1, 1))
    cube = xarray.DataArray(
        values, {"time": days, "lat": [1.5, 0.5], "lon": lon}, ("time", "lat", "lon")
    )
    zones = geopandas.GeoSeries(shapely.box([-10, -1], 0, [-8, 1], 1), ["west", "across"], crs=4326)
    found = zonal_stats(zones, cube, crs=4326)
    assert found["2020-01-02_mean"].to_dict() == {"west": 1351, "across": 1180}


def test_polygons_in_another_crs_and_on_the_far_side_of_the_globe():
    sample = ROOT / "data" / "landcover.tif"
    cover = vectorize(sample, min_area=500)[["geometry"]]
    in_degrees = cover.segmentize(10).to_crs(4326).to_frame("geometry")
    far = geopandas.GeoDataFrame(geometry=[shapely.box(20, -60, 120, 60).segmentize(5)], crs=4326)
    found = zonal_stats(pd.concat([in_degrees, far], ignore_index=True), sample)
    assert found.crs == 4326
    assert found["count"].tolist() == pytest.approx(
        [*zonal_stats(cover, sample)["count"], 0], abs=1e-3
    )


def test_only_the_pixels_under_polygons_are_read(tmp_path, monkeypatch):
    path = save_raster(
        tmp_path / "a.tif", np.ones((3000, 9000), "u1"), tiled=True, compress="deflate"
    )
    sizes, read = [], WindowReader.read

    def counting(*arguments):
        pixels, counted = read(*arguments)
        sizes.append(pixels.size)
        return pixels, counted

    monkeypatch.setattr(WindowReader, "read", counting)
    corners = shapely.multipolygons(shapely.box([0, 8990], [0, 2990], [10, 9000], [10, 3000]))
    assert zonal_stats(on_map([corners], UTM), path)["count"][0] == 200
    assert sum(sizes) == 200


def test_no_rows():
    assert list(zonal_stats([], [[1]], STATISTICS)) == ["geometry", *STATISTICS[:-1]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"stats": ["mode"]}, "each of stats must be one of 'count'.*got 'mode'"),
        ({"weights": "mass"}, "weights must be"),
        ({"weights": "area"}, "needs a CRS.*pass crs="),
        (
            {"polygons": shapely.Polygon([(-1e18, -1e18), (1e18, -1e18), (0, 1e18)])},
            "polygon 0 has a vertex over",
        ),
        ({"band": [1, 3]}, "has 1 band"),
        ({"band": "red"}, "band must be"),
        (
            {"polygons": shapely.box(7, 7, 8, 9)},
            r"within \(7, 7, 8, 9\).*do not meet.*\(0, 0, 2, 1\)",
        ),
        ({"polygons": shapely.Point(0, 0)}, "is a Point"),
        (
            {"polygons": geopandas.GeoDataFrame({"mean": [1]}, geometry=[BOX])},
            "column named 'mean'",
        ),
        ({"polygons": "absent.gpkg"}, "no such file"),
        (
            {
                "raster": np.arange(2e3)[None],
                "polygons": shapely.box(0, 0, 2e3, 1),
                "stats": "fractions",
            },
            "over 1,024 values",
        ),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        zonal_stats(**{"polygons": BOX, "raster": [[1, 2]], **arguments})


def test_the_command(tmp_path, capsys):
    sample, zones, out = (
        ROOT / "data" / "landcover.tif",
        tmp_path / "a.gpkg",
        tmp_path / "b.parquet",
    )
    vectorize(sample, min_area=500).to_file(zones)
    assert run(["stats", str(zones), str(sample), str(out), "--stats", "Majority, count"]) == 0
    assert geopandas.read_parquet(out)["count"].sum() == zonal_stats(zones, sample)["count"].sum()
    assert run(["stats", str(zones), str(sample), str(zones), "--overwrite"]) == 1
    assert "would replace the input" in capsys.readouterr().err


@needs_shared
@pytest.mark.parametrize(
    ("raster", "polygons"),
    [
        ("surfaces/srtm_N44W072.tif", None),
        ("masks/world_land.tif", "polygons/ne_50m_admin_0_countries.zip"),
    ],
)
def test_real_files_agree_with_exactextract(raster, polygons):
    exact_extract = pytest.importorskip("exactextract").exact_extract
    if polygons is None:
        middles = shapely.points(np.random.default_rng(0).uniform((-72, 44), (-71, 45), (300, 2)))
        zones = geopandas.GeoDataFrame(geometry=shapely.buffer(middles, 0.02), crs=4326)
    else:
        zones = geopandas.read_file(SHARED / polygons, columns=[])
    names = ["count", "sum", "mean", "min", "max", "majority"]
    ours = zonal_stats(zones, SHARED / raster, [*names, "std"], weights="coverage")
    with rasterio.open(SHARED / raster) as dataset:
        theirs = exact_extract(dataset, zones, [*names, "stdev"], output="pandas").rename(
            columns={"stdev": "std"}
        )
    has_pixels = ours["count"] > 0
    assert has_pixels.equals(theirs["count"] > 0)
    assert np.allclose(
        ours.loc[has_pixels, theirs.columns].astype(float),
        theirs[has_pixels].astype(float),
        1e-5,
        1e-6,
    )
