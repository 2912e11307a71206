"""From the flat form to Arrow and to files, with other programs as the readers."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

from rasterpoly import convert, vectorize, vectorize_arrow, write
from rasterpoly.core.geometries import flatten
from rasterpoly.export.batches import Batch, Features
from rasterpoly.export.output import Output
from rasterpoly.export.wkb import to_wkb
from tests.common import ROOT, UTM
from tests.export.test_geojson import EVERY_KIND

PIXELS = np.random.default_rng(0).integers(0, 4, (90, 90), "u1")
PLACE = {"transform": UTM, "crs": 32612}


def rows(frame):
    parts = frame.explode()
    return sorted(zip(parts["value"], parts["pixels"], parts.geometry.to_wkb(), strict=True))


@pytest.mark.parametrize(
    "options", [{}, {"connectivity": 8}, {"dissolve": True}, {"threshold": 1}, {"values": [9]}]
)
def test_arrow_has_the_rows_of_vectorize(options):
    found = geopandas.GeoDataFrame.from_arrow(
        vectorize_arrow(PIXELS, window=40, **PLACE, **options)
    )
    expected = vectorize(PIXELS, **PLACE, **options)
    assert found.crs == expected.crs
    assert found.dtypes.equals(expected.dtypes)
    assert rows(found) == rows(expected)


def test_arrow_in_duckdb():
    query = "SELECT sum(pixels), sum(len(geometry)) FROM regions"
    found = (
        pytest.importorskip("duckdb").from_arrow(vectorize_arrow(PIXELS)).query("regions", query)
    )
    rings = (vectorize(PIXELS).count_interior_rings() + 1).sum()
    assert found.fetchall() == [(PIXELS.size, rings)]


def test_arrow_in_polars():
    table = pytest.importorskip("polars").DataFrame(vectorize_arrow(PIXELS))
    assert table["pixels"].sum() == PIXELS.size
    nested = [
        [[(p["x"], p["y"]) for p in ring] for ring in row] for row in table["geometry"].to_list()
    ]
    polygons = [shapely.Polygon(shell, holes) for shell, *holes in nested]
    assert shapely.area(polygons).tolist() == table["pixels"].to_list()


@pytest.mark.parametrize("in_3d", [False, True])
def test_wkb_is_shapelys(in_3d):
    given = EVERY_KIND[(shapely.get_type_id(EVERY_KIND) < 7) & (shapely.has_z(EVERY_KIND) == in_3d)]
    expected = shapely.to_wkb(given, flavor="iso", byte_order=1).tolist()
    assert to_wkb(flatten(given, in_3d)).to_pylist() == expected


@pytest.mark.parametrize("suffix", ["geojson", "parquet", "gpkg", "fgb", "shp"])
def test_a_stream_of_points_with_arrow_columns(tmp_path, suffix):
    points, path = shapely.points([(1, 2), (3, 4)]), tmp_path / f"a.{suffix}"
    batch = Batch({"name": pa.array(["a", "b"]), "size": np.array([0.5, 2])}, flatten(points))
    Output(path).write_stream(Features(batch, iter([batch, batch]), None))
    back = geopandas.read_parquet(path) if suffix == "parquet" else geopandas.read_file(path)
    assert back.to_numpy().tolist() == [["a", 0.5, points[0]], ["b", 2, points[1]]] * 2


def test_parquet_boxes(tmp_path, monkeypatch):
    monkeypatch.setattr("rasterpoly.export.parquet._ROW_GROUP_BYTES", 1)
    path, frame = tmp_path / "a.parquet", vectorize(PIXELS)
    convert(PIXELS, path, window=30)
    assert rows(geopandas.read_parquet(path, bbox=(5, 5, 9, 9))) == rows(
        frame[frame.envelope.intersects(shapely.box(5, 5, 9, 9))]
    )
    metadata = pq.read_metadata(path)
    described = json.loads(metadata.metadata[b"geo"])["columns"]["geometry"]
    assert described["geometry_types"] == ["Polygon"]
    assert metadata.row_group(0).column(6).statistics.max <= 30  # of ymax
    found = pytest.importorskip("duckdb").sql(f"SELECT count(*) FROM '{path}' WHERE bbox.ymax < 9")
    assert found.fetchall() == [((frame.bounds.maxy < 9).sum(),)]


def test_a_column_named_bbox_survives(tmp_path):
    frame = geopandas.GeoDataFrame({"bbox": ["a", "b"]}, geometry=[shapely.Point(1, 2), None])
    write(frame, tmp_path / "a.parquet")
    assert_geodataframe_equal(geopandas.read_parquet(tmp_path / "a.parquet"), frame)


def test_a_geopackages_index_is_true_and_stays_so(tmp_path, monkeypatch):
    monkeypatch.setattr("rasterpoly.export.geopackage._LARGE_BYTES", 500)
    path, frame = tmp_path / "a.gpkg", vectorize(PIXELS, **PLACE)
    assert len(frame) > 51**2  # a tree of three levels
    frame.loc[[0, 7], "geometry"] = [None, shapely.Polygon()]
    box = frame.geometry[1500].buffer(200).envelope
    write(frame, path)
    assert geopandas.read_file(path).geometry.tolist() == frame.geometry.tolist()
    assert pyogrio.read_info(path)["total_bounds"] == tuple(frame.total_bounds)
    for copies in (1, 2):
        with closing(sqlite3.connect(path)) as database:
            assert database.execute("SELECT rtreecheck('rtree_a_geom')").fetchall() == [("ok",)]
        found = geopandas.read_file(path, bbox=box.bounds)
        assert rows(found) == sorted(rows(frame[frame.intersects(box)]) * copies)
        assert pyogrio.read_info(path)["features"] == copies * len(frame)
        frame.to_file(path, layer="a", mode="a")


@pytest.mark.parametrize("suffix", ["geojson", "parquet", "gpkg"])
def test_the_command_loads_no_pandas(tmp_path, suffix):
    script = "import sys, rasterpoly.cli as c; sys.exit(c.run() or 'pandas' in sys.modules)"
    files = ROOT / "data" / "landcover.tif", tmp_path / f"a.{suffix}"
    assert subprocess.run([sys.executable, "-c", script, "vectorize", *files]).returncode == 0
