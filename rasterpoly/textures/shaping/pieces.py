"""Convex pieces as open, anticlockwise rings: their corners, and how thin they are."""

import math
from itertools import combinations

Point = tuple[float, float]
Ring = list[Point]

_STRAIGHT = 1e-11  # the sine of a turn that is only rounding

# Box2D welds vertices within 0.02 units, and ignores those within 0.01 of a line. These have a
# margin, for its single precision and its own choice of line.
_WELDED = 0.0201
LEAST_DEPTH = 0.0125


def turn(before: Point, corner: Point, after: Point) -> int:
    """1 for left, 0 for straight on, −1 for right or back."""
    x, y = corner
    in_x, in_y, out_x, out_y = x - before[0], y - before[1], after[0] - x, after[1] - y
    across, along = in_x * out_y - in_y * out_x, in_x * out_x + in_y * out_y
    if along > 0 and abs(across) <= _STRAIGHT * along:
        return 0
    return 1 if across > 0 else -1


def corners(ring: Ring) -> list[tuple[Point, Point, Point]]:
    """Each vertex, between its neighbours."""
    return list(zip(ring[-1:] + ring[:-1], ring, ring[1:] + ring[:1], strict=True))


def strict(ring: Ring) -> Ring:
    """The ring without the vertices where it runs straight on."""
    return [corner for before, corner, after in corners(ring) if turn(before, corner, after)]


def finished(ring: Ring) -> Ring:
    """The ring as it is handed out: strict, and starting from its leftmost vertex."""
    ring = strict(ring)
    first = ring.index(min(ring)) if ring else 0
    return ring[first:] + ring[:first]


def is_piece(ring: Ring, max_vertices: float) -> bool:
    count = 0
    for corner in corners(ring):
        direction = turn(*corner)
        if direction < 0:
            return False
        count += direction
    return 3 <= count <= max_vertices


def area_and_perimeter(ring: Ring) -> tuple[float, float]:
    area = sum(_cross(ring[0], before, corner) for before, corner, _ in corners(ring)) / 2
    return area, sum(map(math.dist, ring, ring[1:] + ring[:1]))


def plumpness(ring: Ring) -> float:
    """Area over squared perimeter: 1/16 for a square, and near 0 for a sliver of any size."""
    area, perimeter = area_and_perimeter(ring)
    return area / perimeter**2


def depth(ring: Ring) -> float:
    """How far a piece stands out from its longest chord, once Box2D has welded its vertices."""
    ring = finished(ring)
    kept = [
        point
        for at, point in enumerate(ring)
        if all(math.dist(point, earlier) > _WELDED for earlier in ring[:at])
    ]
    if len(kept) < 3:
        return 0
    start, end = max(combinations(kept, 2), key=lambda chord: math.dist(*chord))
    return max(abs(_cross(start, end, point)) for point in kept) / math.dist(start, end)


def _cross(origin: Point, first: Point, second: Point) -> float:
    x, y = origin
    return (first[0] - x) * (second[1] - y) - (first[1] - y) * (second[0] - x)
