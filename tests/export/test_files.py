import csv
import json
import sys

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal
from PIL import Image

from rasterpoly import preview, sjoin, vectorize, write
from tests.common import UTM, blobs, drawn, run_python, save_raster
from tests.export.test_geojson import EVERY_KIND

FORMATS = ["parquet", "gpkg", "fgb", "shp"]


@pytest.fixture
def frame():
    return vectorize(
        blobs(np.random.default_rng(0), (20, 20), 3, 1), transform=UTM, crs=32612, connectivity=8
    )


def read(path):
    return (
        geopandas.read_parquet(path)
        if path.suffix.lower() == ".parquet"
        else geopandas.read_file(path)
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("suffix", [*FORMATS, *map(str.upper, FORMATS)])
def test_frames_read_back(tmp_path, frame, suffix):
    frame = frame.assign(text='"ü"\n日本', big=2**53 + 1, fid=3, geom=0.5, yes=True)
    write(frame, tmp_path / f"a.{suffix}")
    back = read(tmp_path / f"a.{suffix}")
    assert back.crs == frame.crs
    assert back.normalize().to_wkb().tolist() == frame.normalize().to_wkb().tolist()
    assert back.drop(columns="geometry").to_dict("list") == frame.drop(columns="geometry").to_dict(
        "list"
    )


@pytest.mark.parametrize("suffix", [*FORMATS, "geojson"])
@pytest.mark.parametrize("crs", [None, "+proj=laea +lat_0=12.3 +lon_0=45.6 +datum=WGS84"])
@pytest.mark.parametrize("rows", [0, 2])
def test_empty_frames_and_odd_crss(tmp_path, suffix, crs, rows, recwarn):
    frame = vectorize(drawn("1 2"), crs=crs)[:rows]
    write(frame, tmp_path / f"a.{suffix}")
    assert not [each for each in recwarn if "crs" in str(each.message).lower()]
    back = read(tmp_path / f"a.{suffix}")
    assert len(back) == rows
    assert suffix == "geojson" or back.crs == frame.crs


@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "fgb"])
def test_mixed_and_missing_geometries(tmp_path, suffix):
    geometries = EVERY_KIND[~shapely.has_z(EVERY_KIND)] if suffix == "fgb" else EVERY_KIND
    geometries = geometries[~shapely.is_empty(geometries)]
    when = pd.date_range("2020-01-01 10:00", periods=len(geometries), tz="UTC")
    write(
        geopandas.GeoDataFrame({"when": when}, geometry=geometries, crs=4326),
        tmp_path / f"a.{suffix}",
    )
    back = read(tmp_path / f"a.{suffix}")
    assert back.geometry.to_wkb().tolist() == geopandas.GeoSeries(geometries).to_wkb().tolist()
    assert (back["when"] == when).all()


def test_parquet_holds_everything(tmp_path, frame):
    frame = frame.assign(
        big=np.uint64(2**64 - 1),
        centre=frame.centroid,
        kind=pd.Categorical(frame["value"].astype(str)),
    )[::2]
    write(frame, tmp_path / "a.parquet")
    assert_geodataframe_equal(read(tmp_path / "a.parquet"), frame)


@pytest.mark.parametrize(
    ("suffix", "column", "message"),
    [
        ("gpkg", {"a": np.uint64(2**64 - 1)}, "cannot hold column 'a' exactly"),
        ("gpkg", {"VALUE": 1}, "ignores case"),
        ("fgb", {"a": pd.Timestamp("2020-01-01 00:00:00.000001")}, "exactly"),
        ("fgb", {"a": pd.Timedelta(1)}, "cannot hold column 'a'"),
        ("shp", {"a_very_long_name": 1}, "1 to 10 bytes"),
        ("shp", {"a": "x" * 255}, "254 bytes"),
        ("shp", {"a": 1e-20}, "15 decimals"),
        ("shp", {"a": 2**63 - 1}, "18 characters"),
        ("fgb", {"geometry": shapely.Polygon()}, "empty geometry"),
        ("parquet", {"a": 1j}, "'a'"),
    ],
)
def test_what_a_format_cannot_hold_is_an_error(tmp_path, frame, suffix, column, message):
    with pytest.raises((ValueError, TypeError), match=message):
        write(frame.assign(**column), tmp_path / f"a.{suffix}")
    assert not contents(tmp_path)


def test_text_stays_text_in_csv(tmp_path):
    texts = ["=1+1", "@SUM(A1)", "-2+cmd|' /C calc'!A0", "+44 (20) 7946", "-5", 'a,"b"\nc']
    write(
        geopandas.GeoDataFrame({"text": texts}, geometry=[shapely.Point(0.1, 2)] * 6),
        tmp_path / "a.csv",
    )
    with (tmp_path / "a.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["text"] for row in rows] == [f"'{text}" for text in texts[:3]] + texts[3:]
    assert rows[0]["geometry"] == "POINT (0.1 2)"


def test_standard_output(frame, capsys):
    write(frame, "-")
    assert len(json.loads(capsys.readouterr().out)["features"]) == len(frame)


@pytest.mark.parametrize("suffix", [*FORMATS, "geojson"])
def test_existing_files(tmp_path, frame, suffix):
    path = tmp_path / f"a.{suffix}"
    write(frame, path)
    path.chmod(0o600)
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match="overwrite"):
        write(frame, path)
    with pytest.raises(TypeError):
        write(frame.assign(odd=object()), path, overwrite=True)
    assert contents(tmp_path) == before
    write(frame[:1].set_crs(None, allow_override=True), path, overwrite=True)
    assert len(read(path)) == 1
    assert not (tmp_path / "a.prj").exists()
    assert sys.platform == "win32" or path.stat().st_mode & 0o777 == 0o600


def test_bad_targets(tmp_path, frame):
    with pytest.raises(FileNotFoundError, match="folder"):
        write(frame, tmp_path / "absent" / "a.gpkg")
    with pytest.raises(ValueError, match="cannot tell the format"):
        write(frame, tmp_path / "a.kml")
    (tmp_path / "a.dbf").write_text("someone's table")
    with pytest.raises(FileExistsError, match=r"a\.dbf"):
        write(frame, tmp_path / "a.shp")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on file size")
def test_a_disk_that_fills_up(tmp_path):
    """A limit on file size stands in for the disk."""
    report = run_python(
        """
        import resource, signal, numpy, rasterpoly
        pixels = numpy.random.default_rng(0).integers(0, 4, (200, 200), "u1")
        frame = rasterpoly.vectorize(pixels, crs=3857)
        rasterpoly.to_geojson(frame)
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))
        for suffix in "geojson", "csv", "parquet", "gpkg", "fgb", "shp":
            try:
                rasterpoly.write(frame, f"a.{suffix}")
            except OSError as error:
                print(f"cannot write a.{suffix}" in str(error) or error)
        """,
        cwd=tmp_path,
    )
    assert report.split("\n")[:-1] == ["True"] * 6
    assert not contents(tmp_path)


def test_preview_uses_the_rasters_colours(tmp_path):
    import rasterio

    path = save_raster(tmp_path / "a.tif", drawn("1 1 2"))
    with rasterio.open(path, "r+") as dataset:
        dataset.write_colormap(1, {1: (10, 200, 30, 255), 2: (200, 10, 220, 255)})
    figure = preview(vectorize(path), tmp_path / "a.png", source=path)
    assert [text.get_text() for text in figure.axes[0].get_legend().get_texts()] == ["1", "2"]
    picture = np.asarray(Image.open(tmp_path / "a.png").convert("RGB")).astype(int)
    green, purple = (
        (np.abs(picture - colour).max(axis=2) < 3).sum()
        for colour in ((10, 200, 30), (200, 10, 220))
    )
    assert green / purple == pytest.approx(2, rel=0.05)


def test_preview_of_joined_points_and_of_anything(tmp_path, frame):
    points = geopandas.GeoDataFrame(geometry=frame.representative_point().translate(200))
    joined = sjoin(points, frame.assign(value=r"$\x$"), "left")
    legend = preview(joined, tmp_path / "points.svg", source=frame).axes[0].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [r"$\x$", "none"]
    for number, each in enumerate(
        [frame[:0], geopandas.GeoDataFrame(geometry=EVERY_KIND), vectorize(np.arange(99.0)[None])]
    ):
        preview(each, tmp_path / f"{number}.png")
        assert Image.open(tmp_path / f"{number}.png").width > 100
