"""One axis of the grid: a map from coordinates to cell numbers that never decreases.

The index relies on nothing else, so rounding in the map cannot cause a wrong answer.
"""

import math
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined


class GridAxis(NamedTuple):
    """Each stretch between two knots has `cells_each` equal cells. An even axis has one stretch."""

    knots: Array
    scales: Array  # cells per unit in each stretch
    cells_each: int
    size: int


def make_axis(knots: list[float], cells: float) -> GridAxis:
    stretches = len(knots) - 1
    each = max(1, round(cells / stretches))
    widths = [knots[index + 1] - knots[index] for index in range(stretches)]
    if not all(1e-290 < width < math.inf for width in widths):
        return GridAxis(np.array([knots[0], knots[-1]]), np.zeros(1), 1, 1)
    return GridAxis(
        np.array(knots), np.array([each / width for width in widths]), each, each * stretches
    )


@inlined
def cell_along(axis: GridAxis, value: float) -> int:
    stretch, span = 0, len(axis.scales)
    while span > 1:
        half = span >> 1
        stretch += half if axis.knots[stretch + half] <= value else 0
        span -= half
    position = (value - axis.knots[stretch]) * axis.scales[stretch]
    position = min(position, axis.cells_each - 1.0) if position > 0 else 0.0  # NaN gives 0
    return stretch * axis.cells_each + int(position)


@helper
def cell_span(axis: GridAxis, cell: int) -> tuple[float, float]:
    """An interval that holds every coordinate between the knots that maps to this cell.

    `cell_along` rounds twice and this inverse twice more, each time by at most 2⁻⁵³ of the sum of
    the two knots' sizes. The slack is twenty times that.
    """
    stretch, within = divmod(cell, axis.cells_each)
    start, scale = axis.knots[stretch], axis.scales[stretch]
    slack = 1e-14 * abs(start) + 1e-14 * abs(axis.knots[stretch + 1])
    return start + within / scale - slack, start + (within + 1) / scale + slack
