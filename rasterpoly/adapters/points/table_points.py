"""Points from Arrow batches: vector files, and tables or streams in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import shapely

from rasterpoly.adapters.points.chunks import CHUNK_ROWS, Chunk, Points, Reading
from rasterpoly.adapters.points.columns import Coordinates, coordinate_names, refuse_repeats
from rasterpoly.adapters.points.geometry_columns import geometry_columns, points_in
from rasterpoly.adapters.tables import vector_files

MOST_SECTION_ROWS = 2**21


class Piece(NamedTuple):
    batch: pa.RecordBatch
    first_row: int
    constants: dict[str, str | None]  # what the names of its folders say


Sections = Callable[[list[str]], Iterable[Iterable[Piece]]]  # of some columns


class TablePoints(Points):
    def __init__(
        self, name: str, schema: pa.Schema, read: Sections, rows: int, reading: Reading
    ) -> None:
        self.name, self.expected_rows, self._read = name, rows, read
        refuse_repeats(name, schema.names)
        self.other_geometries, hidden = geometry_columns(schema)
        self.has_z, self.is_repeatable = set(), True
        self.has_own_geometry = bool(self.other_geometries) and reading.x is None
        if self.has_own_geometry:
            self._placing = [next(iter(self.other_geometries))]
            self.crs = self.other_geometries.pop(self._placing[0])
            hidden += self._placing
        else:
            self.coordinates = Coordinates(
                name, coordinate_names(name, schema.names, reading.x, reading.y)
            )
            self._placing, self.has_z = list(self.coordinates.names), {False}
            self.crs = self.coordinates.crs
        self._fields = {field.name: plain_field(field) for field in schema}
        self.names = [
            each
            for each in schema.names
            if each not in hidden and not each.startswith("__index_level_")
        ]
        self.other_geometries = {
            each: crs
            for each, crs in self.other_geometries.items()
            if self._fields[each].type in (pa.binary(), pa.large_binary())
        }

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(self._fields[name] for name in self.names)

    def sections(self, names: Sequence[str] | None) -> Iterable[Iterable[Piece]]:
        return self._read(
            list(dict.fromkeys([*(self.names if names is None else names), *self._placing]))
        )

    def open(self, piece: Piece, names: Sequence[str] | None) -> Chunk:
        wanted = list(self.names if names is None else names)
        table = pa.table([self._column(piece, name) for name in wanted], wanted)
        placing = [self._column(piece, name) for name in self._placing]
        if self.coordinates is not None:
            rows = range(piece.first_row, piece.first_row + len(piece.batch))
            return Chunk(table, *self.coordinates.read(placing, rows))
        chunk = Chunk(table, *points_in(placing[0], self.name))
        is_located = ~np.isnan(chunk.xs)
        heights = False if chunk.shapes is None else shapely.has_z(chunk.shapes[is_located])
        self.has_z.update(np.unique(heights).tolist() * bool(is_located.any()))
        return chunk

    def survey(self, threads: int) -> None:
        """The types are stated. Only whether there are heights may have come as news."""
        if self.has_z - {False} and not self.is_repeatable:
            raise ValueError(
                f"{self.name} has points with and without heights, and can be read only once; "
                "pass a table or a file"
            )

    def _column(self, piece: Piece, name: str) -> pa.Array:
        """The files of a folder may lack a column, or have it in a narrower type."""
        kind = self._fields[name].type
        if name not in piece.batch.schema.names:
            return pa.repeat(pa.scalar(piece.constants.get(name), kind), len(piece.batch))
        column = piece.batch[name]
        column = getattr(column, "storage", column)
        return column if column.type == kind else column.cast(kind)


def plain_field(field: pa.Field) -> pa.Field:
    """In a type that every writer knows, and free to be missing."""
    kind = getattr(field.type, "storage_type", field.type)
    plainer = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return pa.field(field.name, plainer.get(kind, kind))


def numbered(
    batches: Iterable[pa.RecordBatch], first_row: int = 0, constants: Any = None
) -> Iterator[Piece]:
    for batch in batches:
        for start in range(0, len(batch), CHUNK_ROWS):
            yield Piece(batch.slice(start, CHUNK_ROWS), first_row + start, constants or {})
        first_row += len(batch)


def one_by_one(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    return ([piece] for piece in pieces)


def from_table(source: Any, reading: Reading) -> TablePoints:
    """Anything with Arrow's stream interface. What has no length can be read only once."""
    if type(source).__module__.startswith("polars"):  # its streams have types that old Arrows lack
        source = source.to_arrow()
    table = source if isinstance(source, pa.Table) else None
    stream = pa.RecordBatchReader.from_stream(source)

    def read(names: list[str]) -> Iterator[list[Piece]]:
        return one_by_one(numbered(stream if table is None else table.to_batches()))

    rows = MOST_SECTION_ROWS if table is None else len(table)
    points = TablePoints("the table of points", stream.schema, read, rows, reading)
    points.is_repeatable = table is not None
    return points


def from_vector_file(path: str, reading: Reading) -> TablePoints:
    layer = vector_files.layer_in(path, reading.layer, "choose one with points_layer=")
    if layer is None:
        cause = "it is not a vector file, Parquet or CSV" if Path(path).exists() else "no such file"
        raise OSError(f"cannot read points from {path}: {cause}")
    schema, crs, rows = vector_files.describe_layer(path, layer)

    def read(names: list[str]) -> Iterator[list[Piece]]:
        return one_by_one(numbered(vector_files.read_batches(path, layer)))

    points = TablePoints(path, schema, read, rows if rows >= 0 else MOST_SECTION_ROWS, reading)
    if points.has_own_geometry:
        points.crs = crs
    return points
