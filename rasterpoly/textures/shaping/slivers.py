"""Better ways to divide the ground of two neighbouring pieces, when one of them is a sliver.

Both rings start at an end of the cut between them, and stop at its other end.
"""

from collections.abc import Iterator
from itertools import combinations, pairwise

from rasterpoly.textures.shaping.pieces import (
    LEAST_DEPTH,
    Point,
    Ring,
    area_and_perimeter,
    corners,
    depth,
    is_piece,
    plumpness,
    turn,
)

_SLIVER = 0.02  # the plumpness of a rectangle about ten times as long as it is wide
_SURELY_DEEP = 4 * LEAST_DEPTH  # in area per perimeter


def plumper_pair(first: Ring, second: Ring, max_vertices: float) -> list[Ring] | None:
    """Two pieces, the thinner of which is plumper than before."""
    worst = min(plumpness(first), plumpness(second))
    if worst > _SLIVER:
        return None
    best = None
    for pair in _pairs(first[:-1] + second[:-1], max_vertices):
        if (score := min(map(plumpness, pair))) > 1.01 * worst:
            best, worst = pair, score
    return best


def deeper_pieces(first: Ring, second: Ring, max_vertices: float) -> list[Ring] | None:
    """As few pieces as we can find, of which fewer are too thin for Box2D."""
    refused = _is_refused(first) + _is_refused(second)
    ring = first[:-1] + second[:-1]
    if not refused or area_and_perimeter(ring)[0] < 4 * LEAST_DEPTH**2:
        return None
    thin, other = sorted((first, second), key=depth)
    for choices in (
        _pairs(ring, max_vertices),
        _stars(thin, other, 1, max_vertices),
        _stars(thin, other, 2, max_vertices),
    ):
        ranked = sorted(choices, key=lambda pieces: -min(map(plumpness, pieces)))
        for pieces in ranked:
            if sum(map(_is_refused, pieces)) < refused:
                return pieces
    return None


def _is_refused(ring: Ring) -> bool:
    area, perimeter = area_and_perimeter(ring)
    return area < _SURELY_DEEP * perimeter and depth(ring) < LEAST_DEPTH


def _pairs(ring: Ring, max_vertices: float) -> Iterator[list[Ring]]:
    """Every way to make two pieces of a ring with one cut."""
    reflex = {at for at, corner in enumerate(corners(ring)) if turn(*corner) < 0}
    for start, end in combinations(range(len(ring)), 2):
        if reflex <= {start, end} and 1 < end - start < len(ring) - 1:
            pair = [ring[start : end + 1], ring[end:] + ring[: start + 1]]
            if all(is_piece(each, max_vertices) for each in pair):
                yield pair


def _stars(thin: Ring, other: Ring, spokes: int, max_vertices: float) -> Iterator[list[Ring]]:
    """Grow the thin piece to a new vertex, h, inside the other, and cut from there to its corners.

    o--o-----o--o        o--o-----o--o
    |  `-----'  |   ->   |   `.h.'   |
    o-----------o        o-----'-----o
    """
    for hub in _hubs(other):
        if is_piece([*thin, hub], max_vertices):
            for ends in combinations(range(1, len(other) - 1), spokes):
                stops = pairwise([0, *ends, len(other) - 1])
                rest = [[*other[start : end + 1], hub] for start, end in stops]
                if all(is_piece(each, max_vertices) for each in rest):
                    yield [[*thin, hub], *rest]


def _hubs(ring: Ring) -> Iterator[Point]:
    """Points inside a piece, on the way from the middle of its cut to its corners and sides."""
    x, y = _middle(ring[0], ring[-1])
    for far_x, far_y in ring[1:-1] + list(map(_middle, ring, ring[1:])):
        for share in (3 / 4, 1 / 2, 1 / 4, 1 / 16):
            yield x + share * (far_x - x), y + share * (far_y - y)


def _middle(start: Point, end: Point) -> Point:
    return (start[0] + end[0]) / 2, (start[1] + end[1]) / 2
