"""From an array to its parts' polygons by the pipeline, and back by the crossing test."""

import numpy as np

from rasterpoly import flat
from rasterpoly.crossing.index import Index
from rasterpoly.flat import Flat
from rasterpoly.jit import Array, frozen
from rasterpoly.limits import while_they_fit
from rasterpoly.options import EnclosingOptions, Options, OutlineOptions
from rasterpoly.run.in_memory import run_in_memory
from rasterpoly.run.job import prepare

_BYTES_PER_VERTEX = 64  # flat, and at the end in GEOS as well


def trace(levels: Array, options: Options, enclose: bool) -> tuple[Flat, Array]:
    """A Polygon for each part, in scan order, and their numbers of pixels."""
    job = prepare(levels, (EnclosingOptions if enclose else OutlineOptions)(**vars(options)))
    batches = list(while_they_fit(run_in_memory(job), _BYTES_PER_VERTEX))
    if len(batches) == 1:
        return batches[0].geometry, batches[0].pixels
    order = np.argsort(np.concatenate([each.firsts for each in batches]))
    shapes = flat.concatenate([each.geometry for each in batches])
    return flat.take(shapes, order), np.concatenate([each.pixels for each in batches])[order]


def burn(traced: Flat, shape: tuple[int, ...]) -> Array:
    """The pixels inside polygons that follow pixels' edges, so that no centre is on a boundary."""
    xs, ys = np.meshgrid(np.arange(shape[1]) + 0.5, np.arange(shape[0]) + 0.5)
    found = Index(traced, xs.size).first_match(frozen(xs.ravel()), frozen(ys.ravel()), None)
    return found.reshape(shape) >= 0
