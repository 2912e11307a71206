"""Joining rings into one path, for formats that have no holes or no separate pieces.

A *bridge* is an edge that is run there and back, so it encloses nothing::

    ┌────────┐    ┌──┐
    │  ┌─┐   ╞════╡  │
    ╞══╡ │   │    └──┘
    └──┴─┴───┘

Vertices that are neighbours along a Z-order curve are seldom far apart. The shortest such pairs
that join all the rings become bridges, and each then slides along its rings to be shorter still.
"""

import numpy as np

from rasterpoly.jit import Array, helper, inlined, int64, kernel
from rasterpoly.pipeline.sheet import find_root, unite

_GRID_BITS = 20
_SHIFTS = (0.0, 1 / 3, 2 / 3)  # what one curve parts at a cell's border, another has together


@kernel
def bridged(coords: Array, ring_offsets: Array, groups: Array) -> tuple[Array, Array]:
    """One path for each group of rings, without its closing point, and the paths' offsets."""
    rings = len(ring_offsets) - 1
    paths, offsets = np.empty((len(coords) + rings, 2)), np.zeros(len(groups), np.int64)
    for group in range(len(groups) - 1):
        own, at = ring_offsets[groups[group] : groups[group + 1] + 1], offsets[group]
        if len(own) == 2:
            for point in range(own[0], own[1] - 1):
                paths[at, 0], paths[at, 1], at = coords[point, 0], coords[point, 1], at + 1
        elif len(own) > 2:
            at += _splice(coords[own[0] : own[-1]], own - own[0], paths[at:])
        offsets[group + 1] = at
    return paths[: offsets[-1]], offsets


@kernel
def _splice(points: Array, offsets: Array, path: Array) -> int:
    """Each bridge doubles the stops at its two ends, and makes two cycles into one."""
    rings = len(offsets) - 1
    ring_of = np.empty(len(points), np.int64)
    point_at = np.arange(len(points) + 2 * rings)
    following = point_at + 1
    for ring in range(rings):
        ring_of[offsets[ring] : offsets[ring + 1]] = ring
        following[offsets[ring + 1] - 2] = offsets[ring]
    pairs, lengths = _candidates(points, ring_of)
    parent, stops = np.arange(rings), len(points)
    for candidate in np.argsort(lengths, kind="mergesort"):
        one, other = pairs[candidate, 0], pairs[candidate, 1]
        if find_root(parent, ring_of[one]) == find_root(parent, ring_of[other]):
            continue
        unite(parent, ring_of[one], ring_of[other])
        for _ in range(3):
            one = _slide(points, offsets[ring_of[one] :], one, other)
            other = _slide(points, offsets[ring_of[other] :], other, one)
        point_at[stops], following[stops] = other, following[other]
        point_at[stops + 1], following[stops + 1] = one, following[one]
        following[one], following[other], stops = stops, stops + 1, stops + 2
    stop = 0
    for place in range(stops - rings):
        path[place, 0], path[place, 1] = points[point_at[stop], 0], points[point_at[stop], 1]
        stop = following[stop]
    return stops - rings


@kernel
def _candidates(points: Array, ring_of: Array) -> tuple[Array, Array]:
    """Pairs of points of different rings, which are enough to join them all; and their lengths."""
    west, north, span = points[:, 0].min(), points[:, 1].min(), 1e-9
    span = max(span, points[:, 0].max() - west, points[:, 1].max() - north)
    pairs, count = np.empty((len(_SHIFTS) * len(points), 2), np.int64), 0
    lengths, codes = np.empty(len(pairs)), np.empty(len(points))
    for shift in _SHIFTS:
        for point in range(len(points)):
            column = int64(((points[point, 0] - west) / span + shift) * 2 ** (_GRID_BITS - 1))
            row = int64(((points[point, 1] - north) / span + shift) * 2 ** (_GRID_BITS - 1))
            code = 0
            for bit in range(_GRID_BITS):
                code |= (column >> bit & 1) << 2 * bit | (row >> bit & 1) << 2 * bit + 1
            codes[point] = code
        order = np.argsort(codes, kind="mergesort")
        for place in range(1, len(order)):
            one, other = order[place - 1], order[place]
            pairs[count, 0], pairs[count, 1] = one, other
            lengths[count] = _squared_length(points, one, other)
            count += ring_of[one] != ring_of[other]
    return pairs[:count], lengths[:count]


@inlined
def _squared_length(points: Array, one: int, other: int) -> float:
    return (points[one, 0] - points[other, 0]) ** 2 + (points[one, 1] - points[other, 1]) ** 2


@helper
def _slide(points: Array, ring: Array, point: int, target: int) -> int:
    """The nearest to `target` of the few points to each side. `ring` starts with its offsets."""
    start, size = ring[0], ring[1] - ring[0] - 1
    best = start + (point - start) % size  # never the closing point
    for step in range(-min(size, 32), min(size, 32)):
        near = start + (point - start + step) % size
        if _squared_length(points, near, target) < _squared_length(points, best, target):
            best = near
    return best
