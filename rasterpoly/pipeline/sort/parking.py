"""Parking: the holes of a waiting face are finished before the face is.

A hole lies strictly inside its face's shell, so it touches no seam, and nothing in another window
can change it. Its ring is therefore made with the window's own, and set aside as coordinates. Only
the shell's nodes go on to be joined. An ocean or a forest has most of its corners in holes::

    ──┬───────────┬──  seam
      │ ┌─┐   ┌┐  │
      │ └─┘   └┘  │    two holes are parked, and the shell waits
      └───────────┘

Shaped rings are not parked, because their nodes have a say in the shapes of others.
"""

from collections.abc import Sequence

import numpy as np

from rasterpoly.core.flat import offsets_of
from rasterpoly.core.jit import Array, int64, kernel
from rasterpoly.pipeline.sheet import ParkedHoles
from rasterpoly.pipeline.sort.rings import Rings, fragment_of

_HANDED_OUT, _WAITS, _PARKED = range(3)  # what becomes of a ring


@kernel
def park_holes(
    nodes: Array, rings: Rings, coords: Array, finished: int, width: int, needed: Array
) -> tuple[Array, Array, Array, Array]:
    """The fields of `ParkedHoles`, for all but the first `finished` faces of the rings.

    The nodes of those faces' shells are marked as `needed`. A hole may share one, so its way out
    of each node is marked as cut, and later sweeps pass it over.
    """
    face_offsets, ring_offsets = rings.face_offsets, rings.ring_offsets
    ring_count = len(ring_offsets) - 1
    count = ring_count - face_offsets[finished] - (len(rings.faces) - finished)
    owners, starts = np.empty(count, np.int32), np.empty(count, np.int64)
    holes, offsets = np.empty(count, np.int64), np.zeros(count + 1, np.int64)
    fates = np.zeros(ring_count, np.uint8)
    hole = 0
    for row in range(finished, len(rings.faces)):
        fates[face_offsets[row]] = _WAITS
        for ring in range(face_offsets[row] + 1, face_offsets[row + 1]):
            first = nodes[rings.first_nodes[ring]]
            fates[ring], holes[hole] = _PARKED, ring
            owners[hole], starts[hole] = rings.faces[row], int64(first.y) * width + first.x
            offsets[hole + 1] = offsets[hole] + ring_offsets[ring + 1] - ring_offsets[ring]
            hole += 1
    for index in range(len(rings.visits)):
        visit = rings.visits[index]
        node = np.uint32(visit.node)
        fate = fates[np.uint32(rings.of_fragment[fragment_of(visit.chain)])]
        needed[node] |= fate == _WAITS
        nodes[node].cut |= int64(fate == _PARKED) << int64(visit.leave)
    parked = np.empty((offsets[count], 2))
    _copy_rings(coords, ring_offsets, holes, parked, offsets)
    return owners, starts, offsets, parked


def with_parked_holes(
    nodes: Array,
    rings: Rings,
    coords: Array,
    parked: Sequence[ParkedHoles],
    wanted: Array,
    width: int,
) -> tuple[Array, Array, Array]:
    """The rings' face offsets, ring offsets and coordinates, with the wanted faces' holes put back.

    A face's rings are in scan order of their first corners, as if none had been parked.
    """
    due = [(lot, np.flatnonzero(wanted[lot.owners])) for lot in parked]
    due = [(lot, chosen) for lot, chosen in due if len(chosen)]
    if not due:
        return rings.face_offsets, rings.ring_offsets, coords
    first = nodes[rings.first_nodes]
    own = ParkedHoles(
        np.repeat(rings.faces, np.diff(rings.face_offsets)),
        first["y"].astype(np.int64) * width + first["x"],
        rings.ring_offsets,
        coords,
    )
    due.append((own, np.arange(len(first))))
    owners = np.concatenate([lot.owners[chosen] for lot, chosen in due])
    starts = np.concatenate([lot.starts[chosen] for lot, chosen in due])
    sizes = np.concatenate([lot.offsets[chosen + 1] - lot.offsets[chosen] for lot, chosen in due])
    order = np.lexsort((starts, owners))
    ring_offsets, places = offsets_of(sizes[order]), np.empty(len(order), np.int64)
    places[order] = ring_offsets[:-1]
    merged = np.empty((ring_offsets[-1], 2))
    for lot, chosen in due:
        _copy_rings(lot.coords, lot.offsets, chosen, merged, places)
        places = places[len(chosen) :]
    return offsets_of(np.bincount(owners)[rings.faces]), ring_offsets, merged


def still_parked(
    parked: Sequence[ParkedHoles], waiting: Array, number: Array
) -> tuple[ParkedHoles, ...]:
    """The holes of the waiting faces, for a rest in which each face has a new `number`."""
    lots = []
    for owners, starts, offsets, coords in parked:
        chosen = np.flatnonzero(waiting[owners])
        if len(chosen) == len(owners):
            lots.append(ParkedHoles(number[owners], starts, offsets, coords))
        elif len(chosen):
            packed = offsets_of(np.diff(offsets)[chosen])
            kept = np.empty((packed[-1], 2))
            _copy_rings(coords, offsets, chosen, kept, packed)
            lots.append(ParkedHoles(number[owners[chosen]], starts[chosen], packed, kept))
    return tuple(lots)


@kernel
def _copy_rings(coords: Array, offsets: Array, chosen: Array, out: Array, places: Array) -> None:
    """Copy each chosen ring to its place in `out`."""
    for index in range(len(chosen)):
        start, place = np.uint64(offsets[chosen[index]]), np.uint64(places[index])
        for step in range(np.uint64(offsets[chosen[index] + 1]) - start):
            out[place + step, 0] = coords[start + step, 0]
            out[place + step, 1] = coords[start + step, 1]
