"""Walk each face's boundary into rings, and order them into polygons."""

from typing import NamedTuple

import numpy as np

from rasterpoly.jit import Array, helper, kernel
from rasterpoly.pipeline.sheet import (
    ALL_EDGES,
    DROPPED,
    EAST,
    SOUTH,
    TO_EAST,
    TO_SOUTH,
)
from rasterpoly.pipeline.sort.links import step

RING = np.dtype([("start", "i8"), ("stop", "i8"), ("face", "i4")], align=True)
_OPENS_DOWNWARD = TO_EAST | TO_SOUTH


def _next_direction(edges: int, heading: int) -> int:
    """Keep the face on the right: turn right if possible, else go straight, else turn left."""
    choices = [(heading + turn) % 4 for turn in (1, 0, 3)]
    return next((choice for choice in choices if edges >> choice & 1), heading)


_NEXT_DIRECTION = np.array(
    [_next_direction(edges, heading) for edges in range(16) for heading in range(4)], np.uint8
)


class Rings(NamedTuple):
    """Rings as runs of node numbers; each face's shell comes first, then its holes."""

    path: Array
    rings: Array  # of RING, face by face
    face_offsets: Array  # into `rings`
    faces: Array  # the numbers of the faces, rising


def sort_rings(nodes: Array, links: Array, wanted: Array) -> Rings:
    """The rings of the wanted faces, without the nodes that the simplify stage dropped."""
    path, rings = _walk_all(nodes, links, wanted)
    return Rings(path, *_group_by_face(rings, len(wanted)))


@kernel
def _walk_all(nodes: Array, links: Array, wanted: Array) -> tuple[Array, Array]:
    visits = 0
    for index in range(len(nodes)):
        around = nodes[index].faces
        for direction in range(4):
            visits += (nodes[index].edges >> direction) & wanted[around[(direction + 1) & 3]]
    path = np.empty(visits + 1, np.int32)
    rings = np.empty(visits // 4, RING)
    left_by = np.zeros(len(nodes), np.uint8)
    length = count = 0
    for start in range(len(nodes)):
        # A ring's first node in scan order opens east and south. Shells leave it eastward.
        if nodes[start].edges & _OPENS_DOWNWARD != _OPENS_DOWNWARD:
            continue
        for direction in (EAST, SOUTH):
            face = nodes[start].faces[direction + 1]
            if wanted[face] and not left_by[start] >> direction & 1:
                ring = rings[count]
                ring.start, ring.face = length, face
                length = _walk(nodes, links, start, direction, left_by, path, length)
                ring.stop = length
                count += 1
    return path, rings[:count]


@helper
def _walk(
    nodes: Array, links: Array, start: int, heading: int, left_by: Array, path: Array, length: int
) -> int:
    """Append one ring to `path`.

    Where a face touches itself at a corner, the walk crosses over to the other pixel. That makes
    a hole which touches its shell, as the OGC rules ask, and not a shell that touches itself::

        # # .
        # . #   ← here
        # # #
    """
    face = nodes[start].faces[(heading + 1) & 3]
    index = start
    while True:
        left_by[index] |= 1 << heading
        path[length] = index
        length += nodes[index].fate != DROPPED
        index = step(links, index, heading)
        if index == start:
            return length
        node = nodes[index]
        if node.edges == ALL_EDGES and node.faces[heading] == face:
            heading = (heading + 3) & 3
        else:
            heading = _NEXT_DIRECTION[4 * node.edges + heading]


@kernel
def _group_by_face(rings: Array, face_count: int) -> tuple[Array, Array, Array]:
    slot = np.zeros(face_count, np.int64)
    for index in range(len(rings)):
        slot[rings[index].face] += 1
    faces = np.empty(face_count, np.int64)
    offsets = np.zeros(face_count + 1, np.int64)
    count = 0
    for face in range(face_count):
        if slot[face]:
            faces[count], offsets[count + 1] = face, offsets[count] + slot[face]
            slot[face] = offsets[count]
            count += 1
    grouped = np.empty(len(rings), RING)
    for index in range(len(rings)):
        grouped[slot[rings[index].face]] = rings[index]
        slot[rings[index].face] += 1
    return grouped, offsets[: count + 1], faces[:count]
