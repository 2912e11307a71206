"""The median of a large zone with so many distinct values that tallies would save nothing."""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, kernel
from rasterpoly.zonal import tallies
from rasterpoly.zonal.moments import counts
from rasterpoly.zonal.weights import Weighed, weight_of

LEAST_PIXELS = 2**14
_SAMPLE = 2**12
_LEAST_DISTINCT = 2**16
_MARGIN = 4 * int(_SAMPLE**0.5) // 2  # four standard errors of the median's rank in a sample


class Pile(NamedTuple):
    """Values as they are stored, in runs that share a weight."""

    values: Array
    offsets: Array
    weights: Array


def pile_up(weighed: Weighed, place: int, size: int, pixels: Array, counted: Array) -> Pile | None:
    """The values of one zone of `size` pixels, or None if they repeat enough for a tally."""
    pile = Pile(*_gather(weighed, place, size, pixels, counted))
    is_worth_it = len(pile.values) >= LEAST_PIXELS and _distinct(pile.values) >= _LEAST_DISTINCT
    return pile if is_worth_it else None


def _distinct(values: Array) -> float:
    """Chao's estimate from a sample. A common value, such as a dry day's 0, does not sway it."""
    _, times = np.unique(values[:: len(values) // _SAMPLE + 1], return_counts=True)
    once, twice = np.count_nonzero(times == 1), np.count_nonzero(times == 2)
    return float(once**2 / (2 * twice + 2))


@kernel
def _gather(
    weighed: Weighed, place: int, size: int, pixels: Array, counted: Array
) -> tuple[Array, Array, Array]:
    first, stop = weighed.found.offsets[place], weighed.found.offsets[place + 1]
    values, count = np.empty(size, pixels.dtype), np.uint64(0)
    offsets, weights = np.zeros(stop - first + 1, np.int64), np.empty(stop - first)
    for run, span in enumerate(weighed.found.spans[first:stop]):
        row = np.uint64(span.row)
        for column in range(np.uint64(span.start), np.uint64(span.stop)):
            values[count] = pixels[row, column]
            count += np.uint64(counts(pixels, counted, row, column))
        offsets[run + 1], weights[run] = count, weight_of(weighed, first + run)
    return values if count == size else values[:count].copy(), offsets, weights


def median_of(piles: list[Pile]) -> float:
    """A sample tells between which two values to look. The rest count only by their weight."""
    step = sum(float((np.diff(each.offsets) * each.weights).sum()) for each in piles) / _SAMPLE
    sample = np.sort(np.concatenate([_sample(each, step) for each in piles])).astype(float)
    middle = len(sample) // 2
    low, high = sample[max(middle - _MARGIN, 0)], sample[min(middle + _MARGIN, len(sample) - 1)]
    median = _median_within(piles, low, high)
    return median if np.isfinite(median) else _median_within(piles, -np.inf, np.inf)


def _sample(pile: Pile, step: float) -> Array:
    """A value for each step of weight."""
    ends = np.append(0, np.cumsum(np.diff(pile.offsets) * pile.weights))
    places = np.interp(np.arange(step / 2, ends[-1], step), ends, pile.offsets)
    return pile.values.take(places.astype(np.int64), mode="clip")


def _median_within(piles: list[Pile], low: float, high: float) -> float:
    """It is not finite if the median is beyond the limits."""
    narrowed = zip(*(_narrow(each, low, high) for each in piles), strict=True)
    values, weights = map(np.concatenate, narrowed)
    _, values, weights = tallies.unite(np.array([0, len(values)]), values.view("u8"), weights)
    values, weights = values.view(float)[weights > 0], weights[weights > 0]
    return float(tallies.medians(np.array([0, len(values)]), values, weights)[0])


@kernel
def _narrow(pile: Pile, low: float, high: float) -> tuple[Array, Array]:
    """The values between limits and their weights, after those of −∞, each limit and ∞.

    Values beyond a limit count as infinite. Those at one may be most of the pile.
    """
    values, weights = np.empty(len(pile.values) + 5), np.empty(len(pile.values) + 5)
    values[0], values[1], values[2], values[3] = -np.inf, low + 0.0, high + 0.0, np.inf
    weights[:4], count = 0.0, 4
    for run, weight in enumerate(pile.weights):
        below = at_low = at_high = above = 0
        for value in pile.values[pile.offsets[run] : pile.offsets[run + 1]]:
            below, above = below + (value < low), above + (value > high)
            at_low, at_high = at_low + (value == low), at_high + (value == high)
            values[np.uint64(count)], weights[np.uint64(count)] = value + 0.0, weight
            count += (value > low) & (value < high)
        weights[0] += below * weight
        weights[1] += at_low * weight
        weights[2] += at_high * weight if high > low else 0.0
        weights[3] += above * weight
    return values[:count].copy(), weights[:count].copy()
