"""Points of every kind and size, against GeoPandas' join and pandas' sums."""

import json
import re
from pathlib import Path

import dask.dataframe
import dask_geopandas
import geopandas
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from rasterpoly import join, summarize, vectorize, write
from rasterpoly.adapters.points import frame_points
from rasterpoly.adapters.tables import csv_rows, parquet
from rasterpoly.adapters.tables import table as tables
from rasterpoly.cli import run
from tests.common import UTM, blobs, run_python

ZONES = vectorize(blobs(np.random.default_rng(0), (30, 40), 3), nodata=0, transform=UTM, crs=32612)
ZONES["name"] = [f"zone {row}" for row in ZONES.index]
ZONES.loc[len(ZONES)] = 7, 0, ZONES.geometry[0].centroid.buffer(200), "overlap"
ZONES.loc[len(ZONES)] = 8, 0, shapely.box(0, 0, 1, 1), "far"
ZONES = ZONES.set_crs(32612)  # GeoPandas 1.1.0 forgets it when a row is added
AGG = {"fare": ["sum", "mean", "min", "max"], "seats": ["sum", "max"]}


def make_points(count=500):
    rng = np.random.default_rng(1)
    xs, ys = rng.uniform((499_900, 4_099_000), (501_300, 4_100_100), (count, 2)).T
    points = geopandas.GeoSeries(shapely.points(xs, ys), crs=32612).to_crs(4326)
    points[::50] = None
    fares = np.where(np.arange(count) % 7, rng.random(count) + 1, np.nan)
    columns = {"id": range(count), "name": "p", "fare": fares, "seats": rng.integers(-3, 9, count)}
    return geopandas.GeoDataFrame(columns, geometry=points)


POINTS = make_points()
TABLE = pd.DataFrame(POINTS.drop(columns="geometry")).assign(
    lon=POINTS.geometry.x, lat=POINTS.geometry.y
)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(csv_rows, "_BATCH_CHARACTERS", 3000)
    monkeypatch.setattr(tables, "CHUNK_ROWS", 64)
    monkeypatch.setattr(parquet, "CHUNK_ROWS", 64)
    monkeypatch.setattr(parquet, "_MOST_SECTION_ROWS", 200)
    monkeypatch.setattr(frame_points, "CHUNK_ROWS", 64)


def saved(name, save):
    save(name)
    return name


def folder_of_parts(name):
    Path(name).mkdir()
    Path(name, "_SUCCESS").touch()
    for part in range(20):
        TABLE[25 * part :][:25].to_parquet(f"{name}/part.{part}.parquet")


SOURCES = {
    "frame": lambda: POINTS,
    "pandas": lambda: TABLE,
    "Polars": lambda: polars.from_pandas(TABLE),
    "Arrow": lambda: pa.table(TABLE),
    "a stream": lambda: pa.table(TABLE).to_reader(100),
    "GeoArrow WKB": lambda: pa.table(POINTS.to_arrow()),
    "GeoArrow, interleaved": lambda: pa.table(POINTS.to_arrow(geometry_encoding="geoarrow")),
    "CSV": lambda: saved("in.csv", lambda name: TABLE.to_csv(name, index=False)),
    "Parquet": lambda: saved("in.parquet", lambda name: TABLE.to_parquet(name, row_group_size=30)),
    "a folder": lambda: saved("in", folder_of_parts),
    "GeoParquet": lambda: saved("in.parquet", lambda name: write(POINTS, name)),
    "native GeoParquet": lambda: saved(
        "in.parquet", lambda name: POINTS.to_parquet(name, geometry_encoding="geoarrow")
    ),
    "GeoPackage": lambda: saved("in.gpkg", POINTS.to_file),
}


def expected_pairs(how="inner"):
    joined = geopandas.sjoin(POINTS.to_crs(32612), ZONES, how)
    return joined.reset_index().sort_values(["id", "pixels"])


def plain(frame, *names):
    return sorted(frame[list(names)].astype(object).fillna(-1).to_numpy().tolist(), key=str)


@pytest.mark.parametrize("how", ["inner", "left", "right"])
@pytest.mark.parametrize("name", SOURCES)
def test_every_source_streams_the_rows_of_geopandas(name, how):
    source = SOURCES[name]()
    counts = join(source, ZONES, "out.parquet", how=how, threads=2)
    written, expected = geopandas.read_parquet("out.parquet"), expected_pairs(how)
    in_memory = join(SOURCES[name]() if name == "a stream" else source, ZONES, how=how)
    assert (
        list(written.columns) == [*in_memory.columns.drop("geometry"), "geometry"]
        or name == "frame"
    )
    for found in (written, in_memory):
        found["id"], expected["id"] = found["id"].astype(float), expected["id"].astype(float)
        assert plain(found, "id", "name_right", "fare") == plain(
            expected, "id", "name_right", "fare"
        )
        assert found.crs.equals((ZONES if how == "right" else POINTS).crs, ignore_axis_order=True)
        own = (
            ZONES.set_index("name").geometry[found["name_right"]]
            if how == "right"
            else POINTS.geometry[found["id"]]
        )
        assert [each for each in found.geometry if each] == [each for each in own if each]
    if how != "right":
        assert written["id"].is_monotonic_increasing
    matched = expected_pairs()["id"].nunique()
    assert counts == (500, matched, 490 - matched, 10, len(expected))


def expected_sums():
    groups = expected_pairs().groupby("index_right")
    sums = groups.agg(AGG).reindex(ZONES.index)
    sums.columns = sums.columns.map("_".join)
    sums[["fare_sum", "seats_sum"]] = sums[["fare_sum", "seats_sum"]].fillna(0)
    return sums.assign(points=groups.size().reindex(ZONES.index, fill_value=0))


LAZY = {
    "Dask": lambda: dask.dataframe.from_pandas(TABLE, 11),
    "dask-geopandas": lambda: dask_geopandas.from_geopandas(POINTS, 3),
}


@pytest.mark.parametrize("name", SOURCES | LAZY)
def test_every_source_gives_the_sums_of_pandas(name):
    found, expected = summarize((SOURCES | LAZY)[name](), ZONES, AGG), expected_sums()
    assert list(found.columns) == [*ZONES.columns, "points", *expected.columns[:-1]]
    assert np.allclose(found[expected.columns].astype(float), expected, rtol=1e-12, equal_nan=True)


def test_sums_are_exact_or_refused():
    zones, times = ZONES[-1:], pd.to_datetime(["2020-01-02", None, "2020-01-01"], utc=True)
    table = pd.DataFrame(
        {"x": 0.5, "y": 0.5, "n": pd.array([2**60 + 1, None, 2**60], "Int64"), "t": times, "s": "a"}
    )
    found = summarize(table, zones, {"n": ["sum", "max"], "t": "min"}, crs=32612).iloc[0]
    assert (found["n_sum"], found["n_max"], found["t_min"]) == (2**61 + 1, 2**60 + 1, times[2])
    for agg, message in (
        ({"s": "sum"}, "s in the frame of points holds .*string, not numbers"),
        ({"t": "mean"}, "times have only a min and a max"),
        ({"fare": "sum"}, "has no column 'fare'; it has x, y"),
        ({"n": "median"}, "each statistic of 'n' must be one of"),
        ({"n": "sum"}, "a sum of n is beyond"),
    ):
        with pytest.raises((ValueError, TypeError), match=message):
            summarize(pd.concat([table] * 4), zones, agg, crs=32612)


def csv_of(cells, lead=300):
    """The cells come last, after many that are like the first of them."""
    rows = "".join(f"{cell},500600,4099400\n" for cell in [cells[0]] * lead + cells)
    Path("in.csv").write_text("a,x,y\n" + rows)
    return "in.csv"


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["12", "-3", "0", "", "9223372036854775807"], "int64"),
        (["", "5"], "int64"),
        (["1", "2.5", "1e-07", "0.30000000000000004", "-0.00001", "1.5e+300"], "double"),
        (["2.5", "1.0", "-0.0"], "double"),
        *(
            (["1", odd], "string")
            for odd in ["007", "+1", "-0", "1.0", "1e5", " 1", "1.", "NA", "0x1F"]
        ),
        *(
            (["0.5", odd], "string")
            for odd in ["1.50", ".5", "inf", "0.30000000000000001", "1e+999"]
        ),
        (["1", "9223372036854775808"], "string"),
        (["0.5", "9007199254740993"], "string"),
        (["0.5", "0.5" + "0" * 30 + "1"], "string"),
    ],
)
def test_a_csv_column_is_numbers_only_if_every_cell_comes_back(cells, kind, capsys):
    join(csv_of(cells), ZONES[:0], "out.parquet", how="left", crs=32612, threads=2)
    column = pq.read_table("out.parquet")["a"]
    parse = {"int64": int, "double": float, "string": str}[kind]
    expected = [parse(cell) if cell or kind == "string" else None for cell in cells]
    assert (str(column.type), column.to_pylist()[300:]) == (kind, expected)
    join("in.csv", ZONES[:0], "-", how="left", crs=32612)
    assert [
        each["properties"]["a"] for each in json.loads(capsys.readouterr().out)["features"][300:]
    ] == expected
    join("in.csv", ZONES[:0], "out.csv", how="left", crs=32612)
    assert pd.read_csv("out.csv", dtype=str, keep_default_na=False)["a"][300:].tolist() == cells


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("1,abc,2\n", "row 302: x is 'abc'"),
        ("1,2,3,4\n", "row 302 has 4 cells"),
        ('"1,2,3\n4,5,6\n', 'line 302: a " opens a cell'),
        ('1,"500,600",2\n', "row 302: x is '500,600', where the comma"),
    ],
)
def test_trouble_in_the_last_chunk_leaves_the_old_file(tmp_path, last, message):
    with Path(csv_of(["1"], 299)).open("a") as file:
        file.write(last)
    (tmp_path / "out.gpkg").write_text("old")
    with pytest.raises(ValueError, match=message):
        join("in.csv", ZONES, "out.gpkg", overwrite=True, crs=32612)
    assert (tmp_path / "out.gpkg").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_what_only_a_late_row_shows(tmp_path):
    (tmp_path / "in.csv").write_text("x;y;\n" + "500,600;4099400;\n" * 400 + "500,6;4099400;late\n")
    found = join("in.csv", ZONES, how="left", crs=32612)
    assert set(found.geometry.x) == {500.6} and found["column_3"].tolist()[-2:] == ["", "late"]

    points = POINTS[1:200].dropna().copy()
    points.loc[199, "geometry"] = shapely.force_3d(points.geometry[199], 5)
    points.to_parquet("in.parquet")
    join("in.parquet", ZONES, "out.parquet", how="left", one=True)
    assert (
        geopandas.read_parquet("out.parquet").geometry.to_wkb().tolist()
        == points.geometry.to_wkb().tolist()
    )
    described = json.loads(pq.read_schema("out.parquet").metadata[b"geo"])
    assert described["columns"]["geometry"]["geometry_types"] == ["Point", "Point Z"]


def test_a_partitioned_folder_whose_files_differ(tmp_path):
    for year, extra in (("2020", {"n": np.int8(1)}), ("a%2Fb", {"n": 2**40, "more": "x"})):
        (tmp_path / f"in/year={year}").mkdir(parents=True)
        TABLE[1:2][["lon", "lat"]].assign(**extra).to_parquet(f"in/year={year}/0.parquet")
    found = join("in", ZONES, how="left", one=True)
    assert plain(found, "year", "n", "more") == [["2020", 1, -1], ["a/b", 2**40, "x"]]
    with pytest.raises(ValueError, match="would replace the input"):
        join("in", ZONES, "in/year=2020/0.parquet", overwrite=True)
    (tmp_path / "in/cut.parquet").write_bytes(
        (tmp_path / "in/year=2020/0.parquet").read_bytes()[:-9]
    )
    with pytest.raises(OSError, match=r"cannot read in/cut\.parquet"):
        join("in", ZONES)


@pytest.mark.parametrize("suffix", ["gpkg", "fgb", "geojson", "csv", "parquet"])
def test_the_command(suffix, capsys):
    TABLE.to_parquet("in.parquet")
    write(ZONES, "zones.parquet")
    assert (
        run(
            [
                "join",
                "in.parquet",
                "zones.parquet",
                f"near.{suffix}",
                "--max-distance",
                "50",
                "--one",
            ]
        )
        == 0
    )
    near = (
        geopandas.read_parquet("near.parquet")
        if suffix == "parquet"
        else geopandas.read_file(f"near.{suffix}")
    )
    expected = geopandas.sjoin_nearest(
        POINTS.to_crs(32612), ZONES, max_distance=50, distance_col="d"
    )
    assert np.allclose(near["distance"].astype(float), expected.groupby("id")["d"].first())
    counts = list(map(int, re.findall(r"\d+", capsys.readouterr().err)))
    assert counts[:4] == [500, len(near), 490 - len(near), 10]

    flags = "--sum fare,seats --mean fare --min fare --max fare --max seats"
    assert run(["join", "in.parquet", "zones.parquet", "sums.parquet", *flags.split()]) == 0
    found = geopandas.read_parquet("sums.parquet")[expected_sums().columns]
    assert np.allclose(found.astype(float), expected_sums(), equal_nan=True)


def test_no_shapely_point_is_made_and_memory_does_not_follow_the_rows(monkeypatch):
    for source in ("Parquet", "GeoParquet", "CSV"):
        path = (
            SOURCES[source]() if source != "GeoParquet" else saved("geo.parquet", POINTS.to_parquet)
        )
        with monkeypatch.context() as patched:
            for name in ("points", "from_wkb"):
                patched.delattr(shapely, name)
            assert join(path, ZONES, f"{source}.parquet").points == 500
    code = """
        import numpy as np, pyarrow as pa, geopandas, shapely, rasterpoly
        batch, peak = pa.record_batch([np.ones(2**16)] * 2, ["x", "y"]), [0]
        def batches():
            for _ in range(200):
                peak[0] = max(peak[0], pa.total_allocated_bytes())
                yield batch.take(np.arange(2**16))
        stream = pa.RecordBatchReader.from_batches(batch.schema, batches())
        zones = geopandas.GeoSeries([shapely.box(0, 0, 2, 2)])
        print(rasterpoly.join(stream, zones, "many.parquet", threads=2).rows, peak[0] // 2**20)
    """
    rows, mebibytes = map(int, run_python(code).split())
    assert rows == 200 * 2**16 and mebibytes < 100  # of 200 that came


@pytest.mark.parametrize("digits", [3, 9, 15, 17])
def test_numbers_in_a_csv_have_the_values_that_python_reads(tmp_path, digits):
    rng = np.random.default_rng(digits)
    wholes = rng.integers(-(10**digits), 10**digits, 3000)
    floats = [-0.0, *(wholes[1:] / 10.0 ** rng.integers(0, min(digits, 15), 2999)).tolist()]
    floats = [each if abs(each) > 1e-3 or not each else 1.5 for each in floats]
    rows = (f"0,0,{whole},{number!r}" for whole, number in zip(wholes, floats, strict=True))
    (tmp_path / "a.csv").write_text("\n".join(["x,y,whole,number", *rows]))
    zones = geopandas.GeoDataFrame(geometry=[shapely.box(-1, -1, 1, 1)])
    joined = join(tmp_path / "a.csv", zones)
    assert joined["whole"].tolist() == wholes.tolist()
    assert joined["number"].to_numpy().tobytes() == np.array(floats).tobytes()


def test_a_column_to_sum_is_found_in_any_case_unless_there_are_two():
    zones = geopandas.GeoDataFrame(geometry=[shapely.box(-1, -1, 1, 1)])
    table = pd.DataFrame({"x": [0, 0], "y": [0, 0], "FARE": [3, 4]})
    found = summarize(table, zones, {"fare": "sum", "FARE": "max"})
    assert found[["fare_sum", "FARE_max"]].to_numpy().tolist() == [[7, 4]]
    assert summarize(table.assign(Fare=1), zones, {"Fare": "sum"})["Fare_sum"].tolist() == [2]
    with pytest.raises(ValueError, match="no column 'fare'; it has x, y, FARE, Fare"):
        summarize(table.assign(Fare=1), zones, {"fare": "sum"})
