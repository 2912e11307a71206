"""Whole processes, file to file, beside `gdal raster polygonize`; and Dask's scaling."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
from distributed import Client, LocalCluster

from rasterpoly import vectorize_dask
from tests.benchmarks.harness import RASTERPOLY, Table, duration, process


def write_mosaic(source, path, across, rows, parted=False):
    """The source repeated across, and down to `rows` rows; if `parted`, with nodata between."""
    with rasterio.open(source) as dataset:
        pixels, profile = dataset.read(1), dataset.profile
    if parted:
        pixels[-1] = profile["nodata"]
    profile |= {
        "width": across * pixels.shape[1],
        "height": rows,
        "tiled": True,
        "blockxsize": 256,
        "blockysize": 256,
        "compress": "deflate",
    }
    with rasterio.open(path, "w", **profile) as mosaic:
        for top in range(0, rows, 256):
            band = pixels.take(range(top, min(top + 256, rows)), axis=0, mode="wrap")
            mosaic.write(
                np.tile(band, (1, across)), 1, window=((top, top + len(band)), (0, mosaic.width))
            )
    return path


def run(settings):
    amapa = settings.data / "landcover" / "mapbiomas_amapa_2020.tif"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        mosaic = write_mosaic(amapa, folder / "mosaic.tif", 3, 57_270)
        cases = [
            ("MapBiomas, 35 MP, to RFC 7946 GeoJSON", amapa, "geojson"),
            (
                "WorldCover, 1,296 MP",
                settings.data / "huge" / "worldcover_2021_N00E006.tif",
                "gpkg",
            ),
            ("global land mask, 933 MP", settings.data / "huge" / "globe_land_1km.tif", "gpkg"),
            ("MapBiomas × 3, 104 MP", write_mosaic(amapa, folder / "tenth.tif", 3, 5727), "gpkg"),
            (
                "MapBiomas 3 × 3, 312 MP",
                write_mosaic(amapa, folder / "nine.tif", 3, 17_181),
                "gpkg",
            ),
            ("MapBiomas × 30, 1,041 MP", mosaic, "gpkg"),
            (
                "the same, with no region that spans it",
                write_mosaic(amapa, folder / "parted.tif", 3, 57_270, parted=True),
                "gpkg",
            ),
        ]
        table = Table(
            "File to file (GeoPackage unless named)",
            "raster",
            "polygons",
            "rasterpoly",
            "GDAL",
            "ratio",
            "our MiB",
            "GDAL's MiB",
        )
        for label, source, suffix in cases:
            ours, theirs = folder / f"ours.{suffix}", folder / f"theirs.{suffix}"
            seconds, memory = process(RASTERPOLY, "vectorize", source, ours, "--overwrite", runs=2)
            rfc7946 = ["--lco", "RFC7946=YES"] if suffix == "geojson" else []
            gdal_seconds, gdal_memory = process(
                settings.gdal, "raster", "polygonize", "-q", *rfc7946, source, theirs
            )
            count, gdal_count = (pyogrio.read_info(path)["features"] for path in (ours, theirs))
            assert count == gdal_count
            table.compare(
                [label, f"{count:,}"],
                seconds,
                gdal_seconds,
                after=[f"{memory:.0f}", f"{gdal_memory:.0f}"],
            )
            ours.unlink()
            theirs.unlink()

        table = Table(
            "Dask, the 1,041 MP mosaic, one thread a worker", "workers", "time", "speed-up"
        )
        times = [_dask_time(mosaic, amapa, workers) for workers in (1, 2)]
        for workers, seconds in enumerate(times, 1):
            table.row(workers, duration(seconds), f"{times[0] / seconds:.2f}×")


def _dask_time(source, warm_up, workers):
    cluster = LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster):
        vectorize_dask(warm_up).map_partitions(len).compute()
        start = time.perf_counter()
        vectorize_dask(source).map_partitions(len).compute()
        return time.perf_counter() - start
