"""Shortcuts that leave every pixel centre on its own side.

A shortcut must pass strictly between the two centres beside each unit edge that it replaces::

      ·   ·   ·   ·
    ────────┐            the directions that do so form a cone,
      ·   · │ ·   ·      which each further unit edge narrows
            └────────

Such a shortcut sweeps over no other pixel corner, so it needs no guard. Traced corners are the
points furthest from the true outline, so a vertex may *slide* from its corner along the next edge;
that halves the count.
"""

import numpy as np

from rasterpoly.jit import Array, helper, inlined, int64
from rasterpoly.pipeline.sheet import DROPPED
from rasterpoly.pipeline.simplify.guard import Arc

MAX_SLIDE = 127  # a node stores it in one byte
CANDIDATES = 4  # the furthest ends, of which the one that leads on furthest is taken

Vector = tuple[int, int]


@helper
def keep_lossless(arc: Arc, last: int, max_slide: int, ends: Array) -> None:
    """Choose the arc's vertices. `ends` is scratch space for two lists of (corner, slide)."""
    corner = slide = int64(0)
    here, ahead = ends[:CANDIDATES], ends[CANDIDATES : 2 * CANDIDATES]
    while corner < last:
        count = _find_ends(arc, corner, slide, last, max_slide, here)
        best = (count - 1) % CANDIDATES
        furthest = (int64(-1), int64(0))
        for back in range(min(count, CANDIDATES) if count > 1 and here[best, 0] < last else 0):
            option = (count - 1 - back) % CANDIDATES
            found = _find_ends(arc, here[option, 0], here[option, 1], last, max_slide, ahead)
            reached = (ahead[(found - 1) % CANDIDATES, 0], ahead[(found - 1) % CANDIDATES, 1])
            if reached > furthest:
                best, furthest = option, reached
        for place in range(corner + 1, here[best, 0]):
            arc.fates[place] = DROPPED
        corner, slide = here[best, 0], here[best, 1]
        if slide:
            node, (unit_x, unit_y) = arc.nodes[arc.path[corner]], _heading(arc, corner)
            node.slide_x, node.slide_y = slide * unit_x, slide * unit_y


@helper
def _find_ends(arc: Arc, corner: int, slide: int, last: int, max_slide: int, ends: Array) -> int:
    """Count the ends of shortcuts from one point, writing them round and round into `ends`."""
    unit_x, unit_y = _heading(arc, corner)
    from_x, from_y = arc.xs[corner] + slide * unit_x, arc.ys[corner] + slide * unit_y
    x, y = arc.xs[corner + 1] - from_x, arc.ys[corner + 1] - from_y
    low, high = _centres_before(x, y, unit_x, unit_y)
    ends[0, 0], ends[0, 1] = corner + 1, 0
    count = 1
    for edge in range(corner + 1, last):
        unit_x, unit_y = _heading(arc, edge)
        if unit_x * x < 0 or unit_y * y < 0:  # it doubles back
            break
        length = abs(arc.xs[edge + 1] - arc.xs[edge]) + abs(arc.ys[edge + 1] - arc.ys[edge])
        for along in range(1, length + 1):
            x, y = x + unit_x, y + unit_y
            left, right = _centres_before(x, y, unit_x, unit_y)
            low = left if _cross(low, left) > 0 else low
            high = right if _cross(right, high) > 0 else high
            if _cross(low, high) <= 0:
                return count
            at_corner = along == length
            if (at_corner or along <= max_slide) and _cross(low, (x, y)) > 0 < _cross((x, y), high):
                slot = count % CANDIDATES
                ends[slot, 0], ends[slot, 1] = edge + at_corner, 0 if at_corner else along
                count += 1
    return count


@inlined
def _heading(arc: Arc, corner: int) -> Vector:
    return np.sign(arc.xs[corner + 1] - arc.xs[corner]), np.sign(
        arc.ys[corner + 1] - arc.ys[corner]
    )


@helper
def _centres_before(x: int, y: int, unit_x: int, unit_y: int) -> tuple[Vector, Vector]:
    """The pixel centres left and right of the unit edge ending at (x, y), doubled to be whole."""
    middle_x, middle_y = 2 * x - unit_x, 2 * y - unit_y
    return (middle_x + unit_y, middle_y - unit_x), (middle_x - unit_y, middle_y + unit_x)


@helper
def _cross(one: Vector, other: Vector) -> int:
    return one[0] * other[1] - one[1] * other[0]
