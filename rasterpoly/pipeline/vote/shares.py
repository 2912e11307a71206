"""Weights for the classes, with which each wins about as much of the map as it had.

A plain vote feeds the common classes. So it is first tried on the pixels of a poll, for some
rounds, and each round raises the weights of the classes that lost.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, float32, inlined, kernel, uint64
from rasterpoly.pipeline.sheet import Protected
from rasterpoly.pipeline.vote.ballots import FIRST_KEY, HIDDEN, LEFT_OUT
from rasterpoly.pipeline.vote.poll import MOST_WEIGHT, Poll, joined

_ROUNDS = 8
_CHANCE = 1.0  # standard deviations


class Weights(NamedTuple):
    keys: Array  # of the classes from `FIRST_KEY` on
    by_kind: Array

    def for_keys(self, keys: Array) -> Array:
        """The weights of a window's classes. One that no poll has met has a plain weight."""
        weights = np.ones(FIRST_KEY + len(keys), np.float32)
        _, own, theirs = np.intersect1d(self.keys, keys.astype(np.uint64), True, True)
        weights[FIRST_KEY + theirs] = self.by_kind[FIRST_KEY + own]
        weights[HIDDEN], weights[LEFT_OUT] = 0, self.by_kind[LEFT_OUT]
        return weights


def weigh(polls: Sequence[Poll], protected: Protected | None) -> Weights:
    keys, voters = joined(polls)
    return Weights(keys, _balance(voters, fixed_kinds(keys, protected)))


def fixed_kinds(keys: Array, protected: Protected | None) -> Array:
    """Which classes keep all their pixels."""
    is_fixed = np.zeros(FIRST_KEY + len(keys), np.bool_)
    if protected is not None:
        is_fixed[LEFT_OUT], is_fixed[FIRST_KEY:] = protected.has_left_out, protected.among(keys)
    return is_fixed


@kernel
def _balance(voters: Array, is_fixed: Array) -> Array:
    """Fixed classes keep plain weights, and what they take is made up to nobody."""
    weights, had = np.ones(len(is_fixed), np.float32), np.zeros(len(is_fixed), np.int64)
    for voter in voters:
        had[voter.own] += 1
    for _ in range(_ROUNDS):
        gains, losses = np.zeros(len(had), np.int64), np.zeros(len(had), np.int64)
        for voter in voters:
            winner = _winner(voter, weights)
            if winner != voter.own and not is_fixed[voter.own] and not is_fixed[winner]:
                gains[winner] += 1
                losses[voter.own] += 1
        for kind in range(len(had)):
            # Chasing what is only the poll's chance would move borders for nothing.
            lack, chance = losses[kind] - gains[kind], _CHANCE * (losses[kind] + gains[kind]) ** 0.5
            sure = lack - min(max(lack, -chance), chance)
            change = 1 + sure / (had[kind] - lack + 1)
            weights[kind] = min(max(weights[kind] * change, 1 / MOST_WEIGHT), MOST_WEIGHT)
    return weights


@inlined
def _winner(voter: np.record, weights: Array) -> int:
    best, holder = float32(0), voter.own
    for entry in range(uint64(voter.listed)):
        score = voter.scores[entry] * weights[voter.kinds[entry]]
        holder = voter.kinds[entry] if score > best else holder
        best = score if score > best else best
    return holder
