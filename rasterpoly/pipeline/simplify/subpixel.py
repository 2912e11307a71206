"""`subpixel`: borders where a surface, interpolated between pixel centres, crosses its levels.

Each step of a traced arc passes between two pixel centres, and the level is crossed somewhere on
the line between them. Joining those *crossings* keeps each link inside one of the arc's own cells,
so the result needs no guard::

      7 ──────●── 2        level 3
      │      ╱    │        ● crossings
      │     ╱ +   │        + the traced corner
      5 ───●───── 1

With a score for each class, the surface between two classes is the difference of their scores, and
the level is 0.

The pixels are gone by the time that an arc is complete, so a sheet carries its crossings along.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, int64, kernel
from rasterpoly.pipeline.sheet import Crossings, Surface
from rasterpoly.pipeline.simplify.arcs import Arcs
from rasterpoly.pipeline.simplify.lines import Lines, empty_lines, is_corner, set_point, span_of

Interpolator: TypeAlias = Callable[[Arcs, Lines], Lines]

# What a pixel corner may have: a shift across the edge east of it, one across the edge south of
# it, and if it is a junction, its own shifts.
_EAST_EDGE, _SOUTH_EDGE, _JUNCTION_X, _JUNCTION_Y = range(4)
_SLOTS = 4
_MOST_SHIFT = 0.5 - 2.0**-8  # so that lines never meet at a pixel that equals a level


def find_crossings(surface: Surface, top: int, bottom: int, height: int) -> Crossings:
    """The crossings on lines `top` to `bottom`, but on the last only if it ends the raster."""
    heights, classes, levels, first_row = surface
    stop = bottom + 1 if bottom == height else bottom
    layers = heights.reshape(-1, *heights.shape[-2:])
    return Crossings(*_find(layers, classes, levels, first_row, top, stop))


@kernel
def _find(
    surface: Array, classes: Array, levels: Array, first_row: int, top: int, stop: int
) -> tuple[Array, Array]:
    rows, width = classes.shape
    capacity = _SLOTS * (width + 1) * (rows + 1) + 1  # pages that are never written cost nothing
    places, shifts = np.empty(capacity, np.int64), np.empty(capacity, np.float32)
    count, found = 0, np.empty(_SLOTS)
    for y in range(top, stop):
        above, below = max(y - 1 - first_row, 0), min(y - first_row, rows - 1)
        for x in range(width + 1):
            left, right = max(x - 1, 0), min(x, width - 1)
            one = classes[above, left]
            if (
                (one == classes[above, right])
                & (one == classes[below, left])
                & (one == classes[below, right])
            ):
                continue
            north = _shift(surface, classes, levels, above, left, above, right)
            east = _shift(surface, classes, levels, above, right, below, right)
            south = _shift(surface, classes, levels, below, left, below, right)
            west = _shift(surface, classes, levels, above, left, below, left)
            found[_EAST_EDGE] = east if x < width else np.nan
            found[_SOUTH_EDGE] = south if y - first_row < rows else np.nan
            dx, dy = north, east  # on the frame, the pixels beyond are taken to be those within
            if above < below and left < right:
                dx, dy = _junction_shift(north, east, south, west)
                is_chequered = (one == classes[below, right]) & (
                    classes[above, right] == classes[below, left]
                )
                if is_chequered and not np.isnan(north + south):
                    cell = surface[:, above : below + 1, left : right + 1]
                    dx, dy = _on_saddle(cell, levels, one, classes[above, right], north, south)
            found[_JUNCTION_X], found[_JUNCTION_Y] = dx, dy
            for slot in range(_SLOTS):
                places[count], shifts[count] = _place(x, y, width, slot), found[slot]
                count += not np.isnan(found[slot])
    return places[:count].copy(), shifts[:count].copy()


@inlined
def _place(x: int, y: int, width: int, slot: int) -> int:
    return (y * (width + 1) + x) * _SLOTS + slot


@inlined
def _shift(
    surface: Array, classes: Array, levels: Array, row1: int, column1: int, row2: int, column2: int
) -> float:
    """A border's shift from midway between two centres to the second; NaN if no level is there.

    Where several do, the classes between have no pixel, and the border goes in their middle.
    """
    one, other = int64(classes[row1, column1]), int64(classes[row2, column2])
    if one == other:
        return np.nan
    level = (levels[min(one, other)] + levels[max(one, other) - 1]) / 2 if len(levels) else 0.0
    start = _height(surface, levels, one, other, row1, column1)
    end = _height(surface, levels, one, other, row2, column2)
    shift = (level - start) / (end - start) - 0.5
    return min(max(shift, -_MOST_SHIFT), _MOST_SHIFT) if math.isfinite(shift + end) else np.nan


@inlined
def _height(surface: Array, levels: Array, one: int, other: int, row: int, column: int) -> float:
    """The surface that parts two classes. With no levels, it has a layer of scores for each."""
    if len(levels):
        return float(surface[0, row, column])
    return float(np.float64(surface[one, row, column]) - surface[other, row, column])


@inlined
def _junction_shift(north: float, east: float, south: float, west: float) -> tuple[float, float]:
    """Where lines meet in a cell whose sides have these crossings; NaN if it has under three."""
    x, y = (north + south) / 2, (east + west) / 2
    if np.isnan(y):  # the line from north to south stays straight, and the third one joins it
        y = west if np.isnan(east) else east
        x += (south - north) * y
    elif np.isnan(x):
        x = south if np.isnan(north) else north
        y += (east - west) * x
    return (np.nan, np.nan) if np.isnan(x + y) else (x, y)


@helper
def _on_saddle(
    cell: Array, levels: Array, one: int, other: int, north: float, south: float
) -> tuple[float, float]:
    """A level's two branches pass each other in this cell. They meet on the more central one."""
    first, last = int64(0), int64(1)
    north_west = _height(cell, levels, one, other, first, first)
    north_east = _height(cell, levels, one, other, first, last)
    level = north_west + (north + 0.5) * (north_east - north_west)
    north_west, north_east = north_west - level, north_east - level
    south_west = _height(cell, levels, one, other, last, first) - level
    south_east = _height(cell, levels, one, other, last, last) - level
    # The branches cut off the two corners that are on the other side of the level from the middle.
    side = 0.5 if north_west * south_east > north_east * south_west else -0.5
    x, y, nearest = 0.0, 0.0, math.inf
    for middle in ((north + side) / 2, (south - side) / 2):  # of each branch, from west to east
        upper = north_west + (middle + 0.5) * (north_east - north_west)
        lower = south_west + (middle + 0.5) * (south_east - south_west)
        down = upper / (upper - lower) - 0.5
        if middle**2 + down**2 < nearest:
            x, y, nearest = middle, down, middle**2 + down**2
    return x, min(max(y, -_MOST_SHIFT), _MOST_SHIFT)


class _Finder(NamedTuple):
    """The crossings in buckets of equal span, a few to a bucket."""

    crossings: Crossings
    starts: Array
    first_place: int
    shift: int  # a bucket spans 2**shift places
    width: int


def interpolator(crossings: Crossings, top: int, bottom: int, width: int) -> Interpolator:
    """A function from arcs and their traced lines to their interpolated ones."""
    first, span = top * (width + 1) * _SLOTS, (bottom - top + 1) * (width + 1) * _SLOTS
    shift = (span // (len(crossings.places) + 1)).bit_length()
    starts = _bucket_starts(crossings.places, first, shift, (span >> shift) + 1)
    return partial(_interpolate, _Finder(crossings, starts, first, shift, width))


@kernel
def _bucket_starts(places: Array, first: int, shift: int, buckets: int) -> Array:
    starts = np.zeros(buckets + 1, np.int64)
    for place in places:
        starts[(place - first >> shift) + 1] += 1
    for bucket in range(buckets):
        starts[bucket + 1] += starts[bucket]
    return starts


@kernel
def _interpolate(finder: _Finder, arcs: Arcs, traced: Lines) -> Lines:
    result = empty_lines(len(arcs.table), 2 * traced.offsets[-1])
    _interpolate_all(finder, arcs.table, traced, result)
    return result


@helper
def _interpolate_all(finder: _Finder, table: Array, traced: Lines, result: Lines) -> None:
    """Beside nodata there are no crossings, and the pixel edges stay."""
    points, count = result.points, 0
    for number in range(len(table)):
        arc, line, first = table[number], traced.points[span_of(traced, number)], count
        before = _step_shift(finder, line, arc.steps - 1) if arc.is_loop else np.nan
        for step in range(arc.steps):
            start, end, shift = line[step], line[step + 1], _step_shift(finder, line, step)
            if step == 0 and not arc.is_loop:
                count = _add_junction(finder, points, count, start.x, start.y, step)
            elif np.isnan(before) != np.isnan(shift) or (
                np.isnan(shift) and (step == 0 or is_corner(line, step))
            ):
                set_point(points, count, start.x, start.y, step, step + 1)
                count += 1
            if not np.isnan(shift):
                dx, dy = (0.0, shift) if end.y == start.y else (shift, 0.0)
                x, y = (start.x + end.x) / 2 + dx, (start.y + end.y) / 2 + dy
                set_point(points, count, x, y, step, step + 1)
                count += 1
            points[count - 1].high, before = step + 1, shift
        if arc.is_loop:
            set_point(points, count, points[first].x, points[first].y, arc.steps, arc.steps)
            count += 1
        else:
            count = _add_junction(finder, points, count, line[-1].x, line[-1].y, arc.steps)
        result.offsets[number + 1] = count


@inlined
def _add_junction(finder: _Finder, points: Array, count: int, x: float, y: float, step: int) -> int:
    dx, dy = _look_up(finder, x, y, int64(_JUNCTION_X)), _look_up(finder, x, y, int64(_JUNCTION_Y))
    set_point(
        points, count, x if np.isnan(dx) else x + dx, y if np.isnan(dy) else y + dy, step, step + 1
    )
    return count + 1


@inlined
def _step_shift(finder: _Finder, line: Array, step: int) -> float:
    start, end = line[step], line[step + 1]
    slot = int64(_EAST_EDGE) if start.y == end.y else int64(_SOUTH_EDGE)
    return _look_up(finder, min(start.x, end.x), min(start.y, end.y), slot)


@inlined
def _look_up(finder: _Finder, x: float, y: float, slot: int) -> float:
    places, place = finder.crossings.places, _place(int64(x), int64(y), finder.width, slot)
    bucket = place - finder.first_place >> finder.shift
    start, span = finder.starts[bucket], finder.starts[bucket + 1] - finder.starts[bucket]
    while span > 1:
        half = span >> 1
        start += half if places[start + half] <= place else 0
        span -= half
    return float(finder.crossings.shifts[start]) if span and places[start] == place else np.nan


def positions_of(crossings: Crossings, width: int) -> tuple[Array, Array]:
    """The y and x of each crossing's pixel corner."""
    return np.divmod(crossings.places // _SLOTS, width + 1)
