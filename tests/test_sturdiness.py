"""Threads, processes, memory and limits."""

import gc
import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rasterpoly
from tests.common import UTM, blobs, run_python

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and resource limits")


def whole_job(side):
    pixels = blobs(np.random.default_rng(0), (side, side), 3, side / 60)
    frame = rasterpoly.vectorize(pixels, transform=UTM, crs=32612, simplify=1, min_area=3)
    centres = frame.assign(geometry=frame.centroid)
    return rasterpoly.to_geojson(frame), rasterpoly.sjoin(centres, frame)["index_right"].tolist()


def test_many_threads_at_once():
    expected = {side: whole_job(side) for side in (60, 800)}
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(whole_job, [60, 800] * 8)) == [expected[60], expected[800]] * 8
    assert gc.isenabled()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", [pytest.param("fork", marks=on_linux), "spawn"])
def test_worker_processes(method):
    expected = whole_job(800)
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map_async(whole_job, [800, 800]).get(300) == [expected] * 2


def test_ten_thousand_calls_do_not_grow_memory():
    """In a process of its own, where no other test's threads or caches move the figure."""
    growth = run_python(
        """
        import gc, numpy, psutil, rasterpoly
        pixels = numpy.random.default_rng(0).integers(0, 3, (12, 12), "u1")

        def memory_after(calls):
            for _ in range(calls):
                frame = rasterpoly.vectorize(pixels, simplify=1, min_area=2)
                rasterpoly.PolygonIndex(frame, expected_points=9).query(3.0, 4.0)
            gc.collect()
            return psutil.Process().memory_info().rss

        before = memory_after(200)
        print(memory_after(10_000) - before)
        """
    )
    assert int(growth) < 3 * 2**20


@pytest.mark.parametrize(
    ("width", "height", "call", "message"),
    [
        (2**31 - 1, 5, rasterpoly.iter_vectorize, "100,000,000 a side"),
        (10**7, 10**7, rasterpoly.iter_vectorize, "in all"),
        (10**6, 10**6, rasterpoly.vectorize, "convert or iter_vectorize"),
        (10**5, 10**5, rasterpoly.outline, "limit for textures"),
    ],
)
def test_a_tiny_file_that_declares_a_vast_raster(tmp_path, width, height, call, message):
    path = tmp_path / "vast.vrt"
    path.write_text(
        f'<VRTDataset rasterXSize="{width}" rasterYSize="{height}">'
        '<VRTRasterBand dataType="Byte" band="1"/></VRTDataset>'
    )
    with pytest.raises(ValueError, match=message):
        call(path)


@on_linux
def test_a_result_too_large_for_a_memory_cap():
    report = run_python(
        """
        import resource, numpy, psutil, rasterpoly
        pixels = numpy.random.default_rng(0).integers(0, 9, (8000, 1500), "u1")
        rasterpoly.vectorize(pixels[:600])
        cap = psutil.Process().memory_info().vms + 700 * 2**20
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        try:
            rasterpoly.vectorize(pixels)
        except MemoryError as error:
            print(error)
        print(sum(len(batch) for batch in rasterpoly.iter_vectorize(pixels[:2000], window=100)))
        """
    )
    message, streamed = report.splitlines()
    assert "convert or iter_vectorize" in message
    assert int(streamed) > 2_000_000


def test_importing_and_help_load_nothing_heavy():
    loaded = run_python(
        "import sys, rasterpoly.cli as cli; cli.run(['join', '--help']); print(*sys.modules)"
    )
    assert not {"numpy", "numba", "pandas", "rasterio"} & set(loaded.split())
