"""`reclass`, against changing the pixels beforehand."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray

from rasterpoly import convert, validate, vectorize
from rasterpoly.cli import run
from tests.checker import assert_same_rows, checked
from tests.common import ROOT, drawn, random_raster, save_raster, seeds

PIXELS = drawn("11 12 12 90 / 11 41 90 90")
MERGED = {11: 1, 12: 1, 90: None}


def changed(pixels, mapping, nodata=None):
    result, counted = pixels.copy(), (pixels == pixels) & (pixels != nodata)
    for old, new in mapping.items():
        if new is None:
            counted &= pixels != old
        else:
            result[pixels == old] = new
    return result, counted


@pytest.mark.parametrize("seed", seeds(66))
def test_it_is_as_if_the_pixels_had_been_changed(seed):
    rng = np.random.default_rng(seed)
    dtype = np.dtype(
        ["u1", "i1", "i2", ">u2", "i4", "u4", "i8", "u8", "f2", "f4", ">f8"][seed % 11]
    )
    if dtype.kind == "f":
        pool = [0, -1.5, 0.25, 7, 2048, np.inf]
    else:
        pool = [0, 1, 5, 9, np.iinfo(dtype).max, np.iinfo(dtype).min or 77]
    pixels = np.array(pool, dtype)[rng.permutation(6)][random_raster(rng)]
    if dtype.kind == "f":
        pixels[rng.random(pixels.shape) < 0.03] = np.nan
        pixels[(pixels == 0) & (rng.random(pixels.shape) < 0.5)] = -0.0
    mapping = {old: [*pool, None][rng.integers(7)] for old in pool if rng.random() < 0.6}
    nodata = [None, *pool][rng.integers(7)]
    options = [{}, {"min_area": 4}, {"values": pool[:3]}, {"bins": [0.5, 6]}][rng.integers(4)]
    expected, counted = changed(pixels, mapping, nodata)
    found = vectorize(pixels, reclass=mapping, nodata=nodata, **options)
    assert_same_rows(found, vectorize(expected, mask=counted, **options))


def test_a_long_mapping_of_wide_values():
    rng = np.random.default_rng(0)
    ids = rng.permutation(40_000) * 2**33
    pixels, mapping = (
        ids[rng.integers(0, len(ids), (40, 50))],
        {each: each % 7 for each in ids[::2]},
    )
    expected = np.vectorize(lambda each: mapping.get(each, each))(pixels)
    assert_same_rows(vectorize(pixels, reclass=mapping), vectorize(expected))


def test_every_window_and_a_mask_of_booleans():
    checked(PIXELS, PIXELS != 90, reclass=MERGED, min_area=2)
    flipped = vectorize(PIXELS == 90, reclass={False: True, True: False})
    assert_same_rows(flipped, vectorize(PIXELS != 90))
    assert validate(PIXELS, reclass=MERGED, n=10).passed


def test_packed_values_are_found_as_they_print(tmp_path):
    path = save_raster(tmp_path / "a.tif", drawn("1 3 7 6 / 0 0 6 6", "int16"), nodata=0)
    with rasterio.open(path, "r+") as dataset:
        dataset.scales = [0.1]
    for source in (path, xarray.open_dataarray(path, engine="rasterio")):
        frame = vectorize(source, reclass={0.1: 0.3, 0.7: None, 0: 5})
        assert frame["value"].tolist() == pytest.approx([0.3, 0.6])
        assert frame["pixels"].tolist() == [2, 3]


def test_protect_takes_the_new_values():
    pixels = drawn("5 5 5 / 5 2 5 / 5 5 5")
    assert len(vectorize(pixels, reclass={2: 3}, min_area=2, protect=[3])) == 2
    assert len(vectorize(pixels, reclass={2: 3}, min_area=2, protect=[2])) == 1


def test_legends_name_the_new_values():
    frame = vectorize(PIXELS, reclass=MERGED, legend={1: "Water", 11: "Old"})
    assert frame["name"].fillna("").tolist() == ["Water", ""]
    own = vectorize(
        ROOT / "data/tiles", reclass={3: 2, 1: 9, 5: 1}, dissolve=True, columns=["name", "color"]
    ).set_index("value")
    assert own["name"].dropna().to_dict() == {2: "Grass", 4: "Forest"}
    assert sorted(own["color"].dropna().index) == [2, 4]


@pytest.mark.parametrize(
    ("dtype", "mapping", "message"),
    [
        ("uint8", {11: 300}, "turns 11 into 300, which the uint8 values of the array cannot hold"),
        ("uint8", {11: -1}, "cannot hold"),
        ("int64", {11: 0.5}, "int64 values"),
        ("float32", {11: 2**24 + 1}, "float32 values"),
        ("float32", {11: 1e300}, "float32 values"),
        ("uint8", {11: "Water"}, "'Water' is not a number; name classes with legend="),
        ("uint8", {(11, 12): 1}, "is not a number"),
        ("uint8", [11, 1], "must map old values to new ones"),
    ],
)
def test_what_cannot_be_held_is_refused(dtype, mapping, message):
    with pytest.raises((ValueError, TypeError), match=message):
        vectorize(PIXELS.astype(dtype), reclass=mapping)


@pytest.mark.parametrize(
    "text",
    [
        "11,1\n12,1\n90,none\n",
        "\ufeffOld;New\r\n11;1,0\r\n12;1\r\n\r\n90;NoData\r\n",
        "Groups\n\nnew\tname\tcode\n1\tWater\t11\n1\tIce\t12\nNA\tBog\t90\n",
        "nlcd,group\n11,1\n12,1\n# wetlands\n90,None\n",
        "from,to\n11,1\n12,1\n90,none\n",
    ],
)
def test_csv_files(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    found = vectorize(PIXELS, reclass=tmp_path / "a.csv")
    assert_same_rows(found, vectorize(PIXELS, reclass=MERGED))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("old,new\n11,\n", "line 2: the new value '' .* write none"),
        ("11,1\n11,2\n", "line 2: value 11 becomes both 1 and 2"),
        ("0,20,1\n20,99,2\n", "For ranges of values, use bins="),
        ("from,to,becomes\n0,20,1\n", "For ranges"),
        ("about 11,1\n12,1\n", "line 1: the value 'about 11' is not a number"),
        ("old,new\n#REF!,1\n12,1\n", "line 2: the value '#REF!'"),
        ("11;1,0\n12;2.000\n", "line 2: commas mark decimals"),
        ("", "has no values"),
    ],
)
def test_doubtful_csv_files(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        vectorize(PIXELS, reclass=tmp_path / "a.csv")


def test_the_flag(tmp_path, capsys):
    source, table = save_raster(tmp_path / "a.tif", PIXELS), tmp_path / "k=1.csv"
    table.write_text("11,1\n12,1\n90,none\n")
    command = ["vectorize", str(source), str(tmp_path / "a.gpkg"), "--overwrite", "--reclass"]
    for given in ("11=1, 12=1,90=none", str(table)):
        assert run([*command, given]) == 0
        assert sorted(geopandas.read_file(tmp_path / "a.gpkg")["value"]) == [1, 41]
    for given in ("11=1,11=2", "11,12=1", "11:1", "11=water"):
        assert run([*command, given]) == 2
        assert "expected old=new" in capsys.readouterr().err
    with pytest.raises(ValueError, match="would replace the input"):
        convert(source, table, reclass=table, overwrite=True)


def test_values_points_to_it():
    with pytest.raises(ValueError, match="pass it as reclass="):
        vectorize(PIXELS, values={1: 9})


def test_a_series_with_missing_values():
    assert_same_rows(
        vectorize(PIXELS, reclass=pd.Series(MERGED, dtype="Int64")),
        vectorize(PIXELS, reclass=MERGED),
    )
