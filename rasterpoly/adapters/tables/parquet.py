"""A Parquet file, or a folder of them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj

from rasterpoly.adapters.results.arrow import in_one_chunk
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
from rasterpoly.core.names import refuse_repeats
from rasterpoly.geodesy.crs import require_same_crs

_SUFFIXES = (".parquet", ".geoparquet", ".parq", ".pq")
_MOST_SECTION_ROWS = 2**21
_MAGIC = b"PAR1"
_TABLE_LOGS = ("_delta_log", ".hoodie")  # Delta Lake's and Hudi's; Iceberg has *.metadata.json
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

    entries = [each for each in path.rglob("*") if not _is_hidden(each.parent, path)]
    files = [each for each in entries if not _is_hidden(each, path) and _is_parquet(each)]
    for each in entries if files else ():
        if each.name in _TABLE_LOGS or each.name.endswith(".metadata.json"):
            raise ValueError(
                f"{path} is a table whose {each.name} says which files count, and may hold deleted "
                "rows; read it with its own library, and pass the Arrow table"
            )
    if files and any(each.suffix.lower() == ".shp" for each in path.iterdir()):
        raise ValueError(f"{path} holds both Shapefiles and Parquet files; name one, or part them")
    return sorted(files, key=in_natural_order)


def _is_hidden(entry: Path, folder: Path) -> bool:
    return any(part[0] in "._" for part in entry.relative_to(folder).parts)


def _is_parquet(file: Path) -> bool:
    """Hive and Athena give their parts no suffix."""
    if not file.is_file() or file.suffix.lower() in _SUFFIXES:
        return file.is_file()
    with file.open("rb") as opened:
        return opened.read(len(_MAGIC)) == _MAGIC


def from_parquet(path: Path, files: list[Path]) -> Table:
    pa.array(pd.array([], "period[D]"))  # makes pandas teach Arrow its periods and intervals
    schemas: list[pa.Schema] = []
    rows = 0
    for file in files:
        with _opened(file) as opened:
            schema, rows = _schema_of(opened), rows + opened.metadata.num_rows
        implied = _implied_columns(path, file, schema, range(0))
        schema = pa.schema([*schema, *implied.schema], schema.metadata)
        if not schemas or not schema.equals(schemas[-1], check_metadata=True):
            schemas.append(schema)
            require_same_crs(_crs_in(schemas[0]), _crs_in(schema), (f"{files[0]} is", str(file)))
    by_name = defaultdict(list)
    for field in chain.from_iterable(schemas):
        by_name[field.name].append(field)
    for schema in schemas:
        refuse_repeats(str(path), schema.names)
    common = {name: _common_field(fields) for name, fields in by_name.items()}
    fields = [common[name] or by_name[name][0] for name in common]
    sections = partial(_parquet_sections, path, files)
    table = Table(str(path), pa.schema(fields, _metadata_of(schemas[0])), sections, rows)
    table.disputed = {name for name in common if common[name] is None}
    return table


def _named_range(schema: pa.Schema) -> dict[str, Any] | None:
    """pandas stores an index that counts in even steps only as its start and step."""
    described = schema.pandas_metadata or {}
    index = next(iter(described.get("index_columns", ())), None)
    if not isinstance(index, dict) or not isinstance(index["name"], str):
        return None
    return None if any(each["name"] == index["name"] for each in described["columns"]) else index


def _metadata_of(schema: pa.Schema) -> dict[bytes, Any]:
    """The metadata, in which a named index that was a range is now one of the columns."""
    metadata, described = dict(schema.metadata or {}), schema.pandas_metadata
    if index := _named_range(schema):
        described["index_columns"] = [index["name"]]
        kinds = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
        described["columns"].append({"name": index["name"], "field_name": index["name"], **kinds})
        metadata[b"pandas"] = json.dumps(described)
    return metadata


def _common_field(fields: list[pa.Field]) -> pa.Field | None:
    """A column that is categorical in only some files is read as its labels."""
    if not all(pa.types.is_dictionary(each.type) for each in fields):
        fields = [
            each.with_type(each.type.value_type) if pa.types.is_dictionary(each.type) else each
            for each in fields
        ]
    try:
        schemas = [pa.schema([each]) for each in fields]
        return pa.unify_schemas(schemas, promote_options="permissive")[0]
    except pa.ArrowException:
        return None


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
            schema = schema.set(
                place, plain_field(schema[place], is_geometry=True).with_metadata(marks)
            )
    return schema


def _implied_columns(folder: Path, file: Path, schema: pa.Schema, rows: range) -> pa.Table:
    """What a file does not store: folders such as year=2020, and a named index that is a range."""
    columns = {}
    for key, _, value in (part.partition("=") for part in file.relative_to(folder).parts[:-1]):
        if value and key not in schema.names:
            text = pa.scalar(None if value == _NO_PARTITION else unquote(value), pa.string())
            columns[key] = pa.repeat(text, len(rows))
    if (index := _named_range(schema)) and index["name"] not in schema.names:
        numbers = index["start"] + index["step"] * np.arange(rows.start, rows.stop)
        columns[index["name"]] = pa.array(numbers)
    return pa.table(columns)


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
        first_row = row
        for number in range(metadata.num_row_groups):
            group = metadata.row_group(number)
            groups.append(number)
            rows += group.num_rows
            size += group.total_byte_size
            if rows >= CHUNK_ROWS or size >= _CHUNK_BYTES or number == metadata.num_row_groups - 1:
                step = min(max(rows * _CHUNK_BYTES // max(size, 1), 1), CHUNK_ROWS)
                batches = _batches(folder, file, metadata, groups, names, step, row - first_row)
                pieces = numbered(batches, str(file), row)
                yield from [pieces] if rows <= _MOST_SECTION_ROWS else one_by_one(pieces)
                groups, row, rows, size = [], row + rows, 0, 0


def _batches(
    folder: Path,
    file: Path,
    metadata: pq.FileMetaData,
    groups: list[int],
    names: list[str],
    step: int,
    row: int,
) -> Iterator[pa.RecordBatch]:
    """`row` is the first one's position in its file."""
    with _opened(file, metadata) as opened:
        schema = opened.schema_arrow
        present = [name for name in names if name in schema.names]
        for batch in opened.iter_batches(step, groups, present, use_threads=False):
            if len(present) < len(names):
                implied = _implied_columns(folder, file, schema, range(row, row + len(batch)))
                for name in implied.column_names:
                    batch = batch.append_column(name, in_one_chunk(implied[name]))
            row += len(batch)
            yield batch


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
        kind = FileNotFoundError if isinstance(error, FileNotFoundError) else OSError
        raise kind(f"cannot read {file}: {error}") from error
