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

from rasterpoly.core.flat import offsets_of
from rasterpoly.core.jit import Array, helper, inlined, int64, kernel
from rasterpoly.core.union_find import find_root, unite
from rasterpoly.crossing.sorting import spread_bits

_BITS = 16
_SHIFTS = (0.0, 2**_BITS / 3, 2 * 2**_BITS / 3)  # what one curve parts, another keeps together


def bridged(coords: Array, ring_offsets: Array, groups: Array) -> tuple[Array, Array]:
    """One path for each group of rings, without its closing point, and the paths' offsets."""
    rings = np.arange(len(ring_offsets) - 1)
    group_of = np.repeat(np.arange(len(groups) - 1), np.diff(groups))
    sizes = np.diff(ring_offsets) * (np.diff(groups) > 1)[group_of]  # a lone ring needs no bridge
    owners = np.repeat(rings, sizes)
    points = np.arange(len(owners)) + (ring_offsets - offsets_of(sizes))[owners]
    return _splice(coords, ring_offsets, groups, _candidates(coords, points, owners, group_of))


def _candidates(coords: Array, points: Array, owners: Array, group_of: Array) -> Array:
    """Rows of two points and their two rings, shortest first, enough to join every group."""
    found, groups = [], group_of[owners]
    for shift in _SHIFTS:
        order = np.argsort(_places_on_curve(coords, points, groups, shift))
        rings = owners[order]
        at = np.flatnonzero((rings[1:] != rings[:-1]) & (groups[1:] == groups[:-1]))
        found.append(
            np.column_stack([points[order[at]], points[order[at + 1]], rings[at], rings[at + 1]])
        )
    pairs = np.concatenate(found)
    lengths = np.hypot(*(coords[pairs[:, 0]] - coords[pairs[:, 1]]).T)
    return pairs[np.argsort(lengths, kind="stable")]


@kernel
def _places_on_curve(coords: Array, points: Array, groups: Array, shift: float) -> Array:
    """The group, and then the bits of x and y by turns. The curve repeats every 2**16 pixels."""
    places = np.empty(len(points), np.int64)
    for index in range(len(points)):
        column = int64(coords[points[index], 0] + shift)
        row = int64(coords[points[index], 1] + shift)
        places[index] = (
            groups[index] << 2 * _BITS
            | spread_bits(column % 2**_BITS)
            | spread_bits(row % 2**_BITS) << 1
        )
    return places


@kernel
def _splice(coords: Array, offsets: Array, groups: Array, pairs: Array) -> tuple[Array, Array]:
    """Each bridge doubles the stops at its two ends, and makes two cycles into one."""
    rings, stops = len(offsets) - 1, len(coords)
    point_at = np.empty(stops + 2 * rings, np.int64)
    following = np.empty(stops + 2 * rings, np.int64)
    parent = np.empty(rings, np.int64)
    for ring in range(rings):
        for point in range(offsets[ring], offsets[ring + 1]):
            point_at[point], following[point] = point, point + 1
        following[offsets[ring + 1] - 2], parent[ring] = offsets[ring], ring
    for pair in range(len(pairs)):
        one = pairs[pair, 0]
        other = pairs[pair, 1]
        ring = pairs[pair, 2]
        other_ring = pairs[pair, 3]
        if find_root(parent, ring) == find_root(parent, other_ring):
            continue
        unite(parent, ring, other_ring)
        for _ in range(3):
            one = _slide(coords, offsets[ring:], one, other)
            other = _slide(coords, offsets[other_ring:], other, one)
        point_at[stops], following[stops] = other, following[other]
        point_at[stops + 1], following[stops + 1] = one, following[one]
        following[one], following[other], stops = stops, stops + 1, stops + 2

    paths, ends = np.empty((stops - rings, 2)), np.zeros(len(groups), np.int64)
    for group in range(len(groups) - 1):
        first, last = groups[group], groups[group + 1]
        size = offsets[last] - offsets[first] + last - first - 2 if last > first else 0
        ends[group + 1], stop = ends[group] + size, offsets[first]
        for place in range(ends[group], ends[group + 1]):
            paths[place, 0], paths[place, 1] = coords[point_at[stop], 0], coords[point_at[stop], 1]
            stop = following[stop]
    return paths, ends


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
