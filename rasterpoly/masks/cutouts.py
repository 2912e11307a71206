"""A mask's boundary corners, inside a frame that is drawn close round it."""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, copy_bytes, helper, int64, kernel
from rasterpoly.pipeline.trace import find_corners

X, Y, EDGES, LEVEL_AT = range(4)  # the last is of the pixel to the corner's south-east
_BLOCK = 2048  # bytes that are tested at once for any that is set

PixelBox = tuple[int, int, int, int]  # left, top, right and bottom; all 0 for an empty mask


class Cutout(NamedTuple):
    corners: Array  # int32 rows, in scan order, counted from the box's top left
    box: PixelBox
    surface: Array | None = None  # for `subpixel`: the whole image that it was cut from


@helper
def widened(box: PixelBox, margin: int, height: int, width: int) -> PixelBox:
    """Shaping needs room round an instance, but must keep to the image."""
    left, top, right, bottom = box
    return (
        max(left - margin, 0),
        max(top - margin, 0),
        min(right + margin, width),
        min(bottom + margin, height),
    )


@kernel
def cut_out(rows: Array, is_transposed: bool, margin: int) -> tuple[Array, PixelBox, bool]:
    """Find the corners and box of all that is not 0. For bytes, say if that is all alike."""
    left, top, right, bottom = _extent(rows.view(np.uint8))
    left, right = left // rows.itemsize, -(-right // rows.itemsize)
    if bottom == 0:
        return np.empty((0, 4), np.int32), (0, 0, 0, 0), True
    left, top, right, bottom = widened((left, top, right, bottom), margin, *rows.shape)
    crop = np.empty((bottom - top, right - left), rows.dtype)
    for row in range(bottom - top):
        copy_bytes(crop[row], int64(0), rows[top + row], left, right)
    is_alike = _has_one_level(crop.view(np.uint8).reshape(-1))
    if is_transposed:
        crop, (left, top, right, bottom) = _transposed(crop), (top, left, bottom, right)
    found = find_corners(crop, np.empty((0, 0), np.uint8), int64(0))
    corners = np.empty((len(found), 4), np.int32)
    for index in range(len(found)):
        x, y = found[index].x, found[index].y
        corners[index, X], corners[index, Y], corners[index, EDGES] = x, y, found[index].edges
        corners[index, LEVEL_AT] = crop[y, x] if y < bottom - top and x < right - left else 0
    return corners, (left, top, right, bottom), is_alike


@kernel
def _extent(rows: Array) -> PixelBox:
    """Most of a mask is empty, and each empty byte is looked at once, in vector instructions."""
    flat, width = rows.reshape(-1), rows.shape[1]
    start, stop = 0, len(flat)
    while start < stop and not _is_any_set(flat[start : start + _BLOCK]):
        start += _BLOCK
    if start >= stop:
        return 0, 0, 0, 0
    while not _is_any_set(flat[max(stop - _BLOCK, 0) : stop]):
        stop -= _BLOCK
    top, bottom = start // width, (stop - 1) // width + 1
    while not _is_any_set(rows[top]):
        top += 1
    while not _is_any_set(rows[bottom - 1]):
        bottom -= 1
    columns = np.zeros(width, np.uint8)
    for row in range(top, bottom):
        _add_bits(columns, rows[row])
    left, right = 0, width
    while not columns[left]:
        left += 1
    while not columns[right - 1]:
        right -= 1
    return left, top, right, bottom


@helper
def _add_bits(total: Array, levels: Array) -> None:
    for index in range(len(levels)):
        total[index] |= levels[index]


@helper
def _is_any_set(levels: Array) -> bool:
    bits = np.uint8(0)
    for index in range(len(levels)):
        bits = np.uint8(bits | levels[index])
    return bits != 0


@helper
def _has_one_level(levels: Array) -> bool:
    """Zeros do not count: once 1 is taken from each level, they are the highest of all."""
    highest, lowest_less_one = np.uint8(0), np.uint8(255)
    for index in range(len(levels)):
        highest = max(highest, levels[index])
        lowest_less_one = min(lowest_less_one, np.uint8(levels[index] - np.uint8(1)))
    return lowest_less_one + 1 == highest


@kernel
def _transposed(crop: Array) -> Array:
    out = np.empty((crop.shape[1], crop.shape[0]), crop.dtype)
    for row in range(len(out)):
        target = out[row]
        for column in range(len(target)):
            target[column] = crop[column, row]
    return out
