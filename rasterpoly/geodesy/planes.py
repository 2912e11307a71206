"""Flat shapes from their CRS to a projected one, with no gaps between neighbours."""

from dataclasses import dataclass

import numpy as np
import pyproj

from rasterpoly.core import flat
from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.geodesy.densify import METRES_PER_DEGREE, follow_edges
from rasterpoly.geodesy.lonlat import (
    in_plain_degrees,
    transform_once,
    transformer_between,
)
from rasterpoly.geodesy.repair import with_valid_areas

_OFF_THE_MAP = 1e8  # metres: where PROJ puts the poles of a Mercator map, in place of infinity


@dataclass(frozen=True)
class ToPlane:
    crs: pyproj.CRS
    target: pyproj.CRS

    def apply(self, shapes: Flat) -> Flat:
        units = metres_per_unit(self.crs), metres_per_unit(self.target)
        course = follow_edges(shapes, self._place, units[0], 1.0, units[1])
        if len(course.torn_rows):
            raise ValueError(
                f"a geometry crosses an edge of the map in {self.target.name}; choose a CRS that "
                "is centred on the data, or cut the geometry there first"
            )
        doubtful = course.loose_rows
        if in_plain_degrees(self.crs):  # a pole becomes a point, and the two sides may meet
            west, south, east, north = flat.bounds(shapes).T
            closes_up = (np.maximum(north, -south) >= 90) | (east - west >= 360)
            doubtful = np.union1d(doubtful, np.flatnonzero(closes_up))
        return with_valid_areas(course.source._replace(coords=course.placed), doubtful)

    def _place(self, points: Array) -> Array:
        distinct, placed, number = transform_once(
            transformer_between(self.crs, self.target), points
        )
        is_placed = np.abs(placed) < _OFF_THE_MAP / metres_per_unit(self.target)
        if not is_placed.all():
            point = tuple(distinct[is_placed.all(axis=1).argmin()].tolist())
            raise ValueError(
                f"the point {point} of {self.crs.name} has no place in {self.target.name}; "
                "choose another CRS, or leave that part out"
            )
        placed = placed.take(number, axis=0)
        return placed if points.shape[1] == 2 else np.column_stack([placed, points[:, 2]])


def metres_per_unit(crs: pyproj.CRS) -> float:
    unit = crs.axis_info[0].unit_conversion_factor
    return float(np.degrees(unit)) * METRES_PER_DEGREE if crs.is_geographic else unit
