import time

import dask.array
import dask_geopandas
import geopandas
import numpy as np
import psutil
import pytest
import rasterio
import rioxarray
import shapely
from distributed import Client, LocalCluster, futures_of, get_task_stream
from geopandas.testing import assert_geodataframe_equal

from rasterpoly import sjoin, vectorize, vectorize_dask
from tests.adapters.test_several_bands import table
from tests.checker import assert_same_rows
from tests.common import UTM, blobs, save_raster

PIXELS = blobs(np.random.default_rng(0), (120, 70), 3, 1.2)
EVERYTHING = {"connectivity": 8, "min_area": 5, "fill_holes": 9, "simplify": 1.5, "smooth": 1}


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster, set_as_default=False) as connected:
        yield connected


@pytest.mark.parametrize("options", [{}, EVERYTHING, {"dissolve": True}, {"values": [7]}])
def test_every_source_on_a_cluster(client, tmp_path, options):
    path = save_raster(tmp_path / "in.tif", PIXELS, nodata=0)
    expected = vectorize(path, **options)
    placed = {"transform": UTM, "crs": 32612}
    chunked = dask.array.from_array(PIXELS, (32, 25))
    for source, more in (
        (path, {}),
        (rioxarray.open_rasterio(path, chunks=40, lock=False), {}),
        (chunked, {"nodata": 0, **placed}),
        (PIXELS, {"mask": chunked > 0, **placed}),
    ):
        lazy = vectorize_dask(source, window=11, **more, **options)
        assert isinstance(lazy, dask_geopandas.GeoDataFrame)
        assert lazy.crs == expected.crs
        assert_same_rows(lazy.compute(scheduler=client), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"band": "argmax", "subpixel": True, "columns": "confidence", "min_width": 2},
        {"band": "combine", "reclass": {2: 1}, "min_area": 4, "protect": [0]},
    ],
)
def test_several_bands_on_a_cluster(client, tmp_path, options):
    bands = np.stack([PIXELS, PIXELS[::-1], PIXELS[:, ::-1]]).astype("float32")
    path = save_raster(tmp_path / "in.tif", bands)
    expected = table(vectorize(path, **options))
    for source in (path, rioxarray.open_rasterio(path, chunks=40, lock=False)):
        found = vectorize_dask(source, window=25, **options).compute(scheduler=client)
        assert table(found).equals(expected)


def test_an_overview_on_a_cluster(client, tmp_path):
    path = save_raster(tmp_path / "in.tif", PIXELS)
    with rasterio.open(path, "r+") as dataset:
        dataset.build_overviews([2])
    with rasterio.open(path, overview_level=0) as overview:
        lazy = vectorize_dask(overview, window=25)
        assert_same_rows(lazy.compute(scheduler=client), vectorize(overview))


@pytest.mark.parametrize("window", [None, 1, 500])
def test_any_window_without_a_cluster(window):
    lazy = vectorize_dask(dask.array.from_array(PIXELS, 50), window=window, nodata=0, **EVERYTHING)
    assert_same_rows(lazy.compute(scheduler="threads"), vectorize(PIXELS, nodata=0, **EVERYTHING))
    assert len(vectorize_dask(PIXELS[:0], window=window).compute(scheduler="sync")) == 0


@pytest.mark.parametrize("window", [1, 7, 500])
def test_subpixel_reads_the_row_above_each_window(window):
    rng = np.random.default_rng(0)
    surface = np.ma.masked_array(rng.random((20, 15)), rng.random((20, 15)) < 0.1)
    mask, options = rng.random((20, 15)) < 0.9, {"bins": [0.3, 0.6], "subpixel": True}
    chunked = dask.array.from_array(surface, 6, asarray=False)
    lazy = vectorize_dask(chunked, mask=dask.array.from_array(mask, 4), window=window, **options)
    assert_same_rows(lazy.compute(scheduler="sync"), vectorize(surface, mask=mask, **options))


def test_nothing_is_read_until_it_is_asked_for():
    def refuse(block):
        raise RuntimeError("read")

    lazy = vectorize_dask(dask.array.from_array(PIXELS, 50).map_blocks(refuse, meta=PIXELS[:0]))
    with pytest.raises(RuntimeError, match="read"):
        lazy.compute(scheduler="sync")


@pytest.mark.parametrize("how", ["inner", "left"])
def test_sjoin_builds_one_index(client, how):
    polygons = vectorize(PIXELS, nodata=0)
    points = geopandas.GeoDataFrame(
        {"value": range(500)},
        geometry=shapely.points(np.random.default_rng(0).random((500, 2)) * 90),
    )
    lazy = sjoin(dask_geopandas.from_geopandas(points, npartitions=5), polygons, how)
    with get_task_stream(client) as stream:
        joined = lazy.compute(scheduler=client)
    assert_geodataframe_equal(joined, sjoin(points, polygons, how))
    assert lazy.dtypes.equals(joined.dtypes)
    assert sum("PolygonIndex" in str(task["key"]) for task in stream.data) == 1


def test_a_worker_killed_mid_run(client):
    def slowly(block):
        time.sleep(0.1)
        return block

    source = dask.array.from_array(PIXELS, (4, -1)).map_blocks(slowly, meta=PIXELS[:0])
    running = client.persist(vectorize_dask(source, window=4, simplify=1))
    deadline = time.monotonic() + 120
    while not any(future.done() for future in futures_of(running)) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not all(future.done() for future in futures_of(running))
    before = set(client.nthreads())
    psutil.Process(client.cluster.workers[0].pid).kill()
    assert_same_rows(running.compute(scheduler=client), vectorize(PIXELS, simplify=1))
    assert before - set(client.nthreads())
