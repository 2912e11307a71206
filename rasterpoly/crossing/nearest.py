"""The nearest edges to a point, from a tree of boxes. It works in space, and a map has z = 0.

A leaf is a few edges that follow one another on a ring. Each other node halves its leaves at the
middle of their longest side. A search takes the nearer child first, and passes over any box that is
further than the best edge so far.

On a map, a distance has the same roundings as GEOS's, so the same polygons tie.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rasterpoly.core.flat import Flat, rings_of
from rasterpoly.core.jit import Array, helper, inlined, int64, kernel, record

# An inner node has the children `first` and `first` + 1. A leaf has `edges` from edge `first`.
_NODE = record(low=("f8", (3,)), high=("f8", (3,)), first="i4", edges="i4", polygon="i4")
_EDGES_IN_A_LEAF = 8
_DEEPEST_CUT = 40  # below this, leaves are halved by number, so no tree is deeper than the stack
_STACK = _DEEPEST_CUT + 34
_ROUNDING = 1e-14  # of the coordinates' size; a box so much further may still hold a tie


class EdgeTree(NamedTuple):
    points: Array  # (x, y, z) rows
    nodes: Array  # the root is the first, if there are any
    polygons: int


@kernel
def build_edge_tree(polygons: Flat) -> EdgeTree:
    leaves = _leaves_of(polygons)
    nodes, order = np.empty(max(2 * len(leaves) - 1, 0), _NODE), np.empty(len(leaves), np.int32)
    middles = np.empty((len(leaves), 3))
    for leaf in range(len(leaves)):
        order[leaf] = leaf
        for axis in range(3):
            middles[leaf, axis] = leaves[leaf].low[axis] / 2 + leaves[leaf].high[axis] / 2
    spans, count = np.zeros((len(nodes) + 1, 3), np.int32), 1  # of `order`, and the node's depth
    spans[0, 1] = len(leaves)
    for number in range(len(nodes)):
        start, stop, depth = spans[number, 0], spans[number, 1], spans[number, 2]
        if stop - start == 1:
            nodes[number] = leaves[order[start]]
            continue
        cut = _partition(middles[start:stop], order[start:stop]) if depth < _DEEPEST_CUT else 0
        cut = start + cut if 0 < cut < stop - start else (start + stop) // 2
        nodes[number].first, nodes[number].edges = count, 0
        spans[count, 0], spans[count, 1], spans[count, 2] = start, cut, depth + 1
        spans[count + 1, 0], spans[count + 1, 1], spans[count + 1, 2] = cut, stop, depth + 1
        count += 2
    for number in range(len(nodes) - 1, -1, -1):  # children come after their parents
        node = nodes[number]
        for axis in range(3 if node.edges == 0 else 0):
            one, other = nodes[node.first], nodes[node.first + 1]
            node.low[axis] = min(one.low[axis], other.low[axis])
            node.high[axis] = max(one.high[axis], other.high[axis])
    return EdgeTree(polygons.coords, nodes, len(polygons.kinds))


@kernel
def _leaves_of(polygons: Flat) -> Array:
    points, offsets, count = polygons.coords, polygons.ring_offsets, 0
    leaves = np.empty(len(points) // _EDGES_IN_A_LEAF + len(offsets), _NODE)
    for polygon in range(len(polygons.kinds)):
        for ring in range(*rings_of(polygons, polygon)):
            for first in range(offsets[ring], offsets[ring + 1] - 1, _EDGES_IN_A_LEAF):
                leaf, edges = leaves[count], min(_EDGES_IN_A_LEAF, offsets[ring + 1] - 1 - first)
                leaf.first, leaf.edges, leaf.polygon = first, edges, polygon
                for axis in range(3):
                    low = high = points[first, axis]
                    for point in range(first + 1, first + edges + 1):
                        low, high = min(low, points[point, axis]), max(high, points[point, axis])
                    leaf.low[axis], leaf.high[axis] = low, high
                count += 1
    return leaves[:count]


@helper
def _partition(middles: Array, order: Array) -> int:
    """Move those in the lower half of the longest side to the front, and return their number."""
    longest, along, middle = 0.0, 0, 0.0
    for axis in range(3):
        low = high = middles[0, axis]
        for leaf in range(len(middles)):
            low, high = min(low, middles[leaf, axis]), max(high, middles[leaf, axis])
        if high - low > longest:
            longest, along, middle = high - low, axis, low / 2 + high / 2
    cut = 0
    for leaf in range(len(middles)):
        if middles[leaf, along] < middle:
            order[cut], order[leaf] = order[leaf], order[cut]
            for axis in range(3):
                middles[cut, axis], middles[leaf, axis] = middles[leaf, axis], middles[cut, axis]
            cut += 1
    return cut


@kernel
def nearest_polygons(tree: EdgeTree, places: Array, furthest: float) -> tuple[Array, Array, Array]:
    """For each (x, y, z), the lowest of the nearest polygons or −1, and the distance or NaN.

    Then rows of a place's number and a polygon's, for all the other polygons that are as near.
    """
    lowest, distances = np.full(len(places), -1, np.int64), np.full(len(places), np.nan)
    others, count = np.empty((len(places) + tree.polygons, 2), np.int64), 0
    ties, tied_in = np.empty(tree.polygons, np.int64), np.zeros(tree.polygons + 1, np.int64)
    stack, gaps = np.empty(_STACK, np.int64), np.empty(_STACK)
    for place in range(len(places) if len(tree.nodes) else 0):
        x, y, z = places[place, 0], places[place, 1], places[place, 2]
        found, distance = _search(tree, x, y, z, furthest, stack, gaps, ties, tied_in)
        if found == 0:
            continue
        if count + found > len(others):
            grown = np.empty((2 * len(others), 2), np.int64)
            for row in range(count):
                grown[row, 0], grown[row, 1] = others[row, 0], others[row, 1]
            others = grown
        lowest[place], distances[place] = ties[0], distance
        for tie in range(1, found):
            others[count, 0], others[count, 1] = place, max(lowest[place], ties[tie])
            lowest[place], count = min(lowest[place], ties[tie]), count + 1
    return lowest, distances, others[:count]


@inlined
def _search(
    tree: EdgeTree,
    x: float,
    y: float,
    z: float,
    best: float,
    stack: Array,
    gaps: Array,
    ties: Array,
    tied_in: Array,
) -> tuple[int, float]:
    """The number of `ties`, and their distance.

    Each better distance starts a new round. `tied_in` has the last round in which each polygon was
    among the ties, and at its end the current round.
    """
    nodes, found, depth = tree.nodes, 0, 1
    root, round_ = nodes[0], tied_in[-1] + 1
    size = max(abs(x), abs(y), abs(z), -root.low[0], -root.low[1], root.high[0], root.high[1])
    slack = _ROUNDING * size
    stack[0], gaps[0], limit = 0, _squared_gap(root, x, y, z), (best + slack) ** 2
    while depth:
        depth -= 1
        node, gap = nodes[np.uint64(stack[depth])], gaps[depth]
        while gap <= limit and node.edges == 0:
            first = np.uint64(node.first)
            one = _squared_gap(nodes[first], x, y, z)
            other = _squared_gap(nodes[first + np.uint64(1)], x, y, z)
            stack[depth], gaps[depth] = int64(first) + (one <= other), max(one, other)
            depth += max(one, other) <= limit
            node, gap = nodes[first + np.uint64(other < one)], min(one, other)
        if not gap <= limit:
            continue
        distance = np.inf
        for edge in range(node.first, node.first + node.edges):
            distance = min(distance, _distance(tree.points, np.uint64(edge), x, y, z))
        if distance < best:
            best, limit, found, round_ = distance, (distance + slack) ** 2, 0, round_ + 1
        if distance == best and tied_in[node.polygon] != round_:
            ties[found], tied_in[node.polygon], found = node.polygon, round_, found + 1
    tied_in[-1] = round_
    return found, best


@inlined
def _squared_gap(node: Any, x: float, y: float, z: float) -> float:
    dx = max(max(node.low[0] - x, x - node.high[0]), 0.0)
    dy = max(max(node.low[1] - y, y - node.high[1]), 0.0)
    dz = max(max(node.low[2] - z, z - node.high[2]), 0.0)
    return dx * dx + dy * dy + dz * dz


@inlined
def _distance(points: Array, edge: np.uint64, x: float, y: float, z: float) -> float:
    end = edge + np.uint64(1)
    ax, ay, az = points[edge, 0], points[edge, 1], points[edge, 2]
    dx, dy, dz = points[end, 0] - ax, points[end, 1] - ay, points[end, 2] - az
    along, square = (x - ax) * dx + (y - ay) * dy + (z - az) * dz, dx * dx + dy * dy + dz * dz
    if along <= 0 or along >= square:
        tip = edge if along <= 0 else end
        dx, dy, dz = x - points[tip, 0], y - points[tip, 1], z - points[tip, 2]
        return math.sqrt(dx * dx + dy * dy + dz * dz)
    one, two = (y - ay) * dz - (z - az) * dy, (z - az) * dx - (x - ax) * dz
    three = (x - ax) * dy - (y - ay) * dx
    return math.sqrt(one * one + two * two + three * three) / square * math.sqrt(square)
