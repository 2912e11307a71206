"""A GeoDataFrame from ready columns. The only file that uses the internals of pandas or GeoPandas.

The usual constructor takes longer than vectorizing a small mask does. The quick way is tried once,
and used only if it gives the same frame, which it does not before pandas 3.
"""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray


def assemble(
    columns: Sequence[Any], names: pd.Index, index: pd.Index, geometry: Hashable
) -> GeoDataFrame:
    """`columns` are NumPy or pandas arrays, which are neither checked nor copied."""
    return _quickest_way()(columns, names, index, geometry)


@cache
def _quickest_way() -> Callable[..., GeoDataFrame]:
    columns = [np.arange(1), GeometryArray(np.array([None]))]
    trial = columns, pd.Index(["number", "shape"]), pd.RangeIndex(1), "shape"
    with suppress(Exception):  # whatever has changed, the documented way still works
        quick, documented = _from_blocks(*trial), _by_constructor(*trial)
        if quick.active_geometry_name == "shape" and quick.dtypes.equals(documented.dtypes):
            return _from_blocks
    return _by_constructor


def _from_blocks(
    columns: Sequence[Any], names: pd.Index, index: pd.Index, geometry: Hashable
) -> GeoDataFrame:
    from pandas.api.internals import create_dataframe_from_blocks

    blocks = [
        (column[None] if isinstance(column, np.ndarray) else column, np.array([position]))
        for position, column in enumerate(columns)
    ]
    frame = create_dataframe_from_blocks(blocks, index=index, columns=names.view())
    frame.__class__ = GeoDataFrame
    frame._geometry_column_name = geometry
    return frame


def _by_constructor(
    columns: Sequence[Any], names: pd.Index, index: pd.Index, geometry: Hashable
) -> GeoDataFrame:
    # By position, since names may repeat; with dtypes, or objects would be taken for text or times.
    series = [pd.Series(column, dtype=column.dtype, copy=False) for column in columns]
    table = pd.DataFrame(dict(enumerate(series)), copy=False)
    table.columns, table.index = names.view(), index
    return GeoDataFrame(table, geometry=geometry, copy=False)
