"""Shapely geometries to the flat form and back, and points to arrays of x and y."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import shapely

from rasterpoly.core.flat import POINT, POLYGON, Flat, offsets_of
from rasterpoly.core.jit import Array
from rasterpoly.core.threads import map_slices

if TYPE_CHECKING:
    from geopandas import GeoDataFrame, GeoSeries

Geometries: TypeAlias = (
    "shapely.Geometry | Sequence[shapely.Geometry | None] | Array | GeoSeries | GeoDataFrame | None"
)

KIND_NAMES = [
    "Point",
    "LineString",
    "LineString",
    "Polygon",
    "MultiPoint",
    "MultiLineString",
    "MultiPolygon",
    "GeometryCollection",
]
_BLOCK = 2**15


def as_geometries(given: Geometries) -> Array:
    """An object array from a geometry, list, array, GeoSeries or GeoDataFrame."""
    if isinstance(given, shapely.Geometry) or given is None:
        array = np.empty((), object)
        array[()] = given
        return array
    given = getattr(given, "geometry", given)
    return np.asarray(getattr(given, "array", given), object)


def kinds_in(geometries: Flat | Array) -> set[str]:
    """The names of the types among them, such as "Point" and "Polygon Z"."""
    if isinstance(geometries, Flat):
        codes = 2 * geometries.kinds + (geometries.coords.shape[1] == 3)
    else:
        codes = 2 * shapely.get_type_id(geometries) + shapely.has_z(geometries)
    found = np.flatnonzero(np.bincount(codes[codes >= 0])).tolist()
    return {KIND_NAMES[code // 2] + (" Z" if code % 2 else "") for code in found}


def flatten(geometries: Array, in_3d: bool = False) -> Flat:
    """The flat form of a 1-D array of anything but collections that have members.

    A missing or empty geometry is a row of no parts, and an empty member a part of no rings.
    Coordinates come as they are, finite or not.
    """
    kinds = shapely.get_type_id(geometries).astype(np.int32, copy=False)
    if not in_3d and not np.count_nonzero(kinds):  # all points
        coords = np.column_stack(point_coordinates(geometries) or ())
        if np.isfinite(coords).all():  # so none is empty
            one_each = np.arange(len(coords) + 1)
            return Flat(kinds, one_each, one_each, one_each, coords)
    coords = shapely.get_coordinates(geometries, include_z=in_3d)
    is_one_polygon = len(kinds) == 1 and kinds[0] == POLYGON and len(coords) > 0
    if is_one_polygon and not shapely.get_num_interior_rings(geometries)[0]:
        one = np.arange(2)
        return Flat(kinds, one, one, np.array([0, len(coords)]), coords)
    # Shapely copies each part or ring that it hands out, so only those with several are opened.
    row_sizes = shapely.get_num_geometries(geometries) * ~shapely.is_empty(geometries)
    parts = _expand(geometries, row_sizes, kinds > POLYGON, shapely.get_parts)
    part_sizes = shapely.get_num_interior_rings(parts) + ~shapely.is_empty(parts)
    rings = _expand(parts, part_sizes, part_sizes > 1, shapely.get_rings)
    ring_offsets = offsets_of(shapely.get_num_coordinates(rings))
    return Flat(kinds, offsets_of(row_sizes), offsets_of(part_sizes), ring_offsets, coords)


def _expand(
    wholes: Array, counts: Array, compound: Array, take_apart: Callable[[Array], Array]
) -> Array:
    compound = compound & (counts > 0)
    if not compound.any():
        return wholes if counts.all() else wholes[counts > 0]
    pieces = np.repeat(wholes, counts)
    pieces[np.repeat(compound, counts)] = take_apart(wholes[compound])
    return pieces


def polygons_of(flat: Flat) -> Array:
    """Shapely's Polygons and MultiPolygons, or None for a row of no parts."""
    offsets = flat.ring_offsets, flat.part_offsets
    parts: Array = shapely.from_ragged_array(shapely.GeometryType.POLYGON, flat.coords, offsets)
    if not np.count_nonzero(flat.kinds != POLYGON):
        return parts
    sizes = np.diff(flat.row_offsets)
    rows = np.concatenate([parts, np.full(1, None)])[flat.row_offsets[:-1]]
    rows[sizes == 0] = None
    shared, row = np.repeat(sizes > 1, sizes), np.repeat(np.arange(len(sizes)), sizes)
    return (
        shapely.multipolygons(parts[shared], indices=row[shared], out=rows)
        if shared.any()
        else rows
    )


def point_coordinates(points: Array, threads: int | None = None) -> tuple[Array, Array] | None:
    """x and y of flat points, NaN where empty or missing; None if some are not points."""
    xs, ys = np.empty(len(points)), np.empty(len(points))

    def read(share: slice) -> bool:
        for start in range(share.start, share.stop, _BLOCK):
            block = slice(start, min(start + _BLOCK, share.stop))
            # One pass over the objects gives both coordinates, and shows what is no point.
            xs[block], ys[block], east, north = shapely.bounds(points[block]).T
            odd = points[block][(xs[block] != east) | (ys[block] != north)]
            if len(odd) and ((shapely.get_type_id(odd) > POINT) & ~shapely.is_empty(odd)).any():
                return False
        return True

    return (xs, ys) if all(map_slices(read, len(points), _BLOCK, threads)) else None
