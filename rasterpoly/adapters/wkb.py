"""Flat polygons straight to an Arrow table with WKB, for files that need no Shapely objects."""

import numpy as np
import pyarrow as pa

from rasterpoly.adapters.raster import Raster
from rasterpoly.jit import Array, copy_bytes, helper, int64, kernel
from rasterpoly.pipeline.regions import Regions

_LITTLE_ENDIAN, _POLYGON, _MULTIPOLYGON = 1, 3, 6
_HEADER_BYTES, _COUNT_BYTES, _POINT_BYTES = 9, 4, 16


def to_table(polygons: Regions, raster: Raster) -> pa.Table:
    """The rows of `frames.collect`: for each region a Polygon, or a MultiPolygon."""
    flat = polygons.geometry
    points = flat.coords.astype("<f8", copy=False).reshape(-1).view(np.uint8)
    data, offsets = _encode(points, flat.ring_offsets, flat.part_offsets, flat.row_offsets)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.table(
        {
            "value": raster.values_of(polygons.keys),
            "pixels": polygons.pixels,
            "geometry": pa.Array.from_buffers(pa.large_binary(), len(flat.kinds), buffers),
        }
    )


@kernel
def _encode(
    points: Array, ring_offsets: Array, face_offsets: Array, starts: Array
) -> tuple[Array, Array]:
    out = np.empty(
        len(points) + _COUNT_BYTES * len(ring_offsets) + 2 * _HEADER_BYTES * len(face_offsets),
        np.uint8,
    )
    offsets = np.zeros(len(starts), np.int64)
    at = int64(0)
    for region in range(len(starts) - 1):
        parts = starts[region + 1] - starts[region]
        if parts > 1:
            at = _put_header(out, at, int64(_MULTIPOLYGON), parts)
        for face in range(starts[region], starts[region + 1]):
            at = _put_header(out, at, int64(_POLYGON), face_offsets[face + 1] - face_offsets[face])
            for ring in range(face_offsets[face], face_offsets[face + 1]):
                start, stop = ring_offsets[ring], ring_offsets[ring + 1]
                at = copy_bytes(
                    out,
                    _put_count(out, at, stop - start),
                    points,
                    _POINT_BYTES * start,
                    _POINT_BYTES * stop,
                )
        offsets[region + 1] = at
    return out[:at], offsets


@helper
def _put_header(out: Array, at: int, kind: int, count: int) -> int:
    out[at] = _LITTLE_ENDIAN
    return _put_count(out, _put_count(out, at + 1, kind), count)


@helper
def _put_count(out: Array, at: int, count: int) -> int:
    for byte in range(_COUNT_BYTES):
        out[at + byte] = count >> 8 * byte & 0xFF
    return at + _COUNT_BYTES
