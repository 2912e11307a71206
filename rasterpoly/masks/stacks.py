"""Many masks through the pipeline at once: their cutouts, one below another, make one sheet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rasterpoly import flat
from rasterpoly.flat import Flat
from rasterpoly.jit import Array, frozen, kernel
from rasterpoly.limits import check_annotated_size
from rasterpoly.masks.cutouts import EDGES, IS_INSIDE, Cutout, X, Y, cut_out
from rasterpoly.masks.run_lengths import trace_runs
from rasterpoly.options import InstanceOptions
from rasterpoly.pipeline.clean.passes import clean
from rasterpoly.pipeline.engine import Plan, settle
from rasterpoly.pipeline.place import IN_PIXELS, move_parts
from rasterpoly.pipeline.sheet import CORNER, SE, Crossings, Sheet, Surface, join_at_corners
from rasterpoly.pipeline.trace import label_faces
from rasterpoly.run.job import prepare
from rasterpoly.threads import ordered_map, thread_count

_MASKS_TO_A_SHEET = 64  # it does not depend on the threads, so nor does any rounding
_GAP = 2  # rows between two frames


class Instances(NamedTuple):
    geometry: Flat  # MISSING for an empty mask
    pixels: Array


def trace_stack(
    masks: Sequence[Any], options: InstanceOptions, name_of: Callable[[int], str]
) -> Iterator[Instances]:
    """A row for each array or run-length mapping, in one batch or more."""
    tracer = _Tracer(masks, prepare(np.zeros((1, 1)), options).plan, options.threshold, name_of)
    step = 1 if options.subpixel else _MASKS_TO_A_SHEET
    shares = [range(at, min(at + step, len(masks))) for at in range(0, max(len(masks), 1), step)]
    threads = thread_count(options.threads)
    return ordered_map(tracer.trace, shares, threads, ahead=16 * threads)


@dataclass(frozen=True)
class _Tracer:
    masks: Sequence[Any]
    plan: Plan
    threshold: float | None
    name_of: Callable[[int], str]

    def trace(self, share: range) -> Instances:
        margin = self.plan.style.reach + 1 if self.plan.style.active else 0
        cutouts = [self._cut_out(number, margin) for number in share]
        boxes = np.array([each.box for each in cutouts], np.int64).reshape(-1, 4)
        if not boxes.any():
            return Instances(flat.missing(len(share)), np.zeros(len(share), np.int64))
        tops = flat.offsets_of(boxes[:, 3] - boxes[:, 1] + _GAP)
        height, width = int(tops[-1]) - _GAP, int((boxes[:, 2] - boxes[:, 0]).max())
        sizes = np.array([len(each.corners) for each in cutouts])
        corners = np.concatenate([each.corners for each in cutouts])
        sheet = Sheet(*_label(corners, sizes, tops, width), 0, height)
        plan = self.plan._replace(height=height, width=width, transform=IN_PIXELS)
        if plan.diagonal:
            join_at_corners(sheet.nodes, sheet.faces)
        for step in plan.cleaning:
            sheet = clean(step, sheet, None, width)
        if plan.style.subpixel:
            sheet = sheet._replace(crossings=self._crossings(share[0], cutouts[0]))
        (pieces,) = settle(sheet, plan).batches

        owners = pieces.keys.astype(np.int64)  # they rise, since rows come in scan order
        shifts = np.column_stack([boxes[:, 0], boxes[:, 1] - tops[:-1]])
        move_parts(pieces.geometry, shifts[owners], self.plan.transform)
        starts = np.searchsorted(owners, np.arange(len(share) + 1))
        pixels = np.diff(flat.offsets_of(pieces.pixels)[starts])
        return Instances(flat.unite_rows(pieces.geometry, starts), pixels)

    def _cut_out(self, number: int, margin: int) -> Cutout:
        mask, name = self._mask(number), self.name_of(number)
        if isinstance(mask, Mapping):
            if self.threshold is not None:
                raise ValueError(f"threshold is for arrays, and {name} is run lengths")
            return trace_runs(mask, margin, name)
        is_plain = True
        if self.threshold is not None:
            mask = mask > self.threshold
        elif mask.itemsize > 1:
            levels, mask = mask, mask != 0
            is_plain = not mask.any() or bool((levels[mask] == levels.flat[mask.argmax()]).all())
        is_transposed = mask.flags.f_contiguous and not mask.flags.c_contiguous
        rows = frozen(mask.T if is_transposed else mask).view(np.uint8)
        corners, box, is_alike = cut_out(rows, is_transposed, margin)
        if not is_plain or not is_alike:
            raise ValueError(
                f"{name} has several values besides 0; pass threshold to cut it at one, or pass "
                "a label image by itself"
            )
        return Cutout(corners, box)

    def _mask(self, number: int) -> Any:
        mask = self.masks[number]
        if isinstance(mask, Mapping):
            mask = mask.get("segmentation", mask)  # as in Segment Anything's and COCO's records
        if isinstance(mask, Mapping):
            return mask
        mask = mask.filled(0) if isinstance(mask, np.ma.MaskedArray) else np.asarray(mask)
        mask = mask[0] if mask.ndim == 3 and len(mask) == 1 else mask
        if mask.ndim != 2 or mask.dtype.kind not in "biuf":
            raise ValueError(
                f"{self.name_of(number)} must be a 2-D array of numbers, or run lengths; "
                f"got shape {mask.shape} of {mask.dtype}"
            )
        check_annotated_size(self.name_of(number), *mask.shape)
        return mask

    def _crossings(self, number: int, cutout: Cutout) -> Crossings:
        from rasterpoly.pipeline.simplify.subpixel import find_crossings

        left, top, right, bottom = cutout.box
        heights = self._mask(number)[top:bottom, left:right]
        classes, levels = (
            frozen(heights > self.threshold, np.uint8),
            np.array([self.threshold], float),
        )
        surface = Surface(frozen(heights, float), classes, levels, 0)
        return find_crossings(surface, 0, bottom - top, bottom - top)


@kernel
def _label(given: Array, sizes: Array, tops: Array, width: int) -> tuple[Array, Array]:
    """Nodes and faces. A face that counts has the number of its cutout for a key."""
    corners, owners, index = np.empty(len(given), CORNER), np.empty(len(given), np.int32), 0
    for cutout in range(len(sizes)):
        for _ in range(sizes[cutout]):
            corner, owners[index] = corners[index], cutout
            corner.x, corner.y = given[index, X], given[index, Y] + tops[cutout]
            corner.edges = given[index, EDGES]
            index += 1
    nodes, faces = label_faces(corners, width)
    for index in range(len(nodes)):
        if given[index, IS_INSIDE]:
            face = faces[nodes[index].faces[SE]]
            face.key, face.counted = owners[index], True
    return nodes, faces
