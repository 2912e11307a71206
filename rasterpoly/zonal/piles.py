"""The median of a large zone whose values seldom repeat, so that tallies would save nothing."""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, kernel
from rasterpoly.zonal import tallies
from rasterpoly.zonal.moments import counts
from rasterpoly.zonal.weights import Weighed, weight_of

LEAST_PIXELS = 2**14
_SAMPLE = 2**12
_MOST_REPEATS = 64  # in a sample, which then comes from over 100,000 distinct values
_MARGIN = 4 * int(_SAMPLE**0.5) // 2  # four standard errors of the median's rank in a sample


class Pile(NamedTuple):
    """Values as they are stored, in runs that share a weight."""

    values: Array
    offsets: Array
    weights: Array


def pile_up(weighed: Weighed, place: int, size: int, pixels: Array, counted: Array) -> Pile | None:
    """The values of one zone of `size` pixels, or None if they repeat enough for a tally."""
    pile = Pile(*_gather(weighed, place, size, pixels, counted))
    sample = np.sort(pile.values[:: len(pile.values) // _SAMPLE + 1])
    repeats = np.count_nonzero(sample[1:] == sample[:-1])
    return pile if repeats <= _MOST_REPEATS and len(pile.values) >= LEAST_PIXELS else None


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
    """The values within limits and their weights. Those beyond become −∞ and ∞."""
    values, weights = np.empty(len(pile.values) + 2), np.empty(len(pile.values) + 2)
    values[0], values[1], weights[0], weights[1], count = -np.inf, np.inf, 0.0, 0.0, 2
    for run, weight in enumerate(pile.weights):
        below = above = 0
        for value in pile.values[pile.offsets[run] : pile.offsets[run + 1]]:
            below, above = below + (value < low), above + (value > high)
            values[np.uint64(count)], weights[np.uint64(count)] = value + 0.0, weight
            count += (value >= low) & (value <= high)
        weights[0] += below * weight
        weights[1] += above * weight
    return values[:count].copy(), weights[:count].copy()
