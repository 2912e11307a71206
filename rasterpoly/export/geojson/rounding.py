"""Snap rounding: fewer decimals, with polygons still valid and neighbours still matching.

Rounding moves each vertex to the middle of its cell in a grid, which can carry it across an edge.
So an edge that passes through any vertex's cell is bent to go through that cell's middle too.
Edges may then touch or coincide, but they never cross. What collapses to a line is dropped.

The work is done in steps of the grid, where cells' middles are whole numbers and tests are exact.
"""

import math
from typing import NamedTuple

import numpy as np

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array, helper, inlined, kernel
from rasterpoly.core.repeats import share_rows
from rasterpoly.geodesy.repair import with_valid_areas

Pair = tuple[float, float]


class SnapGrid(NamedTuple):
    """Every polygon's vertices, in upright strips of equal count, each sorted from the bottom."""

    precision: int
    vertices: Array  # in steps of the grid, not yet rounded
    strip_size: int
    wests: Array  # the first and last column of cells in each strip
    easts: Array


def vertices_of(shapes: Flat) -> Array:
    """The x and y of the polygons' vertices, with few repeats."""
    return share_rows(shapes.coords[_in_area(shapes), :2])[0].copy()


def grid_of(vertices: list[Array], precision: int) -> SnapGrid:
    """Sort the vertices of all batches. The list is emptied, to free its memory."""
    points = np.concatenate(vertices)
    vertices.clear()
    points *= 10.0**precision
    points = points.take(points[:, 0].argsort(), axis=0)
    size = math.isqrt(len(points)) + 1
    starts = np.arange(0, len(points), size)
    lasts = np.minimum(starts + size, len(points)) - 1
    wests, easts = np.rint(points[starts, 0]), np.rint(points[lasts, 0])
    for start in starts:
        strip = points[start : start + size]
        strip[:] = strip.take(strip[:, 1].argsort(), axis=0)
    return SnapGrid(precision, points, size, wests, easts)


def rounded(shapes: Flat, grid: SnapGrid) -> Flat:
    scale = 10.0**grid.precision
    points = shapes.coords * scale
    starts, cells, crowded = _cells_passed(points, shapes.starts_edge() & _in_area(shapes), grid)
    doubtful = shapes.rows_of(np.concatenate([starts, np.flatnonzero(crowded)]))
    shapes = shapes._replace(coords=np.rint(points))
    if len(starts):
        shapes = _through_cells(shapes, starts, cells)
    mended = with_valid_areas(shapes, doubtful)
    lost = doubtful[~mended.is_area[doubtful]]
    if len(lost):
        place = tuple((shapes.coords[shapes.coord_offsets[lost[0]]] / scale).tolist())
        raise ValueError(
            f"precision={grid.precision} is too coarse: the polygon at {place} would vanish; "
            "keep more decimals"
        )
    return mended._replace(coords=np.rint(mended.coords) / scale)


def _in_area(shapes: Flat) -> Array:
    return np.repeat(shapes.is_area, np.diff(shapes.coord_offsets))


def _through_cells(shapes: Flat, starts: Array, cells: Array) -> Flat:
    """Add each cell once, and in its turn, to the edge that passes it."""
    first, along = shapes.coords[starts], shapes.coords[starts + 1] - shapes.coords[starts]
    share = np.abs(cells - first[:, :2]).sum(axis=1) / np.abs(along[:, :2]).sum(axis=1)
    _, order = np.unique(starts + 1j * share, return_index=True)  # by edge, then by share
    heights = np.rint(first[:, 2:] + share[:, None] * along[:, 2:])
    return shapes.with_coords(starts[order] + 1, np.hstack([cells, heights])[order])


@kernel
def _cells_passed(points: Array, edges: Array, grid: SnapGrid) -> tuple[Array, Array, Array]:
    """The vertices' cells that edges pass between their ends, with those edges' starts; and
    whether each point's edge has an end in the same cell as some other vertex."""
    found = [(0, 0.0, 0.0)][:0]  # an empty list, of a type that Numba can see
    crowded = np.zeros(len(points), np.bool_)
    vertices = grid.vertices
    for start in range(len(edges)):
        if not edges[start]:
            continue
        a, b = (points[start, 0], points[start, 1]), (points[start + 1, 0], points[start + 1, 1])
        if b < a:  # the same arithmetic from both sides
            a, b = b, a
        first, last = (np.rint(a[0]), np.rint(a[1])), (np.rint(b[0]), np.rint(b[1]))
        strip = np.searchsorted(grid.easts, first[0])
        while strip < len(grid.wests) and grid.wests[strip] <= last[0]:
            low, high = _heights_between(a, b, grid.wests[strip] - 1, grid.easts[strip] + 1)
            stop = min((strip + 1) * grid.strip_size, len(vertices))
            index = _first_above(vertices, strip * grid.strip_size, stop, low - 2)
            while index < stop and vertices[index, 1] <= high + 2:
                vertex = vertices[index, 0], vertices[index, 1]
                cell = np.rint(vertex[0]), np.rint(vertex[1])
                if cell in (first, last):
                    crowded[start] |= first == last or vertex not in (a, b)
                elif first[0] <= cell[0] <= last[0] and _passes(a, b, cell):
                    found.append((start, cell[0], cell[1]))
                index += 1
            strip += 1
    starts, cells = np.empty(len(found), np.int64), np.empty((len(found), 2))
    for index, (start, x, y) in enumerate(found):
        starts[index], cells[index, 0], cells[index, 1] = start, x, y
    return starts, cells, crowded


@inlined
def _heights_between(a: Pair, b: Pair, west: float, east: float) -> Pair:
    """The least and greatest y of the edge from a eastwards to b, between two values of x."""
    entry, leaving = a[1], b[1]
    if a[0] < west:
        entry = a[1] + (west - a[0]) / (b[0] - a[0]) * (b[1] - a[1])
    if b[0] > east:
        leaving = a[1] + (east - a[0]) / (b[0] - a[0]) * (b[1] - a[1])
    return min(entry, leaving), max(entry, leaving)


@inlined
def _first_above(vertices: Array, start: int, stop: int, y: float) -> int:
    while start < stop:
        middle = (start + stop) >> 1
        start, stop = (middle + 1, stop) if vertices[middle, 1] < y else (start, middle)
    return start


@helper
def _passes(a: Pair, b: Pair, cell: Pair) -> bool:
    """Whether some point of the edge rounds to the cell."""
    enters, leaves = (0.0, 0), (1.0, 0)
    for axis in range(2):
        step = b[axis] - a[axis]
        if step == 0:
            if np.rint(a[axis]) != cell[axis]:
                return False
        else:
            # Halves round to even, so an odd cell starts just after a border and ends just before.
            odd = int(cell[axis] % 2)
            one, other = (cell[axis] - 0.5 - a[axis]) / step, (cell[axis] + 0.5 - a[axis]) / step
            if (min(one, other), odd) > enters:
                enters = (min(one, other), odd)
            if (max(one, other), -odd) < leaves:
                leaves = (max(one, other), -odd)
    return enters <= leaves
