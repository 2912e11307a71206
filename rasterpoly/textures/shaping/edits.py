"""An outline as linked rings, and edits to it: what one costs, and whether it keeps it valid.

An edit replaces the vertices between two that stay, `start` and `stop`, with the points in `chain`.
"""

import math
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined
from rasterpoly.crossing.orientation import orientation
from rasterpoly.crossing.rule import meet_ray
from rasterpoly.textures.shaping.obstacles import BLOCK, Obstacles
from rasterpoly.textures.shaping.overlap import RowSums, edge_share

Span = tuple[float, float, float, float]  # an edge's two ends, or a box's two corners

GONE = -1
_AREA_PER_LENGTH = 0.05  # without a price on length, thin spikes would be free


class Outline(NamedTuple):
    points: Array
    after: Array  # GONE for a vertex that was removed
    before: Array
    ring_of: Array
    ring_sizes: Array
    ring_areas: Array
    sums: RowSums
    enclose: bool
    obstacles: Obstacles


@helper
def set_ends(outline: Outline, start: int, stop: int, chain: Array, count: int) -> None:
    """`chain[1 : count + 1]` holds the new points; put the two that stay round them."""
    for axis in range(2):
        chain[0, axis] = outline.points[start, axis]
        chain[count + 1, axis] = outline.points[stop, axis]


@helper
def measure_edit(
    outline: Outline, start: int, stop: int, chain: Array, count: int
) -> tuple[float, float]:
    """How much the edit adds to the area that differs from the mask, and to the ring's area.

    The first is infinite if the outline must enclose the mask and would not.
    """
    solid = area = length = 0.0
    cuts = False
    for link in range(count + 1):
        x1, y1, x2, y2 = chain[link, 0], chain[link, 1], chain[link + 1, 0], chain[link + 1, 1]
        share, edge_cuts = edge_share(outline.sums, x1, y1, x2, y2)
        solid, area, cuts = solid + share, area + (x1 + x2) * (y2 - y1) / 2, cuts | edge_cuts
        length += math.hypot(x2 - x1, y2 - y1)
    vertex = start
    while True:
        x1, y1, x2, y2 = edge_at(outline, vertex)
        length -= math.hypot(x2 - x1, y2 - y1)
        solid = solid - edge_share(outline.sums, x1, y1, x2, y2)[0]
        area = area - (x1 + x2) * (y2 - y1) / 2
        vertex = outline.after[vertex]
        if vertex == stop:
            break
    # An outline that cuts no pixel loses whole ones or none.
    if outline.enclose and (cuts or solid < -0.5):
        return np.inf, area
    return area - 2 * solid + _AREA_PER_LENGTH * length, area


@inlined
def edge_at(outline: Outline, vertex: int) -> Span:
    points, following = outline.points, outline.after[vertex]
    return points[vertex, 0], points[vertex, 1], points[following, 0], points[following, 1]


@helper
def apply_if_valid(outline: Outline, start: int, stop: int, chain: Array, count: int) -> bool:
    ring = outline.ring_of[start]
    area = outline.ring_areas[ring] + measure_edit(outline, start, stop, chain, count)[1]
    if area * outline.ring_areas[ring] <= 0 or not _is_clear(outline, start, stop, chain, count):
        return False
    outline.ring_areas[ring] = area
    kept = start
    for link in range(1, count + 1):
        kept = outline.after[kept]
        outline.points[kept, 0], outline.points[kept, 1] = chain[link, 0], chain[link, 1]
    while outline.after[kept] != stop:
        removed = outline.after[kept]
        outline.after[kept], outline.after[removed] = outline.after[removed], GONE
        outline.ring_sizes[ring] -= 1
    outline.before[stop] = kept
    return True


@helper
def _is_clear(outline: Outline, start: int, stop: int, chain: Array, count: int) -> bool:
    """Whether the new edges meet nothing but at their two ends, and sweep over no vertex."""
    for link in range(count + 1):
        for other in range(link):
            x1 = chain[other, 0]
            y1 = chain[other, 1]
            x2 = chain[other + 1, 0]
            y2 = chain[other + 1, 1]
            if _clash(
                chain, link, x1, y1, x2, y2, other + 1 == link, start == stop and link == count
            ):
                return False
    first = outline.after[start]
    second = first if outline.after[first] == stop else outline.after[first]
    third = second if outline.after[second] == stop else outline.after[second]
    west = south = np.inf
    east = north = -np.inf
    for link in range(count + 2):
        west, east = min(west, chain[link, 0]), max(east, chain[link, 0])
        south, north = min(south, chain[link, 1]), max(north, chain[link, 1])
    for vertex in (first, second, third):
        west, east = min(west, outline.points[vertex, 0]), max(east, outline.points[vertex, 0])
        south, north = min(south, outline.points[vertex, 1]), max(north, outline.points[vertex, 1])
    box = west, south, east, north
    edges, boxes, reach = outline.obstacles
    if west < reach[0] or south < reach[1] or east > reach[2] or north > reach[3]:
        return False

    for vertex in range(len(outline.after)):
        if outline.after[vertex] == GONE or vertex in (start, first, second, third):
            continue
        edge = edge_at(outline, vertex)
        if _is_near(edge, box) and _is_in_the_way(outline, start, stop, chain, count, edge):
            return False
    for block in range(len(boxes)):
        if _is_near(_row(boxes, block), box):
            for row in range(block * BLOCK, min((block + 1) * BLOCK, len(edges))):
                edge = _row(edges, row)
                if _is_near(edge, box) and _is_in_the_way(outline, start, stop, chain, count, edge):
                    return False
    return True


@inlined
def _row(table: Array, row: int) -> Span:
    return table[row, 0], table[row, 1], table[row, 2], table[row, 3]


@inlined
def _is_near(span: Span, box: Span) -> bool:
    x1, y1, x2, y2 = span
    west, south, east, north = box
    return (
        (max(x1, x2) >= west)
        & (min(x1, x2) <= east)
        & (max(y1, y2) >= south)
        & (min(y1, y2) <= north)
    )


@helper
def _is_in_the_way(
    outline: Outline, start: int, stop: int, chain: Array, count: int, edge: Span
) -> bool:
    x1, y1, x2, y2 = edge
    for link in range(count + 1):
        if _clash(chain, link, x1, y1, x2, y2, link == 0, link == count):
            return True
    at_an_end = _is_at(chain, 0, x1, y1) or _is_at(chain, count + 1, x1, y1)
    if not at_an_end and _is_swept(outline, start, stop, chain, count, x1, y1):
        return True
    # A small ring may touch this one at every vertex, and then only its edges tell.
    return _is_swept(outline, start, stop, chain, count, (x1 + x2) / 2, (y1 + y2) / 2)


@inlined
def _is_at(chain: Array, link: int, x: float, y: float) -> bool:
    return chain[link, 0] == x and chain[link, 1] == y


@helper
def _clash(
    chain: Array,
    link: int,
    x1: float,
    y1: float,
    x2: float,
    y2: float,
    may_share_start: bool,
    may_share_end: bool,
) -> bool:
    """Whether a link of the chain meets a segment other than in an end that they may share."""
    ax, ay, bx, by = chain[link, 0], chain[link, 1], chain[link + 1, 0], chain[link + 1, 1]
    shared = 0
    for x, y in ((x1, y1), (x2, y2)):
        if (may_share_start and x == ax and y == ay) or (may_share_end and x == bx and y == by):
            shared += 1
        elif meet_ray(ax, ay, bx, by, x, y)[1]:
            return True
    for x, y in ((ax, ay), (bx, by)):
        if meet_ray(x1, y1, x2, y2, x, y)[1] and not (
            (x == x1 and y == y1) or (x == x2 and y == y2)
        ):
            return True
    straddles = orientation(ax, ay, bx, by, x1, y1) * orientation(ax, ay, bx, by, x2, y2) < 0
    crosses = (
        straddles and orientation(x1, y1, x2, y2, ax, ay) * orientation(x1, y1, x2, y2, bx, by) < 0
    )
    return crosses or shared == 2 or (ax == bx and ay == by)


@helper
def _is_swept(
    outline: Outline, start: int, stop: int, chain: Array, count: int, x: float, y: float
) -> bool:
    swept = False
    for link in range(count + 1):
        swept ^= meet_ray(
            chain[link, 0], chain[link, 1], chain[link + 1, 0], chain[link + 1, 1], x, y
        )[0]
    vertex = start
    while True:
        x1, y1, x2, y2 = edge_at(outline, vertex)
        crosses, touches = meet_ray(x1, y1, x2, y2, x, y)
        swept ^= crosses
        vertex = outline.after[vertex]
        if touches or vertex == stop:
            return swept and not touches  # for a ring that touches here, its other vertices tell
