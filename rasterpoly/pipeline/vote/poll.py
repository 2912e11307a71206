"""A sample of the pixels that a vote could change, each with its class and the scores there.

Pixels are drawn by a hash of their tile, which is the same in any window. An even lattice would
meet a straight border at one distance all along, and misjudge who gains there.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, float32, helper, inlined, int64, kernel, record, uint64
from rasterpoly.pipeline.vote.ballots import FIRST_KEY, HIDDEN, Ballots
from rasterpoly.pipeline.vote.paint import beats
from rasterpoly.pipeline.vote.scores import (
    TILE_ROWS,
    Blur,
    Planes,
    between,
    corner_of,
    edges_of,
    forget,
    new_planes,
    parts_of_cell,
    score_tile,
    tiles_in,
)

# With a wider range, a class could keep lines of under a third of the width.
LEAST_WEIGHT, MOST_WEIGHT = 0.6, 2.7
_MOST_RATIO = MOST_WEIGHT / LEAST_WEIGHT
_LISTED = 6
_MODULUS, _MULTIPLIER = 2**31, 0x2C1B3C6D

# A pixel's own class, and the best of the classes that could win there. The first `listed` count.
VOTER = record(own="u4", listed="u4", kinds=("u4", (_LISTED,)), scores=("f4", (_LISTED,)))


class Poll(NamedTuple):
    keys: Array  # of the classes that it met, from `FIRST_KEY` on
    voters: Array


def poll_of(
    ballots: Ballots, keys: Array, blur: Blur, rate: float, window: tuple[int, int], height: int
) -> Poll:
    """The share `rate` of the pixels in a window, of a raster with this height."""
    voters = _draw(ballots, blur, rate, *window, height)
    is_met = _kinds_met(voters, FIRST_KEY + len(keys))
    _renumber(voters, np.cumsum(is_met) - 1)
    return Poll(keys[is_met[FIRST_KEY:]].astype(np.uint64), voters)


def joined(polls: Sequence[Poll]) -> Poll:
    keys = np.unique(np.concatenate([poll.keys for poll in polls]))
    voters, start = np.concatenate([poll.voters for poll in polls], dtype=VOTER), 0
    for poll in polls:
        numbers = np.append(np.arange(FIRST_KEY), FIRST_KEY + np.searchsorted(keys, poll.keys))
        _renumber(voters[start : start + len(poll.voters)], numbers)
        start += len(poll.voters)
    return Poll(keys, voters)


@kernel
def _draw(ballots: Ballots, blur: Blur, rate: float, top: int, bottom: int, height: int) -> Array:
    planes, width = new_planes(ballots, blur), ballots.codes.shape[1]
    parts_down, parts_across = parts_of_cell(blur.down), parts_of_cell(blur.across)
    voters, count, step = np.empty(0, VOTER), 0, TILE_ROWS * blur.down
    for tile in tiles_in(blur, top, bottom, width):
        # Pixels are drawn from the whole tile, also where it is outside the window.
        rows, columns = min(step, height - tile.row * step), tile.right - tile.left
        draw = _hashed(_hashed(tile.row) + tile.column)
        wanted = int64(rate * rows * columns + draw / _MODULUS)
        candidates = score_tile(ballots, blur, tile, planes) if wanted else 0
        if count + wanted > len(voters):
            voters = _resized(voters, count, 2 * (count + wanted))
        for _ in range(wanted if candidates else 0):
            draw = _hashed(draw)
            y, x = tile.row * step + draw % rows, tile.left + _hashed(draw + 1) % columns
            if tile.top <= y < tile.bottom:
                voter, corner = voters[count], corner_of(blur, tile, y, x)
                voter.own = ballots.kind_of[ballots.codes[y - ballots.top, x]]
                parts = parts_down[y % blur.down], parts_across[x % blur.across]
                _list_classes(planes, candidates, corner, tile.stride, parts, voter)
                is_settled = voter.listed == 1 and voter.kinds[0] == voter.own
                count += voter.own != HIDDEN and not is_settled
        forget(planes, candidates)
    return _resized(voters, count, count)


@kernel
def _resized(voters: Array, count: int, size: int) -> Array:
    resized = np.empty(size, VOTER)
    for index in range(count):
        resized[index] = voters[index]
    return resized


@inlined
def _hashed(number: int) -> int:
    for shift in (15, 12, 16):
        number = ((number ^ number >> shift) * _MULTIPLIER + 1) % _MODULUS
    return number ^ number >> 15


@helper
def _list_classes(
    planes: Planes,
    count: int,
    corner: int,
    stride: int,
    parts: tuple[float, float],
    voter: np.record,
) -> None:
    """List them from the highest score down, as far as weights could make up the difference."""
    scores, kinds, listed, best = planes.spare, planes.met, 0, float32(0)
    row = corner // stride
    for plane in range(uint64(count)):
        candidate = planes.candidates[plane]
        if not candidate.first_row - 1 <= row < candidate.stop_row:
            continue
        west, east = edges_of(planes.scores[plane], corner, stride, parts[0])
        kind, score = candidate.kind, between(west, east, parts[1])
        if score * _MOST_RATIO > best and kind != HIDDEN:
            best, place, listed = max(best, score), listed, min(listed + 1, _LISTED)
            while place and beats(score, kind, scores[place - 1], kinds[place - 1]):
                scores[place], kinds[place] = scores[place - 1], kinds[place - 1]
                place -= 1
            scores[place], kinds[place] = score, kind
    voter.listed = 0
    for place in range(listed):
        voter.scores[place], voter.kinds[place] = scores[place], kinds[place]
        voter.listed += scores[place] * _MOST_RATIO > best


@kernel
def _kinds_met(voters: Array, count: int) -> Array:
    is_met = np.zeros(count, np.bool_)
    is_met[:FIRST_KEY] = True
    for voter in voters:
        is_met[voter.own] = True
        for entry in range(voter.listed):
            is_met[voter.kinds[entry]] = True
    return is_met


@kernel
def _renumber(voters: Array, numbers: Array) -> None:
    for voter in voters:
        voter.own = numbers[voter.own]
        for entry in range(voter.listed):
            voter.kinds[entry] = numbers[voter.kinds[entry]]
