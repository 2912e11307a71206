"""Where a DataArray lies. Its coordinates, not a stored transform, have the last word."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyproj
from affine import Affine

from rasterpoly.adapters.rasters.sources.coordinates import compose, fit_transform
from rasterpoly.adapters.rasters.sources.crs import (
    KILOMETRES,
    WGS84,
    axis_of_degrees,
    could_be_degrees,
    tags_say_degrees,
    tags_say_kilometres,
)
from rasterpoly.geodesy.crs import parse_crs

if TYPE_CHECKING:
    from xarray import DataArray

_LONLAT_NAMES = {"x": {"lon", "long", "longitude"}, "y": {"lat", "latitude"}}
_AXIS_NAMES = {
    "x": {"x", "xc", "rlon", "easting", "projection_x_coordinate", "grid_longitude"},
    "y": {"y", "yc", "rlat", "northing", "projection_y_coordinate", "grid_latitude"},
}
_MAPPING_KEYS = {"crs_wkt", "spatial_ref", "grid_mapping_name"}
CRS_ATTRIBUTES = ("proj:wkt2", "proj:code", "proj:projjson", "proj:epsg", "crs")
TRANSFORM_ATTRIBUTES = ("spatial:transform", "proj:transform", "transform")
_RADIANS = {"rad", "radian", "radians"}


class Georeference(NamedTuple):
    transform: Affine | None
    crs: pyproj.CRS | None
    unplaced: str | None = None
    in_kilometres: bool = False


def spatial_dims(array: "DataArray") -> tuple[Hashable, Hashable]:
    """The dims of y and x: by their names or attributes, or else the last two."""
    found = {}
    for dim in array.dims:
        attributes = array.coords[dim].attrs if dim in array.coords else {}
        labels = (
            dim,
            attributes.get("axis"),
            attributes.get("standard_name"),
            axis_of_degrees(attributes.get("units")),
        )
        for axis, names in _AXIS_NAMES.items():
            if {str(label).lower() for label in labels} & (names | _LONLAT_NAMES[axis]):
                found[axis] = dim
    if len(set(found.values())) == 2:
        return found["y"], found["x"]
    return array.dims[-2], array.dims[-1]


def mapping_name(array: "DataArray") -> str:
    """CF's long form, as in "crs: x y", goes on to list coordinates."""
    name = array.encoding.get("grid_mapping") or array.attrs.get("grid_mapping") or "spatial_ref"
    return str(name).split(":")[0]


def georeference(array: "DataArray", name: str, assumed_crs: Any) -> Georeference:
    dims = spatial_dims(array)
    mapping = _grid_mapping(array)
    crs = _stated_crs(array, mapping, name, assumed_crs)
    stored = _stored_transform(array, mapping)
    in_pixels = stored is not None and stored.is_identity  # what rioxarray stores for none
    if "gcps" in mapping or ("rpcs" in mapping and (stored is None or in_pixels)):
        return Georeference(None, crs, "is located only by ground control points or RPCs")
    centres = _centres(array, dims, crs)
    if centres is None or array.size == 0:
        return Georeference(None if in_pixels else stored, crs)

    x, y = centres
    xs, ys = (
        (x.values[None, :], y.values[:, None])
        if x.ndim == 1
        else (x.transpose(*dims).values, y.transpose(*dims).values)
    )
    shape = array.sizes[dims[0]], array.sizes[dims[1]]
    if stored is None and 1 in shape:
        return Georeference(
            None, crs, "is one pixel wide or high, so its coordinates give no pixel size"
        )
    # odc-geo labels a rotated grid with its columns and rows.
    is_rotated = stored is not None and bool(stored.b or stored.d)
    counts_pixels = is_rotated and x.ndim == 1
    at_pixel_centres = (xs % 1 == 0.5).all() and (ys % 1 == 0.5).all()
    if counts_pixels and not at_pixel_centres:
        return Georeference(None, crs, "has a rotated transform that its coordinates contradict")
    transform = fit_transform(xs, ys, Affine.identity() if counts_pixels else stored)
    if transform is None:
        rounded = ", perhaps from rounding to float32" if xs.dtype == np.float32 else ""
        return Georeference(None, crs, f"has unevenly spaced coordinates{rounded}")
    if stored is not None and counts_pixels:
        return Georeference(compose(stored, transform), crs)
    if in_pixels and transform.is_identity:
        return Georeference(None, crs)
    runs_from_zero = min(transform.a, transform.e, xs.min(), ys.min()) > 0
    if in_pixels and crs is not None and runs_from_zero and at_pixel_centres:
        return Georeference(None, crs, "has a CRS, but its coordinates only count pixels")

    if crs is None and could_be_degrees(transform, *shape):
        in_degrees = (_lonlat_axis(x), _lonlat_axis(y)) == ("x", "y")
        crs = parse_crs(WGS84) if in_degrees or tags_say_degrees(array.attrs) else None
    unit = str(x.attrs.get("units", "")).lower()
    if unit in _RADIANS and "perspective_point_height" in mapping and np.abs(xs).max() < np.pi:
        height = float(mapping["perspective_point_height"])  # turns a satellite's angles to metres
        transform = compose(Affine.scale(height), transform)
    in_kilometres = unit in KILOMETRES if unit else tags_say_kilometres(array.attrs)
    return Georeference(transform, crs, in_kilometres=in_kilometres)


def _grid_mapping(array: "DataArray") -> Mapping[Hashable, Any]:
    """xarray drops the mapping's name in arithmetic, so a lone mapping needs none."""
    if mapping_name(array) in array.coords:
        return array.coords[mapping_name(array)].attrs
    found = [each.attrs for each in array.coords.values() if _MAPPING_KEYS & set(each.attrs)]
    return found[0] if len(found) == 1 else {}


def _stated_crs(
    array: "DataArray", mapping: Mapping[Any, Any], name: str, assumed_crs: Any
) -> pyproj.CRS | None:
    stated = [array.attrs[key] for key in CRS_ATTRIBUTES if array.attrs.get(key) is not None]
    try:
        if _MAPPING_KEYS & set(mapping):
            return pyproj.CRS.from_cf(dict(mapping))
        if stated and isinstance(stated[0], str):  # "+init=" is an old prefix, which PROJ warns of
            return parse_crs(stated[0].removeprefix("+init="))
        return pyproj.CRS.from_user_input(stated[0]) if stated else None
    except (pyproj.exceptions.CRSError, KeyError) as error:
        if assumed_crs is not None:
            return None
        raise ValueError(f"{name} has a CRS that cannot be read ({error}); pass crs=") from error


def _stored_transform(array: "DataArray", mapping: Mapping[Hashable, Any]) -> Affine | None:
    numbers = _numbers(mapping.get("GeoTransform"))
    candidates = [Affine.from_gdal(*numbers)] if len(numbers) == 6 else []
    others = [coordinate.encoding.get("_transform") for coordinate in array.coords.values()]
    for numbers in map(_numbers, [*map(array.attrs.get, TRANSFORM_ATTRIBUTES), *others]):
        if len(numbers) in (6, 9):
            candidates.append(Affine(*numbers[:6]))
    stored = next((each for each in candidates if not each.is_degenerate), None)
    if stored is not None and array.attrs.get("spatial:registration") == "node":
        return compose(stored, Affine.translation(-0.5, -0.5))
    return stored


def _numbers(given: Any) -> list[float]:
    try:
        return [float(each) for each in (given.split() if isinstance(given, str) else given)]
    except (TypeError, ValueError):  # absent, or another attribute of the same name
        return []


def _centres(
    array: "DataArray", dims: tuple[Hashable, Hashable], crs: pyproj.CRS | None
) -> "tuple[DataArray, DataArray] | None":
    """The coordinates that hold x and y: one for each axis, or two with a value for each pixel."""
    numeric = {name: each for name, each in array.coords.items() if each.dtype.kind in "iuf"}
    planes = {name: each for name, each in numeric.items() if set(each.dims) == set(dims)}
    if "xc" in planes and "yc" in planes:  # rioxarray's names on a rotated grid
        return planes["xc"], planes["yc"]
    axes = (numeric[dims[1]], numeric[dims[0]]) if set(dims) <= set(numeric) else None
    if axes is not None and (crs is not None or axes[0].attrs):  # so not mere numbering
        return axes
    lonlat = {
        _lonlat_axis(each, by_name=True): each
        for each in numeric.values()
        if each.dims and set(each.dims) <= set(dims)
    }
    if "x" in lonlat and "y" in lonlat and (crs is None or crs.is_geographic):
        x, y = lonlat["x"], lonlat["y"]
        if (x.dims, y.dims) == (dims[1:], dims[:1]):
            return x, y
        if len({*x.dims, *y.dims}) == 2:
            return x.broadcast_like(y), y.broadcast_like(x)
    return axes


def _lonlat_axis(coordinate: "DataArray", by_name: bool = False) -> str | None:
    unit = str(coordinate.attrs.get("units", ""))
    standard_name = coordinate.attrs.get("standard_name")
    by_name = by_name or coordinate.ndim == 2 or unit.startswith("degree")
    name = standard_name or (coordinate.name if by_name else None)
    named = [axis for axis, names in _LONLAT_NAMES.items() if str(name).lower() in names]
    if str(standard_name).startswith("grid_") or unit in _RADIANS:  # "grid_": about a rotated pole
        return None
    return axis_of_degrees(unit) or next(iter(named), None)
