"""Join sheets that lie one below the other."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from rasterpoly.core.jit import Array, int64, kernel
from rasterpoly.core.union_find import find_root, number_sets, unite
from rasterpoly.pipeline.means import SUM, add_up
from rasterpoly.pipeline.sheet import (
    BEYOND,
    FACE,
    LEVEL,
    NE,
    NODE,
    SE,
    TO_EAST,
    TO_NORTH,
    TO_SOUTH,
    TO_WEST,
    Crossings,
    ShapedArcs,
    Sheet,
    alike,
    first_in_row,
    join_at_corners,
    join_shaped,
    renumber_faces,
    set_node,
)

MAX_NODES = 2**31 - 2  # nodes and faces are numbered in 32 bits


def join_sheets(
    sheets: Sequence[Sheet], diagonal: bool, in_place: bool = False
) -> tuple[Sheet, list[Array]]:
    """One sheet from several, and for each of those the new numbers of its faces."""
    # A seam has at most the nodes of the two frame lines that it replaces.
    capacity = sum(len(sheet.nodes) for sheet in sheets)
    if capacity > MAX_NODES:
        raise MemoryError(
            f"the open boundaries have over {MAX_NODES:,} corners, which is the limit"
        )
    offsets = [0, *accumulate(len(sheet.faces) for sheet in sheets)]
    all_faces = np.concatenate([sheet.faces for sheet in sheets], dtype=FACE)
    parent = np.arange(len(all_faces), dtype=np.int32)
    parent[offsets[:-1]] = BEYOND
    count = len(sheets[0].nodes)
    # In place, a region that spans the raster is never held twice.
    if in_place and sheets[0].nodes.flags.owndata:
        nodes = sheets[0].nodes
        nodes.resize(capacity, refcheck=False)
    else:
        nodes = np.empty(capacity, NODE)
        nodes[:count].view(np.uint8)[:] = sheets[0].nodes.view(np.uint8)
    moves = [0]  # how far each sheet's nodes, but for those on seams, are from where they were
    for sheet, offset in zip(sheets[1:], offsets[1:], strict=False):
        all_faces["region"][offset : offset + len(sheet.faces)] += offset
        count = _append(nodes, count, sheet.nodes, offset, all_faces, parent)
        moves.append(count - len(sheet.nodes))
    nodes.resize(count, refcheck=False)
    faces = _merge_faces(nodes, all_faces, parent)
    if diagonal:
        join_at_corners(nodes, faces)
    numbers = [parent[start:stop] for start, stop in pairwise(offsets)]
    parked = tuple(
        lot._replace(owners=number[lot.owners])
        for sheet, number in zip(sheets, numbers, strict=True)
        for lot in sheet.parked
    )
    top, bottom = sheets[0].top, sheets[-1].bottom
    sums = None
    if pieces := [sheet.sums for sheet in sheets if sheet.sums is not None]:
        sums = add_up(np.concatenate(pieces, dtype=SUM), parent, len(faces))
    return Sheet(nodes, faces, top, bottom, *_join_extras(sheets, moves), parked, sums), numbers


def _join_extras(
    sheets: Sequence[Sheet], moves: list[int]
) -> tuple[ShapedArcs | None, Crossings | None]:
    """No shaped arc reaches a seam, and each line of crossings is in one sheet only."""
    shaped = [
        sheet.shaped._replace(ports=sheet.shaped.ports + 4 * move)
        for sheet, move in zip(sheets, moves, strict=True)
        if sheet.shaped is not None
    ]
    crossings = [sheet.crossings for sheet in sheets if sheet.crossings is not None]
    return (
        join_shaped(shaped) if shaped else None,
        Crossings(*map(np.concatenate, zip(*crossings, strict=True))) if crossings else None,
    )


@kernel
def _append(nodes: Array, count: int, more: Array, offset: int, faces: Array, parent: Array) -> int:
    """Add a sheet's nodes, replacing the two frame lines at the seam with the real boundary."""
    line = int64(more[0].y)
    start = first_in_row(more, line + 1)
    frame_start = first_in_row(nodes[:count], line)
    seam = _stitch(nodes[frame_start:count], more[:start], offset, faces, parent)
    for index in range(len(seam)):
        nodes[frame_start + index] = seam[index]
    count = frame_start + len(seam)
    for index in range(start, len(more)):
        nodes[count] = more[index]
        for quadrant in range(4):
            nodes[count].faces[quadrant] += offset
        count += 1
    return count


@kernel
def _stitch(upper: Array, lower: Array, offset: int, faces: Array, parent: Array) -> Array:
    """Sweep the frame nodes on both sides of a seam, uniting equal faces that meet across it.

    ::

        upper    a │ b     │ a        A frame node marks each upright edge that reaches the seam.
               ────●───────●────      The real seam has a level edge only where the faces above and
               ────────●────────      below differ, and a node only where such an edge meets an
        lower    a     │ b            upright one.
    """
    seam = np.empty(len(upper) + len(lower), NODE)
    count = up = down = 0
    ne = se = BEYOND
    while up < len(upper):  # both lines end at the raster's right edge
        x = min(upper[up].x, lower[down].x)
        nw, sw = ne, se
        edges = 0 if alike(faces, nw, sw) else TO_WEST
        if upper[up].x == x:
            ne = upper[up].faces[NE]
            edges |= TO_NORTH
            up += 1
        if lower[down].x == x:
            se = lower[down].faces[SE] + offset
            edges |= TO_SOUTH
            down += 1
        if alike(faces, ne, se):
            unite(parent, ne, se)
        else:
            edges |= TO_EAST
        if edges & LEVEL:
            set_node(seam, count, x, upper[0].y, edges, nw, ne, se, sw)
            count += 1
    return seam[:count]


@kernel
def _merge_faces(nodes: Array, pieces: Array, parent: Array) -> Array:
    """Sum the united pieces into faces. `parent` becomes each piece's new number."""
    faces = np.zeros(number_sets(parent), FACE)
    for piece in range(len(pieces) - 1, -1, -1):
        face = parent[piece]
        pixels = faces[face].pixels + pieces[piece].pixels
        faces[face] = pieces[piece]
        faces[face].pixels = pixels
    region = np.empty(len(faces), np.int32)
    for face in range(len(faces)):
        region[face] = face
    for piece in range(len(pieces)):
        unite(region, parent[piece], parent[pieces[piece].region])
    for face in range(len(faces)):
        faces[face].region = find_root(region, face)
    renumber_faces(nodes, parent)
    return faces
