"""Cutting polygons into trapezoids: pairs of edges, over a range of x that both span.

A sweep from west to east keeps the edges that it is passing in pairs, called *gaps*::

      ╱           ────────         ───●╲          ╲          ───╲
     ●  opens        ╱                 ╲ passes    ● closes      ● joins
      ╲             ●  splits      ─────           ╱          ───╱  two gaps
                     ╲
                  ────────

Every change to a gap ends one trapezoid and starts the next. At any x, each edge is thus in exactly
one trapezoid. A ray from below a trapezoid crosses both its edges, and one from above it neither,
so only the trapezoids that hold a point affect its parity. That is true however edges are paired.
Pairing neighbours only keeps trapezoids from overlapping, so the sweep needs neither exact
arithmetic nor valid polygons.
"""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.flat import Flat, rings_of
from rasterpoly.core.jit import Array, helper, inlined, kernel
from rasterpoly.crossing.edges import ends_of
from rasterpoly.crossing.sorting import sort_by_keys

# An upright edge is a trapezoid of no width, with itself as both sides. Points can only touch it.
TRAPEZOID = np.dtype(
    [("west", "f8"), ("east", "f8"), ("floor", "i4"), ("roof", "i4"), ("polygon", "i4")], align=True
)
_LEVELS = 10  # of the skip list; each has a quarter of the gaps of the one below
_HEAD = 0  # the skip list's start and end, which is no gap
_UNSEEN = -1


class _Sweep(NamedTuple):
    points: Array
    gaps: Array  # trapezoids whose east is not yet known
    gap_of: Array  # for each edge
    above: Array  # the open gaps from south to north, as a skip list: [gap, level]
    below: Array


@kernel
def cut_into_trapezoids(polygons: Flat) -> Array:
    points, offsets = polygons.coords, polygons.ring_offsets
    count = len(points)
    # A vertex ends at most one trapezoid, or two where it joins gaps, as at most half of them do.
    # It also starts at most one upright edge.
    out, size = np.empty(3 * count, TRAPEZOID), 0
    most_gaps = count // 2 + 1  # each takes two edges to open, and the head is one more
    sweep = _Sweep(
        points,
        np.empty(most_gaps, TRAPEZOID),
        np.full(count, _UNSEEN, np.int32),
        np.empty((most_gaps, _LEVELS), np.int32),
        np.empty((most_gaps, _LEVELS), np.int32),
    )
    for level in range(_LEVELS):
        sweep.above[_HEAD, level] = sweep.below[_HEAD, level] = _HEAD
    order, spare = np.empty(count, np.int32), np.empty(count, np.int32)
    arriving = np.empty(count, np.int32)  # the edge that leads to each vertex
    for polygon in range(len(polygons.kinds)):
        first_ring, next_ring = rings_of(polygons, polygon)
        vertices = 0
        for ring in range(first_ring, next_ring):
            last = offsets[ring + 1] - 2
            for vertex in range(offsets[ring], last + 1):
                arriving[vertex] = vertex - 1 if vertex > offsets[ring] else last
                order[vertices] = vertex
                vertices += 1
        sort_by_keys(order[:vertices], points, spare)
        stop = _sweep_polygon(sweep, order[:vertices], arriving, out, size)
        for trapezoid in range(size, stop):
            out[trapezoid]["polygon"] = polygon
        size = stop
    return out[:size]


@helper
def _sweep_polygon(sweep: _Sweep, vertices: Array, arriving: Array, out: Array, size: int) -> int:
    """Add one polygon's trapezoids to `out`, and return its new size."""
    newest_gap = _HEAD
    for vertex in vertices:
        x = sweep.points[vertex, 0]
        if x == sweep.points[vertex + 1, 0]:
            upright = out[size]
            upright["west"] = upright["east"] = x
            upright["floor"] = upright["roof"] = vertex
            size += 1
        one, other = arriving[vertex], vertex  # the two edges that meet here
        if sweep.gap_of[one] == _UNSEEN:
            one, other = other, one
        gap, other_gap = sweep.gap_of[one], sweep.gap_of[other]
        if gap == _UNSEEN:
            newest_gap += 1
            size = _open_or_split(sweep, newest_gap, vertex, arriving[vertex], out, size)
            continue
        size = _end_trapezoid(sweep.gaps, gap, x, out, size)
        if other_gap == _UNSEEN:  # passes
            _replace_side(sweep, gap, one, other)
            continue
        _unlink(sweep, other_gap)
        if other_gap != gap:  # joins
            size = _end_trapezoid(sweep.gaps, other_gap, x, out, size)
            floor, roof = sweep.gaps[other_gap]["floor"], sweep.gaps[other_gap]["roof"]
            _replace_side(sweep, gap, one, roof if floor == other else floor)
    return size


@inlined
def _open_or_split(
    sweep: _Sweep, new: int, vertex: int, arriving: int, out: Array, size: int
) -> int:
    """Pair the two edges that start at a vertex with each other, or with the gap round them."""
    points = sweep.points
    x, ahead = points[vertex, 0], vertex + 1
    low, high = vertex, arriving
    if _rise_over(points, arriving, ahead) > 0:
        low, high = high, low

    under = _HEAD  # ends as the highest gap whose floor is below the vertex
    for level in range(_LEVELS - 1, -1, -1):
        over = sweep.above[under, level]
        while over != _HEAD and _starts_above(points, sweep.gaps[over]["floor"], vertex):
            under, over = over, sweep.above[over, level]
        if level < _height(new):
            sweep.below[new, level], sweep.above[new, level] = under, over
            sweep.above[under, level] = sweep.below[over, level] = new

    floor, roof = low, high
    if under != _HEAD and not _starts_above(points, sweep.gaps[under]["roof"], vertex):
        size = _end_trapezoid(sweep.gaps, under, x, out, size)
        floor, roof = high, sweep.gaps[under]["roof"]
        _replace_side(sweep, under, roof, low)
    gap = sweep.gaps[new]
    gap["west"], gap["floor"], gap["roof"] = x, floor, roof
    sweep.gap_of[floor] = sweep.gap_of[roof] = new
    return size


@inlined
def _end_trapezoid(gaps: Array, number: int, x: float, out: Array, size: int) -> int:
    gap = gaps[number]
    if gap["west"] == x:
        return size
    ended = out[size]
    ended["west"], ended["east"] = gap["west"], x
    ended["floor"], ended["roof"] = gap["floor"], gap["roof"]
    gap["west"] = x
    return size + 1


@inlined
def _replace_side(sweep: _Sweep, gap: int, old: int, new: int) -> None:
    if sweep.gaps[gap]["floor"] == old:
        sweep.gaps[gap]["floor"] = new
    else:
        sweep.gaps[gap]["roof"] = new
    sweep.gap_of[new] = gap


@inlined
def _unlink(sweep: _Sweep, gap: int) -> None:
    for level in range(_height(gap)):
        under, over = sweep.below[gap, level], sweep.above[gap, level]
        sweep.above[under, level], sweep.below[over, level] = over, under


@inlined
def _height(gap: int) -> int:
    """How many levels of the skip list hold a gap. The golden ratio scatters the tall ones."""
    chance, height = int(gap) * 0x9E3779B1 & 0xFFFFFFFF, 1
    while height < _LEVELS and chance < 1 << (32 - 2 * height):
        height += 1
    return height


@inlined
def _rise_over(points: Array, edge: int, point: int) -> float:
    """Positive if a point is above an edge's line. An upright edge is taken to lean east."""
    x1, y1, x2, y2 = ends_of(points, edge)
    left = (x2 - x1) * (points[point, 1] - y1) - (y2 - y1) * (points[point, 0] - x1)
    return float(left if x1 < x2 or (x1 == x2 and y1 < y2) else -left)


@inlined
def _starts_above(points: Array, edge: int, vertex: int) -> bool:
    """Whether a vertex is above an edge or, if it is on it, leads off above it."""
    rise = _rise_over(points, edge, vertex)
    return rise > 0 or (rise == 0 and _rise_over(points, edge, vertex + 1) > 0)
