"""The one way to take flat shapes from any CRS to any other.

Edges keep their course, and shapes are cut where the target's map ends. Only in degrees is that
end a straight line, so the way to a map that has one leads through them::

    source ── ToDegrees ── cut at the seam ──┬───────────────▶ degrees
       │                                     └── ToPlane ────▶ a world map
       └──────────────────────────────────────── ToPlane ────▶ a regional map
"""

from functools import lru_cache
from typing import NamedTuple

import pyproj

from rasterpoly.core.flat import Flat
from rasterpoly.geodesy.crs import is_in_degrees, same_crs, transformer_between
from rasterpoly.geodesy.horizon import horizon_of
from rasterpoly.geodesy.lonlat import ToDegrees
from rasterpoly.geodesy.maps import (
    degrees_under,
    in_plain_degrees,
    projection_of,
    seam_of,
    slit_world,
)
from rasterpoly.geodesy.planes import ToPlane
from rasterpoly.geodesy.region import Region


class Route(NamedTuple):
    """Safe to share among threads."""

    steps: tuple[ToDegrees | ToPlane, ...]
    centre: float | None  # shapes are cut 180° from this longitude; None if they are not cut

    def apply(self, shapes: Flat) -> Flat:
        """The result has coordinates of its own. Heights stay as they are."""
        for step in self.steps:
            shapes = step.apply(shapes)
        return shapes


@lru_cache(maxsize=16)  # small calls would spend a third of their time here
def route_between(
    crs: pyproj.CRS, target: pyproj.CRS, tolerance: float = 0.0, sheet: Region | None = None
) -> Route:
    """It depends on its arguments alone, so that all rows and batches agree.

    `tolerance` is how many metres an edge may stray; by default its length decides. With a `sheet`,
    in degrees from the centre of the target's map, only what lies in that is kept.
    """
    for each in (crs, target):
        if each.is_geocentric:
            raise ValueError(
                f"the CRS {each.name!r} is geocentric, so x and y are no position on a map; "
                "convert the frame with GeoPandas' to_crs"
            )
    transformer_between(crs, target)  # if there is none, the error names these two
    if crs.is_projected and horizon_of(crs):  # it is a meridian only in the map's own datum
        own = degrees_under(crs)
        first = ToDegrees(crs, own, 0.0, tolerance)
        if same_crs(own, target):
            return Route((first,), 0.0)
        onward = route_between(own, target, tolerance, sheet)
        return onward._replace(steps=(first, *onward.steps))
    if is_in_degrees(target):
        return Route((ToDegrees(crs, target, 0.0, tolerance),), None if target.is_derived else 0.0)
    degrees, projection = degrees_under(target), projection_of(target)
    # A cone's seam is far from what it is meant for, and not worth a second reprojection.
    is_open = target.is_projected and seam_of(target).is_open
    is_cut = is_open and (in_plain_degrees(crs) or not projection.is_conic)
    if not is_cut and sheet is None:
        return Route((ToPlane(crs, target, tolerance),), None)
    if sheet is None and projection.is_goode:
        sheet = Region(slit_world(projection))
    to_plane = ToPlane(degrees, target, tolerance, projection.lon, sheet)
    return Route((ToDegrees(crs, degrees, projection.lon, tolerance), to_plane), projection.lon)
