"""Flat shapes from their CRS to longitude and latitude, with no gaps between neighbours."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyproj

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array, kernel
from rasterpoly.core.repeats import share_rows
from rasterpoly.geodesy.antimeridian import onto_map
from rasterpoly.geodesy.densify import METRES_PER_DEGREE, follow_edges
from rasterpoly.geodesy.horizon import Rim, no_place_for, rim_of
from rasterpoly.geodesy.repair import with_valid_areas

WGS84 = "OGC:CRS84"
_SNAP = 1e-9  # degrees: closer than this to the antimeridian or a pole is on it
_WORLD_MAP_COARSENESS = 16.0  # such maps hold no detail of a metre or less
_KEEP_IT = "keep it with rfc7946=False"


@dataclass(frozen=True)
class Projection:
    """From a frame's CRS to degrees. It depends on the CRSs alone, so all batches agree."""

    transformer: pyproj.Transformer | None  # None if there is nothing to do
    metres_per_unit: float = 0.0  # 0 for longitude and latitude, whose edges are straight already
    metres_per_height: float = 1.0
    rim: Rim | None = None

    @property
    def wraps(self) -> bool:
        """Whether longitudes jump at the antimeridian, rather than run on past it."""
        return self.metres_per_unit > 0 and (self.rim is None or self.rim.centre is None)

    def apply(self, shapes: Flat) -> Flat:
        """The parts of the shapes that are on the globe, in degrees within ±180°."""
        if not self.metres_per_unit:
            return onto_map(shapes._replace(coords=self._to_degrees(shapes.coords)), shapes, False)
        at_rim, coarseness = np.empty(0, np.int64), 1.0
        if self.rim is not None:
            shapes, at_rim = self.rim.cut(shapes)
            coarseness = _WORLD_MAP_COARSENESS
        course = follow_edges(shapes, self._to_degrees, self.metres_per_unit, coarseness)
        shapes = course.source._replace(coords=course.placed)
        if self.rim is not None and len(at_rim):
            shapes = self.rim.thin(shapes)
        shapes = onto_map(shapes, course.source, self.wraps)
        return with_valid_areas(shapes, np.union1d(course.loose_rows, at_rim))

    def _to_degrees(self, points: Array) -> Array:
        if self.transformer is None:
            degrees = points.copy()
        else:
            distinct, placed, number = transform_once(self.transformer, points)
            if self.rim is not None:
                self.rim.correct(distinct, placed)
            if not np.isfinite(placed).all():
                raise no_place_for(distinct[np.isfinite(placed).all(axis=1).argmin()])
            if not self.metres_per_unit:  # PROJ may or may not take 190° to −170°
                placed[:, 0] += 360 * np.round((distinct[:, 0] - placed[:, 0]) / 360)
            degrees = placed.take(number, axis=0)
            if points.shape[1] == 3:
                degrees = np.column_stack([degrees, points[:, 2] * self.metres_per_height])
        _snap_to_limits(degrees)
        return degrees


def projection_from(crs: pyproj.CRS, target: pyproj.CRS | str = WGS84) -> Projection:
    if crs.equals(target, ignore_axis_order=True):
        return Projection(None)
    if crs.is_geocentric:
        raise ValueError(
            f"the CRS {crs.name!r} is geocentric, so x and y are no position on a map; "
            f"convert the frame with to_crs(4979), or {_KEEP_IT}"
        )
    try:
        transformer = transformer_between(crs, target)
    except pyproj.exceptions.ProjError as error:
        raise ValueError(
            f"the CRS {crs.name!r} cannot be turned into longitude and latitude; {_KEEP_IT}"
        ) from error
    height = 1.0
    for axis in crs.axis_info[2:]:
        height = axis.unit_conversion_factor * (-1 if axis.direction == "down" else 1)
    if crs.is_geographic:
        return Projection(transformer, 0.0 if in_plain_degrees(crs) else METRES_PER_DEGREE, height)
    unit = crs.axis_info[0].unit_conversion_factor
    return Projection(transformer, unit, height, rim_of(crs, transformer, unit))


@lru_cache(maxsize=16)  # making one takes as long as writing a thousand polygons
def transformer_between(crs: pyproj.CRS, target: pyproj.CRS | str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(crs, target, always_xy=True)


def transform_once(transformer: pyproj.Transformer, points: Array) -> tuple[Array, Array, Array]:
    """The distinct x and y of the points, where those go, and each point's number among them."""
    distinct, number = share_rows(points[:, :2])
    xs, ys = distinct.T.copy()
    return distinct, np.column_stack(transformer.transform(xs, ys, inplace=True)), number


def in_plain_degrees(crs: pyproj.CRS) -> bool:
    """Whether x and y are longitude and latitude, about the true poles."""
    return crs.is_geographic and not crs.is_derived


@kernel
def _snap_to_limits(degrees: Array) -> None:
    for index in range(len(degrees)):
        for axis, limit in ((0, 180.0), (1, 90.0)):
            if abs(abs(degrees[index, axis]) - limit) < _SNAP:
                degrees[index, axis] = math.copysign(limit, degrees[index, axis])
