"""The crossing test for a whole row of pixels at once.

Each edge notes, in every row that it passes, the column from which on it adds to the crossing
number. Summing those *changes* from the left gives *spans*: runs of pixels with one weight::

      ·   · ╱ ·   ·   · │ ·        by centres:   0   0   1   1   1   0
           +1           −1         by coverage:  0  .1  .9   1   1   0

By centres, the ray runs along the row, and the rule is that of `meet_ray`. So a centre on a border
belongs to the polygon on its left, or above it, and to no other. By coverage, an edge adds the
height that it spans in the row, and to the pixel that it cuts, the share that lies to its right.

Each part of a zone is filled by the even-odd rule, and the parts are united. By centres that holds
for any zone. By coverage, the zones must first go through `tangles.untangled`.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rasterpoly.core.bits import trailing_zeros
from rasterpoly.core.flat import Flat, rings_of
from rasterpoly.core.jit import Array, frozen, helper, inlined, int64, kernel, record
from rasterpoly.crossing.edges import ends_of
from rasterpoly.crossing.rule import meet_ray

# Rows and columns count from the window's corner.
SPAN = record(row="i4", start="i4", stop="i4", weight="f8")
# `earlier` is in the same row. By centres, `here` is the number of the edge's part.
_CHANGE = record(column="i4", earlier="i4", here="f8", after="f8")
_NONE = -1
_SPANS_AT_A_TIME = 2**16  # they stay in the processor's cache until they are used
_ROUNDING = 1e-9  # of a pixel, or of a polygon that is smaller; less than this is no coverage

_Ends = tuple[float, float, float, float]  # an edge's x1, y1, x2 and y2, with y1 < y2


class Window(NamedTuple):
    top: int
    bottom: int
    left: int
    right: int


class Zones(NamedTuple):
    """Polygons in pixel coordinates: x is the column, and y the row."""

    flat: Flat
    boxes: Array  # each ring's least x and y, and greatest x and y; a shell's holds its holes
    senses: Array  # for each ring, 1 or −1: what an edge that runs down the rows adds


class Spans(NamedTuple):
    zones: Array
    offsets: Array  # where each of those zones' spans start
    spans: Array


@kernel
def zones_of(flat: Flat) -> Zones:
    coords, rings = flat.coords, len(flat.ring_offsets) - 1
    boxes, senses = np.empty((rings, 4)), np.empty(rings)
    for part in range(len(flat.part_offsets) - 1):
        for ring in range(flat.part_offsets[part], flat.part_offsets[part + 1]):
            start = flat.ring_offsets[ring]
            west = north = np.inf
            east = south = -np.inf
            area = 0.0
            for point in range(start + 1, flat.ring_offsets[ring + 1]):
                x, y = coords[point, 0], coords[point, 1]
                west, north, east, south = min(west, x), min(north, y), max(east, x), max(south, y)
                across = x + coords[point - 1, 0] - 2 * coords[start, 0]
                area += across * (y - coords[point - 1, 1])
            boxes[ring, 0], boxes[ring, 1] = west, north
            boxes[ring, 2], boxes[ring, 3] = east, south
            shell = flat.part_offsets[part]
            senses[ring] = 1.0 if (area < 0) == (ring == shell) else -1.0
            boxes[shell, 0], boxes[shell, 1] = (
                min(boxes[shell, 0], west),
                min(boxes[shell, 1], north),
            )
            boxes[shell, 2], boxes[shell, 3] = (
                max(boxes[shell, 2], east),
                max(boxes[shell, 3], south),
            )
    return Zones(flat, boxes, senses)


def scan(zones: Zones, chosen: Array, window: Window, by_coverage: bool) -> Iterator[Spans]:
    """The spans of the chosen zones in a window, a few zones at a time and in their order."""
    while len(chosen):
        offsets, spans = _scan(zones, chosen, window, by_coverage)
        yield Spans(chosen[: len(offsets) - 1], offsets, spans)
        chosen = chosen[len(offsets) - 1 :]


def centres_inside(zones: Zones, window: Window) -> Array:
    """For each pixel, whether any zone holds its centre."""
    out = np.zeros((window.bottom - window.top, window.right - window.left), np.uint8)
    every = np.arange(len(zones.flat.kinds))
    for found in scan(zones, every, window, by_coverage=False):
        burn(found, frozen(np.ones(len(every), np.uint8)), out)
    return out.view(bool)


class _Notes(NamedTuple):
    """One zone's changes, as a list for each row; and one row's, summed by column."""

    changes: Array
    latest: Array
    sums: Array
    changed: Array  # a bit for each column, so that summing can skip the others
    flips: Array  # a bit for each column where one part starts or stops


@kernel
def _scan(zones: Zones, chosen: Array, window: Window, by_coverage: bool) -> tuple[Array, Array]:
    width = window.right - window.left
    latest = np.full(window.bottom - window.top, _NONE, np.int32)
    sums, changed = np.zeros(width + 2), np.zeros(width // 64 + 2, np.uint64)
    flips = np.zeros(len(changed), np.uint64)
    notes = _Notes(np.empty(2**10, _CHANGE), latest, sums, changed, flips)
    offsets, spans = np.zeros(len(chosen) + 1, np.int64), np.empty(2 * _SPANS_AT_A_TIME, SPAN)
    done = 0
    while done < len(chosen) and offsets[done] < _SPANS_AT_A_TIME:
        most = _most_changes(zones, chosen[done], window, by_coverage)
        if most > len(notes.changes):
            notes = _Notes(np.empty(2 * most, _CHANGE), latest, sums, changed, flips)
        if offsets[done] + 2 * most + 1 > len(spans):  # a change starts two spans at the most
            if done:
                break
            spans = np.empty(2 * most + 1, SPAN)
        offsets[done + 1] = _scan_zone(
            zones, chosen[done], window, by_coverage, notes, spans, offsets[done]
        )
        done += 1
    return offsets[: done + 1], spans[: offsets[done]]


@inlined
def _meets(zones: Zones, ring: int, window: Window) -> bool:
    """A ring that misses the window adds as much there as it takes away."""
    across = (zones.boxes[ring, 0] < window.right) & (zones.boxes[ring, 2] > window.left)
    return across & (zones.boxes[ring, 1] < window.bottom) & (zones.boxes[ring, 3] > window.top)


@inlined
def _within(value: float, low: float, high: float) -> float:
    return min(max(value, float(low)), float(high))


@helper
def _most_changes(zones: Zones, zone: int, window: Window, by_coverage: bool) -> int:
    """An edge notes one for each row that it is in, and by coverage one for each column too."""
    coords, most = zones.flat.coords, 0.0
    for ring in range(*rings_of(zones.flat, zone)):
        if _meets(zones, ring, window):
            for point in range(
                zones.flat.ring_offsets[ring] + 1, zones.flat.ring_offsets[ring + 1]
            ):
                y1, y2 = coords[point - 1, 1], coords[point, 1]
                rows = abs(
                    _within(y2, window.top, window.bottom) - _within(y1, window.top, window.bottom)
                )
                columns = min(
                    abs(coords[point, 0] - coords[point - 1, 0]), window.right - window.left
                )
                most += (rows > 0) * (2 * rows + 6 + columns if by_coverage else rows + 1)
    return int64(most) + 1


@helper
def _scan_zone(
    zones: Zones,
    zone: int,
    window: Window,
    by_coverage: bool,
    notes: _Notes,
    spans: Array,
    count: int,
) -> int:
    coords, noted = zones.flat.coords, int64(0)
    west = north = np.inf
    east = south = -np.inf
    part = zones.flat.row_offsets[zone]
    for ring in range(*rings_of(zones.flat, zone)):
        if not _meets(zones, ring, window):
            continue
        while ring >= zones.flat.part_offsets[part + 1]:
            part += 1
        west, north = min(west, zones.boxes[ring, 0]), min(north, zones.boxes[ring, 1])
        east, south = max(east, zones.boxes[ring, 2]), max(south, zones.boxes[ring, 3])
        for point in range(zones.flat.ring_offsets[ring] + 1, zones.flat.ring_offsets[ring + 1]):
            x1, y1, x2, y2 = ends_of(coords, point - 1)
            sense = zones.senses[ring] if y1 < y2 else -zones.senses[ring]
            if y1 > y2:  # both sides of a border then do the same arithmetic
                x1, y1, x2, y2 = x2, y2, x1, y1
            if y1 == y2 or y2 <= window.top or y1 >= window.bottom:
                continue
            if by_coverage:
                noted = _note_coverage(notes, noted, window, (x1, y1, x2, y2), sense)
            else:
                noted = _note_centres(notes, noted, window, (x1, y1, x2, y2), float(part))
    if noted == 0:
        return count
    least = _ROUNDING * min((east - west) * (south - north), 1.0)
    first, last = int64(max(west, window.left)), int64(min(east + 1, window.right))
    for row in range(int64(max(north, window.top)), math.ceil(min(south, window.bottom))):
        if by_coverage:
            _add_changes(notes, row - window.top)
        else:
            _add_parts(notes, row - window.top, window.right - window.left)
        count = _sum_row(
            notes, row - window.top, first - window.left, last - window.left, least, spans, count
        )
    return count


@inlined
def _note(notes: _Notes, noted: int, row: int, column: int, here: float, after: float) -> int:
    change = notes.changes[np.uint64(noted)]
    change.column, change.here, change.after = column, here, after
    change.earlier, notes.latest[np.uint64(row)] = notes.latest[np.uint64(row)], noted
    return noted + 1


@inlined
def _note_centres(notes: _Notes, noted: int, window: Window, edge: _Ends, part: float) -> int:
    """Note the first centre right of the edge, in each row whose centres have y1 < y ≤ y2."""
    x1, y1, x2, y2 = edge
    first = _centre_after(y1, window.top, window.bottom)
    stop = _centre_after(y2, window.top, window.bottom)
    if first == stop:
        return noted
    slope, doubt = (x2 - x1) / (y2 - y1), 1e-14 * (abs(x1) + abs(x2) + 1)  # over its rounding
    for row in range(first, stop):
        x = _within(x1 + (row + 0.5 - y1) * slope, window.left, window.right)
        column = int64(x)
        if abs(x - (column + 0.5)) <= doubt:
            column += meet_ray(y1, x1, y2, x2, row + 0.5, column + 0.5)[0]  # with x and y swapped
        else:
            column += x > column + 0.5
        noted = _note(
            notes, noted, row - window.top, min(column, window.right) - window.left, part, 0.0
        )
    return noted


@inlined
def _centre_after(y: float, top: int, bottom: int) -> int:
    """The first row whose centre is beyond y, within limits."""
    y = _within(y, top, bottom)
    return int64(y) + (y >= int64(y) + 0.5)


@inlined
def _note_coverage(notes: _Notes, noted: int, window: Window, edge: _Ends, sense: float) -> int:
    x1, y1, x2, y2 = edge
    slope, width = (x2 - x1) / (y2 - y1), window.right - window.left
    upper, end = max(y1, float(window.top)), min(y2, float(window.bottom))
    from_x = (x1 if upper == y1 else x1 + (upper - y1) * slope) - window.left
    for row in range(int64(upper), math.ceil(end)):
        lower = min(row + 1.0, end)
        to_x = (x2 if lower == y2 else x1 + (lower - y1) * slope) - window.left
        low, high, height = min(from_x, to_x), max(from_x, to_x), sense * (lower - upper)
        from_x, upper, line = to_x, lower, row - window.top
        if low >= width:
            continue
        column = int64(max(low, 0.0))
        if high <= 0:
            noted = _note(notes, noted, line, int64(0), height, 0.0)
        elif low >= 0 and high <= column + 1:
            passed = height * ((low + high) / 2 - column)
            noted = _note(notes, noted, line, column, height - passed, passed)
        else:
            rate = height / (high - low)
            if low < 0:
                noted = _note(notes, noted, line, int64(0), -rate * low, 0.0)
            for cut in range(column, math.ceil(min(high, float(width)))):
                start, stop = max(low - cut, 0.0), min(high - cut, 1.0)
                passed = rate * (stop - start) * (start + stop) / 2
                noted = _note(notes, noted, line, cut, rate * (stop - start) - passed, passed)
    return noted


@inlined
def _add_changes(notes: _Notes, row: int) -> None:
    """Move a row's changes into the sums."""
    sums, changed, one = notes.sums, notes.changed, np.uint64(1)
    index, notes.latest[row] = notes.latest[row], _NONE
    while index != _NONE:
        change = notes.changes[np.uint64(index)]
        column, index = np.uint64(change.column), change.earlier
        sums[column] += change.here
        sums[column + one] += change.after
        for each in (column, column + np.uint64(change.after != 0)):
            changed[each >> np.uint64(6)] |= one << (each & np.uint64(63))


@inlined
def _add_parts(notes: _Notes, row: int, width: int) -> None:
    """Move a row's crossings into the sums. From the left, each part's add 1 and −1 in turn."""
    index, notes.latest[row], one = notes.latest[row], _NONE, np.uint64(1)
    while index != _NONE:
        part, low, high, sense = notes.changes[np.uint64(index)].here, width, int64(0), 1.0
        while index != _NONE and notes.changes[np.uint64(index)].here == part:
            change = notes.changes[np.uint64(index)]
            column, index = change.column, change.earlier
            notes.flips[np.uint64(column >> 6)] ^= one << np.uint64(column & 63)
            low, high = min(low, column), max(high, column)
        for word in range(np.uint64(low >> 6), np.uint64((high >> 6) + 1)):
            bits, notes.flips[word] = notes.flips[word], 0
            notes.changed[word] |= bits
            while bits:
                notes.sums[np.uint64(64 * int64(word) + trailing_zeros(bits))] += sense
                bits, sense = bits & (bits - one), -sense


@inlined
def _sum_row(
    notes: _Notes, row: int, first: int, last: int, least: float, spans: Array, count: int
) -> int:
    """Append a row's spans, and clear the sums. Its changes are in columns `first` to `last`."""
    sums, changed, one = notes.sums, notes.changed, np.uint64(1)
    changed[last >> 6] |= one << np.uint64(last & 63)
    total, start = 0.0, 0
    for word in range(max(first - 1, 0) >> 6, (last + 1 >> 6) + 1):
        bits, changed[word] = changed[word], 0
        while bits:
            stop, bits = 64 * word + trailing_zeros(bits), bits & (bits - one)
            span = spans[np.uint64(count)]
            span.row, span.start, span.stop = row, start, min(stop, last)
            span.weight = 1.0 if total > 1 - _ROUNDING * 1e-3 else total
            count += (total > least) & (start < last)
            total, sums[stop], start = total + sums[stop], 0.0, stop
    return count


@kernel
def burn(found: Spans, values: Array, out: Array) -> None:
    """Give the pixels of each zone's spans that zone's value."""
    for place, zone in enumerate(found.zones):
        value = values[zone]
        for index in range(found.offsets[place], found.offsets[place + 1]):
            span = found.spans[index]
            for column in range(np.uint64(span.start), np.uint64(span.stop)):
                out[np.uint64(span.row), column] = value
