"""CRSs that a source states or implies."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from affine import Affine

from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.adapters.rasters.sources.coordinates import compose

if TYPE_CHECKING:
    from pyproj import CRS

WGS84 = "EPSG:4326"
KILOMETRES = {"km", "kilometer", "kilometers", "kilometre", "kilometres"}
_MOST_KILOMETRES = 50_000  # more than round the Earth


def axis_of_degrees(unit: Any) -> str | None:
    """Which axis has this unit, in any of CF's spellings of degrees east and north."""
    match = re.fullmatch(r"degrees?_?(e|east|n|north)", str(unit).lower())
    return match and ("x" if match[1].startswith("e") else "y")


def tags_say_degrees(tags: Mapping[Any, Any]) -> bool:
    """Whether GDAL's copy of a netCDF's attributes, such as `lon#units`, shows only such axes."""
    names = {key: value for key, value in tags.items() if str(key).endswith("#standard_name")}
    if {"projection_x_coordinate", "grid_longitude"} & set(map(str, names.values())):
        return False
    axes = {axis_of_degrees(unit) for key, unit in tags.items() if str(key).endswith("#units")}
    return {"x", "y"} <= axes


def tags_say_kilometres(tags: Mapping[Any, Any]) -> bool:
    """GDAL removes an axis's unit from these tags if it has converted the coordinates itself."""
    return any(
        str(tags.get(str(key).partition("#")[0] + "#units")).lower() in KILOMETRES
        for key, value in tags.items()
        if str(value) == "projection_x_coordinate"
    )


def in_crs_units(source: Bands, assumed_crs: "CRS | None") -> Bands:
    """CF lets coordinates be in kilometres under a CRS in metres."""
    crs, transform = source.crs or assumed_crs, source.transform
    if not source.in_kilometres or transform is None or crs is None or not crs.is_projected:
        return source
    if max(furthest_centres(transform, *source.shape)) > _MOST_KILOMETRES:
        return source  # converted already, and the label was left behind
    scale = Affine.scale(1000 / crs.axis_info[0].unit_conversion_factor)
    return replace(source, transform=compose(scale, transform), in_kilometres=False)


def furthest_centres(transform: Affine, height: int, width: int) -> tuple[float, float]:
    """The largest |x| and |y| of any pixel's centre."""
    a, b, c, d, e, f = transform[:6]
    corners = [(column, row) for column in (0.5, width - 0.5) for row in (0.5, height - 0.5)]
    return (
        max(abs(a * column + b * row + c) for column, row in corners),
        max(abs(d * column + e * row + f) for column, row in corners),
    )


def could_be_degrees(transform: Affine, height: int, width: int) -> bool:
    """A grid may go round the globe again, and its last row may hang over a pole."""
    x, y = furthest_centres(transform, height, width)
    return x <= 720 and y <= 90 + min(abs(transform.e), 10)
