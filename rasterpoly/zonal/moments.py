"""The statistics that need only running sums: count, sum, mean, std, min and max."""

import numpy as np

from rasterpoly.adapters.rasters.sources.bands import Packing
from rasterpoly.core.jit import Array, helper, inlined, kernel, record
from rasterpoly.crossing.scanline import Spans

NAMES = ("count", "sum", "mean", "std", "min", "max")
# `spread` is the weighted sum of squared distances from the mean.
MOMENTS = record(count="f8", total="f8", spread="f8", least="f8", most="f8")


def no_moments(count: int) -> Array:
    moments = np.zeros(count, MOMENTS)
    moments["least"], moments["most"] = np.inf, -np.inf
    return moments


def measure(found: Spans, pixels: Array, counted: Array, with_spread: bool) -> Array:
    """Each zone's moments. `counted` is empty if all pixels count."""
    is_float = pixels.dtype.kind == "f"
    limits = (
        (-np.inf, np.inf) if is_float else (np.iinfo(pixels.dtype).min, np.iinfo(pixels.dtype).max)
    )
    zero = 0.0 if is_float or pixels.itemsize == 8 else 0  # whole numbers add many times faster
    moments = no_moments(len(found.zones))
    _measure(found, pixels, counted, np.array(limits, pixels.dtype), zero, with_spread, moments)
    return moments


@kernel
def _measure(
    found: Spans,
    pixels: Array,
    counted: Array,
    limits: Array,
    zero: float,
    with_spread: bool,
    moments: Array,
) -> None:
    for place in range(len(found.zones)):
        own = found.spans[found.offsets[place] : found.offsets[place + 1]]
        _sum_spans(own, pixels, counted, limits, zero, moments, place)
        if with_spread and moments[place].count > 0:
            mean = moments[place].total / moments[place].count
            moments[place].spread = _spread_about(own, pixels, counted, mean)


@inlined
def counts(pixels: Array, counted: Array, row: np.uint64, column: int | np.uint64) -> bool:
    is_number = pixels[row, column] == pixels[row, column]  # NaN differs from itself
    return is_number & (counted.size == 0 or counted[row, column] != 0)


@helper
def _sum_spans(
    spans: Array,
    pixels: Array,
    counted: Array,
    limits: Array,
    zero: float,
    moments: Array,
    place: int,
) -> None:
    lowest, highest = limits[0], limits[1]
    weights, totals, least, most = 0.0, 0.0, highest, lowest
    for span in spans:
        row, count, total = np.uint64(span.row), 0, zero
        for column in range(np.uint64(span.start), np.uint64(span.stop)):
            value, is_counted = pixels[row, column], counts(pixels, counted, row, column)
            low, high = value if is_counted else highest, value if is_counted else lowest
            least, most = low if low < least else least, high if high > most else most
            count, total = count + is_counted, total + (value + zero if is_counted else zero)
        weights, totals = weights + span.weight * count, totals + span.weight * total
    if weights > 0:
        own = moments[place]
        own.count, own.total, own.least, own.most = weights, totals, least, most


@helper
def _spread_about(spans: Array, pixels: Array, counted: Array, mean: float) -> float:
    spread = 0.0
    for span in spans:
        row, squares = np.uint64(span.row), 0.0
        for column in range(np.uint64(span.start), np.uint64(span.stop)):
            squares += (
                (pixels[row, column] - mean) ** 2 if counts(pixels, counted, row, column) else 0.0
            )
        spread += span.weight * squares
    return spread


@kernel
def add_moments(totals: Array, zones: Array, more: Array) -> None:
    for place, zone in enumerate(zones):
        old, new = totals[zone], more[place]
        if old.count > 0 and new.count > 0:  # the two means differ from the joint one
            gap = old.total / old.count - new.total / new.count
            old.spread += gap * gap * old.count * new.count / (old.count + new.count)
        old.count, old.total = old.count + new.count, old.total + new.total
        old.spread += new.spread
        old.least, old.most = min(old.least, new.least), max(old.most, new.most)


def statistic(name: str, moments: Array, packing: Packing) -> Array:
    """One statistic in real units, from moments of the stored numbers."""
    if name == "count":
        return moments["count"].copy()
    count = np.where(moments["count"] > 0, moments["count"], np.nan)
    if name == "sum":
        return moments["total"] * packing.scale + count * packing.offset
    if name == "std":
        return np.sqrt(moments["spread"] / count) * abs(packing.scale)
    if name == "mean":
        return packing.unpack(moments["total"] / count)
    extreme = moments["least" if (name == "min") == (packing.scale >= 0) else "most"]
    return packing.unpack(np.where(count > 0, extreme, np.nan))
