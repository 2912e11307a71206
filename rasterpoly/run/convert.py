"""Vectorizing straight to a file."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import starmap
from threading import Event
from typing import Any

from rasterpoly.adapters.rasters.raster import Raster
from rasterpoly.adapters.results.columns import Coded
from rasterpoly.adapters.tables.columns import Column
from rasterpoly.core.jit import Array
from rasterpoly.core.options import Options, PathLike
from rasterpoly.core.threads import in_background
from rasterpoly.export.batches import Batch, Features
from rasterpoly.export.files import Output
from rasterpoly.export.targets import check_files
from rasterpoly.pipeline.regions import Regions, no_regions
from rasterpoly.run.job import Job, prepare_each
from rasterpoly.run.streaming import stream_each, stream_rows


def convert(
    source: Any,
    path: PathLike,
    *,
    overwrite: bool = False,
    window: int | None = None,
    precision: int | None = None,
    rfc7946: bool = True,
    to_crs: Any = None,
    layer: str | None = None,
    preview: PathLike | None = None,
    **options: Any,
) -> int:
    """Vectorize straight to a file, in the memory that `iter_vectorize` needs.

    Parameters
    ----------
    source
        Any source of `vectorize`.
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
    to_crs, layer
        The CRS to reproject to, and the layer's name, as in `write`.
    preview
        A .png, .svg or .pdf file to draw the result in. The whole result is then held in memory.
    **options
        Those of `vectorize`.

    Returns
    -------
    int
        The number of rows written. They are in the order in which their regions were finished.
    """
    checked = Options(**options)
    check_files([source, checked.mask, checked.legend], path, preview, overwrite)
    output = Output(path, overwrite, precision, rfc7946, checked.threads, to_crs, layer)
    jobs = prepare_each(source, checked, window, streamed=True)
    kinds = ["MultiPolygon", "Polygon"] if checked.may_have_parts else ["Polygon"]
    if preview is None:
        return _write_stream(jobs, checked.progress, output, kinds)

    from rasterpoly.adapters.results.frames import collect, stacked
    from rasterpoly.export import picture

    frame = stacked([collect(stream_rows(job, checked.progress), job.raster) for job in jobs])
    output.write_frame(frame, kinds=kinds)
    raster = jobs[0].raster
    placed = None if raster.transform.is_identity else raster.transform
    shown = replace(raster.source, transform=placed, crs=raster.crs, chosen=raster.view.bands[0])
    picture.preview(frame, preview, source=shown, overwrite=overwrite)
    return len(frame)


def _write_stream(jobs: list[Job], progress: bool, output: Output, kinds: list[str]) -> int:
    """Write the rows while the next are traced, and return their number."""
    count = 0

    def batch_of(rows: Regions, raster: Raster) -> Batch:
        nonlocal count
        count += len(rows.keys)
        columns = {name: _for_files(each) for name, each in raster.columns_of(rows).items()}
        return Batch(columns, rows.geometry)

    def batches() -> Generator[Batch]:
        abandoned = Event()
        run = partial(stream_rows, abandoned=abandoned)
        made = starmap(batch_of, stream_each(jobs, progress, run))
        yield from in_background(made, abandoned) if jobs[0].threads > 1 else made

    with closing(batches()) as stream:
        first = jobs[0].raster
        output.write(Features(batch_of(no_regions(), first), stream, first.crs, kinds))
    return count


def _for_files(column: Array | Coded) -> Column:
    if not isinstance(column, Coded):
        return column
    from rasterpoly.adapters.results.arrow import from_column  # plain GeoJSON does without Arrow

    return from_column(column)
