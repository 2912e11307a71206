"""Geometries as JSON: flattened and brought to longitude and latitude, then rounded and wound."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from rasterpoly.core import flat as kinds
from rasterpoly.core.flat import Flat
from rasterpoly.core.geometries import flatten
from rasterpoly.core.jit import Array
from rasterpoly.core.winding import wind_rings
from rasterpoly.export.batches import FlatOrShapely
from rasterpoly.export.geojson.coordinates import encode_shapes
from rasterpoly.export.geojson.rounding import SnapGrid, rounded
from rasterpoly.export.geojson.texts import Texts, from_list, replace_rows
from rasterpoly.geodesy.lonlat import Projection


class Placed(NamedTuple):
    """Geometries in their final CRS. Those that do not fit one flat array are set aside."""

    shapes: Flat
    in_3d: tuple[Array, Flat] | None = None  # which rows, and their shapes
    collections: tuple[tuple[int, "Placed"], ...] = ()  # each one's row and members

    def all_shapes(self) -> Iterator[Flat]:
        yield self.shapes
        if self.in_3d:
            yield self.in_3d[1]
        for _, members in self.collections:
            yield from members.all_shapes()


def place(geometries: FlatOrShapely, projection: Projection | None) -> Placed:
    """The result has coordinates of its own, so winding may change them."""

    def projected(shapes: Flat) -> Flat:
        if not np.isfinite(shapes.coords).all():
            raise ValueError("a geometry has NaN or infinite coordinates, which JSON cannot hold")
        if projection:
            return projection.apply(shapes)
        return shapes._replace(coords=shapes.coords.copy())

    def shapes_of(geometries: Array, in_3d: bool) -> Flat:
        return projected(flatten(geometries, in_3d))

    if isinstance(geometries, Flat):
        return Placed(projected(geometries))
    has_z = shapely.get_coordinate_dimension(geometries) > 2
    if has_z.any() and shapely.has_m(geometries).any():
        raise ValueError("GeoJSON cannot hold M values; drop them first")
    nested = shapely.get_type_id(geometries) == kinds.COLLECTION
    in_3d = has_z & ~nested
    if in_3d.all() or not (nested | in_3d).any():
        return Placed(shapes_of(geometries, bool(in_3d.any())))
    return Placed(
        shapes_of(np.where(nested | in_3d, np.array(None), geometries), False),
        (in_3d, shapes_of(geometries[in_3d], True)),
        tuple(
            (row, place(shapely.get_parts(geometries[row]), projection))
            for row in np.flatnonzero(nested).tolist()
        ),
    )


def geometry_texts(placed: Placed, grid: SnapGrid | None, right_handed: bool) -> Texts:
    def texts_of(shapes: Flat) -> Texts:
        if grid is not None:
            shapes = rounded(shapes, grid)
        if right_handed:
            wind_rings(shapes)
        return encode_shapes(shapes)

    texts = texts_of(placed.shapes)
    if placed.in_3d:
        texts = replace_rows(texts, placed.in_3d[0], texts_of(placed.in_3d[1]))
    if placed.collections:
        rows, members = zip(*placed.collections, strict=True)
        listed = [_collection(geometry_texts(each, grid, right_handed)) for each in members]
        texts = replace_rows(texts, np.array(rows), from_list(listed))
    return texts


def _collection(members: Texts) -> bytes:
    texts = map(members.text, range(len(members.starts)))
    listed = b",".join(text for text in texts if text != b"null")  # one may be off the globe
    return b'{"type":"GeometryCollection","geometries":[%s]}' % listed
