"""Rows with typed columns, from a file or from Arrow, that are read a piece at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray

from rasterpoly.adapters.tables.arrow_columns import to_pandas
from rasterpoly.adapters.tables.geometry_columns import GeometryColumn, geometry_columns

CHUNK_ROWS = 2**17


class Piece(NamedTuple):
    batch: pa.RecordBatch
    first_row: int
    constants: dict[str, str | None]  # what the names of its folders say


class Table:
    """Pieces come in *sections* of bounded size, which threads may go through side by side."""

    def __init__(
        self,
        name: str,
        schema: pa.Schema,
        sections: Callable[[list[str]], Iterable[Iterable[Piece]]],
        rows: int | None,
        is_repeatable: bool = True,
    ) -> None:
        """`sections` reads at least the columns that it is given."""
        refuse_repeats(name, schema.names)
        self.name, self.sections = name, sections
        self._rows, self.is_repeatable = rows, is_repeatable
        self.geometries, boxes = geometry_columns(schema)
        self.fields = {
            field.name: plain_field(field) for field in schema if field.name not in boxes
        }
        self._metadata = schema.metadata

    def count_rows(self) -> int | None:
        """The count is None if finding it would take long."""
        return self._rows

    def column(self, piece: Piece, name: str) -> pa.Array:
        """The files of a folder may lack a column, or have it in a narrower type."""
        kind = self.fields[name].type
        if name not in piece.batch.schema.names:
            return pa.repeat(pa.scalar(piece.constants.get(name), kind), len(piece.batch))
        column = piece.batch[name]
        column = getattr(column, "storage", column)
        return column if column.type == kind else column.cast(kind)

    def to_frame(self) -> GeoDataFrame:
        """All the rows, with the index and the dtypes that pandas may have stored."""
        if not self.geometries:
            raise ValueError(f"{self.name} has no column of geometry")
        pieces = list(chain.from_iterable(self.sections(list(self.fields))))
        columns = {
            name: pa.chunked_array([self.column(piece, name) for piece in pieces], field.type)
            for name, field in self.fields.items()
        }
        # A stand-in keeps each geometry's place, and gives a table with no other column its length.
        stand_ins = {name: pa.nulls(len(columns[name])) for name in self.geometries}
        frame = to_pandas(pa.table(columns | stand_ins, metadata=self._metadata))
        for name, described in self.geometries.items():
            frame[name] = self._decoded(described, columns[name])
        return GeoDataFrame(frame, geometry=next(iter(self.geometries)), copy=False)

    def _decoded(self, described: GeometryColumn, column: pa.ChunkedArray) -> GeometryArray:
        return described.decoded(column, self.name)


def refuse_repeats(source: str, names: list[str]) -> None:
    if len(set(names)) < len(names):
        raise ValueError(f"{source} has two columns named {max(names, key=names.count)!r}")


def plain_field(field: pa.Field) -> pa.Field:
    """The field in a type that every writer knows, and free to be missing."""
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
