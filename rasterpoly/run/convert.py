"""Vectorizing straight to a file."""

from collections.abc import Iterable, Iterator
from functools import partial
from threading import Event
from typing import Any

from rasterpoly.adapters.wkb import to_table
from rasterpoly.export.collisions import check_apart
from rasterpoly.export.files import Output
from rasterpoly.export.staging import PathLike
from rasterpoly.export.tables import Features
from rasterpoly.options import Options
from rasterpoly.pipeline.regions import no_regions
from rasterpoly.run.job import Job, prepare
from rasterpoly.run.streaming import frame_from, stream_frames, stream_polygons
from rasterpoly.threads import in_background


def convert(
    source: Any,
    path: PathLike,
    *,
    overwrite: bool = False,
    window: int | None = None,
    precision: int | None = None,
    rfc7946: bool = True,
    **options: Any,
) -> int:
    """Vectorize straight to a file, in the memory that `iter_vectorize` needs.

    Takes the options of `vectorize` and of `write`. Returns the number of rows written.
    """
    checked = Options(**options)
    check_apart([path], [source, checked.mask])
    output = Output(path, overwrite, precision, rfc7946, checked.threads)
    job = prepare(source, checked, window, streamed=True)
    return write_job(job, checked, output)


def write_job(job: Job, options: Options, output: Output) -> int:
    """Stream the polygons in whichever form the format takes; only that one is ever started."""
    sizes: list[int] = []

    def counted(batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            sizes.append(len(batch))
            yield batch

    def tables() -> Iterator[Any]:
        abandoned = Event()
        batches = stream_polygons(job, options.progress, abandoned)
        made = map(partial(to_table, raster=job.raster), batches)
        yield from counted(in_background(made, abandoned) if job.threads > 1 else made)

    model = frame_from(no_regions(), job)
    output.write(
        Features(
            model,
            counted(stream_frames(job, options)),
            geometry_kinds(options),
            None if options.dissolve else tables(),
        )
    )
    return sum(sizes)


def geometry_kinds(options: Options) -> list[str]:
    may_have_parts = options.dissolve or options.connectivity == 8
    return ["MultiPolygon", "Polygon"] if may_have_parts else ["Polygon"]
