"""One raster's trip through the pipeline: the plan, the windows, and the work on each."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from rasterpoly.adapters.rasters.raster import Raster, open_rasters
from rasterpoly.core.checks import check_count
from rasterpoly.core.limits import require_memory
from rasterpoly.core.options import Options
from rasterpoly.core.threads import Item, Result, ordered_map, thread_count
from rasterpoly.pipeline.engine import Plan
from rasterpoly.pipeline.means import with_sums
from rasterpoly.pipeline.sheet import Sheet, Surface
from rasterpoly.pipeline.trace import Pixels, trace
from rasterpoly.run.planning import REGIONS, Variant, plan_for
from rasterpoly.run.window_size import window_rows

if TYPE_CHECKING:
    from rasterpoly.pipeline.vote.poll import Poll

RowRange = tuple[int, int]  # top and bottom row


@dataclass(frozen=True)
class SheetJob(ABC):
    """All that the recipe needs: a plan, some windows, and a way to trace each into a sheet."""

    plan: Plan
    windows: list[RowRange]
    threads: int
    dissolve: bool

    @abstractmethod
    def trace(self, window: RowRange) -> Sheet: ...

    def last_sheet(self, window: RowRange, make: Callable[["SheetJob"], Sheet]) -> Sheet:
        """The cleaned sheet that `make` traces from a job, with any sums that its rows need."""
        return make(self)

    def on_threads(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return ordered_map(work, items, self.threads)


@dataclass(frozen=True)
class Job(SheetJob):
    """The usual job, whose sheets are traced from a raster."""

    raster: Raster

    def rows_read(self, window: RowRange) -> RowRange:
        """A window's rows, with those round it that a vote or a surface needs."""
        top, bottom = window if self.plan.vote is None else self.plan.vote.rows_for(*window)
        return self.raster.first_row(top), bottom

    def poll(self, window: RowRange) -> "Poll":
        vote = self.plan.vote
        assert vote is not None
        pixels, _ = replace(self.raster, subpixel=False).read(*vote.rows_for(*window))
        return vote.poll(pixels, *window)

    def read(self, window: RowRange) -> tuple[Pixels, Surface | None]:
        """A window's pixels after any vote, and the surface that they were classed from."""
        vote = self.plan.vote
        if vote is None:
            return self.raster.read(*window)
        pixels, surface = self.raster.read(*vote.rows_for(*window))
        return vote.hold(pixels, *window), surface

    def trace(self, window: RowRange) -> Sheet:
        pixels, surface = self.read(window)
        sheet = trace(pixels, window[0], self.plan.diagonal)
        if surface is None:
            return sheet
        from rasterpoly.pipeline.simplify.subpixel import find_crossings

        return sheet._replace(crossings=find_crossings(surface, *window, self.plan.height))

    def last_sheet(self, window: RowRange, make: Callable[[SheetJob], Sheet]) -> Sheet:
        if "confidence" not in self.raster.table.extras:
            return make(self)
        raster = self.raster.holding(*self.rows_read(window))
        return with_sums(make(replace(self, raster=raster)), raster.read_scores(*window))


def prepare(
    source: Any, options: Options, window: int | None = None, variant: Variant = REGIONS
) -> Job:
    """Open a source, and plan the job for options that choose one band."""
    (raster,) = open_rasters(source, options)
    return _plan_job(raster, options, window, variant)


def prepare_each(
    source: Any, options: Options, window: int | None = None, streamed: bool = False
) -> list[Job]:
    """Open a source, and plan a job for each band that is asked for. No pixels are traced yet."""
    rasters = open_rasters(source, options, streamed)
    if options.protect:  # its keys follow each band's dtype and nodata
        return [_plan_job(raster, options, window, REGIONS) for raster in rasters]
    job = _plan_job(rasters[0], options, window, REGIONS)
    return [job, *(replace(job, raster=raster) for raster in rasters[1:])]


def _plan_job(raster: Raster, options: Options, window: int | None, variant: Variant) -> Job:
    """Cut the raster into windows of `window` rows."""
    plan, threads = plan_for(raster, options, variant), thread_count(options.threads)
    height, width, start = raster.height, raster.width, 0
    margin = 0 if plan.vote is None else plan.vote.margin
    if window is None:
        rows = window_rows(raster.source, threads, plan, len(raster.view.dtypes))
        if rows < height:  # each is read from a block's edge
            start = -((raster.rows.start - margin) % raster.source.block_rows % rows)
    else:
        check_count("window", window, least=1)
        rows = min(int(window), max(height, 1))
    window_bytes = min((rows + 2 * margin) * threads, height) * width * 2 * raster.pixel_bytes
    require_memory(window_bytes, f"reading {rows:,} rows at a time", "pass a smaller window")
    tops = range(start, height if width else 0, rows)
    windows = [(max(top, 0), min(top + rows, height)) for top in tops]
    return Job(plan, windows, threads, options.dissolve, raster)
