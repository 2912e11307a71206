"""Every size, dtype, source and option, on inputs that nothing was tuned on.

The peer is contourrs, the fastest of the three wherever it applies, after whatever NumPy or
rasterio step gives it the same job.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import rioxarray
from PIL import Image

from rasterpoly import iter_vectorize, vectorize
from tests.benchmarks.harness import Table, best_time, duration, extra_memory, ours_time
from tests.benchmarks.inputs import Sample
from tests.benchmarks.peers import PEERS
from tests.common import blobs, nested_rings, save_raster


def peer(pixels, mask=None, connectivity=4):
    pixels = np.ascontiguousarray(pixels)
    name = "xarray-spatial" if pixels.dtype in ("i1", "i8", "u8") else "contourrs"
    return PEERS[name](
        Sample("", pixels.view("u1") if pixels.dtype == bool else pixels), mask, connectivity
    )


def run(settings):
    rng = np.random.default_rng(11)
    usual = blobs(rng, (2000, 2000), 6, 5)
    table = Table(
        "Sizes and shapes",
        "input",
        "rasterpoly",
        "peer",
        "ratio",
        "MiB beyond input and result",
        "allowed",
    )
    tall, comb = np.tile(usual, (10, 1)), np.ones((2000, 2001), bool)
    comb[1:, 1::2] = False
    for name, pixels in {
        "8 × 8": usual[:8, :8],
        "blobs, 4 MP": usual,
        "blobs, 40 MP": tall,
        "one value": np.ones((4000, 4000), "u1"),
        "one row": usual.reshape(1, -1),
        "one column": usual.reshape(-1, 1),
        "upright stripes": np.tile(np.arange(4000, dtype="u1") % 7, (2000, 1)),
        "nested rings": nested_rings(1000),
        "comb": comb.view("u1"),
        "checkerboard": (np.indices((700, 700)).sum(axis=0) % 2).astype("u1"),
        "one region, full of holes": np.where(rng.random((3000, 3000)) < 0.02, 0, 1).astype(bool),
    }.items():
        ours, mask = partial(vectorize, pixels), pixels if pixels.dtype == bool else None
        allowed = (pixels.nbytes + 48 * ours().count_coordinates().sum()) / 2**20
        memory = [f"{extra_memory(ours, beyond_result=True):.0f}", f"{allowed:.0f}"]
        table.compare(
            [name],
            ours_time(ours, budget=0.4),
            best_time(partial(peer, pixels, mask), 0.4),
            after=memory,
        )

    table = Table(
        "Types, sources and options, 4 MP of blobs", "case", "rasterpoly", "peer", "ratio"
    )

    def compare(name, ours, theirs):
        table.compare([name], ours_time(ours, budget=0.3), best_time(theirs, 0.3))

    for dtype in ("i1", "u2", "i4", "i8", "f4", "f8"):
        compare(
            np.dtype(dtype).name,
            partial(vectorize, usual.astype(dtype)),
            partial(peer, usual.astype(dtype)),
        )
    kept, field, colours = (
        usual > 0,
        usual + rng.random(usual.shape, "f4"),
        np.dstack([usual, usual // 2, usual // 3]),
    )
    columnwise, masked, image = (
        np.asfortranarray(usual),
        np.ma.array(usual, mask=~kept),
        Image.fromarray(usual),
    )
    compare("bool", partial(vectorize, kept), partial(peer, kept, kept))
    compare("Fortran order", partial(vectorize, columnwise), partial(peer, columnwise))
    compare("masked array", partial(vectorize, masked), partial(peer, usual, kept))
    compare("Pillow image", partial(vectorize, image), lambda: peer(np.asarray(image)))
    with tempfile.TemporaryDirectory() as folder:
        path = save_raster(Path(folder, "in.tif"), usual, tiled=True, compress="deflate")
        array = rioxarray.open_rasterio(path).load()
        compare("path", partial(vectorize, path), lambda: peer(rasterio.open(path).read(1)))
        compare(
            "`iter_vectorize`",
            lambda: pd.concat(iter_vectorize(path)),
            lambda: peer(rasterio.open(path).read(1)),
        )
        compare("DataArray", partial(vectorize, array), partial(peer, usual))
    compare(
        "`values`",
        partial(vectorize, usual, values=[1, 4]),
        lambda: peer(usual, (usual == 1) | (usual == 4)),
    )
    compare("`threshold`", partial(vectorize, field, threshold=3), lambda: peer(*[field > 3] * 2))
    compare(
        "`bins`",
        partial(vectorize, field, bins=[2, 4]),
        lambda: peer(np.digitize(field, [2, 4]).astype("u1")),
    )
    compare(
        '`band="rgb"`',
        partial(vectorize, colours, band="rgb"),
        lambda: peer(colours @ np.array([65536, 256, 1], "i4")),
    )
    compare(
        "`connectivity=8`", partial(vectorize, usual, connectivity=8), partial(peer, usual, None, 8)
    )
    compare(
        "`dissolve`",
        partial(vectorize, usual, dissolve=True),
        lambda: peer(usual).dissolve("value", method="coverage"),
    )

    table = Table("Options with no peer, 4 MP of blobs", "option", "rasterpoly", "cost over plain")
    plain = ours_time(partial(vectorize, usual, nodata=0))
    for options in (
        {"fill_holes": True},
        {"simplify": 1, "min_turn": 20},
        {"simplify": 1, "smooth": 2},
        {"threads": 1},
    ):
        seconds = ours_time(partial(vectorize, usual, nodata=0, **options))
        table.row(
            ", ".join(f"`{name}={value}`" for name, value in options.items()),
            duration(seconds),
            f"{seconds / plain:.1f}×",
        )
