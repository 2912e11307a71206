"""Polygons as convex pieces, for physics engines."""

import math
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import shapely
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray

from rasterpoly.adapters.polygons.areas import require_polygons
from rasterpoly.adapters.polygons.reader import PolygonSource, read_polygons
from rasterpoly.core.checks import check_count
from rasterpoly.core.flat import Flat, offsets_of, polygons_from
from rasterpoly.core.geometries import as_geometries, flatten, polygons_of
from rasterpoly.core.jit import Array
from rasterpoly.core.signatures import public
from rasterpoly.textures.shaping.convex import merge_triangles
from rasterpoly.textures.shaping.pieces import Ring
from rasterpoly.textures.shaping.triangles import sweep_triangles


@public()
def convex_parts(
    polygons: PolygonSource, *, max_vertices: int | None = 8, layer: str | None = None
) -> GeoDataFrame:
    """Split valid polygons into few strictly convex, anticlockwise pieces that tile them.

    The result is indexed by the row that each piece came from, and keeps that row's other columns.
    Pieces use the polygon's own vertices, with a new one inside only where a piece would be too
    thin for Box2D.

    Parameters
    ----------
    polygons
        Shapely polygons, GeoJSON mappings, a frame, an Arrow table or a vector file.
    max_vertices
        The most that a piece may have, from 3 up; None sets no limit.
    layer
        The layer to read, where the polygons' file has several.

    Examples
    --------
    >>> len(convex_parts(shapely.box(0, 0, 2, 2) - shapely.box(1, 1, 2, 2)))
    2
    """
    if max_vertices is not None:
        check_count("max_vertices", max_vertices, least=3)
    frame = read_polygons(polygons, layer)
    geometries = shapely.force_2d(as_geometries(frame))
    require_polygons(geometries, shapely.get_type_id(geometries))
    for row, geometry in enumerate(geometries):
        if geometry is not None and not geometry.is_valid:
            raise ValueError(
                f"row {frame.index[row]!r} is not valid: {shapely.is_valid_reason(geometry)}"
            )
    pieces, rows = convex_pieces(geometries, max_vertices)
    result = frame.iloc[rows].copy()
    result[frame.active_geometry_name] = GeometryArray(polygons_of(pieces), frame.crs)
    return result


def convex_pieces(geometries: Iterable[shapely.Geometry], most: int | None) -> tuple[Flat, Array]:
    """The pieces of valid polygons, and the position of the one that each came from."""
    rows: list[int] = []
    rings: list[Ring] = []
    for row, geometry in enumerate(geometries):
        for part in shapely.get_parts(geometry):
            merged = merge_triangles(_triangles(part), most or math.inf)
            rings += [piece + piece[:1] for piece in merged]
            rows += [row] * len(merged)
    coords = np.array([point for ring in rings for point in ring], float).reshape(-1, 2)
    offsets = offsets_of(np.array([len(ring) for ring in rings], np.int64))
    return polygons_from(np.arange(len(rings) + 1), offsets, coords), np.array(rows, np.intp)


def _triangles(polygon: shapely.Polygon) -> list[Ring]:
    """GEOS's are quicker and better shaped, but it can fail where rings touch."""
    with suppress(shapely.errors.GEOSException):
        triangles = shapely.constrained_delaunay_triangles(polygon)
        if math.isclose(triangles.area, polygon.area):
            corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3].tolist()
            return [[(x, y) for x, y in each] for each in corners]
    return sweep_triangles(flatten(np.array([polygon])))
