"""Shortcuts that leave every pixel centre on its own side.

A shortcut must pass strictly between the two centres beside each unit edge that it replaces::

      ·   ·   ·   ·
    ────────┐            the directions that do so form a cone,
      ·   · │ ·   ·      which each further edge narrows
            └────────

Such a shortcut sweeps over no other pixel corner, so it needs no guard.
"""

import numpy as np

from rasterpoly.jit import helper
from rasterpoly.pipeline.sheet import DROPPED
from rasterpoly.pipeline.simplify.guard import Arc

Vector = tuple[int, int]


@helper
def keep_lossless(arc: Arc, last: int) -> None:
    """From each vertex, go as far as one shortcut can."""
    first = np.int64(0)
    while first < last:
        end = _furthest_shortcut(arc, first, last)
        for place in range(first + 1, end):
            arc.fates[place] = DROPPED
        first = end


@helper
def _furthest_shortcut(arc: Arc, first: int, last: int) -> int:
    # Coordinates are doubled, so that pixel centres are whole numbers.
    best = first + 1
    x = y = 0
    low = high = (0, 0)
    for end in range(first + 1, last + 1):
        to_x, to_y = 2 * (arc.xs[end] - arc.xs[first]), 2 * (arc.ys[end] - arc.ys[first])
        unit_x, unit_y = np.sign(to_x - x), np.sign(to_y - y)
        if unit_x * x < 0 or unit_y * y < 0:  # it doubles back
            break
        # Of a straight edge's unit edges, only the first and the last can narrow the cone.
        for gate_x, gate_y in ((x + unit_x, y + unit_y), (to_x - unit_x, to_y - unit_y)):
            left, right = (gate_x + unit_y, gate_y - unit_x), (gate_x - unit_y, gate_y + unit_x)
            if low == (0, 0) or _cross(low, left) > 0:
                low = left
            if high == (0, 0) or _cross(right, high) > 0:
                high = right
            if _cross(low, high) <= 0:
                return best
        x, y = to_x, to_y
        if _cross(low, (x, y)) > 0 and _cross((x, y), high) > 0:
            best = end
    return best


@helper
def _cross(one: Vector, other: Vector) -> int:
    return one[0] * other[1] - one[1] * other[0]
