"""Before and after a join's query: which polygons to index, and the order of the matches."""

import numpy as np

from rasterpoly.jit import Array, kernel

_PATIENCE = 64  # points tried in one box before it is given the benefit of the doubt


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
        stop = start + max(slots[row], keep_unmatched)
        lead_rows[start:stop] = row
        slots[row], start = start, stop
    for pair in range(len(lead)):
        other_rows[slots[lead[pair]]] = other[pair]
        slots[lead[pair]] += 1
    return lead_rows, other_rows


@kernel
def boxes_near_points(boxes: Array, xs: Array, ys: Array) -> Array:
    """Which (west, south, east, north) boxes may hold one of the points, given in order of x."""
    near = np.zeros(len(boxes), np.bool_)
    for box in range(len(boxes)):
        point = first = np.searchsorted(xs, boxes[box, 0])
        while point < len(xs) and xs[point] <= boxes[box, 2] and not near[box]:
            near[box] = boxes[box, 1] <= ys[point] <= boxes[box, 3] or point - first > _PATIENCE
            point += 1
    return near
