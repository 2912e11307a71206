"""Many cutouts through the pipeline at once: one below another, they make one sheet."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rasterpoly.adapters.rasters.placement import check_degrees, checked_transform
from rasterpoly.core.flat import offsets_of
from rasterpoly.core.jit import Array, frozen, int64, kernel
from rasterpoly.core.options import Options
from rasterpoly.core.progress import with_progress
from rasterpoly.core.threads import Result, ordered_map, thread_count
from rasterpoly.masks.cutouts import EDGES, LEVEL_AT, Cutout, X, Y, cut_out
from rasterpoly.pipeline.engine import Plan
from rasterpoly.pipeline.place import IN_PIXELS, move_parts
from rasterpoly.pipeline.regions import Regions, no_regions
from rasterpoly.pipeline.sheet import CORNER, SE, Sheet, Surface, join_at_corners
from rasterpoly.pipeline.trace import label_faces
from rasterpoly.run.in_memory import run_in_memory
from rasterpoly.run.job import RowRange, SheetJob
from rasterpoly.run.planning import Variant, plan_on_grid

PIECES = Variant(by_region=False, merges_specks=False)
LEVEL_BITS = 32  # a key holds a cutout's number, and below that a pixel's level
_CUTOUTS_TO_A_SHEET = 64  # it does not depend on the threads, so nor does any rounding
_GAP = 2  # rows between two frames


def checked_options(given: Mapping[str, Any]) -> Options:
    """In cleaning an instance, pixels that meet at a corner are one piece."""
    is_cleaned = given.get("min_area") or given.get("fill_holes")
    return Options(connectivity=8 if is_cleaned else 4, **given)


@dataclass(frozen=True)
class Tracer:
    plan: Plan  # each sheet gives it a size
    options: Options

    @classmethod
    def of(cls, options: Options, variant: Variant = PIECES) -> "Tracer":
        transform = checked_transform(options.transform)
        first_pixel = (1, 1)  # masks differ in size, so a stack is placed by what they all share
        if options.crs is not None:
            check_degrees("the stack", first_pixel, transform, options.crs, is_given=True)
        return cls(plan_on_grid(options, variant, transform, options.crs, first_pixel), options)

    @property
    def margin(self) -> int:
        return self.plan.style.reach + 1 if self.plan.style.active else 0

    def in_batches(self, work: Callable[[range], Result], count: int) -> Iterable[Result]:
        """Share out so many masks, a sheet's worth at a time. There is always one batch."""
        step = 1 if self.plan.style.subpixel else _CUTOUTS_TO_A_SHEET
        shares = [range(at, min(at + step, count)) for at in range(0, max(count, 1), step)]
        threads = thread_count(self.options.threads)
        results = ordered_map(work, shares, threads, ahead=16 * threads)
        return with_progress(results, len(shares), "trace", self.options.progress, "batch")

    def cut_out(self, levels: Array) -> tuple[Cutout, bool]:
        """Cut out bytes or int32, or any numbers at a threshold. Say if there is but one level."""
        surface = levels
        if self.options.threshold is not None:
            levels = levels > self.options.threshold
        is_transposed = levels.flags.f_contiguous and not levels.flags.c_contiguous
        rows = frozen(levels.T if is_transposed else levels)
        rows = rows.view(np.uint8) if rows.itemsize == 1 else rows
        corners, box, has_one_level = cut_out(rows, is_transposed, self.margin)
        return Cutout(corners, box, surface if self.plan.style.subpixel else None), has_one_level

    def trace(self, cutouts: Sequence[Cutout]) -> Regions:
        """Give their pieces in place, cutout by cutout."""
        boxes = np.array([each.box for each in cutouts], np.int64).reshape(-1, 4)
        if not boxes.any():
            return no_regions()
        tops = offsets_of(boxes[:, 3] - boxes[:, 1] + _GAP)
        height, width = int(tops[-1]) - _GAP, int((boxes[:, 2] - boxes[:, 0]).max())
        plan = self.plan._replace(height=height, width=width, transform=IN_PIXELS)
        job = _CutoutJob(plan, [(0, height)], 1, False, cutouts, tops, self.options.threshold)
        (pieces,) = run_in_memory(job)
        owners = np.repeat(pieces.keys >> LEVEL_BITS, np.diff(pieces.geometry.row_offsets))
        shifts = np.column_stack([boxes[:, 0], boxes[:, 1] - tops[:-1]])
        move_parts(pieces.geometry, shifts[owners], self.plan.transform)
        return pieces


@dataclass(frozen=True)
class _CutoutJob(SheetJob):
    """Its one window holds all the cutouts."""

    cutouts: Sequence[Cutout]
    tops: Array  # the row of the sheet at which each starts
    threshold: Any

    def trace(self, window: RowRange) -> Sheet:
        sizes = np.array([len(each.corners) for each in self.cutouts])
        corners = np.concatenate([each.corners for each in self.cutouts])
        sheet = Sheet(*_label(corners, sizes, self.tops, self.plan.width), *window)
        if self.plan.diagonal:
            join_at_corners(sheet.nodes, sheet.faces)
        _, (left, top, right, bottom), surface = self.cutouts[0]
        if surface is None:
            return sheet
        from rasterpoly.pipeline.simplify.subpixel import find_crossings

        heights, levels = surface[top:bottom, left:right], np.array([self.threshold], float)
        classes = frozen(heights > self.threshold, np.uint8)
        under = Surface(frozen(heights, float), classes, levels, 0)
        return sheet._replace(crossings=find_crossings(under, *window, self.plan.height))


@kernel
def _label(given: Array, sizes: Array, tops: Array, width: int) -> tuple[Array, Array]:
    """Make the nodes and faces of the cutouts' corners."""
    corners, owners, index = np.empty(len(given), CORNER), np.empty(len(given), np.int32), 0
    for cutout in range(len(sizes)):
        for _ in range(sizes[cutout]):
            corner, owners[index] = corners[index], cutout
            corner.x, corner.y = given[index, X], given[index, Y] + tops[cutout]
            corner.edges = given[index, EDGES]
            index += 1
    nodes, faces = label_faces(corners, width)
    for index in range(len(nodes)):
        face, level = faces[nodes[index].faces[SE]], int64(np.uint32(given[index, LEVEL_AT]))
        face.key = (int64(owners[index]) << LEVEL_BITS | level) * (level > 0)
        face.counted = level > 0
    return nodes, faces
