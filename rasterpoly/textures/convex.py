"""Polygons as convex pieces, for physics engines."""

import math
from contextlib import suppress
from typing import Any

import pandas as pd
import shapely
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray

from rasterpoly.adapters.geometries import as_geometries, require_polygons
from rasterpoly.options import check_count
from rasterpoly.textures.shaping.convex import merge_triangles
from rasterpoly.textures.shaping.pieces import Ring
from rasterpoly.textures.shaping.triangles import sweep_triangles


def convex_parts(polygons: Any, *, max_vertices: int | None = 8) -> GeoDataFrame:
    """Split valid polygons into few strictly convex, anticlockwise pieces that tile them.

    Each piece has 3 to `max_vertices` vertices; None sets no limit. The result is indexed by the
    row that each piece came from, and keeps that row's other columns. Pieces use the
    polygon's own vertices, with a new one inside only where a piece would be too thin for Box2D.

    Examples
    --------
    >>> len(convex_parts(shapely.box(0, 0, 2, 2) - shapely.box(1, 1, 2, 2)))
    2
    """
    if max_vertices is not None:
        check_count("max_vertices", max_vertices, least=3)
    if not isinstance(polygons, GeoDataFrame):
        polygons = GeoDataFrame(
            geometry=polygons
            if isinstance(polygons, pd.Series)
            else as_geometries(polygons).ravel()
        )
    geometries = shapely.force_2d(as_geometries(polygons))
    require_polygons(geometries, shapely.get_type_id(geometries))
    rows: list[int] = []
    pieces: list[Any] = []
    for row, geometry in enumerate(geometries):
        if geometry is not None and not geometry.is_valid:
            raise ValueError(
                f"row {polygons.index[row]!r} is not valid: {shapely.is_valid_reason(geometry)}"
            )
        for part in shapely.get_parts(geometry):
            merged = merge_triangles(_triangles(part), max_vertices or math.inf)
            pieces += map(shapely.Polygon, merged)
            rows += [row] * len(merged)
    result = polygons.iloc[rows].copy()
    result[polygons.active_geometry_name] = GeometryArray(as_geometries(pieces), polygons.crs)
    return result


def _triangles(polygon: shapely.Polygon) -> list[Ring]:
    """GEOS's are quicker and better shaped, but it can fail where rings touch."""
    with suppress(shapely.errors.GEOSException):
        triangles = shapely.constrained_delaunay_triangles(polygon)
        if math.isclose(triangles.area, polygon.area):
            corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3].tolist()
            return [[(x, y) for x, y in each] for each in corners]
    return sweep_triangles([list(ring.coords) for ring in shapely.get_rings(polygon)])
