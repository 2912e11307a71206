"""Vectorizing straight to a file."""

from collections.abc import Generator
from contextlib import closing
from threading import Event
from typing import Any

from rasterpoly.export.batches import Batch, Features
from rasterpoly.export.collisions import check_apart
from rasterpoly.export.files import Output
from rasterpoly.export.staging import PathLike
from rasterpoly.options import Options
from rasterpoly.pipeline.regions import Regions, no_regions
from rasterpoly.run.job import Job, prepare
from rasterpoly.run.rows import columns_of, may_have_parts
from rasterpoly.run.streaming import stream_rows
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

    Parameters
    ----------
    source
        A path, an open rasterio dataset or band, an array, a DataArray or a Pillow image.
    path
        The file to write, whole or not at all. Its suffix chooses the format, as in `write`.
    overwrite
        Replace a file that exists, unless it is one of the inputs.
    window
        The number of rows of pixels to read at a time. By default it suits the source's blocks.
    precision
        For GeoJSON: decimals to round coordinates to.
    rfc7946
        For GeoJSON: False keeps the raster's CRS in place of longitude and latitude.
    **options
        Those of `vectorize`.

    Returns
    -------
    int
        The number of rows written. They are in the order in which their regions were finished.
    """
    checked = Options(**options)
    check_apart([path], [source, checked.mask])
    output = Output(path, overwrite, precision, rfc7946, checked.threads)
    job = prepare(source, checked, window, streamed=True)
    return write_job(job, checked, output)


def write_job(job: Job, options: Options, output: Output) -> int:
    """Write the rows while the next are traced, and return their number."""
    count = 0

    def batch_of(rows: Regions) -> Batch:
        nonlocal count
        count += len(rows.keys)
        return Batch(dict(columns_of(rows, job)), rows.geometry)

    def batches() -> Generator[Batch]:
        abandoned = Event()
        made = map(batch_of, stream_rows(job, options.progress, abandoned))
        yield from in_background(made, abandoned) if job.threads > 1 else made

    with closing(batches()) as stream:
        model = batch_of(no_regions())
        output.write(Features(model, stream, job.raster.crs, geometry_kinds(options)))
    return count


def geometry_kinds(options: Options) -> list[str]:
    return ["MultiPolygon", "Polygon"] if may_have_parts(options) else ["Polygon"]
