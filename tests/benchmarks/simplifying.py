"""The boundary and cleaning options, beside vectorizing with contourrs and then GEOS or GDAL."""

from functools import partial

import numpy as np
import shapely
from rasterio import features

from rasterpoly import vectorize
from tests.benchmarks.harness import Table, best_time, ours_time
from tests.benchmarks.inputs import rasters_in
from tests.benchmarks.peers import PEERS
from tests.common import blobs


def vertices(geometries):
    return shapely.get_num_coordinates(np.asarray(geometries)).sum()


def run(settings):
    samples = list(rasters_in(settings.rasters))
    peer_times = {
        sample.name: min(
            best_time(partial(PEERS[name], sample, sample.mask))
            for name in ("contourrs", "xarray-spatial")
        )
        for sample in samples
    }
    table = Table(
        "`simplify=1.5`",
        "raster",
        "rasterpoly",
        "fastest peer + `coverage_simplify`",
        "ratio",
        "cost over plain",
        '`"lossless"` over plain',
    )
    for sample in samples:
        coverage = sample.vectorize().geometry.to_numpy()  # the peers' own is not a valid coverage
        theirs = best_time(
            partial(shapely.coverage_simplify, coverage, 1.5 * abs(sample.transform.a))
        )
        plain, ours, lossless = (
            ours_time(partial(sample.vectorize, simplify=t)) for t in (0, 1.5, "lossless")
        )
        table.compare(
            [sample.name],
            ours,
            peer_times[sample.name] + theirs,
            after=[f"{ours / plain:.1f}×", f"{lossless / plain:.1f}×"],
        )
    table.mean()

    table = Table("`min_area=10`", "raster", "rasterpoly", "`sieve` + fastest peer", "ratio")
    for sample in samples:
        sieve = partial(features.sieve, sample.pixels, 10, mask=sample.mask)
        sieved = sample._replace(pixels=sieve())
        after = min(
            best_time(partial(PEERS[name], sieved, sample.mask))
            for name in ("contourrs", "xarray-spatial")
        )
        table.compare(
            [sample.name],
            ours_time(partial(sample.vectorize, min_area=10)),
            best_time(sieve) + after,
        )
    table.mean()

    tolerances = (0.5, 1, 1.5, 3, 10)
    table = Table(
        "Vertices kept on masks, over `shapely.simplify`'s",
        "mask",
        *(f"t = {t}" for t in tolerances),
        '`"lossless"` over traced',
    )
    masks = {
        sample.name: sample.pixels > 0 for sample in samples if len(np.unique(sample.pixels)) == 2
    }
    masks |= {
        f"blobs, σ = {sigma}": blobs(np.random.default_rng(7), (1000, 1000), sigma=sigma) > 0
        for sigma in (3, 6, 12)
    }
    for name, mask in masks.items():
        traced = vectorize(mask).geometry
        ratios = [
            vertices(vectorize(mask, simplify=t).geometry) / vertices(traced.simplify(t))
            for t in tolerances
        ]
        ratios.append(vertices(vectorize(mask, simplify="lossless").geometry) / vertices(traced))
        table.row(name, *(f"{ratio:.2f}" for ratio in ratios))
