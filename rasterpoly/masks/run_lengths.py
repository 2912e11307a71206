"""COCO's run lengths, which go down the columns and start with a run of background.

They are handled as *flips*: the rising positions, x × height + y, at which the value changes.

In the compressed form, a number is groups of five bits, lowest first, each as the character 48
higher. A sixth bit says that more follow, and the last group's top bit is the sign. From the fourth
run on, the number is the difference from the run two before.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rasterpoly.core.jit import Array, inlined, int64, kernel
from rasterpoly.core.limits import check_annotated_size
from rasterpoly.crossing.scanline import Spans
from rasterpoly.masks.cutouts import EDGES, LEVEL_AT, Cutout, PixelBox, X, Y, widened
from rasterpoly.pipeline.sheet import LEVEL, TO_EAST, TO_NORTH, TO_SOUTH, TO_WEST, UPRIGHT

_ZERO, _MORE, _SIGN, _BITS = 48, 32, 16, 5
_MOST_GROUPS = 7  # hold any difference of two 32-bit numbers
_BEYOND = 2  # a third value, for what lies outside the frame


def size_of(encoded: Mapping[str, Any], name: str) -> tuple[int, int]:
    """Height and width."""
    size: Any = encoded.get("size")
    if not hasattr(size, "__len__") or len(size) != 2 or "counts" not in encoded:
        raise ValueError(f'{name} must have "counts", and a "size" of height and width')
    return check_annotated_size(name, size[0], size[1])


def trace_runs(encoded: Mapping[str, Any], margin: int, name: str) -> Cutout:
    (height, width), counts = size_of(encoded, name), encoded["counts"]
    if isinstance(counts, str | bytes):
        text = counts.encode(errors="replace") if isinstance(counts, str) else counts
        runs = _unpack(np.frombuffer(text, np.uint8))
    else:
        runs = _listed_runs(counts)
    corners, box, total = _cut_out(runs, height, width, margin)
    if total < 0:
        raise ValueError(f"{name} has counts that are no run lengths")
    if total != height * width:
        raise ValueError(
            f"{name} has runs of {total:,} pixels in all, but its size is {height} × {width}"
        )
    return Cutout(corners, box)


def _listed_runs(counts: Any) -> Array:
    """A run of −1 stands for whatever is wrong."""
    try:
        runs = np.asarray(counts)
    except ValueError:
        return np.array([-1])
    is_whole = runs.dtype.kind in "iu" or (runs.dtype.kind == "f" and (runs % 1 == 0).all())
    return runs.astype(np.int64) if runs.ndim == 1 and is_whole else np.array([-1])


@kernel
def _unpack(text: Array) -> Array:
    runs, count, number, groups = np.empty(len(text) + 1, np.int64), 0, 0, 0
    for character in text:
        group = int64(character) - _ZERO
        if not 0 <= group < 2 * _MORE or groups == _MOST_GROUPS:
            groups = 1
            break
        number, groups = number | (group & (_MORE - 1)) << _BITS * groups, groups + 1
        if not group & _MORE:
            if group & _SIGN:
                number -= 1 << _BITS * groups
            runs[count] = number + runs[count - 2] if count > 2 else number
            count, number, groups = count + 1, 0, 0
    runs[count] = -1  # counts only if the text ends amid a number, or is broken
    return runs[: count + (groups > 0)]


@kernel
def pack(runs: Array) -> Array:
    """The characters of the compressed form."""
    text, size = np.empty(_MOST_GROUPS * len(runs), np.uint8), 0
    for index in range(len(runs)):
        number, has_more = runs[index] - runs[index - 2] if index > 2 else runs[index], True
        while has_more:
            group, number = number & (_MORE - 1), number >> _BITS
            has_more = number != (-1 if group & _SIGN else 0)
            text[size] = _ZERO + group + _MORE * has_more
            size += 1
    return text[:size]


@inlined
def _add_flip(flips: Array, count: int, position: int) -> int:
    """Two flips in one place undo each other."""
    if count and flips[count - 1] == position:
        return count - 1
    flips[count] = position
    return count + 1


@kernel
def _cut_out(runs: Array, height: int, width: int, margin: int) -> tuple[Array, PixelBox, int]:
    """The fields of a `Cutout`, and the runs' total, or −1 if any run is impossible."""
    nothing = np.empty((0, 4), np.int32)
    flips, count, total = np.empty(len(runs) + 1, np.int64), int64(0), 0
    for index in range(len(runs)):
        if not 0 <= runs[index] < 2**32:
            return nothing, (0, 0, 0, 0), -1
        if index % 2:
            count = _add_flip(flips, _add_flip(flips, count, total), total + runs[index])
        total += runs[index]
    if count == 0 or total != height * width:
        return nothing, (0, 0, 0, 0), total
    box = widened(extent_of(flips[:count], height), margin, height, width)
    return _in_scan_order(_corners(flips[:count], height, box), box[3] - box[1]), box, total


@kernel
def extent_of(flips: Array, height: int) -> PixelBox:
    top, bottom = height, 0
    for index in range(0, len(flips), 2):
        start = flips[index] % height
        stop = start + flips[index + 1] - flips[index]
        top, bottom = min(top, start if stop <= height else 0), max(bottom, min(stop, height))
    return flips[0] // height, top, (flips[-1] - 1) // height + 1, bottom


@kernel
def _corners(flips: Array, height: int, box: PixelBox) -> Array:
    """Go column by column. A corner lies only where one of the two columns beside it changes."""
    left, top, right, bottom = box
    corners, count = np.empty((2 * len(flips) + 4 * (right - left), 4), np.int32), 0
    # The rows at which a column changes, with the value below each; then one that none reaches.
    west = np.empty((min(len(flips), bottom - top) + 3, 2), np.int64)
    east, passed = np.empty_like(west), 0
    west[0, 0] = bottom + 1
    for x in range(left, right + 1):
        size = 0
        if x < right:
            while passed < len(flips) and flips[passed] <= x * height + top:
                passed += 1
            east[0, 0], east[0, 1], size = top, passed % 2, 1
            while passed < len(flips) and flips[passed] < x * height + bottom:
                east[size, 0], east[size, 1] = flips[passed] - x * height, (passed + 1) % 2
                passed, size = passed + 1, size + 1
            east[size, 0], east[size, 1], size = bottom, _BEYOND, size + 1
        east[size, 0] = bottom + 1
        in_west = in_east = 0
        sw = se = _BEYOND
        while west[in_west, 0] <= bottom or east[in_east, 0] <= bottom:
            y, nw, ne = min(west[in_west, 0], east[in_east, 0]), sw, se
            if west[in_west, 0] == y:
                sw, in_west = west[in_west, 1], in_west + 1
            if east[in_east, 0] == y:
                se, in_east = east[in_east, 1], in_east + 1
            edges = (nw != ne) * TO_NORTH | (ne != se) * TO_EAST
            edges |= (sw != se) * TO_SOUTH | (nw != sw) * TO_WEST
            if edges & UPRIGHT and edges & LEVEL:
                corners[count, X], corners[count, Y] = x - left, y - top
                corners[count, EDGES], corners[count, LEVEL_AT] = edges, se == 1
                count += 1
        west, east = east, west
    return corners[:count]


@kernel
def _in_scan_order(corners: Array, rows: int) -> Array:
    """A counting sort by row, which keeps the order of the columns."""
    places, ordered = np.zeros(rows + 2, np.int64), np.empty(corners.shape, np.int32)
    for index in range(len(corners)):
        places[corners[index, Y] + 1] += 1
    for row in range(rows):
        places[row + 1] += places[row]
    for index in range(len(corners)):
        place = places[corners[index, Y]]
        places[corners[index, Y]] += 1
        for field in range(4):
            ordered[place, field] = corners[index, field]
    return ordered


@kernel
def flips_of(found: Spans, place: int, height: int, width: int) -> Array:
    """The zone must have been scanned with x and y swapped, so that its spans run down columns."""
    spans = found.spans[found.offsets[place] : found.offsets[place + 1]]
    flips, count = np.empty(2 * len(spans), np.int64), int64(0)
    for index in range(len(spans)):
        span = spans[index]
        if span.row < width and span.start < min(span.stop, height):
            count = _add_flip(flips, count, int64(span.row) * height + span.start)
            count = _add_flip(flips, count, int64(span.row) * height + min(span.stop, height))
    return flips[:count]


def runs_of(flips: Array, pixels: int) -> Array:
    runs = np.diff(flips, prepend=0, append=pixels)
    return runs if runs[-1] else runs[:-1]
