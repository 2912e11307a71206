"""Following an arc from corner to corner."""

import numpy as np

from rasterpoly.jit import Array, inlined
from rasterpoly.pipeline.bits import trailing_zeros
from rasterpoly.pipeline.sheet import NE, NW, OUTSIDE, SE, SW, is_junction
from rasterpoly.pipeline.simplify.links import NOWHERE, opposite, step


@inlined
def ends_arc(nodes: Array, index: int) -> bool:
    """Junctions and the frame's four corners always stay."""
    around = nodes[index].faces
    on_frame = min(min(around[NW], around[NE]), min(around[SE], around[SW])) == OUTSIDE
    return is_junction(nodes[index].edges) | on_frame


@inlined
def onward(edges: int, heading: int) -> int:
    """The way out of a plain corner that was entered on `heading`."""
    return trailing_zeros(np.uint64(edges & ~(1 << opposite(heading))))


@inlined
def follow(nodes: Array, links: Array, index: int, direction: int) -> int:
    """Like `step`, but NOWHERE if there is no such edge, or its far end has left the sheet."""
    if not nodes[index].edges >> direction & 1:
        return NOWHERE
    far = step(links, index, direction)
    if far < 0 or far == len(nodes) or not nodes[far].edges >> opposite(direction) & 1:
        return NOWHERE
    return NOWHERE if direction & 1 and nodes[far].y != nodes[index].y else far
