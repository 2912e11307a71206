"""`band="argmax"` and `band="combine"`, against NumPy."""

import dask.array
import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray
from affine import Affine
from scipy import ndimage

import rasterpoly
from rasterpoly import iter_vectorize, vectorize
from rasterpoly.adapters.rasters.sources.windows import WindowReader
from rasterpoly.cli import run
from tests.checker import assert_same_rows, burn, checked, on_threads
from tests.common import UTM, blobs, drawn, save_raster, seeds
from tests.pipeline.test_simplify import assert_same_topology

PLACED = {"transform": UTM, "crs": 32612}


def scores_of(rng, count=None, shape=None):
    shape = count or rng.integers(2, 7), *(shape or rng.integers(5, 30, 2))
    scores = ndimage.gaussian_filter(rng.normal(size=shape), (0, *[rng.uniform(0, 2.5)] * 2))
    return scores / np.abs(scores).max()


def table(frame):
    """Every column, in an order that does not depend on the windows."""
    plain = pd.DataFrame(frame.drop(columns="geometry")).assign(wkb=frame.geometry.to_wkb())
    return plain.sort_values("wkb", ignore_index=True)


def same_in_every_window(source, **options):
    frame = vectorize(source, **options)
    for window in (1, 4):
        streamed = pd.concat(iter_vectorize(source, window=window, **options), ignore_index=True)
        for other in (streamed, on_threads(source, window, **options)):
            pd.testing.assert_frame_equal(table(other), table(frame), check_exact=True)
    return frame


@pytest.mark.parametrize("seed", seeds(30))
def test_argmax_is_numpys(seed):
    rng = np.random.default_rng(seed)
    dtype = np.dtype(["f4", "f8", "f2", "i1", ">i4"][seed % 5])
    scores = (scores_of(rng) * 5).astype(dtype)  # whole numbers often tie
    is_missing = rng.random(scores.shape) < rng.choice([0, 0.5])
    classes = np.where(is_missing, -np.inf, scores).argmax(axis=0)
    options = [{}, {"reclass": {0: None, 1: -4}}, {"values": [1]}, {"reclass": {0: 1}}][seed % 4]
    expected = vectorize(classes, mask=~is_missing.all(axis=0), **options)
    for source, more in (
        (np.ma.masked_array(scores, is_missing), {}),
        (np.where(is_missing, 99, scores).astype(dtype), {"nodata": 99}),
        (np.where(is_missing, np.nan, scores), {}),
    ):
        assert_same_rows(same_in_every_window(source, band="argmax", **more, **options), expected)


@pytest.mark.parametrize("seed", seeds(40))
def test_subpixel_scores_keep_the_promises(seed):
    rng = np.random.default_rng(seed)
    scores = np.rint(3 * scores_of(rng)) if seed % 3 == 0 else scores_of(rng).astype("f4")
    scores[rng.random(scores.shape) < rng.choice([0, 0.1])] = rng.choice([np.nan, -np.inf])
    regions = {"band": "argmax", "min_area": rng.choice([0, 4]), "connectivity": rng.choice([4, 8])}
    regions |= [{}, {"reclass": {0: 1}}, {"reclass": {0: None}}][rng.integers(3)]
    shaping = [{}, {}, {"simplify": 1}, {"smooth": 2}][seed % 4]
    traced, shape = vectorize(scores, **regions), scores.shape[1:]
    fine = same_in_every_window(scores, subpixel=True, **regions, **shaping)
    assert fine.is_valid.all()
    assert fine.area.sum() == pytest.approx(fine.union_all().area)
    assert_same_topology(fine, traced)
    if not shaping:
        assert np.array_equal(burn(fine, shape), burn(traced, shape))


def test_a_border_lies_where_the_two_scores_cross():
    scores = scores_of(np.random.default_rng(1), 4, (40, 40))
    frame = vectorize(scores, band="argmax", subpixel=True, dissolve=True).set_index("value")
    assert frame.area.sum() == pytest.approx(1600)
    for one, other in ((0, 1), (1, 3), (2, 3)):
        points = shapely.get_coordinates(frame.geometry[one].intersection(frame.geometry[other]))
        points = points[(points % 1 == 0.5).any(axis=1)]  # all but junctions
        lead = scores[one] - scores[other]
        misses = ndimage.map_coordinates(lead, points[:, ::-1].T - 0.5, order=1, mode="nearest")
        assert len(points) > 20
        assert np.abs(misses).max() < 0.005


def test_two_scores_are_a_threshold_on_their_difference():
    lead = np.random.default_rng(2).normal(size=(20, 20))  # it has many saddles
    found = vectorize([np.zeros_like(lead), lead], band="argmax", subpixel=True, values=[1])
    expected = checked(lead, lead > 0, threshold=0, subpixel=True)
    assert found.geom_equals_exact(expected, 1e-6).all()


def test_scores_in_files_tiles_and_cubes(tmp_path, monkeypatch):
    scores = (100 + 100 * scores_of(np.random.default_rng(3), 4, (20, 30))).astype("uint8")
    expected = vectorize(scores.argmax(axis=0), **PLACED)
    path = save_raster(tmp_path / "all.tif", scores)  # GDAL calls the fourth band alpha
    files = [save_raster(tmp_path / f"{name}.tif", band) for name, band in zip("abcd", scores)]  # noqa: B905
    lower = Affine(30, 0, UTM.c, 0, -30, UTM.f - 300)
    tiles = [
        save_raster(tmp_path / "north.tif", scores[:, :10]),
        save_raster(tmp_path / "south.tif", scores[:, 10:], transform=lower),
    ]
    cube = xarray.DataArray(scores, {"kind": list("abcd")}, ("kind", "y", "x"))
    for source in (path, files, tiles, cube, np.moveaxis(scores, 0, -1)):
        assert_same_rows(vectorize(source, band="argmax", **PLACED), expected)
    for source in (files, cube):
        named = vectorize(source, band="argmax", columns="name")
        assert named["name"].tolist() == ["abcd"[value] for value in named["value"]]
    with rasterio.open(files[0], "r+") as dataset:
        dataset.offsets = [500]
    assert vectorize(files, band="argmax")["value"].tolist() == [0]

    reads, read = [], WindowReader.read
    monkeypatch.setattr(WindowReader, "read", lambda *given: reads.append(1) or read(*given))
    vectorize(save_raster(tmp_path / "three.tif", scores[:3]), band="argmax", columns="confidence")
    assert len(reads) == 1


def test_a_true_alpha_band_is_no_class(tmp_path):
    scores = np.array([[[9, 1, 1]], [[1, 9, 1]], [[1, 1, 9]], [[255, 255, 0]]], "uint8")
    assert vectorize(save_raster(tmp_path / "a.tif", scores), band="argmax")["value"].tolist() == [
        0,
        1,
    ]
    one_hot = save_raster(tmp_path / "b.tif", 255 * np.eye(4, dtype="uint8")[:, None])
    assert vectorize(one_hot, band="argmax")["value"].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("seed", seeds(30))
def test_combine_is_one_label_for_each_combination(seed):
    rng = np.random.default_rng(seed)
    dtype, count = [("u1", 2), ("i2", 4), ("i8", 2), ("f4", 3), ("u1", 19), ("f4", 2)][seed % 6]
    shape = rng.integers(5, 30, 2)
    bands = (np.stack([blobs(rng, shape, 3, 4) for _ in range(count)]).astype(int) - 1).astype(
        dtype
    )
    options = [{}, {"dissolve": True}, {"min_area": 5}, {"connectivity": 8, "smooth": 1}][seed % 4]
    nodata = rng.choice([None, 1]) if count < 9 else None
    bits = bands.view(f"u{bands.itemsize}")  # `min_area` breaks its last ties in their order
    distinct, labels = np.unique(bits.reshape(count, -1).T, axis=0, return_inverse=True)
    expected = vectorize(labels.reshape(shape), mask=(bands != nodata).all(axis=0), **options)
    frame = same_in_every_window(bands, band="combine", nodata=nodata, **options)
    names = [f"value_{number + 1}" for number in range(count)]
    assert list(frame.columns) == [*names, "pixels", "geometry"]
    assert set(frame.dtypes[names]) == {bands.dtype}
    assert np.array_equal(frame[names], distinct.view(dtype)[expected["value"]])
    assert frame.geometry.to_wkb().tolist() == expected.geometry.to_wkb().tolist()


def pairs(source, **options):
    frame = vectorize(source, band="combine", **options)
    return list(frame.drop(columns=["pixels", "geometry"]).itertuples(index=False, name=None))


def test_the_other_options_apply_to_each_band():
    dates = np.stack([drawn("1 1 2 3 3"), drawn("1 2 2 1 3")])
    assert pairs(dates, values=[2]) == [(1, 2), (2, 2)]
    assert pairs(dates, reclass={2: 1, 3: None}) == [(1, 1)]
    assert pairs(dates, threshold=1) == [(False, True), (True, True), (True, False), (True, True)]
    assert pairs(dates > 1) == pairs(dates, threshold=1)
    assert pairs(dates, bins=[2, 3], columns="range")[2] == (1, 1, 2, 3, 2, 3)
    assert pairs(dates, legend={1: "a", 2: "b", 3: "c"})[1] == (1, 2, "a", "b")
    speck = np.stack([drawn("1 1 1 1 1"), drawn("1 1 1 1 2")])
    assert pairs(speck, min_area=2) == [(1, 1)]
    assert pairs(speck, min_area=2, protect=[2]) == [(1, 1), (1, 2)]
    noise = np.random.default_rng(0).integers(0, 4, (2, 20, 20))  # its pairs have no order
    assert pairs(noise, bins=[1, 2, 3], min_area=4) == pairs(noise, min_area=4)


def test_each_file_keeps_its_dtype_and_nodata(tmp_path):
    first = save_raster(tmp_path / "2019.tif", drawn("0 1 1 9"), nodata=0)
    second = save_raster(tmp_path / "2020.tif", drawn("5 0.5 -9 0", "float64"), nodata=-9)
    frame = vectorize(tmp_path, band="combine")
    assert frame.dtypes[["value_1", "value_2"]].tolist() == ["uint8", "float64"]
    assert pairs([first, second]) == [(1, 0.5), (9, 0)]
    assert len(pairs([first, second], nodata=None)) == 4
    assert pairs([first, second], mask=(UTM.c + 30, UTM.f - 30, UTM.c + 90, UTM.f)) == [(1, 0.5)]


CASES = {
    "argmax": {"band": "argmax", "subpixel": True, "min_area": 3, "columns": "confidence"},
    "combine": {"band": "combine", "min_area": 3, "reclass": {2: 0}},
}


@pytest.mark.parametrize("case", CASES)
def test_every_function(case, tmp_path):
    bands, options = np.rint(2 * scores_of(np.random.default_rng(4), 3, (30, 40))), CASES[case]
    area = shapely.Point(UTM.c + 600, UTM.f - 450).buffer(400)
    path, options = save_raster(tmp_path / "a.tif", bands), options | {"mask": area}
    expected = same_in_every_window(path, **options)
    rasterpoly.convert(
        path, tmp_path / "a.parquet", window=7, preview=tmp_path / "a.png", **options
    )
    chunked = dask.array.from_array(bands, (1, 8, 25))
    for found in (
        geopandas.read_parquet(tmp_path / "a.parquet"),
        geopandas.GeoDataFrame.from_arrow(rasterpoly.vectorize_arrow(path, **options).read_all()),
        rasterpoly.vectorize_dask(path, window=7, **options).compute(),
        rasterpoly.vectorize_dask(chunked, window=7, **PLACED, **options).compute(),
    ):
        pd.testing.assert_frame_equal(table(found), table(expected), check_exact=True)
    points = expected.representative_point().to_frame("geometry")
    joined = rasterpoly.join(points, path, **options)
    assert joined[expected.columns[:-1]].equals(pd.DataFrame(expected.iloc[:, :-1]))
    assert rasterpoly.summarize(points, path, **options)["points"].eq(1).all()
    checks = rasterpoly.validate(path, n=50, **options | {"min_area": 0})
    assert checks.passed
    assert checks.pixels
    assert run(["vectorize", str(path), str(tmp_path / "a.gpkg"), "--band", case]) == 0
    assert len(geopandas.read_file(tmp_path / "a.gpkg")) == len(vectorize(path, band=case))


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((5, 5), {"band": "argmax"}, "needs two bands or more, and the array has one; cut"),
        ((5, 5), {"band": "combine"}, "needs two bands or more"),
        ((64, 64, 5), {"band": "argmax"}, "as if its bands were last"),
        ((2, 5, 5), {"band": "argmax", "threshold": 0.5}, "and threshold= both make classes"),
        ((2, 5, 5), {"band": "argmax", "bins": [1]}, "and bins= both make classes"),
        ((2, 5, 5), {"band": "argmax", "columns": "range"}, "edges of bins"),
        ((2, 5, 5), {"band": "argmax", "reclass": {2: 1}}, "are the classes 0 to 1"),
        ((2, 5, 5), {"band": "argmax", "reclass": {1: 0.5}}, "cannot hold"),
        ((2, 5, 5), {"band": "combine", "bins": [1], "subpixel": True}, "one for each band"),
    ],
)
def test_what_has_no_meaning_is_refused(shape, options, message):
    with pytest.raises(ValueError, match=message):
        vectorize(np.zeros(shape), **options)


def test_statistics_take_bands_one_by_one():
    with pytest.raises(ValueError, match="makes classes for vectorize"):
        rasterpoly.zonal_stats(shapely.box(0, 0, 1, 1), np.zeros((2, 5, 5)), band="argmax")


@pytest.mark.parametrize("band", ["argmax", "combine"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transform": Affine(30, 0, UTM.c + 10, 0, -30, UTM.f)}, "differ in grid"),
        ({"transform": Affine(10, 0, UTM.c, 0, -10, UTM.f)}, "differ in grid"),
        ({"transform": Affine(30, 0, UTM.c + 30, 0, -30, UTM.f)}, "do not have one footprint"),
        ({"crs": "EPSG:32613"}, "differ in CRS"),
    ],
)
def test_rasters_must_be_on_one_grid(tmp_path, band, change, message):
    pixels = drawn("1 2 / 3 4")
    files = [
        save_raster(tmp_path / "a.tif", pixels),
        save_raster(tmp_path / "b.tif", pixels, **change),
    ]
    with pytest.raises(ValueError, match=message):
        vectorize(files, band=band)


@pytest.mark.parametrize("masked", [(0, 1), (0,), (1,)])
def test_each_band_has_its_own_mask_band(tmp_path, masked):
    scores = np.array([[[9, 9, 9, 1, 1]], [[5, 5, 5, 5, 5]]], "uint8")
    shown = np.array([[[1, 0, 0, 1, 1]], [[1, 1, 0, 0, 1]]], "uint8")
    shown[[band not in masked for band in range(2)]] = 1
    save_raster(
        tmp_path / "all.tif", np.concatenate([scores, 255 * shown]), photometric="minisblack"
    )

    def band(number, inner=""):
        return (
            f'<VRTRasterBand dataType="Byte"><SimpleSource><SourceFilename>{tmp_path}/all.tif'
            f"</SourceFilename><SourceBand>{number}</SourceBand></SimpleSource>{inner}"
            "</VRTRasterBand>"
        )

    bands = (band(at + 1, f"<MaskBand>{band(at + 3)}</MaskBand>" * (at in masked)) for at in (0, 1))
    path = tmp_path / "masked.vrt"
    path.write_text(f'<VRTDataset rasterXSize="5" rasterYSize="1">{"".join(bands)}</VRTDataset>')
    for how in ("argmax", "combine"):
        expected = vectorize(np.ma.masked_array(scores, shown == 0), band=how)
        pd.testing.assert_frame_equal(table(vectorize(path, band=how)), table(expected))
