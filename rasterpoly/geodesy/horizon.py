"""The edge of the globe on a world map, beyond which coordinates stand for no place.

PROJ answers there with infinity, or with a place on the far side of the map. So geometries are cut
at the horizon in their own CRS, and the vertices that this makes take their degrees from it.
"""

from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
import pyproj
import shapely

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.geodesy.crs import transformer_between
from rasterpoly.geodesy.maps import GOODE_SLITS, HAIR, degrees_under, metres_per_unit, projection_of
from rasterpoly.geodesy.region import Region

# Words in the names of PROJ's methods for maps that repeat sideways, or whose edge no data reaches.
_ENDLESS = ("mercator", "albers", "conic", "stereographic", "cylindrical", "azimuthal")

_STEPS = 4096  # from pole to pole, or round a disc: the outline is then true to about 2 m
_ON_HORIZON, _NEAR_HORIZON, _WELL_INSIDE = 1e-6, 20.0, 2000.0  # metres
_NEARLY_POLE = 90 - 1e-4  # where a pole is a point, this opens it into a line, as in degrees


class Horizon(Region):
    """A closed line, known both in the CRS and in degrees."""

    def __init__(self, points: Array, degrees: Array, unit: float, centre: float | None):
        self.centre = centre  # the map's longitudes are within 180° of this; None for a disc
        # PROJ can give one point for all latitudes close to a pole. The highest stands for them.
        order = np.argsort(-np.abs(degrees[:-1, 1]), kind="stable")
        kept = np.sort(order[np.unique(points[order], axis=0, return_index=True)[1]])
        kept = np.append(kept, kept[0])
        self._points, self._degrees, self._unit = points[kept], degrees[kept], unit
        globe, margin = shapely.Polygon(self._points), _WELL_INSIDE / unit
        super().__init__(globe, globe.simplify(margin / 2, preserve_topology=False).buffer(-margin))

    def cut(self, shapes: Flat) -> tuple[Flat, Array]:
        """What lies far beyond the horizon is a sign of a wrong CRS, and an error."""
        low, high = self._points.min(axis=0), self._points.max(axis=0)
        if not self._is_well_inside(points := shapes.coords[:, :2]):
            far = (np.abs(points - (low + high) / 2) > high - low).any(axis=1)
            if far.any():
                raise no_place_for(points[far.argmax()])
        return super().cut(shapes)

    def correct(self, points: Array, degrees: Array) -> None:
        """Mend PROJ's degrees for points at the horizon; those of points beyond it become NaN."""
        degrees[~np.isfinite(degrees)] = np.nan
        if self.centre is not None:
            degrees[:, 0] -= 360 * np.round((degrees[:, 0] - self.centre) / 360)
        if self._is_well_inside(points):
            return
        with self._lock:
            outer = np.flatnonzero(~shapely.contains_xy(self._core, points))
            beyond = outer[~shapely.contains_xy(self.area, points[outer])]
            (found, sides), distances = self._sides.query_nearest(
                shapely.points(points[outer]), _NEAR_HORIZON / self._unit, True, all_matches=False
            )
        near = outer[found]
        degrees[np.setdiff1d(beyond, near)] = np.nan
        on_edge = self._degrees_along(sides, points[near])
        mistaken = np.isnan(degrees[near]).any(axis=1)
        if self.centre is not None:
            mistaken |= np.abs(degrees[near, 0] - on_edge[:, 0]) > 270
        mended = mistaken | (distances * self._unit < _ON_HORIZON)
        degrees[near[mended]] = on_edge[mended]

    def thin(self, shapes: Flat) -> Flat:
        """Of shapes in degrees, drop the vertices amid a straight stretch of the horizon."""
        if self.centre is None:
            return shapes
        lons, lats = shapes.coords[:, 0], shapes.coords[:, 1]
        needless = np.zeros(len(lons), bool)
        for values, on_edge in ((lons, np.abs(lons - self.centre) == 180), (lats, abs(lats) == 90)):
            level = (values[:-2] == values[1:-1]) & (values[1:-1] == values[2:])
            needless[1:-1] |= level & on_edge[1:-1]
        needless[shapes.ring_offsets[:-1]] = needless[shapes.ring_offsets[1:] - 1] = False
        dropped = np.searchsorted(np.flatnonzero(needless), shapes.ring_offsets)
        return shapes._replace(
            ring_offsets=shapes.ring_offsets - dropped, coords=shapes.coords[~needless]
        )

    @cached_property
    def _sides(self) -> shapely.STRtree:
        return shapely.STRtree(
            shapely.linestrings(np.stack([self._points[:-1], self._points[1:]], axis=1))
        )

    def _degrees_along(self, sides: Array, points: Array) -> Array:
        start, along = self._points[sides], self._points[sides + 1] - self._points[sides]
        share = (((points - start) * along).sum(axis=1) / (along**2).sum(axis=1)).clip(0, 1)
        step = self._degrees[sides + 1] - self._degrees[sides]
        step[:, 0] -= 360 * np.round(step[:, 0] / 360)
        degrees: Array = self._degrees[sides] + share[:, None] * step
        if self.centre is None:
            degrees[:, 0] -= 360 * np.round(degrees[:, 0] / 360)
        return degrees


def no_place_for(point: Array) -> ValueError:
    place = tuple(point[:2].tolist())
    return ValueError(f"the point {place} has no longitude and latitude; check the CRS")


@lru_cache(maxsize=8)
def horizon_of(crs: pyproj.CRS) -> Horizon | None:
    projection, unit = projection_of(crs), metres_per_unit(crs)
    if not projection.method or any(word in projection.method for word in _ENDLESS):
        return None
    transformer = transformer_between(crs, degrees_under(crs))
    if projection.is_disc:
        return _disc_horizon(transformer, projection.lon, projection.lat, unit)
    return _meridian_horizon(transformer, projection.lon, projection.is_goode, unit)


def _meridian_horizon(
    transformer: pyproj.Transformer, centre: float, slit: bool, unit: float
) -> Horizon | None:
    """The image of the map's border in degrees, if that turns out to enclose a world map."""
    rising = _NEARLY_POLE * np.sin(np.linspace(0, np.pi / 2, _STEPS // 2 + 1))
    halves = []
    for sign, slits in GOODE_SLITS.items():
        lobes = []  # rows of longitude, latitude, and the way inwards; from equator to equator
        for west, east in pairwise([-180, *(slits if slit else ()), 180]):
            across = np.linspace(west, east, east - west + 1)[1:-1]
            lobes += [
                np.column_stack(np.broadcast_arrays(west, rising, 1)),
                np.column_stack(np.broadcast_arrays(across, _NEARLY_POLE, 0)),
                np.column_stack(np.broadcast_arrays(east, rising[:0:-1], -1)),
            ]
        halves.append(np.concatenate(lobes) * (1, sign, 1))
    north, south = halves
    lons, lats, inwards = np.concatenate([north, [(180, 0, -1)], south[::-1]]).T
    lons = lons + centre
    xs, ys = transformer.transform(lons + inwards * HAIR, lats, direction="INVERSE")
    points = np.column_stack([xs, ys])
    if not np.isfinite(points).all():
        return None
    width = np.hypot(*(points[0] - points[len(north)])) * unit
    is_cylinder = xs[0] == xs[_STEPS // 4]
    if width < 2e7 or is_cylinder or not shapely.Polygon(points).is_valid:
        return None
    lats = np.where(np.abs(lats) == _NEARLY_POLE, np.copysign(90, lats), lats)
    return Horizon(points, np.column_stack([lons, lats]), unit, centre)


def _disc_horizon(
    transformer: pyproj.Transformer, lon: float, lat: float, unit: float
) -> Horizon | None:
    """The horizon, found by bisection along rays from the middle of the disc."""
    middle = np.array(transformer.transform(lon, lat, direction="INVERSE"))
    angles = np.arange(_STEPS + 1) % _STEPS * (2 * np.pi / _STEPS)
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    reach, step = np.zeros((len(rays), 1)), 2.0**23 / unit
    while step * unit >= 0.25:
        lons, _ = transformer.transform(*(middle + (reach + step) * rays).T)
        reach[np.isfinite(lons)] += step
        step /= 2
    if not reach.all():
        return None
    # The scale is infinite at the horizon itself, so stop a little short.
    points = middle + (reach - _NEAR_HORIZON / 2 / unit) * rays
    return Horizon(points, np.column_stack(transformer.transform(*points.T)), unit, None)
