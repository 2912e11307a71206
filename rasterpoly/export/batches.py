"""Frames in pieces of bounded size, so that writing needs little memory."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries

from rasterpoly.adapters.geometries import as_geometries

_VERTICES = 2**17
_FEW_ROWS, _ROWS_AT_A_TIME = 2**10, 2**17
_BYTES_PER_VERTEX = 40  # as text, which is what a row's properties are weighed against
# GEOS writes the shortest digits that read back, but cuts them at this many decimals. Down to
# 0.0001, where it turns to exponents, 17 digits need 20; its own "full precision" is 16.
_WKT_DECIMALS = 20


def exact_wkt(geometries: Any) -> Any:
    """WKT that reads back as the same coordinates, for one geometry or an array."""
    return shapely.to_wkt(geometries, rounding_precision=_WKT_DECIMALS)


def checked_frame(frame: Any) -> GeoDataFrame:
    if isinstance(frame, GeoSeries):
        return GeoDataFrame(geometry=frame)
    if not isinstance(frame, GeoDataFrame) or frame.active_geometry_name is None:
        raise TypeError(
            f"expected a GeoDataFrame with a geometry column; got {type(frame).__name__}"
        )
    return frame


def attribute_columns(frame: GeoDataFrame) -> dict[str, pd.Series]:
    """The other columns by text names. As in GeoPandas, an index that means something is one."""
    table, index = pd.DataFrame(frame, copy=False), frame.index
    if any(index.names) or (len(index) and index.dtype.kind not in "iu"):
        table = table.reset_index(allow_duplicates=True)
    columns = dict(zip(text_names(table), (column for _, column in table.items()), strict=True))
    del columns[str(frame.active_geometry_name)]
    return columns


def attributes_of(frame: GeoDataFrame) -> pd.DataFrame:
    columns = {name: column.array for name, column in attribute_columns(frame).items()}
    return pd.DataFrame(columns, pd.RangeIndex(len(frame)), copy=False)


def text_names(table: pd.DataFrame) -> list[str]:
    names = [str(name) for name in table.columns.tolist()]
    if len(set(names)) < len(names):
        raise ValueError(f"two columns are named {max(names, key=names.count)!r}; rename one")
    return names


def in_batches(frames: Iterable[GeoDataFrame]) -> Iterator[GeoDataFrame]:
    """Slices of about equal weight. A row is never split, and an empty frame comes through."""
    for frame in frames:
        if (
            len(frame) <= _FEW_ROWS
            and shapely.get_num_coordinates(as_geometries(frame)).sum() <= _VERTICES
        ):
            yield frame
            continue
        row_weight = 1 + _property_bytes(frame) / _BYTES_PER_VERTEX
        for start in range(0, len(frame), _ROWS_AT_A_TIME):
            geometries = as_geometries(frame)[start : start + _ROWS_AT_A_TIME]
            weights = np.cumsum(shapely.get_num_coordinates(geometries) + row_weight)
            ends = np.searchsorted(weights, np.arange(_VERTICES, weights[-1], _VERTICES))
            for first, stop in pairwise(np.unique([0, *ends, len(geometries)])):
                yield frame.iloc[start + first : start + stop]


def _property_bytes(frame: GeoDataFrame) -> float:
    """About how long a row's properties are as text, from a sample."""
    total = 0.0
    for name, column in frame.items():
        total += len(str(name)) + 12
        if column.dtype == object or isinstance(column.dtype, pd.StringDtype):
            sample = column.array[:: len(frame) // 16 + 1]
            total += sum(len(str(value)) for value in sample) / len(sample)
    return total
