"""The option `to_crs`: features in another CRS, batch by batch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyproj
import shapely

from rasterpoly.core.flat import Flat
from rasterpoly.core.geometries import as_geometries
from rasterpoly.core.jit import Array
from rasterpoly.core.threads import ordered_map, thread_count
from rasterpoly.core.winding import wind_rings
from rasterpoly.export.batches import Batch, Features, FlatOrShapely, in_pieces
from rasterpoly.export.ends import with_matched_ends
from rasterpoly.export.placed import Placed, place
from rasterpoly.export.wkb import to_shapely
from rasterpoly.geodesy.crs import same_crs
from rasterpoly.geodesy.footprint import sheet_round
from rasterpoly.geodesy.maps import in_plain_degrees, metres_per_unit
from rasterpoly.geodesy.route import Route, route_between

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_SURROUNDINGS = 3e6  # metres: about as far as a regional map is of any use


def reprojected(features: Features, target: pyproj.CRS, threads: int | None) -> Features:
    crs, batches = features.crs, features.batches
    assert crs is not None
    if same_crs(crs, target):
        return replace(features, crs=target)
    route, threads = route_between(crs, target), thread_count(threads)
    if in_plain_degrees(crs) and route.centre is not None:
        batches = with_matched_ends(batches, route.centre)
    moved = ordered_map(
        lambda batch: Batch(batch.columns, _follow(route, batch.geometry)),
        in_pieces(batches),
        threads,
        ahead=threads,
    )
    if not isinstance(features.batches, Sequence):  # what is still to come may yet be cut in two
        kinds = features.geometry_kinds()
        if "Polygon" in kinds:
            kinds = sorted({*kinds, "MultiPolygon"})
        return replace(features, batches=moved, crs=target, kinds=kinds)
    pieces = list(moved)
    found = {kind for each in pieces for kind in Features(each, [], None).geometry_kinds()}
    return replace(
        features, batches=pieces, crs=target, kinds=sorted({*found, *(features.kinds or ())})
    )


def reprojected_frame(
    frame: "GeoDataFrame", target: pyproj.CRS | None, near: Array | None = None
) -> "GeoDataFrame":
    """A frame stays as it is if either CRS is missing.

    What is far from the box `near`, in the target, may have no place there and is cut off.
    """
    if frame.crs is None or target is None or same_crs(frame.crs, target):
        return frame
    sheet = None
    if near is not None and np.isfinite(near).all() and target.is_projected:
        margin = _SURROUNDINGS / metres_per_unit(target)
        sheet = sheet_round(target, (*near[:2] - margin, *near[2:] + margin))
    moved = _follow(route_between(frame.crs, target, sheet=sheet), as_geometries(frame))
    return frame.set_geometry(to_shapely(moved), crs=target)


def _follow(route: Route, geometries: FlatOrShapely) -> FlatOrShapely:
    placed = place(geometries, route.apply, "to_crs")
    if isinstance(geometries, Flat):
        wind_rings(placed.shapes)
    is_flat = placed.in_3d is None and placed.shapes.coords.shape[1] == 2
    return placed.shapes if is_flat else _as_shapely(placed)


def _as_shapely(placed: Placed) -> Array:
    geometries = to_shapely(placed.shapes)
    if placed.in_3d:
        geometries[placed.in_3d[0]] = to_shapely(placed.in_3d[1])
    for row, members in placed.collections:
        kept = [each for each in _as_shapely(members) if each is not None]
        geometries[row] = shapely.GeometryCollection(kept)
    return geometries
