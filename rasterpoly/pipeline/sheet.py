"""The records that pass between stages.

A *node* is a pixel corner where a boundary turns or boundaries meet. A *face* is a 4-connected
patch of equal pixels. Directions and the quadrants round a node are numbered so that, walking out
in direction d, face d is on the left and face d + 1 on the right (y runs down)::

             NORTH 0
          NW 0  │  NE 1
    WEST 3 ─────┼───── EAST 1
          SW 3  │  SE 2
             SOUTH 2
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, Protocol

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, kernel, record
from rasterpoly.core.union_find import find_root, unite

NORTH, EAST, SOUTH, WEST = range(4)
NW, NE, SE, SW = range(4)

# Bits of a node's `edges`.
TO_NORTH, TO_EAST, TO_SOUTH, TO_WEST = 1, 2, 4, 8
UPRIGHT = TO_NORTH | TO_SOUTH
LEVEL = TO_EAST | TO_WEST
ALL_EDGES = UPRIGHT | LEVEL

BEYOND = 0  # the face beyond a sheet's frame

CORNER = record(x="i4", y="i4", edges="u1")
NODE = record(
    x="i4",
    y="i4",
    faces=("i4", (4,)),
    edges="u1",
    shaped="u1",  # the edges that start an arc which the simplify stage has given its line
    inner="?",  # it lies between the ends of such an arc
    cut="u1",  # the edges not to leave by, since their far ends may no longer be in the sheet
)
FACE = record(
    key="u8",  # the bits of the pixel value; 0 where it is not counted
    pixels="i8",
    first="i8",  # y × width + x of its first pixel; faces are in this order
    region="i4",  # the first face of its region: itself, unless joined at corners
    counted="?",  # it has a polygon to come: it is neither left out nor handed out already
)


class ShapedArcs(NamedTuple):
    """The lines that stand in for arcs, in pixel coordinates and with both their ends."""

    ports: Array  # a row for each arc: where it starts and ends; see `port_of`
    offsets: Array
    coords: Array


class Protected(Protocol):
    """The classes from which cleaning takes nothing."""

    @property
    def has_left_out(self) -> bool:
        """Whether the left-out pixels are one of them."""

    def among(self, keys: Array) -> Array:
        """Which of these keys are theirs."""


class Surface(NamedTuple):
    """The real values under a window, and under the row above it."""

    heights: Array  # NaN where there are no data; with no levels, a layer of scores for each class
    classes: Array
    levels: Array  # number k lies between classes k and k + 1
    first_row: int


class Crossings(NamedTuple):
    """Where a surface crosses its levels, in scan order; see `simplify/subpixel.py`."""

    places: Array
    shifts: Array


class ParkedHoles(NamedTuple):
    """Finished rings of faces that still wait; see `sort/parking.py`."""

    owners: Array  # their faces
    starts: Array  # y × width + x of their first corners
    offsets: Array
    coords: Array  # on the map


class Sheet(NamedTuple):
    """The boundaries in pixel rows `top` to `bottom`, framed as if they were a whole raster.

    Nodes are in scan order. A sheet may hold only some of them, but always those on its frame's
    top and bottom lines, which is all that joining it to a neighbour needs.
    """

    nodes: Array
    faces: Array
    top: int
    bottom: int
    shaped: ShapedArcs | None = None
    crossings: Crossings | None = None
    parked: tuple[ParkedHoles, ...] = ()  # a lot from each window, so that joins copy none
    sums: Array | None = None  # of the scores under each face; see `means.py`

    @property
    def nbytes(self) -> int:
        """Roughly the memory that it holds."""
        return self.nodes.nbytes + sum(lot.coords.nbytes for lot in self.parked)


@inlined
def port_of(node: int, direction: int) -> int:
    """A *port* is one way out of one node."""
    return 4 * node + direction


@inlined
def right_of(direction: int) -> int:
    """The quadrant on the right when walking out of a node. The left one has the same number."""
    return (direction + 1) & 3


@helper
def set_node(
    nodes: Array, index: int, x: int, y: int, edges: int, nw: int, ne: int, se: int, sw: int
) -> None:
    node = nodes[index]
    node.x, node.y, node.edges = x, y, edges
    node.faces[NW], node.faces[NE], node.faces[SE], node.faces[SW] = nw, ne, se, sw
    node.shaped, node.inner, node.cut = 0, False, 0


@helper
def alike(faces: Array, one: int, other: int) -> bool:
    """Whether two faces hold the same value, or are both left out."""
    return (faces[one].key == faces[other].key) & (faces[one].counted == faces[other].counted)


@helper
def is_junction(edges: int) -> bool:
    """Whether three or four edges meet."""
    return ((edges & UPRIGHT) == UPRIGHT) | ((edges & LEVEL) == LEVEL)


@helper
def first_in_row(nodes: Array, y: int) -> int:
    """The first node on line `y` or below it."""
    low, high = 0, len(nodes)
    while low < high:
        middle = (low + high) // 2
        if nodes[middle].y < y:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def regions_near_seams(nodes: Array, faces: Array, upper: int, lower: int) -> Array:
    """Whether each face's region has a node on or above line `upper`, or on or below `lower`."""
    near = np.zeros(len(faces), np.bool_)
    upper_end, lower_start = first_in_row(nodes, upper + 1), first_in_row(nodes, lower)
    for start, stop in ((0, upper_end), (lower_start, len(nodes))):
        for node in range(start, stop):
            for quadrant in range(4):
                near[faces[nodes[node].faces[quadrant]].region] = True
    for face in range(len(faces)):
        near[face] = near[faces[face].region]
    return near


@kernel
def mark_nodes_of(nodes: Array, chosen: Array, upper: int, lower: int, marked: Array) -> None:
    """Mark the nodes that touch a chosen face, or lie on or beyond lines `upper` and `lower`."""
    for index in range(len(nodes)):
        node = nodes[index]
        wanted = (node.y <= upper) | (node.y >= lower)
        for quadrant in range(4):
            wanted |= chosen[node.faces[quadrant]]
        marked[index] |= wanted


def excerpt(sheet: Sheet, marked: Array, in_place: bool = False) -> tuple[Sheet, Array]:
    """The marked nodes with the regions that they touch, and those faces' former numbers.

    The nodes are an array of their own, which `join_sheets` can grow in place.
    """
    count = np.count_nonzero(marked)
    nodes = sheet.nodes if in_place and sheet.nodes.flags.owndata else np.empty(count, NODE)
    faces, origin = copy_marked(sheet.nodes, sheet.faces, marked, nodes[:count])
    nodes.resize(count, refcheck=False)
    return Sheet(nodes, faces, sheet.top, sheet.bottom), origin


@kernel
def copy_marked(
    nodes: Array, faces: Array, marked: Array, kept_nodes: Array
) -> tuple[Array, Array]:
    """`excerpt`'s work. `kept_nodes` has a slot for each marked node, and may overlay `nodes`."""
    index = count = 0
    while count < len(kept_nodes):
        # An unmarked node is overwritten by the next, which saves a branch.
        kept_nodes[count] = nodes[index]
        count += marked[index]
        index += 1
    touched = np.zeros(len(faces), np.bool_)
    touched[BEYOND] = True
    for index in range(count):
        for quadrant in range(4):
            touched[faces[kept_nodes[index].faces[quadrant]].region] = True

    number = np.empty(len(faces), np.int32)
    origin = np.empty(len(faces), np.int32)
    face_count = 0
    for face in range(len(faces)):
        number[face], origin[face_count] = face_count, face  # likewise; face_count ≤ face
        face_count += touched[faces[face].region]
    kept_faces = np.empty(face_count, FACE)
    for face in range(face_count):
        kept_faces[face] = faces[origin[face]]
        kept_faces[face].region = number[kept_faces[face].region]
    renumber_faces(kept_nodes, number)
    return kept_faces, origin[:face_count]


@helper
def renumber_faces(nodes: Array, number: Array) -> None:
    for index in range(len(nodes)):
        around = nodes[index].faces
        for quadrant in range(4):
            around[quadrant] = number[around[quadrant]]


def join_shaped(some: Sequence[ShapedArcs]) -> ShapedArcs:
    if len(some) == 1:
        return some[0]
    starts = accumulate((len(each.coords) for each in some), initial=0)
    offsets = [each.offsets[1:] + start for each, start in zip(some, starts, strict=False)]
    return ShapedArcs(
        np.concatenate([each.ports for each in some]),
        np.concatenate([[0], *offsets]),
        np.concatenate([each.coords for each in some]),
    )


@kernel
def join_at_corners(nodes: Array, faces: Array) -> None:
    """Connectivity 8: put equal faces that meet at a corner in one region."""
    parent = np.empty(len(faces), np.int32)
    for face in range(len(faces)):
        parent[face] = faces[face].region
    for index in range(len(nodes)):
        if nodes[index].edges == ALL_EDGES:
            around = nodes[index].faces
            for one, other in ((around[NW], around[SE]), (around[NE], around[SW])):
                if faces[one].counted and alike(faces, one, other):
                    unite(parent, one, other)
    for face in range(len(faces)):
        faces[face].region = find_root(parent, face)
