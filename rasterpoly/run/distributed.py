"""The scheduler for Dask: every task is lazy, and rests are joined in a tree."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import numpy as np

from rasterpoly.adapters.rasters.band_view import BandView
from rasterpoly.adapters.rasters.several_bands import View
from rasterpoly.adapters.rasters.sources import RasterSource
from rasterpoly.adapters.rasters.sources.arrays import ArrayReader
from rasterpoly.adapters.results import frames
from rasterpoly.core.jit import Array
from rasterpoly.core.options import Options, VectorizeOptions
from rasterpoly.core.signatures import public
from rasterpoly.core.threads import Item, Result
from rasterpoly.pipeline.engine import Plan, Settled, join, settle
from rasterpoly.pipeline.regions import Regions, dissolved, no_regions
from rasterpoly.pipeline.sheet import Sheet
from rasterpoly.run.job import Job, RowRange, prepare_each
from rasterpoly.run.recipe import Rule, Rulings, Strip, Task, follow_recipe

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

try:
    import dask.array
    import dask.dataframe
    import dask_geopandas  # also teaches Dask to hold GeoDataFrames
    from dask import delayed
except ImportError as error:
    _MISSING: ImportError | None = error
else:
    _MISSING = None

SomeView = TypeVar("SomeView", BandView, View)
_FAN_IN = 8  # sheets to a join


@public(Options, threads=1)
def vectorize_dask(
    source: RasterSource, *, window: int | None = None, **options: Unpack[VectorizeOptions]
) -> "dask_geopandas.GeoDataFrame":
    """The polygons of `vectorize`, as a lazy dask-geopandas frame. Needs the `dask` extra.

    Each task reads one window. Only the boundaries of regions that reach a window's edge go on to
    other tasks, which join them in a tree.

    Parameters
    ----------
    source
        A path that every worker can read, a Dask array, or a chunked DataArray.
    window
        The number of full-width rows in a task. By default it is a whole number of the source's
        blocks or chunks, of about 4 megapixels or more.
    **options
        Those of `vectorize`. `threads` is 1 unless given, since Dask runs the tasks side by side.
        `dissolve` gathers the whole result in one task.

    Returns
    -------
    dask_geopandas.GeoDataFrame
        The rows of `vectorize` in any order, with a partition for each window and each join.
    """
    if _MISSING is not None:
        raise ImportError(
            "vectorize_dask needs the dask extra: pip install '.[dask]'"
        ) from _MISSING
    jobs = prepare_each(source, Options(**options), window, streamed=True)
    parts = [part for job in jobs for part in _partitions(job)]
    meta = _frame(no_regions(), jobs[0])
    return dask.dataframe.from_delayed(parts, meta=meta, verify_meta=False)


def _partitions(job: Job) -> list[Any]:
    scheduler = _Graph(job)
    batches = list(follow_recipe(job, scheduler)) if job.windows else [delayed(no_regions)()]
    if job.dissolve:
        batches = [delayed(dissolved)(batches)]
    return [delayed(_frame)(batch, scheduler.shipped) for batch in batches]


class _Graph:
    def __init__(self, job: Job) -> None:
        self.job, self.views = job, (job.raster.view, job.raster.mask)
        # One copy of the job goes to the cluster. Dask arrays stay out, and become dependencies.
        readers = [
            None if _lazy_array(view) is None else _WindowOfArray(None, 0, 0, 0)
            for view in self.views
        ]
        self.shipped = delayed(replace(_with_readers(job, *readers), windows=[]), traverse=False)

    def strips(self) -> list[Strip]:
        blocks = [_blocks(view, self.job) for view in self.views]
        return [
            delayed(_strip)(self.shipped, *given)
            for given in zip(self.job.windows, *blocks, strict=True)
        ]

    def survey(self, task: Task[Result], work: list[tuple[Strip, Rulings]]) -> list[Result]:
        return [delayed(task)(*each) for each in work]

    def rule(self, task: Rule[Item, Result], surveys: list[Item]) -> list[Result]:
        return list(delayed(task, nout=len(surveys))(surveys))

    def settle(self, task: Task[Settled], work: list[tuple[Strip, Rulings]]) -> list[Regions]:
        level = [delayed(task)(*each) for each in work]
        batches = [each[0][0] for each in level]  # one share each
        while len(level) > 1:
            rests = [each[1] for each in level]
            level = [
                delayed(_settle_rests)(self.shipped.plan, rests[at : at + _FAN_IN])
                for at in range(0, len(rests), _FAN_IN)
            ]
            batches += [each[0][0] for each in level]
        return batches


@dataclass(frozen=True)
class _WindowOfArray:
    """A reader for the one window of a Dask array that a task was given."""

    layers: Array | None
    band: int  # the source's numbers for the first band, row and column
    top: int
    left: int

    def read(
        self, bands: tuple[int, ...], top: int, bottom: int, columns: slice
    ) -> tuple[Array, Array | None]:
        if columns.start is not None:
            columns = slice(columns.start - self.left, columns.stop - self.left)
        own = tuple(band - self.band for band in bands)
        return ArrayReader(self.layers).read(own, top - self.top, bottom - self.top, columns)


def _bands_read(view: View) -> slice:
    if view.source.alpha is not None or view.source.colour_key is not None:
        return slice(0, None)
    return slice(view.bands[0], view.bands[-1] + 1)


def _lazy_array(view: View | None) -> "dask.array.Array | None":
    array = None if view is None else getattr(view.source.reader, "layers", None)
    return array if getattr(array, "chunks", None) else None


def _blocks(view: View | None, job: Job) -> list[Array | None]:
    """The rows that each window reads from a Dask array. Other sources are read by the task."""
    array = _lazy_array(view)
    if view is None or array is None:
        return [None] * len(job.windows)
    rows, columns = job.raster.rows, job.raster.columns
    array = array[_bands_read(view), rows.start : rows.stop, columns.start : columns.stop]
    array = array.rechunk((-1, tuple(bottom - top for top, bottom in job.windows), -1))
    blocks, tops = array.to_delayed().ravel(), [top for top, _ in job.windows]
    return [_rows_from(blocks, tops, *job.rows_read(window)) for window in job.windows]


def _rows_from(blocks: Array, tops: list[int], top: int, bottom: int) -> Array:
    """Only the margin of a neighbouring block travels to the worker that needs it."""
    first, stop = bisect_right(tops, top) - 1, bisect_left(tops, bottom)
    if stop - first == 1:
        return blocks[first]
    pieces = [
        blocks[at][:, max(top - tops[at], 0) : bottom - tops[at]] for at in range(first, stop)
    ]
    return delayed(_stacked)(pieces)


def _stacked(pieces: list[Array]) -> Array:
    arrays = np.ma if any(map(np.ma.isMaskedArray, pieces)) else np
    return arrays.concatenate(pieces, axis=1)


def _with_readers(job: Job, pixels: _WindowOfArray | None, mask: _WindowOfArray | None) -> Job:
    def swapped(view: SomeView, reader: _WindowOfArray) -> SomeView:
        return replace(view, source=replace(view.source, reader=reader, axes=(), names=()))

    raster = job.raster
    if pixels is not None:
        raster = replace(raster, view=swapped(raster.view, pixels))
    if mask is not None and raster.mask is not None:
        raster = replace(raster, mask=swapped(raster.mask, mask))
    return replace(job, raster=raster)


def _strip(job: Job, window: RowRange, pixels: Array | None, mask: Array | None) -> Strip:
    raster = job.raster
    corner = raster.rows.start + job.rows_read(window)[0], raster.columns.start
    readers = [
        None
        if block is None or view is None
        else _WindowOfArray(block, _bands_read(view).start, *corner)
        for block, view in ((pixels, raster.view), (mask, raster.mask))
    ]
    return Strip(_with_readers(job, *readers), window)


def _settle_rests(plan: Plan, rests: list[Sheet]) -> Settled:
    return settle(join(rests, plan), plan)


def _frame(batch: Regions, job: Job) -> "GeoDataFrame":
    return frames.collect([batch], job.raster)
