"""Polygons from any CRS onto a raster's footprint, which is all of the target that has to be right.

Far from a raster its projection may tear a polygon, turn it inside out or have no place for it.
So only the parts near the raster are taken, and they go straight to its CRS if that is smooth all
over them. Otherwise they go through degrees, and are cut there to what the raster can show.
"""

from functools import lru_cache
from itertools import product

import numpy as np
import pyproj
import shapely

from rasterpoly.core import flat
from rasterpoly.core.flat import Flat
from rasterpoly.core.geometries import flatten
from rasterpoly.core.jit import Array
from rasterpoly.geodesy.boxes import Box, parts_meeting
from rasterpoly.geodesy.crs import is_in_degrees, transformer_between
from rasterpoly.geodesy.horizon import horizon_of
from rasterpoly.geodesy.lonlat import ToDegrees
from rasterpoly.geodesy.maps import (
    degrees_under,
    drawable_world,
    metres_per_unit,
    projection_of,
    seam_of,
)
from rasterpoly.geodesy.planes import ToPlane
from rasterpoly.geodesy.region import Region
from rasterpoly.geodesy.repair import areas_at
from rasterpoly.geodesy.route import route_between

_SAMPLES = 25  # along each side of a box
_LEAST_SIDE = 100.0  # metres: samples in a smaller box would show only PROJ's rounding
_SHARPEST_TURN = 0.1  # of a step between samples, by which the next may differ on a smooth map


def onto_footprint(
    shapes: Flat, crs: pyproj.CRS, target: pyproj.CRS, box: Box, tolerance: float
) -> Flat:
    """Polygons in the target, true to the tolerance within the box. Both are in its units."""
    transformer, metres = transformer_between(crs, target), tolerance * metres_per_unit(target)
    near = _bounds_of(_samples(box, transformer, "INVERSE"))
    if near is not None:
        shapes = parts_meeting(shapes, near, seam_of(crs).period, moved=False)
    if len(shapes.coords) == 0:
        return shapes
    if is_in_degrees(target):
        shapes = route_between(crs, target, metres).apply(shapes)
    elif (bend := _sharpest_bend(shapes, crs, target)) is not None:
        shapes = ToPlane(crs, target, metres, bend=bend).apply(shapes)
    else:
        shapes = route_between(crs, target, metres, sheet_round(target, box)).apply(shapes)
    period = seam_of(target).period
    return parts_meeting(shapes, box, period) if period else shapes


def _lattice(box: Box) -> Array:
    """The x and the y of rows and columns of points that fill a box."""
    return np.array(np.meshgrid(*np.linspace(box[:2], box[2:], _SAMPLES).T))


def _samples(box: Box, transformer: pyproj.Transformer, direction: str = "FORWARD") -> Array:
    xs, ys = _lattice(box)
    return np.array(transformer.transform(xs, ys, direction=direction))


def _bounds_of(samples: Array) -> Box | None:
    """A box round all that lies between the samples, or None if some of them have no place.

    The margin is twice the longest step between them. Steps are long round a pole or across a
    seam, so there the box takes in the whole width of the map.
    """
    if not np.isfinite(samples).all():
        return None
    steps = [np.abs(np.diff(samples, axis=axis)).max(axis=(1, 2)) for axis in (1, 2)]
    margin = 2 * np.maximum(*steps)
    west, south = samples.min(axis=(1, 2)) - margin
    east, north = samples.max(axis=(1, 2)) + margin
    return west, south, east, north


def _sharpest_bend(shapes: Flat, crs: pyproj.CRS, target: pyproj.CRS) -> float | None:
    """How lines in the box round the shapes curve in the target, in radians a metre at the most.

    It is None if the box is torn or folded there, or bends too much for samples to tell.
    """
    transformer, unit = transformer_between(crs, target), metres_per_unit(crs)
    whole = flat.polygons_from(np.arange(2), np.array([0, len(shapes.coords)]), shapes.coords)
    west, south, east, north = flat.bounds(whole)[0]
    box = west, south, max(east, west + _LEAST_SIDE / unit), max(north, south + _LEAST_SIDE / unit)
    placed, steps = _samples(box, transformer), np.subtract(box[2:], box[:2]) / (_SAMPLES - 1)
    if not np.isfinite(placed).all():
        return None
    back = transformer.transform(placed[0], placed[1], direction="INVERSE")
    if not np.abs(back - _lattice(box)).max() <= steps.max():
        return None
    bend = 0.0
    for first, second in product((0, 1), repeat=2):  # x runs along the last axis, y the one before
        moves = np.diff(placed, axis=-1 - first)
        turn = np.hypot(*np.diff(moves, axis=-1 - second)).max()
        if first == second and turn > _SHARPEST_TURN * np.hypot(*moves).min():
            return None
        bend += turn / (steps[first] * steps[second])
    return bend * metres_per_unit(target) / unit**2


@lru_cache(maxsize=8)
def sheet_round(crs: pyproj.CRS, box: Box) -> Region:
    """Ground that takes in the box and is drawn in one piece, in degrees from the map's centre."""
    degrees, projection = degrees_under(crs), projection_of(crs)
    sheet = drawable_world(crs)
    if projection.is_disc and (horizon := horizon_of(crs)):
        disc = ToDegrees(crs, degrees).apply(flatten(np.array([horizon.area])))
        sheet = areas_at(ToDegrees(degrees, degrees, projection.lon).apply(disc), np.arange(1))[0]
    samples = _samples(box, transformer_between(crs, degrees))
    if np.isfinite(samples).all():
        samples[0] = (samples[0] - projection.lon + 180) % 360 - 180
    if near := _bounds_of(samples):
        sheet &= shapely.box(*near)
    return Region(sheet)
