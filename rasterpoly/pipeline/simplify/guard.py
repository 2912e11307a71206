"""When a shortcut is safe.

A shortcut is safe when the pockets between it and the stretch that it replaces hold no other traced
corner, nor does the shortcut itself::

        ┌───┐ ← stretch
        │ · │   · a corner of an island: this shortcut is refused
    ────┴╌╌╌┴────

Two shortcuts that both pass cannot cross, whatever became of the other arcs, so arcs are
independent. All arithmetic on positions is in integers.
"""

from typing import NamedTuple

import numpy as np

from rasterpoly.jit import Array, helper, inlined, int64

# A shortcut with more near misses than this is refused unexamined, which keeps the time linear.
_FREE_STEPS = 100_000
_NEAR_MISSES = 64


class Arc(NamedTuple):
    """One arc at a time, in buffers that are reused, and the sheet that it lies in."""

    path: Array  # its nodes, in order
    xs: Array
    ys: Array
    fates: Array
    place: Array  # for each node of the sheet, where in `path` it last stood; −1 if never
    nodes: Array
    faces: Array
    links: Array
    buckets: Array  # [y − top, x >> shift]: the first node there or after
    shift: int
    top: int


@inlined
def nodes_between(arc: Arc, y: int, left: float, right: float) -> tuple[int, int]:
    """The range of nodes on line `y` with left ≤ x ≤ right."""
    line, bucket = y - arc.top, int(left) >> arc.shift
    start, end = arc.buckets[line, bucket], arc.buckets[line, arc.buckets.shape[1] - 1]
    span = arc.buckets[line, bucket + 1] - start
    while span > 1:  # a binary search with no branch to mispredict
        half = span >> 1
        start += half if arc.nodes[start + half - 1].x < left else 0
        span -= half
    if start < end and arc.nodes[start].x < left:
        start += 1
    stop = start
    while stop < end and arc.nodes[stop].x <= right:
        stop += 1
    return start, stop


@inlined
def place_on(arc: Arc, node: int, first: int, last: int) -> int:
    """Where a node stands in the stretch `first` to `last`, or −1."""
    place = arc.place[node]
    if first <= place <= last and arc.path[place] == node:
        return place
    if node == arc.path[first]:  # a loop's end stands in two places
        return first
    return last if node == arc.path[last] else -1


@helper
def is_safe(arc: Arc, first: int, last: int) -> bool:
    """Whether the stretch from `first` to `last` may become one segment."""
    x0, y0 = int64(arc.xs[first]), int64(arc.ys[first])
    dx, dy = arc.xs[last] - x0, arc.ys[last] - y0
    west = east = x0
    north = south = y0
    least = most = 0  # cross products: how far the stretch strays to either side
    for place in range(first + 1, last + 1):
        x, y = arc.xs[place], arc.ys[place]
        west, east, north, south = min(west, x), max(east, x), min(north, y), max(south, y)
        side = dx * (y - y0) - dy * (x - x0)
        least, most = min(least, side), max(most, side)

    if max(most, -least) < max(abs(dx), abs(dy)):  # pockets under a pixel deep hold no corner
        return True
    allowance = _NEAR_MISSES + _FREE_STEPS // (last - first)
    for y in range(north, south + 1):
        left, right = np.float64(west), np.float64(east)
        if dy:
            one, other = (dx * (y - y0) - least) / dy, (dx * (y - y0) - most) / dy
            left = max(left, x0 + min(one, other) - 1e-3)
            right = min(right, x0 + max(one, other) + 1e-3)
        start, stop = nodes_between(arc, y, min(left, east), right)
        for node in range(start, stop):
            if place_on(arc, node, first, last) < 0:
                allowance -= 1
                if allowance < 0 or _in_pocket(arc, first, last, arc.nodes[node].x, y):
                    return False
    return True


@helper
def _in_pocket(arc: Arc, first: int, last: int, x: int, y: int) -> bool:
    """Whether the stretch, closed by its shortcut, winds round a point or runs over it."""
    from_x, from_y = int64(arc.xs[first]) - x, int64(arc.ys[first]) - y
    to_x, to_y = int64(arc.xs[last]) - x, int64(arc.ys[last]) - y
    side = from_x * to_y - from_y * to_x
    if side == 0 and from_x * to_x + from_y * to_y <= 0:
        return True
    crossing = int64(to_y > 0) - int64(from_y > 0)
    winding = -crossing if crossing * side > 0 else 0
    for place in range(first, last):
        if arc.xs[place] > x:
            winding += int64(arc.ys[place + 1] > y) - int64(arc.ys[place] > y)
    return winding != 0
