"""A map at a scale: how true it is beside GDAL's sieve, and what it costs."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.features import sieve
from skimage.filters.rank import majority
from skimage.morphology import disk

from rasterpoly import vectorize
from tests import map_measures as measures
from tests.benchmarks.harness import RASTERPOLY, Table, best_time, duration, ours_time, process
from tests.benchmarks.inputs import Sample, rasters_in
from tests.benchmarks.peers import PEERS
from tests.common import blobs

WIDTH, AREA = 4, 100
GENERALIZED = {"min_width": WIDTH, "min_area": AREA, "simplify": 1}


def land_covers(data):
    """Nodata is a class like the others here, so that every pixel has a value to compare."""
    for sample in rasters_in([data / "landcover"]):
        yield Sample(sample.name, sample.pixels)
    with rasterio.open(data / "huge" / "worldcover_2021_N00E006.tif") as dataset:
        yield Sample("WorldCover, north of São Tomé", dataset.read(1, window=_SAO_TOME))


_SAO_TOME = (31_000, 32_500), (6_800, 9_200)


def run(settings):
    samples = list(land_covers(settings.data))
    _truth(samples)
    _speed(samples)
    _growth()
    _huge(settings.data / "huge" / "worldcover_2021_N00E006.tif")


def _truth(samples):
    table = Table(
        "Beside GDAL's sieve at 100 pixels",
        "raster",
        "sieve: wrong / moved",
        "`min_area`: wrong over the sieve's",
        "all three: wrong over the sieve's",
        "moved over the sieve's",
        "spikes",
        "thin",
    )
    for name, pixels, *_ in samples:
        sieved = sieve(pixels, AREA)
        wrong, moved = measures.wrong(pixels, sieved), measures.moved(pixels, sieved)
        merged = measures.burnt(vectorize(pixels, min_area=AREA), pixels)
        frame = vectorize(pixels, **GENERALIZED)
        after, geometries = measures.burnt(frame, pixels), frame.geometry.to_numpy()
        table.row(
            name,
            f"{wrong:.1%} / {moved:.1%}",
            f"{measures.wrong(pixels, merged) / wrong:.2f}",
            f"{measures.wrong(pixels, after) / wrong:.2f}",
            f"{measures.moved(pixels, after) / moved:.2f}",
            f"{measures.spikes(geometries):.1%}",
            f"{measures.thin(geometries, WIDTH):.1%}",
        )


def _speed(samples):
    table = Table(
        "`min_width=4, min_area=100, simplify=1`",
        "raster",
        "rasterpoly",
        "`majority`, `sieve`, fastest peer and `coverage_simplify`",
        "ratio",
    )
    for sample in samples:
        # A disc of this radius removes strips under that width. Few values make it fastest.
        ranks = np.unique(sample.pixels, return_inverse=True)[1].astype("u1")
        vote = partial(majority, ranks.reshape(sample.pixels.shape), disk(WIDTH))
        merge = partial(sieve, vote(), AREA)
        sieved = sample._replace(pixels=merge())
        traced = min(
            best_time(partial(PEERS[name], sieved, None))
            for name in ("contourrs", "xarray-spatial")
        )
        simplify = partial(shapely.coverage_simplify, sieved.vectorize().geometry.to_numpy(), 1)
        theirs = traced + sum(map(best_time, (vote, merge, simplify)))
        table.compare([sample.name], ours_time(partial(sample.vectorize, **GENERALIZED)), theirs)
    table.mean()


def _growth():
    widths = 4, 16, 64, 256
    table = Table(
        "`min_width` on 2,000² pixels in the same patches",
        "classes",
        *(f"width {width}" for width in widths),
    )
    patches = blobs(np.random.default_rng(0), (2000, 2000), 4, 8)
    numbers = measures.burnt(
        vectorize(patches).assign(value=lambda rows: rows.index), patches * 1.0
    )
    for classes in (4, 250, 4000):
        pixels = (numbers % classes).astype(np.min_scalar_type(classes))
        times = [ours_time(partial(vectorize, pixels, min_width=width)) for width in widths]
        table.row(f"{len(np.unique(pixels)):,}", *map(duration, times))


def _huge(source):
    table = Table("WorldCover's 1,296 MP to a GeoPackage", "`map_scale`", "time", "MiB")
    with tempfile.TemporaryDirectory() as folder:
        for scale in (50_000, 250_000, 1_000_000, 10_000_000):
            out = Path(folder) / "map.gpkg"
            command = RASTERPOLY, "vectorize", source, out, "--overwrite", "--map-scale", scale
            seconds, memory = process(*command, runs=2)
            table.row(f"1:{scale:,}", duration(seconds), f"{memory:.0f}")
