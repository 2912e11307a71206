"""The option `to_crs`: features in another CRS, batch by batch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyproj
import shapely

from rasterpoly.core import flat
from rasterpoly.core.flat import Flat
from rasterpoly.core.geometries import flatten
from rasterpoly.core.jit import Array
from rasterpoly.core.threads import ordered_map, thread_count
from rasterpoly.core.winding import wind_rings
from rasterpoly.export.batches import Batch, Features, FlatOrShapely, in_pieces
from rasterpoly.export.ends import with_matched_ends
from rasterpoly.export.wkb import to_shapely
from rasterpoly.geodesy.crs import is_in_degrees
from rasterpoly.geodesy.lonlat import (
    WGS84,
    Projection,
    in_plain_degrees,
    projection_from,
    transformer_between,
)
from rasterpoly.geodesy.planes import ToPlane

Route = list[Projection | ToPlane]


def reprojected(features: Features, target: pyproj.CRS, threads: int | None) -> Features:
    crs, batches = features.crs, features.batches
    assert crs is not None
    if crs.equals(target, ignore_axis_order=True):
        return replace(features, crs=target)
    route, threads = _route(crs, target), thread_count(threads)
    if in_plain_degrees(crs) and isinstance(route[0], Projection):
        batches = with_matched_ends(batches)
    moved = ordered_map(
        lambda batch: Batch(batch.columns, _follow(route, batch.geometry)),
        in_pieces(batches),
        threads,
        ahead=threads,
    )
    if not isinstance(features.batches, Sequence):  # what is still to come may yet be cut in two
        kinds = features.geometry_kinds()
        kinds = sorted({*kinds, *["MultiPolygon"] * ("Polygon" in kinds)})
        return replace(features, batches=moved, crs=target, kinds=kinds)
    pieces = list(moved)
    found = {kind for each in pieces for kind in Features(each, [], None).geometry_kinds()}
    return replace(
        features, batches=pieces, crs=target, kinds=sorted({*found, *(features.kinds or ())})
    )


def _route(crs: pyproj.CRS, target: pyproj.CRS) -> Route:
    """It depends on the two CRSs alone, so that all rows agree."""
    if crs.is_geocentric or target.is_geocentric:
        raise ValueError("to_crs= takes no geocentric CRS; use GeoPandas' to_crs")
    try:
        transformer_between(crs, target)
    except pyproj.exceptions.ProjError as error:
        raise ValueError(f"cannot reproject from {crs.name} to {target.name}") from error
    if in_plain_degrees(target) and is_in_degrees(target):
        return [replace(projection_from(crs, target), metres_per_height=1.0)]
    try:
        to_degrees = replace(projection_from(crs), metres_per_height=1.0)
        sides = transformer_between(pyproj.CRS(WGS84), target).transform([-180, 180], [10, 10])[0]
    except (ValueError, pyproj.exceptions.ProjError):  # on another planet
        return [ToPlane(crs, target)]
    ends_at_antimeridian = np.isfinite(sides).all() and abs(sides[1] - sides[0]) > 1
    if to_degrees.rim is not None or ends_at_antimeridian:  # only in degrees can those be cut
        return [to_degrees, ToPlane(pyproj.CRS(WGS84), target)]
    return [ToPlane(crs, target)]


def _follow(route: Route, geometries: FlatOrShapely) -> FlatOrShapely:
    if isinstance(geometries, Flat):
        shapes = _follow_flat(route, geometries)
        wind_rings(shapes)
        return shapes
    if shapely.has_m(geometries).any():
        raise ValueError("to_crs would lose the M values; use GeoPandas' to_crs")
    nested, in_3d = shapely.get_type_id(geometries) == flat.COLLECTION, shapely.has_z(geometries)
    if not nested.any() and not in_3d.any():
        return _follow_flat(route, flatten(geometries))
    moved: Array = geometries.copy()
    for has_z in (False, True):
        rows = np.flatnonzero(~nested & (in_3d == has_z))
        moved[rows] = to_shapely(_follow_flat(route, flatten(geometries[rows], has_z)))
    for row in np.flatnonzero(nested):
        members = to_shapely(_follow(route, shapely.get_parts(geometries[row])))
        moved[row] = shapely.GeometryCollection([each for each in members if each is not None])
    return moved


def _follow_flat(route: Route, shapes: Flat) -> Flat:
    if not np.isfinite(shapes.coords).all():
        raise ValueError("a geometry has NaN or infinite coordinates, which cannot be reprojected")
    for step in route:
        shapes = step.apply(shapes)
    return shapes
