"""The scheduler for rasters larger than memory: windows in turn, and joins as they come."""

import mmap
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from threading import Event
from typing import TYPE_CHECKING, Unpack

import numpy as np

from rasterpoly.adapters.rasters.raster import Raster
from rasterpoly.adapters.rasters.sources import RasterSource
from rasterpoly.core.jit import Array
from rasterpoly.core.limits import require_memory
from rasterpoly.core.options import Options, VectorizeOptions
from rasterpoly.core.progress import with_progress, with_progress_by_band
from rasterpoly.core.signatures import public
from rasterpoly.core.threads import Item, Result, drain, ordered_map
from rasterpoly.pipeline.engine import Plan, Settled, join, settle
from rasterpoly.pipeline.regions import Regions, dissolved, no_regions
from rasterpoly.pipeline.sheet import Sheet
from rasterpoly.run.job import Job, prepare_each
from rasterpoly.run.recipe import Rule, Rulings, Strip, Task, follow_recipe

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

# A join goes over all that is still open. Waiting until there is this share of new work beside it
# keeps the total time linear when one region spans the raster.
_JOIN_SHARE = 0.25
_NODES_PER_BATCH, _MOST_BATCHES = 2**20, 8  # large regions that end together come apart
_LEAST_MAPPED_BYTES = 2**16


@public(Options)
def iter_vectorize(
    source: RasterSource, *, window: int | None = None, **options: Unpack[VectorizeOptions]
) -> Iterator["GeoDataFrame"]:
    """Yield the polygons of `vectorize` in batches, as they are finished.

    Memory follows the raster's width and the boundaries that are still open.

    Parameters
    ----------
    source
        Any source of `vectorize`.
    window
        The number of full-width rows to read at a time. By default it is a whole number of the
        source's blocks, of about 4 megapixels or more in a large raster.
    **options
        Those of `vectorize`. Only `dissolve` holds the whole result, and yields it as one batch.

    Yields
    ------
    GeoDataFrame
        Some of the rows of `vectorize`. If there are none at all, there is one empty batch.

    Examples
    --------
    >>> sum(len(batch) for batch in iter_vectorize([[1, 2], [1, 3]], window=1))
    3
    """
    checked = Options(**options)
    jobs = prepare_each(source, checked, window, streamed=True)
    from rasterpoly.adapters.results.frames import (
        collect,  # streaming flat rows does without GeoPandas
    )

    batches = stream_each(jobs, checked.progress, stream_rows)
    return (collect([rows], raster) for rows, raster in batches)


def stream_each(
    jobs: list[Job], progress: bool, run: Callable[[Job, bool], Iterable[Regions]]
) -> Iterator[tuple[Regions, Raster]]:
    """One job after another: batches that are not empty, or one that is."""
    found = False
    for job, shows_windows in with_progress_by_band(jobs, progress):
        for batch in run(job, shows_windows):
            if len(batch.keys):
                found = True
                yield batch, job.raster
            del batch  # it may be large, and the next may be too
    if not found:
        yield no_regions(), jobs[0].raster


def stream_rows(job: Job, progress: bool, abandoned: Event | None = None) -> Iterable[Regions]:
    """The job's rows, in one batch or more. Setting `abandoned` stops it."""
    if not job.windows:
        return [no_regions()]
    batches = follow_recipe(job, _Stream(job, progress, abandoned or Event()))
    return [dissolved(batches)] if job.dissolve else batches


@dataclass
class _Stream:
    job: Job
    progress: bool
    abandoned: Event

    def strips(self) -> list[Strip]:
        return [Strip(self.job, window) for window in self.job.windows]

    def survey(self, task: Task[Result], work: list[tuple[Strip, Rulings]]) -> list[Result]:
        return list(self._in_turn(task, work, "survey"))

    def rule(self, task: Rule[Item, Result], surveys: list[Item]) -> list[Result]:
        return task(surveys)

    def settle(self, task: Task[Settled], work: list[tuple[Strip, Rulings]]) -> Iterator[Regions]:
        plan = self.job.plan
        rests: list[Sheet] = []
        for batches, rest in self._in_turn(task, work, "vectorize"):
            yield from drain(batches)
            if rest is None:
                continue
            rests.append(rest)
            new_nodes = sum(len(sheet.nodes) for sheet in rests[1:])
            if rest.bottom == plan.height or new_nodes >= _JOIN_SHARE * len(rests[0].nodes):
                yield from drain(_settle_rests(rests, plan))

    def _in_turn(
        self, task: Task[Result], work: list[tuple[Strip, Rulings]], label: str
    ) -> Iterable[Result]:
        def run(each: tuple[Strip, Rulings]) -> Result:
            if self.abandoned.is_set():
                raise CancelledError
            return task(*each)

        results = ordered_map(run, work, self.job.threads, ahead=self.job.threads)
        return with_progress(results, len(work), label, self.progress)


def _settle_rests(rests: list[Sheet], plan: Plan) -> list[Regions]:
    """Join the rests, and leave in the list only what still has to wait.

    The finished regions' nodes are freed on return, before anybody starts to write those regions.
    """
    size = sum(sheet.nbytes for sheet in rests)
    require_memory(size, "a region that is still open", "leave it out with nodata or values")
    joined = join(rests, plan, in_place=True)
    rests.clear()
    shares = min(len(joined.nodes) // _NODES_PER_BATCH, _MOST_BATCHES)
    batches, rest = settle(joined, plan, shares=shares)
    if rest is not None:
        parked = tuple(lot._replace(coords=_off_the_heap(lot.coords)) for lot in rest.parked)
        rests.append(rest._replace(parked=parked))
    return batches


def _off_the_heap(array: Array) -> Array:
    """The array in pages of its own, which go back to the system as soon as it is freed.

    On the heap, a lot that waits long would keep the freed memory round it from going back.
    """
    if array.nbytes < _LEAST_MAPPED_BYTES or isinstance(array.base, mmap.mmap):
        return array
    pages = mmap.mmap(-1, array.nbytes, access=mmap.ACCESS_COPY)
    moved: Array = np.ndarray(array.shape, array.dtype, pages)
    moved[:] = array
    return moved
