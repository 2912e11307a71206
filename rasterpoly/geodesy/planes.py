"""Flat shapes from their CRS to a projected one, with no gaps between neighbours."""

import numpy as np
import pyproj

from rasterpoly.core.flat import Flat, bounds
from rasterpoly.core.jit import Array
from rasterpoly.geodesy.antimeridian import closing_rows
from rasterpoly.geodesy.crs import transformer_between
from rasterpoly.geodesy.densify import SHARPEST_BEND, Tolerance, densify
from rasterpoly.geodesy.lonlat import transform_once, with_heights
from rasterpoly.geodesy.maps import HAIR, OFF_THE_MAP, in_plain_degrees, metres_per_unit, seam_of
from rasterpoly.geodesy.region import Region
from rasterpoly.geodesy.repair import with_valid_areas


class ToPlane:
    """Shapes that leave the target's map are an error, unless `sheet` is there to cut them.

    After `ToDegrees`, `centre` is the longitude that was taken away there.
    """

    def __init__(
        self,
        crs: pyproj.CRS,
        target: pyproj.CRS,
        tolerance: float = 0.0,
        centre: float = 0.0,
        sheet: Region | None = None,
        bend: float = SHARPEST_BEND,
    ) -> None:
        self._crs, self._target, self._centre, self._sheet = crs, target, centre, sheet
        self._transformer, self._from_lonlat = transformer_between(crs, target), crs.is_geographic
        self._is_open = seam_of(target).is_open
        units = metres_per_unit(crs), metres_per_unit(target)
        is_squeezed = in_plain_degrees(crs) and not tolerance
        self._tolerance = Tolerance(*units, tolerance, from_lonlat=is_squeezed, bend=bend)

    def apply(self, shapes: Flat) -> Flat:
        if self._sheet is not None:
            shapes, _ = self._sheet.cut(shapes)
        closing = closing_rows(shapes) if self._from_lonlat else np.empty(0, np.int64)
        if len(closing) and self._tolerance.fixed and not self._is_open:
            shapes = _with_overlapping_ends(shapes)
        _, placed, loose_rows, torn_rows = densify(shapes, self._place, self._tolerance)
        if len(torn_rows):
            raise ValueError(
                f"a geometry crosses an edge of the map in {self._target.name}; choose a CRS that "
                "is centred on the data, or cut the geometry there first"
            )
        return with_valid_areas(placed, np.union1d(loose_rows, closing))

    def _place(self, points: Array) -> Array:
        if self._centre:
            points = points.copy()
            if self._is_open:  # PROJ would put both ends of the map on one side
                points[:, 0] = points[:, 0].clip(HAIR - 180, 180 - HAIR)
            points[:, 0] += self._centre
        distinct, placed, number = transform_once(self._transformer, points)
        is_placed = np.abs(placed) < OFF_THE_MAP / self._tolerance.target_unit
        if not is_placed.all():
            point = tuple(distinct[is_placed.all(axis=1).argmin()].tolist())
            raise ValueError(
                f"the point {point} of {self._crs.name} has no place in {self._target.name}; "
                "choose another CRS, or leave that part out"
            )
        return with_heights(placed.take(number, axis=0), points)


def _with_overlapping_ends(shapes: Flat) -> Flat:
    """A row that goes round the globe is made to overlap itself by a hair, for repair to join.

    Otherwise rounding leaves a crack, and on a polar grid a line of pixel centres can lie in it.
    """
    wests, _, easts, _ = bounds(shapes).T
    ends = np.repeat(np.where(easts - wests == 360, easts, np.nan), np.diff(shapes.coord_offsets))
    coords = shapes.coords.copy()
    coords[coords[:, 0] == ends, 0] += HAIR
    return shapes._replace(coords=coords)
