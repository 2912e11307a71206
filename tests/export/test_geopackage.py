"""What a GeoPackage must not lose, and what QGIS and GDAL must be able to read in one."""

import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import geopandas
import numpy as np
import pytest

import rasterpoly

FRAME = rasterpoly.vectorize([[1, 2]], crs=32612)


def test_overwriting_loses_no_second_layer(tmp_path):
    path = tmp_path / "a.gpkg"
    FRAME.to_file(path, layer="first")
    rasterpoly.write(FRAME.assign(color="#ff0000"), path, overwrite=True)
    rasterpoly.write(FRAME, path, overwrite=True)  # our own table of styles is no layer
    FRAME.to_file(path, layer="second")
    before = path.read_bytes()
    for write in (
        rasterpoly.write,
        lambda _, *rest, **more: rasterpoly.convert([[1]], *rest, **more),
    ):
        with pytest.raises(FileExistsError, match="holds the layers a, second"):
            write(FRAME, path, overwrite=True)
    assert path.read_bytes() == before


def categories_in(path):
    with closing(sqlite3.connect(path)) as database:
        (text,) = database.execute("SELECT styleQML FROM layer_styles").fetchone()
    style = ElementTree.fromstring(text)
    values = [(each.get("value"), each.get("type")) for each in style.iter("category")]
    return style.find("renderer-v2").get("attr"), values[:-1]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"value": [1.0, 2.5]}, ("value", [("1", "double"), ("2.5", "double")])),
        ({"value": [False, True]}, ("value", [("false", "string"), ("true", "string")])),
        ({"name": ["a\x01", "b"]}, ("color", [("#000001", "string"), ("#000002", "string")])),
    ],
)
def test_categories_have_the_text_that_qgis_compares(tmp_path, columns, expected):
    frame = FRAME[["geometry"]].assign(**columns, color=["#000001", "#000002"])
    rasterpoly.write(frame, tmp_path / "a.gpkg")
    assert categories_in(tmp_path / "a.gpkg") == expected


@pytest.mark.parametrize("suffix", ["gpkg", "fgb"])
@pytest.mark.parametrize("year", ["12000", "-0005"])
def test_a_year_that_gdal_could_not_read_is_refused(tmp_path, suffix, year):
    frame = FRAME.assign(at=np.array([f"{year}-01-01", "NaT"], "M8[s]"))
    with pytest.raises(ValueError, match=f"'at' exactly: the year {int(year)}"):
        rasterpoly.write(frame, tmp_path / f"a.{suffix}")


@pytest.mark.parametrize("name", ["json_each", "json_tree", "rtree", "select", "temp", "main"])
def test_a_file_named_like_something_of_sqlites(tmp_path, name):
    rasterpoly.write(FRAME, tmp_path / f"{name}.gpkg")
    assert len(geopandas.read_file(tmp_path / f"{name}.gpkg", bbox=(0, 0, 0.5, 1))) == 1
