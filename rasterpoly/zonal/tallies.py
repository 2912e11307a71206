"""The statistics that need each value's weight in each zone: median, majority and fractions."""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.flat import offsets_of
from rasterpoly.core.jit import Array, helper, inlined, int64, kernel
from rasterpoly.core.repeats import SCRAMBLE
from rasterpoly.crossing.scanline import Spans
from rasterpoly.zonal.moments import counts
from rasterpoly.zonal.weights import Weighed, weight_of

NAMES = ("median", "majority", "fractions")
_TIE = 1e-9  # weights that differ by a smaller share are equal but for rounding


class Tallies(NamedTuple):
    """For each of some zones, its distinct values and their weights, in no order."""

    zones: Array
    offsets: Array
    values: Array
    weights: Array

    def take(self, chosen: Array) -> "Tallies":
        """`chosen` is True for the zones to keep."""
        sizes = np.diff(self.offsets)
        kept, offsets = np.repeat(chosen, sizes), offsets_of(sizes[chosen])
        return Tallies(self.zones[chosen], offsets, self.values[kept], self.weights[kept])


@kernel
def pixels_in(found: Spans) -> Array:
    """How many each zone touches."""
    sizes = np.zeros(len(found.zones), np.int64)
    for place in range(len(sizes)):
        for span in found.spans[found.offsets[place] : found.offsets[place + 1]]:
            sizes[place] += span.stop - span.start
    return sizes


def tally(weighed: Weighed, sizes: Array, pixels: Array, counted: Array) -> Tallies:
    """`sizes` are those of `pixels_in`, or 0 for zones to pass over."""
    keys, most = (
        pixels.view(f"u{pixels.itemsize}"),
        sizes.clip(0, 2 ** min(8 * pixels.itemsize, 62)),
    )
    offsets, keys, weights = _tally(weighed, most, pixels, keys, counted)
    return Tallies(weighed.found.zones, offsets, keys.view(pixels.dtype), weights)


def united(some: list[Tallies]) -> Tallies:
    """One tally for each zone, where it has several."""
    zones = np.concatenate([np.repeat(each.zones, np.diff(each.offsets)) for each in some])
    values, weights = (np.concatenate([each[field] for each in some]) for field in (2, 3))
    order = np.argsort(zones, kind="stable")
    starts = np.flatnonzero(np.diff(zones[order], prepend=-1))
    keys = values[order].view(f"u{values.itemsize}")
    offsets, keys, weights = unite(np.append(starts, len(order)), keys, weights[order])
    return Tallies(zones[order[starts]], offsets, keys.view(values.dtype), weights)


class _HashTable(NamedTuple):
    """A hash table of one zone's keys. A slot holds a place in `keys` and `weights`."""

    slots: Array
    keys: Array
    weights: Array


@inlined
def _add(
    table: _HashTable, bits: int, first: int, count: int, key: np.uint64, weight: float
) -> int:
    """The zone's keys are at `first` to `count`; slots that point before those are free."""
    slot = np.uint64(key) * SCRAMBLE >> np.uint64(64 - bits)
    while True:
        place = table.slots[slot]
        if place < first:
            table.slots[slot], table.keys[count], table.weights[count] = count, key, weight
            return count + 1
        if table.keys[np.uint64(place)] == key:
            table.weights[np.uint64(place)] += weight
            return count
        slot = slot + np.uint64(1) & np.uint64((1 << bits) - 1)


@inlined
def _bits_for(most_keys: int) -> int:
    """The bits in a slot's number, for a table that is at most half full."""
    bits = 4
    while 1 << bits < 2 * most_keys:
        bits += 1
    return bits


@inlined
def _slots_for(most_keys: Array) -> int:
    """Enough for any of the zones, which take turns."""
    largest = int64(0)
    for each in most_keys:
        largest = max(largest, each)
    return 1 << _bits_for(largest)


@kernel
def _tally(
    weighed: Weighed, most: Array, pixels: Array, keys: Array, counted: Array
) -> tuple[Array, Array, Array]:
    slots = np.full(_slots_for(most), -1, np.int64)
    table = _HashTable(slots, np.empty(most.sum(), keys.dtype), np.empty(most.sum()))
    offsets = np.zeros(len(most) + 1, np.int64)
    for place in range(len(most)):
        offsets[place + 1] = offsets[place]
        if most[place]:
            offsets[place + 1] = _tally_zone(
                weighed, place, pixels, keys, counted, table, _bits_for(most[place]), offsets[place]
            )
    return offsets, table.keys[: offsets[-1]].copy(), table.weights[: offsets[-1]].copy()


@helper
def _tally_zone(
    weighed: Weighed,
    place: int,
    pixels: Array,
    keys: Array,
    counted: Array,
    table: _HashTable,
    bits: int,
    first: int,
) -> int:
    count, found = first, weighed.found
    for index in range(found.offsets[place], found.offsets[place + 1]):
        span, weight = found.spans[np.uint64(index)], weight_of(weighed, index)
        row, column, stop = np.uint64(span.row), np.uint64(span.start), np.uint64(span.stop)
        while column < stop:
            start, is_counted = column, counts(pixels, counted, row, column)
            column += np.uint64(1)
            while (
                column < stop
                and keys[row, column] == keys[row, start]
                and counts(pixels, counted, row, column) == is_counted
            ):
                column += np.uint64(1)
            if is_counted:  # −0.0 has the key of 0
                key = keys[row, start] if pixels[row, start] != 0 else keys.dtype.type(0)
                count = _add(table, bits, first, count, key, weight * (column - start))
    return count


@kernel
def unite(starts: Array, keys: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Within each group, add up the weights of equal keys."""
    most = np.diff(starts)
    slots = np.full(_slots_for(most), -1, np.int64)
    table = _HashTable(slots, np.empty_like(keys), np.empty_like(weights))
    offsets = np.zeros(len(starts), np.int64)
    for place in range(len(most)):
        count, bits = offsets[place], _bits_for(most[place])
        for index in range(starts[place], starts[place + 1]):
            count = _add(table, bits, offsets[place], count, keys[index], weights[index])
        offsets[place + 1] = count
    return offsets, table.keys[: offsets[-1]], table.weights[: offsets[-1]]


@kernel
def totals(tallies: Tallies) -> Array:
    found = np.empty(len(tallies.zones))
    for place in range(len(found)):
        found[place] = tallies.weights[tallies.offsets[place] : tallies.offsets[place + 1]].sum()
    return found


@kernel
def majorities(tallies: Tallies) -> Array:
    """Each zone's heaviest value; of equals, the highest. It is 0 for a zone with none."""
    found = np.zeros(len(tallies.zones), tallies.values.dtype)
    for place in range(len(found)):
        start, stop = tallies.offsets[place], tallies.offsets[place + 1]
        heaviest, is_first = 0.0, True
        for index in range(start, stop):
            heaviest = max(heaviest, tallies.weights[index])
        for index in range(start, stop):
            is_heaviest = tallies.weights[index] >= heaviest * (1 - _TIE)
            if is_heaviest and (is_first or tallies.values[index] > found[place]):
                found[place], is_first = tallies.values[index], False
    return found


@kernel
def medians(offsets: Array, values: Array, weights: Array) -> Array:
    """It reorders the values, which are float64, and their weights."""
    found = np.full(len(offsets) - 1, np.nan)
    for place in range(len(found)):
        start, stop = offsets[place], offsets[place + 1]
        if start < stop:
            found[place] = _median(values[start:stop], weights[start:stop])
    return found


@helper
def _median(values: Array, weights: Array) -> float:
    """Quickselect: the value at half the weight, or the mean of the two that meet there."""
    half = weights.sum() / 2
    start, stop, below, following, chance = 0, len(values), 0.0, np.inf, np.uint64(1)
    while True:
        chance = chance * SCRAMBLE + np.uint64(1)
        drawn = start + int64((chance >> np.uint64(33)) % np.uint64(stop - start))
        _swap(values, weights, drawn, stop - 1)
        pivot, lower, lighter = values[stop - 1], start, below
        for index in range(start, stop - 1):
            is_lower = values[index] < pivot
            lighter += weights[index] * is_lower
            _swap(values, weights, index, lower)
            lower += is_lower
        _swap(values, weights, lower, stop - 1)
        through = lighter + weights[lower]
        if lighter >= half * (1 - _TIE) and lower > start:
            stop, following = lower, pivot
        elif through < half * (1 - _TIE) and lower + 1 < stop:
            start, below = lower + 1, through
        elif through > half * (1 + _TIE):
            return pivot
        else:
            for index in range(lower + 1, stop):
                following = min(following, values[index])
            return pivot / 2 + following / 2


@inlined
def _swap(values: Array, weights: Array, one: int, other: int) -> None:
    first, second = np.uint64(one), np.uint64(other)
    values[first], values[second] = values[second], values[first]
    weights[first], weights[second] = weights[second], weights[first]
