"""Merge a polygon's triangles into few convex pieces.

Neighbours merge wherever the result is convex (Hertel and Mehlhorn). That alone depends on the luck
of the triangulation, so the cuts that remain are then swung to other corners, at random but
repeatably, and merging is tried again after each. Last, the pieces round each sliver are redrawn.
"""

import random
from collections.abc import Callable, Iterator

from rasterpoly.textures.shaping.pieces import Point, Ring, corners, finished, strict, turn
from rasterpoly.textures.shaping.slivers import deeper_pieces, plumper_pair

Edge = tuple[Point, Point]

_SWINGS_PER_CUT = 12
_MAX_SWUNG_CORNERS = 64
_MAX_REDRAWN_CORNERS = 24
_REDRAW_ROUNDS = 4


def merge_triangles(triangles: list[Ring], max_vertices: float) -> list[Ring]:
    """Strictly convex, anticlockwise pieces."""
    mesh = _Mesh(triangles, max_vertices)
    cuts = mesh.cuts()
    cuts.sort(key=lambda cut: -abs(complex(*cut[0]) - complex(*cut[1])))
    cuts = [cut for cut in cuts if not mesh.merge(cut)]
    chance = random.Random(0)
    for _ in range(_SWINGS_PER_CUT):
        cuts = [mesh.swing(cut, chance) for cut in cuts if not mesh.merge(cut)]
    for cut in cuts:
        mesh.merge(cut)
    mesh.redraw(plumper_pair)
    mesh.redraw(deeper_pieces)
    return [piece for piece in mesh.pieces() if len(piece) >= 3]


class _Mesh:
    """Pieces as directed edges, each with its piece on the left; a cut is there both ways."""

    def __init__(self, triangles: list[Ring], max_vertices: float) -> None:
        self.max_vertices = max_vertices
        self.following: dict[Edge, Point] = {}
        self.preceding: dict[Edge, Point] = {}
        for a, b, c in triangles:
            if (b[0] - a[0]) * (c[1] - a[1]) < (b[1] - a[1]) * (c[0] - a[0]):
                b, c = c, b
            for corner in ((a, b, c), (b, c, a), (c, a, b)):
                self._link(*corner)

    def cuts(self) -> list[Edge]:
        return [
            edge for edge in self.following if edge < edge[::-1] and edge[::-1] in self.following
        ]

    def merge(self, cut: Edge) -> bool:
        """Remove a cut if the piece that results is convex and not too large."""
        joined = self._corners_without(cut)
        if any(
            before == after or turn(before, corner, after) < 0 for before, corner, after in joined
        ):
            return False
        if (
            self.max_vertices < float("inf")
            and len(strict(self._both_sides(cut))) > self.max_vertices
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
            at for at in range(size) if turn(ring[at - 1], ring[at], ring[(at + 1) % size]) < 0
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
                turn(*each) >= 0 for each in turns + ends
            ):
                halves = ring[: end + 1], [ring[0], *ring[end:]]
                if all(3 <= len(strict(half)) <= self.max_vertices for half in halves):
                    self._remove(cut)
                    for corner in turns + ends:
                        self._link(*corner)
                    return ring[0], ring[end]
        return cut

    def redraw(self, improve: Callable[[Ring, Ring, float], list[Ring] | None]) -> None:
        """Replace pairs of neighbours with whatever `improve` makes of them."""
        cuts = self.cuts()
        for _ in range(_REDRAW_ROUNDS):
            changed: set[Point] = set()
            for cut in cuts:
                ring = self._both_sides(cut, _MAX_REDRAWN_CORNERS)
                if len(ring) > _MAX_REDRAWN_CORNERS or len(set(ring)) < len(ring):
                    continue
                middle = ring.index(cut[0])
                pieces = improve(ring[: middle + 1], ring[middle:] + ring[:1], self.max_vertices)
                if pieces:
                    self._remove(cut)
                    for piece in pieces:
                        changed.update(piece)
                        for corner in corners(piece):
                            self._link(*corner)
            if not changed:
                return
            cuts = [cut for cut in self.cuts() if changed.issuperset(cut)]

    def pieces(self) -> Iterator[Ring]:
        while self.following:
            (_, corner), after = self.following.popitem()
            ring = [corner]
            while (corner, after) in self.following:
                corner, after = after, self.following.pop((corner, after))
                ring.append(corner)
            yield finished(ring)

    def _link(self, before: Point, corner: Point, after: Point) -> None:
        self.following[before, corner], self.preceding[corner, after] = after, before

    def _corners_without(self, cut: Edge) -> list[tuple[Point, Point, Point]]:
        return [(self.preceding[a, b], a, self.following[b, a]) for a, b in (cut, cut[::-1])]

    def _remove(self, cut: Edge) -> None:
        for corner in self._corners_without(cut):
            self._link(*corner)
        for edge in (cut, cut[::-1]):
            del self.following[edge], self.preceding[edge]

    def _both_sides(self, cut: Edge, most: float = float("inf")) -> Ring:
        """The ring round the two pieces beside a cut, given up on once it is longer than `most`."""
        ring: Ring = []
        for first, second in (cut, cut[::-1]):
            before, corner = first, second
            while corner != first and len(ring) <= most:
                ring.append(corner)
                before, corner = corner, self.following[before, corner]
        return ring
