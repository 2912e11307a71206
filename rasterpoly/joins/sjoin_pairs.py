"""Which points meet which polygons, as pairs of positions."""

import numpy as np
import shapely

from rasterpoly.adapters.points.arrays import raveled
from rasterpoly.adapters.polygons.areas import find_other_than_polygons
from rasterpoly.core.geometries import point_coordinates
from rasterpoly.core.jit import Array
from rasterpoly.crossing.pairs import boxes_near_points
from rasterpoly.joins.points import PolygonIndex

# What each predicate asks of the point, when the points are on the left and when on the right.
_EITHER_WAY = {"intersects": "intersects", "touches": "touches"}
POINTS_LEFT = _EITHER_WAY | {"within": "within", "covered_by": "intersects"}
_POINTS_RIGHT = _EITHER_WAY | {
    "contains": "within",
    "contains_properly": "within",
    "covers": "intersects",
}
_FEW_POINTS_PER_POLYGON = 8  # below this, many polygons hold none, and need no indexing


def are_polygons(geometries: Array) -> bool:
    samples = geometries[:8], geometries  # the first few spare us a pass over many points
    return all(
        find_other_than_polygons(some, shapely.get_type_id(some)) is None for some in samples
    )


def match(
    left: Array, right: Array, predicate: str, right_index: PolygonIndex | None, threads: int | None
) -> Array | None:
    """The left and right positions of the matches, or None if this is not ours to answer."""
    for points, polygons, asks, index in (
        (left, right, POINTS_LEFT, right_index),
        (right, left, _POINTS_RIGHT, None),
    ):
        if (
            predicate in asks
            and (index is not None or are_polygons(polygons))
            and (xy := point_coordinates(points, threads))
        ):
            pairs = (
                query_once(polygons, *xy, asks[predicate], threads)
                if index is None
                else index.query(*xy, predicate=asks[predicate], threads=threads)
            )
            return pairs if asks is POINTS_LEFT else pairs[::-1]
    return None


def query_once(
    polygons: Array, xs: Array, ys: Array, predicate: str, threads: int | None = None
) -> Array:
    """`PolygonIndex.query`, from an index of only the polygons that these points need."""
    if len(xs) > _FEW_POINTS_PER_POLYGON * len(polygons):
        return PolygonIndex(polygons, expected_points=len(xs)).query(
            xs, ys, predicate=predicate, threads=threads
        )
    near = np.flatnonzero(boxes_near_points(shapely.bounds(polygons), raveled(xs), raveled(ys)))
    pairs = PolygonIndex(polygons[near], expected_points=len(xs)).query(
        xs, ys, predicate=predicate, threads=threads
    )
    pairs[1] = near[pairs[1]]
    return pairs
