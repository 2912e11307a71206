"""A column's values as JSON."""

from datetime import date, time, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson
import shapely

from rasterpoly.adapters.tables.columns import Column, exact_wkt, is_series
from rasterpoly.core.jit import Array
from rasterpoly.export.geojson.texts import Texts, split_array

if TYPE_CHECKING:
    import pandas as pd

_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATETIME


def column_texts(name: str, column: Column) -> Texts:
    """NaN, ±infinity, NaT and NA become null; dates and durations become ISO 8601 text."""
    if _is_plain_arrow(column):
        column = np.asarray(column)
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype) and (kind := dtype.kind) in "biuf":
        # As float32, 0.1 would be written "0.1", which reads back as a different number.
        numbers = np.ascontiguousarray(
            column, {"b": bool, "i": np.int64, "u": np.uint64, "f": float}[kind]
        )
        return split_array(orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY), len(column))
    if is_series(column):
        values = _as_objects(column)
    else:
        values = column.tolist() if isinstance(column, np.ndarray) else _from_arrow(name, column)
    try:
        return split_array(orjson.dumps(values, _plain, _OPTIONS), len(column))
    except orjson.JSONEncodeError as error:
        raise TypeError(
            f"column {name!r} cannot be written as JSON: {error.__cause__ or error}"
        ) from error


def _is_plain_arrow(column: Column) -> bool:
    """Whether it is Arrow's, with numbers and none missing."""
    kind = str(getattr(column, "type", "")) if not hasattr(column, "dtype") else ""
    has_nulls = getattr(column, "null_count", 1)
    return kind.startswith(("int", "uint", "float", "double")) and not has_nulls


def _from_arrow(name: str, column: Column) -> list[Any]:
    from rasterpoly.adapters.tables.arrow_columns import (
        is_json,
        nested_values,
        plain_values,
        to_arrow,
    )

    whole = to_arrow(name, column)
    return nested_values(whole) if is_json(whole.type) else list(plain_values(whole).to_pylist())


def _as_objects(column: "pd.Series") -> list[Any]:
    import pandas as pd

    is_time = isinstance(column.dtype, np.dtype | pd.DatetimeTZDtype) and column.dtype.kind == "M"
    values = _iso_times(column) if is_time else column.array.astype(object, copy=False)
    return list(np.where(column.isna(), np.array(None), np.asarray(values, object)).tolist())


def _iso_times(column: "pd.Series") -> Array:
    zoned = column.dt.tz is not None
    times = (column.dt.tz_convert(None) if zoned else column).to_numpy()
    known = times[~np.isnat(times)]
    unit: Any = next(
        unit for unit in ("s", "ms", "us", "ns") if (known.astype(f"M8[{unit}]") == known).all()
    )
    return np.datetime_as_string(times, unit, "UTC" if zoned else "naive")


def _plain(value: Any) -> Any:
    import pandas as pd

    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return pd.Timestamp(value) if value.dtype.kind == "M" else pd.Timedelta(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return pd.Timedelta(value).isoformat()
    if isinstance(value, Decimal):
        return orjson.Fragment(str(value)) if value.is_finite() else None
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, shapely.Geometry):
        return exact_wkt(value)
    if isinstance(value, pd.Period | pd.Interval):
        return str(value)
    raise TypeError(f"it holds a {type(value).__name__}")
