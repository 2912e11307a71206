"""The spatial join of a dask-geopandas frame. Imported only once such a frame is given."""

from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any

import dask
import numpy as np
from dask.dataframe.utils import make_meta
from geopandas import GeoDataFrame

from rasterpoly.core.geometries import as_geometries
from rasterpoly.joins.points import PolygonIndex
from rasterpoly.joins.sjoin_frames import join_with_index
from rasterpoly.joins.sjoin_pairs import POINTS_LEFT, are_polygons

if TYPE_CHECKING:
    import dask_geopandas


def sjoin_partitions(
    left: "dask_geopandas.GeoDataFrame",
    right: GeoDataFrame,
    how: str,
    predicate: str,
    *more: Any,
    threads: int | None = None,
) -> "dask_geopandas.GeoDataFrame":
    """Join each partition to `right`, whose index is built by one task and shared."""
    if how == "right":
        raise ValueError(
            'how="right" needs all the points at once; compute them first, or use "inner" or "left"'
        )
    no_points = make_meta(left)
    meta = join_with_index(no_points, right, None, how, predicate, *more)
    polygons, index = dask.delayed(right, traverse=False), None
    if predicate in POINTS_LEFT and are_polygons(as_geometries(right)):
        index = dask.delayed(PolygonIndex)(polygons)
    # Unmatched rows need types with a missing value, and all partitions must have the same types.
    widened = {
        name: "boolean" if dtype.kind == "b" else "float64"
        for name, dtype in meta.dtypes.iloc[no_points.shape[1] :].items()
        if how == "left" and isinstance(dtype, np.dtype) and dtype.kind in "biu"
    }
    # Dask already runs a task on each core. Its `from_delayed` would turn objects into text.
    join = partial(_join_partition, (how, predicate, *more, threads or 1), widened)
    return left.map_partitions(
        join, polygons, index, meta=meta.astype(widened), enforce_metadata=False
    )


def _join_partition(
    arguments: tuple[Any, ...],
    widened: dict[Hashable, str],
    points: GeoDataFrame,
    polygons: GeoDataFrame,
    index: PolygonIndex | None,
) -> GeoDataFrame:
    joined = join_with_index(points, polygons, index, *arguments)
    return joined.astype(widened) if widened else joined
