"""Which node lies at the other end of each edge."""

import numpy as np

from rasterpoly.jit import Array, helper, kernel
from rasterpoly.pipeline.sheet import EAST, SOUTH, TO_NORTH, TO_SOUTH

NOWHERE = -1


@kernel
def link_nodes(nodes: Array, width: int) -> Array:
    """For each node, its neighbours to the north and south. East and west are the next in order.

    In a sheet that holds only some nodes, links are right for every edge with both ends present.
    """
    links = np.full((len(nodes) + 1, 2), NOWHERE, np.int32)
    spare = len(nodes)  # takes the writes that have no target, which saves two branches
    waiting = np.full(width + 1, spare, np.int32)
    for index in range(len(nodes)):
        x, edges = nodes[index].x, nodes[index].edges
        above = waiting[x] if edges & TO_NORTH else spare
        links[index, 0] = above if above != spare else NOWHERE
        links[above, 1] = index
        waiting[x] = index if edges & TO_SOUTH else spare
    return links


@helper
def step(links: Array, node: int, direction: int) -> int:
    """The node at the far end of an edge."""
    upright = links[node, (direction >> 1) & 1]
    level = node + EAST + 1 - direction
    return level if direction & 1 else upright


@helper
def opposite(direction: int) -> int:
    return direction ^ SOUTH
