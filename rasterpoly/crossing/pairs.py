"""Before and after a join's query: which polygons to index, and the order of the matches."""

import math

import numpy as np

from rasterpoly.core.jit import Array, kernel
from rasterpoly.crossing.axis import GridAxis, cell_along, make_axis

_PATIENCE = 64  # columns and points tried for a box before it is given the benefit of the doubt
_POINTS_PER_CELL = 8


@kernel
def arrange_pairs(
    lead: Array, other: Array, lead_count: int, keep_unmatched: bool
) -> tuple[Array, Array]:
    """A stable counting sort by `lead`; a leading row with no match may be paired with −1."""
    slots = np.zeros(lead_count, np.int64)
    for row in lead:
        slots[row] += 1
    total = len(lead)
    if keep_unmatched:
        for row in range(lead_count):
            total += slots[row] == 0
    lead_rows, other_rows = np.empty(total, np.int64), np.full(total, -1, np.int64)
    start = 0
    for row in range(lead_count):
        stop = start + (max(slots[row], 1) if keep_unmatched else slots[row])
        lead_rows[start:stop] = row
        slots[row], start = start, stop
    for pair in range(len(lead)):
        other_rows[slots[lead[pair]]] = other[pair]
        slots[lead[pair]] += 1
    return lead_rows, other_rows


def boxes_near_points(boxes: Array, xs: Array, ys: Array) -> Array:
    """Which (west, south, east, north) boxes may hold one of the points."""
    axes = []
    for values, lows, highs in ((xs, boxes[:, 0], boxes[:, 2]), (ys, boxes[:, 1], boxes[:, 3])):
        # Where points and boxes overlap. Anything beyond falls in the outermost cells.
        low = max(float(np.fmin.reduce(each, initial=np.inf)) for each in (values, lows))
        high = min(float(np.fmax.reduce(each, initial=-np.inf)) for each in (values, highs))
        axes.append(make_axis([low, high], math.sqrt(len(xs) / _POINTS_PER_CELL)))
    return _search_cells(boxes, xs, ys, axes[0], axes[1])


@kernel
def _search_cells(boxes: Array, xs: Array, ys: Array, columns: GridAxis, rows: GridAxis) -> Array:
    """Sort the points into cells, and look for one in each box."""
    cells = np.empty(len(xs), np.int32)
    starts = np.zeros(columns.size * rows.size + 1, np.int64)
    for point in range(len(xs)):
        cells[point] = cell_along(columns, xs[point]) * rows.size + cell_along(rows, ys[point])
        starts[cells[point]] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    order = np.empty(len(xs), np.int64)
    for point in range(len(xs)):  # each cell fills backwards from its end, down to its start
        starts[cells[point]] -= 1
        order[starts[cells[point]]] = point

    near = np.zeros(len(boxes), np.bool_)
    for box in range(len(boxes)):
        west, south, east, north = boxes[box, 0], boxes[box, 1], boxes[box, 2], boxes[box, 3]
        low, high, tries = cell_along(rows, south), cell_along(rows, north), 0
        for column in range(cell_along(columns, west), cell_along(columns, east) + 1):
            first, stop = starts[column * rows.size + low], starts[column * rows.size + high + 1]
            tries += 1 + stop - first
            found = tries > _PATIENCE
            while first < stop and not found:
                x, y = xs[order[first]], ys[order[first]]
                found = (west <= x) & (x <= east) & (south <= y) & (y <= north)
                first += 1
            if found:
                near[box] = True
                break
    return near
