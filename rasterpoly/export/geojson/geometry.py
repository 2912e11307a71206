"""Geometries as JSON: brought to longitude and latitude, then rounded and wound."""

from collections.abc import Callable

import numpy as np
import pyproj

from rasterpoly.core.flat import Flat
from rasterpoly.core.winding import wind_rings
from rasterpoly.export.geojson.coordinates import encode_shapes
from rasterpoly.export.geojson.rounding import SnapGrid, rounded
from rasterpoly.export.geojson.texts import Texts, from_list, replace_rows
from rasterpoly.export.placed import Placed
from rasterpoly.geodesy.maps import WGS84
from rasterpoly.geodesy.route import route_between


def mover_from(crs: pyproj.CRS | None) -> Callable[[Flat], Flat]:
    """To WGS 84 and metres upwards, or with no CRS to a copy. Winding may change the result."""
    if crs is None:
        return lambda shapes: shapes._replace(coords=shapes.coords.copy())
    try:
        route = route_between(crs, WGS84)
    except ValueError as error:
        raise ValueError(f"{error}; or keep it with rfc7946=False") from error
    metres = 1.0
    for axis in crs.axis_info[2:]:
        metres = axis.unit_conversion_factor * (-1 if axis.direction == "down" else 1)

    def move(shapes: Flat) -> Flat:
        shapes = route.apply(shapes)
        shapes.coords[:, 2:] *= metres
        return shapes

    return move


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
