"""The grid, which is the quickest index of ordinary polygons.

A cell that no edge touches knows its answer. Any other cell lists, polygon by polygon, the edges
that touch it, and what the edges wholly above it add to the crossing number::

       │    ╱ ╲      │      Those edges form chains. One that runs in from the left of the column
    ───┼───╱   ╲     │      adds 1; that sum is the polygon's *parity* in the cell. A chain that
       ├────────●────┤      ends in the column, at ●, also adds 1 for points to the right of ●.
       │   ·     ╲   │      There it joins an edge that the cell lists, so that edge carries a
       └──────────╲──┘      flag for its *high end*.

This is right because an edge above the point counts when just one of its ends is left of the point.
Summed along a chain, every inner vertex is counted twice, which leaves the chain's two ends. A cell
may list an edge that misses it, since listed edges get the exact test; it may never leave one out.
"""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.flat import Flat, rings_of
from rasterpoly.core.jit import Array, helper, inlined, int64, kernel
from rasterpoly.crossing.axis import GridAxis, cell_along, cell_span
from rasterpoly.crossing.cells import (
    EMPTY,
    END,
    GROUP_HEADER,
    MAX_POINTS,
    pack_edge,
    pack_owner,
    unpack_owner,
    word_for_list,
    write_group_header,
)
from rasterpoly.crossing.edges import height_at
from rasterpoly.crossing.layout import GridLayout, lay_out

_ENTRY = np.dtype([("edge", "i4"), ("owner", "i4")])  # see pack_edge and pack_owner
_TESTS_PER_COVER = 16  # what the slab tree spends on a polygon that the grid gets for nothing


class EdgeGrid(NamedTuple):
    points: Array
    columns: GridAxis
    rows: GridAxis
    cells: Array  # their words, column by column, and then one for everywhere else
    lists: Array
    most_work: int  # in any one list


def build_grid(polygons: Flat, queries: int, one_row: bool = False) -> EdgeGrid:
    """A grid for about that many queries.

    With `one_row`, each cell lists all the edges in its column, as counting crossings needs.
    """
    if len(polygons.coords) > MAX_POINTS:
        raise ValueError(
            f"the polygons have {len(polygons.coords):,} vertices; the limit is {MAX_POINTS:,}"
        )
    layout = lay_out(polygons, queries, one_row)
    starts, entries = _list_edges(polygons, layout)
    sizes = layout.columns.size, layout.rows.size, layout.covered, len(polygons.ring_offsets) - 1
    words, lists, most_work = _sweep_columns(starts, entries, *sizes)
    return EdgeGrid(polygons.coords, layout.columns, layout.rows, words, lists, most_work)


@helper
def _room_for_lists(entries: int, covered: int) -> int:
    """The most numbers that the lists can take.

    A cell with e edges and c polygons of odd parity has at most e + c groups, so with `work` and
    END it takes at most 3e + 2c + 2. It has a list only if e ≥ 1 or c ≥ 2, so that is at most
    5e + 3c. A ring enters a column from the left an even number of times, and thus has odd parity
    only within its own box: the sum of c is at most `covered`.
    """
    return 5 * entries + 3 * covered


@kernel
def _list_edges(polygons: Flat, layout: GridLayout) -> tuple[Array, Array]:
    """Each cell's edges in their own order, by a counting sort.

    Cell c is counted at c + 2. Summing puts its start at c + 1, and filing moves that on to its
    end, which leaves its entries from `starts[c]` to `starts[c + 1]`.
    """
    starts = np.zeros(layout.columns.size * layout.rows.size + 2, np.int32)
    _file_edges(polygons, layout, starts[2:], np.empty(0, _ENTRY))
    total = 0
    for cell in range(len(starts)):
        total += int(starts[cell])
        starts[cell] = total
    if _room_for_lists(total, layout.covered) >= 2**31:
        raise ValueError("the polygons are too large for one index; take fewer at a time")
    entries = np.empty(total, _ENTRY)
    _file_edges(polygons, layout, starts[1:], entries)
    return starts, entries


@inlined
def _file_edges(polygons: Flat, layout: GridLayout, slots: Array, entries: Array) -> None:
    """Advance the slot of every cell that an edge may touch; fill it too, unless only counting."""
    for polygon in range(len(polygons.kinds)):
        first_ring, next_ring = rings_of(polygons, polygon)
        for ring in range(first_ring, next_ring):
            _file_ring(polygons, polygon, ring, layout, slots, entries)


@inlined
def _file_ring(
    polygons: Flat, polygon: int, ring: int, layout: GridLayout, slots: Array, entries: Array
) -> None:
    places, rows = layout.places, layout.rows.size
    for edge in range(polygons.ring_offsets[ring], polygons.ring_offsets[ring + 1] - 1):
        column1, row1 = places[edge, 0], places[edge, 1]
        column2, row2 = places[edge + 1, 0], places[edge + 1, 1]
        if (column1 == column2) & (row1 == row2):  # most edges, and much the quickest
            listed, owner = pack_edge(edge, False, False), pack_owner(polygon, False)
            _file(slots, entries, column1 * rows + row1, listed, owner)
            continue
        for column in range(min(column1, column2), max(column1, column2) + 1):
            low, high = min(row1, row2), max(row1, row2)
            if column1 != column2 and low != high:
                south, north = _rows_in_column(polygons.coords, edge, layout, column)
                low, high = max(low, south), min(high, north)
            from_left = min(column1, column2) < column
            for row in range(low, high + 1):
                high_start = (column1 == column) & (row1 > row)
                high_end = (column2 == column) & (row2 > row)
                listed = pack_edge(edge, high_start, high_end)
                owner = pack_owner(polygon, from_left & (row == low))
                _file(slots, entries, column * rows + row, listed, owner)


@inlined
def _file(slots: Array, entries: Array, cell: int, listed: int, owner: int) -> None:
    if len(entries):
        entry = entries[slots[cell]]
        entry["edge"], entry["owner"] = listed, owner
    slots[cell] += 1


@inlined
def _rows_in_column(points: Array, edge: int, layout: GridLayout, column: int) -> tuple[int, int]:
    """The lowest and highest row that a slanted edge may touch in a column."""
    west, east = cell_span(layout.columns, column)
    west_low, west_high = height_at(points, edge, west)
    east_low, east_high = height_at(points, edge, east)
    low, high = min(west_low, east_low), max(west_high, east_high)
    return cell_along(layout.rows, low), cell_along(layout.rows, high)


@kernel
def _sweep_columns(
    starts: Array, entries: Array, columns: int, rows: int, covered: int, rings: int
) -> tuple[Array, Array, int]:
    """Go down each column, carrying the polygons whose parity is odd, and write the cells."""
    words = np.empty(columns * rows + 1, np.int32)
    words[-1] = EMPTY
    lists = np.empty(_room_for_lists(len(entries), covered), np.int32)
    # Each polygon has a ring, and `_write_list` writes one place past those that it keeps.
    odd, odd_below = np.empty(rings + 1, np.int32), np.empty(rings + 1, np.int32)
    size = most_work = 0
    for column in range(columns):
        odd_count = 0
        edgeless_word = EMPTY  # a run of cells without edges shares one list
        for cell in range((column + 1) * rows - 1, column * rows - 1, -1):
            first, stop = starts[cell], starts[cell + 1]
            if first == stop and (odd_count < 2 or edgeless_word != EMPTY):
                words[cell] = odd[0] if odd_count == 1 else edgeless_word
                continue
            words[cell] = word_for_list(size + 1)
            edgeless_word = words[cell] if first == stop else EMPTY
            size, odd_count, work = _write_list(
                lists, size, entries[first:stop], odd[:odd_count], odd_below
            )
            most_work = max(most_work, work)
            for index in range(odd_count):
                odd[index] = odd_below[index]
    trimmed = np.empty(size, np.int32)
    for index in range(size):
        trimmed[index] = lists[index]
    return words, trimmed, most_work


@inlined
def _write_list(
    lists: Array, start: int, entries: Array, odd: Array, odd_below: Array
) -> tuple[int, int, int]:
    """Merge a cell's edges with the odd polygons, both in rising order of polygon.

    Returns where the list ends, how many polygons are odd below the cell, and the list's work.
    """
    size = start + 1
    entry = carried = odd_count = covers = 0
    while entry < len(entries) or carried < len(odd):
        polygon = unpack_owner(entries[entry]["owner"])[0] if entry < len(entries) else odd[carried]
        parity = int64(carried < len(odd) and odd[carried] <= polygon)
        if parity:
            polygon = odd[carried]
            carried += 1
        group, first_entry, parity_below = size, entry, parity
        size += GROUP_HEADER
        while entry < len(entries):
            owner, flips = unpack_owner(entries[entry]["owner"])
            if owner != polygon:
                break
            lists[size] = entries[entry]["edge"]
            parity_below ^= flips
            size += 1
            entry += 1
        write_group_header(lists, group, polygon, entry - first_entry, parity)
        covers += entry == first_entry
        odd_below[odd_count] = polygon  # kept only if the count then moves on, to spare a branch
        odd_count += parity_below
    work = max(len(entries) - _TESTS_PER_COVER * covers, 0)
    lists[start], lists[size] = work, END
    return size + 1, odd_count, work
