"""The grid index.

A cell that no edge touches knows its answer. Any other cell lists, polygon by polygon, the edges
that touch it, and what the edges wholly above it add to the crossing number::

       │    ╱ ╲      │      Those edges form chains. One that runs in from the left of the column
    ───┼───╱   ╲     │      adds 1; that sum is the polygon's *parity* in the cell. A chain that
       ├────────●────┤      ends in the column, at ●, also adds 1 for points to the right of ●.
       │   ·     ╲   │      There it joins an edge that the cell lists, so that edge carries a
       └──────────╲──┘      flag for its *high end*.
"""

import math
from typing import NamedTuple

import numpy as np

from rasterpoly.crossing.axis import Axis, cell_along, cell_span, make_axis
from rasterpoly.jit import Array, helper, inlined, int64, kernel

EMPTY = -1  # a cell's word; 0 and up: the one polygon that covers it; below: ~(its list's start)
END = -1  # closes a list of groups: polygon, 2 × edges + parity, then the edges
HIGH_START, HIGH_END, FLAG_BITS = 1, 2, 2  # an edge is its first point's number, with flags
MAX_POINTS = 2**28

_ENTRY = np.dtype([("edge", "i4"), ("polygon", "i4")])  # polygon × 2, + 1 if parity flips below
_MAX_CELLS = 2**24
_CROWDED = 64  # edges per cell, at which the cell lines move to where the edges are
_SAMPLE = 2048


class Edges(NamedTuple):
    """Closed rings, in rising order of the polygon that owns them."""

    points: Array
    ring_offsets: Array
    ring_owners: Array


class Grid(NamedTuple):
    points: Array
    columns: Axis
    rows: Axis
    cells: Array  # column by column, and then one for everywhere else
    lists: Array


def build_grid(edges: Edges, queries: int, one_row: bool = False) -> Grid:
    """An index whose size balances building it against that many queries.

    With `one_row`, each cell lists all the edges in its column, as counting crossings needs.
    """
    count = len(edges.points)
    if count > MAX_POINTS:
        raise ValueError(f"the polygons have {count:,} vertices; the limit is {MAX_POINTS:,}")
    west, south, east, north = _bounds(edges.points)
    cells = min(math.sqrt(max(count, queries / 2000) * queries), 2 * queries, _MAX_CELLS)
    x_knots, y_knots = [west, east], [south, north]
    aspect = (east - west) / (north - south) if north > south else math.inf
    if not 0 < aspect < math.inf:  # no area, or too much for a float
        cells = aspect = 1
    elif (
        count > _SAMPLE
        and count * queries > 2**24
        and (uneven := _quantiles(edges.points, cells, aspect, east - west))
    ):
        x_knots, y_knots = [west, *uneven[0], east], [south, *uneven[1], north]
        x_knots, y_knots, aspect = sorted(set(x_knots)), sorted(set(y_knots)), 1

    places = np.empty((count, 2), np.int32)
    while True:
        across = cells if one_row else min(max(math.sqrt(cells * aspect), 1), cells)
        columns, rows = make_axis(x_knots, across), make_axis(y_knots, cells / max(across, 1))
        if one_row:
            rows = make_axis([south, north], 1)
        touched, covered = _place_points(edges, columns, rows, places)
        # Long edges and overlapping polygons fill many cells each; a coarser grid keeps it linear.
        excess = (touched + covered / 2) / min(6 * (count + cells), 2**28)
        if excess <= 1 or columns.size * rows.size == 1:
            break
        cells /= max(2, excess)
        if cells < len(x_knots) * len(y_knots):
            x_knots, y_knots = [west, east], [south, north]

    starts, entries = _list_edges(edges, columns, rows, places)
    words, lists = _sweep_columns(
        starts, entries, columns.size, rows.size, covered, len(edges.ring_owners)
    )
    return Grid(edges.points, columns, rows, words, lists)


def _quantiles(
    points: Array, cells: float, aspect: float, width: float
) -> list[list[float]] | None:
    """Knots that share the vertices out evenly, if an even grid would crowd them into few cells."""
    sample = points[np.random.default_rng(0).integers(len(points), size=_SAMPLE)]
    column, row = np.floor((sample - sample[0]) / width * math.sqrt(cells * aspect)).T
    sharing = np.unique(column + 1j * row, return_counts=True)[1]
    load = len(points) * (sharing * (sharing - 1)).sum() / _SAMPLE**2
    if load < _CROWDED * (4 + len(points) / cells):
        return None
    stretches = max(2, min(256, int(math.sqrt(cells) / 4)))
    picks = np.linspace(0, _SAMPLE - 1, stretches + 1).astype(int)
    return np.sort(sample, axis=0)[picks].T.tolist()


@kernel
def _bounds(points: Array) -> tuple[float, float, float, float]:
    west = south = np.inf
    east = north = -np.inf
    for index in range(len(points)):
        west, east = min(west, points[index, 0]), max(east, points[index, 0])
        south, north = min(south, points[index, 1]), max(north, points[index, 1])
    return west, south, east, north


@kernel
def _place_points(edges: Edges, columns: Axis, rows: Axis, places: Array) -> tuple[int, int]:
    """Find each point's cell. Return about how many cells edges touch, and rings' boxes cover."""
    touched = covered = 0
    for ring in range(len(edges.ring_owners)):
        west, east, south, north = columns.size, 0, rows.size, 0
        for point in range(edges.ring_offsets[ring], edges.ring_offsets[ring + 1]):
            column = places[point, 0] = cell_along(columns, edges.points[point, 0])
            row = places[point, 1] = cell_along(rows, edges.points[point, 1])
            if point > edges.ring_offsets[ring]:
                touched += 1 + abs(column - places[point - 1, 0]) + abs(row - places[point - 1, 1])
            west, east, south, north = (
                min(west, column),
                max(east, column),
                min(south, row),
                max(north, row),
            )
        covered += max(east - west + 1, 0) * max(north - south + 1, 0)
    return touched, covered


@kernel
def _list_edges(edges: Edges, columns: Axis, rows: Axis, places: Array) -> tuple[Array, Array]:
    """Each cell's edges in their own order, by a counting sort."""
    starts = np.zeros(columns.size * rows.size + 2, np.int32)
    _file_edges(edges, columns, rows, places, starts[2:], np.empty(0, _ENTRY))
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    entries = np.empty(starts[-1], _ENTRY)
    _file_edges(edges, columns, rows, places, starts[1:], entries)
    return starts, entries


@inlined
def _file_edges(
    edges: Edges, columns: Axis, rows: Axis, places: Array, slots: Array, entries: Array
) -> None:
    """Advance the slot of every cell that an edge may touch; fill it too, unless only counting."""
    for ring in range(len(edges.ring_owners)):
        owner = edges.ring_owners[ring]
        for edge in range(edges.ring_offsets[ring], edges.ring_offsets[ring + 1] - 1):
            column1, row1 = places[edge, 0], places[edge, 1]
            column2, row2 = places[edge + 1, 0], places[edge + 1, 1]
            if (column1 == column2) & (row1 == row2):  # most edges, and much the quickest
                _file(slots, entries, column1 * rows.size + row1, edge << FLAG_BITS, 2 * owner)
                continue
            for column in range(min(column1, column2), max(column1, column2) + 1):
                low, high = min(row1, row2), max(row1, row2)
                if column1 != column2 and low != high:
                    south, north = _heights_in_column(edges.points, edge, columns, column)
                    low, high = (
                        max(low, cell_along(rows, south)),
                        min(high, cell_along(rows, north)),
                    )
                from_left = min(column1, column2) < column
                for row in range(low, high + 1):
                    flags = ((column1 == column) & (row1 > row)) * HIGH_START
                    flags |= ((column2 == column) & (row2 > row)) * HIGH_END
                    polygon = 2 * owner + (from_left & (row == low))
                    _file(
                        slots, entries, column * rows.size + row, edge << FLAG_BITS | flags, polygon
                    )


@inlined
def _file(slots: Array, entries: Array, cell: int, edge: int, polygon: int) -> None:
    if len(entries):
        entries[slots[cell]].edge, entries[slots[cell]].polygon = edge, polygon
    slots[cell] += 1


@helper
def _heights_in_column(points: Array, edge: int, columns: Axis, column: int) -> tuple[float, float]:
    """An interval that holds the y of every point of a slanted edge in a column."""
    x1, y1, x2, y2 = points[edge, 0], points[edge, 1], points[edge + 1, 0], points[edge + 1, 1]
    west, east = cell_span(columns, column)
    one = y1 + min(max((west - x1) / (x2 - x1), 0.0), 1.0) * (y2 - y1)
    other = y1 + min(max((east - x1) / (x2 - x1), 0.0), 1.0) * (y2 - y1)
    slack = 1e-14 * abs(y1) + 1e-14 * abs(y2) + 1e-300
    return min(one, other) - slack, max(one, other) + slack


@kernel
def _sweep_columns(
    starts: Array, entries: Array, columns: int, rows: int, covered: int, rings: int
) -> tuple[Array, Array]:
    """Go down each column, carrying the polygons whose parity is odd, and write the cells."""
    words = np.empty(columns * rows + 1, np.int32)
    words[-1] = EMPTY
    lists = np.empty(4 * len(entries) + 3 * covered + 2, np.int32)
    odd, odd_below = np.empty(rings + 1, np.int32), np.empty(rings + 1, np.int32)
    size = 1  # ~0 is EMPTY
    for column in range(columns):
        count, plain_word = 0, EMPTY
        for cell in range((column + 1) * rows - 1, column * rows - 1, -1):
            first, stop = starts[cell], starts[cell + 1]
            if first == stop and (count < 2 or plain_word != EMPTY):
                words[cell] = odd[0] if count == 1 else plain_word
                continue
            words[cell] = ~size
            plain_word = ~size if first == stop else EMPTY  # the cells below it can share its list
            size, count = _write_list(lists, size, entries[first:stop], odd[:count], odd_below)
            for index in range(count):
                odd[index] = odd_below[index]
    trimmed = np.empty(size, np.int32)
    for index in range(size):
        trimmed[index] = lists[index]
    return words, trimmed


@inlined
def _write_list(
    lists: Array, size: int, entries: Array, odd: Array, odd_below: Array
) -> tuple[int, int]:
    """Merge a cell's edges with the odd polygons, both in rising order of polygon."""
    entry = carried = count = 0
    while entry < len(entries) or carried < len(odd):
        polygon = entries[entry].polygon >> 1 if entry < len(entries) else odd[carried]
        parity = carried < len(odd) and odd[carried] <= polygon
        if parity:
            polygon = odd[carried]
            carried += 1
        head, below = size, int64(parity)
        size += 2
        while entry < len(entries) and entries[entry].polygon >> 1 == polygon:
            lists[size] = entries[entry].edge
            below ^= entries[entry].polygon & 1
            size += 1
            entry += 1
        lists[head], lists[head + 1] = polygon, 2 * (size - head - 2) + parity
        odd_below[count] = polygon
        count += below
    lists[size] = END
    return size + 1, count
