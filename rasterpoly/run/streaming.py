"""Vectorizing rasters larger than memory, on one machine."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from functools import partial
from threading import Event
from typing import Any

from geopandas import GeoDataFrame

from rasterpoly.adapters import frames
from rasterpoly.limits import require_memory
from rasterpoly.options import Options
from rasterpoly.pipeline.clean.passes import Ruling, Survey, rule_on, survey
from rasterpoly.pipeline.engine import extract, join, judge, rest_of, settle, share_out
from rasterpoly.pipeline.regions import Regions, dissolved, no_regions
from rasterpoly.pipeline.sheet import Sheet
from rasterpoly.run.job import Job, prepare
from rasterpoly.run.progress import with_progress
from rasterpoly.threads import ordered_map

# A join goes over all that is still open. Waiting until there is this share of new work beside it
# keeps the total time linear when one region spans the raster.
_JOIN_SHARE = 0.25
_NODES_PER_BATCH, _MOST_BATCHES = 2**20, 8  # large regions that end together come apart


def iter_vectorize(
    source: Any, *, window: int | None = None, **options: Any
) -> Iterator[GeoDataFrame]:
    """Yield the polygons of `vectorize` in batches, as they are finished.

    `window` is the number of rows to read at a time, and the other options are `vectorize`'s.
    There is always at least one batch. Memory follows the raster's width and the boundaries that
    are still open; only `dissolve` holds the whole result.

    Examples
    --------
    >>> sum(len(batch) for batch in iter_vectorize([[1, 2], [1, 3]], window=1))
    3
    """
    checked = Options(**options)
    return stream_frames(prepare(source, checked, window, streamed=True), checked)


def frame_from(polygons: Regions, job: Job) -> GeoDataFrame:
    return frames.collect([polygons], job.raster)


def stream_frames(job: Job, options: Options) -> Iterator[GeoDataFrame]:
    batches = stream_polygons(job, options.progress, Event())
    if options.dissolve:
        yield frames.collect([dissolved(batches)], job.raster)
    else:
        yield from (frame_from(polygons, job) for polygons in batches)


def stream_polygons(job: Job, progress: bool, abandoned: Event) -> Iterator[Regions]:
    """Batches that are not empty, or one that is."""
    found = False
    for polygons in _settle_in_turn(job, progress, abandoned):
        if len(polygons.keys):
            found = True
            yield polygons
        del polygons  # it may be large, and the next may be too
    if not found:
        yield no_regions()


def _settle_in_turn(job: Job, progress: bool, abandoned: Event) -> Iterator[Regions]:
    plan, count = job.plan, len(job.windows)
    rulings: list[list[Ruling]] = [[] for _ in job.windows]

    def sheet_of(number: int) -> Sheet:
        if abandoned.is_set():
            raise CancelledError
        return job.clean(job.trace(job.windows[number]), rulings[number])

    def each_window(work: Any, label: str) -> Any:
        results = ordered_map(work, range(count), job.threads, ahead=job.threads)
        return with_progress(results, count, label, progress)

    def survey_of(step: Any, number: int) -> Survey:
        return survey(step, sheet_of(number))

    for step in plan.cleaning if count else ():
        surveys = list(each_window(partial(survey_of, step), "survey"))
        for earlier, ruling in zip(rulings, rule_on(step, surveys), strict=True):
            earlier.append(ruling)
        del surveys

    rests: list[Sheet] = []
    for polygons, rest in each_window(lambda number: settle(sheet_of(number), plan), "vectorize"):
        yield polygons
        if rest is None:
            continue
        rests.append(rest)
        new_nodes = sum(len(sheet.nodes) for sheet in rests[1:])
        if rest.bottom == plan.height or new_nodes >= _JOIN_SHARE * len(rests[0].nodes):
            size = sum(sheet.nodes.nbytes for sheet in rests)
            require_memory(
                size, "a region that is still open", "leave it out with nodata or values"
            )
            joined, rests = join(rests, plan, in_place=True), []
            verdict = judge(joined, plan)
            shares = min(len(joined.nodes) // _NODES_PER_BATCH, _MOST_BATCHES)
            for wanted in share_out(joined, verdict.finished, shares):
                yield extract(verdict.sheet, plan, wanted)
            rest = rest_of(verdict, plan)
            rests = [] if rest is None else [rest]
