"""The statistics that need only running sums: count, sum, mean, std, min and max."""

from typing import Any

import numpy as np
import pandas as pd

from rasterpoly.adapters.rasters.sources.bands import Packing
from rasterpoly.core.bits import prefetch
from rasterpoly.core.jit import Array, helper, inlined, int64, kernel, record
from rasterpoly.zonal.weights import Weighed, weight_of

NAMES = ("count", "sum", "mean", "std", "min", "max")
_SPANS_AHEAD = 32  # each row of a zone is far from the last in memory, so it is asked for early


def no_moments(count: int, dtype: np.dtype[Any]) -> Array:
    """`count` and `total` are by coverage, and `weight` and `weighted` their twins by all weights.

    `spread` is the weighted sum of squared distances from the mean.
    """
    sums = dict.fromkeys(["count", "total", "weight", "weighted", "spread"], "f8")
    extreme = dtype if dtype.itemsize == 8 else "f8"  # a float would round long integers
    moments = np.zeros(count, record(**sums, least=extreme, most=extreme))
    moments["most"], moments["least"] = _limits(dtype)
    return moments


def _limits(dtype: np.dtype[Any]) -> tuple[float, float]:
    return (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def measure(weighed: Weighed, pixels: Array, counted: Array, with_spread: bool) -> Array:
    """Each zone's moments. `counted` is empty if all pixels count."""
    dtype = pixels.dtype
    zero = 0.0 if dtype.kind == "f" or dtype.itemsize == 8 else 0  # integers add many times faster
    moments, limits = no_moments(len(weighed.found.zones), dtype), np.array(_limits(dtype), dtype)
    _measure(weighed, pixels, counted, limits, zero, with_spread, moments)
    return moments


@kernel
def _measure(
    weighed: Weighed,
    pixels: Array,
    counted: Array,
    limits: Array,
    zero: float,
    with_spread: bool,
    moments: Array,
) -> None:
    for place in range(len(moments)):
        _sum_spans(weighed, pixels, counted, limits, zero, moments, place)
        if with_spread and moments[place].count > 0:
            mean = moments[place].weighted / moments[place].weight
            moments[place].spread = _spread_about(weighed, place, pixels, counted, mean)


@inlined
def counts(pixels: Array, counted: Array, row: np.uint64, column: int | np.uint64) -> bool:
    is_number = pixels[row, column] == pixels[row, column]  # NaN differs from itself
    return is_number & (counted.size == 0 or counted[row, column] != 0)


@helper
def _sum_spans(
    weighed: Weighed,
    pixels: Array,
    counted: Array,
    limits: Array,
    zero: float,
    moments: Array,
    place: int,
) -> None:
    lowest, highest = limits[0], limits[1]
    found, least, most = weighed.found, highest, lowest
    covered = totals = weights = weighted = 0.0
    for index in range(found.offsets[place], found.offsets[place + 1]):
        span, weight = found.spans[np.uint64(index)], weight_of(weighed, index)
        coming = found.spans[np.uint64(min(index + _SPANS_AHEAD, len(found.spans) - 1))]
        prefetch(pixels, int64(coming.row) * pixels.shape[1] + coming.start)
        row, count, total = np.uint64(span.row), 0, zero
        # The compiler does as much for integers by itself.
        if isinstance(zero, float) and span.stop - span.start >= 8:
            count, total, least, most = _sum_fours(pixels, counted, span, least, most)
        for column in range(np.uint64(span.start + count), np.uint64(span.stop)):
            value, is_counted = pixels[row, column], counts(pixels, counted, row, column)
            low, high = value if is_counted else highest, value if is_counted else lowest
            least, most = _lesser(low, least), _greater(high, most)
            count, total = count + is_counted, total + (value + zero if is_counted else zero)
        covered, totals = covered + span.weight * count, totals + span.weight * total
        weights, weighted = weights + weight * count, weighted + weight * total
    own = moments[place]
    own.count, own.total, own.weight, own.weighted = covered, totals, weights, weighted
    own.least, own.most = least, most


@inlined
def _sum_fours(
    pixels: Array, counted: Array, span: Any, least: float, most: float
) -> tuple[int, float, float, float]:
    """Take four pixels at a time while all count, so that no step waits for the one before."""
    row, start, total = np.uint64(span.row), span.start + 0, 0.0
    while start + 4 <= span.stop:
        at = np.uint64(start), np.uint64(start + 1), np.uint64(start + 2), np.uint64(start + 3)
        a, b, c, d = pixels[row, at[0]], pixels[row, at[1]], pixels[row, at[2]], pixels[row, at[3]]
        four = (np.float64(a) + np.float64(b)) + (np.float64(c) + np.float64(d))
        all_count = four == four
        if counted.size:
            for column in at:
                all_count &= counted[row, column] != 0
        if not all_count:
            break
        least = _lesser(least, _lesser(_lesser(a, b), _lesser(c, d)))
        most = _greater(most, _greater(_greater(a, b), _greater(c, d)))
        start, total = start + 4, total + four
    return start - span.start, total, least, most


@inlined
def _lesser(one: float, other: float) -> float:
    """One instruction, where `min` takes several to mind NaN."""
    return one if one < other else other


@inlined
def _greater(one: float, other: float) -> float:
    return one if one > other else other


@helper
def _spread_about(
    weighed: Weighed, place: int, pixels: Array, counted: Array, mean: float
) -> float:
    spread, found = 0.0, weighed.found
    for index in range(found.offsets[place], found.offsets[place + 1]):
        span = found.spans[index]
        row, squares = np.uint64(span.row), 0.0
        for column in range(np.uint64(span.start), np.uint64(span.stop)):
            squares += (
                (pixels[row, column] - mean) ** 2 if counts(pixels, counted, row, column) else 0.0
            )
        spread += weight_of(weighed, index) * squares
    return spread


@kernel
def add_moments(totals: Array, zones: Array, more: Array) -> None:
    for place, zone in enumerate(zones):
        old, new = totals[zone], more[place]
        if old.count > 0 and new.count > 0:  # the two means differ from the joint one
            gap = old.weighted / old.weight - new.weighted / new.weight
            old.spread += gap * gap * old.weight * new.weight / (old.weight + new.weight)
        old.count, old.total = old.count + new.count, old.total + new.total
        old.weight, old.weighted = old.weight + new.weight, old.weighted + new.weighted
        old.spread += new.spread
        old.least, old.most = min(old.least, new.least), max(old.most, new.most)


def statistic(name: str, moments: Array, packing: Packing) -> Any:
    """One statistic in real units, from moments of the stored numbers."""
    if name == "count":
        return moments["count"].copy()
    is_missing = moments["count"] == 0
    count, weight = (np.where(is_missing, np.nan, moments[each]) for each in ("count", "weight"))
    if name == "sum":
        return moments["total"] * packing.scale + count * packing.offset
    if name == "std":
        return np.sqrt(moments["spread"] / weight) * abs(packing.scale)
    if name == "mean":
        return packing.unpack(moments["weighted"] / weight)
    extremes = moments["least" if (name == "min") == (packing.scale >= 0) else "most"]
    return real_values(extremes, is_missing, packing)


def real_values(stored: Array, is_missing: Array, packing: Packing) -> Any:
    """A column of pixels' values, in which integers keep every digit."""
    if stored.dtype.kind != "f" and packing.is_plain:
        return pd.arrays.IntegerArray(np.ascontiguousarray(stored), is_missing.copy())
    return packing.unpack(np.where(is_missing, np.nan, stored.astype(float)))
