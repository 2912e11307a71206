"""Many cutouts through the pipeline at once: one below another, they make one sheet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rasterpoly.core.flat import offsets_of
from rasterpoly.core.jit import Array, frozen, int64, kernel
from rasterpoly.core.options import InstanceOptions
from rasterpoly.masks.cutouts import EDGES, LEVEL_AT, Cutout, X, Y, cut_out
from rasterpoly.pipeline.clean.passes import clean
from rasterpoly.pipeline.engine import Plan, settle
from rasterpoly.pipeline.place import IN_PIXELS, move_parts
from rasterpoly.pipeline.regions import Regions, no_regions
from rasterpoly.pipeline.sheet import CORNER, SE, Sheet, Surface, join_at_corners
from rasterpoly.pipeline.trace import label_faces
from rasterpoly.run.job import prepare

LEVEL_BITS = 32  # a key holds a cutout's number, and below that a pixel's level
_CUTOUTS_TO_A_SHEET = 64  # it does not depend on the threads, so nor does any rounding
_GAP = 2  # rows between two frames


@dataclass(frozen=True)
class Tracer:
    plan: Plan  # of a stand-in, since each sheet has a size of its own
    threshold: Any

    @classmethod
    def of(cls, options: InstanceOptions) -> "Tracer":
        return cls(prepare(np.zeros((1, 1)), options).plan, options.threshold)

    @property
    def margin(self) -> int:
        return self.plan.style.reach + 1 if self.plan.style.active else 0

    def shares(self, count: int) -> list[range]:
        """Which go on each sheet. There is always one."""
        step = 1 if self.plan.style.subpixel else _CUTOUTS_TO_A_SHEET
        return [range(at, min(at + step, count)) for at in range(0, max(count, 1), step)]

    def cut_out(self, levels: Array) -> tuple[Cutout, bool]:
        """Of bytes or int32, or with a threshold any numbers; and whether it has but one level."""
        surface = levels
        if self.threshold is not None:
            levels = levels > self.threshold
        is_transposed = levels.flags.f_contiguous and not levels.flags.c_contiguous
        rows = frozen(levels.T if is_transposed else levels)
        rows = rows.view(np.uint8) if rows.itemsize == 1 else rows
        corners, box, has_one_level = cut_out(rows, is_transposed, self.margin)
        return Cutout(corners, box, surface if self.plan.style.subpixel else None), has_one_level

    def trace(self, cutouts: Sequence[Cutout]) -> Regions:
        """Their pieces in place, cutout by cutout."""
        boxes = np.array([each.box for each in cutouts], np.int64).reshape(-1, 4)
        if not boxes.any():
            return no_regions()
        tops = offsets_of(boxes[:, 3] - boxes[:, 1] + _GAP)
        height, width = int(tops[-1]) - _GAP, int((boxes[:, 2] - boxes[:, 0]).max())
        sizes = np.array([len(each.corners) for each in cutouts])
        corners = np.concatenate([each.corners for each in cutouts])
        sheet = Sheet(*_label(corners, sizes, tops, width), 0, height)
        plan = self.plan._replace(height=height, width=width, transform=IN_PIXELS)
        if plan.diagonal:
            join_at_corners(sheet.nodes, sheet.faces)
        for step in plan.cleaning:
            sheet = clean(step, sheet, None, width)
        if cutouts[0].surface is not None:
            sheet = self._with_crossings(sheet, cutouts[0].surface, cutouts[0].box)
        (pieces,) = settle(sheet, plan).batches
        owners = np.repeat(pieces.keys >> LEVEL_BITS, np.diff(pieces.geometry.row_offsets))
        shifts = np.column_stack([boxes[:, 0], boxes[:, 1] - tops[:-1]])
        move_parts(pieces.geometry, shifts[owners], self.plan.transform)
        return pieces

    def _with_crossings(self, sheet: Sheet, surface: Array, box: tuple[int, ...]) -> Sheet:
        from rasterpoly.pipeline.simplify.subpixel import find_crossings

        left, top, right, bottom = box
        heights, levels = surface[top:bottom, left:right], np.array([self.threshold], float)
        under = Surface(
            frozen(heights, float), frozen(heights > self.threshold, np.uint8), levels, 0
        )
        return sheet._replace(crossings=find_crossings(under, 0, sheet.bottom, sheet.bottom))


@kernel
def _label(given: Array, sizes: Array, tops: Array, width: int) -> tuple[Array, Array]:
    """Nodes and faces."""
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
