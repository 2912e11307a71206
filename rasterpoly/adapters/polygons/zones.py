"""Polygons of any kind and CRS, placed on a raster's pixels."""

import math
from typing import NamedTuple

import numpy as np
import pyproj
import shapely
from affine import Affine
from geopandas import GeoDataFrame

from rasterpoly.adapters.polygons.areas import flatten_areas
from rasterpoly.core.flat import Flat
from rasterpoly.core.geometries import as_geometries
from rasterpoly.core.jit import Array, kernel
from rasterpoly.crossing.scanline import Zones, zones_of
from rasterpoly.crossing.tangles import tangled_rows, trapezoids_of
from rasterpoly.geodesy.boxes import Box, meet, parts_meeting
from rasterpoly.geodesy.crs import is_in_degrees, same_crs
from rasterpoly.geodesy.repair import with_rows

_TOLERANCE = 1e-3  # of a pixel, by which a reprojected edge may stray from its course
_FURTHEST = 1e11  # pixels, from where rounding moves an edge by a ten-thousandth of one


class Grid(NamedTuple):
    name: str
    height: int
    width: int
    transform: Affine
    crs: pyproj.CRS | None

    @property
    def bounds(self) -> Box:
        a, b, c, d, e, f = self.transform[:6]
        corners = [(column, row) for column in (0, self.width) for row in (0, self.height)]
        xs, ys = [a * x + b * y + c for x, y in corners], [d * x + e * y + f for x, y in corners]
        return min(xs), min(ys), max(xs), max(ys)


def place_on(grid: Grid, frame: GeoDataFrame) -> Zones:
    """A zone for each row. It is an error if there are polygons and none meets the grid."""
    given = shapes = flatten_areas(as_geometries(frame), must_be_finite=True)[0]
    crs = frame.crs
    if crs and grid.crs and not same_crs(crs, grid.crs):
        from rasterpoly.geodesy.footprint import onto_footprint  # the others need not load it

        a, b, _, d, e, _ = grid.transform[:6]
        tolerance = _TOLERANCE * min(math.hypot(a, d), math.hypot(b, e))
        shapes = onto_footprint(_filled(shapes), crs, grid.crs, grid.bounds, tolerance)
    elif is_in_degrees(grid.crs):
        shapes = parts_meeting(shapes, grid.bounds, 360)
    coords = _in_pixels(shapes.coords, tuple(map(float, grid.transform[:6])))
    zones = zones_of(_within_reach(shapes._replace(coords=coords), grid))
    if len(given.coords) and not meet(zones.boxes, (0, 0, grid.width, grid.height)).any():
        raise missed(frame, grid)
    return zones


def _filled(shapes: Flat) -> Flat:
    """With tangled polygons made plain, since cutting one at a seam or a pole would misread it."""
    rows, plain = tangled_rows(zones_of(shapes)), []
    for row in rows:
        corners = trapezoids_of(shapes, row).coords.reshape(-1, 5, 2)
        # Left apart, they would bend differently, and open slivers between them.
        united = shapely.union_all(shapely.polygons(corners))
        plain.append(None if united.is_empty else united)
    return with_rows(shapes, rows, np.array(plain, object))


def _within_reach(shapes: Flat, grid: Grid) -> Flat:
    """Draw in the far vertices, which changes nothing unless a slanting edge passes the grid."""
    coords = shapes.coords
    if coords.min(initial=0) >= -_FURTHEST and coords.max(initial=0) <= _FURTHEST:
        return shapes
    starts = np.flatnonzero(shapes.starts_edge())
    ends = coords[starts], coords[starts + 1]
    boxes = np.hstack([np.minimum(*ends), np.maximum(*ends)])
    passes = meet(boxes, (0, 0, grid.width, grid.height)) & (ends[0] != ends[1]).all(axis=1)
    is_lost = (passes & (np.abs(boxes) > _FURTHEST).any(axis=1)) | np.isnan(boxes).any(axis=1)
    if is_lost.any():
        raise ValueError(
            f"polygon {shapes.rows_of(starts[is_lost])[0]} has a vertex over {_FURTHEST:.0e} "
            f"pixels from {grid.name}, too far to tell where its edges pass; clip it first"
        )
    return shapes._replace(coords=coords.clip(-_FURTHEST, _FURTHEST))


def missed(frame: GeoDataFrame, grid: Grid) -> ValueError:
    return ValueError(
        f"the polygons, within {_described(tuple(frame.total_bounds), frame.crs)}, do not meet "
        f"{grid.name}, within {_described(grid.bounds, grid.crs)}; check the CRS and the "
        "transform of each"
    )


def _described(box: tuple[float, ...], crs: pyproj.CRS | None) -> str:
    return f"({', '.join(f'{side:.10g}' for side in box)}) in {crs.name if crs else 'no CRS'}"


@kernel
def _in_pixels(coords: Array, transform: tuple[float, ...]) -> Array:
    """What is on a pixel's edge or centre but for rounding is put exactly there.

    Otherwise a polygon that follows pixel edges would touch its neighbours' pixels too.
    """
    a, b, c, d, e, f = transform
    area, pixels = a * e - b * d, np.empty(coords.shape)
    rounding = 1e-15 * (abs(a) + abs(b) + abs(d) + abs(e)) / abs(area)
    for point in range(len(coords)):
        x, y = coords[point, 0] - c, coords[point, 1] - f
        slack = rounding * (abs(x) + abs(y) + abs(c) + abs(f))
        for axis, value in enumerate(((e * x - b * y) / area, (a * y - d * x) / area)):
            nearest = np.rint(2 * value) / 2
            pixels[point, axis] = nearest if abs(value - nearest) <= slack else value
    return pixels
