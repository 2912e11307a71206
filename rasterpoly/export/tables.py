"""Batches as Arrow columns, for every format but GeoJSON."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import pyarrow as pa

from rasterpoly.adapters.arrow import from_numbers, in_one_chunk
from rasterpoly.export.batches import (
    Batch,
    Column,
    Features,
    exact_wkt,
    holds_geometries,
    in_pieces,
    is_series,
)
from rasterpoly.threads import ordered_map, thread_count

Result = TypeVar("Result")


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


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OverflowError) as error:
        if isinstance(error, MemoryError):
            raise
        raise TypeError(f"column {name!r} holds mixed or unsupported values: {error}") from error


def converted(
    features: Features, convert: Callable[[Batch], Result], threads: int | None
) -> Iterator[Result]:
    """`convert` on each piece of the features, a step ahead of the writer."""
    return ordered_map(convert, in_pieces(features.batches), min(thread_count(threads), 2), ahead=2)


def unused_name(name: str, taken: list[str]) -> str:
    """For a column of our own. Case is ignored, as SQLite and DuckDB ignore it."""
    return unused_name(f"{name}_", taken) if name in map(str.lower, taken) else name
