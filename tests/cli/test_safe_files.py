"""The commands harm no input, read no part of one as the whole, and leave no part of an output."""

import io
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import geopandas
import numpy as np
import pyarrow as pa
import pyogrio
import pytest
import shapely

from rasterpoly import outline, preview, write
from rasterpoly.adapters.polygons.reader import read_polygons
from rasterpoly.cli import run
from tests.common import ROOT, drawn, save_raster
from tests.export.test_files import contents, room_for

ZONES = geopandas.GeoDataFrame(
    {"zone": range(40)}, geometry=shapely.box(np.arange(40), 0, np.arange(40) + 1, 1), crs=4326
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(ZONES, "zones.shp")
    Path("points.csv").write_text("lon,lat,note\n0.5,0.5,\n1.5,0.25,b\n")
    shutil.copy(ROOT / "data" / "sprite.png", "a.png")


@pytest.mark.parametrize(
    "command",
    [
        "join points.csv zones.shp points.csv",
        "join points.csv zones.shp ./zones.shp",
        "join points.csv zones.dbf zones.SHP",
        "join points.csv . zones.shp",
        "join points.csv zones.shp soft.csv",
        "join soft.csv zones.shp points.csv",
        "join points.csv zones.shp hard.csv",
        "join points.csv zones.shp other.shp",
        "join points.csv zones.vrt zones.shp",
        "join points.csv a.png out.csv --preview a.png",
        "vectorize raster.gpkg raster.gpkg",
        "vectorize raster.gpkg out.csv --mask a.png --preview a.png",
        "validate zones.shp --out zones.shp",
        "outline a.png out.json --preview a.png",
        "outline . out.json --preview a.png",
        "outline a.png out.svg --preview ./out.svg",
    ],
)
def test_an_output_is_no_input_and_no_other_output(tmp_path, capsys, command):
    Path("soft.csv").symlink_to("points.csv")
    Path("hard.csv").hardlink_to("points.csv")
    Path("zones.dbf").rename("other.dbf")
    Path("zones.dbf").symlink_to("other.dbf")
    Path("zones.vrt").write_text(
        '<OGRVRTDataSource><OGRVRTLayer name="zones"><SrcDataSource>zones.shp</SrcDataSource>'
        "</OGRVRTLayer></OGRVRTDataSource>"
    )
    save_raster("raster.gpkg", drawn("1 2"), driver="GPKG")
    before = contents(tmp_path)
    assert run([*command.split(), "--overwrite"]) == 1
    cause = "are one file" if "svg" in command else "would replace the input"
    assert cause in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "outputs", ["out.json", "out.svg", "out.geojson", "- --preview out.pdf", "- --preview out.svg"]
)
def test_outlines_when_the_room_runs_out(tmp_path, capsys, outputs):
    command = ["outline", "a.png", *outputs.split(), "--overwrite"]
    assert run(command) == 0
    before = contents(tmp_path)
    with room_for(len(before[command[-2]]) - 20):
        status = run(command)
    assert status == 1
    assert f"cannot write {command[-2]}" in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize("share", [0.51, 0.995])
@pytest.mark.parametrize(
    "part",
    [
        "shp",
        "shx",
        "dbf",
        "geojson",
        "geojsonl",
        "geojsons",
        "jsonl",
        "fgb",
        "gpkg",
        "parquet",
        "gml",
    ],
)
def test_a_file_that_is_cut_short(capsys, part, share):
    name = "cut.shp" if part in ("shx", "dbf") else f"cut.{part}"
    ZONES.to_file(name) if part == "gml" else write(ZONES, name)
    assert len(read_polygons(name)) == len(ZONES)
    os.truncate(f"cut.{part}", int(Path(f"cut.{part}").stat().st_size * share))
    assert run(["join", "points.csv", name, "out.csv"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line


def test_a_flatgeobuf_that_is_cut_between_features():
    write(ZONES, "all.fgb")
    write(ZONES[:30], "few.fgb")
    os.truncate("all.fgb", Path("few.fgb").stat().st_size)
    with pytest.raises(OSError, match=r"cannot read all\.fgb"):
        read_polygons("all.fgb")


def test_curved_polygons():
    circle = struct.pack("<BII6d", 1, 8, 3, 0, 0.5, 1, 0.5, 0, 0.5)
    surface = struct.pack("<BII", 1, 12, 1) + struct.pack("<BII", 1, 10, 1) + circle
    table = pa.table({"id": [2**53 + 1, None], "geom": [surface, ZONES.geometry[1].wkb]})
    pyogrio.write_arrow(
        table, "curved.gpkg", geometry_name="geom", geometry_type="Unknown", crs="EPSG:4326"
    )
    assert read_polygons("curved.gpkg").geometry.equals(geopandas.read_file("curved.gpkg").geometry)
    assert run(["join", "points.csv", "curved.gpkg", "out.parquet"]) == 0
    joined = geopandas.read_parquet("out.parquet")
    assert joined["index_right"].tolist() == [0, 1]
    assert joined["id"][0] == 2**53 + 1


def test_joined_points_in_a_shapefile():
    assert run(["join", "points.csv", "zones.shp", "out.shp"]) == 0
    assert geopandas.read_file("out.shp")["note"].isna().tolist() == [True, False]
    assert run(["join", "points.csv", "zones.shp", "none.shp", "--predicate", "touches"]) == 0
    assert pyogrio.read_info("none.shp")["geometry_type"] == "Point"


@pytest.mark.skipif(sys.platform == "win32", reason="needs preexec_fn")
def test_standard_output_that_is_closed():
    command = [sys.executable, "-m", "rasterpoly", "join", "points.csv", "zones.shp", "-"]
    done = subprocess.run(
        [*command, "--threads", "1"],
        preexec_fn=lambda: os.close(1),
        stderr=subprocess.PIPE,
        text=True,
    )
    assert done.stderr == "rasterpoly: cannot write to standard output: it is closed\n"
    assert done.returncode == 1


def test_a_reader_that_has_gone(capsys, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with io.TextIOWrapper(io.FileIO(writing, "w")) as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert run(["join", "points.csv", "zones.shp", "-"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "cannot write to standard output" in line


def test_a_picture_never_replaces_its_own_source(tmp_path):
    source = shutil.copy(ROOT / "data" / "sprite.png", tmp_path)
    with pytest.raises(ValueError, match="would replace the input"):
        preview(outline(source), source, source=source, overwrite=True)
