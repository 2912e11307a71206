"""Cutting a raster into windows, and finding the zones that reach each."""

import math
from collections.abc import Iterator

import numpy as np

from rasterpoly.core.jit import Array, int64, kernel
from rasterpoly.crossing.scanline import Window, Zones

_MOST_PIXELS, _LEAST_PIXELS = 2**22, 2**17
_WIDEST = 2**12  # where the source's blocks let a window be narrower than the raster


def window_shape(shape: tuple[int, int], block: tuple[int, int], count: int) -> tuple[int, int]:
    """Whole blocks, and about `count` windows unless those would be very small or very large."""
    height, width = shape
    columns = max(1, min(width, block[1] * math.ceil(_WIDEST / block[1])))
    rows = max(1, min(max(height * width // count, _LEAST_PIXELS), _MOST_PIXELS) // columns)
    if block[0] * columns > 16 * _MOST_PIXELS:  # too large to take whole
        return 16 * rows, columns
    return max(1, rows // block[0]) * block[0], columns


def windows_with_zones(
    zones: Zones, shape: tuple[int, int], size: tuple[int, int], every: bool = False
) -> Iterator[tuple[Window, Window, Array]]:
    """In scan order: a window, the part of it that zones' boxes reach, and those zones, rising.

    Windows with none are left out, unless `every` is set.
    """
    (height, width), (rows, columns) = shape, size
    parts = np.flatnonzero(np.diff(zones.flat.part_offsets))
    owners = np.searchsorted(zones.flat.row_offsets, parts, "right") - 1
    boxes = np.clip(zones.boxes[zones.flat.part_offsets[parts]], 0, (width, height, width, height))
    boxes = np.column_stack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])]).astype(np.int64)
    across = -(-width // columns)
    numbers, entries = _windows_reached(boxes, rows, columns, across)
    order = np.argsort(numbers, kind="stable")
    numbers, entries = numbers[order], entries[order]
    for number in range(across * -(-height // rows)) if every else np.unique(numbers).tolist():
        top, left = number // across * rows, number % across * columns
        window = Window(top, min(top + rows, height), left, min(left + columns, width))
        own = entries[slice(*np.searchsorted(numbers, [number, number + 1]))]
        yield window, Window(*_reached(boxes, own, window)), _distinct(owners, own)


@kernel
def _windows_reached(boxes: Array, rows: int, columns: int, across: int) -> tuple[Array, Array]:
    """Pairs of a window's number and a box's."""
    numbers, entries = [int64(0)][:0], [int64(0)][:0]
    for entry in range(len(boxes)):
        left, top = boxes[entry, 0], boxes[entry, 1]
        right, bottom = boxes[entry, 2], boxes[entry, 3]
        if left < right and top < bottom:
            for row in range(top // rows, (bottom - 1) // rows + 1):
                for column in range(left // columns, (right - 1) // columns + 1):
                    numbers.append(row * across + column)
                    entries.append(entry)
    return np.array(numbers), np.array(entries)


@kernel
def _reached(boxes: Array, chosen: Array, window: Window) -> tuple[int, int, int, int]:
    bottom, top, right, left = window
    for entry in chosen:
        left, top = min(left, boxes[entry, 0]), min(top, boxes[entry, 1])
        right, bottom = max(right, boxes[entry, 2]), max(bottom, boxes[entry, 3])
    return (
        max(top, window.top),
        min(bottom, window.bottom),
        max(left, window.left),
        min(right, window.right),
    )


def _distinct(owners: Array, entries: Array) -> Array:
    rising = owners[entries]
    return rising[np.diff(rising, prepend=-1) > 0]
