"""The regions as a graph: which touch which, and along how much border.

A *group* is a region, or several that have merged. It is known by its earliest member, whose
record holds the totals. Only small regions list their borders, since only they ever choose.
"""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, inlined, kernel, record, uint64
from rasterpoly.core.union_find import find_root
from rasterpoly.pipeline.sheet import ALL_EDGES, BEYOND, NE, NW, SE, SW

# A group's state. When two merge, the higher stays.
SMALL = 0
OPEN = 1  # small as far as its window can see, but it reaches a seam
DEFERRED = 2  # its turn has come, and its window could not decide it
FIXED = 3  # large or protected, so its value is final

LOTS = 16
_LOW_BITS = np.uint64(2**31 - 1)  # enough for the number of a bin
END = -1  # of a list of borders
_GOLDEN_RATIO, _PLASTIC_RATIO = 0x9E3779B1, 0xC13FA9A9  # 2³² over each; they mix bits well

GROUP = record(
    key="u8",
    pixels="i8",
    area="i8",  # what is compared with `min_area`
    label="i4",  # the key as a small number, in the same order
    low="i4",  # with bins, the lowest and highest class that its pixels had
    high="i4",
    state="u1",
    lot="u1",  # its place among groups of equal size
)
CONTACT = record(one="i4", other="i4", length="i4")  # the length is 0 at a corner
_BORDER = record(other="i4", length="i4", next="i8")


class Adjacency(NamedTuple):
    groups: Array
    parent: Array  # union-find; all that is left out has the root BEYOND
    next_member: Array  # a ring through each group's members
    first_border: Array  # of each member
    borders: Array

    def trimmed(self, count: int) -> "Adjacency":
        """With only the borders that were listed, and the spare."""
        return self._replace(borders=self.borders[: count + 1])


def unlinked(groups: Array, most_borders: int) -> Adjacency:
    own = np.arange(len(groups), dtype=np.int32)
    # A border is written before it is known whether it counts, which takes one spare.
    borders = np.empty(most_borders + 1, _BORDER)
    return Adjacency(groups, own, own.copy(), np.full(len(groups), END, np.int64), borders)


@kernel
def fill_groups(
    graph: Adjacency, faces: Array, sizes: Array, min_area: float, width: int, left: int, top: int
) -> None:
    """Make a group of each region. `left` and `top` place the raster on its source's grid."""
    groups, parent = graph.groups, graph.parent
    for index in range(len(faces)):
        face, group = faces[index], groups[index]
        group.key, group.pixels, group.area, group.state, group.lot = face.key, 0, 0, FIXED, 0
        group.low = group.high = face.key & _LOW_BITS
        parent[index] = face.region if face.counted else BEYOND
        if face.counted:
            groups[face.region].pixels += face.pixels
            groups[face.region].area += sizes[index]
    for index in range(BEYOND + 1, len(faces)):
        if parent[index] == index and groups[index].area < min_area:
            y, x = divmod(uint64(faces[index].first), uint64(width))
            groups[index].state, groups[index].lot = SMALL, lot_at(left + int(x), top + int(y))


@inlined
def lot_at(x: int, y: int) -> int:
    """The black squares of a chessboard come first, so that a row of specks pairs off.

    The rest of the lot is a hash of the place, which no pattern in the pixels is likely to follow.
    """
    mixed = (x * _GOLDEN_RATIO + y * _PLASTIC_RATIO) & 0xFFFFFFFF
    mixed = ((mixed ^ (mixed >> 15)) & 0x7FFFFFFF) * _GOLDEN_RATIO
    return (x + y) % 2 * (LOTS // 2) + (mixed >> 29) % (LOTS // 2)


@kernel
def link_nodes(graph: Adjacency, nodes: Array, diagonal: bool) -> int:
    """List the small regions' borders, and count them: at each node, the edges that end there."""
    region, is_small = graph.parent, np.empty(len(graph.groups), np.bool_)
    for face in range(len(region)):
        is_small[face] = graph.groups[region[face]].state != FIXED
    # First find the nodes beside a small region, without a branch.
    near = np.empty(len(nodes) + 1, np.uint32)
    rises = np.empty(len(nodes) + 1, np.int32)  # how far below the last node in its column each is
    last_y = np.zeros(nodes[-1].x + 1, np.int32)
    near_count = uint64(0)
    for index in range(len(nodes)):
        node, x = nodes[index], np.uint32(nodes[index].x)
        near[near_count], rises[near_count], last_y[x] = index, node.y - last_y[x], node.y
        is_near = False
        for quadrant in range(4):
            is_near |= is_small[np.uint32(node.faces[quadrant])]
        near_count += uint64(is_near)

    count = 0
    for at in range(near_count):
        node = nodes[near[at]]
        nw, ne = region[np.uint32(node.faces[NW])], region[np.uint32(node.faces[NE])]
        se, sw = region[np.uint32(node.faces[SE])], region[np.uint32(node.faces[SW])]
        run = node.x - nodes[np.int64(near[at]) - 1].x
        count = _link(graph, is_small, count, nw, ne, rises[at])
        count = _link(graph, is_small, count, nw, sw, run)
        if diagonal and node.edges == ALL_EDGES:
            count = _link(graph, is_small, count, nw, se, 0)
            count = _link(graph, is_small, count, ne, sw, 0)
    return count


@kernel
def link_contacts(graph: Adjacency, contacts: Array) -> int:
    """List the small groups' borders, and count them."""
    is_small = np.empty(len(graph.groups), np.bool_)
    for group in range(len(is_small)):
        is_small[group] = graph.groups[group].state != FIXED
    count = 0
    for index in range(len(contacts)):
        contact = contacts[index]
        count = _link(graph, is_small, count, contact.one, contact.other, contact.length)
    return count


@inlined
def _link(graph: Adjacency, is_small: Array, count: int, one: int, other: int, length: int) -> int:
    """Two sides that are the same region have no edge between them, and are passed over."""
    is_border = (one != other) & (one != BEYOND) & (other != BEYOND)
    for own, beside in ((np.uint32(one), other), (np.uint32(other), one)):
        border, first = graph.borders[uint64(count)], graph.first_border[own]
        border.other, border.length, border.next = beside, length, first
        is_listed = is_border & is_small[own]
        graph.first_border[own] = count if is_listed else first
        count += is_listed
    return count


@inlined
def list_neighbours(graph: Adjacency, group: int, found: Array) -> int:
    """Write a small group's contacts with other groups, with repeats; return how many."""
    count, member = 0, group
    while True:
        at = graph.first_border[uint64(member)]
        while at != END:
            border, contact = graph.borders[uint64(at)], found[uint64(count)]
            other = find_root(graph.parent, border.other)
            contact.other, contact.length = other, border.length
            count += other != group
            at = border.next
        member = graph.next_member[uint64(member)]
        if member == group:
            return count


@inlined
def join_groups(graph: Adjacency, one: int, other: int, min_area: float) -> int:
    """Merge two groups of one value, and return the group that they make."""
    one, other = find_root(graph.parent, one), find_root(graph.parent, other)
    if one == other:
        return one
    kept, gone = graph.groups[min(one, other)], graph.groups[max(one, other)]
    graph.parent[max(one, other)] = min(one, other)
    ring = graph.next_member
    ring[one], ring[other] = ring[other], ring[one]
    kept.pixels += gone.pixels
    kept.area += gone.area
    kept.low, kept.high = min(kept.low, gone.low), max(kept.high, gone.high)
    kept.state = FIXED if kept.area >= min_area else max(kept.state, gone.state)
    return min(one, other)
