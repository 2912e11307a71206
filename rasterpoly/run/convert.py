"""Vectorizing straight to a file."""

import os
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import starmap
from threading import Event
from typing import Unpack

from rasterpoly.adapters.rasters.raster import Raster
from rasterpoly.adapters.rasters.sources import RasterSource
from rasterpoly.adapters.results.columns import Coded
from rasterpoly.adapters.tables.columns import Column
from rasterpoly.core.jit import Array
from rasterpoly.core.options import Options, PathLike
from rasterpoly.core.signatures import options_for, public
from rasterpoly.core.threads import in_background
from rasterpoly.export.batches import Batch, Features
from rasterpoly.export.output import ConvertOptions, Output
from rasterpoly.pipeline.regions import Regions, no_regions
from rasterpoly.run.job import prepare_each
from rasterpoly.run.streaming import stream_each, stream_rows


@public(Options, Output)
def convert(
    source: RasterSource,
    path: PathLike,
    *,
    window: int | None = None,
    layer: str | None = None,
    **options: Unpack[ConvertOptions],
) -> int:
    """Vectorize straight to a file, in the memory that `iter_vectorize` needs.

    Parameters
    ----------
    source
        Any source of `vectorize`.
    path
        The file to write, whole or not at all. Its suffix chooses the format, as in `write`.
    window
        The number of rows of pixels to read at a time. By default it suits the source's blocks.
    layer, **options
        Those of `vectorize` and `write`. An output that is one of the inputs is refused.

    Returns
    -------
    int
        The number of rows written. They are in the order in which their regions were finished.
    """
    checked = Options(**options_for(Options, options))
    output = Output.of(os.fspath(path), options, [source], layer)
    jobs = prepare_each(source, checked, window, streamed=True)
    first, count, in_first_band = jobs[0].raster, 0, 0

    def batch_of(rows: Regions, raster: Raster) -> Batch:
        nonlocal count, in_first_band
        count += len(rows.keys)
        in_first_band = count if raster is first else in_first_band
        columns = {name: _for_files(each) for name, each in raster.columns_of(rows).items()}
        return Batch(columns, rows.geometry)

    def batches() -> Generator[Batch]:
        """The rows are written while the next are traced."""
        abandoned = Event()
        run = partial(stream_rows, abandoned=abandoned)
        made = starmap(batch_of, stream_each(jobs, checked.progress, run))
        yield from in_background(made, abandoned) if jobs[0].threads > 1 else made

    kinds = ["MultiPolygon", "Polygon"] if checked.may_have_parts else ["Polygon"]
    placed = None if first.transform.is_identity else first.transform
    backdrop = replace(first.source, transform=placed, crs=first.crs, chosen=first.view.bands[0])
    backdrop = backdrop if checked.keeps_values else backdrop.without_legend()
    with closing(batches()) as stream:
        features = Features(batch_of(no_regions(), first), stream, first.crs, kinds)
        kept = output.write_stream(features)
    if kept is not None:  # several bands would only hide one another
        output.draw(kept[:in_first_band], backdrop)
    return count


def _for_files(column: Array | Coded) -> Column:
    if not isinstance(column, Coded):
        return column
    from rasterpoly.adapters.results.arrow import from_column  # plain GeoJSON does without Arrow

    return from_column(column)
