"""A Parquet file, or a folder of them."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pyproj

from rasterpoly.adapters.tables.geometry_columns import (
    EXTENSION_DETAILS,
    EXTENSION_NAME,
    WKB,
    geometry_columns,
)
from rasterpoly.adapters.tables.table import (
    CHUNK_ROWS,
    Piece,
    Table,
    numbered,
    one_by_one,
    plain_field,
)
from rasterpoly.geodesy.crs import require_same_crs

_SUFFIXES = (".parquet", ".geoparquet", ".parq", ".pq")
_MOST_SECTION_ROWS = 2**21
_CHUNK_BYTES = 2**23
_READ_BUFFER = 2**20  # without one, a row group's whole columns are read at once
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def parquet_files(path: Path) -> list[Path]:
    """The file, or those at any depth of a folder, in which part.10 comes after part.9."""
    if not path.is_dir():
        return [path] if path.suffix.lower() in _SUFFIXES else []

    def in_natural_order(file: Path) -> list[Any]:
        return [
            int(each) if at % 2 else each
            for at, each in enumerate(re.split(r"([0-9]+)", str(file)))
        ]

    files = [
        file
        for file in path.rglob("*")
        if file.suffix.lower() in _SUFFIXES
        and file.is_file()
        and not any(part[0] in "._" for part in file.relative_to(path).parts)
    ]
    return sorted(files, key=in_natural_order)


def from_parquet(path: Path, files: list[Path]) -> Table:
    schemas: list[pa.Schema] = []
    rows = 0
    for file in files:
        with _opened(file) as opened:
            schema, rows = _schema_of(opened), rows + opened.metadata.num_rows
        keys = [key for key in _partitions(path, file) if key not in schema.names]
        schema = pa.schema([*schema, *((key, pa.string()) for key in keys)], schema.metadata)
        if not schemas or not schema.equals(schemas[-1], check_metadata=True):
            schemas.append(schema)
            require_same_crs(_crs_in(schemas[0]), _crs_in(schema), (f"{files[0]} is", str(file)))
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"the files in {path} have columns that do not agree: {error}") from error
    return Table(str(path), schema, partial(_parquet_sections, path, files), rows)


def _crs_in(schema: pa.Schema) -> pyproj.CRS | None:
    return next((each.crs for each in geometry_columns(schema)[0].values()), None)


def _schema_of(file: pq.ParquetFile) -> pa.Schema:
    """The schema, with GeoArrow's marks on columns of Parquet's own type for geometry."""
    schema = file.schema_arrow
    for column in file.schema:
        logical = json.loads(column.logical_type.to_json())
        if logical.get("Type") in ("Geometry", "Geography") and column.path in schema.names:
            crs = logical.get("crs") or "OGC:CRS84"
            if isinstance(crs, str) and crs.startswith("projjson:"):  # a key of the file's metadata
                crs = file.metadata.metadata[crs.removeprefix("projjson:").encode()].decode()
            crs = crs.removeprefix("srid:") if isinstance(crs, str) else crs
            marks = {EXTENSION_NAME: WKB, EXTENSION_DETAILS: json.dumps({"crs": crs})}
            place = schema.get_field_index(column.path)
            schema = schema.set(place, plain_field(schema[place]).with_metadata(marks))
    return schema


def _partitions(folder: Path, file: Path) -> dict[str, str | None]:
    """The columns that are given by folders such as year=2020."""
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
            groups.append(number)
            rows += group.num_rows
            size += group.total_byte_size
            if rows >= CHUNK_ROWS or size >= _CHUNK_BYTES or number == metadata.num_row_groups - 1:
                step = min(max(rows * _CHUNK_BYTES // max(size, 1), 1), CHUNK_ROWS)
                pieces = numbered(
                    _batches(file, metadata, groups, names, step), row, _partitions(folder, file)
                )
                yield from [pieces] if rows <= _MOST_SECTION_ROWS else one_by_one(pieces)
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
        raise OSError(f"cannot read {file}: {error}") from error
