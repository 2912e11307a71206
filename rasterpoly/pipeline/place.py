"""The last step: rings of nodes become flat coordinates on the map."""

from functools import cache

import numpy as np

from rasterpoly.jit import Array, helper, kernel
from rasterpoly.pipeline.sheet import ROUNDED
from rasterpoly.pipeline.simplify.rounding import corner_weights, leg
from rasterpoly.pipeline.sort.rings import Rings, slot_of

Transform = tuple[float, float, float, float, float, float]  # a to f, as in Affine

_weights = cache(corner_weights)


def place_rings(
    nodes: Array, rings: Rings, smooth: int, transform: Transform
) -> tuple[Array, Array]:
    """The rings' coordinates and offsets."""
    offsets = rings.ring_offsets
    if smooth:
        path, offsets = _plan_rounding(nodes, rings.visits, rings.chain_starts, offsets, 2**smooth)
    coords = np.empty((offsets[-1], 2))
    if smooth:
        _put_rounded(coords, nodes, path, rings.ring_offsets, _weights(smooth), transform)
    else:
        _put_vertices(coords, nodes, rings.visits, rings.chain_starts, transform)
    a, b, _, d, e, _ = transform
    _close_rings(coords, offsets, a * e < b * d)
    return coords, offsets


@kernel
def _put_vertices(
    coords: Array, nodes: Array, visits: Array, chain_starts: Array, transform: Transform
) -> None:
    for index in range(len(visits)):
        node = nodes[visits[index].node]
        x, y = np.float64(node.x + node.slide_x), np.float64(node.y + node.slide_y)
        _put(coords, slot_of(visits, index, chain_starts), x, y, transform)


@kernel
def _plan_rounding(
    nodes: Array, visits: Array, chain_starts: Array, offsets: Array, points_per_corner: int
) -> tuple[Array, Array]:
    """The nodes in ring order, and the rings' offsets once their corners are rounded."""
    path = np.empty(offsets[-1], np.int32)
    for index in range(len(visits)):
        path[slot_of(visits, index, chain_starts)] = visits[index].node
    rounded = np.zeros(len(offsets), np.int64)
    for ring in range(len(offsets) - 1):
        rounded[ring + 1] = rounded[ring] + 1
        for slot in range(offsets[ring], offsets[ring + 1] - 1):
            rounded[ring + 1] += points_per_corner if nodes[path[slot]].fate >= ROUNDED else 1
    return path, rounded


@kernel
def _put_rounded(
    coords: Array, nodes: Array, path: Array, offsets: Array, weights: Array, transform: Transform
) -> None:
    slot = 0
    for ring in range(len(offsets) - 1):
        start, stop = offsets[ring], offsets[ring + 1] - 1
        for position in range(start, stop):
            node = nodes[path[position]]
            if node.fate < ROUNDED:
                _put(coords, slot, np.float64(node.x), np.float64(node.y), transform)
                slot += 1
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
                slot += 1
        slot += 1


@helper
def _put(coords: Array, slot: int, x: float, y: float, transform: Transform) -> None:
    a, b, c, d, e, f = transform
    coords[slot, 0] = a * x + b * y + c
    coords[slot, 1] = d * x + e * y + f


@kernel
def _close_rings(coords: Array, offsets: Array, reverse: bool) -> None:
    """Repeat each first point. A mirroring transform needs `reverse`, to keep the winding."""
    for ring in range(len(offsets) - 1):
        start, end = offsets[ring], offsets[ring + 1] - 1
        coords[end, 0], coords[end, 1] = coords[start, 0], coords[start, 1]
        if reverse:
            reverse_ring(coords, start, end + 1)


@helper
def reverse_ring(coords: Array, start: int, stop: int) -> None:
    """Reverse a closed ring in place."""
    for step in range(1, (stop - start) // 2):
        for axis in range(coords.shape[1]):
            one, other = coords[start + step, axis], coords[stop - 1 - step, axis]
            coords[start + step, axis], coords[stop - 1 - step, axis] = other, one
