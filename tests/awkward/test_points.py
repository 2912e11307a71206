"""One awkward table, saved in every way, as points and as polygons: both read the same columns."""

import geopandas
import pandas as pd
import pytest
import shapely
from pandas.testing import assert_frame_equal

import rasterpoly

COLUMNS = pd.DataFrame(
    {
        "name": ["Zürich", None, "=1+1"],
        "code": pd.array([2**53 + 1, None, -7], "Int64"),
        "flag": pd.array([True, None, False], "boolean"),
        "share": [0.1, None, -2.5],
    }
)
POINTS = geopandas.GeoDataFrame(COLUMNS, geometry=shapely.points([1, 3, 5], 1), crs=32612)
SQUARES = POINTS.set_geometry(POINTS.buffer(0.5, cap_style="square"))


@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "fgb", "geojson", "shp", "GPKG"])
def test_points_and_polygons_are_read_alike(suffix, tmp_path):
    points, squares = tmp_path / f"points.{suffix}", tmp_path / f"squares.{suffix}"
    rasterpoly.write(POINTS, points, rfc7946=False)
    rasterpoly.write(SQUARES, squares, rfc7946=False)
    rasterpoly.join(points, SQUARES.geometry, tmp_path / "streamed.parquet")
    for found in (
        rasterpoly.join(points, SQUARES.geometry),
        rasterpoly.join(POINTS.geometry, squares),
        rasterpoly.summarize(POINTS.geometry, squares),
        rasterpoly.join(tmp_path / "streamed.parquet", SQUARES.geometry),
    ):
        assert found.crs == POINTS.crs
        assert_frame_equal(pd.DataFrame(found[COLUMNS.columns]), COLUMNS)
    sums = rasterpoly.summarize(points, squares, {"code": "sum"})
    assert sums["code_sum"].tolist() == [2**53 + 1, 0, -7]


@pytest.mark.parametrize(
    "text",
    [
        'value,name,x,y\n1,a b,1,1\n2,"c, d",3,1\n',
        "\ufeffA title, of 2020\r\n\r\nvalue;name;x;y\r\n1;a b;1;1\r\n;;;\r\n2;c, d;3,0;1\r\n",
        "value\tname\tx\ty\t\r1\ta b\t1\t1\t\r2\tc, d\t3\t1\t\r",
        '"value"|"name"|"X"|"Y"\n1|"a b"|1|1\n\n2|c, d|3|1',
    ],
)
def test_a_csv_file_is_parsed_alike_as_points_and_as_a_legend(text, tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes(text.encode())
    points = rasterpoly.join(path, SQUARES.geometry, crs=32612)
    classes = rasterpoly.vectorize([[1, 2]], legend=path)
    assert points["name"].tolist() == classes["name"].tolist() == ["a b", "c, d"]


def test_a_ditto_mark_is_refused_alike(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text('value,name,x,y\n1,a,1,1\n2,",3,1\n3,",5,1\n')
    for read in (
        lambda: rasterpoly.join(path, SQUARES),
        lambda: rasterpoly.vectorize([[1]], legend=path),
    ):
        with pytest.raises(ValueError, match='line 3: a " opens a cell'):
            read()


def test_points_layer_is_refused_where_it_would_do_nothing(tmp_path):
    POINTS.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.csv").write_text("x,y\n1,1\n")
    for points in (POINTS, tmp_path / "a.parquet", tmp_path / "a.csv"):
        with pytest.raises(ValueError, match="points_layer='a' names a layer"):
            rasterpoly.join(points, SQUARES, points_layer="a")
