"""GeoPackage, written with SQLite alone.

GDAL's writer would take longer than the pipeline does, and hold the spatial index in memory as a
tree. Here rows go in many to a statement, and the index is packed at the end from their boxes.
"""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rasterpoly.adapters.results.arrow import offsets_in
from rasterpoly.core.jit import Array, copy_bytes, frozen, int64, kernel
from rasterpoly.export.batches import Batch, Features
from rasterpoly.export.geopackage import catalog, rtree
from rasterpoly.export.geopackage.style import Classes
from rasterpoly.export.layers import Layer, default_name, layer_of
from rasterpoly.export.output import Output
from rasterpoly.export.staging import check_room
from rasterpoly.export.tables import converted

_ROWS_PER_STATEMENT = 128  # SQLite's binding lets go of the interpreter once for each statement
_LARGE_BYTES = 2**22  # a statement copies a value twice, so larger geometries are written in place
_PAGE_BYTES = 2**14  # four times the default, for a quarter of the system calls

# What stands before a geometry's WKB. The box is west, east, south and north.
_HEADER = np.dtype([("magic", "S3"), ("flags", "u1"), ("srs_id", "<i4"), ("box", "<f8", 4)])
_BYTES_WITHOUT_BOX = 8
_LITTLE_ENDIAN, _HAS_BOX, _IS_EMPTY = 0b1, 0b10, 0b10000


class _StoredRows(NamedTuple):
    values: list[Any]  # row after row, each ending in its geometry
    large: list[tuple[int, bytes, memoryview]]  # row, header and WKB of geometries left out there
    bounds: Array


def write_geopackage(features: Features, temporary: Path, output: Output) -> None:
    layer = layer_of(features, output.layer or default_name(output.target), "GPKG")
    try:
        with closing(sqlite3.connect(temporary, isolation_level=None)) as database:
            # The staged file is thrown away after any failure, so it needs no journal.
            database.executescript(
                f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA journal_mode = OFF;"
                "PRAGMA synchronous = OFF; BEGIN"
            )
            _fill(database, features, layer, output)
            database.execute("COMMIT")
    except sqlite3.Error as error:
        check_room(temporary.parent)  # the system's reason is the better one, if it has one
        raise OSError(f"cannot write {output.path}: {error}") from error


def _fill(database: sqlite3.Connection, features: Features, layer: Layer, output: Output) -> None:
    srs_id = catalog.create_tables(database, layer, features.crs)
    boxes, count, classes = [], 0, Classes(layer)
    extent = np.full(4, np.nan)
    for rows in converted(features, lambda batch: _rows_of(batch, layer, srs_id), output):
        _insert(database, layer, rows, count)
        classes.note(rows.values)
        count += len(rows.bounds)
        boxes.append(rtree.boxes_round(rows.bounds))
        sides = rows.bounds.T
        extent[:2] = np.fmin(extent[:2], [np.fmin.reduce(s, initial=np.nan) for s in sides[:2]])
        extent[2:] = np.fmax(extent[2:], [np.fmax.reduce(s, initial=np.nan) for s in sides[2:]])
    rtree.pack(database, catalog.index_name(layer), np.concatenate(boxes))
    catalog.finish(database, layer, count, extent.tolist())
    classes.write_style(database)


def _rows_of(batch: Batch, layer: Layer, srs_id: int) -> _StoredRows:
    *columns, wkb = layer.stored(batch)
    bounds = batch.bounds()
    is_empty = np.isnan(bounds[:, 0])
    has_box = ~is_empty & (not layer.kind.startswith("Point"))
    headers = np.zeros(len(batch), _HEADER)
    headers["magic"], headers["srs_id"], headers["box"] = b"GP", srs_id, bounds[:, [0, 2, 1, 3]]
    headers["flags"] = _LITTLE_ENDIAN + _HAS_BOX * has_box + _IS_EMPTY * is_empty
    header_sizes = np.where(has_box, _HEADER.itemsize, _BYTES_WITHOUT_BOX)

    validity, _, data = wkb.buffers()
    offsets = offsets_in(wkb)
    data = np.frombuffer(data, np.uint8)
    is_large = np.diff(offsets) > _LARGE_BYTES
    large = [
        (
            row,
            headers[row].tobytes()[: header_sizes[row]],
            data[offsets[row] : offsets[row + 1]].data,
        )
        for row in np.flatnonzero(is_large).tolist()
    ]
    joined, offsets = _with_headers(
        headers.view(np.uint8), header_sizes, frozen(data), frozen(offsets), is_large
    )
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(joined)]
    columns.append(pa.Array.from_buffers(pa.large_binary(), len(batch), buffers))
    values: list[Any] = [None] * (len(batch) * len(columns))
    for position, column in enumerate(columns):
        values[position :: len(columns)] = _as_objects(column)
    return _StoredRows(values, large, bounds)


@kernel
def _with_headers(
    headers: Array, header_sizes: Array, wkb: Array, offsets: Array, skipped: Array
) -> tuple[Array, Array]:
    ends = np.zeros(len(offsets), np.int64)
    for row in range(len(skipped)):
        size = 0 if skipped[row] else header_sizes[row] + offsets[row + 1] - offsets[row]
        ends[row + 1] = ends[row] + size
    out = np.empty(ends[-1], np.uint8)
    for row in range(len(skipped)):
        if not skipped[row]:
            start = row * (len(headers) // len(skipped))
            at = copy_bytes(out, ends[row], headers, start, start + header_sizes[row])
            copy_bytes(out, at, wkb, int64(offsets[row]), int64(offsets[row + 1]))
    return out, ends


def _as_objects(column: pa.Array) -> list[Any]:
    """Values that SQLite takes. Dates and times are ISO 8601 text."""
    if pa.types.is_timestamp(column.type):
        zone = "Z" if column.type.tz else ""
        texts = column.cast(pa.timestamp("ms")).cast(pa.string()).to_pylist()
        return [text and text.replace(" ", "T") + zone for text in texts]
    if pa.types.is_date(column.type):
        column = column.cast(pa.date32()).cast(pa.string())
    return list(column.to_pylist())


def _insert(database: sqlite3.Connection, layer: Layer, rows: _StoredRows, earlier: int) -> None:
    """Rows are numbered from 1, so the first of these is `earlier` + 1."""
    table, width = catalog.quoted(layer.name), len(layer.fields) + 1
    most = database.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // width
    step = width * min(_ROWS_PER_STATEMENT, most)
    one_row = f"(NULL{',?' * width})"
    whole = len(rows.values) // step * step
    if whole:
        database.executemany(
            f"INSERT INTO {table} VALUES {','.join([one_row] * (step // width))}",
            (rows.values[start : start + step] for start in range(0, whole, step)),
        )
    database.executemany(
        f"INSERT INTO {table} VALUES {one_row}",
        (rows.values[start : start + width] for start in range(whole, len(rows.values), width)),
    )
    for row, header, wkb in rows.large:
        number = earlier + row + 1
        database.execute(
            f"UPDATE {table} SET {layer.geometry_name} = zeroblob(?) WHERE {layer.id_name} = ?",
            (len(header) + len(wkb), number),
        )
        with database.blobopen(layer.name, layer.geometry_name, number) as blob:
            blob.write(header)
            blob.write(wkb)
