"""How much ground each part of a raster covers, and so the areas of faces and polygons.

A pixel's area is known at the corners of a coarse grid of *cells*, and is bilinear in between.
Running integrals of it turn any area into a sum along the boundary::

      0 ───────── x            total(x, y) is the ground in the shaded rectangle. A face's area
      │░░░░░░░░░░░│            is the sum of ±total at its corners.
      │░░░░░░░░░░░│
      y ━━━━━━━━━━●            along(x, y) is the ground per row along the heavy line. A polygon's
                               area is the integral of along · dy round its rings.
"""

import math
from typing import NamedTuple

import numpy as np

from rasterpoly.core.flat import Flat, rings_of
from rasterpoly.core.jit import Array, helper, inlined, int64, kernel
from rasterpoly.pipeline.sheet import NE, NW, SE, SW


class Ground(NamedTuple):
    """Each array has a number for every corner of the cells."""

    cell_width: float  # in pixels
    cell_height: float
    density: Array  # square metres for each pixel
    along: Array  # its integral over x
    down: Array  # over y
    total: Array  # over both

    @property
    def quantum(self) -> float:
        """The square metres in which faces are sized. Whole numbers add up alike in any order."""
        return float(self.total[-1, -1]) * 2.0**-52


def ground_from(density: Array, height: int, width: int) -> Ground:
    cell_height, cell_width = height / (len(density) - 1), width / (density.shape[1] - 1)

    def integral_down(values: Array, step: float) -> Array:
        sums = np.zeros(values.shape)
        np.cumsum((values[1:] + values[:-1]) * (step / 2), axis=0, out=sums[1:])
        return sums

    along = np.ascontiguousarray(integral_down(density.T, cell_width).T)
    down, total = integral_down(density, cell_height), integral_down(along, cell_height)
    return Ground(cell_width, cell_height, np.ascontiguousarray(density), along, down, total)


@kernel
def face_sizes(nodes: Array, face_count: int, ground: Ground, quantum: float) -> Array:
    """Each face's area in quanta. The sheet must have all its nodes."""
    sizes = np.zeros(face_count, np.int64)
    for index in range(len(nodes)):
        node = nodes[index]
        total = int64(_total(ground, float(node.x), float(node.y)) / quantum)
        sizes[node.faces[NW]] += total
        sizes[node.faces[NE]] -= total
        sizes[node.faces[SE]] += total
        sizes[node.faces[SW]] -= total
    return sizes


@inlined
def _cell_of(position: float, corners: int) -> int:
    """`position` is in cells. The last cell holds the far edge too."""
    return min(max(int64(position), 0), corners - 2)


@inlined
def _integral(start: float, end: float, share: float) -> float:
    """Integrate what runs evenly from `start` to `end` of a cell, over the first `share` of it."""
    return share * (start + (end - start) * share / 2)


@inlined
def _along(ground: Ground, row: int, column: int, share: float) -> float:
    start, end = ground.density[row, column], ground.density[row, column + 1]
    return ground.along[row, column] + ground.cell_width * _integral(start, end, share)


@inlined
def _total(ground: Ground, x: float, y: float) -> float:
    u, v = x / ground.cell_width, y / ground.cell_height
    row, column = _cell_of(v, ground.total.shape[0]), _cell_of(u, ground.total.shape[1])
    u, v = u - column, v - row
    beside = _integral(ground.down[row, column], ground.down[row, column + 1], u)
    below = _integral(_along(ground, row, column, u), _along(ground, row + 1, column, u), v)
    return ground.total[row, column] + ground.cell_width * beside + ground.cell_height * below


@kernel
def polygon_areas(polygons: Flat, ground: Ground, to_pixels: tuple[float, ...]) -> Array:
    """Square metres for each row. Holes must run against their shells."""
    a, b, c, d, e, f = to_pixels
    coords, areas = polygons.coords, np.empty(len(polygons.kinds))
    for row in range(len(areas)):
        area = u = v = 0.0
        for ring in range(*rings_of(polygons, row)):
            start = polygons.ring_offsets[ring]
            for point in range(start, polygons.ring_offsets[ring + 1]):
                x, y, from_u, from_v = coords[point, 0], coords[point, 1], u, v
                u = (a * x + b * y + c) / ground.cell_width
                v = (d * x + e * y + f) / ground.cell_height
                if point > start and v != from_v:
                    area += _sweep_edge(ground, from_u, from_v, u, v)
        areas[row] = abs(area) * ground.cell_height
    return areas


@helper
def _sweep_edge(ground: Ground, u: float, v: float, end_u: float, end_v: float) -> float:
    """The integral of along · dv. In each cell it is of a cubic, so Simpson's rule is exact."""
    rows, columns = ground.total.shape
    row, column, du, dv = _cell_of(v, rows), _cell_of(u, columns), end_u - u, end_v - v
    last_row, last_column = _cell_of(end_v, rows), _cell_of(end_u, columns)
    swept = done = 0.0
    while True:
        # The shares of the edge at which it enters the next column and the next row of cells.
        sideways = math.inf if column == last_column else (column + (du > 0) - u) / du
        downwards = math.inf if row == last_row else (row + (dv > 0) - v) / dv
        share = min(sideways, downwards, 1.0)
        for at, weight in ((done, 1.0), ((done + share) / 2, 4.0), (share, 1.0)):
            upper = _along(ground, row, column, u + at * du - column)
            lower = _along(ground, row + 1, column, u + at * du - column)
            swept += weight * (share - done) * (upper + (lower - upper) * (v + at * dv - row))
        if row == last_row and column == last_column:
            return swept * dv / 6
        if sideways < downwards:
            column += 1 if du > 0 else -1
        else:
            row += 1 if dv > 0 else -1
        done = share
