"""Polygons of any kind and CRS, placed on a raster's pixels."""

import math
from typing import NamedTuple

import numpy as np
import pyproj
from affine import Affine
from geopandas import GeoDataFrame

from rasterpoly.adapters.polygons.areas import flatten_areas
from rasterpoly.core import flat
from rasterpoly.core.flat import Flat
from rasterpoly.core.geometries import as_geometries
from rasterpoly.core.jit import Array, kernel
from rasterpoly.crossing.scanline import Zones, zones_of
from rasterpoly.geodesy.crs import is_in_degrees

Box = tuple[float, float, float, float]  # west, south, east, north
_REGIONAL_METRES = 8e6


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
    given = shapes = flatten_areas(as_geometries(frame))[0]
    crs = frame.crs
    if crs and grid.crs and not crs.equals(grid.crs, ignore_axis_order=True):
        shapes = _reprojected(shapes, crs, grid)
    if is_in_degrees(grid.crs):
        shapes = _parts_meeting(shapes, grid.bounds, (0, 360, -360))
    coords = _in_pixels(shapes.coords, tuple(map(float, grid.transform[:6])))
    zones = zones_of(shapes._replace(coords=coords))
    if len(given.coords) and not _meet(zones.boxes, (0, 0, grid.width, grid.height)).any():
        raise missed(frame, grid)
    return zones


def missed(frame: GeoDataFrame, grid: Grid) -> ValueError:
    return ValueError(
        f"the polygons, within {_described(tuple(frame.total_bounds), frame.crs)}, do not meet "
        f"{grid.name}, within {_described(grid.bounds, grid.crs)}; check the CRS and the "
        "transform of each"
    )


def _described(box: tuple[float, ...], crs: pyproj.CRS | None) -> str:
    return f"({', '.join(f'{side:.10g}' for side in box)}) in {crs.name if crs else 'no CRS'}"


def _meet(boxes: Array, box: Box) -> Array:
    west, south, east, north = boxes.T
    meets: Array = (west < box[2]) & (east > box[0]) & (south < box[3]) & (north > box[1])
    return meets


def _parts_meeting(shapes: Flat, box: Box, shifts: tuple[int, ...], once: bool = False) -> Flat:
    """Each row with the parts that meet a box, for each shift in x that makes them do so.

    With `once`, they are only chosen so, and stay where they are.
    """
    filled = np.flatnonzero(np.diff(shapes.part_offsets))
    shells = zones_of(shapes).boxes[shapes.part_offsets[filled]]
    meets = np.column_stack([_meet(shells + np.array([dx, 0, dx, 0]), box) for dx in shifts])
    if once:
        meets = np.reshape(meets.any(axis=1), (-1, 1))
    if meets[:, 0].all() and not meets[:, 1:].any():
        return shapes
    part, shift = np.nonzero(meets)
    parts = flat.take(flat.polygons_from(*shapes[2:]), filled[part])
    sizes = np.diff(parts.ring_offsets[parts.part_offsets])
    parts.coords[:, 0] += np.repeat(np.array(shifts)[shift], sizes)
    row_offsets = np.searchsorted(filled[part], shapes.row_offsets)
    return parts._replace(kinds=shapes.kinds, row_offsets=row_offsets)


def _is_regional(grid: Grid) -> bool:
    """Whether its outline is a sure guide to where it lies on the globe."""
    west, south, east, north = grid.bounds
    unit = grid.crs.axis_info[0].unit_conversion_factor if grid.crs else 1
    return max(east - west, north - south) * unit < _REGIONAL_METRES


def _reprojected(shapes: Flat, crs: pyproj.CRS, grid: Grid) -> Flat:
    """Only the parts near the grid. Far from it, a projection may turn a part inside out."""
    try:
        transformer = pyproj.Transformer.from_crs(crs, grid.crs, always_xy=True)
        west, south, east, north = transformer.transform_bounds(
            *grid.bounds, 101, direction="INVERSE"
        )
    except pyproj.exceptions.ProjError as error:
        raise ValueError(
            f"cannot reproject the polygons from {crs.name} to the CRS of {grid.name}"
        ) from error
    # A world map has no such bounds, and a grid in degrees takes any part as it is.
    if (
        math.isfinite(west + south + east + north)
        and not is_in_degrees(grid.crs)
        and _is_regional(grid)
    ):
        east += 360 * (east < west)
        margin = max(east - west, north - south) / 10
        box = west - margin, south - margin, east + margin, north + margin
        shapes = _parts_meeting(
            shapes, box, (0, 360, -360) if is_in_degrees(crs) else (0,), once=True
        )
    coords = np.column_stack(transformer.transform(*shapes.coords.T))
    if not np.isfinite(coords).all():
        point = np.isfinite(coords).all(axis=1).argmin()
        (row,) = shapes.rows_of(np.array([point]))
        raise ValueError(
            f"the polygon at position {row} reaches {tuple(shapes.coords[point].tolist())}, "
            f"which is beyond the CRS of {grid.name}; clip it to the raster's surroundings first"
        )
    return shapes._replace(coords=coords)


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
