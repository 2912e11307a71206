"""Flat polygons to GeoJSON-like dictionaries."""

from itertools import pairwise
from typing import Any

import numpy as np

from rasterpoly.adapters.repeats import share_rows
from rasterpoly.pipeline.engine import Polygons


def to_mappings(polygons: Polygons) -> list[dict[str, Any]]:
    """One dictionary per region, in scan order, with rings as lists of (x, y) tuples."""
    distinct, number = share_rows(polygons.coords)
    xs, ys = distinct.T.tolist()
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
