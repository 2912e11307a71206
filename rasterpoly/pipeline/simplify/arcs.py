"""Finding the arcs of a sheet that are ready to be shaped.

An *arc* runs from junction to junction, or is a *loop* with no junction on it. It is always read
from its earliest end in scan order, so its line does not depend on the windows.
"""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, int64, kernel, record
from rasterpoly.pipeline.sheet import BEYOND, EAST, NE, NW, SE, SW, is_junction, port_of
from rasterpoly.pipeline.simplify.links import far_end, onward, opposite

ARC = record(
    first="i8",  # its corners are `first` to `last` inclusive; a loop's last repeats its first
    last="i8",
    start_port="i8",
    end_port="i8",
    mark="i8",  # the steps of all arcs are numbered; this is the number of its start
    steps="i8",  # its length in pixel edges
    start_x="i4",
    start_y="i4",
    end_x="i4",
    end_y="i4",
    is_loop="?",
    counted_on_left="?",
)


class Arcs(NamedTuple):
    table: Array  # of ARC
    corners: Array  # (x, y) rows


@kernel
def take_arcs(nodes: Array, faces: Array, links: Array, upper: int, lower: int) -> Arcs:
    """The unshaped arcs that lie wholly between lines `upper` and `lower`; they count as shaped."""
    open_nodes = 0
    for index in range(len(nodes)):
        open_nodes += not nodes[index].inner
    # A node has four edges and an edge two nodes. An arc has one more corner than it has edges.
    table = np.empty(2 * open_nodes + 1, ARC)
    corners = np.empty((4 * open_nodes + 1, 2), np.int32)
    path = np.empty(open_nodes + 1, np.int32)
    on_open_arc = np.zeros(len(nodes), np.bool_)
    count, used, mark = 0, int64(0), int64(1)
    for is_loop in (False, True):  # what no junction leads to is a loop
        for start in range(len(nodes)):
            node = nodes[start]
            if node.inner or on_open_arc[start] or _ends_arc(nodes, start) == is_loop:
                continue
            for direction in range(4):
                is_waiting = node.edges >> direction & 1 and not node.shaped >> direction & 1
                if not is_waiting or (is_loop and direction != EAST):
                    continue
                last, heading = _walk(nodes, links, start, direction, path, corners[used:])
                is_ready = _lies_between(corners[used : used + last + 1], upper, lower)
                for place in range(1, last):
                    nodes[path[place]].inner, on_open_arc[path[place]] = is_ready, not is_ready
                if is_ready:
                    arc = table[count]
                    arc.first, arc.last, arc.mark, arc.is_loop = used, used + last, mark, is_loop
                    arc.start_port = port_of(start, direction)
                    arc.end_port = port_of(path[last], opposite(heading))
                    arc.counted_on_left = faces[node.faces[direction]].counted
                    node.shaped |= 1 << direction
                    nodes[path[last]].shaped |= 1 << opposite(heading)
                    _measure(table, count, corners[used : used + last + 1])
                    count, used, mark = count + 1, used + last + 1, mark + arc.steps + 1
    return Arcs(table[:count], corners[:used])


@inlined
def _ends_arc(nodes: Array, index: int) -> bool:
    """Junctions do, and the frame's four corners."""
    around = nodes[index].faces
    on_frame = min(min(around[NW], around[NE]), min(around[SE], around[SW])) == BEYOND
    return is_junction(nodes[index].edges) | on_frame


@inlined
def _walk(
    nodes: Array, links: Array, start: int, heading: int, path: Array, corners: Array
) -> tuple[int, int]:
    """Note an arc's nodes and corners. Return its last place, and the heading on arrival."""
    index, place = start, 0
    while True:
        node = nodes[index]
        path[place], corners[place, 0], corners[place, 1] = index, node.x, node.y
        if place:
            if index == start or _ends_arc(nodes, index):
                return place, heading
            heading = onward(node.edges, heading)
        index = far_end(links, index, heading)
        place += 1


@inlined
def _lies_between(corners: Array, upper: int, lower: int) -> bool:
    between = True
    for place in range(len(corners)):
        between &= (upper < corners[place, 1]) & (corners[place, 1] < lower)
    return between


@inlined
def _measure(table: Array, number: int, corners: Array) -> None:
    arc, steps = table[number], 0
    if arc.is_loop:
        _start_at_outermost(corners)
    for place in range(1, len(corners)):
        steps += int64(abs(corners[place, 0] - corners[place - 1, 0]))
        steps += int64(abs(corners[place, 1] - corners[place - 1, 1]))
    arc.steps, arc.start_x, arc.start_y = steps, corners[0, 0], corners[0, 1]
    arc.end_x, arc.end_y = corners[-1, 0], corners[-1, 1]


@helper
def _start_at_outermost(corners: Array) -> None:
    """Every shaper puts a vertex at a loop's start, so let that be where it most needs one."""
    count = len(corners) - 1
    sum_x = sum_y = 0.0
    for place in range(count):
        sum_x, sum_y = sum_x + float(corners[place, 0]), sum_y + float(corners[place, 1])
    best, most = 0, -1.0
    for place in range(count):
        dx, dy = count * float(corners[place, 0]) - sum_x, count * float(corners[place, 1]) - sum_y
        if dx * dx + dy * dy > most:
            best, most = place, dx * dx + dy * dy
    for start, stop in ((0, best), (best, count), (0, count)):  # three reversals make a rotation
        for step in range((stop - start) // 2):
            for axis in range(2):
                one, other = corners[start + step, axis], corners[stop - 1 - step, axis]
                corners[start + step, axis], corners[stop - 1 - step, axis] = other, one
    corners[count, 0], corners[count, 1] = corners[0, 0], corners[0, 1]
