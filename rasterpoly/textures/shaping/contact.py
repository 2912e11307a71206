"""Whether polygons overlap, as against touching or keeping apart.

Where no two edges cross, boundaries meet only at vertices. Cut at those, each stretch of an edge is
wholly inside the other polygons or not at all, and its middle tells which.
"""

import numpy as np

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array, frozen, inlined, kernel
from rasterpoly.crossing.index import Index
from rasterpoly.crossing.orientation import orientation
from rasterpoly.crossing.rule import INSIDE
from rasterpoly.textures.shaping.obstacles import BLOCK, Obstacles, edges_of, obstacles_within


def interiors_meet(one: Flat, other: Flat) -> bool:
    """The polygons must be valid, and have no shell in common.

    A middle is rounded, so a slanted edge that both share may count as an overlap.
    """
    return len(other.coords) > 0 and (_enters(one, other) or _enters(other, one))


def _enters(one: Flat, other: Flat) -> bool:
    """Whether one's boundary passes through the inside of the other."""
    crosses, middles = _middles(edges_of(one), obstacles_within(other, np.zeros(4)))
    if crosses:
        return True
    xs, ys = map(frozen, middles.T)
    return Index(other, len(xs)).all_matches(xs, ys, INSIDE, INSIDE, 1).size > 0


@kernel
def _middles(edges: Array, others: Obstacles) -> tuple[bool, Array]:
    """Whether any edges cross; if none do, the middles of the stretches."""
    # A vertex cuts one edge at most, or two where parts share a border.
    middles, count = np.empty((len(edges) + 2 * len(others.edges), 2)), 0
    cuts = np.empty(len(others.edges) + 2)
    for edge in range(len(edges)):
        x1, y1, x2, y2 = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
        found = _find_cuts(x1, y1, x2, y2, others, cuts)
        if found < 0:
            return True, middles[:0]
        for cut in range(1, found):
            if cuts[cut - 1] < cuts[cut] and count < len(middles):
                share = (cuts[cut - 1] + cuts[cut]) / 2
                middles[count, 0] = x1 + share * (x2 - x1)
                middles[count, 1] = y1 + share * (y2 - y1)
                count += 1
    return False, middles[:count]


@inlined
def _find_cuts(x1: float, y1: float, x2: float, y2: float, others: Obstacles, cuts: Array) -> int:
    """List in order the shares of an edge at which it ends or meets a vertex of the others.

    Returns how many there are, or −1 if one of their edges crosses it.
    """
    cuts[0], cuts[1], found = 0.0, 1.0, 2
    for block in range(len(others.boxes)):
        box = others.boxes[block]
        if (
            max(x1, x2) < box[0]
            or max(y1, y2) < box[1]
            or min(x1, x2) > box[2]
            or min(y1, y2) > box[3]
        ):
            continue
        for other in others.edges[block * BLOCK : (block + 1) * BLOCK]:
            x3, y3, x4, y4 = other[0], other[1], other[2], other[3]
            side = orientation(x1, y1, x2, y2, x3, y3)
            if side == 0:
                share = (x3 - x1) / (x2 - x1) if x1 != x2 else (y3 - y1) / (y2 - y1)
                if 0 < share < 1:
                    place = found
                    while cuts[place - 1] > share:
                        cuts[place] = cuts[place - 1]
                        place -= 1
                    cuts[place] = share
                    found += 1
            elif (
                side * orientation(x1, y1, x2, y2, x4, y4) < 0
                and orientation(x3, y3, x4, y4, x1, y1) * orientation(x3, y3, x4, y4, x2, y2) < 0
            ):
                return -1
    return found
