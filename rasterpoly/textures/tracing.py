"""From an array to its parts' polygons by the pipeline, and back by the crossing test."""

import numpy as np

from rasterpoly.core import flat
from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.core.limits import while_they_fit
from rasterpoly.core.options import Options
from rasterpoly.crossing import scanline
from rasterpoly.pipeline.regions import concatenated
from rasterpoly.run.in_memory import run_in_memory
from rasterpoly.run.job import prepare
from rasterpoly.run.planning import Variant

_BYTES_PER_VERTEX = 64  # flat, and at the end in GEOS as well


def trace(levels: Array, options: Options, enclose: bool) -> tuple[Flat, Array]:
    """A Polygon for each part, in scan order, and their numbers of pixels."""
    job = prepare(levels, options, variant=Variant(by_region=False, enclose=enclose))
    batches = list(while_they_fit(run_in_memory(job), _BYTES_PER_VERTEX))
    if len(batches) == 1:
        return batches[0].geometry, batches[0].pixels
    rows = concatenated(batches)
    order = np.argsort(rows.firsts)
    return flat.take(rows.geometry, order), rows.pixels[order]


def burn(traced: Flat, shape: tuple[int, ...]) -> Array:
    """The pixels whose centres are inside."""
    window = scanline.Window(0, shape[0], 0, shape[1])
    return scanline.centres_inside(scanline.zones_of(traced), window)
