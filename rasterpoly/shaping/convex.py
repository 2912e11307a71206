"""Merge a polygon's triangles into few convex pieces.

Neighbours merge wherever the result is convex (Hertel and Mehlhorn). That alone depends on the luck
of the triangulation, so the cuts that remain are then swung to other corners, at random but
repeatably, and merging is tried again after each.
"""

import random
from collections.abc import Iterator

Point = tuple[float, float]
Edge = tuple[Point, Point]

_STRAIGHT = 1e-11  # the sine of a turn that is only rounding
_SWINGS_PER_CUT = 12
_MAX_SWUNG_CORNERS = 64


def merge_triangles(triangles: list[list[Point]], max_vertices: float) -> list[list[Point]]:
    """Strictly convex, anticlockwise pieces."""
    mesh = _Mesh(triangles, max_vertices)
    cuts = [edge for edge in mesh.following if edge < edge[::-1] and edge[::-1] in mesh.following]
    cuts.sort(key=lambda cut: -abs(complex(*cut[0]) - complex(*cut[1])))
    cuts = [cut for cut in cuts if not mesh.merge(cut)]
    chance = random.Random(0)
    for _ in range(_SWINGS_PER_CUT):
        cuts = [mesh.swing(cut, chance) for cut in cuts if not mesh.merge(cut)]
    for cut in cuts:
        mesh.merge(cut)
    return [piece for piece in mesh.pieces() if len(piece) >= 3]


def _turn(before: Point, corner: Point, after: Point) -> int:
    """1 for left, 0 for straight on, −1 for right or back."""
    turn = (complex(*after) - complex(*corner)) / (complex(*corner) - complex(*before))
    if turn.real > 0 and abs(turn.imag) <= _STRAIGHT * turn.real:
        return 0
    return 1 if turn.imag > 0 else -1


class _Mesh:
    """Pieces as directed edges, each with its piece on the left; a cut is there both ways."""

    def __init__(self, triangles: list[list[Point]], max_vertices: float) -> None:
        self.max_vertices = max_vertices
        self.following: dict[Edge, Point] = {}
        self.preceding: dict[Edge, Point] = {}
        for a, b, c in triangles:
            if (b[0] - a[0]) * (c[1] - a[1]) < (b[1] - a[1]) * (c[0] - a[0]):
                b, c = c, b
            for corner in ((a, b, c), (b, c, a), (c, a, b)):
                self._link(*corner)

    def merge(self, cut: Edge) -> bool:
        """Remove a cut if the piece that results is convex and not too large."""
        corners = self._corners_without(cut)
        if any(
            before == after or _turn(before, corner, after) < 0 for before, corner, after in corners
        ):
            return False
        if (
            self.max_vertices < float("inf")
            and len(_strict(self._both_sides(cut))) > self.max_vertices
        ):
            return False
        self._remove(cut)
        return True

    def swing(self, cut: Edge, chance: random.Random) -> Edge:
        """Move a cut to any place where it leaves its two pieces convex."""
        ring = self._both_sides(cut, _MAX_SWUNG_CORNERS)
        size = len(ring)
        if size > _MAX_SWUNG_CORNERS or len(set(ring)) < size:
            return cut
        reflex = [
            at for at in range(size) if _turn(ring[at - 1], ring[at], ring[(at + 1) % size]) < 0
        ]
        if len(reflex) > 1:
            return cut
        start = reflex[0] if reflex else chance.randrange(size)
        ring = ring[start:] + ring[:start]
        at = chance.randrange(2, size - 1)
        for end in [*range(at, size - 1), *range(2, at)]:
            turns = (ring[end], ring[0], ring[1]), (ring[-1], ring[0], ring[end])
            ends = (ring[end - 1], ring[end], ring[0]), (ring[0], ring[end], ring[end + 1])
            if (ring[0], ring[end]) not in self.following and all(
                _turn(*each) >= 0 for each in turns + ends
            ):
                halves = ring[: end + 1], [ring[0], *ring[end:]]
                if all(3 <= len(_strict(half)) <= self.max_vertices for half in halves):
                    self._remove(cut)
                    for corner in turns + ends:
                        self._link(*corner)
                    return ring[0], ring[end]
        return cut

    def pieces(self) -> Iterator[list[Point]]:
        while self.following:
            (_, corner), after = self.following.popitem()
            ring = [corner]
            while (corner, after) in self.following:
                corner, after = after, self.following.pop((corner, after))
                ring.append(corner)
            yield _strict(ring)

    def _link(self, before: Point, corner: Point, after: Point) -> None:
        self.following[before, corner], self.preceding[corner, after] = after, before

    def _corners_without(self, cut: Edge) -> list[tuple[Point, Point, Point]]:
        return [(self.preceding[a, b], a, self.following[b, a]) for a, b in (cut, cut[::-1])]

    def _remove(self, cut: Edge) -> None:
        for corner in self._corners_without(cut):
            self._link(*corner)
        for edge in (cut, cut[::-1]):
            del self.following[edge], self.preceding[edge]

    def _both_sides(self, cut: Edge, most: float = float("inf")) -> list[Point]:
        """The ring round the two pieces beside a cut, given up on once it is longer than `most`."""
        ring: list[Point] = []
        for first, second in (cut, cut[::-1]):
            before, corner = first, second
            while corner != first and len(ring) <= most:
                ring.append(corner)
                before, corner = corner, self.following[before, corner]
        return ring


def _strict(ring: list[Point]) -> list[Point]:
    return [
        corner
        for at, corner in enumerate(ring)
        if _turn(ring[at - 1], corner, ring[(at + 1) % len(ring)])
    ]
