"""Distances and angles along an arc, in the rule's units."""

import math

import numpy as np

from rasterpoly.jit import helper, inlined
from rasterpoly.pipeline.sheet import EAST, NORTH, SOUTH, WEST
from rasterpoly.pipeline.simplify.guard import Arc
from rasterpoly.pipeline.simplify.rule import Rule


@inlined
def offset(arc: Arc, rule: Rule, origin: int, x: int, y: int) -> tuple[float, float]:
    """The vector from the arc's corner `origin` to a point."""
    dx, dy = np.float64(x - arc.xs[origin]), np.float64(y - arc.ys[origin])
    return dx + rule.shear * dy, rule.aspect * dy


@inlined
def squared_distance(u: float, v: float, end_u: float, end_v: float) -> float:
    """From the point (u, v) to the segment between the origin and the end."""
    along, length = u * end_u + v * end_v, end_u * end_u + end_v * end_v
    if along <= 0:
        return u * u + v * v
    if along >= length:
        return (u - end_u) ** 2 + (v - end_v) ** 2
    return (u * end_v - v * end_u) ** 2 / length


@inlined
def farthest(arc: Arc, rule: Rule, first: int, last: int, skip: int) -> tuple[int, float]:
    """The corner furthest from a shortcut, and its squared distance, ignoring `skip` at each end.

    Of equals, the one nearest the middle wins, so that regular patterns split evenly.
    """
    end_u, end_v = offset(arc, rule, first, arc.xs[last], arc.ys[last])
    best, worst = first + 1, -1.0
    for place in range(first + 1 + skip, last - skip):
        u, v = offset(arc, rule, first, arc.xs[place], arc.ys[place])
        distance = squared_distance(u, v, end_u, end_v)
        if distance > worst or (distance == worst and place + best < first + last):
            best, worst = place, distance
    return best, worst


@helper
def turn(arc: Arc, rule: Rule, before: int, corner: int, after: int) -> float:
    """How far the outline turns at a corner, in radians from 0 to π."""
    in_u, in_v = offset(arc, rule, before, arc.xs[corner], arc.ys[corner])
    out_u, out_v = offset(arc, rule, corner, arc.xs[after], arc.ys[after])
    return math.atan2(abs(in_u * out_v - in_v * out_u), in_u * out_u + in_v * out_v)


@inlined
def heading_from(arc: Arc, corner: int) -> int:
    dx, dy = arc.xs[corner + 1] - arc.xs[corner], arc.ys[corner + 1] - arc.ys[corner]
    return (EAST if dx > 0 else WEST) if dx else (SOUTH if dy > 0 else NORTH)


@helper
def outermost(arc: Arc, first: int, last: int) -> int:
    """On a mask's boundary: the corner that a shortcut would cut off by the most, or −1."""
    on_left = arc.faces[arc.nodes[arc.path[first]].faces[heading_from(arc, first)]].counts
    dx, dy = arc.xs[last] - arc.xs[first], arc.ys[last] - arc.ys[first]
    best, most = -1, 0
    for place in range(first + 1, last):
        rightward = dx * (arc.ys[place] - arc.ys[first]) - dy * (arc.xs[place] - arc.xs[first])
        outward = rightward if on_left else -rightward
        if outward > most or (outward == most > 0 and place + best < first + last):
            best, most = place, outward
    return best


@inlined
def bulge(arc: Arc, first: int, last: int) -> int:
    """Twice the area by which a shortcut's pockets on one side outweigh those on the other."""
    x0, y0 = arc.xs[first], arc.ys[first]
    area = 0
    for place in range(first + 1, last):
        area += (arc.xs[place] - x0) * (arc.ys[place + 1] - y0)
        area -= (arc.ys[place] - y0) * (arc.xs[place + 1] - x0)
    return abs(area)
