"""Put each face's corners in ring order, in one sweep.

Walking round a ring jumps about in memory, so we never do. A ring *visits* a node by one edge and
leaves by another, with its face on the right. Seen in scan order, it starts a *fragment* wherever
both edges lead to later nodes. The fragment grows two *chains* from there: a head that runs with
the ring and a tail that runs against it. A head ends where it meets a tail::

    start ●──▶──┐         ●──▶──┐ start
          │     └────▶────┘     │          ●  fragment starts
     tail ▲          meet       ▼ head
          └──────────◀──────────┘ meet

Each visit notes its chain and its rank in it. Only the few fragments are then followed round.
"""

from typing import NamedTuple

import numpy as np

from rasterpoly.jit import Array, helper, kernel, record
from rasterpoly.pipeline.sheet import ALL_EDGES, EAST, NE, NORTH, NW, SE, SOUTH, SW, WEST

VISIT = record(node="i4", chain="i4", rank="i4", leave="u1")
_TAIL = 1  # fragment f has chains 2f and 2f + 1
_DONE = -1
_ONE = np.uint32(1)

_TURN = record(enter="u1", leave="u1", starts="?", meets="?", follows="?")
_CROSS_NW_SE, _CROSS_NE_SW = 16, 17


def _turn_table() -> tuple[Array, Array]:
    """For each set of edges, the visits that a node has; then the two ways to cross over.

    Where a face touches itself at a corner, its rings cross over to the other pixel. That makes a
    hole which touches its shell, as the OGC rules ask, and not a shell that touches itself::

        # # .
        # . #   ← here
        # # #
    """
    kinds = []
    for edges in range(ALL_EDGES + 1):
        present = [direction for direction in range(4) if edges >> direction & 1]
        kinds.append(list(zip(present[1:] + present[:1], present, strict=True)))
    kinds.append([(NORTH, EAST), (SOUTH, WEST), (EAST, NORTH), (WEST, SOUTH)])
    kinds.append([(EAST, SOUTH), (WEST, NORTH), (NORTH, WEST), (SOUTH, EAST)])
    table = np.zeros((len(kinds), 4), _TURN)
    for kind, turns in enumerate(kinds):
        for slot, turn in enumerate(turns):
            starts, meets = set(turn) == {EAST, SOUTH}, set(turn) == {NORTH, WEST}
            table[kind, slot] = (*turn, starts, meets, turn[0] in (NORTH, WEST))
    return table, np.array([len(turns) for turns in kinds], np.uint8)


_TURNS, _TURN_COUNTS = _turn_table()


class Rings(NamedTuple):
    """Closed rings, face by face, each face's shell before its holes."""

    visits: Array  # see `slot_of`
    chain_starts: Array
    ring_offsets: Array
    face_offsets: Array
    faces: Array  # their numbers, rising


def sort_rings(nodes: Array, wanted: Array, width: int) -> Rings:
    """The rings of the wanted faces, without the nodes inside shaped arcs."""
    visits, lengths, followers, owners = _sweep(nodes, wanted, width, _TURNS, _TURN_COUNTS)
    return Rings(visits, *_lay_out(lengths, followers, owners, len(wanted)))


@helper
def slot_of(visits: Array, index: int, chain_starts: Array) -> int:
    """Where a visit stands among all the rings' vertices."""
    chain, rank = visits[index].chain, visits[index].rank
    return chain_starts[chain] + (-rank if chain & _TAIL else rank)


@kernel
def _sweep(
    nodes: Array, wanted: Array, width: int, turns: Array, turn_counts: Array
) -> tuple[Array, Array, Array, Array]:
    capacity = 1
    for index in range(len(nodes)):
        capacity += turn_counts[nodes[index].edges]
    visits = np.empty(capacity, VISIT)  # pages that are never written cost nothing
    lengths = np.empty(capacity + 2, np.int32)
    followers = np.empty(capacity // 2 + 2, np.int32)
    owners = np.empty(capacity // 2 + 2, np.int32)
    # The chains on a node's four edges, and on each column's open edge, in both directions.
    entering, leaving = np.zeros(4, np.uint32), np.zeros(4, np.uint32)
    columns = np.zeros((width + 1, 2), np.uint32)
    count = fragments = np.uint64(0)
    for index in range(len(nodes)):
        node = nodes[index]
        around = node.faces
        if not (wanted[around[NW]] | wanted[around[NE]] | wanted[around[SE]] | wanted[around[SW]]):
            continue
        entering[WEST], leaving[WEST] = leaving[EAST], entering[EAST]
        entering[NORTH], leaving[NORTH] = columns[node.x, 0], columns[node.x, 1]
        kind = node.edges
        if kind == ALL_EDGES:
            if node.faces[NW] == node.faces[SE]:
                kind = _CROSS_NW_SE
            elif node.faces[NE] == node.faces[SW]:
                kind = _CROSS_NE_SW
        stays = not node.inner
        for slot in range(turn_counts[kind]):
            turn = turns[kind, slot]
            face = np.uint32(node.faces[(turn.leave + 1) & 3])
            # No branches: which way a boundary turns cannot be predicted. What is not wanted is
            # written all the same, to the next free slots, which the next write reclaims.
            is_wanted = wanted[face]
            fresh = np.uint32(2 * fragments)
            head, tail = entering[turn.enter], leaving[turn.leave]
            chain = head if turn.follows else tail
            chain = chain if is_wanted & ~turn.starts else fresh
            lengths[fresh] = lengths[fresh + _TAIL] = 0
            owners[fragments] = face
            followers[head >> _ONE if is_wanted & turn.meets else fragments] = tail >> _ONE
            leaving[turn.leave], entering[turn.enter] = chain, chain + turn.starts
            visit = visits[count]
            visit.node, visit.chain, visit.rank = index, chain, lengths[chain]
            visit.leave = turn.leave
            lengths[chain] += stays
            count += np.uint64(stays & is_wanted)
            fragments += np.uint64(turn.starts & is_wanted)
        columns[node.x, 0], columns[node.x, 1] = leaving[SOUTH], entering[SOUTH]
    return visits[:count], lengths, followers[:fragments], owners[:fragments]


@kernel
def _lay_out(
    lengths: Array, followers: Array, owners: Array, face_count: int
) -> tuple[Array, Array, Array, Array]:
    """Follow the fragments round their rings, then make room for the rings face by face."""
    chain_starts = np.empty(2 * len(owners), np.int64)
    ring_of = np.empty(len(owners), np.int32)
    ring_sizes = np.empty(len(owners), np.int64)
    ring_owners = np.empty(len(owners), np.int32)
    next_ring = np.zeros(face_count, np.int32)
    rings = 0
    for first in range(len(owners)):  # in scan order, so a face's shell comes first
        if followers[first] == _DONE:
            continue
        fragment, size = first, 0
        while followers[fragment] != _DONE:
            follower = followers[fragment]
            chain_starts[2 * fragment] = size
            size += lengths[2 * fragment] + lengths[2 * follower + _TAIL]
            chain_starts[2 * follower + _TAIL] = size - 1
            ring_of[fragment], followers[fragment] = rings, _DONE
            fragment = follower
        ring_sizes[rings], ring_owners[rings] = size + 1, owners[first]
        next_ring[owners[first]] += 1
        rings += 1

    faces = np.empty(face_count, np.int64)
    face_offsets = np.zeros(face_count + 1, np.int64)
    found = 0
    for face in range(face_count):
        faces[found], face_offsets[found + 1] = face, face_offsets[found] + next_ring[face]
        has_rings, next_ring[face] = next_ring[face] > 0, face_offsets[found]
        found += has_rings
    ring_offsets = np.zeros(rings + 1, np.int64)
    position = ring_owners  # each entry is read before it is replaced
    for ring in range(rings):
        face = ring_owners[ring]
        position[ring] = next_ring[face]
        next_ring[face] += 1
        ring_offsets[position[ring] + 1] = ring_sizes[ring]
    for ring in range(rings):
        ring_offsets[ring + 1] += ring_offsets[ring]
    for chain in range(len(chain_starts)):
        chain_starts[chain] += ring_offsets[position[ring_of[chain >> 1]]]
    return chain_starts, ring_offsets, face_offsets[: found + 1], faces[:found]
