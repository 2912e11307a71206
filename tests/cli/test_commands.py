import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import geopandas
import numpy as np
import pytest
import shapely

from rasterpoly import locate, vectorize, write
from rasterpoly.cli import run
from rasterpoly.joins import points as points_module
from tests.checker import assert_same_rows
from tests.common import ROOT, save_raster

LANDCOVER, SPRITE, POINTS = (
    ROOT / "data" / name for name in ("landcover.tif", "sprite.png", "points.csv")
)
CLEAN = "id,lon,lat\n007,0.5,0.5\n12345678901234567890,1,0.25\nfar,9,9\nblank,,\n"
MATCHES = [("007", "west"), ("12345678901234567890", "west"), ("12345678901234567890", "east")]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in a folder with `zones.gpkg`; give its output and its messages."""
    monkeypatch.chdir(tmp_path)
    boxes = [shapely.box(0, 0, 1, 1), shapely.box(1, 0, 2, 1), shapely.box(3, 0, 4, 1)]
    write(
        geopandas.GeoDataFrame(
            {"zone": ["west", "east", "empty"], "code": 2**53 + 1}, geometry=boxes, crs=4326
        ),
        "zones.gpkg",
    )

    def call(*arguments, status=0):
        result = run(list(map(str, arguments)))
        captured = capsys.readouterr()
        assert result == status, captured.err
        return captured

    return call


def joined(cli, text, *flags, encoding="utf-8"):
    Path("in.csv").write_bytes(text.encode(encoding))
    message = cli("join", "in.csv", "zones.gpkg", "out.csv", "--overwrite", *flags).err
    with Path("out.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file)), message


def test_vectorize_passes_its_flags_on(cli):
    flags = (
        "--simplify lossless --min-area 5 --connectivity 8 --values 1,2,4 --window 40 --fill-holes"
    )
    message = cli("vectorize", LANDCOVER, "out.parquet", "--preview", "out.png", *flags.split()).err
    expected = vectorize(
        LANDCOVER,
        simplify="lossless",
        min_area=5,
        connectivity=8,
        values=[1, 2, 4],
        fill_holes=True,
    )
    assert_same_rows(geopandas.read_parquet("out.parquet"), expected)
    assert message.startswith(f"{len(expected)} polygons to")
    assert message.count("\n") == 1
    assert Path("out.png").stat().st_size > 10_000


def test_vectorize_to_standard_output(cli):
    collection = json.loads(cli("vectorize", LANDCOVER, "-", "--keep-crs", "--nodata", "none").out)
    assert collection["crs"]["properties"]["name"] == "urn:ogc:def:crs:EPSG::32612"
    assert len(collection["features"]) == len(vectorize(LANDCOVER, nodata=None))


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["vectorize", "absent.tif", "out.gpkg"], 1, "absent.tif"),
        (["vectorize", LANDCOVER, "zones.gpkg"], 1, "--overwrite"),
        (["vectorize", LANDCOVER, "out.gpkg", "--preview", "out.doc"], 1, "out.doc"),
        (["vectorize", LANDCOVER, "out.gpkg", "--simplify", "-1"], 1, "simplify must be"),
        (["vectorize", LANDCOVER, "out.gpkg", "--bins", "1,a"], 2, "--bins"),
        (["vectorize", LANDCOVER], 2, "OUT"),
        (["join", "zones.gpkg", "zones.gpkg", "out.csv"], 1, "expected only points"),
        (["join", "absent.gpkg", "zones.gpkg", "out.csv"], 1, "no such file"),
        (["join", POINTS, "zones.gpkg", "out.csv", "--simplify", "1"], 1, "is for rasters"),
        (["validate", "absent.gpkg"], 1, "absent.gpkg"),
        (["outline", SPRITE, "out.kml"], 1, "cannot tell the format"),
    ],
)
def test_bad_input_gives_one_line(cli, arguments, status, cause):
    (line,) = cli(*arguments, status=status).err.splitlines()
    assert cause in line
    assert [path.name for path in Path().iterdir()] == ["zones.gpkg"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("sent", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interrupt_leaves_nothing(tmp_path, sent):
    sent = getattr(signal, sent)
    source = save_raster(
        tmp_path / "in.tif", np.random.default_rng(0).integers(0, 4, (3000, 3000), "u1")
    )
    command = [sys.executable, "-m", "rasterpoly", "vectorize", source, tmp_path / "out.gpkg"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(sent, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(
            path.stat().st_size > 2**20 for path in tmp_path.glob(".*/*/*.gpkg")
        ):
            time.sleep(0.05)
        os.kill(process.pid, sent)
        assert (
            process.communicate(timeout=30)[1].strip()
            == "rasterpoly: interrupted; no partial output was left"
        )
    assert (process.returncode, list(tmp_path.iterdir())) == (130, [source])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("lon,lat", " LONGITUDE , Latitude (deg)"),
        CLEAN.replace("lon,lat", "X,Y"),
        "Survey 2020\n\n" + CLEAN.replace("\nfar", "\n\n,,\n  \nfar") + "\n\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("blank,,", "blank,NA,n/a"),
        CLEAN.replace("blank,,", "blank"),
    ],
)
def test_csv_as_people_save_it(cli, text):
    rows, message = joined(cli, text)
    assert [(row["id"], row["zone"]) for row in rows] == MATCHES
    assert len(rows[0]) == 6
    assert "4 points: 2 matched, 1 in no polygon, 1 without coordinates" in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n", "--x and --y"),
        ("lon,lat,x,y\n1,2,3,4\n", "could be lon and lat or x and y"),
        ("lon,lat\n1,2\n\n3,north\n", "row 4: lat is 'north'"),
        ("lon,lat\n0,5,0,5\n", "not a table"),
        ('x,y\n"500,000",1\n', "decimals or thousands"),
        ("lon,lat\n45,120\n", "no longitude and latitude"),
        ("x,y\n500000,4000000\n", "--crs"),
        ("lon,lat,name\n1,2,Zoë\n", "--encoding"),
    ],
)
def test_an_ambiguous_csv_is_explained(cli, text, cause):
    Path("in.csv").write_bytes(text.encode("cp1252"))
    assert cause in cli("join", "in.csv", "zones.gpkg", "out.csv", status=1).err


def test_join_modes(cli):
    rows, _ = joined(cli, CLEAN, "--how", "left", "--one")
    assert [(row["zone"], row["code"]) for row in rows] == [("west", str(2**53 + 1))] * 2 + [
        ("", "")
    ] * 2
    assert [row["points"] for row in joined(cli, CLEAN, "--count")[0]] == ["2", "1", "0"]
    assert [row["points"] for row in joined(cli, CLEAN, "--count", "--one")[0]] == ["2", "0", "0"]
    assert [row["zone"] for row in joined(cli, CLEAN, "--how", "right")[0]] == [
        "west",
        "west",
        "east",
        "empty",
    ]
    flags = ["--x", "E", "--y", "n", "--crs", "EPSG:3857", "--encoding", "cp1252"]
    (row,), _ = joined(
        cli, "e,n,who,zone,index_right\n150000,50000,=Zoë,mine,1\n", *flags, encoding="cp1252"
    )
    assert (row["e"], row["who"], row["zone_left"], row["zone_right"]) == (
        "150000",
        "=Zoë",
        "mine",
        "east",
    )


@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "shp", "geojson"])
def test_points_join_a_raster_in_another_crs(cli, suffix):
    polygons = vectorize(LANDCOVER)[::7]
    points = geopandas.GeoDataFrame(
        {"truth": polygons["value"]}, geometry=polygons.representative_point()
    ).to_crs(4326)
    write(points, f"in.{suffix}")
    cli("join", f"in.{suffix}", LANDCOVER, f"out.{suffix}", "--preview", "out.png")
    result = (
        geopandas.read_parquet("out.parquet")
        if suffix == "parquet"
        else geopandas.read_file(f"out.{suffix}")
    )
    assert result["value"].tolist() == result["truth"].tolist() == polygons["value"].tolist()
    assert result.geometry.to_wkb().tolist() == points.geometry.to_wkb().tolist()


def test_validate(cli, monkeypatch):
    assert " 0 disagreements" in cli("validate", "zones.gpkg", "-n", 500).out
    assert "pixel centres: 0 not in" in cli("validate", LANDCOVER, "-n", 500, "--bins", "2,4").out
    monkeypatch.setattr(
        points_module, "contains_xy", lambda *arguments, **_: locate(*arguments) >= 0
    )
    assert (
        "sides with rasterpoly in 0"
        in cli("validate", "zones.gpkg", "-n", 500, "--out", "wrong.gpkg", status=1).out
    )
    assert not geopandas.read_file("wrong.gpkg")["exact"].all()


def test_validate_finds_misplaced_pixels(cli, monkeypatch):
    monkeypatch.setattr(
        "rasterpoly.run.vectorize.vectorize", lambda *given, **_: vectorize(*given)[1:]
    )
    lost = vectorize(LANDCOVER)["pixels"][0]
    assert (
        f"{lost:,} not in a polygon"
        in cli("validate", LANDCOVER, "-n", 50, "--out", "wrong.gpkg", status=1).out
    )
    assert len(geopandas.read_file("wrong.gpkg")) == lost


def test_outline_in_every_format(cli):
    Path("a<b>&.png").write_bytes(SPRITE.read_bytes())
    Path("bad.png").write_text("no picture")
    assert "bad.png" in cli("outline", ".", "out.svg", "--preview", "seen.pdf", status=1).err
    assert ElementTree.parse("out.svg").findtext(".//{*}title") == "a<b>&.png"

    cli(
        "outline",
        SPRITE,
        SPRITE,
        "out.json",
        "--convex",
        "--max-vertices",
        30,
        "--origin",
        "center",
        "--scale",
        0.5,
    )
    first, second = json.loads(Path("out.json").read_text())
    assert first == second
    assert all(
        3 <= len(piece["vertices"]) <= 8 and not piece["holes"] for piece in first["polygons"]
    )

    features = json.loads(cli("outline", SPRITE, "-", "--grid", "64x128").out)["features"]
    assert {each["properties"]["frame"] for each in features} == {0, 1}


@pytest.mark.parametrize("scale", ["1:250.000", "1 : 250 000", "1/250'000", "2.5e5", "250000.0"])
def test_a_scale_is_read_as_any_country_writes_it(scale, tmp_path):
    out = tmp_path / "map.parquet"
    assert run(["vectorize", str(LANDCOVER), str(out), "--map-scale", scale]) == 0
    assert_same_rows(geopandas.read_parquet(out), vectorize(LANDCOVER, map_scale=250_000))
