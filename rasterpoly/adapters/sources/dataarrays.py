"""xarray DataArrays. Their coordinates, not a stored transform, say where the pixels lie."""

from typing import Any

import numpy as np
import pyproj
from affine import Affine

from rasterpoly.adapters.sources.arrays import from_layers
from rasterpoly.adapters.sources.bands import Bands
from rasterpoly.jit import Array

_AXIS_NAMES = {
    "x": {"x", "lon", "long", "longitude", "easting", "projection_x_coordinate"},
    "y": {"y", "lat", "latitude", "northing", "projection_y_coordinate"},
}
_NODATA_ATTRIBUTES = ("_FillValue", "missing_value", "fill_value", "nodata")
_SLACK = 0.01  # of a pixel, beyond the coordinates' own rounding


def from_dataarray(array: Any) -> Bands:
    name = "the DataArray" if array.name is None else f"the DataArray {array.name!r}"
    if array.ndim < 2:
        raise ValueError(f"{name} has dims {array.dims}; a raster has at least two")
    y_dim, x_dim = _spatial_dims(array)
    others = [dim for dim in array.dims if dim not in (y_dim, x_dim)]
    stacked = [dim for dim in others if array.sizes[dim] != 1]
    if len(stacked) > 1:
        raise ValueError(f"{name} has dims {array.dims}; select along all but one of {stacked}")
    variable = array.variable.isel({dim: 0 for dim in others if dim not in stacked})
    variable = variable.transpose(*stacked, y_dim, x_dim)

    mapping_name = array.encoding.get(
        "grid_mapping", array.attrs.get("grid_mapping", "spatial_ref")
    )
    mapping = array.coords[mapping_name].attrs if mapping_name in array.coords else {}
    stored = None
    if "GeoTransform" in mapping:
        stored = Affine.from_gdal(*map(float, mapping["GeoTransform"].split()))
    transform, unplaced = _locate(array, y_dim, x_dim, stored)
    if "gcps" in mapping:
        transform, unplaced = None, "is located only by ground control points"
    has_crs = {"crs_wkt", "spatial_ref", "grid_mapping_name"} & set(mapping)
    return from_layers(
        _Layers(variable),
        name,
        is_picture=False,
        nodata=next((array.attrs[key] for key in _NODATA_ATTRIBUTES if key in array.attrs), None),
        transform=transform,
        unplaced=unplaced,
        crs=pyproj.CRS.from_cf(mapping) if has_crs else array.attrs.get("crs"),
        transposed=array.dims.index(x_dim) < array.dims.index(y_dim),
    )


class _Layers:
    """A (band, row, column) view that leaves a lazily opened file unread until it is sliced."""

    def __init__(self, variable: Any) -> None:
        self.variable, self.dtype = variable, variable.dtype
        self.shape = (1, *variable.shape)[-3:]
        self.chunks = variable.chunks and ((1,), *variable.chunks)[-3:]

    def __getitem__(self, window: tuple[slice, slice]) -> Any:
        return (
            self.variable[window].data
            if self.variable.ndim == 3
            else self.variable[window[1]].data[None]
        )


def _spatial_dims(array: Any) -> tuple[Any, Any]:
    found = {}
    for dim in array.dims:
        attributes = array.coords[dim].attrs if dim in array.coords else {}
        labels = (dim, attributes.get("axis"), attributes.get("standard_name"))
        for axis, names in _AXIS_NAMES.items():
            if any(str(label).lower() in names for label in labels):
                found[axis] = dim
    return (found["y"], found["x"]) if len(found) == 2 else tuple(array.dims[-2:])


def _locate(
    array: Any, y_dim: Any, x_dim: Any, stored: Affine | None
) -> tuple[Affine | None, str | None]:
    """The transform that the coordinates describe, or why they describe none."""
    if "xc" in array.coords and "yc" in array.coords:  # rioxarray's names on a rotated grid
        xs, ys = (array.coords[name].transpose(y_dim, x_dim).values for name in ("xc", "yc"))
    elif x_dim in array.coords and y_dim in array.coords:
        xs, ys = array.coords[x_dim].values[None, :], array.coords[y_dim].values[:, None]
    else:
        return stored, None
    if array.size == 0 or xs.dtype.kind not in "iuf" or ys.dtype.kind not in "iuf":
        return stored, None
    if stored is not None and _fits(stored, xs, ys):
        return stored, None  # the same grid, without the coordinates' rounding
    shape = (array.sizes[y_dim], array.sizes[x_dim])
    if stored is None and 1 in shape:
        return None, "is one pixel wide or high, so its coordinates give no pixel size"
    known = stored or Affine.identity()
    a, b, c = _fit(np.broadcast_to(xs, shape), known.a, known.b)
    d, e, f = _fit(np.broadcast_to(ys, shape), known.d, known.e)
    fitted = Affine(a, b, c, d, e, f)
    return (fitted, None) if _fits(fitted, xs, ys) else (None, "has unevenly spaced coordinates")


def _fit(centres: Array, per_column: float, per_row: float) -> tuple[float, float, float]:
    rows, columns = centres.shape
    origin = float(centres[0, 0])
    if columns > 1:
        per_column = (float(centres[0, -1]) - origin) / (columns - 1)
    if rows > 1:
        per_row = (float(centres[-1, 0]) - origin) / (rows - 1)
    return per_column, per_row, origin - (per_column + per_row) / 2


def _fits(transform: Affine, xs: Array, ys: Array) -> bool:
    if (transform.b or transform.d) and xs.shape != ys.shape:
        return False
    for centres, (per_column, per_row, origin) in ((xs, transform[:3]), (ys, transform[3:6])):
        rows, columns = np.ogrid[: centres.shape[0], : centres.shape[1]]
        expected = origin + per_column * (columns + 0.5) + per_row * (rows + 0.5)
        rounding = np.spacing(np.abs(centres).max()) if centres.dtype.kind == "f" else 0
        if (
            not np.abs(centres - expected).max()
            <= _SLACK * np.hypot(per_column, per_row) + 2 * rounding
        ):
            return False
    return True
