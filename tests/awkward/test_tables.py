"""Files of points and polygons as other programs write them, against GeoPandas and pandas."""

import json
import uuid
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from pandas.testing import assert_series_equal

import rasterpoly
from rasterpoly.adapters.tables import csv_rows
from tests.common import run_python

POINTS = geopandas.GeoDataFrame(geometry=shapely.points([1, 3], 1), crs=4326)
SQUARES = POINTS.set_geometry(shapely.box([0, 2], 0, [2, 4], 2), crs=4326)
TABLE = pd.DataFrame({"lon": [1.0, 3.0], "lat": 1.0})


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def by_every_route(suffix, save):
    """`save` writes a frame with further columns, which are read as points and as polygons."""
    points, squares = f"points.{suffix}", f"squares.{suffix}"
    save(POINTS, points), save(SQUARES, squares)
    rasterpoly.join(points, SQUARES, "left.parquet")
    rasterpoly.join(TABLE, squares, "right.parquet")
    return [
        rasterpoly.join(points, SQUARES),
        rasterpoly.join(POINTS, squares),
        geopandas.read_parquet("left.parquet"),
        geopandas.read_parquet("right.parquet"),
        rasterpoly.zonal_stats(squares, np.ones((2, 4))).reset_index(),
    ]


def test_a_shapefile_that_does_not_name_its_encoding():
    def save(frame, name):
        frame.assign(Straße=["Zürich", "Besançon"]).to_file(name, encoding="latin1")
        Path(name).with_suffix(".cpg").unlink()

    for found in by_every_route("shp", save):
        assert found["Straße"].tolist() == geopandas.read_file("points.shp")["Straße"].tolist()
        assert found["Straße"][0] == "Zürich"


def test_text_that_is_not_what_its_file_says_is_refused():
    POINTS.assign(name="Zürich").to_file("a.shp", encoding="latin1")
    Path("a.cpg").write_text("UTF-8")
    with pytest.raises(OSError, match=r"cannot read a\.shp.*UTF8"):
        rasterpoly.join("a.shp", SQUARES, "out.parquet")
    assert not Path("out.parquet").exists()


@pytest.mark.filterwarnings("ignore:Non-conformant content")
@pytest.mark.parametrize("suffix", ["gpkg", "fgb", "geojson"])
@pytest.mark.parametrize(
    "zones",
    [
        ("", ""),
        ("+02:00", "+02:00"),
        ("Z", "Z"),
        ("+02:00", "-05:30"),
        ("", "+01:00"),
        ("+02:00", None),
    ],
)
def test_times_keep_their_zones(suffix, zones):
    if zones == ("", "+01:00") and pd.__version__.startswith("2."):
        pytest.skip("with pandas 2, GeoPandas takes a missing zone from another row")
    times = [
        zone if zone is None else pd.Timestamp(f"2020-06-01T10:00:00.5{zone}") for zone in zones
    ]
    routes = by_every_route(suffix, lambda frame, name: frame.assign(at=times).to_file(name))
    expected = geopandas.read_file(f"points.{suffix}")["at"]
    for found in routes:
        assert sorted(map(str, found["at"])) == sorted(map(str, expected))


def test_a_geopackages_own_key_is_a_column():
    def save(frame, name):
        frame.assign(site_id=[70, 90]).to_file(name, layer_options={"FID": "site_id"})

    for found in by_every_route("gpkg", save):
        assert found["site_id"].tolist() == [70, 90]
    POINTS.to_file("plain.gpkg")
    assert list(rasterpoly.join("plain.gpkg", SQUARES)) == ["geometry", "index_right"]


def test_a_named_range_of_ids():
    def save(frame, name):
        frame.set_axis(pd.RangeIndex(100, 110, 5, name="id")).to_parquet(name, row_group_size=1)

    for found in by_every_route("parquet", save):
        assert found["id"].tolist() == [100, 105]
    Path("parts").mkdir()
    for part in (0, 1):
        TABLE.set_axis(pd.RangeIndex(7 * part, 7 * part + 2, name="id")).to_parquet(f"parts/{part}")
    assert rasterpoly.join("parts", SQUARES)["id"].tolist() == [0, 1, 7, 8]


def test_periods_and_long_ids():
    months, ids = (
        pd.period_range("2020-01", periods=2, freq="M"),
        pd.array([2**64 - 1, None], "UInt64"),
    )
    routes = by_every_route(
        "parquet", lambda frame, name: frame.assign(month=months, id=ids).to_parquet(name)
    )
    for found in routes:
        assert found["month"].tolist() == months.tolist()
    for found in routes[:2]:
        assert_series_equal(found["id"], pd.Series(ids, name="id"))
    assert pq.read_table("left.parquet")["id"].to_pylist() == [2**64 - 1, None]


@pytest.mark.parametrize("suffix", ["geojson", "csv", "gpkg", "fgb", "shp"])
def test_periods_and_uuids_are_text_where_a_format_has_no_such_type(suffix):
    key = uuid.UUID(int=2**100)
    table = pa.Table.from_pandas(TABLE.assign(month=pd.PeriodIndex(["2020-01", None], freq="M")))
    pq.write_table(table.append_column("key", pa.array([key.bytes, None], pa.uuid())), "a.parquet")
    rasterpoly.join("a.parquet", SQUARES, f"out.{suffix}")
    found = pd.read_csv("out.csv") if suffix == "csv" else geopandas.read_file(f"out.{suffix}")
    assert found[["month", "key"]].iloc[0].tolist() == ["2020-01", str(key)]
    assert found[["month", "key"]].iloc[1].isna().all()
    assert rasterpoly.join("a.parquet", SQUARES)["key"][0] == pd.read_parquet("a.parquet")["key"][0]


def test_periods_in_a_process_that_has_seen_none():
    TABLE.assign(month=pd.period_range("2020-01", periods=2, freq="M")).to_parquet("a.parquet")
    code = """
        import rasterpoly, shapely
        print(rasterpoly.join("a.parquet", shapely.box(0, 0, 2, 2))["month"][0])
    """
    assert run_python(code) == "2020-01\n"


def save_parts(*parts):
    Path("parts").mkdir()
    for number, part in enumerate(parts):
        pd.DataFrame({"lon": 1.0, "lat": 1.0, "a": part}).to_parquet(f"parts/{number}.parquet")


def test_categories_that_outgrow_a_byte_together():
    labels = [f"label {number}" for number in range(200)]
    save_parts(pd.Categorical(labels[:100]), pd.Categorical(labels[100:]))
    rasterpoly.join("parts", SQUARES, "out.parquet")
    assert pd.read_parquet("out.parquet")["a"].tolist() == labels
    assert rasterpoly.join("parts", SQUARES)["a"].tolist() == labels


def test_a_column_that_is_categorical_in_one_file_and_text_in_another():
    save_parts(pd.Categorical(["x"]), ["y"], [None])
    assert rasterpoly.join("parts", SQUARES)["a"].fillna("").tolist() == ["x", "y", ""]


@pytest.mark.parametrize("parts", [([0.5], [2**53 + 1]), (["x"], [1])])
def test_files_that_disagree_are_refused_only_for_that_column(parts):
    save_parts(*parts)
    assert rasterpoly.summarize("parts", SQUARES)["points"].tolist() == [2, 0]
    with pytest.raises(ValueError, match=r"parts/1\.parquet has 'a' as int64"):
        rasterpoly.join("parts", SQUARES)


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/a", "metadata/v1.metadata.json"])
def test_parts_with_no_suffix_are_read_and_tables_with_a_log_are_not(log):
    save_parts([1], [2])
    Path("parts/1.parquet").rename("parts/20240101_000000_00001_abcde")
    assert rasterpoly.join("parts", SQUARES)["a"].tolist() == pd.read_parquet("parts")["a"].tolist()
    Path("parts", log).parent.mkdir()
    Path("parts", log).touch()
    with pytest.raises(ValueError, match="may hold deleted rows"):
        rasterpoly.join("parts", SQUARES)


def test_a_csv_files_integers_are_summed_exactly(monkeypatch):
    monkeypatch.setattr(csv_rows, "_BATCH_CHARACTERS", 10)
    rows = ["1,1,9007199254740993,1", "1,1,NA,2", "3,1,,", "1,1, +2,0.5", "1,1,0,3"]
    Path("a.csv").write_text("\n".join(["lon,lat,whole,mixed", *rows]))
    agg = dict.fromkeys(["whole", "mixed"], ("sum", "min", "max"))
    found = rasterpoly.summarize("a.csv", SQUARES, agg).drop(columns=["geometry", "points"])
    assert [found[name][0] for name in found] == [2**53 + 3, 0, 2**53 + 1, 6.5, 0.5, 3]
    assert found["whole_sum"].dtype == "int64" and found.iloc[1].isna().sum() == 4


def test_after_another_library_has_registered_geoarrows_types():
    for name, frame in (("points", POINTS), ("squares", SQUARES)):
        frame.to_file(f"{name}.gpkg"), frame.to_parquet(f"{name}.parquet")
        frame.to_parquet(f"{name}.pq", geometry_encoding="geoarrow")
    code = """
        import geoarrow.pyarrow, rasterpoly
        for suffix in ("gpkg", "parquet", "pq"):
            found = rasterpoly.join(f"points.{suffix}", f"squares.{suffix}")
            print(found["index_right"].tolist(), found.crs.to_epsg())
            rasterpoly.join(f"points.{suffix}", f"squares.{suffix}", f"{suffix}.fgb", how="right")
    """
    assert run_python(code) == "[0, 1] 4326\n" * 3


@pytest.mark.parametrize("suffix", ["geojson", "geojsonl", "json"])
def test_geojson_in_pixels(suffix):
    about = [{"name": "Tumor", "color": [200, 0, 0]}, {"area": 2.5}]
    cells = geopandas.GeoDataFrame(
        {"about": about}, geometry=shapely.box([0, 200], 0, [100, 300], 200)
    )
    rasterpoly.write(cells, f"cells.{suffix}")
    Path("spots.csv").write_text("x,y\n50,150\n250,150\n")
    found = rasterpoly.join("spots.csv", f"cells.{suffix}")
    assert (found.crs, found["about"].tolist()) == (None, about)

    rasterpoly.join("spots.csv", f"cells.{suffix}", "spots.geojson")
    rasterpoly.join("spots.geojson", cells.geometry, "again.geojson")
    rasterpoly.zonal_stats(f"cells.{suffix}", np.ones((200, 300)), path="stats.geojson")
    for name in ("spots", "again", "stats"):
        features = json.loads(Path(f"{name}.geojson").read_text())["features"]
        assert [each["properties"]["about"] for each in features] == about
    with pytest.raises(ValueError, match="the polygons name no CRS and cannot be"):
        rasterpoly.join(TABLE, f"cells.{suffix}")


@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "fgb"])
def test_multipoints_of_one_part_are_declared_as_they_are_stored(suffix):
    POINTS.set_geometry(shapely.multipoints([[(1, 1)], [(3, 1)]]), crs=4326).to_parquet("a.parquet")
    rasterpoly.join("a.parquet", SQUARES, f"out.{suffix}")
    if suffix == "parquet":
        described = json.loads(pq.read_schema("out.parquet").metadata[b"geo"])
        assert described["columns"]["geometry"]["geometry_types"] == ["MultiPoint"]
    else:
        assert geopandas.list_layers(f"out.{suffix}")["geometry_type"].tolist() == ["MultiPoint"]
