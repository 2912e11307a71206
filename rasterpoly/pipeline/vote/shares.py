"""Weights for the classes, with which each wins about as much of the map as it had.

A plain vote feeds the common classes. So it is first tried on the pixels of a poll, for some
rounds, and each round raises the weights of the classes that lost.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, int64, kernel, uint64
from rasterpoly.pipeline.sheet import Protected
from rasterpoly.pipeline.vote.ballots import FIRST_KEY, LEFT_OUT
from rasterpoly.pipeline.vote.paint import winner_of
from rasterpoly.pipeline.vote.poll import Poll, joined

_PLAIN_WEIGHT = 256
_MOST_FAVOUR = 3.0  # more would let a class win where it has hardly any pixels
_ROUNDS, _PACE = 20, 0.7
_DOUBT = 8  # pixels, so that a class that the poll hardly met stays near a plain weight


class Weights(NamedTuple):
    keys: Array  # of the classes from `FIRST_KEY` on
    by_kind: Array

    def for_keys(self, keys: Array) -> Array:
        """The weights of a window's classes. One that no poll has met has a plain weight."""
        weights = np.full(FIRST_KEY + len(keys), _PLAIN_WEIGHT, np.int64)
        _, own, theirs = np.intersect1d(self.keys, keys.astype(np.uint64), True, True)
        weights[FIRST_KEY + theirs] = self.by_kind[FIRST_KEY + own]
        weights[LEFT_OUT] = self.by_kind[LEFT_OUT]
        return weights


def weigh(polls: Sequence[Poll], protected: Protected | None) -> Weights:
    keys, blocks, kinds = joined(polls)
    return Weights(keys, _balance(blocks, kinds, fixed_kinds(keys, protected)))


def fixed_kinds(keys: Array, protected: Protected | None) -> Array:
    """Which classes keep all their pixels."""
    is_fixed = np.zeros(FIRST_KEY + len(keys), np.bool_)
    if protected is not None:
        is_fixed[LEFT_OUT], is_fixed[FIRST_KEY:] = protected.has_left_out, protected.among(keys)
    return is_fixed


@kernel
def _balance(blocks: Array, kinds: Array, is_fixed: Array) -> Array:
    """Fixed classes keep plain weights, and the others share out what they lose to those."""
    free, had = np.flatnonzero(~is_fixed[kinds]), np.zeros(len(is_fixed), np.int64)
    for pixel in free:
        had[kinds[pixel]] += 1
    favours, weights = np.ones(len(had)), np.full(len(had), _PLAIN_WEIGHT, np.int64)
    for _ in range(_ROUNDS):
        won, kept = np.zeros(len(had), np.int64), 0
        for pixel in free:
            winner = uint64(winner_of(blocks[pixel], weights))
            won[winner] += 1
            kept += not is_fixed[winner]
        for kind in range(len(had)):
            if not is_fixed[kind]:
                change = (had[kind] * kept / max(len(free), 1) + _DOUBT) / (won[kind] + _DOUBT)
                favour = favours[kind] * change**_PACE
                favours[kind] = min(max(favour, 1 / _MOST_FAVOUR), _MOST_FAVOUR)
                weights[kind] = int64(favours[kind] * _PLAIN_WEIGHT + 0.5)
    return weights
