"""Points from Arrow batches: Parquet files, vector files, and tables or streams in memory."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import shapely

from rasterpoly.adapters import vector_files
from rasterpoly.adapters.crs_checks import require_same_crs
from rasterpoly.joins.reading.chunks import CHUNK_ROWS, Chunk, Points, Reading
from rasterpoly.joins.reading.columns import Coordinates, coordinate_names
from rasterpoly.joins.reading.geometry_columns import geometry_columns, points_in

_MOST_SECTION_ROWS = 2**21
_CHUNK_BYTES = 2**23
_READ_BUFFER = 2**20  # without one, a row group's whole columns are read at once
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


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
        if len(set(schema.names)) < len(schema):
            raise ValueError(
                f"{name} has two columns named {max(schema.names, key=schema.names.count)!r}"
            )
        self.other_geometries, hidden = geometry_columns(schema)
        self.has_z, self.is_repeatable, self.coordinates = set(), True, None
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
            self.crs = pyproj.CRS(4326) if self.coordinates.in_degrees else None
        self._fields = {field.name: _plain(field) for field in schema}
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

    def finish(self) -> None:
        if self.coordinates is not None:
            self.coordinates.finish()

    def _column(self, piece: Piece, name: str) -> pa.Array:
        """The files of a folder may lack a column, or have it in a narrower type."""
        kind = self._fields[name].type
        if name not in piece.batch.schema.names:
            return pa.repeat(pa.scalar(piece.constants.get(name), kind), len(piece.batch))
        column = piece.batch[name]
        column = getattr(column, "storage", column)
        return column if column.type == kind else column.cast(kind)


def _plain(field: pa.Field) -> pa.Field:
    """In a type that every writer knows, and free to be missing."""
    kind = getattr(field.type, "storage_type", field.type)
    plainer = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return pa.field(field.name, plainer.get(kind, kind))


def _numbered(
    batches: Iterable[pa.RecordBatch], first_row: int = 0, constants: Any = None
) -> Iterator[Piece]:
    for batch in batches:
        for start in range(0, len(batch), CHUNK_ROWS):
            yield Piece(batch.slice(start, CHUNK_ROWS), first_row + start, constants or {})
        first_row += len(batch)


def _one_by_one(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    return ([piece] for piece in pieces)


def from_table(source: Any, reading: Reading) -> TablePoints:
    """Anything with Arrow's stream interface. What has no length can be read only once."""
    if type(source).__module__.startswith("polars"):  # its streams have types that old Arrows lack
        source = source.to_arrow()
    table = source if isinstance(source, pa.Table) else None
    stream = pa.RecordBatchReader.from_stream(source)

    def read(names: list[str]) -> Iterator[list[Piece]]:
        return _one_by_one(_numbered(stream if table is None else table.to_batches()))

    rows = _MOST_SECTION_ROWS if table is None else len(table)
    points = TablePoints("the table of points", stream.schema, read, rows, reading)
    points.is_repeatable = table is not None
    return points


def from_vector_file(path: str, reading: Reading) -> TablePoints:
    layer = vector_files.layer_in(
        path, reading.layer, "choose one with points_layer= (--points-layer)"
    )
    if layer is None:
        cause = "it is not a vector file, Parquet or CSV" if Path(path).exists() else "no such file"
        raise OSError(f"cannot read points from {path}: {cause}")
    schema, crs, rows = vector_files.describe_layer(path, layer)

    def read(names: list[str]) -> Iterator[list[Piece]]:
        return _one_by_one(_numbered(vector_files.read_batches(path, layer)))

    points = TablePoints(path, schema, read, rows if rows >= 0 else _MOST_SECTION_ROWS, reading)
    if points.has_own_geometry:
        points.crs = crs
    return points


def from_parquet(path: Path, files: list[Path], reading: Reading) -> TablePoints:
    schemas: list[pa.Schema] = []
    rows = 0
    for file in files:
        with _opened(file) as opened:
            schema, rows = _schema_of(opened), rows + opened.metadata.num_rows
        keys = [key for key in _partitions(path, file) if key not in schema.names]
        schema = pa.schema([*schema, *((key, pa.string()) for key in keys)], schema.metadata)
        if not schemas or not schema.equals(schemas[-1], check_metadata=True):
            schemas.append(schema)
            first, own = (
                next(iter(geometry_columns(each).crs.values()), None)
                for each in (schemas[0], schema)
            )
            require_same_crs(first, own, (f"{files[0]} is", str(file)))
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"the files in {path} have columns that do not agree: {error}") from error
    return TablePoints(str(path), schema, partial(_parquet_sections, path, files), rows, reading)


def _schema_of(file: pq.ParquetFile) -> pa.Schema:
    """With the marks of GeoArrow on columns of Parquet's own type for geometry."""
    schema = file.schema_arrow
    for column in file.schema:
        logical = json.loads(column.logical_type.to_json())
        if logical.get("Type") in ("Geometry", "Geography") and column.path in schema.names:
            crs = logical.get("crs") or "OGC:CRS84"
            if isinstance(crs, str) and crs.startswith("projjson:"):  # a key of the file's metadata
                crs = file.metadata.metadata[crs.removeprefix("projjson:").encode()].decode()
            crs = crs.removeprefix("srid:") if isinstance(crs, str) else crs
            marks = {
                "ARROW:extension:name": "geoarrow.wkb",
                "ARROW:extension:metadata": json.dumps({"crs": crs}),
            }
            place = schema.get_field_index(column.path)
            schema = schema.set(place, _plain(schema[place]).with_metadata(marks))
    return schema


def _partitions(folder: Path, file: Path) -> dict[str, str | None]:
    """From folders such as year=2020."""
    pairs = (part.split("=", 1) for part in file.relative_to(folder).parts[:-1] if "=" in part)
    return {key: None if value == _NO_PARTITION else unquote(value) for key, value in pairs}


def _parquet_sections(
    folder: Path, files: list[Path], names: list[str]
) -> Iterator[Iterable[Piece]]:
    """A few row groups to a section. A vast group is read here, and each piece is a section."""
    row = 0
    for file in files:
        with _opened(file) as opened:
            metadata = opened.metadata
        groups: list[int] = []
        rows = size = 0
        for number in range(metadata.num_row_groups):
            group = metadata.row_group(number)
            groups, rows, size = (
                [*groups, number],
                rows + group.num_rows,
                size + group.total_byte_size,
            )
            if rows >= CHUNK_ROWS or size >= _CHUNK_BYTES or number == metadata.num_row_groups - 1:
                step = min(max(rows * _CHUNK_BYTES // max(size, 1), 1), CHUNK_ROWS)
                pieces = _numbered(
                    _batches(file, metadata, groups, names, step), row, _partitions(folder, file)
                )
                yield from [pieces] if rows <= _MOST_SECTION_ROWS else _one_by_one(pieces)
                groups, row, rows, size = [], row + rows, 0, 0


def _batches(
    file: Path, metadata: pq.FileMetaData, groups: list[int], names: list[str], step: int
) -> Iterator[pa.RecordBatch]:
    with _opened(file, metadata) as opened:
        present = [name for name in names if name in opened.schema_arrow.names]
        yield from opened.iter_batches(step, groups, present, use_threads=False)


@contextmanager
def _opened(file: Path, metadata: pq.FileMetaData | None = None) -> Iterator[pq.ParquetFile]:
    try:
        with (
            pa.OSFile(str(file)) as stream,  # a path could be taken for an address
            pq.ParquetFile(
                stream, metadata=metadata, buffer_size=_READ_BUFFER, pre_buffer=False
            ) as opened,
        ):
            yield opened
    except (pa.ArrowInvalid, OSError) as error:
        raise OSError(f"cannot read points from {file}: {error}") from error
