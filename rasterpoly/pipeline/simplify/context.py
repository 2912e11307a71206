"""The boundaries near some arcs: what the guard must see, and so what a rest must keep.

A coarse grid notes where those arcs run. Its squares are at least `reach` wide, so whatever is
within reach of an arc passes through one of the nine squares round a noted one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, inlined, int64, kernel
from rasterpoly.pipeline.sheet import EAST, SOUTH, Sheet
from rasterpoly.pipeline.simplify.arcs import Arcs
from rasterpoly.pipeline.simplify.links import far_end, whole_edges


class _Squares(NamedTuple):
    noted: Array  # with a border of one square
    top: int
    shift: int  # a square is 2**shift pixels wide


def _no_squares(sheet: Sheet, width: int, reach: int) -> _Squares:
    height, shift = sheet.bottom - sheet.top, reach.bit_length()
    while (height >> shift) * (width >> shift) > 4 * len(sheet.nodes):
        shift += 1
    noted = np.zeros(((height >> shift) + 3, (width >> shift) + 3), np.bool_)
    return _Squares(noted, sheet.top, shift)


def edges_near(
    arcs: Arcs, others: Array, sheet: Sheet, links: Array, width: int, reach: int
) -> Array:
    """(x1, y1, x2, y2) rows for at least those of the `others` edges that are in reach of the arcs.

    `others` has the bits of those edges for each node.
    """
    return _edges_near(arcs, others, sheet.nodes, links, _no_squares(sheet, width, reach))


def keep_context(
    sheet: Sheet, links: Array, width: int, reach: int, needed: Array
) -> Callable[[Array, Array], Array]:
    """Add to the needed nodes those of the unshaped arcs, and of every edge in reach of those.

    Returns a test of which (y, x) places may lie on those arcs.
    """
    noted, top, shift = squares = _no_squares(sheet, width, reach)
    _keep_context(sheet.nodes, links, squares, needed)
    return lambda ys, xs: noted[(ys - top >> shift) + 1, (xs >> shift) + 1]


@kernel
def unshaped_edges(nodes: Array) -> Array:
    bits = np.empty(len(nodes), np.uint8)
    for index in range(len(nodes)):
        bits[index] = _unshaped(nodes, index)
    return bits


@inlined
def _unshaped(nodes: Array, index: int) -> int:
    return 0 if nodes[index].inner else int64(nodes[index].edges) & ~int64(nodes[index].shaped)


@kernel
def _edges_near(arcs: Arcs, others: Array, nodes: Array, links: Array, squares: _Squares) -> Array:
    corners = arcs.corners
    for number in range(len(arcs.table)):
        for place in range(arcs.table[number].first, arcs.table[number].last):
            x1, y1 = corners[place, 0], corners[place, 1]
            _note(squares, x1, y1, corners[place + 1, 0], corners[place + 1, 1])
    _spread(squares.noted)
    edges = np.empty((2 * len(nodes) + 1, 4), np.int32)  # pages that are never written cost nothing
    count = 0
    for index in range(len(nodes)):
        for direction in range(EAST, SOUTH + 1):  # every edge leaves one of its nodes that way
            if (others[index] & whole_edges(nodes, index)) >> direction & 1:
                start, end = nodes[index], nodes[far_end(links, index, direction)]
                edges[count, 0], edges[count, 1] = start.x, start.y
                edges[count, 2], edges[count, 3] = end.x, end.y
                count += _is_noted(squares, start.x, start.y, end.x, end.y)
    return edges[:count]


@kernel
def _keep_context(nodes: Array, links: Array, squares: _Squares, needed: Array) -> None:
    for index in range(len(nodes)):
        for direction in range(EAST, SOUTH + 1):
            if _unshaped(nodes, index) >> direction & 1:
                start, end = nodes[index], nodes[far_end(links, index, direction)]
                _note(squares, start.x, start.y, end.x, end.y)
    _spread(squares.noted)
    for index in range(len(nodes)):
        for direction in range(EAST, SOUTH + 1):
            if whole_edges(nodes, index) >> direction & 1:
                far = far_end(links, index, direction)
                if _is_noted(squares, nodes[index].x, nodes[index].y, nodes[far].x, nodes[far].y):
                    needed[index] = needed[far] = True
    for index in range(len(nodes)):
        for direction in range(4 if needed[index] else 0):
            if whole_edges(nodes, index) >> direction & 1:
                nodes[index].cut |= int64(not needed[far_end(links, index, direction)]) << direction


@inlined
def _span(squares: _Squares, x1: int, y1: int, x2: int, y2: int) -> tuple[int, int, int, int]:
    """The first and last row and column of the squares that an edge passes through."""
    top, shift = squares.top, squares.shift
    north, south = (min(y1, y2) - top >> shift) + 1, (max(y1, y2) - top >> shift) + 1
    return north, south, (min(x1, x2) >> shift) + 1, (max(x1, x2) >> shift) + 1


@inlined
def _note(squares: _Squares, x1: int, y1: int, x2: int, y2: int) -> None:
    row, south, column, east = _span(squares, x1, y1, x2, y2)
    squares.noted[row, column] = squares.noted[south, east] = True
    while row + column + 1 < south + east:  # an edge is level or upright, and seldom this long
        row, column = row + (row < south), column + (column < east)
        squares.noted[row, column] = True


@inlined
def _is_noted(squares: _Squares, x1: int, y1: int, x2: int, y2: int) -> bool:
    row, south, column, east = _span(squares, x1, y1, x2, y2)
    noted = squares.noted[row, column] | squares.noted[south, east]
    while row + column + 1 < south + east and not noted:
        row, column = row + (row < south), column + (column < east)
        noted = squares.noted[row, column]
    return noted


@kernel
def _spread(noted: Array) -> None:
    """Note the eight squares round each noted one."""
    before = noted.copy()
    for row in range(1, noted.shape[0] - 1):
        for column in range(1, noted.shape[1] - 1):
            if before[row, column]:
                for near in range(row - 1, row + 2):
                    noted[near, column - 1] = noted[near, column] = noted[near, column + 1] = True
