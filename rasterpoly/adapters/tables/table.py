"""Rows with typed columns, from a file or from Arrow, that are read a piece at a time."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray

from rasterpoly.adapters.tables.arrow_columns import is_extension, to_pandas
from rasterpoly.adapters.tables.geometry_columns import GeometryColumn, geometry_columns
from rasterpoly.core.names import refuse_repeats

CHUNK_ROWS = 2**17


class Piece(NamedTuple):
    batch: pa.RecordBatch
    source: str  # its file
    first_row: int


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
        """`sections` reads at least the columns that it is given. `rows` is None if not known."""
        refuse_repeats(name, schema.names)
        self.name, self.sections = name, sections
        self.rows, self.is_repeatable = rows, is_repeatable
        self.geometries, boxes = geometry_columns(schema)
        self.fields = {
            field.name: plain_field(field, field.name in self.geometries)
            for field in schema
            if field.name not in boxes
        }
        self.disputed: set[str] = set()  # columns whose files agree on no type
        self._metadata = schema.metadata

    def column(self, piece: Piece, name: str) -> pa.Array:
        """The files of a folder may lack a column, or have it in a narrower type."""
        kind = self.fields[name].type
        if name not in piece.batch.schema.names:
            return pa.nulls(len(piece.batch), kind)
        column = piece.batch[name]
        column = getattr(column, "storage", column) if name in self.geometries else column
        if column.type == kind:
            return column
        try:
            if name in self.disputed:
                raise pa.ArrowTypeError("their values are of different kinds")
            return column.cast(kind)
        except pa.ArrowException as error:
            raise ValueError(
                f"{piece.source} has {name!r} as {column.type}, which cannot be read as the {kind} "
                f"of {self.name}: {error}"
            ) from error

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
        frame = GeoDataFrame(frame, geometry=next(iter(self.geometries)), copy=False)
        frame.attrs = json.loads((self._metadata or {}).get(b"PANDAS_ATTRS", "{}"))
        return frame

    def _decoded(self, described: GeometryColumn, column: pa.ChunkedArray) -> GeometryArray:
        return described.decoded(column, self.name)


def plain_field(field: pa.Field, is_geometry: bool = False) -> pa.Field:
    """The field in a type that every writer knows, and free to be missing."""
    kind = getattr(field.type, "storage_type", field.type) if is_geometry else field.type
    if pa.types.is_dictionary(kind):  # all the pieces' labels together may outgrow a byte
        kind = pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
    plainer = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return pa.field(field.name, kind if is_extension(kind) else plainer.get(kind, kind))


def numbered(batches: Iterable[pa.RecordBatch], source: str, first_row: int = 0) -> Iterator[Piece]:
    for batch in batches:
        for start in range(0, len(batch), CHUNK_ROWS):
            yield Piece(batch.slice(start, CHUNK_ROWS), source, first_row + start)
        first_row += len(batch)


def one_by_one(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    return ([piece] for piece in pieces)
