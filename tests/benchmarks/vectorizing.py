"""`vectorize` and `shapes` beside their peers."""

from functools import partial

import contourrs
import numpy as np
import shapely
from rasterio import features

from rasterpoly import shapes
from tests.benchmarks.harness import Table, best_time, ours_time
from tests.benchmarks.inputs import Sample, noise, rasters_in, varied
from tests.benchmarks.peers import PEERS
from tests.common import blobs


def run(settings):
    samples = [*rasters_in(settings.rasters), noise(), *varied(settings.data)]
    small = Sample("128 × 128 mask", blobs(np.random.default_rng(0), (128, 128), sigma=6), 0)

    def compare(table, sample):
        frame = sample.vectorize()
        size = f"{len(frame):,} / {shapely.get_num_coordinates(frame.geometry.values).sum():,}"
        del frame
        peers = [best_time(partial(peer, sample, sample.mask)) for peer in PEERS.values()]
        table.compare([sample.name, size], ours_time(sample.vectorize), *peers)

    columns = "raster", "polygons / vertices", "rasterpoly", *PEERS, "ratio"
    table = Table("Array to GeoDataFrame", *columns)
    for sample in samples:
        compare(table, sample)
    table.mean()
    compare(Table("A small mask to a GeoDataFrame", *columns), small)

    table = Table(
        "`shapes`", "raster", "rasterpoly", "rasterio", "contourrs", "ratio", "to rasterio"
    )
    for sample in [small, *samples]:
        arguments = sample.pixels, sample.mask, 4, sample.transform
        ours = ours_time(lambda given=arguments: list(shapes(*given)))
        gdal = best_time(lambda given=arguments: list(features.shapes(*given)))
        rust = best_time(lambda given=arguments: list(contourrs.shapes(*given[:3], given[3][:6])))
        table.compare([sample.name], ours, gdal, rust, after=[f"{gdal / ours:.1f}×"])
