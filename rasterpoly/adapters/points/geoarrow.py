"""Points from a column of WKB or GeoArrow, with no Shapely objects where x and y say it all."""

import numpy as np
import pyarrow as pa
import shapely

from rasterpoly.adapters.points.columns import located
from rasterpoly.adapters.results.arrow import offsets_in
from rasterpoly.adapters.tables.geometry_columns import BINARY, from_wkb
from rasterpoly.core.geometries import point_coordinates
from rasterpoly.core.jit import Array

_PLAIN_POINT = np.dtype([("order", "u1"), ("code", "<u4"), ("x", "<f8"), ("y", "<f8")])


def points_in(column: pa.Array, source: str) -> tuple[Array, Array, Array | None]:
    """x and y; and Shapely's points, if any has a third number or is empty."""
    if column.type in BINARY:
        plain = _plain_points(column)
        if plain is not None:
            return *plain, None
        shapes = from_wkb(column, source)
        found = point_coordinates(shapes, threads=1)
        if found is None:
            kinds = ", ".join({each.geom_type: 0 for each in shapes if each is not None})
            raise ValueError(f"{source} holds {kinds}; expected only points")
        return *located(*found), shapes
    axes = _axes(column, source)
    xs, ys = located(axes[0], axes[1])
    if len(axes) == 2:
        return xs, ys, None
    return xs, ys, np.where(np.isnan(xs), np.array(None), shapely.points(*axes))


def _plain_points(wkb: pa.Array) -> tuple[Array, Array] | None:
    """If all are missing or little-endian 2-D points, their bytes are an array of records."""
    present = wkb.drop_null() if wkb.null_count else wkb
    records = np.empty(0, _PLAIN_POINT)
    if len(present):
        offsets = offsets_in(present)
        if (np.diff(offsets) != _PLAIN_POINT.itemsize).any():
            return None
        records = np.frombuffer(present.buffers()[2], _PLAIN_POINT, len(present), int(offsets[0]))
    xs, ys = records["x"].copy(), records["y"].copy()
    if (
        (records["order"] != 1).any()
        or (records["code"] != 1).any()
        or not np.isfinite(xs + ys).all()
    ):
        return None
    if not wkb.null_count:
        return xs, ys
    axes = np.full((2, len(wkb)), np.nan)
    axes[:, np.asarray(wkb.is_valid())] = xs, ys
    return axes[0], axes[1]


def _axes(column: pa.Array, source: str) -> list[Array]:
    """The x, y and perhaps z of GeoArrow's points, which are a struct or interleaved."""
    if pa.types.is_struct(column.type):
        named = dict(zip((field.name for field in column.type), column.flatten(), strict=True))
        if named.keys() in ({"x", "y"}, {"x", "y", "z"}):
            return [np.asarray(named[name], float) for name in sorted(named)]
    elif pa.types.is_fixed_size_list(column.type) and "m" not in column.type.value_field.name[2:3]:
        size = column.type.list_size
        numbers = np.asarray(column.values[column.offset * size :][: len(column) * size], float)
        if size in (2, 3):
            return list(
                np.where(np.asarray(column.is_valid()), numbers.reshape(-1, size).T, np.nan)
            )
    raise ValueError(f"{source} holds geometry of type {column.type}; expected only points")
