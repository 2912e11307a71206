"""The one recipe: poll, survey, rule, clean and settle. A scheduler says how its tasks run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Protocol

from rasterpoly.core.threads import Item, Result
from rasterpoly.pipeline.clean.passes import Ruling, Step, Survey, clean
from rasterpoly.pipeline.engine import Settled, settle, settle_window
from rasterpoly.pipeline.regions import Regions
from rasterpoly.pipeline.sheet import Sheet
from rasterpoly.run.job import Job, RowRange, SheetJob

if TYPE_CHECKING:
    from rasterpoly.pipeline.vote.poll import Poll
    from rasterpoly.pipeline.vote.vote import Vote

Rulings = list[Ruling | None]  # one window's, for each cleaning step so far


class Strip:
    """One window of a job. It holds nothing, so its pixels are read again for every pass."""

    is_kept = False

    def __init__(self, job: SheetJob, window: RowRange) -> None:
        self.job, self.window = job, window

    def with_vote(self, vote: "Vote") -> "Strip":
        return type(self)(replace(self.job, plan=self.job.plan._replace(vote=vote)), self.window)

    def sheet(self, rulings: Rulings, job: SheetJob | None = None) -> Sheet:
        """The traced window, after as many cleaning steps as there are rulings."""
        return self.cleaned((job or self.job).trace(self.window), rulings, done=0)

    def last_sheet(self, rulings: Rulings) -> Sheet:
        return self.job.last_sheet(self.window, partial(self.sheet, rulings))

    def cleaned(self, sheet: Sheet, rulings: Rulings, done: int) -> Sheet:
        plan = self.job.plan
        for step, ruling in zip(plan.cleaning[done:], rulings[done:], strict=False):
            sheet = clean(step, sheet, ruling, plan.width)
        return sheet


Task = Callable[[Strip, Rulings], Result]
Rule = Callable[[list[Item]], list[Result]]


class Scheduler(Protocol):
    """On Dask, all that these take and give are lazy stand-ins, which the recipe only passes on."""

    def strips(self) -> Sequence[Strip]:
        """Make a strip for each of the job's windows."""

    def survey(self, task: Task[Result], work: list[tuple[Strip, Rulings]]) -> list[Result]:
        """Run the task on every strip."""

    def rule(self, task: Rule[Item, Result], surveys: list[Item]) -> Iterable[Result]:
        """Run the task once. It gives a result for each survey."""

    def settle(self, task: Task[Settled], work: list[tuple[Strip, Rulings]]) -> Iterable[Regions]:
        """Run the task on every strip, and join and settle the rests until none is left."""


def follow_recipe(job: SheetJob, scheduler: Scheduler) -> Iterable[Regions]:
    """The batches of a job that has windows."""
    strips, steps = scheduler.strips(), job.plan.cleaning
    if job.plan.vote is not None:
        polls = scheduler.survey(_poll, [(strip, []) for strip in strips])
        votes = scheduler.rule(partial(_weigh, job.plan.vote), polls)
        strips = [strip.with_vote(vote) for strip, vote in zip(strips, votes, strict=True)]
    if len(strips) == 1:  # it sees the whole raster, so it needs no rulings
        return scheduler.settle(_settle_whole, [(strips[0], [None] * len(steps))])
    work: list[tuple[Strip, Rulings]] = [(strip, []) for strip in strips]
    for step in steps:
        rulings = scheduler.rule(step.rule, scheduler.survey(partial(_survey, step), work))
        work = [
            (strip, [*earlier, ruling])
            for (strip, earlier), ruling in zip(work, rulings, strict=True)
        ]
    return scheduler.settle(_settle, work)


def _poll(strip: Strip, _: Rulings) -> "Poll":
    assert isinstance(strip.job, Job)
    return strip.job.poll(strip.window)


def _weigh(vote: "Vote", polls: list["Poll"]) -> list["Vote"]:
    return [vote.weighed(polls)] * len(polls)


def _survey(step: Step, strip: Strip, rulings: Rulings) -> Survey:
    return step.survey(strip.sheet(rulings), strip.is_kept)


def _settle(strip: Strip, rulings: Rulings) -> Settled:
    return settle_window(strip.last_sheet(rulings), strip.job.plan)


def _settle_whole(strip: Strip, rulings: Rulings) -> Settled:
    return settle(strip.last_sheet(rulings), strip.job.plan, strip.job.on_threads)
