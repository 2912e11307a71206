"""The edge of the globe on a world map, beyond which coordinates stand for no place.

PROJ answers there with infinity, or with a place on the far side of the map. So geometries are cut
at the rim in their own CRS, and the vertices that this makes take their degrees from the rim.
"""

from functools import cached_property
from itertools import pairwise
from threading import Lock

import numpy as np
import pyproj
import shapely

from rasterpoly.core import flat as kinds
from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.geodesy.repair import areas_at, lines_at, repaired, with_rows

# Words in the names of PROJ's methods. The first kind has no rim that data reaches, or repeats
# sideways; the second shows the globe as a disc.
_RIMLESS = ("mercator", "albers", "conic", "stereographic", "cylindrical", "azimuthal")
_DISCS = ("orthographic", "geostationary", "perspective")
_GOODE_NORTH, _GOODE_SOUTH = (-40,), (-100, -20, 80)  # the meridians at which that map is slit

_STEPS = 4096  # from pole to pole, or round a disc: the outline is then true to about 2 m
_ON_RIM, _NEAR_RIM, _WELL_INSIDE = 1e-6, 20.0, 2000.0  # metres
_NEARLY_POLE = 90 - 1e-4  # where a pole is a point, this opens it into a line, as in degrees
_HAIR = 1e-9  # degrees


class Rim:
    """A closed line, known both in the CRS and in degrees."""

    def __init__(self, points: Array, degrees: Array, unit: float, centre: float | None):
        self.centre = centre  # the map's longitudes are within 180° of this; None for a disc
        # PROJ can give one point for all latitudes close to a pole. The highest stands for them.
        order = np.argsort(-np.abs(degrees[:-1, 1]), kind="stable")
        kept = np.sort(order[np.unique(points[order], axis=0, return_index=True)[1]])
        kept = np.append(kept, kept[0])
        self._points, self._degrees, self._unit = points[kept], degrees[kept], unit
        self._globe = shapely.Polygon(self._points)
        margin = _WELL_INSIDE / unit
        self._core = self._globe.simplify(margin / 2, preserve_topology=False).buffer(-margin)
        shapely.prepare([self._globe, self._core])
        self._lock = Lock()  # GEOS builds a prepared geometry's index while it answers

    def cut(self, shapes: Flat) -> tuple[Flat, Array]:
        """The shapes with their lines and polygons cut at the rim, and the rows that reached it."""
        starts = shapes.coord_offsets
        rows = np.flatnonzero(np.diff(starts))
        if self._is_well_inside(shapes.coords):
            return shapes, rows[:0]
        points = shapes.coords[:, :2]
        low, high = self._points.min(axis=0), self._points.max(axis=0)
        far = (np.abs(points - (low + high) / 2) > high - low).any(axis=1)
        if far.any():
            raise no_place_for(points[far.argmax()])
        corners = [extreme.reduceat(points, starts[rows]) for extreme in (np.minimum, np.maximum)]
        with self._lock:
            rows = rows[~shapely.contains(self._core, shapely.box(*np.hstack(corners).T))]
        rows = rows[~np.isin(shapes.kinds[rows], (kinds.POINT, kinds.MULTIPOINT))]
        areas, lines = rows[shapes.is_area[rows]], rows[~shapes.is_area[rows]]
        if len(areas):
            shapes = self._cut_rows(shapes, areas, repaired(areas_at(shapes, areas)), 2)
        if len(lines):
            shapes = self._cut_rows(shapes, lines, lines_at(shapes, lines), 1)
        return shapes, rows

    def _cut_rows(self, shapes: Flat, rows: Array, geometries: Array, dimension: int) -> Flat:
        with self._lock:
            beyond = ~shapely.covers(self._globe, geometries)
            clipped = shapely.intersection(geometries[beyond], self._globe)
        parts, owners = shapely.get_parts(clipped, return_index=True)
        kept = (shapely.get_dimensions(parts) == dimension) & ~shapely.is_empty(parts)
        gather = shapely.multipolygons if dimension == 2 else shapely.multilinestrings
        remains = np.full(len(clipped), None)
        if kept.any():
            gather(parts[kept], indices=owners[kept], out=remains)
        return with_rows(shapes, rows[beyond], remains)

    def correct(self, points: Array, degrees: Array) -> None:
        """Mend PROJ's degrees for points at the rim; those of points beyond it become NaN."""
        degrees[~np.isfinite(degrees)] = np.nan
        if self.centre is not None:
            degrees[:, 0] -= 360 * np.round((degrees[:, 0] - self.centre) / 360)
        if self._is_well_inside(points):
            return
        with self._lock:
            outer = np.flatnonzero(~shapely.contains_xy(self._core, points))
            beyond = outer[~shapely.contains_xy(self._globe, points[outer])]
            (found, sides), distances = self._sides.query_nearest(
                shapely.points(points[outer]), _NEAR_RIM / self._unit, True, all_matches=False
            )
        near = outer[found]
        degrees[np.setdiff1d(beyond, near)] = np.nan
        on_rim = self._degrees_along(sides, points[near])
        mistaken = np.isnan(degrees[near]).any(axis=1)
        if self.centre is not None:
            mistaken |= np.abs(degrees[near, 0] - on_rim[:, 0]) > 270
        mended = mistaken | (distances * self._unit < _ON_RIM)
        degrees[near[mended]] = on_rim[mended]

    def thin(self, shapes: Flat) -> Flat:
        """Of shapes in degrees, drop the vertices amid a straight stretch of the rim."""
        if self.centre is None:
            return shapes
        lons, lats = shapes.coords[:, 0], shapes.coords[:, 1]
        needless = np.zeros(len(lons), bool)
        for values, on_rim in ((lons, np.abs(lons - self.centre) == 180), (lats, abs(lats) == 90)):
            level = (values[:-2] == values[1:-1]) & (values[1:-1] == values[2:])
            needless[1:-1] |= level & on_rim[1:-1]
        needless[shapes.ring_offsets[:-1]] = needless[shapes.ring_offsets[1:] - 1] = False
        dropped = np.searchsorted(np.flatnonzero(needless), shapes.ring_offsets)
        return shapes._replace(
            ring_offsets=shapes.ring_offsets - dropped, coords=shapes.coords[~needless]
        )

    def _is_well_inside(self, points: Array) -> bool:
        if len(points) == 0:
            return True
        xs, ys = points[:, 0], points[:, 1]
        with self._lock:
            return bool(self._core.contains(shapely.box(xs.min(), ys.min(), xs.max(), ys.max())))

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
    return ValueError(
        f"the point {tuple(point[:2].tolist())} has no longitude and latitude; "
        "check the CRS, or keep it with rfc7946=False"
    )


def rim_of(crs: pyproj.CRS, transformer: pyproj.Transformer, unit: float) -> Rim | None:
    """The rim of a projected CRS, if it has one. The transformer leads to degrees."""
    while crs.is_compound or crs.is_bound:
        crs = crs.sub_crs_list[0] if crs.is_compound else crs.source_crs or crs
    if (operation := crs.coordinate_operation) is None:
        return None
    method = operation.method_name.lower()
    if any(word in method for word in _RIMLESS):
        return None
    angles = {
        each.name.lower()[:3]: float(
            np.degrees(float(each.value) * each.unit_conversion_factor).round(10)
        )
        for each in operation.params
        if each.name.lower().startswith(("lon", "lat"))
    }
    lon, lat = angles.get("lon", 0.0), angles.get("lat", 0.0)
    if any(word in method for word in _DISCS):
        return _disc_rim(transformer, lon, lat, unit)
    return _meridian_rim(transformer, lon, method == "interrupted goode homolosine", unit)


def _meridian_rim(
    transformer: pyproj.Transformer, centre: float, slit: bool, unit: float
) -> Rim | None:
    """The image of the map's border in degrees, if that turns out to enclose a world map."""
    rising = _NEARLY_POLE * np.sin(np.linspace(0, np.pi / 2, _STEPS // 2 + 1))
    halves = []
    for sign, slits in ((1, _GOODE_NORTH), (-1, _GOODE_SOUTH)):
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
    xs, ys = transformer.transform(lons + inwards * _HAIR, lats, direction="INVERSE")
    points = np.column_stack([xs, ys])
    if not np.isfinite(points).all():
        return None
    width = np.hypot(*(points[0] - points[len(north)])) * unit
    is_cylinder = xs[0] == xs[_STEPS // 4]
    if width < 2e7 or is_cylinder or not shapely.Polygon(points).is_valid:
        return None
    lats = np.where(np.abs(lats) == _NEARLY_POLE, np.copysign(90, lats), lats)
    return Rim(points, np.column_stack([lons, lats]), unit, centre)


def _disc_rim(transformer: pyproj.Transformer, lon: float, lat: float, unit: float) -> Rim | None:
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
    points = middle + (reach - _NEAR_RIM / 2 / unit) * rays
    return Rim(points, np.column_stack(transformer.transform(*points.T)), unit, None)
