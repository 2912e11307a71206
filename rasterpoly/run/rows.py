"""A job's result as a stream of rows, for files and for Arrow."""

from collections.abc import Iterator
from threading import Event

from rasterpoly.jit import Array
from rasterpoly.options import Options
from rasterpoly.pipeline.regions import Regions
from rasterpoly.run import streaming
from rasterpoly.run.job import Job


def stream_rows(job: Job, options: Options, abandoned: Event | None = None) -> Iterator[Regions]:
    """At least one batch. Setting `abandoned` makes a long step give up."""
    return streaming.stream_polygons(job, options.progress, abandoned or Event())


def columns_of(rows: Regions, job: Job) -> dict[str, Array]:
    return {"value": job.raster.values_of(rows.keys), "pixels": rows.pixels}


def may_have_parts(options: Options) -> bool:
    return bool(options.dissolve) or options.connectivity == 8
