"""Shapely geometries to the flat form and back, and points to arrays of x and y."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import shapely
from numpy.typing import ArrayLike

from rasterpoly.adapters.collections import Strays, split_collections
from rasterpoly.flat import COLLECTION, MISSING, MULTIPOLYGON, POINT, POLYGON, Flat, offsets_of
from rasterpoly.jit import Array, frozen
from rasterpoly.threads import map_slices

if TYPE_CHECKING:
    from geopandas import GeoDataFrame, GeoSeries

Geometries: TypeAlias = (
    "shapely.Geometry | Sequence[shapely.Geometry | None] | Array | GeoSeries | GeoDataFrame | None"
)
Coordinates: TypeAlias = "ArrayLike | Geometries"  # x alone, (x, y) pairs, or Points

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


def flatten_areas(geometries: Array) -> tuple[Flat, Strays | None]:
    """Polygons as the index takes them, and the lines and points of any collections among them.

    A polygon that is not finite becomes an empty row, and so matches nothing.
    """
    areas, strays = flatten(geometries), None
    if np.count_nonzero(areas.kinds != POLYGON):
        if (are_collections := areas.kinds == COLLECTION).any():
            geometries, strays = split_collections(geometries, are_collections)
            areas = flatten(geometries)
        require_polygons(geometries, areas.kinds)
    if not np.isfinite(areas.coords).all():
        broken = np.flatnonzero(~np.isfinite(areas.coords).all(axis=1))
        geometries = geometries.copy()
        geometries[areas.rows_of(broken)] = None
        areas = flatten(geometries)
    return areas, strays


def require_polygons(geometries: Array, kinds: Array) -> None:
    if (other := find_other_than_polygons(geometries, kinds)) is not None:
        found = geometries[other].geom_type
        raise TypeError(f"geometry {other} is a {found}; expected a Polygon or MultiPolygon")


def find_other_than_polygons(geometries: Array, kinds: Array) -> int | None:
    """The position of the first geometry that is neither polygonal, empty nor missing."""
    others = np.flatnonzero((kinds != POLYGON) & (kinds != MULTIPOLYGON) & (kinds != MISSING))
    others = others[~shapely.is_empty(geometries[others])]
    return int(others[0]) if len(others) else None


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


def as_xy(x: Coordinates, y: ArrayLike | None, threads: int | None = None) -> tuple[Array, Array]:
    """Float arrays of one shape, from x and y, or from points or pairs alone. NaN where masked."""
    if y is not None:
        xs, ys = _as_floats(x), _as_floats(y)
        if xs.shape != ys.shape:
            xs, ys = np.broadcast_arrays(xs, ys)
        return xs, ys
    given = (
        as_geometries(x)
        if isinstance(x, shapely.Geometry) or hasattr(x, "geometry")
        else np.asanyarray(x)
    )
    if given.dtype == object:
        if isinstance(given, np.ma.MaskedArray):
            given = np.where(given.mask, np.array(None), given.data)
        found = point_coordinates(given.ravel(), threads)
        if found is None:
            raise TypeError("without y, x must be Points or (x, y) pairs; got other geometries")
        return found[0].reshape(given.shape), found[1].reshape(given.shape)
    if given.size == 0 and given.ndim == 1:
        given = given.reshape(0, 2)
    if given.ndim == 0 or given.shape[-1] not in (2, 3):
        raise ValueError(f"without y, x must be Points or (x, y) pairs; got shape {given.shape}")
    return as_xy(given[..., 0], given[..., 1])


def _as_floats(given: Coordinates) -> Array:
    if isinstance(given, np.ma.MaskedArray):
        given = np.ma.filled(given.astype(float), np.nan)
    return np.asarray(given, float)


def raveled(array: Array) -> Array:
    """As the index takes coordinates."""
    return frozen(array.ravel())
