"""`min_area`: each small region joins its largest neighbour.

All specks choose at once, by the regions' sizes as traced; of equals, the earlier in scan order is
the larger. A group of specks that is still too small chooses again, so the rounds are few.
"""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, kernel, uint64
from rasterpoly.core.union_find import find_root, unite
from rasterpoly.pipeline.ground import Ground
from rasterpoly.pipeline.sheet import (
    BEYOND,
    NE,
    NW,
    SE,
    SW,
    TO_EAST,
    TO_SOUTH,
    Sheet,
    is_junction,
    mark_nodes_of,
)


class Specks(NamedTuple):
    min_area: float
    diagonal: bool
    ground: Ground | None = None

    def donors(self, sheet: Sheet, sizes: Array, firsts: Array) -> Array:
        small = sheet.faces["counted"] & (sizes < self.min_area)
        pairs = _neighbours(sheet.nodes, sheet.faces, small, self.diagonal)
        return _merge(pairs, sheet.faces, sizes, firsts, self.min_area)

    def doubts(self, sheet: Sheet, sizes: Array, on_seam: Array) -> tuple[Array, Array]:
        small = sheet.faces["counted"] & (sizes < self.min_area)
        pairs = _neighbours(sheet.nodes, sheet.faces, small, self.diagonal)
        doubtful, consulted = _spread_doubt(pairs, sheet.faces, small, on_seam)
        evidence = np.zeros(len(sheet.nodes), np.bool_)
        mark_nodes_of(sheet.nodes, consulted, sheet.top, sheet.bottom, evidence)
        return doubtful, evidence


class Crumbs(NamedTuple):
    """The small pieces of instances are dropped, and never given to another."""

    min_area: float
    diagonal: bool
    ground: Ground | None = None

    def donors(self, sheet: Sheet, sizes: Array, firsts: Array) -> Array:
        small = sheet.faces["counted"] & (sizes < self.min_area)
        return np.where(small, BEYOND, np.arange(len(small)))

    def doubts(self, sheet: Sheet, sizes: Array, on_seam: Array) -> tuple[Array, Array]:
        """A ruling's true sizes are all that a window needs."""
        rows = sheet.nodes["y"]
        return np.zeros(len(sizes), np.bool_), (rows == sheet.top) | (rows == sheet.bottom)


@kernel
def _neighbours(nodes: Array, faces: Array, small: Array, diagonal: bool) -> Array:
    """Rows of (speck, neighbour) regions that count, with repeats."""
    region = np.empty(len(faces), np.uint32)
    for face in range(len(faces)):
        region[face] = faces[face].region if faces[face].counted else BEYOND
    # Every stretch of border has a first node, from which it runs east or south.
    openers = np.empty(len(nodes) + 1, np.uint32)
    opener_count = 0
    for index in range(len(nodes)):
        edges = nodes[index].edges
        openers[opener_count] = index
        opener_count += is_junction(edges) | (edges == (TO_EAST | TO_SOUTH))
    # An opener has two borders, or four with the diagonals, and each gives up to two rows. Rows
    # are written before it is known whether they count, which takes one spare.
    pairs = np.empty((opener_count * (8 if diagonal else 4) + 1, 2), np.uint32)
    count = uint64(0)
    for index in openers[:opener_count]:
        around = nodes[index].faces
        nw = region[around[NW]]
        ne = region[around[NE]]
        se = region[around[SE]]
        sw = region[around[SW]]
        count = _add_pair(pairs, count, small, ne, se)
        count = _add_pair(pairs, count, small, sw, se)
        if diagonal:
            count = _add_pair(pairs, count, small, nw, se)
            count = _add_pair(pairs, count, small, ne, sw)
    return pairs[:count]


@inlined
def _add_pair(pairs: Array, count: int, small: Array, one: int, other: int) -> int:
    distinct = (one != other) & (one != BEYOND) & (other != BEYOND)
    for speck, neighbour in ((one, other), (other, one)):
        pairs[count, 0], pairs[count, 1] = speck, neighbour
        count += uint64(distinct & small[speck])
    return count


@kernel
def _merge(pairs: Array, faces: Array, sizes: Array, firsts: Array, min_area: float) -> Array:
    """For each face, the face whose value it takes; BEYOND if it is dropped."""
    leader = np.empty(len(faces), np.int32)
    for face in range(len(faces)):
        leader[face] = faces[face].region
    total = sizes.copy()
    choice = np.zeros(len(faces), np.int32)
    count = len(pairs)
    while count:
        live = 0
        for index in range(count):
            group, other = find_root(leader, pairs[index, 0]), find_root(leader, pairs[index, 1])
            is_live = (group != other) & (total[group] < min_area)
            pairs[live, 0], pairs[live, 1] = group, other
            live += is_live
            best = choice[group]  # BEYOND's size is negative, so anything outranks it
            choice[group] = other if is_live & _outranks(sizes, firsts, other, best) else best
        count = live
        for group in range(len(faces)):
            chosen = choice[group]
            is_mutual = choice[chosen] == group
            if chosen != BEYOND and not (is_mutual and _outranks(sizes, firsts, group, chosen)):
                root = find_root(leader, chosen)
                if root != group:
                    leader[group] = root
                    total[root] += total[group]
        choice[:] = BEYOND

    donors = np.empty(len(faces), np.int32)
    for face in range(len(faces)):
        root = find_root(leader, face)
        donors[face] = root if total[root] >= min_area else BEYOND
    return donors


@helper
def _outranks(sizes: Array, firsts: Array, one: int, other: int) -> bool:
    is_tie = sizes[one] == sizes[other]
    return (sizes[one] > sizes[other]) | (is_tie & (firsts[one] < firsts[other]))


@kernel
def _spread_doubt(pairs: Array, faces: Array, small: Array, on_seam: Array) -> tuple[Array, Array]:
    """The specks that a window cannot decide alone, and those with the specks beside them.

    Doubt starts at the seams and spreads from speck to speck. It stops at one that lies beside a
    large region, since that one joins a large region whatever the others do.
    """
    anchored = np.zeros(len(faces), np.bool_)
    for index in range(len(pairs)):
        speck, neighbour = pairs[index, 0], pairs[index, 1]
        anchored[speck] |= not small[neighbour] and not on_seam[speck]
    cluster = np.empty(len(faces), np.int32)
    for face in range(len(faces)):
        cluster[face] = BEYOND if small[face] and on_seam[face] else faces[face].region
    for index in range(len(pairs)):
        speck, neighbour = pairs[index, 0], pairs[index, 1]
        if small[neighbour] and not anchored[speck] and not anchored[neighbour]:
            unite(cluster, speck, neighbour)

    doubtful = np.empty(len(faces), np.bool_)
    for face in range(len(faces)):
        doubtful[face] = small[face] and find_root(cluster, face) == BEYOND
    consulted = doubtful.copy()
    for index in range(len(pairs)):
        consulted[pairs[index, 0]] |= doubtful[pairs[index, 1]]
    for face in range(len(faces)):
        consulted[face] = consulted[faces[face].region]
    return doubtful, consulted
