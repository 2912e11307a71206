"""What every format is written from: batches of rows, from a frame or from the pipeline.

Nothing here imports pandas or Arrow, so a job that has no use for them never waits for them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pyproj
import shapely

from rasterpoly.adapters.tables.columns import Column, holds_geometries
from rasterpoly.core import flat
from rasterpoly.core.flat import Flat
from rasterpoly.core.geometries import kinds_in
from rasterpoly.core.jit import Array

if TYPE_CHECKING:
    import pyarrow as pa

# A frame's geometries stay Shapely's, since the flat form has no collections, M values or mixed Z.
FlatOrShapely: TypeAlias = Flat | Array

_VERTICES = 2**17
_FEW_ROWS, _ROWS_AT_A_TIME = 2**10, 2**17
_BYTES_PER_VERTEX = 40  # as text, which is what a row's properties are weighed against


@dataclass(frozen=True)
class Batch:
    columns: dict[str, Column]
    geometry: FlatOrShapely

    def __len__(self) -> int:
        return len(self.geometry.kinds if isinstance(self.geometry, Flat) else self.geometry)

    def between(self, start: int, stop: int) -> "Batch":
        """A run of rows, which shares this batch's memory."""
        columns = {
            name: getattr(column, "iloc", column)[start:stop]
            for name, column in self.columns.items()
        }
        if isinstance(self.geometry, Flat):
            return Batch(columns, flat.between(self.geometry, start, stop))
        return Batch(columns, self.geometry[start:stop])

    def take(self, rows: Array) -> "Batch":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        if isinstance(self.geometry, Flat):
            return Batch(columns, flat.take(self.geometry, rows))
        return Batch(columns, self.geometry[rows])

    def bounds(self) -> Array:
        """West, south, east and north of each row; NaN where it is missing or empty."""
        if isinstance(self.geometry, Flat):
            return flat.bounds(self.geometry)
        return np.asarray(shapely.bounds(self.geometry))

    def vertex_counts(self) -> Array:
        if isinstance(self.geometry, Flat):
            return np.diff(self.geometry.coord_offsets)
        return np.asarray(shapely.get_num_coordinates(self.geometry))


@dataclass(frozen=True)
class Features:
    """What is to be written: one or more batches alike in columns, perhaps still to be computed."""

    model: Batch  # its columns hold every type that the batches' do; it may have no rows
    batches: Iterable[Batch]
    crs: pyproj.CRS | None
    kinds: list[str] | None = None  # the geometry types that may come, if the model has not all
    geometry_name: str = "geometry"
    layout: "pa.Schema | None" = None  # for GeoParquet: a frame's column order and pandas metadata
    has_boxes: bool = True  # likewise; for points they say nothing new, at twice the cost
    # For CSV: the columns that came from such a file stay as they were, and replace the geometry.
    verbatim: list[str] | None = None

    def geometry_kinds(self) -> list[str]:
        if self.kinds is not None:
            return self.kinds
        starts, rows = range(0, len(self.model), _ROWS_AT_A_TIME), Batch({}, self.model.geometry)
        pieces = (rows.between(start, start + _ROWS_AT_A_TIME) for start in starts)
        return sorted({kind for piece in pieces for kind in kinds_in(piece.geometry)})


def noting(batches: Iterable[Batch], kept: list[Batch]) -> Iterator[Batch]:
    for batch in batches:
        kept.append(batch)
        yield batch


def in_pieces(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Batches of bounded weight, so that writing needs little memory.

    A row is never split, and an empty batch comes through.
    """
    for batch in batches:
        if len(batch) <= _FEW_ROWS and batch.vertex_counts().sum() <= _VERTICES:
            yield batch
            continue
        row_weight = 1 + _property_bytes(batch) / _BYTES_PER_VERTEX
        for start in range(0, len(batch), _ROWS_AT_A_TIME):
            some = batch.between(start, min(start + _ROWS_AT_A_TIME, len(batch)))
            weights = np.cumsum(some.vertex_counts() + row_weight)
            ends = np.searchsorted(weights, np.arange(_VERTICES, weights[-1], _VERTICES))
            for first, stop in pairwise(sorted({0, *ends.tolist(), len(some)})):
                yield some.between(first, stop)
        del batch, some  # it may be large, and the next may be too


def _property_bytes(batch: Batch) -> float:
    """About how long a row's properties are as text."""
    total = 0.0
    for name, column in batch.columns.items():
        total += len(name) + 12
        if not hasattr(column, "dtype"):  # Arrow's
            total += column.nbytes / len(batch)
        elif column.dtype.kind in "OU" and not holds_geometries(column):
            sample = getattr(column, "array", column)[:: len(batch) // 16 + 1]
            total += sum(len(str(value)) for value in sample) / len(sample)
    return total
