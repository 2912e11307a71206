"""The lines that pass from shaper to shaper: one for each arc, with vertices anywhere."""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, int64, kernel, record
from rasterpoly.pipeline.simplify.arcs import Arcs
from rasterpoly.pipeline.simplify.metric import Metric

# A *link* joins a point to the next, and stands for the arc's steps from `low` to `high`.
POINT = record(x="f8", y="f8", low="i4", high="i4")


class Lines(NamedTuple):
    """Both ends of each line are there, so a loop's last point repeats its first."""

    points: Array  # of POINT
    offsets: Array


@inlined
def span_of(lines: Lines, number: int) -> slice:
    return slice(lines.offsets[number], lines.offsets[number + 1])


@kernel
def empty_lines(arcs: int, capacity: int) -> Lines:
    return Lines(np.empty(capacity, POINT), np.zeros(arcs + 1, np.int64))


@inlined
def longest_line(lines: Lines) -> int:
    longest = 0
    for number in range(len(lines.offsets) - 1):
        longest = max(longest, lines.offsets[number + 1] - lines.offsets[number])
    return longest


@inlined
def set_point(points: Array, index: int, x: float, y: float, low: int, high: int) -> None:
    point = points[index]
    point.x, point.y, point.low, point.high = x, y, low, high


@kernel
def traced_lines(arcs: Arcs) -> Lines:
    """The pixel edges, with a point at every pixel corner along them."""
    table, corners = arcs.table, arcs.corners
    lines = empty_lines(len(table), table[-1].mark + table[-1].steps + 1 - table[0].mark)
    for number in range(len(table)):
        arc, start = table[number], lines.offsets[number]
        x, y, place = int64(arc.start_x), int64(arc.start_y), arc.first + 1
        for step in range(arc.steps):
            set_point(lines.points, start + step, float(x), float(y), step, step + 1)
            to_x, to_y = int64(corners[place, 0]), int64(corners[place, 1])
            x, y = x + (x < to_x) - (x > to_x), y + (y < to_y) - (y > to_y)
            place += (x == to_x) & (y == to_y)
        set_point(lines.points, start + arc.steps, float(x), float(y), arc.steps, arc.steps)
        lines.offsets[number + 1] = start + arc.steps + 1
    return lines


@kernel
def vertices_of(arcs: Arcs, lines: Lines) -> tuple[Array, Array, Array]:
    """Ports, offsets and (x, y) rows, without the points that a line runs straight past."""
    ports = np.empty((len(arcs.table), 2), np.int64)
    offsets = np.zeros(len(lines.offsets), np.int64)
    coords, count = np.empty((lines.offsets[-1], 2)), 0
    for number in range(len(arcs.table)):
        arc, line = arcs.table[number], lines.points[span_of(lines, number)]
        for index in range(len(line)):
            coords[count, 0], coords[count, 1] = line[index].x, line[index].y
            count += index == 0 or index == len(line) - 1 or is_corner(line, index)
        ports[number, 0] = arc.start_port
        ports[number, 1] = arc.end_port
        offsets[number + 1] = count
    return ports, offsets, coords[:count]


@inlined
def is_corner(line: Array, index: int) -> bool:
    before, point, after = line[index - 1], line[index], line[index + 1]
    turn = (point.x - before.x) * (after.y - point.y) - (point.y - before.y) * (after.x - point.x)
    return turn != 0


@inlined
def is_closed(line: Array) -> bool:
    """A loop is, and so is a line that returns to its junction."""
    return line[0].x == line[-1].x and line[0].y == line[-1].y


@inlined
def count_corners(line: Array) -> int:
    """The number of corners between a line's ends."""
    count = 0
    for index in range(1, len(line) - 1):
        count += is_corner(line, index)
    return count


@inlined
def measured(metric: Metric, dx: float, dy: float) -> tuple[float, float]:
    return dx + metric.shear * dy, metric.aspect * dy


@inlined
def in_pixels(metric: Metric, u: float, v: float) -> tuple[float, float]:
    """The inverse of `measured`."""
    return u - metric.shear * v / metric.aspect, v / metric.aspect


@inlined
def squared_distance(u: float, v: float, end_u: float, end_v: float, inverse: float) -> float:
    """Measure from (u, v) to the segment from the origin to the end. See `inverse_length`."""
    share = min(max((u * end_u + v * end_v) * inverse, 0.0), 1.0)
    off_u, off_v = u - share * end_u, v - share * end_v
    return off_u * off_u + off_v * off_v


@inlined
def inverse_length(u: float, v: float) -> float:
    """One over the squared length, which spares a division for each point."""
    return 1 / (u * u + v * v + 1e-300)


@inlined
def farthest(
    line: Array, start: int, stop: int, x1: float, y1: float, x2: float, y2: float, metric: Metric
) -> tuple[int, float]:
    """The point in a range that is furthest from a segment, and its squared distance."""
    end_u, end_v = measured(metric, x2 - x1, y2 - y1)
    inverse = inverse_length(end_u, end_v)
    best, most = start, 0.0
    for index in range(start, stop):
        point = line[np.uint64(index)]
        u, v = measured(metric, point.x - x1, point.y - y1)
        distance = squared_distance(u, v, end_u, end_v, inverse)
        best, most = index if distance > most else best, max(most, distance)
    return best, most


@inlined
def farthest_between(line: Array, first: int, last: int, metric: Metric) -> tuple[int, float]:
    """The point furthest from the shortcut between two others, and its squared distance."""
    start, end = line[first], line[last]
    return farthest(line, first + 1, last, start.x, start.y, end.x, end.y, metric)


@helper
def area_under(line: Array, x: float, y: float) -> float:
    """Twice the signed area that a line of any points sweeps, seen from (x, y)."""
    area = 0.0
    for index in range(len(line) - 1):
        start, end = line[index], line[index + 1]
        area += (start.x - x) * (end.y - y) - (start.y - y) * (end.x - x)
    return area
