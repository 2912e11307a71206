"""Weights for the classes, with which each wins about as much of the map as it had.

A plain vote feeds the common classes. So it is first tried on the pixels of a poll, for some
rounds, and each round raises the weights of the classes that lost.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, float32, inlined, kernel, uint64
from rasterpoly.pipeline.sheet import Protected
from rasterpoly.pipeline.vote.ballots import FIRST_KEY, HIDDEN, LEFT_OUT
from rasterpoly.pipeline.vote.poll import LEAST_WEIGHT, MOST_WEIGHT, Poll, joined

_ROUNDS, _MOST_STEP = 12, 0.5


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
    """The weights of the best round. A thin class goes all at once, so the last may overshoot."""
    count = len(is_fixed)
    weights, had = np.ones(count, np.float32), np.zeros(count, np.int64)
    for voter in voters:
        had[voter.own] += 1
    paces, last_lacks, best, least_moved = np.ones(count), np.zeros(count), weights.copy(), np.inf
    for _ in range(_ROUNDS):
        lacks, moved = _lacks(voters, weights, is_fixed), 0.0
        for lack in lacks:
            moved += abs(lack)
        if moved < least_moved:
            best, least_moved = weights.copy(), moved
        if moved == 0:
            break
        for kind, lack in enumerate(lacks):
            paces[kind] /= 2 if lack * last_lacks[kind] < 0 else 1
            step = min(max(lack / (had[kind] - lack + 1), -_MOST_STEP), _MOST_STEP)
            weight = weights[kind] * (1 + paces[kind] * step)
            weights[kind] = min(max(weight, LEAST_WEIGHT), MOST_WEIGHT)
        last_lacks = lacks
    return best


@kernel
def _lacks(voters: Array, weights: Array, is_fixed: Array) -> Array:
    """What each class would lose, beyond the poll's chance; chasing that would move borders.

    Fixed classes lack nothing, and what they take is made up to nobody.
    """
    gains, losses = np.zeros(len(weights)), np.zeros(len(weights))
    for voter in voters:
        winner = _winner(voter, weights)
        if winner != voter.own and not is_fixed[voter.own] and not is_fixed[winner]:
            gains[winner] += 1
            losses[voter.own] += 1
    lacks = np.empty(len(weights))
    for kind in range(len(weights)):
        lack, chance = losses[kind] - gains[kind], math.sqrt(losses[kind] + gains[kind])
        lacks[kind] = lack - min(max(lack, -chance), chance)
    return lacks


@inlined
def _winner(voter: np.record, weights: Array) -> int:
    best, holder = float32(0), voter.own
    for entry in range(uint64(voter.listed)):
        score = voter.scores[entry] * weights[voter.kinds[entry]]
        holder = voter.kinds[entry] if score > best else holder
        best = score if score > best else best
    return holder
