"""The rows that `join` returns: those of `sjoin`, with no name refused and no integer rounded."""

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from rasterpoly.core.jit import Array
from rasterpoly.core.names import free_name
from rasterpoly.joins.joined import frame_of_pairs

_SHAPEFILE_NAME = 10  # characters


def joined_rows(
    points: GeoDataFrame,
    polygons: GeoDataFrame,
    pairs: Array,
    how: str,
    for_shapefile: bool,
    threads: int | None,
    distances: Array | None = None,
) -> GeoDataFrame:
    """The leading side gives the geometry and the index; the other's index becomes a column.

    `distances` are the pairs', and so the same for all of one point's.
    """
    left, left_labels = _for_joining(points, how == "right")
    right, right_labels = _for_joining(polygons, how == "left")
    if how == "right":
        lead, other, name = right, left, "index_left"
        lead_labels, other_labels = right_labels, left_labels
    else:
        lead, other, name = left, right, "index_right"
        lead_labels, other_labels = left_labels, right_labels
    # The output of an earlier join has the name already.
    name = free_name(name[:_SHAPEFILE_NAME] if for_shapefile else name, left, right)
    lead.index.name, other.index.name = object(), name  # the first can clash with nothing
    rows = frame_of_pairs(left, right, pairs, how, "left", "right", [], threads)
    positions = rows[name].fillna(-1).to_numpy("int64")
    rows[name] = pd.Series(other_labels).convert_dtypes().array.take(positions, allow_fill=True)
    if distances is not None:
        by_point = np.full(len(points) + 1, np.nan)  # the last is for a polygon with no point
        by_point[pairs[0]] = distances
        rows[free_name("distance", rows)] = by_point[positions if how == "right" else rows.index]
    rows.index = lead_labels.take(rows.index)
    return rows


def _for_joining(frame: GeoDataFrame, may_be_missing: bool) -> tuple[GeoDataFrame, pd.Index]:
    """A copy indexed by position, and its rows' labels. A named index becomes columns."""
    is_unnamed = frame.index.names == [None]
    labels = frame.index if is_unnamed else pd.RangeIndex(len(frame))
    frame = frame.reset_index(drop=is_unnamed)
    if may_be_missing:  # plain integers and booleans would turn into floats and objects
        for name, dtype in frame.dtypes.items():
            if dtype.kind in "biu":
                frame[name] = frame[name].convert_dtypes()
    return frame, labels
