"""The scheduler for a result that is kept whole: threads, and one join at the end."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rasterpoly.core.limits import STREAM_INSTEAD, require_memory
from rasterpoly.core.progress import with_progress
from rasterpoly.core.threads import Item, Result, drain, ordered_map
from rasterpoly.pipeline.engine import Settled, join, settle
from rasterpoly.pipeline.regions import Regions, dissolved, no_regions
from rasterpoly.pipeline.sheet import Sheet
from rasterpoly.run.job import SheetJob
from rasterpoly.run.recipe import Rule, Rulings, Strip, Task, follow_recipe


def run_in_memory(job: SheetJob, progress: bool = False) -> Iterable[Regions]:
    """The job's rows, in one batch or more.

    Threads run ahead while the caller turns batches into Python objects. That last part is left
    to one thread, because Shapely holds Python's lock for it.
    """
    if not job.windows:
        return [no_regions()]
    batches = follow_recipe(job, _Threads(job, progress))
    return [dissolved(batches)] if job.dissolve else batches


@dataclass
class _Threads:
    job: SheetJob
    progress: bool

    def strips(self) -> list[Strip]:
        return [_KeptStrip(self.job, window) for window in self.job.windows]

    def survey(self, task: Task[Result], work: list[tuple[Strip, Rulings]]) -> list[Result]:
        surveys = self.job.on_threads(lambda each: task(*each), work)
        return list(with_progress(surveys, len(work), "survey", self.progress))

    def rule(self, task: Rule[Item, Result], surveys: list[Item]) -> list[Result]:
        return task(surveys)

    def settle(self, task: Task[Settled], work: list[tuple[Strip, Rulings]]) -> Iterator[Regions]:
        job = self.job
        if len(work) == 1:
            yield from task(*work[0]).batches
            return
        rests = _Rests(len(work))

        def finish(each: tuple[Strip, Rulings]) -> list[Regions]:
            """The thread that brings the last rest joins them, while the caller is still busy."""
            batches, rest = task(*each)
            assert rest is not None
            is_last = rests.add(rest)
            del rest
            if is_last:
                whole = join(rests.take(), job.plan)
                batches += settle(whole, job.plan, job.on_threads, job.threads).batches
            return batches

        finished = ordered_map(finish, work, job.threads, ahead=8 * job.threads)
        for batches in with_progress(finished, len(work), "vectorize", self.progress):
            yield from drain(batches)


class _KeptStrip(Strip):
    """Keeps its sheet from one pass to the next, so the pixels are read and traced only once."""

    is_kept = True
    kept: Sheet | None = None

    def sheet(self, rulings: Rulings, job: SheetJob | None = None) -> Sheet:
        sheet, self.kept = self.kept, None
        if sheet is None:
            sheet = super().sheet(rulings, job)
        else:
            sheet = self.cleaned(sheet, rulings, done=len(rulings) - 1)
        if len(rulings) < len(self.job.plan.cleaning):
            require_memory(16 * sheet.nodes.nbytes, "cleaning", STREAM_INSTEAD)  # all are held
            self.kept = sheet
        return sheet


class _Rests:
    """Collects the windows' rests, and tells the thread that brings the last one."""

    def __init__(self, count: int) -> None:
        self.sheets: list[Sheet] = []
        self.missing, self.size, self.lock = count, 0, threading.Lock()

    def add(self, sheet: Sheet) -> bool:
        with self.lock:
            self.sheets.append(sheet)
            self.missing -= 1
            self.size += sheet.nbytes
            require_memory(2 * self.size, "joining the largest regions", STREAM_INSTEAD)
            return self.missing == 0

    def take(self) -> list[Sheet]:
        sheets, self.sheets = self.sheets, []
        return sorted(sheets, key=lambda sheet: sheet.top)
