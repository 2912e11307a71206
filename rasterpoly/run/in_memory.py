"""Running the windows of a job whose whole result is kept."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from rasterpoly.limits import STREAM_INSTEAD, require_memory
from rasterpoly.pipeline.clean.passes import Ruling, Step, Survey, clean, rule_on, survey
from rasterpoly.pipeline.engine import extract, join, judge, settle, share_out
from rasterpoly.pipeline.regions import Regions, no_regions
from rasterpoly.pipeline.sheet import Sheet
from rasterpoly.run.job import Job
from rasterpoly.run.progress import with_progress
from rasterpoly.threads import ordered_map


def run_in_memory(job: Job, progress: bool = False) -> Iterator[Regions]:
    """The pipeline on every window, then on the regions that cross seams.

    Threads run ahead while the caller turns batches into Python objects. That last part is left
    to one thread, because GEOS builds geometries no faster on two.
    """
    plan, count = job.plan, len(job.windows)
    on_threads = partial(ordered_map, threads=job.threads)
    if count == 0:
        yield no_regions()
        return
    if count == 1:
        sheet = job.clean(job.trace(job.windows[0]), [None] * len(plan.cleaning))
        yield settle(sheet, plan, on_threads)[0]
        return

    windows: Iterable[Any] = job.windows
    sheet_of: Callable[[Any], Sheet] = job.trace
    for step in plan.cleaning:
        traced = ordered_map(partial(_surveyed, step, sheet_of), windows, job.threads)
        sheets, surveys = zip(*with_progress(traced, count, "survey", progress), strict=True)
        windows = _drain(list(zip(sheets, rule_on(step, surveys), strict=True)))
        sheet_of = partial(_cleaned, step, plan.width)
        del sheets, surveys

    seams = _Rests(count)

    def finish(window: Any) -> list[Regions]:
        polygons, rest = settle(sheet_of(window), plan)
        assert rest is not None
        if not seams.add(rest):
            return [polygons]
        del rest
        joined = join(seams.take(), plan)
        joined, finished, *_ = judge(joined, plan, on_threads)
        shares = share_out(joined, finished, job.threads)
        return [polygons, *ordered_map(partial(extract, joined, plan), shares, job.threads)]

    finished = ordered_map(finish, windows, job.threads, ahead=8 * job.threads)
    for batches in with_progress(finished, count, "vectorize", progress):
        yield from _drain(batches)


class _Rests:
    """Collects the windows' rests, and tells the thread that brings the last one."""

    def __init__(self, count: int) -> None:
        self.sheets: list[Sheet] = []
        self.missing, self.size, self.lock = count, 0, threading.Lock()

    def add(self, sheet: Sheet) -> bool:
        with self.lock:
            self.sheets.append(sheet)
            self.missing -= 1
            self.size += sheet.nodes.nbytes
            require_memory(2 * self.size, "joining the largest regions", STREAM_INSTEAD)
            return self.missing == 0

    def take(self) -> list[Sheet]:
        sheets, self.sheets = self.sheets, []
        return sorted(sheets, key=lambda sheet: sheet.top)


def _surveyed(step: Step, sheet_of: Callable[[Any], Sheet], window: Any) -> tuple[Sheet, Survey]:
    sheet = sheet_of(window)
    require_memory(16 * sheet.nodes.nbytes, "cleaning", STREAM_INSTEAD)  # every window is held
    return sheet, survey(step, sheet)


def _cleaned(step: Step, width: int, ruled: tuple[Sheet, Ruling]) -> Sheet:
    return clean(step, *ruled, width)


def _drain(items: list[Any]) -> Iterator[Any]:
    """Hand the items over, so that each is freed as soon as it has been used."""
    items.reverse()
    while items:
        yield items.pop()
