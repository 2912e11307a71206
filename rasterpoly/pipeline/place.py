"""The last step: rings of nodes become flat coordinates on the map."""

from functools import cache

import numpy as np

from rasterpoly.jit import Array, helper, kernel
from rasterpoly.pipeline.sheet import ROUNDED
from rasterpoly.pipeline.simplify.rounding import corner_weights, leg
from rasterpoly.pipeline.sort.rings import Rings

Transform = tuple[float, float, float, float, float, float]  # a to f, as in Affine

_weights = cache(corner_weights)


def place_rings(
    nodes: Array, rings: Rings, smooth: int, transform: Transform
) -> tuple[Array, Array]:
    """Closed rings' coordinates and offsets, with shells counter-clockwise on the map."""
    weights = _weights(smooth)
    offsets = _ring_offsets(nodes, rings.path, rings.rings, len(weights))
    coords = np.empty((offsets[-1], 2))
    _fill(nodes, rings.path, rings.rings, offsets, weights, transform, coords)
    return coords, offsets


@kernel
def _ring_offsets(nodes: Array, path: Array, rings: Array, points_per_corner: int) -> Array:
    offsets = np.zeros(len(rings) + 1, np.int64)
    for index in range(len(rings)):
        start, stop = rings[index].start, rings[index].stop
        offsets[index + 1] = offsets[index] + stop - start + 1
        if points_per_corner > 1:
            for position in range(start, stop):
                if nodes[path[position]].fate >= ROUNDED:
                    offsets[index + 1] += points_per_corner - 1
    return offsets


@kernel
def _fill(
    nodes: Array,
    path: Array,
    rings: Array,
    offsets: Array,
    weights: Array,
    transform: Transform,
    coords: Array,
) -> None:
    mirrored = transform[0] * transform[4] < transform[1] * transform[3]
    stride = -1 if mirrored else 1
    for index in range(len(rings)):
        start, stop = rings[index].start, rings[index].stop
        opening = slot = offsets[index + 1] - 1 if mirrored else offsets[index]
        for position in range(start, stop):
            node = nodes[path[position]]
            if node.fate < ROUNDED:
                x, y = np.float64(node.x + node.slide_x), np.float64(node.y + node.slide_y)
                _put(coords, slot, x, y, transform)
                slot += stride
                continue
            before = nodes[path[position - 1 if position > start else stop - 1]]
            after = nodes[path[position + 1 if position + 1 < stop else start]]
            in_x, in_y = leg(before.x - node.x, before.y - node.y, node.fate - ROUNDED)
            out_x, out_y = leg(after.x - node.x, after.y - node.y, node.fate - ROUNDED)
            for point in range(len(weights)):
                # The sum in brackets is the same either way round, so neighbours agree exactly.
                x = node.x + (weights[point, 0] * in_x + weights[point, 1] * out_x)
                y = node.y + (weights[point, 0] * in_y + weights[point, 1] * out_y)
                _put(coords, slot, x, y, transform)
                slot += stride
        coords[slot, 0], coords[slot, 1] = coords[opening, 0], coords[opening, 1]


@helper
def _put(coords: Array, slot: int, x: float, y: float, transform: Transform) -> None:
    a, b, c, d, e, f = transform
    coords[slot, 0] = a * x + b * y + c
    coords[slot, 1] = d * x + e * y + f
