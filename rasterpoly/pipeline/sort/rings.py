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

from rasterpoly.core.jit import Array, fusable, helper, inlined, int64, kernel, record
from rasterpoly.pipeline.sheet import ALL_EDGES, EAST, NE, NORTH, NW, SE, SOUTH, SW, WEST, right_of

VISIT = record(node="i4", chain="i4", rank="i4", leave="u1")
_TAIL = 1  # fragment f has chains 2f and 2f + 1
_DONE = -1

_TURN = record(
    enter="u1",  # the edges by which a ring comes to a node and leaves it
    leave="u1",
    starts="?",  # both lead to later nodes, so a fragment starts here
    meets="?",  # both lead to earlier nodes, so a head meets a tail here
    follows="?",  # it comes from an earlier node, so the visit belongs to a head
)
_CROSS_NW_SE, _CROSS_NE_SW = ALL_EDGES + 1, ALL_EDGES + 2  # the last rows of the table


def _turn_table() -> tuple[Array, Array]:
    """For each set of edges, the visits that a node has; then the two ways to cross over.

    Where a face touches itself at a corner, its rings cross over to the other pixel. That makes a
    hole which touches its shell, as the OGC rules ask, and not a shell that touches itself::

        # # .
        # . #   ← here
        # # #
    """
    patterns = []
    for edges in range(ALL_EDGES + 1):
        present = [direction for direction in range(4) if edges >> direction & 1]
        patterns.append(list(zip(present[1:] + present[:1], present, strict=True)))
    patterns.append([(NORTH, EAST), (SOUTH, WEST), (EAST, NORTH), (WEST, SOUTH)])
    patterns.append([(EAST, SOUTH), (WEST, NORTH), (NORTH, WEST), (SOUTH, EAST)])
    table = np.zeros((len(patterns), 4), _TURN)
    for pattern, turns in enumerate(patterns):
        for slot, turn in enumerate(turns):
            starts, meets = set(turn) == {EAST, SOUTH}, set(turn) == {NORTH, WEST}
            table[pattern, slot] = (*turn, starts, meets, turn[0] in (NORTH, WEST))
    return table, np.array([len(turns) for turns in patterns], np.uint8)


_TURNS, _TURN_COUNTS = _turn_table()


class Rings(NamedTuple):
    """Closed rings, face by face, each face's shell before its holes."""

    visits: Array  # see `slot_of`
    chain_starts: Array
    ring_offsets: Array
    face_offsets: Array
    faces: Array  # their numbers
    first_nodes: Array  # of each ring
    of_fragment: Array  # the ring that each fragment is part of


@fusable
def sort_rings(nodes: Array, wanted: Array, early: Array, width: int) -> Rings:
    """The rings of the wanted faces, without the nodes inside shaped arcs.

    The faces that are `early` come first, and within each group they are in scan order.
    """
    visits, lengths, followers, owners, starts = _sweep(nodes, wanted, width, _TURNS, _TURN_COUNTS)
    chain_starts, ring_offsets, face_offsets, faces, first_nodes, of_fragment = _lay_out(
        lengths, followers, owners, starts, early
    )
    return Rings(visits, chain_starts, ring_offsets, face_offsets, faces, first_nodes, of_fragment)


@helper
def slot_of(visits: Array, index: int, chain_starts: Array) -> int:
    """Where a visit stands among all the rings' vertices."""
    chain, rank = visits[index].chain, visits[index].rank
    return chain_starts[chain] + (-rank if chain & _TAIL else rank)


@inlined
def fragment_of(chain: int) -> np.uint64:
    """The result is unsigned, like the sweep's other indexes, so Numba need not test its sign."""
    return np.uint64(chain) >> np.uint64(1)


@kernel
def _sweep(
    nodes: Array, wanted: Array, width: int, turns: Array, turn_counts: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """The visits, each chain's length, and each fragment's follower, face and first node.

    Which way a boundary turns cannot be predicted, so the inner loop has no branches. Every turn
    writes a visit and a fragment to the first free slots, and the counts move on only if those
    are real. Otherwise the next turn overwrites them. So each array needs one spare slot.
    """
    most_visits = 0
    for index in range(len(nodes)):
        most_visits += int64(turn_counts[nodes[index].edges])
    # A node has a turn for each edge, so two at least, and only one of them can start a fragment.
    most_fragments = most_visits // 2
    visits = np.empty(most_visits + 1, VISIT)  # pages that are never written cost nothing
    starts = np.empty(most_fragments + 1, np.int32)
    lengths = np.empty(2 * (most_fragments + 1), np.int32)
    followers = np.empty(most_fragments + 1, np.int32)
    owners = np.empty(most_fragments + 1, np.int32)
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
        pattern = node.edges
        if pattern == ALL_EDGES:
            if node.faces[NW] == node.faces[SE]:
                pattern = _CROSS_NW_SE
            elif node.faces[NE] == node.faces[SW]:
                pattern = _CROSS_NE_SW
        stays = not node.inner
        for slot in range(turn_counts[pattern]):
            turn = turns[pattern, slot]
            face = np.uint32(node.faces[right_of(turn.leave)])
            is_wanted = wanted[face] & (((node.cut >> turn.leave) & 1) == 0)
            fresh = np.uint32(2 * fragments)
            head, tail = entering[turn.enter], leaving[turn.leave]
            chain = head if turn.follows else tail
            chain = chain if is_wanted & ~turn.starts else fresh
            lengths[fresh] = lengths[fresh + _TAIL] = 0
            owners[fragments], starts[fragments] = face, index
            ending = fragment_of(head) if is_wanted & turn.meets else fragments
            followers[ending] = fragment_of(tail)
            leaving[turn.leave], entering[turn.enter] = chain, chain + turn.starts
            visit = visits[count]
            visit.node, visit.chain, visit.rank = index, chain, lengths[chain]
            visit.leave = turn.leave
            lengths[chain] += stays
            count += np.uint64(stays & is_wanted)
            fragments += np.uint64(turn.starts & is_wanted)
        columns[node.x, 0], columns[node.x, 1] = leaving[SOUTH], entering[SOUTH]
    return visits[:count], lengths, followers[:fragments], owners[:fragments], starts


@kernel
def _lay_out(
    lengths: Array, followers: Array, owners: Array, starts: Array, early: Array
) -> tuple[Array, Array, Array, Array, Array, Array]:
    """Follow the fragments round their rings, then make room for the rings face by face."""
    chain_starts = np.empty(2 * len(owners), np.int64)
    ring_of = np.empty(len(owners), np.int32)
    ring_sizes = np.empty(len(owners), np.int64)
    ring_owners = np.empty(len(owners), np.int32)
    ring_starts = np.empty(len(owners), np.int32)
    face_count = len(early)
    ring_counts = np.zeros(face_count, np.int32)
    rings = 0
    for first in range(len(owners)):  # in scan order, so a face's shell comes first
        if followers[first] == _DONE:
            continue
        fragment, size = first, 0  # a head, then its follower's tail backwards, and so on
        while followers[fragment] != _DONE:
            follower = followers[fragment]
            chain_starts[2 * fragment] = size
            size += lengths[2 * fragment] + lengths[2 * follower + _TAIL]
            chain_starts[2 * follower + _TAIL] = size - 1
            ring_of[fragment], followers[fragment] = rings, _DONE
            fragment = follower
        ring_sizes[rings], ring_owners[rings] = size + 1, owners[first]  # 1 closes the ring
        ring_starts[rings] = starts[first]
        ring_counts[owners[first]] += 1
        rings += 1

    faces = np.empty(face_count, np.int64)
    face_offsets = np.zeros(face_count + 1, np.int64)
    next_place = np.empty(face_count, np.int32)  # where each face's next ring goes
    found = 0
    for group in range(2):
        for face in range(face_count):
            if ring_counts[face] > 0 and early[face] == (group == 0):
                faces[found], next_place[face] = face, face_offsets[found]
                face_offsets[found + 1] = face_offsets[found] + ring_counts[face]
                found += 1

    ring_offsets, first_nodes = np.zeros(rings + 1, np.int64), np.empty(rings, np.int32)
    place = ring_owners  # each entry is read before it is replaced
    for ring in range(rings):
        face = ring_owners[ring]
        place[ring] = next_place[face]
        next_place[face] += 1
        ring_offsets[place[ring] + 1] = ring_sizes[ring]
        first_nodes[place[ring]] = ring_starts[ring]
    for ring in range(rings):
        ring_offsets[ring + 1] += ring_offsets[ring]
    for fragment in range(len(owners)):
        ring_of[fragment] = place[ring_of[fragment]]
        chain_starts[2 * fragment] += ring_offsets[ring_of[fragment]]
        chain_starts[2 * fragment + _TAIL] += ring_offsets[ring_of[fragment]]
    return (
        chain_starts,
        ring_offsets,
        face_offsets[: found + 1],
        faces[:found],
        first_nodes,
        ring_of,
    )
