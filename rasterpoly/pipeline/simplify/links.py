"""Stepping from a node to the far end of one of its edges.

Nodes are in scan order, so the far ends of level edges are the nodes before and after. Those of
upright edges are looked up::

                links[n, 0]
                     │
          n − 1 ──── n ──── n + 1
                     │
                links[n, 1]
"""

import numpy as np

from rasterpoly.core.bits import trailing_zeros
from rasterpoly.core.jit import Array, inlined, int64, kernel
from rasterpoly.pipeline.sheet import EAST, SOUTH, TO_NORTH, TO_SOUTH, WEST

_ABOVE, _BELOW = 0, 1


@kernel
def link_nodes(nodes: Array, width: int) -> Array:
    """Only the entries for edges that `whole_edges` lists mean anything."""
    spare = len(nodes)  # takes the writes that have no target, which saves two branches
    links = np.empty((len(nodes) + 1, 2), np.int32)
    waiting = np.empty(width + 1, np.int32)  # in each column, the last node that leads south
    for index in range(len(nodes)):
        x, edges = nodes[index].x, whole_edges(nodes, index)
        above = waiting[x] if edges & TO_NORTH else spare
        links[index, _ABOVE], links[above, _BELOW] = above, index
        waiting[x] = index if edges & TO_SOUTH else spare
    return links


@inlined
def whole_edges(nodes: Array, index: int) -> int:
    """A node's edges whose far ends are still in the sheet."""
    return int64(nodes[index].edges) & ~int64(nodes[index].cut)


@inlined
def far_end(links: Array, node: int, direction: int) -> int:
    upright = int64(links[node, _BELOW if direction == SOUTH else _ABOVE])
    level = node + 1 if direction == EAST else node - 1
    return level if (direction == EAST) | (direction == WEST) else upright


@inlined
def opposite(direction: int) -> int:
    return (direction + 2) & 3


@inlined
def onward(edges: int, heading: int) -> int:
    """The way out of a plain corner that was entered on `heading`: its only other edge."""
    return trailing_zeros(np.uint64(int64(edges) & ~(1 << opposite(heading))))
