"""Trace: find the boundary corners in a window of pixels, and the faces between them.

Pixels are compared a whole row at a time, in loops that compile to vector instructions. Everything
after that costs what the boundary costs: there is no label image.
"""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.bits import leading_zeros, trailing_zeros
from rasterpoly.core.jit import Array, frozen, helper, int64, kernel
from rasterpoly.core.union_find import number_sets, unite
from rasterpoly.pipeline.sheet import (
    BEYOND,
    CORNER,
    FACE,
    LEVEL,
    NE,
    NODE,
    NW,
    SE,
    SW,
    TO_EAST,
    TO_NORTH,
    TO_SOUTH,
    TO_WEST,
    UPRIGHT,
    Sheet,
    join_at_corners,
    renumber_faces,
    set_node,
)

_LOW_BIT_OF_EACH_BYTE = np.uint64(0x0101010101010101)
ALL_COUNTED = frozen(np.empty((0, 0), np.uint8))  # in place of None, to share one compiled kernel


class Pixels(NamedTuple):
    """A window of pixels as unsigned integers that are equal where the values are."""

    keys: Array
    counted: Array | None = None  # False where pixels are left out; `keys` is 0 there
    left_out_key: int | None = None
    shown: Array | None = None  # False for those of the left-out pixels that `mask` hides


def trace(pixels: Pixels, top: int, diagonal: bool) -> Sheet:
    """Trace a full-width window whose first row is row `top` of the raster."""
    keys = frozen(pixels.keys)
    counted = ALL_COUNTED if pixels.counted is None else frozen(pixels.counted).view(np.uint8)
    has_left_out, left_out = pixels.left_out_key is not None, np.uint64(pixels.left_out_key or 0)
    nodes, faces = _trace(keys, counted, top, has_left_out, left_out)
    if diagonal:
        join_at_corners(nodes, faces)
    return Sheet(nodes, faces, top, top + len(keys))


@kernel
def _trace(
    keys: Array, counted: Array, top: int, has_left_out: bool, left_out: np.uint64
) -> tuple[Array, Array]:
    nodes, faces = label_faces(find_corners(keys, counted, top), keys.shape[1])
    _read_values(faces, keys, counted, top, has_left_out, left_out)
    return nodes, faces


@kernel
def find_corners(keys: Array, counted: Array, top: int) -> Array:
    """The corners in scan order, with the frame's. `counted` is empty if every pixel counts."""
    height, width = keys.shape
    words = np.zeros(width // 8 + 1, np.uint64)
    edges = words.view(np.uint8)  # one byte for each pixel corner on a line
    # A line adds at most width + 1 corners, so growing once before it always leaves room.
    corners = np.empty(keys.size // 64 + 4 * width + 4, CORNER)
    count = 0
    for line in range(height + 1):
        if count + width + 1 > len(corners):
            grown = np.empty(4 * len(corners), CORNER)
            for index in range(count):
                grown[index] = corners[index]
            corners = grown
        above, below = max(line - 1, 0), min(line, height - 1)
        words[:] = 0
        _mark_edges(keys[above], keys[below], edges)
        if counted.size:
            _mark_edges(counted[above], counted[below], edges)
        if line == 0 or line == height:
            _mark_frame(edges, width, TO_SOUTH if line == 0 else TO_NORTH)
        count = _collect_corners(words, edges, top + line, corners, count)
    return corners[:count]


@helper
def _mark_edges(above: Array, below: Array, edges: Array) -> None:
    """Add to each corner between two pixel rows the edges that leave it."""
    last = len(above) - 1
    for x in range(last):
        edges[x + 1] |= np.uint8(
            (above[x] != above[x + 1]) * TO_NORTH
            | (above[x + 1] != below[x + 1]) * TO_EAST
            | (below[x] != below[x + 1]) * TO_SOUTH
            | (above[x] != below[x]) * TO_WEST
        )
    edges[0] |= UPRIGHT | (above[0] != below[0]) * TO_EAST
    edges[last + 1] |= UPRIGHT | (above[last] != below[last]) * TO_WEST


@helper
def _mark_frame(edges: Array, width: int, inward: int) -> None:
    for x in range(width + 1):
        edges[x] = (edges[x] & inward) | LEVEL
    edges[0] = inward | TO_EAST
    edges[width] = inward | TO_WEST


@helper
def _collect_corners(words: Array, edges: Array, y: int, corners: Array, count: int) -> int:
    """Append the places that have both an upright and a level edge, testing eight at a time.

    A byte's low bits are, from the top, west, south, east and north. Folding it by two bits leaves
    "level" in bit 1 and "upright" in bit 0. What shifts in from the next byte stays above those.
    """
    for index in range(len(words)):
        axes = words[index] | (words[index] >> np.uint64(2))
        found = axes & (axes >> np.uint64(1)) & _LOW_BIT_OF_EACH_BYTE
        while found:
            x = 8 * index + (trailing_zeros(found) >> 3)
            corner = corners[count]
            corner.x, corner.y, corner.edges = x, y, edges[x]
            count += 1
            found &= found - np.uint64(1)  # clears the lowest bit
    return count


@kernel
def label_faces(corners: Array, width: int) -> tuple[Array, Array]:
    """Sweep the corners in scan order, naming the four faces round each.

    Each column remembers the faces beside its open upright edge. A hole's first corner touches no
    known edge; its owner is the face to the right of the nearest open edge on its left.
    """
    nodes = np.empty(len(corners), NODE)
    # A corner opens at most one label, and BEYOND has one too.
    parent = np.empty(len(corners) + 1, np.int32)
    first = np.empty(len(corners) + 1, np.int64)
    parent[BEYOND], first[BEYOND] = BEYOND, -1
    labels = 1
    left_of = np.empty(width + 1, np.int32)
    right_of = np.empty(width + 1, np.int32)
    open_columns = np.zeros(width // 64 + 1, np.uint64)
    ne = se = BEYOND
    for index in range(len(corners)):
        x, y, edges = corners[index].x, corners[index].y, corners[index].edges
        if edges & TO_NORTH:
            nw, ne = left_of[x], right_of[x]
        elif edges & TO_WEST:
            nw = ne
        else:
            nw = ne = right_of[_open_column_before(open_columns, x)] if x else BEYOND
        sw = se if edges & TO_WEST else nw
        if not edges & TO_SOUTH:
            se = sw
            if not edges & TO_EAST:
                unite(parent, ne, sw)
        elif edges & TO_EAST:
            se = labels
            parent[se], first[se] = se, int64(y) * width + x
            labels += 1
        else:
            se = ne
        left_of[x], right_of[x] = sw, se
        column = np.uint64(x & 63)
        still_open = np.uint64((edges & TO_SOUTH) != 0) << column
        open_columns[x >> 6] = (open_columns[x >> 6] & ~(np.uint64(1) << column)) | still_open
        set_node(nodes, index, x, y, edges, nw, ne, se, sw)

    number = parent[:labels]
    faces = np.zeros(number_sets(number), FACE)
    for label in range(labels - 1, -1, -1):
        faces[number[label]].first = first[label]
        faces[number[label]].region = number[label]
    renumber_faces(nodes, number)
    _count_pixels(nodes, faces)
    return nodes, faces


@helper
def _open_column_before(open_columns: Array, x: int) -> int:
    index = x >> 6
    bits_before = (np.uint64(1) << np.uint64(x & 63)) - np.uint64(1)
    word = open_columns[index] & bits_before
    while not word:  # the frame's left edge is always open
        index -= 1
        word = open_columns[index]
    return 64 * index + 63 - leading_zeros(word)


@helper
def _count_pixels(nodes: Array, faces: Array) -> None:
    """A rectilinear area is the sum of ±x·y over its corners.

    x·y is at most MAX_SIDE², or 10¹⁶, and the terms of an edge's two ends nearly cancel.
    """
    for index in range(len(nodes)):
        node = nodes[index]
        product = int64(node.x) * node.y
        faces[node.faces[NW]].pixels += product
        faces[node.faces[NE]].pixels -= product
        faces[node.faces[SE]].pixels += product
        faces[node.faces[SW]].pixels -= product


@helper
def _read_values(
    faces: Array, keys: Array, counted: Array, top: int, has_left_out: bool, left_out: np.uint64
) -> None:
    width = keys.shape[1]
    for index in range(BEYOND + 1, len(faces)):
        face = faces[index]
        row, column = face.first // width - top, face.first % width
        key = np.uint64(keys[row, column])
        is_masked = counted.size > 0 and not counted[row, column]
        if not (is_masked or (has_left_out and key == left_out)):
            face.key, face.counted = key, True
