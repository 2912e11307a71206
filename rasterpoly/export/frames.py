"""A GeoDataFrame as features to write, and features as a frame to draw."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame, GeoSeries

from rasterpoly.adapters.tables.columns import by_text_names, holds_geometries, named_columns
from rasterpoly.core.geometries import as_geometries
from rasterpoly.export.batches import Batch, Features


def checked_frame(frame: object) -> GeoDataFrame:
    if isinstance(frame, GeoSeries):
        return GeoDataFrame(geometry=frame)
    if not isinstance(frame, GeoDataFrame) or frame.active_geometry_name is None:
        raise TypeError(
            f"expected a GeoDataFrame with a geometry column; got {type(frame).__name__}"
        )
    return frame


def features_of(frame: GeoDataFrame) -> Features:
    frame = checked_frame(frame)
    return _features(frame, named_columns(frame))


def features_with_layout(frame: GeoDataFrame) -> Features:
    """Features with what pandas needs to make the same frame again: index, order and dtypes."""
    import pyarrow as pa

    from rasterpoly.adapters.tables.arrow_columns import arrow_type

    frame = checked_frame(frame)
    columns, index = by_text_names(frame), frame.index
    spatial = [name for name, column in columns.items() if holds_geometries(column)]
    table = pd.DataFrame(frame).set_axis(list(columns), axis=1)
    for name in spatial:
        table[name] = False  # a stand-in that Arrow knows
    keep_index = index.names != [None] or not index.equals(pd.RangeIndex(len(frame)))
    try:
        layout = pa.Schema.from_pandas(table, preserve_index=keep_index)
    except (pa.ArrowException, OverflowError):
        for name, column in table.reset_index(allow_duplicates=True).items():
            arrow_type(str(name), column)  # which names the column at fault
        raise
    described = layout.pandas_metadata
    for entry in described["columns"]:
        if entry["field_name"] in spatial:
            entry |= {"pandas_type": "bytes", "numpy_type": "object"}
    for level, name in enumerate(described["index_columns"]):
        columns[name] = pd.Series(index.get_level_values(level))
    layout = layout.with_metadata({"pandas": json.dumps(described)})
    return replace(_features(frame, columns), layout=layout)


def frame_of(features: Features) -> GeoDataFrame:
    """One frame of features whose batches have been kept."""
    import pyarrow as pa

    from rasterpoly.adapters.tables.arrow_columns import to_arrow, to_pandas
    from rasterpoly.export.wkb import to_shapely

    batches = [features.model.between(0, 0), *features.batches]
    tables = [
        pa.table({name: to_arrow(name, column) for name, column in batch.columns.items()})
        for batch in batches
    ]
    geometries = np.concatenate([to_shapely(batch.geometry) for batch in batches])
    table = to_pandas(pa.concat_tables(tables, promote_options="default"))
    return GeoDataFrame(table, geometry=geometries, crs=features.crs)


def _features(frame: GeoDataFrame, columns: dict[str, pd.Series]) -> Features:
    name = str(frame.active_geometry_name)
    geometry = columns.pop(name).array
    whole = Batch(columns, as_geometries(geometry))
    return Features(whole, [whole], geometry.crs, geometry_name=name)
