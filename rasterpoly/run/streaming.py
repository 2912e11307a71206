"""Vectorizing rasters larger than memory, on one machine."""

from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from threading import Event
from typing import Any

from geopandas import GeoDataFrame

from rasterpoly.adapters import frames
from rasterpoly.adapters.wkb import to_table
from rasterpoly.export.collisions import check_apart
from rasterpoly.export.files import Output
from rasterpoly.export.staging import PathLike
from rasterpoly.export.tables import Features
from rasterpoly.limits import require_memory
from rasterpoly.options import Options
from rasterpoly.pipeline.clean.passes import Ruling, Survey, rule_on, survey
from rasterpoly.pipeline.engine import extract, join, judge, rest_of, settle, share_out
from rasterpoly.pipeline.regions import Regions, dissolved, no_regions
from rasterpoly.pipeline.sheet import Sheet
from rasterpoly.run.job import Job, prepare
from rasterpoly.run.progress import with_progress
from rasterpoly.threads import in_background, ordered_map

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
