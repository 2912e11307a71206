"""Flat shapes from their CRS to longitude and latitude, with no gaps between neighbours."""

import math

import numpy as np
import pyproj
import shapely

from rasterpoly.core import flat
from rasterpoly.core.flat import Flat
from rasterpoly.core.geometries import flatten
from rasterpoly.core.jit import Array, kernel
from rasterpoly.core.repeats import share_rows
from rasterpoly.geodesy.antimeridian import closing_rows, onto_map
from rasterpoly.geodesy.crs import same_crs, transformer_between
from rasterpoly.geodesy.densify import IN_DEGREES, Tolerance, densify
from rasterpoly.geodesy.horizon import horizon_of, no_place_for
from rasterpoly.geodesy.maps import HAIR, in_plain_degrees, metres_per_unit, seam_of
from rasterpoly.geodesy.repair import areas_at, repaired, with_rows, with_valid_areas

_WORLD_MAP_COARSENESS = 16.0  # such maps hold no detail of a metre or less
_TILES = 5  # across and down; an odd number keeps the cuts off the axes, where poles tend to be


class ToDegrees:
    """To a CRS in degrees, about the true poles or rotated ones, and within ±180°.

    Longitudes are counted from `centre`, so shapes are cut at the meridian opposite that. From a
    map with a horizon, the target must be its own degrees, and the centre 0.
    """

    def __init__(
        self, crs: pyproj.CRS, target: pyproj.CRS, centre: float = 0.0, tolerance: float = 0.0
    ) -> None:
        self._transformer = None if same_crs(crs, target) else transformer_between(crs, target)
        self._centre, self._from_lonlat = centre, crs.is_geographic
        self._is_straight = in_plain_degrees(crs) and in_plain_degrees(target)
        self._horizon = None if crs.is_geographic else horizon_of(crs)
        # Longitudes either jump at the antimeridian, or run on past it as the source's do.
        is_world_map = self._horizon is not None and self._horizon.centre is not None
        self._wraps = not self._is_straight and not is_world_map
        coarseness = 1.0 if self._horizon is None else _WORLD_MAP_COARSENESS
        self._tolerance = Tolerance(metres_per_unit(crs), IN_DEGREES, tolerance, coarseness)
        self._poles = None  # the target's, in the source, if one polygon there could hold both
        if self._transformer and self._wraps and (crs.is_geographic or not seam_of(crs).is_open):
            poles = self._transformer.transform([0, 0], [-90, 90], direction="INVERSE")
            self._poles = np.sort(poles) if np.isfinite(poles).all() else None

    def apply(self, shapes: Flat) -> Flat:
        """A ring round both poles would be taken for its outside, so such rows go in tiles."""
        if self._poles is None:
            return self._apply(shapes)
        (left, right), (low, high) = self._poles
        west, south, east, north = flat.bounds(shapes).T
        is_vast = (east - west >= right - left - HAIR) & (south <= low) & (north >= high)
        rows = np.flatnonzero(is_vast & shapes.is_area)
        if len(rows) == 0:
            return self._apply(shapes)
        vast = [self._in_tiles(area) for area in repaired(areas_at(shapes, rows))]
        others = self._apply(with_rows(shapes, rows, np.full(len(rows), None)))
        others.kinds[rows] = shapes.kinds[rows]
        return with_rows(others, rows, np.array(vast))

    def _in_tiles(self, area: shapely.Geometry) -> shapely.Geometry:
        xs, ys = np.linspace(area.bounds[:2], area.bounds[2:], _TILES + 1).T
        tiles = shapely.box(xs[:-1, None], ys[:-1], xs[1:, None], ys[1:]).ravel()
        pieces = shapely.get_parts(shapely.intersection(area, tiles))
        placed = self._apply(flatten(pieces[shapely.area(pieces) > 0], area.has_z))
        return shapely.union_all(repaired(areas_at(placed, np.flatnonzero(placed.is_area))))

    def _apply(self, shapes: Flat) -> Flat:
        if self._is_straight:
            placed = shapes._replace(coords=self._place(shapes.coords))
            return onto_map(placed, shapes, False, self._centre)
        doubtful = closing_rows(shapes) if self._from_lonlat else np.empty(0, np.int64)
        if self._horizon is not None:
            shapes, doubtful = self._horizon.cut(shapes)
        source, placed, loose_rows, _ = densify(shapes, self._place, self._tolerance)
        if self._horizon is not None and len(doubtful):
            placed = self._horizon.thin(placed)
        placed = onto_map(placed, source, self._wraps, self._centre)
        return with_valid_areas(placed, np.union1d(loose_rows, doubtful))

    def _place(self, points: Array) -> Array:
        if self._transformer is None:
            degrees = points.copy()
        else:
            distinct, placed, number = transform_once(self._transformer, points)
            if self._horizon is not None:
                self._horizon.correct(distinct, placed)
            if not np.isfinite(placed).all():
                raise no_place_for(distinct[np.isfinite(placed).all(axis=1).argmin()])
            if self._is_straight:  # PROJ may or may not take 190° to −170°
                placed[:, 0] += 360 * np.round((distinct[:, 0] - placed[:, 0]) / 360)
            degrees = with_heights(placed.take(number, axis=0), points)
        _snap_to_limits(degrees)
        if self._centre:
            degrees[:, 0] -= self._centre
            if self._wraps:
                degrees[:, 0] -= 360 * np.round(degrees[:, 0] / 360)
            _snap_to_limits(degrees)
        return degrees


def transform_once(transformer: pyproj.Transformer, points: Array) -> tuple[Array, Array, Array]:
    """The distinct x and y of the points, where those go, and each point's number among them."""
    distinct, number = share_rows(points[:, :2])
    xs, ys = distinct.T.copy()
    return distinct, np.column_stack(transformer.transform(xs, ys, inplace=True)), number


def with_heights(placed: Array, points: Array) -> Array:
    return placed if points.shape[1] == 2 else np.column_stack([placed, points[:, 2]])


@kernel
def _snap_to_limits(degrees: Array) -> None:
    """Within a hair of the antimeridian or a pole is on it."""
    for index in range(len(degrees)):
        for axis, limit in ((0, 180.0), (1, 90.0)):
            if abs(abs(degrees[index, axis]) - limit) < HAIR:
                degrees[index, axis] = math.copysign(limit, degrees[index, axis])
