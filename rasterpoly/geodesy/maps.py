"""What a CRS's map is like: its centre, where it ends, and whether it repeats sideways."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyproj
import shapely

from rasterpoly.geodesy.crs import is_in_degrees, transformer_between

WGS84 = pyproj.CRS("OGC:CRS84")
METRES_PER_DEGREE = 111_320.0
HAIR = 1e-9  # degrees: 0.1 mm, which is enough to tell PROJ on which side of a meridian a point is
OFF_THE_MAP = 1e8  # metres: PROJ puts the poles of a Mercator map beyond this, not at infinity
GOODE_SLITS = {1: (-40,), -1: (-100, -20, 80)}  # the meridians, in the north and in the south
_DISCS = ("orthographic", "geostationary", "perspective")
_NOTCH = 0.1  # degrees round a point that has no one place on a map


class Projection(NamedTuple):
    method: str  # PROJ's name for it, in lower case; empty if the CRS is not projected
    lon: float  # of its centre, in degrees
    lat: float

    @property
    def is_disc(self) -> bool:
        return any(word in self.method for word in _DISCS)

    @property
    def is_goode(self) -> bool:
        return self.method == "interrupted goode homolosine"

    @property
    def is_conic(self) -> bool:
        return "conic" in self.method or "albers" in self.method


@lru_cache(maxsize=32)
def projection_of(crs: pyproj.CRS) -> Projection:
    while crs.is_compound or crs.is_bound:
        crs = crs.sub_crs_list[0] if crs.is_compound else crs.source_crs or crs
    if crs.is_geographic or (operation := crs.coordinate_operation) is None:
        return Projection("", 0.0, 0.0)
    angles = {
        each.name.lower()[:3]: float(np.degrees(float(each.value) * each.unit_conversion_factor))
        for each in operation.params
        if each.name.lower().startswith(("lon", "lat"))
    }
    # In binary fractions, the centre can be added to ±180° and taken away again with no rounding.
    lon, lat = (round(angles.get(name, 0.0) * 2**32) / 2**32 for name in ("lon", "lat"))
    return Projection(operation.method_name.lower(), lon, lat)


def in_plain_degrees(crs: pyproj.CRS) -> bool:
    """Whether x and y are longitude and latitude, about the true poles."""
    return crs.is_geographic and not crs.is_derived


def metres_per_unit(crs: pyproj.CRS) -> float:
    unit = crs.axis_info[0].unit_conversion_factor
    return float(np.degrees(unit)) * METRES_PER_DEGREE if crs.is_geographic else unit


@lru_cache(maxsize=32)
def degrees_under(crs: pyproj.CRS) -> pyproj.CRS:
    """The longitude and latitude that a map is drawn from, in which its seam is a meridian."""
    base = crs.geodetic_crs
    while base is not None and base.source_crs is not None:  # about a rotated pole
        base = base.source_crs
    is_bound = any(each.is_bound for each in (crs, *crs.sub_crs_list))  # its base lacks its shift
    return base if base is not None and is_in_degrees(base) and not is_bound else WGS84


class Seam(NamedTuple):
    """The meridian opposite a map's centre, where its left and right sides are."""

    is_open: bool  # whether the sides are apart, as on a world map or a cone
    period: float  # the map's width if it repeats sideways, as a cylinder does, or else 0


@lru_cache(maxsize=32)
def seam_of(crs: pyproj.CRS) -> Seam:
    if crs.is_geographic:
        return Seam(True, round(360 * METRES_PER_DEGREE / metres_per_unit(crs), 6))
    if crs.geodetic_crs is None:
        return Seam(False, 0.0)
    lons = projection_of(crs).lon + np.array([-1, 1, -1, 1]) * (180 - HAIR)
    xs, _ = transformer_between(degrees_under(crs), crs).transform(lons, np.array([10, 10, 50, 50]))
    if not np.isfinite(xs).all():
        return Seam(False, 0.0)
    low, high = np.abs(xs[1::2] - xs[::2]).tolist()
    is_open = low * metres_per_unit(crs) > 1
    return Seam(is_open, low * 180 / (180 - HAIR) if is_open and abs(high - low) < 1e-3 else 0.0)


def slit_world(projection: Projection) -> shapely.Geometry:
    """The globe in degrees from the map's centre, less a hair along each slit in the map."""
    world = shapely.box(-180, -90, 180, 90)
    for sign, lons in GOODE_SLITS.items() if projection.is_goode else ():
        for lon in lons:
            world -= shapely.box(lon - HAIR, 0, lon + HAIR, 90 * sign)
    return world


def drawable_world(crs: pyproj.CRS) -> shapely.Geometry:
    """As `slit_world`, and less the points that the map sends to infinity or all round its edge."""
    projection, to_map = projection_of(crs), transformer_between(degrees_under(crs), crs)
    world, is_azimuthal = slit_world(projection), "azimuthal" in projection.method
    for pole in (-90, 90):
        has_place = np.hypot(*to_map.transform(0, pole)) * metres_per_unit(crs) < OFF_THE_MAP
        if not has_place or (is_azimuthal and pole == -projection.lat):
            world -= shapely.box(-180, pole - _NOTCH, 180, pole + _NOTCH)
    for lon in (-180, 180) if is_azimuthal else ():
        world -= shapely.Point(lon, -projection.lat).buffer(_NOTCH, cap_style="square")
    return world
