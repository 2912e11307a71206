"""A label image through the pipeline, so that labels which touch share their borders."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.core.options import InstanceOptions
from rasterpoly.pipeline.regions import concatenated, grouped
from rasterpoly.run.in_memory import run_in_memory
from rasterpoly.run.job import prepare


class Labelled(NamedTuple):
    labels: Array
    geometry: Flat
    pixels: Array
    crs: Any


def trace_labels(image: Any, options: InstanceOptions) -> Labelled:
    """A row for each label, rising."""
    if options.threshold is None:  # a file's own nodata is background too
        is_plain = isinstance(image, np.ndarray)
        options = replace(options, nodata=0) if is_plain else replace(options, mask=image)
    job = prepare(image, options)
    rows = concatenated(run_in_memory(job))
    labels = job.raster.values_of(rows.keys)
    if labels.dtype.kind == "f" and (labels % 1 != 0).any():
        raise ValueError(
            f"{job.raster.source.name} holds {labels[labels % 1 != 0][0]}, which is no label; "
            "pass threshold to make a mask of it"
        )
    rows = grouped(rows, np.searchsorted(np.sort(labels), labels))
    labels = job.raster.values_of(rows.keys)
    labels = labels if labels.dtype == np.uint64 else labels.astype(np.int64)
    return Labelled(labels, rows.geometry, rows.pixels, job.raster.crs)
