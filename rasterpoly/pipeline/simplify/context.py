"""What a sheet must keep so that its undecided arcs can be decided after a join."""

import numpy as np

from rasterpoly.jit import Array, kernel
from rasterpoly.pipeline.sheet import EAST, SOUTH, UNDECIDED, Sheet
from rasterpoly.pipeline.simplify.walk import ends_arc, follow


def nodes_near_open_arcs(
    sheet: Sheet, links: Array, width: int, reach: int, upper: int, lower: int
) -> Array:
    """Mark at least the nodes within `reach` of an undecided arc, by way of a coarse grid."""
    height = sheet.bottom - sheet.top
    shift = reach.bit_length()
    while (height >> shift) * (width >> shift) > 4 * len(sheet.nodes):
        shift += 1
    near = np.zeros(((height >> shift) + 3, (width >> shift) + 3), np.bool_)
    return _mark(sheet.nodes, links, sheet.top, upper, lower, shift, near)


@kernel
def _mark(
    nodes: Array, links: Array, top: int, upper: int, lower: int, shift: int, near: Array
) -> Array:
    marked = np.empty(len(nodes), np.bool_)
    for index in range(len(nodes)):
        waiting = nodes[index].fate == UNDECIDED and not ends_arc(nodes, index)
        marked[index] = waiting or not upper < nodes[index].y < lower
    for index in range(len(nodes)):
        for direction in range(EAST, SOUTH + 1):
            far = follow(nodes, links, index, direction)
            if far >= 0 and (marked[index] or marked[far]):
                start, end = nodes[index], nodes[far]
                for row in range((start.y - top) >> shift, ((end.y - top) >> shift) + 3):
                    for column in range(start.x >> shift, (end.x >> shift) + 3):
                        near[row, column] = True
    for index in range(len(nodes)):
        marked[index] = near[((nodes[index].y - top) >> shift) + 1, (nodes[index].x >> shift) + 1]
    return marked
