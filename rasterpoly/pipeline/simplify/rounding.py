"""Smoothing by corner cutting (Chaikin).

However many rounds are run, a corner's curve stays in the triangle between the corner and the
middles of its two edges. So each corner is rounded on its own, and its triangle is halved until it
holds no traced corner of another arc and no vertex of its own.
"""

import math

import numpy as np

from rasterpoly.jit import Array, helper, int64
from rasterpoly.pipeline.sheet import DROPPED, KEPT, ROUNDED
from rasterpoly.pipeline.simplify.guard import Arc, nodes_between, place_on
from rasterpoly.pipeline.simplify.rule import MAX_LEG
from rasterpoly.pipeline.simplify.shortcuts import next_vertex


def corner_weights(rounds: int) -> Array:
    """The 2**rounds points that replace a corner, as multiples of its two legs."""
    line = np.array([[2.0, 0.0], [0.0, 0.0], [0.0, 2.0]])
    for _ in range(rounds):
        cuts = np.stack([0.75 * line[:-1] + 0.25 * line[1:], 0.25 * line[:-1] + 0.75 * line[1:]], 1)
        line = cuts.reshape(-1, 2)
    return line[1:-1].copy()


@helper
def leg(dx: int, dy: int, halvings: int) -> tuple[float, float]:
    """The part of an edge that a corner's triangle takes."""
    share = min(0.5, MAX_LEG / max(abs(dx), abs(dy))) / (1 << halvings)
    return share * dx, share * dy


@helper
def round_corners(arc: Arc, last: int, is_free_loop: bool) -> None:
    """Give each vertex between the arc's ends its fate; in a loop with no junction, the end too."""
    before = start = int64(0)
    second = corner = next_vertex(arc, start, last)
    while corner < last:
        after = next_vertex(arc, corner, last)
        arc.fates[corner] = _rounded_fate(arc, before, corner, after, last)
        before, corner = corner, after
    if is_free_loop:
        arc.fates[0] = _rounded_fate(arc, before, start, second, last)


@helper
def _rounded_fate(arc: Arc, before: int, corner: int, after: int, last: int) -> int:
    x, y, whole = arc.xs[corner], arc.ys[corner], int64(0)
    back_x, back_y = arc.xs[before] - x, arc.ys[before] - y
    on_x, on_y = arc.xs[after] - x, arc.ys[after] - y
    if back_x * on_y == back_y * on_x:
        return KEPT
    in_x, in_y = leg(back_x, back_y, whole)
    out_x, out_y = leg(on_x, on_y, whole)
    area = in_x * out_y - in_y * out_x
    left, right = x + min(0.0, in_x, out_x), x + max(0.0, in_x, out_x)
    halvings = 0
    for dy in range(math.ceil(min(0.0, in_y, out_y)), math.floor(max(0.0, in_y, out_y)) + 1):
        start, stop = nodes_between(arc, y + dy, left, right)
        for node in range(start, stop):
            place = place_on(arc, node, whole, last)
            if node == arc.path[corner] or (place >= 0 and arc.fates[place] == DROPPED):
                continue
            dx = arc.nodes[node].x - x
            along_in, along_out = (dx * out_y - dy * out_x) / area, (in_x * dy - in_y * dx) / area
            if min(along_in, along_out) > -1e-9:
                while (along_in + along_out) * (1 << halvings) <= 1:
                    halvings += 1
    return ROUNDED + halvings
