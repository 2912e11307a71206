"""Asking the grid about points."""

import numpy as np

from rasterpoly.crossing.axis import cell_along
from rasterpoly.crossing.grid import EMPTY, END, FLAG_BITS, HIGH_END, HIGH_START, Grid
from rasterpoly.crossing.rule import BOUNDARY, INSIDE, OUTSIDE, meet_ray
from rasterpoly.jit import Array, helper, inlined, kernel

_BLOCK = 512  # cells are fetched for this many points first, so that the cache misses overlap


@helper
def _fetch_cells(grid: Grid, xs: Array, ys: Array, start: int, words: Array) -> int:
    """The cells' words for a block of points; return the block's end."""
    west, east = grid.columns.knots[0], grid.columns.knots[-1]
    south, north = grid.rows.knots[0], grid.rows.knots[-1]
    stop = min(start + _BLOCK, len(xs))
    for point in range(start, stop):
        x, y = xs[point], ys[point]
        cell = cell_along(grid.columns, x) * grid.rows.size + cell_along(grid.rows, y)
        within = (west <= x) & (x <= east) & (south <= y) & (y <= north)
        words[point - start] = cell if within else len(grid.cells) - 1
    for offset in range(stop - start):
        words[offset] = grid.cells[words[offset]]
    return stop


@inlined
def _next_group(grid: Grid, group: int) -> int:
    return group + 2 + (grid.lists[group + 1] >> 1)


@inlined
def _cast_ray(grid: Grid, group: int, x: float, y: float) -> tuple[int, bool]:
    """A number with the parity of the crossing number, and whether the point is on an edge."""
    count, on_edge = grid.lists[group + 1] & 1, False
    for item in range(group + 2, _next_group(grid, group)):
        listed = grid.lists[item]
        edge = listed >> FLAG_BITS
        x1, y1 = grid.points[edge, 0], grid.points[edge, 1]
        x2, y2 = grid.points[edge + 1, 0], grid.points[edge + 1, 1]
        crosses, touches = meet_ray(x1, y1, x2, y2, x, y)
        count += (
            crosses
            + ((listed & HIGH_START != 0) & (x > x1))
            + ((listed & HIGH_END != 0) & (x > x2))
        )
        on_edge |= touches
    return count, on_edge


@inlined
def _location(grid: Grid, group: int, x: float, y: float) -> int:
    count, on_edge = _cast_ray(grid, group, x, y)
    return BOUNDARY if on_edge else OUTSIDE + 2 * (count & 1)


@inlined
def _find_group(grid: Grid, word: int, polygon: int) -> int:
    """Where a polygon's group starts in a cell's list, or END."""
    group = ~word
    while END < grid.lists[group] < polygon:
        group = _next_group(grid, group)
    return group if grid.lists[group] == polygon else END


@kernel
def locate_in(grid: Grid, polygons: Array, xs: Array, ys: Array, out: Array) -> None:
    """Each point's location in its own polygon; in polygon 0, if `polygons` is empty."""
    words = np.empty(_BLOCK, np.int32)
    for start in range(0, len(xs), _BLOCK):
        for point in range(start, _fetch_cells(grid, xs, ys, start, words)):
            word, polygon = words[point - start], polygons[point] if len(polygons) else 0
            out[point] = OUTSIDE + 2 * (word == polygon)
            group = _find_group(grid, word, polygon) if word < EMPTY else END
            if group != END:
                out[point] = _location(grid, group, xs[point], ys[point])


@kernel
def count_in(grid: Grid, polygons: Array, xs: Array, ys: Array, out: Array) -> None:
    """Each point's crossing number in its own polygon, from a grid of one row."""
    for point in range(len(xs)):
        x, y = xs[point], ys[point]
        word, polygon = (
            grid.cells[cell_along(grid.columns, x)],
            polygons[point] if len(polygons) else 0,
        )
        out[point] = 0
        if word < EMPTY and np.isfinite(x) and np.isfinite(y):
            group = _find_group(grid, word, polygon)
            if group != END:
                out[point] = _cast_ray(grid, group, x, y)[0]


@kernel
def first_match(grid: Grid, xs: Array, ys: Array, out: Array) -> None:
    """For each point, the lowest polygon that holds or touches it, or −1."""
    words = np.empty(_BLOCK, np.int32)
    for start in range(0, len(xs), _BLOCK):
        for point in range(start, _fetch_cells(grid, xs, ys, start, words)):
            out[point] = words[point - start]
            if out[point] < EMPTY:
                group = ~out[point]
                while (
                    grid.lists[group] != END
                    and _location(grid, group, xs[point], ys[point]) == OUTSIDE
                ):
                    group = _next_group(grid, group)
                out[point] = grid.lists[group]


@kernel
def all_matches(
    grid: Grid,
    xs: Array,
    ys: Array,
    least: int,
    most: int,
    resume: int,
    points: Array,
    polygons: Array,
) -> tuple[int, int]:
    """Fill in the pairs whose location is from `least` to `most`, starting at point `resume`.

    Stops before a point whose pairs might not fit. Returns the pairs found, and that point.
    """
    words = np.empty(_BLOCK, np.int32)
    count = 0
    for start in range(resume, len(xs), _BLOCK):
        for point in range(start, _fetch_cells(grid, xs, ys, start, words)):
            word, before = words[point - start], count
            if count == len(points):
                return count, point
            if word >= EMPTY:
                points[count], polygons[count] = point, word
                count += (word != EMPTY) & (most == INSIDE)
                continue
            group = ~word
            while grid.lists[group] != END:
                if count == len(points):
                    return before, point
                location = _location(grid, group, xs[point], ys[point])
                points[count], polygons[count] = point, grid.lists[group]
                count += (least <= location) & (location <= most)
                group = _next_group(grid, group)
    return count, len(xs)
