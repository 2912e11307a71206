"""The spatial join of a dask-geopandas frame. Imported only once such a frame is given."""

from typing import Any

import dask
import dask.dataframe
import numpy as np
from dask.dataframe.utils import make_meta
from geopandas import GeoDataFrame

from rasterpoly.adapters.geometries import as_geometries
from rasterpoly.api.joins import POINTS_LEFT, are_polygons, join_with_index
from rasterpoly.api.points import PolygonIndex


def sjoin_partitions(
    left: Any, right: GeoDataFrame, how: str, predicate: str, *more: Any, threads: int | None = None
) -> Any:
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
    # Dask already runs a task on each core.
    parts = [
        dask.delayed(join_with_index)(part, polygons, index, how, predicate, *more, threads or 1)
        for part in left.to_delayed()
    ]
    if how == "left":  # unmatched rows turn integers into floats, so every partition's must be
        joined = meta.iloc[:, no_points.shape[1] :]
        widened = {
            name: float if dtype.kind != "b" else object
            for name, dtype in joined.dtypes.items()
            if isinstance(dtype, np.dtype) and dtype.kind in "biu"
        }
        meta, parts = meta.astype(widened), [part.astype(widened) for part in parts]
    return dask.dataframe.from_delayed(parts, meta=meta, verify_meta=False)
