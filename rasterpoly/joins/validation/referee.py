"""The crossing test in rational arithmetic, to settle a disagreement."""

from fractions import Fraction

import numpy as np

from rasterpoly.core.flat import Flat


def contains_exactly(polygons: Flat, row: int, x: float, y: float) -> bool:
    """It shares no code with either side."""
    inside = False
    for ring in range(*polygons.part_offsets[polygons.row_offsets[row : row + 2]]):
        points = polygons.coords[polygons.ring_offsets[ring] : polygons.ring_offsets[ring + 1]]
        sides = np.sign(points[:, 0] - x)
        for edge in np.flatnonzero(sides[:-1] * sides[1:] <= 0):
            (x1, y1), (x2, y2) = sorted(
                (Fraction(px) - Fraction(x), Fraction(py) - Fraction(y))
                for px, py in points[edge : edge + 2]
            )
            turn = x2 * y1 - x1 * y2
            if turn == 0 and y1 * y2 <= 0:
                return False
            inside ^= x1 < 0 < turn
    return inside
