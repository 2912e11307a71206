"""Flat shapes as JSON: orjson writes each distinct number once, and a kernel lays them out."""

import numpy as np
import orjson

from rasterpoly.core import flat as kinds
from rasterpoly.core.flat import Flat
from rasterpoly.core.geometries import KIND_NAMES
from rasterpoly.core.jit import Array, copy_bytes, helper, inlined, int64, kernel
from rasterpoly.core.repeats import share_rows
from rasterpoly.export.geojson.texts import (
    CLOSE,
    CLOSE_BRACE,
    COMMA,
    OPEN,
    Texts,
    as_bytes,
    from_list,
)

# By Shapely's type number; the last, at −1, is for a missing geometry.
_HEADS = from_list(
    [b'{"type":"%s","coordinates":' % name.encode() for name in KIND_NAMES] + [b"null"]
)
_NUMBER_BYTES = 32  # more than any number takes, and copied in one step


def encode_shapes(shapes: Flat) -> Texts:
    distinct, number = share_rows(shapes.coords.reshape(-1, 1))
    listed = orjson.dumps(distinct.ravel(), option=orjson.OPT_SERIALIZE_NUMPY)
    text = as_bytes(listed[1:-1] + b"," + bytes(_NUMBER_BYTES))
    buffer, ends = _lay_out(shapes, text, _number_starts(text, len(distinct)), number, _HEADS)
    return Texts(buffer, ends[:-1], ends[1:])


@kernel
def _number_starts(text: Array, count: int) -> Array:
    starts = np.zeros(count + 3, np.uint64)
    found = np.uint64(1)
    for at in range(len(text)):
        starts[found] = at + 1
        found += np.uint64(text[at] == COMMA)
    return starts


@kernel
def _lay_out(
    shapes: Flat, text: Array, starts: Array, number: Array, heads: Texts
) -> tuple[Array, Array]:
    size = 2 * len(shapes.coords) + 48 * len(shapes.kinds) + _NUMBER_BYTES
    size += 3 * (len(shapes.part_offsets) + len(shapes.ring_offsets))
    for which in number:
        size += int64(starts[which + np.uint32(1)] - starts[which])
    out = np.empty(size, np.uint8)
    ends = np.zeros(len(shapes.kinds) + 1, np.int64)
    at, axes = 0, shapes.coords.shape[1]
    for row, kind in enumerate(shapes.kinds):
        at = copy_bytes(out, at, heads.buffer, heads.starts[kind], heads.stops[kind])
        has_parts = kind > kinds.POLYGON or shapes.row_offsets[row] == shapes.row_offsets[row + 1]
        has_rings = kind == kinds.POLYGON or kind == kinds.MULTIPOLYGON
        has_points = kind != kinds.POINT and kind != kinds.MULTIPOINT
        if kind != kinds.MISSING:
            at = _open(out, at, has_parts)
            for part in range(shapes.row_offsets[row], shapes.row_offsets[row + 1]):
                if shapes.part_offsets[part] == shapes.part_offsets[part + 1]:
                    continue
                at = _open(out, at, has_rings)
                for path in range(shapes.part_offsets[part], shapes.part_offsets[part + 1]):
                    at = _open(out, at, has_points)
                    for point in range(shapes.ring_offsets[path], shapes.ring_offsets[path + 1]):
                        at = _put_position(out, at, text, starts, number, axes * point, axes)
                    at = _close(out, at, has_points)
                at = _close(out, at, has_rings)
            at = _close(out, at, has_parts)
            out[at - 1] = CLOSE_BRACE
        ends[row + 1] = at
    return out[:at], ends


@inlined
def _put_position(
    out: Array, at: int, text: Array, starts: Array, number: Array, first: int, axes: int
) -> int:
    out[at] = OPEN
    at += 1
    for index in range(first, first + axes):
        start, stop = starts[number[index]], starts[number[index] + np.uint32(1)]
        # The excess is overwritten.
        copy_bytes(out, at, text, int64(start), int64(start) + _NUMBER_BYTES)
        at += int64(stop - start)
    out[at - 1], out[at] = CLOSE, COMMA
    return at + 1


@helper
def _open(out: Array, at: int, wanted: bool) -> int:
    out[at] = OPEN
    return at + wanted


@helper
def _close(out: Array, at: int, wanted: bool) -> int:
    """End an item with a comma; if it is a list, its own last comma becomes the bracket."""
    if wanted:
        at += out[at - 1] == OPEN
        out[at - 1] = CLOSE
        at += 1
    out[at - 1] = COMMA
    return at
