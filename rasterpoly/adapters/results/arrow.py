"""Arrays and flat polygons as Arrow arrays.

They are made from buffers, because `pyarrow.array` imports pandas, which takes longer than a
small job does.
"""

import json
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyproj

from rasterpoly.adapters.results.columns import Coded
from rasterpoly.core.flat import Flat, offsets_of
from rasterpoly.core.jit import Array

_MOST_OFFSET = 2**31 - 1
# Interleaved coordinates would save a copy, but GeoPandas cannot read a column of none of those.
_XY = pa.struct([pa.field(axis, pa.float64(), nullable=False) for axis in "xy"])
_RING = pa.list_(pa.field("vertices", _XY, nullable=False))
_POLYGON = pa.list_(pa.field("rings", _RING, nullable=False))
_MULTIPOLYGON = pa.list_(pa.field("polygons", _POLYGON, nullable=False))


def from_numbers(numbers: Array, is_present: Array | None = None) -> pa.Array:
    """Wrap a 1-D array of numbers, times or booleans. NaN stays NaN."""
    data = np.packbits(numbers, bitorder="little") if numbers.dtype == bool else numbers
    validity = None if is_present is None else validity_buffer(is_present)
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(data).view(np.uint8))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def from_column(column: Array | Coded) -> pa.Array:
    if not isinstance(column, Coded):
        return from_numbers(column)
    entries, codes = column
    if entries.dtype == object:
        texts = [each.encode() for each in entries]
        ends = offsets_of(np.array([len(text) for text in texts], np.int64))
        buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(texts))]
        distinct = pa.Array.from_buffers(pa.large_string(), len(texts), buffers)
    else:
        distinct = from_numbers(entries, ~np.isnat(entries) if entries.dtype.kind in "Mm" else None)
    return distinct.take(from_numbers(codes, codes >= 0))


def in_one_chunk(column: pa.ChunkedArray) -> pa.Array:
    """`combine_chunks` would copy even a lone one."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def validity_buffer(is_present: Array) -> pa.Buffer | None:
    return None if is_present.all() else from_numbers(is_present).buffers()[1]


def offsets_in(column: pa.Array) -> Array:
    """Where each row of text or bytes starts in the column's data, and where the last ends."""
    is_large = column.type in (pa.large_string(), pa.large_binary())
    width = np.dtype(np.int64 if is_large else np.int32)
    return np.frombuffer(
        column.buffers()[1], width, len(column) + 1, width.itemsize * column.offset
    )


def offsets_buffer(offsets: Array) -> pa.Buffer:
    if offsets[-1] > _MOST_OFFSET:
        raise ValueError(
            "a geometry is too large for Arrow's 32-bit offsets; simplify it, or do not dissolve"
        )
    return pa.py_buffer(offsets.astype(np.int32))


def geoarrow_field(crs: pyproj.CRS | None, has_parts: bool) -> pa.Field:
    """A column of MultiPolygons, or else of Polygons, in GeoArrow's native encoding."""
    metadata = {
        "ARROW:extension:name": "geoarrow.multipolygon" if has_parts else "geoarrow.polygon",
        "ARROW:extension:metadata": "{}" if crs is None else _crs_metadata(crs.srs),
    }
    return pa.field("geometry", _MULTIPOLYGON if has_parts else _POLYGON, metadata=metadata)


@lru_cache(maxsize=16)  # it takes as long as vectorizing a small mask
def _crs_metadata(definition: str) -> str:
    return json.dumps({"crs": pyproj.CRS(definition).to_json_dict(), "crs_type": "projjson"})


def to_geoarrow(polygons: Flat, has_parts: bool) -> pa.Array:
    """The values of such a column."""
    axes = [from_numbers(axis) for axis in polygons.coords.T]
    array = pa.Array.from_buffers(_XY, len(polygons.coords), [None], children=axes)
    levels = [(_RING, polygons.ring_offsets), (_POLYGON, polygons.part_offsets)]
    if has_parts:
        levels.append((_MULTIPOLYGON, polygons.row_offsets))
    for kind, offsets in levels:
        buffers = [None, offsets_buffer(offsets)]
        array = pa.Array.from_buffers(kind, len(offsets) - 1, buffers, children=[array])
    return array
