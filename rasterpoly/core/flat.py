"""The one flat form of geometry, laid out as GeoArrow's MultiPolygons are.

Rows hold parts, parts hold rings, and rings hold coordinates. Each array of offsets says where its
items start in the next array, and ends with that array's length::

    row_offsets    0           1                       3     a Polygon, and a MultiPolygon
    part_offsets   0           2           3           4     the first part has a hole
    ring_offsets   0     5     10          15          20
    coords         ·····|·····|·····      |·····      |

A line is a part with one "ring" that is not closed, and a point is a line of one coordinate.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, kernel

# Shapely's type numbers.
MISSING, POINT, LINE, RING, POLYGON, MULTIPOINT, MULTILINE, MULTIPOLYGON, COLLECTION = range(-1, 8)
_KIND_BY_PARTS = np.array([MISSING, POLYGON, MULTIPOLYGON], np.int32)


class Flat(NamedTuple):
    kinds: Array  # int32, for each row
    row_offsets: Array  # int64, as the other offsets are
    part_offsets: Array
    ring_offsets: Array
    coords: Array  # (x, y) rows, or (x, y, z)

    @property
    def coord_offsets(self) -> Array:
        """Where each row's coordinates start."""
        return self.ring_offsets[self.part_offsets[self.row_offsets]]

    @property
    def is_area(self) -> Array:
        return (self.kinds == POLYGON) | (self.kinds == MULTIPOLYGON)

    def rows_of(self, positions: Array) -> Array:
        """The rows that hold any of the coordinates at these positions."""
        if len(positions) == 0:
            return positions
        return np.unique(np.searchsorted(self.coord_offsets, positions, "right") - 1)

    def starts_edge(self) -> Array:
        """For each coordinate, whether another follows it in its ring."""
        followed = np.ones(len(self.coords), bool)
        followed[self.ring_offsets[1:] - 1] = False
        return followed

    def with_coords(self, before: Array, more: Array) -> "Flat":
        """The same rows, with coordinates added inside rings, before these rising positions."""
        return self._replace(
            ring_offsets=self.ring_offsets + np.searchsorted(before, self.ring_offsets),
            coords=_insert(self.coords, before, more),
        )


def polygons_from(part_offsets: Array, ring_offsets: Array, coords: Array) -> Flat:
    """One Polygon for each part."""
    rows = len(part_offsets) - 1
    kinds = np.full(rows, POLYGON, np.int32)
    return Flat(kinds, np.arange(rows + 1), part_offsets, ring_offsets, coords)


def offsets_of(sizes: Array) -> Array:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def concatenate(some: Sequence[Flat]) -> Flat:
    kinds, *levels, coords = zip(*some, strict=True)
    offsets = [offsets_of(np.concatenate([np.diff(each) for each in level])) for level in levels]
    return Flat(np.concatenate(kinds), offsets[0], offsets[1], offsets[2], np.concatenate(coords))


def take(flat: Flat, rows: Array) -> Flat:
    """These rows, in this order."""
    row_offsets, parts = _members(flat.row_offsets, rows.astype(np.int64, copy=False))
    part_offsets, rings = _members(flat.part_offsets, parts)
    ring_offsets, coords = take_rings(flat.ring_offsets, flat.coords, rings)
    return Flat(flat.kinds[rows], row_offsets, part_offsets, ring_offsets, coords)


def replace_rows(flat: Flat, rows: Array, others: Flat) -> Flat:
    order = np.arange(len(flat.kinds))
    order[rows] = len(order) + np.arange(len(rows))
    return take(concatenate([flat, others]), order)


def between(flat: Flat, start: int, stop: int) -> Flat:
    """A run of rows, which shares the coordinates' memory."""
    rows = flat.row_offsets[start : stop + 1]
    parts = flat.part_offsets[rows[0] : rows[-1] + 1]
    rings = flat.ring_offsets[parts[0] : parts[-1] + 1]
    coords = flat.coords[rings[0] : rings[-1]]
    return Flat(flat.kinds[start:stop], rows - rows[0], parts - parts[0], rings - rings[0], coords)


@inlined
def rings_of(flat: Flat, row: int) -> tuple[int, int]:
    """The number of a row's first ring, and of the one after its last."""
    first_part, next_part = flat.row_offsets[row], flat.row_offsets[row + 1]
    return flat.part_offsets[first_part], flat.part_offsets[next_part]


@kernel
def bounds(flat: Flat) -> Array:
    """West, south, east and north of each row's shells, lines or points; NaN if it has none."""
    boxes = np.empty((len(flat.kinds), 4))
    for row in range(len(boxes)):
        west, south, east, north = np.inf, np.inf, -np.inf, -np.inf
        for part in range(flat.row_offsets[row], flat.row_offsets[row + 1]):
            shell = flat.part_offsets[part]
            if shell == flat.part_offsets[part + 1]:
                continue
            for point in range(flat.ring_offsets[shell], flat.ring_offsets[shell + 1]):
                x, y = flat.coords[point, 0], flat.coords[point, 1]
                west, south, east, north = min(west, x), min(south, y), max(east, x), max(north, y)
        if west > east:
            west = south = east = north = np.nan
        boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3] = west, south, east, north
    return boxes


@kernel
def signed_area(points: Array, start: int, stop: int) -> float:
    """A closed ring's area, which is positive if the ring runs anticlockwise, with y up."""
    x0, y0 = points[start, 0], points[start, 1]
    area = 0.0
    for index in range(start + 1, stop - 1):
        area += (points[index, 0] - x0) * (points[index + 1, 1] - y0)
        area -= (points[index + 1, 0] - x0) * (points[index, 1] - y0)
    return area / 2


@kernel
def areas(flat: Flat) -> Array:
    """The areas of polygonal rows, whichever way their rings run."""
    found = np.zeros(len(flat.kinds))
    for row in range(len(found)):
        for part in range(flat.row_offsets[row], flat.row_offsets[row + 1]):
            for ring in range(flat.part_offsets[part], flat.part_offsets[part + 1]):
                start, stop = flat.ring_offsets[ring], flat.ring_offsets[ring + 1]
                area = abs(signed_area(flat.coords, start, stop))
                found[row] += area if ring == flat.part_offsets[part] else -area
    return found


def unite_rows(flat: Flat, starts: Array) -> Flat:
    """Make one polygonal row of those from each start to the next; the last start is the end."""
    row_offsets = flat.row_offsets[starts]
    kinds = _KIND_BY_PARTS.take(row_offsets[1:] - row_offsets[:-1], mode="clip")
    return flat._replace(kinds=kinds, row_offsets=row_offsets)


@kernel
def _insert(points: Array, before: Array, more: Array) -> Array:
    """Like `numpy.insert` of rows, at rising positions, but several times faster."""
    merged = np.empty((len(points) + len(more), points.shape[1]))
    added = 0
    for index in range(len(merged)):
        is_new = added < len(before) and before[added] + added == index
        for axis in range(points.shape[1]):
            merged[index, axis] = more[added, axis] if is_new else points[index - added, axis]
        added += is_new
    return merged


@kernel
def _members(offsets: Array, chosen: Array) -> tuple[Array, Array]:
    """The offsets of the chosen groups on their own, and the numbers of their members."""
    packed = np.empty(len(chosen) + 1, np.int64)
    _pack(offsets, chosen, packed)
    members = np.empty(packed[-1], np.int64)
    for place, group in enumerate(chosen):
        for member in range(packed[place + 1] - packed[place]):
            members[packed[place] + member] = offsets[group] + member
    return packed, members


@kernel
def take_rings(offsets: Array, coords: Array, chosen: Array) -> tuple[Array, Array]:
    packed, axes = np.empty(len(chosen) + 1, np.int64), coords.shape[1]
    _pack(offsets, chosen, packed)
    taken = np.empty((packed[-1], axes))
    for place, ring in enumerate(chosen):
        for point in range(packed[place + 1] - packed[place]):
            for axis in range(axes):
                taken[packed[place] + point, axis] = coords[offsets[ring] + point, axis]
    return packed, taken


@helper
def _pack(offsets: Array, chosen: Array, packed: Array) -> None:
    packed[0] = 0
    for place, group in enumerate(chosen):
        packed[place + 1] = packed[place] + offsets[group + 1] - offsets[group]
