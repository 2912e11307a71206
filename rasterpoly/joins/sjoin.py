"""The spatial join."""

import sys
from typing import Any

import geopandas
import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from rasterpoly.adapters.crs_checks import require_same_crs
from rasterpoly.adapters.geometries import (
    as_geometries,
    find_other_than_polygons,
    flat,
    point_coordinates,
)
from rasterpoly.crossing.pairs import arrange_pairs, boxes_near_points
from rasterpoly.jit import Array
from rasterpoly.joins.joined import Side, join_frames
from rasterpoly.joins.points import PolygonIndex
from rasterpoly.options import check_choice
from rasterpoly.threads import thread_count

# What each predicate asks of the point, when the points are on the left and when on the right.
_EITHER_WAY = {"intersects": "intersects", "touches": "touches"}
POINTS_LEFT = _EITHER_WAY | {"within": "within", "covered_by": "intersects"}
_POINTS_RIGHT = _EITHER_WAY | {
    "contains": "within",
    "contains_properly": "within",
    "covers": "intersects",
}
_FEW_POINTS_PER_POLYGON = 8  # below this, many polygons hold none, and need no indexing


def sjoin(
    left_df: Any,
    right_df: GeoDataFrame,
    how: str = "inner",
    predicate: str = "intersects",
    lsuffix: str = "left",
    rsuffix: str = "right",
    distance: Any = None,
    on_attribute: Any = None,
    *,
    threads: int | None = None,
) -> Any:
    """`geopandas.sjoin`, with points against polygons, either way round, run on our own index.

    Other pairings and predicates go to GeoPandas. A row's matches come in the other frame's order.
    Frames in different CRSs are an error. `left_df` may be a dask-geopandas frame of points; the
    result is then lazy. `threads` is by default one for each core, and on Dask one for each task.

    Examples
    --------
    >>> points = GeoDataFrame(geometry=shapely.points([1, 5], [1, 5]))
    >>> zones = GeoDataFrame({"name": ["a"]}, geometry=[shapely.box(0, 0, 2, 2)])
    >>> sjoin(points, zones)
          geometry  index_right name
    0  POINT (1 1)            0    a
    """
    check_choice("how", how, ("inner", "left", "right"))
    if threads is not None:
        thread_count(threads)  # a bad count is refused even where GeoPandas or Dask does the work
    arguments = how, predicate, lsuffix, rsuffix, distance, on_attribute
    if isinstance(left_df, getattr(sys.modules.get("dask_geopandas"), "GeoDataFrame", ())):
        from rasterpoly.joins.partitions import sjoin_partitions

        return sjoin_partitions(left_df, right_df, *arguments, threads=threads)
    return join_with_index(left_df, right_df, None, *arguments, threads=threads)


def join_with_index(
    left: GeoDataFrame,
    right: GeoDataFrame,
    right_index: PolygonIndex | None,
    how: str,
    predicate: str,
    lsuffix: str,
    rsuffix: str,
    distance: Any,
    on_attribute: Any,
    threads: int | None = None,
) -> GeoDataFrame:
    """`sjoin`, using the index of the right frame's polygons if there is one already."""
    check_frames(left, right)
    names = on_attribute if isinstance(on_attribute, list | tuple) else [on_attribute]
    shared = [] if on_attribute is None else list(names)
    for name in shared:
        if any(name not in frame or name == frame.active_geometry_name for frame in (left, right)):
            raise ValueError(
                f"on_attribute {name!r} must be a column of both frames, and not their geometry"
            )
    pairs = None
    if distance is None and left.columns.nlevels == right.columns.nlevels == 1:
        pairs = _match(as_geometries(left), as_geometries(right), predicate, right_index, threads)
    if pairs is None:
        return geopandas.sjoin(
            left, right, how, predicate, lsuffix, rsuffix, distance, on_attribute
        )

    joined = frame_of_pairs(left, right, pairs, how, lsuffix, rsuffix, shared, threads)
    are_plain = type(left) is GeoDataFrame and type(right) is GeoDataFrame
    if are_plain and (left.crs is None) == (right.crs is None) and joined.columns.is_unique:
        return joined
    # A join of no rows gives GeoPandas' own warnings, and the class and metadata that it would.
    model = geopandas.sjoin(
        left.iloc[:0], right.iloc[:0], how, predicate, lsuffix, rsuffix, distance, on_attribute
    )
    return joined if are_plain else type(model)(joined).__finalize__(model)


def frame_of_pairs(
    left: GeoDataFrame,
    right: GeoDataFrame,
    pairs: Array,
    how: str,
    lsuffix: str,
    rsuffix: str,
    shared: list[Any],
    threads: int | None = None,
) -> GeoDataFrame:
    left_rows, right_rows = pairs
    for name in shared:
        same = _are_equal(left[name].values.take(left_rows), right[name].values.take(right_rows))
        left_rows, right_rows = left_rows[same], right_rows[same]
    if how == "right":
        right_rows, left_rows = arrange_pairs(right_rows, left_rows, len(right), True)
    elif how == "left" or (left_rows[1:] < left_rows[:-1]).any():
        left_rows, right_rows = arrange_pairs(left_rows, right_rows, len(left), how == "left")
    return join_frames(
        Side(left, left_rows, lsuffix),
        Side(right, right_rows, rsuffix),
        how == "right",
        shared,
        threads,
    )


def _are_equal(left: Any, right: Any) -> Array:
    """Compare two columns' values as GeoPandas does: None equals None, and NaN and NA nothing."""
    are_objects = all(
        isinstance(side, np.ndarray) and side.dtype == object for side in (left, right)
    )
    same = np.equal(left, right, dtype=object) if are_objects else left == right
    return pd.array(same, "boolean").to_numpy(bool, na_value=False)


def check_frames(left: Any, right: Any) -> None:
    for name, frame in (("left_df", left), ("right_df", right)):
        if not isinstance(frame, GeoDataFrame):
            raise ValueError(f"{name} must be a GeoDataFrame; got {type(frame).__name__}")
    require_same_crs(left.crs, right.crs, ("the left frame is", "the right"))


def are_polygons(geometries: Array) -> bool:
    samples = geometries[:8], geometries  # the first few spare us a pass over many points
    return all(
        find_other_than_polygons(some, shapely.get_type_id(some)) is None for some in samples
    )


def _match(
    left: Array, right: Array, predicate: str, right_index: PolygonIndex | None, threads: int | None
) -> Any:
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
    near = np.flatnonzero(boxes_near_points(shapely.bounds(polygons), flat(xs), flat(ys)))
    pairs = PolygonIndex(polygons[near], expected_points=len(xs)).query(
        xs, ys, predicate=predicate, threads=threads
    )
    pairs[1] = near[pairs[1]]
    return pairs
