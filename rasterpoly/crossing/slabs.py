"""The slab tree: an index for polygons that crowd any grid, such as slivers, fans and rings.

It is a segment tree over x. Each node is an upright *slab*, the union of its two children's, and a
trapezoid is filed in the O(log n) widest slabs that it spans::

    │       1       │      Within a slab, trapezoids that do not cross lie one above another,
    │   2   │   3   │      whatever their slant. They are sorted and put in buckets, under a binary
    │ 4 │ 5 │ 6 │ 7 │      tree of *bands*. A band is two slanted lines that enclose all below it.

A point visits the slabs above its leaf, and in each the bands that hold it: O(log² n) steps. Both
kinds of tree are heaps, in which node i has the children 2i and 2i + 1.
"""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array, helper, inlined, kernel
from rasterpoly.core.limits import require_memory
from rasterpoly.crossing.edges import ends_of, height_at
from rasterpoly.crossing.sorting import sort_by_keys
from rasterpoly.crossing.trapezoids import cut_into_trapezoids

MAX_COORDINATE = 1e300  # the bands need differences and sums that do not overflow

_ENDS_PER_LEAF = 64  # so at most this many trapezoids span only part of a leaf
BUCKET = 4
LOW_WEST, LOW_EAST, HIGH_WEST, HIGH_EAST = range(4)  # a band's heights at its slab's sides
_SLAB = np.dtype([("west", "f8"), ("east", "f8"), ("first", "i8"), ("first_band", "i8")])


class SlabTree(NamedTuple):
    points: Array
    trapezoids: Array
    knots: Array  # leaf 2k is the line x = knots[k]; leaf 2k + 1 lies between that and the next
    slabs: Array  # a heap whose second half is the leaves, and one more to end the last
    filed: Array  # the trapezoids' numbers, slab by slab
    bands: Array


def build_slab_tree(polygons: Flat) -> SlabTree:
    trapezoids = cut_into_trapezoids(polygons)
    ends = np.sort(np.concatenate([trapezoids["west"], trapezoids["east"]]))
    knots = np.unique(np.append(ends[::_ENDS_PER_LEAF], ends[-1]))
    slabs, leaves = _plan_slabs(trapezoids, knots)
    entries, bands = int(slabs[-1]["first"]), int(slabs[-1]["first_band"])
    require_memory(4 * entries + 32 * bands, "the polygons' index", "take fewer polygons at a time")
    filed = np.empty(entries, np.int32)
    tree = SlabTree(polygons.coords, trapezoids, knots, slabs, filed, np.empty((bands, 4)))
    _fill_slabs(tree, leaves)
    return tree


@inlined
def leaf_of(knots: Array, x: float) -> int:
    """The leaf that holds x, which must lie from the first knot to the last."""
    knot, span = 0, len(knots)
    while span > 1:
        half = span >> 1
        knot += half if knots[knot + half] <= x else 0
        span -= half
    return 2 * knot + int(knots[knot] < x)


@inlined
def _bucket_count(trapezoids: int) -> int:
    return (trapezoids + BUCKET - 1) // BUCKET


@kernel
def _plan_slabs(trapezoids: Array, knots: Array) -> tuple[Array, Array]:
    """The slabs, with room set aside for each; and each trapezoid's first and last leaf."""
    first_leaf = 1
    while first_leaf < 2 * len(knots):
        first_leaf *= 2
    slabs = np.empty(2 * first_leaf + 1, _SLAB)
    for leaf in range(first_leaf):
        slabs[first_leaf + leaf]["west"] = knots[min(leaf // 2, len(knots) - 1)]
        slabs[first_leaf + leaf]["east"] = knots[min((leaf + 1) // 2, len(knots) - 1)]
    for node in range(first_leaf - 1, 0, -1):
        slabs[node]["west"] = slabs[2 * node]["west"]
        slabs[node]["east"] = slabs[2 * node + 1]["east"]

    leaves = np.empty((len(trapezoids), 2), np.int32)
    for number in range(len(trapezoids)):
        leaves[number, 0] = first_leaf + leaf_of(knots, trapezoids[number]["west"])
        leaves[number, 1] = first_leaf + leaf_of(knots, trapezoids[number]["east"])
    counts = np.zeros(len(slabs), np.int64)
    _file_trapezoids(leaves, counts, np.empty(0, np.int32))
    first = first_band = 0
    for node in range(len(slabs)):
        slabs[node]["first"], slabs[node]["first_band"] = first, first_band
        first += counts[node]
        first_band += 2 * _bucket_count(counts[node])
    return slabs, leaves


@helper
def _file_trapezoids(leaves: Array, slots: Array, filed: Array) -> None:
    """Advance the slot of each slab that a trapezoid goes in; fill it too, unless only counting."""
    for number in range(len(leaves)):
        start, stop = int(leaves[number, 0]), int(leaves[number, 1]) + 1
        # An odd leaf has a width, which a trapezoid that ends in it spans only in part. That must
        # stay in the leaf, or every slab above could fill with such ends. The first stays anyway,
        # being a right child.
        if stop % 2 == 0:
            stop -= 1
            _file(slots, filed, stop, number)
        while start < stop:
            if start % 2:
                _file(slots, filed, start, number)
            if stop % 2:
                _file(slots, filed, stop - 1, number)
            start, stop = (start + 1) // 2, stop // 2


@inlined
def _file(slots: Array, filed: Array, node: int, number: int) -> None:
    if len(filed):
        filed[slots[node]] = number
    slots[node] += 1


@kernel
def _fill_slabs(tree: SlabTree, leaves: Array) -> None:
    """File the trapezoids, sort each slab's from south to north, and work out its bands."""
    slabs = tree.slabs
    slots = np.empty(len(slabs), np.int64)
    for node in range(len(slabs)):
        slots[node] = slabs[node]["first"]
    _file_trapezoids(leaves, slots, tree.filed)

    most = len(tree.trapezoids)
    own_bands, middles = np.empty((most, 4)), np.empty((most, 2))
    order, spare = np.empty(most, np.int32), np.empty(most, np.int32)
    for node in range(1, len(slabs) - 1):
        filed = tree.filed[slabs[node]["first"] : slabs[node + 1]["first"]]
        if len(filed) == 0:
            continue
        bands = tree.bands[slabs[node]["first_band"] : slabs[node + 1]["first_band"]]
        for place in range(len(filed)):
            band = own_bands[place]
            _enclose(tree, filed[place], slabs[node]["west"], slabs[node]["east"], band)
            middles[place, 0] = band[LOW_WEST] + band[LOW_EAST]
            middles[place, 1] = band[HIGH_WEST] + band[HIGH_EAST]
            order[place] = place
        sort_by_keys(order[: len(filed)], middles, spare)
        _stack_bands(own_bands, order[: len(filed)], bands)
        for place in range(len(filed)):
            spare[place] = filed[order[place]]
        for place in range(len(filed)):
            filed[place] = spare[place]


@helper
def _enclose(tree: SlabTree, number: int, west: float, east: float, band: Array) -> None:
    """Set the band that holds one trapezoid, in the slab from `west` to `east`."""
    trapezoid = tree.trapezoids[number]
    if trapezoid["west"] == trapezoid["east"]:
        _, y1, _, y2 = ends_of(tree.points, trapezoid["floor"])
        low_west = low_east = min(y1, y2)
        high_west = high_east = max(y1, y2)
    else:
        low_west, high_west = _heights(tree, number, max(west, trapezoid["west"]))
        low_east, high_east = _heights(tree, number, min(east, trapezoid["east"]))
    if trapezoid["west"] > west or trapezoid["east"] < east:  # heights not at the slab's sides
        low_west = low_east = min(low_west, low_east)
        high_west = high_east = max(high_west, high_east)
    band[LOW_WEST], band[LOW_EAST] = low_west, low_east
    band[HIGH_WEST], band[HIGH_EAST] = high_west, high_east


@inlined
def _heights(tree: SlabTree, number: int, x: float) -> tuple[float, float]:
    """An interval that holds both sides of a trapezoid at x, even if the roof is the lower."""
    floor_low, floor_high = height_at(tree.points, tree.trapezoids[number]["floor"], x)
    roof_low, roof_high = height_at(tree.points, tree.trapezoids[number]["roof"], x)
    return min(floor_low, roof_low), max(floor_high, roof_high)


@helper
def _stack_bands(own_bands: Array, order: Array, bands: Array) -> None:
    """Fill a slab's heap of bands, whose second half is the buckets'."""
    buckets = len(bands) // 2
    for band in range(len(bands)):
        bands[band, LOW_WEST] = bands[band, LOW_EAST] = np.inf
        bands[band, HIGH_WEST] = bands[band, HIGH_EAST] = -np.inf
    for place in range(len(order)):
        _widen(bands[buckets + place // BUCKET], own_bands[order[place]])
    for band in range(len(bands) - 1, 1, -1):
        _widen(bands[band // 2], bands[band])


@inlined
def _widen(band: Array, other: Array) -> None:
    """A line that is below another at both sides of the slab is below it all the way across."""
    for low in (LOW_WEST, LOW_EAST):
        band[low] = min(band[low], other[low])
    for high in (HIGH_WEST, HIGH_EAST):
        band[high] = max(band[high], other[high])
