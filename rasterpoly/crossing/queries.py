"""Asking the grid about points."""

import numpy as np

from rasterpoly.core.flat import Flat, rings_of
from rasterpoly.core.jit import Array, helper, inlined, int64, kernel
from rasterpoly.crossing.axis import cell_along
from rasterpoly.crossing.cells import (
    EMPTY,
    END,
    GROUP_HEADER,
    first_group,
    has_list,
    next_group,
    parity_of,
    polygon_of,
    unpack_edge,
    work_of,
)
from rasterpoly.crossing.edges import ends_of
from rasterpoly.crossing.grid import EdgeGrid
from rasterpoly.crossing.rule import INSIDE, OUTSIDE, location_from, meet_ray

_BLOCK = 512  # cells are fetched for this many points first, so that the cache misses overlap
_NO_GROUP = -1


@inlined
def _cell_of(grid: EdgeGrid, x: float, y: float) -> int:
    """The last cell, which is empty, for a point that is beyond the bounds or not a number."""
    west, east = grid.columns.knots[0], grid.columns.knots[-1]
    south, north = grid.rows.knots[0], grid.rows.knots[-1]
    cell = cell_along(grid.columns, x) * grid.rows.size + cell_along(grid.rows, y)
    within = (west <= x) & (x <= east) & (south <= y) & (y <= north)
    return max(cell, (len(grid.cells) - 1) * int(not within))  # a branch would be mispredicted


@helper
def _fetch_words(grid: EdgeGrid, xs: Array, ys: Array, start: int, words: Array) -> int:
    """The cells' words for a block of points; return the block's end."""
    stop = min(start + _BLOCK, len(xs))
    for point in range(start, stop):
        words[point - start] = _cell_of(grid, xs[point], ys[point])
    for offset in range(stop - start):
        words[offset] = grid.cells[words[offset]]
    return stop


@inlined
def _cast_ray(grid: EdgeGrid, group: int, x: float, y: float) -> tuple[int, bool]:
    """A number with the parity of the crossing number, and whether the point is on an edge."""
    count, on_edge = parity_of(grid.lists, group), False
    for item in range(group + GROUP_HEADER, next_group(grid.lists, group)):
        edge, high_start, high_end = unpack_edge(grid.lists[item])
        x1, y1, x2, y2 = ends_of(grid.points, edge)
        crosses, touches = meet_ray(x1, y1, x2, y2, x, y)
        count += int(crosses) + int(high_start & (x > x1)) + int(high_end & (x > x2))
        on_edge |= touches
    return count, on_edge


@inlined
def _locate_in_group(grid: EdgeGrid, group: int, x: float, y: float) -> int:
    count, on_edge = _cast_ray(grid, group, x, y)
    return location_from(count, on_edge)


@inlined
def _find_group(lists: Array, word: int, polygon: int) -> int:
    """Where a polygon's group starts in a cell's list, or _NO_GROUP."""
    group = int64(first_group(word))
    while polygon_of(lists, group) != END and polygon_of(lists, group) < polygon:
        group = next_group(lists, group)
    return group if polygon_of(lists, group) == polygon else _NO_GROUP


@inlined
def _locate_in_plain_cell(word: int, polygon: int) -> int:
    return OUTSIDE + (INSIDE - OUTSIDE) * int(word == polygon)  # a branch would be mispredicted


@inlined
def _locate_in_cell(grid: EdgeGrid, word: int, polygon: int, x: float, y: float) -> int:
    if not has_list(word):
        return _locate_in_plain_cell(word, polygon)
    group = _find_group(grid.lists, word, polygon)
    return OUTSIDE if group == _NO_GROUP else _locate_in_group(grid, group, x, y)


@kernel
def locate_in(grid: EdgeGrid, polygons: Array, xs: Array, ys: Array, out: Array) -> None:
    """Each point's location in its own polygon; in polygon 0, if `polygons` is empty."""
    words = np.empty(_BLOCK, np.int32)
    for start in range(0, len(xs), _BLOCK):
        for point in range(start, _fetch_words(grid, xs, ys, start, words)):
            polygon, word = polygons[point] if len(polygons) else 0, words[point - start]
            out[point] = _locate_in_plain_cell(word, polygon)
            if has_list(word):
                out[point] = _locate_in_cell(grid, word, polygon, xs[point], ys[point])


@kernel
def locate_one(grid: EdgeGrid, x: float, y: float) -> int:
    """One point's location in polygon 0."""
    return _locate_in_cell(grid, grid.cells[_cell_of(grid, x, y)], int64(0), x, y)


@kernel
def first_match(grid: EdgeGrid, xs: Array, ys: Array, out: Array) -> None:
    """For each point, the lowest polygon that holds or touches it, or −1, as EMPTY and END are."""
    words = np.empty(_BLOCK, np.int32)
    for start in range(0, len(xs), _BLOCK):
        for point in range(start, _fetch_words(grid, xs, ys, start, words)):
            word = out[point] = words[point - start]
            if has_list(word):
                group = int64(first_group(word))
                while (
                    polygon_of(grid.lists, group) != END
                    and _locate_in_group(grid, group, xs[point], ys[point]) == OUTSIDE
                ):
                    group = next_group(grid.lists, group)
                out[point] = polygon_of(grid.lists, group)


@kernel
def all_matches(
    grid: EdgeGrid, xs: Array, ys: Array, wanted: tuple[int, int], resume: int, pairs: Array
) -> tuple[int, int]:
    """Fill in the pairs whose location is in the `wanted` range, starting at point `resume`.

    Stops before a point whose pairs might not fit. Returns the pairs found, and that point. To
    spare a branch, every candidate is written, and kept only if the count then moves on.
    """
    words = np.empty(_BLOCK, np.int32)
    least, most = wanted
    points, polygons, count = pairs[0], pairs[1], 0
    for start in range(resume, len(xs), _BLOCK):
        for point in range(start, _fetch_words(grid, xs, ys, start, words)):
            word, before = words[point - start], count
            if count == len(points):
                return count, point
            if not has_list(word):
                points[count], polygons[count] = point, word
                count += (word != EMPTY) & (most == INSIDE)
                continue
            group = int64(first_group(word))
            while polygon_of(grid.lists, group) != END:
                if count == len(points):
                    return before, point
                location = _locate_in_group(grid, group, xs[point], ys[point])
                points[count], polygons[count] = point, polygon_of(grid.lists, group)
                count += (least <= location) & (location <= most)
                group = next_group(grid.lists, group)
    return count, len(xs)


@kernel
def total_work(grid: EdgeGrid, xs: Array, ys: Array, first: int, step: int) -> int:
    """The work in the cells of every `step`th point."""
    work = 0
    for point in range(first, len(xs), step):
        word = grid.cells[_cell_of(grid, xs[point], ys[point])]
        if has_list(word):
            work += work_of(grid.lists, word)
    return work


@inlined
def _count_in_column(grid: EdgeGrid, polygon: int, x: float, y: float) -> int:
    """A point's crossing number, from a grid of one row: no edge is above that, so none is left
    out and no parity is odd."""
    word = grid.cells[cell_along(grid.columns, x)]
    if not (has_list(word) and np.isfinite(x) and np.isfinite(y)):
        return 0
    group = _find_group(grid.lists, word, polygon)
    return 0 if group == _NO_GROUP else _cast_ray(grid, group, x, y)[0]


@kernel
def count_one(grid: EdgeGrid, x: float, y: float) -> int:
    """One point's crossing number in polygon 0."""
    return _count_in_column(grid, int64(0), x, y)


@kernel
def count_in(
    structure: tuple[EdgeGrid, Flat], polygons: Array, xs: Array, ys: Array, out: Array
) -> None:
    """Each point's crossing number in its own polygon; in polygon 0, if `polygons` is empty."""
    grid, flat = structure
    for point in range(len(xs)):
        x, y = xs[point], ys[point]
        polygon = polygons[point] if len(polygons) else 0
        first_ring, next_ring = rings_of(flat, polygon)
        rings = flat.ring_offsets[first_ring : next_ring + 1]
        word = grid.cells[cell_along(grid.columns, x)]
        # Among many others in its column, a small polygon takes longer to find than to test whole.
        if has_list(word) and 4 * (rings[-1] - rings[0]) < work_of(grid.lists, word):
            out[point] = _count_every_edge(flat.coords, rings, x, y)
        else:
            out[point] = _count_in_column(grid, polygon, x, y)


@helper
def _count_every_edge(points: Array, ring_offsets: Array, x: float, y: float) -> int:
    count = 0
    for ring in range(len(ring_offsets) - 1):
        for edge in range(ring_offsets[ring], ring_offsets[ring + 1] - 1):
            x1, y1, x2, y2 = ends_of(points, edge)
            count += int(meet_ray(x1, y1, x2, y2, x, y)[0])
    return count if np.isfinite(y) else 0
