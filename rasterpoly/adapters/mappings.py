"""Flat polygons to GeoJSON-like dictionaries."""

from itertools import pairwise
from typing import Any

import numpy as np

from rasterpoly.jit import Array, kernel
from rasterpoly.pipeline.engine import Polygons

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


def to_mappings(polygons: Polygons) -> list[dict[str, Any]]:
    """One dictionary per region, in scan order, with rings as lists of (x, y) tuples."""
    distinct, number = _share_points(polygons.coords.view(np.uint64))
    xs, ys = distinct.view(np.float64).T.tolist()
    points = np.fromiter(zip(xs, ys, strict=True), object, len(xs)).take(number).tolist()
    rings = [points[start:stop] for start, stop in pairwise(polygons.ring_offsets.tolist())]
    faces = [rings[start:stop] for start, stop in pairwise(polygons.face_offsets.tolist())]
    if polygons.region_firsts is polygons.firsts:
        return [{"type": "Polygon", "coordinates": face} for face in faces]
    regions: dict[int, list[Any]] = {}
    for first, face in zip(polygons.region_firsts.tolist(), faces, strict=True):
        regions.setdefault(first, []).append(face)
    return [
        {"type": "Polygon", "coordinates": parts[0]}
        if len(parts) == 1
        else {"type": "MultiPolygon", "coordinates": parts}
        for parts in regions.values()
    ]


@kernel
def _share_points(points: Array) -> tuple[Array, Array]:
    """Fewer points, and each given point's number among them.

    Neighbours can share one tuple, and making tuples is most of the cost. A repeat that the table
    has forgotten costs a tuple, nothing more.
    """
    bits = 4
    while 1 << bits < len(points) and bits < 18:
        bits += 1
    recent = np.zeros(1 << bits, np.int64)
    distinct, number = np.empty_like(points), np.empty(len(points), np.int64)
    count = 0
    for index in range(len(points)):
        x, y = points[index, 0], points[index, 1]
        mixed = ((x ^ x >> np.uint64(32)) * _SCRAMBLE + (y ^ y >> np.uint64(32))) * _SCRAMBLE
        slot = mixed >> np.uint64(64 - bits)
        seen = recent[slot]
        if seen == count or distinct[seen, 0] != x or distinct[seen, 1] != y:
            seen = recent[slot] = count
            distinct[count, 0], distinct[count, 1] = x, y
            count += 1
        number[index] = seen
    return distinct[:count], number
