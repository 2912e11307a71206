"""The spatial join of two frames in memory, with GeoPandas' checks, warnings and classes."""

from collections.abc import Callable, Hashable

import geopandas
from geopandas import GeoDataFrame
from numpy.typing import ArrayLike

from rasterpoly.core.geometries import (
    as_geometries,
)
from rasterpoly.geodesy.crs import require_same_crs
from rasterpoly.joins.points import PolygonIndex
from rasterpoly.joins.sjoin_pairs import match
from rasterpoly.joins.sjoin_rows import frame_of_pairs


def join_with_index(
    left: GeoDataFrame,
    right: GeoDataFrame,
    right_index: PolygonIndex | None,
    how: str,
    predicate: str,
    lsuffix: str,
    rsuffix: str,
    distance: ArrayLike | None,
    on_attribute: Hashable | list[Hashable],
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
        pairs = match(as_geometries(left), as_geometries(right), predicate, right_index, threads)

    def by_geopandas(left: GeoDataFrame, right: GeoDataFrame) -> GeoDataFrame:
        return geopandas.sjoin(
            left, right, how, predicate, lsuffix, rsuffix, distance, on_attribute
        )

    if pairs is None:
        return by_geopandas(left, right)
    joined = frame_of_pairs(left, right, pairs, how, lsuffix, rsuffix, shared, threads)
    return like_geopandas(joined, left, right, by_geopandas)


def like_geopandas(
    joined: GeoDataFrame,
    left: GeoDataFrame,
    right: GeoDataFrame,
    by_geopandas: Callable[[GeoDataFrame, GeoDataFrame], GeoDataFrame],
    warns: bool = False,
) -> GeoDataFrame:
    """A join of no rows gives GeoPandas' own warnings, and the class and metadata that it would."""
    are_plain = type(left) is GeoDataFrame and type(right) is GeoDataFrame
    warns = warns or (left.crs is None) != (right.crs is None) or not joined.columns.is_unique
    if are_plain and not warns:
        return joined
    model = by_geopandas(left.iloc[:0], right.iloc[:0])
    return joined if are_plain else type(model)(joined).__finalize__(model)


def check_frames(left: GeoDataFrame, right: GeoDataFrame) -> None:
    for name, frame in (("left_df", left), ("right_df", right)):
        if not isinstance(frame, GeoDataFrame):
            raise ValueError(f"{name} must be a GeoDataFrame; got {type(frame).__name__}")
    require_same_crs(left.crs, right.crs, ("the left frame is", "the right"))
