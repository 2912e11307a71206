"""Weighing spans by the ground that their pixels cover."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyproj
from affine import Affine

from rasterpoly.adapters.polygons.zones import Grid
from rasterpoly.core.jit import Array, inlined, int64, kernel
from rasterpoly.crossing.scanline import SPAN, Spans, Window
from rasterpoly.geodesy.crs import could_be_lonlat, is_in_degrees
from rasterpoly.geodesy.ground import measure_ground, pixel_areas
from rasterpoly.pipeline.ground import Ground

_ALIKE = 1.01  # the largest pixel over the smallest, on a map that needs no weights
_SMALL_MAP = 30_000  # metres, within which even Mercator's pixels are alike
_EVEN = 1e-3  # the share by which the pixels of one span may differ
_LEAST = 1e-12  # square metres, so that a pixel on a pole still has a mean


class Weighed(NamedTuple):
    found: Spans
    factors: Array  # for each span, what a whole pixel weighs; empty if that is always 1


class _Graticule(NamedTuple):
    """A grid whose rows follow parallels, in radians, and its ellipsoid's axes."""

    top: float
    down: float
    across: float
    major: float
    minor: float


class _Cells(NamedTuple):
    """Any other grid. Spans are cut into pieces whose pixels are alike, and each has one area."""

    ground: Ground
    longest: Array  # the most pixels in a piece, for each of the ground's cells
    always_alike: int  # the least of those


Weigher = Callable[[Window, Spans], Weighed]


@inlined
def weight_of(weighed: Weighed, span: int) -> float:
    share = weighed.found.spans[np.uint64(span)].weight
    return share * weighed.factors[np.uint64(span)] if len(weighed.factors) else share


def weigher_for(weights: str | None, grid: Grid, polygons_crs: pyproj.CRS | None) -> Weigher:
    """By default, ground area counts in degrees, and on any map whose pixels differ in it."""
    if weights not in (None, "area"):
        return _evenly
    crs = grid.crs
    if crs is None and grid.transform != Affine.identity():  # the two share their coordinates
        crs = (
            None
            if is_in_degrees(polygons_crs) and not could_be_lonlat(grid.bounds)
            else polygons_crs
        )
    if crs is None and weights == "area":
        raise ValueError(f'weights="area" needs a CRS, and {grid.name} has none; pass crs=')
    if crs is None or (weights is None and not crs.is_geographic and _are_alike(grid, crs)):
        return _evenly
    if crs.is_geographic and not crs.is_derived and grid.transform.d == 0 and crs.ellipsoid:
        radians, (a, _, _, _, e, f) = crs.axis_info[0].unit_conversion_factor, grid.transform[:6]
        axes = crs.ellipsoid.semi_major_metre, crs.ellipsoid.semi_minor_metre
        return partial(_by_latitude, _Graticule(f * radians, e * radians, a * radians, *axes))
    return _measured_weigher(grid._replace(crs=crs))


@lru_cache(maxsize=2)  # measuring a world map takes longer than its statistics
def _measured_weigher(grid: Grid) -> Weigher:
    assert grid.crs is not None
    ground = measure_ground(grid.transform, grid.height, grid.width, grid.crs).ground
    density = np.maximum(ground.density, np.median(ground.density) / 100)  # it is 0 at a pole
    change = np.abs(np.diff(density)) / np.minimum(density[:, :-1], density[:, 1:])
    change = np.maximum(change[:-1], change[1:])  # across each cell
    longest = (ground.cell_width / np.maximum(change / _EVEN, 1)).astype(np.int64).clip(1)
    return partial(_by_ground, _Cells(ground, longest, int(longest.min())))


def _are_alike(grid: Grid, crs: pyproj.CRS) -> bool:
    west, south, east, north = grid.bounds
    unit = crs.axis_info[0].unit_conversion_factor if crs.is_projected else 0
    if math.hypot(east - west, north - south) * unit < _SMALL_MAP:
        return True
    shares = np.linspace(0.02, 0.98, 7)
    try:
        areas = pixel_areas(
            grid.transform, crs, *np.meshgrid(shares * grid.width, shares * grid.height)
        )
    except ValueError:  # PROJ cannot invert this projection
        return True
    return not np.fmax.reduce(areas, None) > _ALIKE * np.fmin.reduce(areas, None)


def _evenly(window: Window, found: Spans) -> Weighed:
    return Weighed(found, np.empty(0))


def _by_latitude(graticule: _Graticule, window: Window, found: Spans) -> Weighed:
    return Weighed(found, _areas_by_row(graticule, window, found.spans))


@kernel
def _areas_by_row(graticule: _Graticule, window: Window, spans: Array) -> Array:
    """A row's pixels are alike, and the ground between two parallels has a formula."""
    rows, areas = np.empty(window.bottom - window.top), np.empty(len(spans))
    eccentricity_squared = 1 - (graticule.minor / graticule.major) ** 2
    for row in range(len(rows)):
        edge = graticule.top + graticule.down * (window.top + row)
        one, other = _on_globe(edge), _on_globe(edge + graticule.down)
        cos = math.cos((one + other) / 2)
        rise = 2 * cos * math.sin((other - one) / 2)  # of the sine, without cancelling
        radius = graticule.minor / (1 - eccentricity_squared * (1 - cos * cos))
        rows[row] = max(abs(rise * graticule.across) * radius**2, _LEAST)
    for index, span in enumerate(spans):
        areas[index] = rows[np.uint64(span.row)]
    return areas


@inlined
def _on_globe(latitude: float) -> float:
    return min(max(latitude, -math.pi / 2), math.pi / 2)


def _by_ground(cells: _Cells, window: Window, found: Spans) -> Weighed:
    found = _cut_spans(cells, window, found)
    return Weighed(found, _areas_by_span(cells.ground, window, found.spans))


@kernel
def _cut_spans(cells: _Cells, window: Window, found: Spans) -> Spans:
    firsts, count = np.zeros(len(found.spans) + 1, np.int64), 0
    for index, span in enumerate(found.spans):
        start = int64(span.start)
        while start < span.stop:
            stop, step = _stretch(cells, window, span, start)
            count += 1 if stop - start <= step else -((start - stop) // step)
            start = stop
        firsts[index + 1] = count
    if count == len(found.spans):
        return found
    pieces, count = np.empty(count, SPAN), 0
    for span in found.spans:
        start = int64(span.start)
        while start < span.stop:
            stop, step = _stretch(cells, window, span, start)
            while start < stop:
                piece, end = pieces[np.uint64(count)], min(start + step, stop)
                piece.row, piece.start, piece.stop, piece.weight = span.row, start, end, span.weight
                start, count = end, count + 1
    return Spans(found.zones, firsts[found.offsets], pieces)


@inlined
def _stretch(cells: _Cells, window: Window, span: Any, start: int) -> tuple[int, int]:
    """Where a span leaves the cell of the pixel `start`, and how long its pieces may be there."""
    if span.stop - start <= cells.always_alike:
        return int64(span.stop), cells.always_alike
    row = int64((window.top + span.row + 0.5) / cells.ground.cell_height)
    column = int64((window.left + start + 0.5) / cells.ground.cell_width)
    edge = math.ceil((column + 1) * cells.ground.cell_width) - window.left
    return min(edge, span.stop), cells.longest[row, column]


@kernel
def _areas_by_span(ground: Ground, window: Window, spans: Array) -> Array:
    """The area of a pixel in the middle of each."""
    density, areas, one = ground.density, np.empty(len(spans)), np.uint64(1)
    across, down = 1 / ground.cell_width, 1 / ground.cell_height
    for index, span in enumerate(spans):
        u = (window.left + (span.start + span.stop) / 2) * across
        v = (window.top + span.row + 0.5) * down
        row, column = np.uint64(int64(v)), np.uint64(int64(u))
        u, v = u - int64(u), v - int64(v)
        left = density[row, column] * (1 - v) + density[row + one, column] * v
        right = density[row, column + one] * (1 - v) + density[row + one, column + one] * v
        areas[index] = max(left + (right - left) * u, _LEAST)
    return areas
