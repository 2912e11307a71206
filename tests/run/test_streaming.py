import signal
import sys
import threading
import time

import geopandas
import numpy as np
import pandas as pd
import pytest

from rasterpoly import convert, iter_vectorize, vectorize
from rasterpoly.adapters.rasters.raster import Raster
from rasterpoly.run import streaming
from tests.checker import assert_same_rows, checked
from tests.common import UTM, blobs, run_python, save_raster

PIXELS = blobs(np.random.default_rng(0), (200, 96), 3, 1.5)


@pytest.fixture
def tiled(tmp_path):
    return save_raster(
        tmp_path / "in.tif",
        PIXELS,
        nodata=0,
        tiled=True,
        blockxsize=16,
        blockysize=16,
        compress="deflate",
    )


@pytest.mark.parametrize("suffix", ["geojson", "geojsonl", "gpkg", "parquet", "fgb", "shp"])
@pytest.mark.parametrize(
    "options",
    [{}, {"connectivity": 8, "min_area": 4, "simplify": 1}, {"dissolve": True}, {"values": [9]}],
)
def test_convert_writes_the_polygons_of_vectorize(tmp_path, tiled, suffix, options):
    expected, path = vectorize(tiled, **options), tmp_path / f"out.{suffix}"
    assert convert(tiled, path, window=16, **options) == len(expected)
    if suffix == "geojsonl" and expected.empty:
        assert path.read_bytes() == b""
        return
    back = geopandas.read_parquet(path) if suffix == "parquet" else geopandas.read_file(path)
    assert len(back) == len(expected)
    if suffix.startswith("geojson") and len(back):
        assert sorted(back.to_crs(32612).area) == pytest.approx(sorted(expected.area), rel=1e-4)
    elif len(back):
        is_single = back.count_geometries() == 1  # a layer of MultiPolygons stores those as such
        back.loc[is_single, "geometry"] = back.get_geometry(0)
        assert_same_rows(
            *(
                each.astype({"value": int}).assign(geometry=each.normalize())
                for each in (back, expected)
            )
        )


def test_a_mosaic(tmp_path):
    sources = ""
    for number, tile in enumerate(np.split(PIXELS, 2)):
        save_raster(tmp_path / f"{number}.tif", tile)
        sources += f"""<SimpleSource><SourceFilename relativeToVRT="1">{number}.tif</SourceFilename>
            <SrcRect xOff="0" yOff="0" xSize="96" ySize="100"/>
            <DstRect xOff="0" yOff="{100 * number}" xSize="96" ySize="100"/></SimpleSource>"""
    (tmp_path / "all.vrt").write_text(
        f"""<VRTDataset rasterXSize="96" rasterYSize="200">
        <GeoTransform>{str(UTM.to_gdal())[1:-1]}</GeoTransform>
        <VRTRasterBand dataType="Byte" band="1">{sources}</VRTRasterBand></VRTDataset>"""
    )
    assert_same_rows(
        pd.concat(iter_vectorize(tmp_path / "all.vrt", window=30)), vectorize(PIXELS, transform=UTM)
    )
    (tmp_path / "1.tif").unlink()
    with pytest.raises(OSError, match=r"1\.tif"):
        convert(tmp_path / "all.vrt", tmp_path / "out.gpkg")


def test_polygons_come_before_the_end_is_read(monkeypatch):
    tops, read = [], Raster.read
    monkeypatch.setattr(
        Raster, "read", lambda self, top, bottom: tops.append(top) or read(self, top, bottom)
    )
    batches = iter_vectorize(PIXELS, window=10, threads=2)
    assert len(next(batches))
    batches.close()
    assert max(tops) <= 50


@pytest.mark.parametrize("options", [{}, {"simplify": 2, "smooth": 1}, {"min_area": 5}])
def test_what_is_held_does_not_grow_with_the_height(monkeypatch, options):
    """Islands in one sea of nodata, which spans the raster."""
    sizes, join = [], streaming.join
    monkeypatch.setattr(
        streaming,
        "join",
        lambda rests, plan, **how: (
            sizes.append(sum(len(each.nodes) for each in rests)) or join(rests, plan, **how)
        ),
    )
    islands = blobs(np.random.default_rng(0), (200, 200), 5, 1.5) == 4
    peaks = []
    for repeats in (3, 30):
        assert (
            sum(map(len, iter_vectorize(np.tile(islands, (repeats, 1)), window=50, **options))) > 0
        )
        peaks.append(max(sizes))
    assert peaks[1] < 1.25 * peaks[0]


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "parquet", "fgb", "shp", "csv"])
@pytest.mark.parametrize("failure", [OSError("a bad block"), KeyboardInterrupt("a bad block")])
def test_a_failure_half_way_leaves_the_old_file(tmp_path, monkeypatch, suffix, failure):
    def read(self, top, bottom, real=Raster.read):
        if top > 150:
            raise failure
        return real(self, top, bottom)

    monkeypatch.setattr(Raster, "read", read)
    path = tmp_path / f"out.{suffix}"
    path.write_text("old")
    with pytest.raises(type(failure), match="a bad block"):
        convert(PIXELS, path, window=10, overwrite=True, crs=3857)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "old")]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_an_interrupt_does_not_wait_for_the_survey(tmp_path, monkeypatch):
    tops = []

    def read(self, top, bottom, real=Raster.read):
        tops.append(top)
        if top == 10:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        time.sleep(0.02)
        return real(self, top, bottom)

    monkeypatch.setattr(Raster, "read", read)
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        convert(PIXELS, tmp_path / "out.gpkg", window=1, min_area=3, threads=2)
    signal.signal(signal.SIGUSR1, previous)
    assert len(tops) < len(PIXELS) / 2


def test_regions_with_many_holes_that_end_at_different_rows():
    pixels = np.ones((200, 240), "u1")
    pixels[:110, 100:160] = 2
    pixels[1::2, 1::2] = 0
    frame = checked(pixels, nodata=0, windows=(25,))
    assert frame.count_interior_rings().min() > 1000


def test_streaming_flat_rows_imports_no_library_of_geometries_or_frames():
    printed = run_python("""
        import sys, threading
        from rasterpoly.core.options import Options
        from rasterpoly.run.job import prepare
        from rasterpoly.run.streaming import stream_rows
        job = prepare([[1, 2, 1], [1, 2, 1]], Options(dissolve=True), window=1)
        print([rows.pixels.tolist() for rows in stream_rows(job, False, threading.Event())])
        print(sorted({"pandas", "geopandas", "shapely"} & set(sys.modules)))
    """)
    assert printed.splitlines() == ["[[4, 2]]", "[]"]


def test_mistakes_are_refused_at_the_call(tmp_path):
    with pytest.raises(ValueError, match="window must be"):
        iter_vectorize(PIXELS, window=0)
    with pytest.raises(TypeError, match="simplfy"):
        iter_vectorize(PIXELS, simplfy=1)
    with pytest.raises(ValueError, match="cannot tell the format"):
        convert(tmp_path / "not even read.tif", tmp_path / "out.xyz")
