"""Where the grid's lines go. This decides how quick the grid is, and never what it answers."""

import math
from typing import NamedTuple

import numpy as np

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array, kernel
from rasterpoly.crossing.axis import GridAxis, cell_along, make_axis

_MAX_CELLS = 2**24
_FILL = 6  # the most cells that edges and polygons may fill, for each vertex and each cell
_MAX_FILLED = 2**28
_CROWDED = 64  # edges per cell, at which the cell lines move to where the edges are
_SAMPLE = 2048


class GridLayout(NamedTuple):
    columns: GridAxis
    rows: GridAxis
    places: Array  # each point's column and row
    covered: int  # cells in each ring's box, summed over the rings


def lay_out(polygons: Flat, queries: int, one_row: bool) -> GridLayout:
    """Cells whose number balances building the grid against that many queries."""
    count = len(polygons.coords)
    west, south, east, north, run, rise = _measure(polygons.coords, polygons.ring_offsets)
    width, height = east - west, north - south
    cells = min(math.sqrt(max(count, queries / 2000) * queries), 2 * queries, _MAX_CELLS)
    x_knots, y_knots = [west, east], [south, north]
    # The edges cross about columns × run / width + rows × rise / height cell lines. For a given
    # number of cells, that is least when the two terms are equal: flat cells for level strips.
    columns_per_row = (rise / height) / (run / width) if run > 0 and rise > 0 else math.nan
    if not 0 < columns_per_row < math.inf:  # no area, or too much for a float
        cells = columns_per_row = 1
    elif count > _SAMPLE and count * queries > 2**24:
        across = _columns(cells, columns_per_row)
        if uneven := _quantiles(polygons.coords, (width, height), (across, cells / across)):
            x_knots, y_knots = sorted({west, *uneven[0], east}), sorted({south, *uneven[1], north})
            columns_per_row = 1

    places = np.empty((count, 2), np.int32)
    while True:
        across = cells if one_row else _columns(cells, columns_per_row)
        columns = make_axis(x_knots, across)
        rows = make_axis([south, north], 1) if one_row else make_axis(y_knots, cells / across)
        touched, covered = _place_points(polygons, columns, rows, places)
        # Long edges and overlapping polygons fill many cells each; a coarser grid keeps it linear.
        excess = (touched + covered / 2) / min(_FILL * (count + cells + 1), _MAX_FILLED)
        if excess <= 1 or columns.size * rows.size == 1:
            return GridLayout(columns, rows, places, covered)
        cells /= max(2, excess)
        if cells < len(x_knots) * len(y_knots):
            x_knots, y_knots = [west, east], [south, north]


def _columns(cells: float, columns_per_row: float) -> float:
    return max(min(math.sqrt(cells * columns_per_row), cells), 1)


def _quantiles(
    points: Array, extent: tuple[float, float], shape: tuple[float, float]
) -> list[list[float]] | None:
    """Knots that share the vertices out evenly, if an even grid would crowd them into few cells."""
    cells = shape[0] * shape[1]
    sample = points[np.random.default_rng(0).integers(len(points), size=_SAMPLE)]
    column, row = np.floor((sample - sample[0]) / extent * shape).T
    sharing = np.unique(column + 1j * row, return_counts=True)[1]
    neighbours = len(points) * (sharing * (sharing - 1)).sum() / _SAMPLE**2  # in a vertex's cell
    if neighbours < _CROWDED * (4 + len(points) / cells):
        return None
    stretches = max(2, min(256, int(math.sqrt(cells) / 4)))
    picks = np.linspace(0, _SAMPLE - 1, stretches + 1).astype(int)
    return np.sort(sample, axis=0)[picks].T.tolist()


@kernel
def _measure(points: Array, ring_offsets: Array) -> tuple[float, float, float, float, float, float]:
    """The bounds, and the edges' total lengths along x and along y."""
    west = south = np.inf
    east = north = -np.inf
    run = rise = 0.0
    for ring in range(len(ring_offsets) - 1):
        for point in range(ring_offsets[ring] + 1, ring_offsets[ring + 1]):
            x, y = points[point, 0], points[point, 1]
            west, east = min(west, x), max(east, x)
            south, north = min(south, y), max(north, y)
            run += abs(x - points[point - 1, 0])
            rise += abs(y - points[point - 1, 1])
    return west, south, east, north, run, rise


@kernel
def _place_points(
    polygons: Flat, columns: GridAxis, rows: GridAxis, places: Array
) -> tuple[int, int]:
    """Find each point's cell. Return about how many cells edges touch, and rings' boxes cover."""
    touched = covered = 0
    for ring in range(len(polygons.ring_offsets) - 1):
        west, east, south, north = columns.size, 0, rows.size, 0
        last_column = last_row = 0
        for point in range(polygons.ring_offsets[ring], polygons.ring_offsets[ring + 1]):
            column = places[point, 0] = cell_along(columns, polygons.coords[point, 0])
            row = places[point, 1] = cell_along(rows, polygons.coords[point, 1])
            if point > polygons.ring_offsets[ring]:
                touched += 1 + abs(column - last_column) + abs(row - last_row)
            last_column, last_row = column, row
            west, east = min(west, column), max(east, column)
            south, north = min(south, row), max(north, row)
        covered += max(east - west + 1, 0) * max(north - south + 1, 0)
    return touched, covered
