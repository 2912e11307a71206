"""Geometries as little-endian ISO WKB. The flat form gets there with no Shapely objects."""

import numpy as np
import pyarrow as pa
import shapely

from rasterpoly.adapters.results.arrow import offsets_buffer, validity_buffer
from rasterpoly.core.flat import LINE, MISSING, MULTIPOINT, POINT, POLYGON, RING, Flat
from rasterpoly.core.jit import Array, copy_bytes, helper, inlined, int64, kernel
from rasterpoly.export.batches import FlatOrShapely

WITH_Z = 1000  # added to a type's code
_LITTLE_ENDIAN = 1
_HEADER_BYTES, _COUNT_BYTES = 9, 4  # a header is the byte order, the type's code and a count
_NAN = np.array([np.nan], "<f8").view(np.uint8)


def to_wkb(geometries: FlatOrShapely) -> pa.Array:
    if not isinstance(geometries, Flat):
        encoded = pa.array(shapely.to_wkb(geometries, flavor="iso"), pa.large_binary())
        return encoded.cast(pa.binary())
    coords = np.ascontiguousarray(geometries.coords, "<f8").reshape(-1).view(np.uint8)
    data, offsets = _encode(geometries, coords, _NAN)
    is_present = geometries.kinds != MISSING
    buffers = [validity_buffer(is_present), offsets_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(is_present), buffers)


def to_shapely(geometries: FlatOrShapely) -> Array:
    """Shapely's geometries, of any kinds. For polygons alone, `polygons_of` is quicker."""
    if not isinstance(geometries, Flat):
        return geometries
    return np.asarray(shapely.from_wkb(to_wkb(geometries).to_numpy(zero_copy_only=False)))


@kernel
def _encode(flat: Flat, coords: Array, nan: Array) -> tuple[Array, Array]:
    """The bytes, and where each row's start. `coords` are the bytes of the flat's coordinates."""
    rows, axes = len(flat.kinds), flat.coords.shape[1]
    # Each row and each part has at most a header and, if it is an empty point, a NaN for each axis.
    headers = (_HEADER_BYTES + len(nan) * axes) * (rows + len(flat.part_offsets))
    out = np.empty(len(coords) + _COUNT_BYTES * len(flat.ring_offsets) + headers, np.uint8)
    offsets = np.zeros(rows + 1, np.int64)
    at = int64(0)
    for row in range(rows):
        kind, first, stop = int64(flat.kinds[row]), flat.row_offsets[row], flat.row_offsets[row + 1]
        if kind >= MULTIPOINT:
            # From MultiPoint on, Shapely's numbers are WKB's codes, and a member's code is 3 less.
            at = _put_count(out, _put_type(out, at, kind, axes), stop - first)
            code = kind - 3
        else:
            code = 1 if kind == POINT else 2 if kind in (LINE, RING) else POLYGON
        if first == stop and MISSING < kind < MULTIPOINT:
            at = _put_part(out, at, code, flat.ring_offsets[:1], coords, axes, nan)
        for part in range(first, stop):
            rings = flat.ring_offsets[flat.part_offsets[part] : flat.part_offsets[part + 1] + 1]
            at = _put_part(out, at, code, rings, coords, axes, nan)
        offsets[row + 1] = at
    return out[:at], offsets


@helper
def _put_part(
    out: Array, at: int, code: int, rings: Array, coords: Array, axes: int, nan: Array
) -> int:
    """A point (code 1), a line (2) or a polygon (3). `rings` are its own ring offsets."""
    at = _put_type(out, at, code, axes)
    is_point, is_empty, size = code == 1, len(rings) == 1, len(nan) * axes
    if is_point and is_empty:
        for _ in range(axes):
            at = copy_bytes(out, at, nan, int64(0), len(nan))
    elif code == POLYGON or is_empty:
        at = _put_count(out, at, len(rings) - 1)
    for ring in range(len(rings) - 1):
        if not is_point:
            at = _put_count(out, at, rings[ring + 1] - rings[ring])
        at = copy_bytes(out, at, coords, size * rings[ring], size * rings[ring + 1])
    return at


@inlined
def _put_type(out: Array, at: int, code: int, axes: int) -> int:
    out[at] = _LITTLE_ENDIAN
    return _put_count(out, at + 1, code + WITH_Z * (axes == 3))


@inlined
def _put_count(out: Array, at: int, count: int) -> int:
    for byte in range(_COUNT_BYTES):
        out[at + byte] = count >> 8 * byte & 0xFF
    return at + _COUNT_BYTES
