"""The last step: rings of nodes become flat coordinates on the map."""

import numpy as np

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array, fusable, helper, int64, kernel
from rasterpoly.core.winding import reverse_ring
from rasterpoly.pipeline.sheet import ShapedArcs, port_of
from rasterpoly.pipeline.sort.rings import Rings, slot_of

# a to f, as in Affine; then the column and row of the source at which the traced pixels start
Transform = tuple[float, float, float, float, float, float, float, float]
IN_PIXELS = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0)


@fusable
def place_nodes(nodes: Array, rings: Rings, transform: Transform) -> Array:
    """The coordinates of rings that run straight from node to node."""
    coords = np.empty((rings.ring_offsets[-1], 2))
    _put_vertices(coords, nodes, rings.visits, rings.chain_starts, transform)
    _close_rings(coords, rings.ring_offsets, transform)
    return coords


def place_arcs(
    node_count: int, shaped: ShapedArcs, rings: Rings, transform: Transform
) -> tuple[Array, Array]:
    """The coordinates and offsets of rings that run along shaped arcs."""
    path, offsets = _find_arcs(
        node_count, shaped, rings.visits, rings.chain_starts, rings.ring_offsets
    )
    coords = np.empty((offsets[-1], 2))
    _put_arcs(coords, shaped, path, rings.ring_offsets, transform)
    _close_rings(coords, offsets, transform)
    return coords, offsets


@kernel
def move_parts(polygons: Flat, shifts: Array, transform: Transform) -> None:
    """Shift each part of polygons that were placed in pixels, and then put it on the map."""
    coords, ring_offsets = polygons.coords, polygons.ring_offsets
    for part in range(len(shifts)):
        first, stop = polygons.part_offsets[part], polygons.part_offsets[part + 1]
        for slot in range(ring_offsets[first], ring_offsets[stop]):
            x, y = coords[slot, 0] + shifts[part, 0], coords[slot, 1] + shifts[part, 1]
            _put(coords, slot, x, y, transform)
    _close_rings(coords, ring_offsets, transform)


@kernel
def _put_vertices(
    coords: Array, nodes: Array, visits: Array, chain_starts: Array, transform: Transform
) -> None:
    for index in range(len(visits)):
        node = nodes[visits[index].node]
        x, y = np.float64(node.x), np.float64(node.y)
        _put(coords, slot_of(visits, index, chain_starts), x, y, transform)


@kernel
def _find_arcs(
    node_count: int, shaped: ShapedArcs, visits: Array, chain_starts: Array, offsets: Array
) -> tuple[Array, Array]:
    """The arcs in ring order, as ~number where run backwards, and the rings' true offsets."""
    arc_at = np.empty(port_of(node_count, 0), np.int32)
    for arc in range(len(shaped.ports)):
        arc_at[shaped.ports[arc, 0]], arc_at[shaped.ports[arc, 1]] = arc, ~arc
    path = np.empty(offsets[-1], np.int32)
    for index in range(len(visits)):
        port = port_of(int64(visits[index].node), int64(visits[index].leave))
        path[slot_of(visits, index, chain_starts)] = arc_at[port]
    placed = np.zeros(len(offsets), np.int64)
    for ring in range(len(offsets) - 1):
        placed[ring + 1] = placed[ring] + 1
        for slot in range(offsets[ring], offsets[ring + 1] - 1):
            arc = _arc_in(path[slot])
            placed[ring + 1] += shaped.offsets[arc + 1] - shaped.offsets[arc] - 1
    return path, placed


@helper
def _arc_in(entry: int) -> int:
    """The arc's number in an entry of the path, whichever way it is run."""
    return max(entry, ~entry)


@kernel
def _put_arcs(
    coords: Array, shaped: ShapedArcs, path: Array, offsets: Array, transform: Transform
) -> None:
    """Each arc gives all its points but the last, which is the next one's first."""
    slot = 0
    for ring in range(len(offsets) - 1):
        for position in range(offsets[ring], offsets[ring + 1] - 1):
            arc = _arc_in(path[position])
            first, last = shaped.offsets[arc], shaped.offsets[arc + 1] - 1
            start, way = (first, 1) if path[position] >= 0 else (last, -1)
            for step in range(last - first):
                point = start + way * step
                _put(
                    coords, slot + step, shaped.coords[point, 0], shaped.coords[point, 1], transform
                )
            slot += last - first
        slot += 1  # left for `_close_rings`


@helper
def _put(coords: Array, slot: int, x: float, y: float, transform: Transform) -> None:
    a, b, c, d, e, f, left, top = transform
    coords[slot, 0] = a * (x + left) + b * (y + top) + c
    coords[slot, 1] = d * (x + left) + e * (y + top) + f


@kernel
def _close_rings(coords: Array, offsets: Array, transform: Transform) -> None:
    """Repeat each first point. Under a transform that mirrors, reversing keeps the winding."""
    a, b, _, d, e, _, _, _ = transform
    mirrors = a * e < b * d
    for ring in range(len(offsets) - 1):
        start, end = offsets[ring], offsets[ring + 1] - 1
        coords[end, 0], coords[end, 1] = coords[start, 0], coords[start, 1]
        if mirrors:
            reverse_ring(coords, start, end + 1)
