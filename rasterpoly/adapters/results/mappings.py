"""Flat polygons to GeoJSON-like dictionaries."""

from collections import deque
from collections.abc import Iterable
from itertools import repeat
from operator import setitem
from typing import Any

import numpy as np

from rasterpoly.adapters.rasters.raster import Raster
from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.core.limits import while_they_fit
from rasterpoly.core.repeats import share_rows
from rasterpoly.pipeline.regions import Regions

_BYTES_PER_VERTEX = 130  # a tuple of two floats, in a list


def to_pairs(batches: Iterable[Regions], raster: Raster) -> list[tuple[dict[str, Any], float]]:
    """(geometry, value) for each region, in scan order."""
    pairs: list[tuple[dict[str, Any], float]] = []
    firsts = []
    for polygons in while_they_fit(batches, _BYTES_PER_VERTEX):
        values = _as_floats(raster.values_of(polygons.keys))
        pairs += zip(_to_mappings(polygons.geometry), values, strict=True)
        firsts.append(polygons.firsts)
    if len(firsts) == 1:
        return pairs
    return [pairs[at] for at in np.argsort(np.concatenate(firsts), kind="stable").tolist()]


def _as_floats(values: Array) -> list[float]:
    """The values as rasterio gives them, except for integers that a float would round."""
    numbers = values.astype(float).tolist()
    if values.itemsize == 8 and values.dtype.kind in "iu":
        pairs = zip(numbers, values.tolist(), strict=True)
        return [number if number == exact else exact for number, exact in pairs]
    return numbers


def _to_mappings(polygons: Flat) -> list[dict[str, Any]]:
    """One dictionary per region, in scan order, with rings as lists of (x, y) tuples."""
    distinct, number = share_rows(polygons.coords)
    numbers, which = share_rows(distinct.reshape(-1, 1))
    xs, ys = numbers.ravel().astype(object).take(which.reshape(-1, 2).T).tolist()
    points = np.fromiter(zip(xs, ys, strict=True), object, len(xs)).take(number).tolist()
    faces = _cut_up(_cut_up(points, polygons.ring_offsets), polygons.part_offsets)
    if len(faces) == len(polygons.kinds):
        mappings = list(map(dict.copy, repeat({"type": "Polygon", "coordinates": []}, len(faces))))
        deque(map(setitem, mappings, repeat("coordinates"), faces), maxlen=0)
        return mappings
    return [
        {"type": "Polygon", "coordinates": parts[0]}
        if len(parts) == 1
        else {"type": "MultiPolygon", "coordinates": parts}
        for parts in _cut_up(faces, polygons.row_offsets)
    ]


def _cut_up(items: list[Any], offsets: Array) -> list[list[Any]]:
    """This uses `map`, since in a loop of Python's, the collector would rescan the growing heap."""
    ends = offsets.tolist()
    return list(map(items.__getitem__, map(slice, ends, ends[1:])))
