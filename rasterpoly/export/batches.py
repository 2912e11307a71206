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
_ROWS_AT_A_TIME = 2**17
_BYTES_PER_VERTEX = 40  # as text, which is what a row's properties are weighed against


def checked_frame(frame: Any) -> GeoDataFrame:
    if isinstance(frame, GeoSeries):
        return GeoDataFrame(geometry=frame)
    if not isinstance(frame, GeoDataFrame) or frame.active_geometry_name is None:
        raise TypeError(
            f"expected a GeoDataFrame with a geometry column; got {type(frame).__name__}"
        )
    return frame


def attributes_of(frame: GeoDataFrame) -> pd.DataFrame:
    """The other columns under text names. As in GeoPandas, an index that means something is one."""
    table = pd.DataFrame(frame.drop(columns=frame.active_geometry_name))
    if table.index.names != [None] or table.index.dtype.kind not in "iu":
        table = (
            table.reset_index(allow_duplicates=True)
            if len(table) or any(table.index.names)
            else table
        )
    return with_text_names(table)


def with_text_names(table: pd.DataFrame) -> pd.DataFrame:
    names = pd.Index([str(name) for name in table.columns], dtype=str)
    if not names.is_unique:
        raise ValueError(f"two columns are named {names[names.duplicated()][0]!r}; rename one")
    return table.set_axis(names, axis=1)


def in_batches(frames: Iterable[GeoDataFrame]) -> Iterator[GeoDataFrame]:
    """Slices of about equal weight. A row is never split, and an empty frame comes through."""
    for frame in frames:
        if len(frame) == 0:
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
