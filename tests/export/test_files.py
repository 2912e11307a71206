import csv
import json
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import rasterio.shutil
import shapely
from geopandas.testing import assert_geodataframe_equal
from PIL import Image

from rasterpoly import convert, preview, sjoin, vectorize, write
from rasterpoly.run import streaming
from tests.common import UTM, blobs, drawn, save_raster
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


def parts(frame):
    return frame.normalize().explode().to_wkb().tolist()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("suffix", [*FORMATS, *map(str.upper, FORMATS)])
def test_frames_read_back(tmp_path, frame, suffix):
    frame = frame.assign(text='"ü"\n日本', big=2**53 + 1, fid=3, geom=0.5, yes=True)
    write(frame, tmp_path / f"a.{suffix}")
    back = read(tmp_path / f"a.{suffix}")
    assert back.crs == frame.crs
    assert back.count_geometries().tolist() == frame.count_geometries().tolist()
    assert parts(back) == parts(frame)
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
        ("shp", {"a": ""}, "empty text"),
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


@contextmanager
def room_for(size):
    """A limit on file size stands in for the disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:pyogrio")
@pytest.mark.parametrize(
    ("suffix", "threads"),
    [
        ("gpkg", 1),
        ("shp", 1),
        *((each, 2) for each in [*FORMATS, "geojson", "geojsons", "csv", "jpg", "png"]),
    ],
)
def test_wherever_the_room_runs_out(tmp_path, frame, suffix, threads):
    path, is_picture = tmp_path / f"a.{suffix}", suffix in ("jpg", "png")
    if suffix == "shp" and threads == 1:  # the other time, .shp is the largest part
        frame = frame.assign(a="x" * 250, b="x" * 250)

    def save():
        if is_picture:
            preview(frame, path, overwrite=True)
        else:
            write(frame, path, overwrite=True, threads=threads)

    save()
    before = contents(tmp_path)
    size = max(map(len, before.values()))
    for limit in [size - 1, *range(0, size, size // (1 if is_picture else 10))]:
        with pytest.raises(OSError, match=f"cannot write .*a.{suffix}"), room_for(limit):
            save()
        assert contents(tmp_path) == before


def test_a_shapefile_is_replaced_with_all_its_parts(tmp_path, frame):
    store, here = tmp_path / "store", tmp_path / "here"
    store.mkdir(), here.mkdir()
    write(frame, store / "b.shp")
    for number, part in enumerate(list(store.iterdir())):
        (here / f"a{part.suffix}").symlink_to(part.rename(store / str(number)))
    for part in ("idm", "ind", "qpj", "QIX", "shp.xml", "SHP"):
        (here / f"a.{part}").write_text("stale")
    (here / "a.sbn").symlink_to("nowhere")
    stored = contents(store)
    write(frame[:2].assign(value=9), here / "a.shp", overwrite=True)
    assert read(here / "a.shp")["value"].tolist() == [9, 9]
    assert sorted(contents(here)) == ["a.cpg", "a.dbf", "a.prj", "a.shp", "a.shx"]
    assert contents(store) == stored


@pytest.mark.parametrize(
    "crs",
    [
        *(4326, 4979, 2193, 27700, "OGC:CRS84", "EPSG:32612+5703", "ESRI:54009"),
        "+proj=utm +zone=32 +ellps=intl +towgs84=-87,-98,-121",
        "+proj=longlat +datum=WGS84 +lon_wrap=180",
    ],
)
def test_a_shapefile_keeps_its_crs(tmp_path, frame, crs):
    write(frame.set_crs(crs, allow_override=True), tmp_path / "a.shp")
    assert read(tmp_path / "a.shp").crs.equals(crs, ignore_axis_order=True)


@pytest.mark.parametrize(
    "crs", [4978, "+proj=ob_tran +o_proj=longlat +o_lat_p=40 +lon_0=10 +datum=WGS84"]
)
def test_a_crs_that_a_shapefile_would_lose(tmp_path, frame, crs):
    frame = frame.set_crs(crs, allow_override=True)
    with pytest.raises(ValueError, match="cannot hold the CRS"):
        write(frame, tmp_path / "a.shp")
    assert not contents(tmp_path)
    for suffix in ("gpkg", "fgb", "parquet"):
        write(frame, tmp_path / f"a.{suffix}")
        assert read(tmp_path / f"a.{suffix}").crs.equals(crs, ignore_axis_order=True)


@pytest.mark.parametrize("suffix", ["gpkg", "fgb"])
@pytest.mark.parametrize("z", ["", " Z"])
def test_one_part_and_several_are_declared_as_several(tmp_path, frame, suffix, z):
    frame.loc[0, "geometry"] = None
    frame = frame.set_geometry(frame.force_3d(7)) if z else frame
    write(frame, tmp_path / f"a.{suffix}")
    assert pyogrio.read_info(tmp_path / f"a.{suffix}")["geometry_type"] == f"MultiPolygon{z}"
    back = read(tmp_path / f"a.{suffix}")
    assert back.geometry[0] is None
    assert set(back.geom_type[1:]) == {"MultiPolygon"}
    assert parts(back[1:]) == parts(frame[1:])


@pytest.mark.parametrize("options", [{"dissolve": True}, {"connectivity": 8}])
@pytest.mark.parametrize("suffix", ["gpkg", "fgb"])
def test_convert_declares_its_type(tmp_path, suffix, options):
    convert(drawn("1 2 3 / 2 1 3"), tmp_path / f"a.{suffix}", **options)
    assert pyogrio.read_info(tmp_path / f"a.{suffix}")["geometry_type"] == "MultiPolygon"
    assert read(tmp_path / f"a.{suffix}").count_geometries().tolist() == [2, 2, 1]


@pytest.mark.parametrize(("part", "text"), [("shp", "x"), ("dbf", "x" * 250)], ids=["shp", "dbf"])
def test_a_shapefile_that_is_too_large(tmp_path, monkeypatch, frame, part, text):
    frame = frame.assign(a=text, b=text)
    write(frame, tmp_path / "a.shp")
    before = contents(tmp_path)
    monkeypatch.setattr("rasterpoly.export.ogr._SHAPEFILE_BYTES", len(before[f"a.{part}"]) - 1)
    with pytest.raises(ValueError, match=f"{part} holds at most 2 GB"):
        write(frame, tmp_path / "a.shp", overwrite=True)
    assert contents(tmp_path) == before


def test_an_empty_shapefile_is_of_polygons(tmp_path, frame):
    write(frame[:0], tmp_path / "a.shp")
    assert pyogrio.read_info(tmp_path / "a.shp")["geometry_type"] == "Polygon"


@pytest.mark.parametrize("suffix", ["gpkg", "fgb", "Shp"])
@pytest.mark.parametrize(
    "stem", ["gpkg_out", "(a)", "sqlite_master", "_first", ".a", "a (b)", 'it\'s "x"', "日本"]
)
def test_awkward_names(tmp_path, frame, stem, suffix):
    path = tmp_path / f"{stem}.{suffix}"
    write(frame, path, threads=1)
    write(frame[:3], path, overwrite=True, threads=1)
    assert len(pyogrio.list_layers(path)) == 1
    assert parts(read(path)) == parts(frame[:3])


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_folder_that_looks_like_an_archive(tmp_path, frame, suffix):
    (tmp_path / "new!").mkdir()
    write(frame, tmp_path / "new!" / f"a.{suffix}")
    assert parts(read((tmp_path / "new!").rename(tmp_path / "new") / f"a.{suffix}")) == parts(frame)


def test_a_geojson_text_sequence(tmp_path, frame):
    frame = frame.assign(text="a\nb\x1e")
    write(frame, tmp_path / "a.geojsons")
    write(frame, tmp_path / "a.geojsonl")
    lines = (tmp_path / "a.geojsonl").read_bytes().splitlines(keepends=True)
    assert (tmp_path / "a.geojsons").read_bytes().split(b"\x1e") == [b"", *lines]
    assert len(read(tmp_path / "a.geojsons")) == len(frame)


@pytest.mark.parametrize("suffix", ["csv", "geojson", "gpkg"])
def test_wkt_is_exact(tmp_path, suffix):
    rng = np.random.default_rng(0)
    points = [*shapely.points(rng.normal(size=(999, 2)) * 10.0 ** rng.integers(-9, 20, (999, 1)))]
    points.append(None)
    path = tmp_path / f"a.{suffix}"
    write(geopandas.GeoDataFrame({"other": geopandas.GeoSeries(points)}, geometry=points), path)
    back = pd.read_csv(path) if suffix == "csv" else read(path)
    assert shapely.from_wkt(back["other"].to_numpy(object, na_value=None)).tolist() == points


@pytest.mark.parametrize("suffix", [*FORMATS, "geojson", "csv"])
def test_writing_leaves_the_warning_filters_alone(tmp_path, frame, suffix):
    frame = frame.set_crs(None, allow_override=True)
    write(frame, tmp_path / f"first.{suffix}")  # libraries add filters as they are imported
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        before = list(warnings.filters)
        write(frame, tmp_path / f"a.{suffix}")
        assert warnings.filters == before


@pytest.mark.skipif(sys.platform != "linux", reason="counts the threads in /proc")
@pytest.mark.parametrize("suffix", [*FORMATS, "geojson", "csv"])
def test_one_thread_means_one(tmp_path, monkeypatch, suffix):
    counts, collect = [], streaming.stream_rows

    def counting(*arguments, **more):
        for batch in collect(*arguments, **more):
            counts.append(len(list(Path("/proc/self/task").iterdir())))
            yield batch

    monkeypatch.setattr("rasterpoly.run.convert.stream_rows", counting)
    pixels = np.indices((400 if suffix == "gpkg" else 40, 300)).sum(axis=0) % 2 + 1
    before = len(list(Path("/proc/self/task").iterdir()))
    assert convert(pixels, tmp_path / f"a.{suffix}", window=8, threads=1) == pixels.size
    assert max(counts) <= before


def test_convert_never_replaces_its_source(tmp_path):
    path = save_raster(tmp_path / "a.gpkg", drawn("1 2"), driver="GPKG")
    inner, outer = tmp_path / "inner.vrt", tmp_path / "outer.vrt"
    rasterio.shutil.copy(path, inner, driver="VRT")
    outer.write_text(inner.read_text().replace("a.gpkg", "inner.vrt"))
    before = contents(tmp_path)
    with rasterio.open(path) as dataset:
        for source in (path, f"GPKG:{path}:a", outer, dataset, rasterio.band(dataset, 1)):
            with pytest.raises(ValueError, match="would replace the input"):
                convert(source, path, overwrite=True)
    with pytest.raises(ValueError, match="would replace the input"):
        convert(drawn("1 2"), path, mask=path, overwrite=True)
    assert contents(tmp_path) == before


def test_a_shapefile_never_takes_its_rasters_prj(tmp_path):
    grid = save_raster(tmp_path / "a.asc", drawn("1 2"), driver="AAIGrid")
    with pytest.raises(ValueError, match=r"input .*a\.prj"):
        convert(grid, tmp_path / "a.shp", overwrite=True)
    tiff = save_raster(tmp_path / "b.tif", drawn("1 2"))
    assert [convert(tiff, tmp_path / "b.shp", overwrite=True) for _ in range(2)] == [2, 2]


def test_preview_uses_the_rasters_colours(tmp_path):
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
