"""Columns as Arrow arrays, and back."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from rasterpoly.adapters.results.arrow import from_numbers, in_one_chunk
from rasterpoly.adapters.tables.columns import Column, exact_wkt, holds_geometries, is_series

if TYPE_CHECKING:
    import pandas as pd


def arrow_type(name: str, column: Column) -> pa.DataType:
    """The type that holds every value of the column. Further geometries are text."""
    if holds_geometries(column):
        return pa.large_string()
    if is_series(column):
        with _blaming(name):
            return pa.Schema.from_pandas(column.to_frame(name), preserve_index=False).field(0).type
    return to_arrow(name, column).type


def to_arrow(name: str, column: Column, kind: pa.DataType | None = None) -> pa.Array:
    """`kind` is from `arrow_type` of the model, so that all batches agree."""
    with _blaming(name):
        if holds_geometries(column):
            column = pa.array(exact_wkt(column.array), pa.large_string())
        elif isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
            column = from_numbers(column)
        elif not isinstance(column, pa.Array | pa.ChunkedArray):
            column = pa.array(column, kind, from_pandas=True)
        if isinstance(column, pa.ChunkedArray):
            column = in_one_chunk(column)
        return column if kind is None or column.type == kind else column.cast(kind)


def is_extension(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.BaseExtensionType)


def is_json(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.JsonType)


def plain_values(column: pa.Array) -> pa.Array:
    """For formats with few types: labels in place of codes, and periods or UUIDs as text."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if not is_extension(column.type):
        return column
    if is_json(column.type):
        return column.storage
    if column.type.extension_name.startswith("pandas."):
        texts = [str(each) for each in column.to_pandas()]
        return pa.array(texts, pa.large_string(), mask=np.asarray(column.is_null()))
    if column.type == pa.uuid():
        return pa.array([each and str(each) for each in column.to_pylist()], pa.large_string())
    return column.storage


def nested_values(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """A column of JSON as objects and lists. GDAL leaves other text in it without quotes."""

    def parsed(text: str | None) -> Any:
        with suppress(ValueError):
            return json.loads(text) if text and text[0] in "[{" else text
        return text

    return list(map(parsed, column.to_pylist()))


def to_pandas(table: pa.Table) -> "pd.DataFrame":
    """Integers and booleans stay so where some are missing, so long ids keep every digit."""
    import pandas as pd

    frame = table.to_pandas(use_threads=False)
    for name, column in zip(table.column_names, table.columns, strict=True):
        is_whole = pa.types.is_integer(column.type) or column.type == pa.bool_()
        if is_whole and column.null_count and name in frame:
            nullable = pd.array(np.empty(0, column.type.to_pandas_dtype())).dtype
            frame[name] = nullable.__from_arrow__(column)
        elif is_json(column.type):
            frame[name] = pd.Series(nested_values(column), frame.index, object)
    return frame


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OverflowError) as error:
        if isinstance(error, MemoryError):
            raise
        raise TypeError(f"column {name!r} holds mixed or unsupported values: {error}") from error
