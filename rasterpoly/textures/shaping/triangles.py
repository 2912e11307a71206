"""Triangulate any valid polygon, with one sweep from left to right.

The edges that the sweep line meets are kept in order from the bottom, so each even one and the next
bound a strip of the interior. Behind the line all is triangles, up to a front of vertices that runs
from each edge's left end to its strip's newest vertex, n:

    o--------------- upper edge
      `o.
          n      p       The next vertex, p, is joined to all that it sees of both fronts.
       .o'
    o--------------- lower edge

Rings that touch need no special case, as all the edges at a point are dealt with together.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from functools import cmp_to_key, partial
from itertools import pairwise
from typing import NamedTuple

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import kernel
from rasterpoly.crossing.orientation import orientation
from rasterpoly.textures.shaping.pieces import Point, Ring


class _ActiveEdge(NamedTuple):
    front: Ring  # starts at the edge's left end
    end: Point


def sweep_triangles(polygon: Flat) -> list[Ring]:
    """The triangles inside a polygon, whose rings may run either way."""
    points = [(x, y) for x, y in polygon.coords.tolist()]
    ends_from: dict[Point, Ring] = defaultdict(list)
    for start, stop in pairwise(polygon.ring_offsets):
        for left, right in map(sorted, pairwise(points[start:stop])):
            if left != right:
                ends_from[left].append(right)
    triangles: list[Ring] = []
    edges: list[_ActiveEdge] = []
    for point in sorted(set(points)):
        height = partial(_height, point)
        low, high = bisect_left(edges, 0, key=height), bisect_right(edges, 0, key=height)
        for position in range(low - low % 2, high + high % 2):  # the strips that hold the point
            front, inward = edges[position].front, 1 if position % 2 else -1
            while len(front) > 1 and _side(front[-2], front[-1], point) == inward:
                triangles.append([front[-2], front.pop(), point])
            front.append(point)
        ends = ends_from[point] + [edge.end for edge in edges[low:high] if edge.end != point]
        ends.sort(key=cmp_to_key(partial(_side, point)), reverse=True)
        edges[low:high] = [_ActiveEdge([point], end) for end in ends]
    return triangles


def _height(point: Point, edge: _ActiveEdge) -> int:
    """1 if the edge passes above the point, −1 if below, 0 if through it."""
    return -_side(edge.front[0], edge.end, point)


@kernel
def _side(start: Point, end: Point, point: Point) -> int:
    return orientation(start[0], start[1], end[0], end[1], point[0], point[1])
