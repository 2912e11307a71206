"""Asking the slab tree about points."""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, kernel
from rasterpoly.crossing.edges import ends_of, rounding_slack
from rasterpoly.crossing.rule import OUTSIDE, location_from, meet_ray
from rasterpoly.crossing.slabs import (
    BUCKET,
    HIGH_EAST,
    HIGH_WEST,
    LOW_EAST,
    LOW_WEST,
    SlabTree,
    leaf_of,
)
from rasterpoly.crossing.sorting import sort_by_keys

_POLYGON, _ON_EDGE = 0, 1  # the columns of a hit


class _Scratch(NamedTuple):
    """Room for one point's findings."""

    hits: Array  # a row for each trapezoid that holds or touches the point
    order: Array
    spare: Array
    polygons: Array
    locations: Array


@inlined
def _may_hold(band: Array, share: float, y: float) -> bool:
    """Whether a point, that share of the way across the slab, may be in a band."""
    low = band[LOW_WEST] + share * (band[LOW_EAST] - band[LOW_WEST])
    high = band[HIGH_WEST] + share * (band[HIGH_EAST] - band[HIGH_WEST])
    low -= rounding_slack(band[LOW_WEST], band[LOW_EAST])
    high += rounding_slack(band[HIGH_WEST], band[HIGH_EAST])
    return bool((low <= y) & (y <= high))


@inlined
def _test_bucket(tree: SlabTree, bucket: Array, x: float, y: float, hits: Array, count: int) -> int:
    for number in bucket:
        trapezoid = tree.trapezoids[number]
        if x < trapezoid["west"] or x > trapezoid["east"]:
            continue
        between = on_edge = False
        for edge in (trapezoid["floor"], trapezoid["roof"]):
            x1, y1, x2, y2 = ends_of(tree.points, edge)
            crosses, touches = meet_ray(x1, y1, x2, y2, x, y)
            between ^= crosses
            on_edge |= touches
        # On its west side, the crossings belong to the trapezoid before, as the rule says.
        if on_edge or (between and x > trapezoid["west"]):
            hits[count, _POLYGON], hits[count, _ON_EDGE] = trapezoid["polygon"], on_edge
            count += 1
    return count


@helper
def _find_hits(tree: SlabTree, x: float, y: float, hits: Array) -> int:
    """No trapezoid is twice on the way from a leaf to the root, so there is a hit each at most."""
    if not (tree.knots[0] <= x and x <= tree.knots[-1]):
        return 0
    count, node = 0, len(tree.slabs) // 2 + leaf_of(tree.knots, x)
    while node:
        slab, following = tree.slabs[node], tree.slabs[node + 1]
        node //= 2
        buckets = (following["first_band"] - slab["first_band"]) // 2
        if buckets == 0:
            continue
        width = slab["east"] - slab["west"]
        share = (x - slab["west"]) / width if width else 0.0
        band = 1
        while band:
            if _may_hold(tree.bands[slab["first_band"] + band], share, y):
                if band < buckets:
                    band *= 2
                    continue
                start = slab["first"] + (band - buckets) * BUCKET
                bucket = tree.filed[start : min(start + BUCKET, following["first"])]
                count = _test_bucket(tree, bucket, x, y, hits, count)
            while band % 2:  # climb out of right children; past the root, that gives 0
                band //= 2
            if band:
                band += 1
    return count


@helper
def _locate_in_all(tree: SlabTree, x: float, y: float, scratch: _Scratch) -> int:
    """List the polygons that hold or touch a point, in rising order. Return their number."""
    hits, order = scratch.hits, scratch.order[: _find_hits(tree, x, y, scratch.hits)]
    for place in range(len(order)):
        order[place] = place
    sort_by_keys(order, hits, scratch.spare)
    count = place = 0
    while place < len(order):
        polygon, first, on_edge = hits[order[place], _POLYGON], place, False
        while place < len(order) and hits[order[place], _POLYGON] == polygon:
            on_edge |= hits[order[place], _ON_EDGE] != 0
            place += 1
        location = location_from(place - first, on_edge)
        if location != OUTSIDE:
            scratch.polygons[count], scratch.locations[count] = polygon, location
            count += 1
    return count


@kernel
def _make_scratch(tree: SlabTree) -> _Scratch:
    most = len(tree.trapezoids)
    rows = np.empty((4, most), np.int32)
    return _Scratch(np.empty((most, 2), np.int32), rows[0], rows[1], rows[2], rows[3])


@kernel
def locate_in(tree: SlabTree, polygons: Array, xs: Array, ys: Array, out: Array) -> None:
    """This answers as `queries.locate_in` does."""
    scratch = _make_scratch(tree)
    for point in range(len(xs)):
        out[point] = OUTSIDE
        for match in range(_locate_in_all(tree, xs[point], ys[point], scratch)):
            if scratch.polygons[match] == (polygons[point] if len(polygons) else 0):
                out[point] = scratch.locations[match]


@kernel
def locate_one(tree: SlabTree, x: float, y: float) -> int:
    """One point's location, in a tree of one polygon."""
    scratch = _make_scratch(tree)
    return int(scratch.locations[0]) if _locate_in_all(tree, x, y, scratch) else OUTSIDE


@kernel
def first_match(tree: SlabTree, xs: Array, ys: Array, out: Array) -> None:
    """This answers as `queries.first_match` does."""
    scratch = _make_scratch(tree)
    for point in range(len(xs)):
        matches = _locate_in_all(tree, xs[point], ys[point], scratch)
        out[point] = scratch.polygons[0] if matches else -1


@kernel
def all_matches(
    tree: SlabTree, xs: Array, ys: Array, wanted: tuple[int, int], resume: int, pairs: Array
) -> tuple[int, int]:
    """This answers as `queries.all_matches` does."""
    scratch = _make_scratch(tree)
    least, most = wanted
    points, polygons, count = pairs[0], pairs[1], 0
    for point in range(resume, len(xs)):
        matches = _locate_in_all(tree, xs[point], ys[point], scratch)
        if count + matches > len(points):
            return count, point
        for match in range(matches):
            if least <= scratch.locations[match] and scratch.locations[match] <= most:
                points[count], polygons[count] = point, scratch.polygons[match]
                count += 1
    return count, len(xs)
