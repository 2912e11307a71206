"""How much of a mask a polygon covers, edge by edge.

By Green's theorem the solid area inside a ring is the integral, round the ring, of the solid length
to the left of each point. So every edge has a share of its own, and trying a change to an outline
costs only the rows that the changed edges span.
"""

import math
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined


class RowSums(NamedTuple):
    lengths: Array  # [row, x]: solid pixels left of x
    integrals: Array  # [row, x]: the integral of that from 0 to x


def row_sums(mask: Array) -> RowSums:
    lengths = np.zeros((mask.shape[0], mask.shape[1] + 1), np.int32)
    np.cumsum(mask, axis=1, out=lengths[:, 1:])
    return RowSums(lengths, np.cumsum(lengths, axis=1, dtype=float) - lengths / 2)


@helper
def edge_share(sums: RowSums, x1: float, y1: float, x2: float, y2: float) -> tuple[float, bool]:
    """An edge's share of the solid area inside its ring, and whether it cuts a solid pixel."""
    share, cuts = 0.0, False
    low, high = min(y1, y2), max(y1, y2)
    for row in range(max(math.floor(low), 0), min(math.ceil(high), len(sums.lengths))):
        top, bottom = max(low, np.float64(row)), min(high, row + 1.0)
        top_x, bottom_x = x1, x2
        if high > low:  # multiplying first keeps a crossing at a pixel corner exact
            top_x = x1 + (top - y1) * (x2 - x1) / (y2 - y1)
            bottom_x = x1 + (bottom - y1) * (x2 - x1) / (y2 - y1)
        left, right = min(top_x, bottom_x), max(top_x, bottom_x)
        if right - left > 1e-3:
            mean = (_sums_at(sums, row, right)[1] - _sums_at(sums, row, left)[1]) / (right - left)
        else:
            mean = _sums_at(sums, row, (left + right) / 2)[0]
        share += mean * (bottom - top)
        cuts |= _sums_at(sums, row, np.ceil(right))[0] > _sums_at(sums, row, np.floor(left))[0]
    return share if y2 > y1 else -share, cuts


@inlined
def _sums_at(sums: RowSums, row: int, x: float) -> tuple[float, float]:
    width = sums.lengths.shape[1] - 1
    if x <= 0:
        return 0.0, 0.0
    column = min(int(x), width)
    length, rest = sums.lengths[row, column], x - column
    solid = sums.lengths[row, min(column + 1, width)] - length
    return length + solid * rest, sums.integrals[row, column] + (length + solid * rest / 2) * rest
