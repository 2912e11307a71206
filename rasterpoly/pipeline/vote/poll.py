"""A sample of the pixels that a vote could change, each with its class and the scores there.

Pixels are drawn by a hash of their cell, which is the same in any window. An even lattice would
meet a straight border at one distance all along, and misjudge who gains there.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, inlined, int64, kernel, uint64
from rasterpoly.pipeline.vote.ballots import FIRST_KEY, HIDDEN, Ballots
from rasterpoly.pipeline.vote.paint import WHOLE, cell_at, parts_of_cell
from rasterpoly.pipeline.vote.scores import (
    BLOCK,
    MIXED,
    TAP_BITS,
    Blur,
    blend,
    new_scorer,
    score_row,
)

_MODULUS, _MULTIPLIER = 2**31, 0x2C1B3C6D
_PARTS_TO_A_TAP = WHOLE**2 >> TAP_BITS


class Poll(NamedTuple):
    keys: Array  # of the classes that it met, from `FIRST_KEY` on
    blocks: Array  # the scores at each pixel
    kinds: Array  # and its own class


def poll_of(ballots: Ballots, keys: Array, blur: Blur, rate: float, top: int, bottom: int) -> Poll:
    """About `rate` pixels from each cell, in rows `top` to `bottom`."""
    blocks, kinds = _draw(ballots, blur, rate, top, bottom)
    is_met = _kinds_met(blocks, kinds, FIRST_KEY + len(keys))
    _renumber(blocks, kinds, np.cumsum(is_met) - 1)
    return Poll(keys[is_met[FIRST_KEY:]].astype(np.uint64), blocks, kinds)


def joined(polls: Sequence[Poll]) -> Poll:
    keys = np.unique(np.concatenate([poll.keys for poll in polls]))
    blocks = np.concatenate([poll.blocks for poll in polls], dtype=BLOCK)
    kinds, start = np.concatenate([poll.kinds for poll in polls]), 0
    for poll in polls:
        numbers = np.append(np.arange(FIRST_KEY), FIRST_KEY + np.searchsorted(keys, poll.keys))
        own = slice(start, start := start + len(poll.kinds))
        _renumber(blocks[own], kinds[own], numbers)
    return Poll(keys, blocks, kinds)


@kernel
def _draw(ballots: Ballots, blur: Blur, rate: float, top: int, bottom: int) -> tuple[Array, Array]:
    scorer, (down, across), width = new_scorer(ballots, blur), blur[:2], ballots.codes.shape[1]
    first, last, columns = cell_at(top, down), cell_at(bottom - 1, down), len(scorer.counts)
    scores = np.empty((2, columns), BLOCK)
    parts_down, parts_across = parts_of_cell(down), parts_of_cell(across)
    blocks, kinds, count = np.empty(0, BLOCK), np.empty(0, np.uint32), 0
    score_row(ballots, blur, scorer, first, scores[first % 2])
    for row in range(first, last + 1):
        upper, lower = scores[row % 2], scores[(row + 1) % 2]
        score_row(ballots, blur, scorer, row + 1, lower)
        room = count + (columns + 1) * (int64(rate) + 1)
        if room > len(kinds):
            blocks, kinds = _widened(blocks, kinds, count, 2 * room)
        for column in range(-1, columns):
            west, east = uint64(max(column, 0)), uint64(min(column + 1, columns - 1))
            corners = upper[west], upper[east], lower[west], lower[east]
            if corners[0].sole == corners[1].sole == corners[2].sole == corners[3].sole != MIXED:
                continue
            draw = _hashed(_hashed(row + 1) + column + 1)
            for _ in range(int64(rate + draw / _MODULUS)):
                draw = _hashed(draw + 1)
                below, beside = draw % down, draw // down % across
                y, x = row * down + down // 2 + below, column * across + across // 2 + beside
                if top <= y < bottom and 0 <= x < width:
                    kinds[count] = ballots.kind_of[ballots.codes[y - ballots.top, x]]
                    taps = _bilinear(parts_down[below], parts_across[beside])
                    blend(scorer, corners, taps, blocks[count])
                    count += kinds[count] != HIDDEN and blocks[count].listed > 1
    return _widened(blocks, kinds, count, count)


@kernel
def _widened(blocks: Array, kinds: Array, count: int, size: int) -> tuple[Array, Array]:
    more_blocks, more_kinds = np.empty(size, BLOCK), np.empty(size, np.uint32)
    for pixel in range(count):
        more_blocks[pixel], more_kinds[pixel] = blocks[pixel], kinds[pixel]
    return more_blocks, more_kinds


@inlined
def _hashed(number: int) -> int:
    for shift in (15, 12, 16):
        number = (number ^ number >> shift) * _MULTIPLIER % _MODULUS
    return number ^ number >> 15


@inlined
def _bilinear(south: int, east: int) -> tuple[int, int, int, int]:
    """The taps of a cell's corners, in reading order, at a point that far into it."""
    north, west, unit = WHOLE - south, WHOLE - east, _PARTS_TO_A_TAP
    return north * west // unit, north * east // unit, south * west // unit, south * east // unit


@kernel
def _kinds_met(blocks: Array, kinds: Array, count: int) -> Array:
    is_met = np.zeros(count, np.bool_)
    is_met[:FIRST_KEY] = True
    for pixel, block in enumerate(blocks):
        is_met[kinds[pixel]] = True
        for entry in range(block.listed):
            is_met[block.kinds[entry]] = True
    return is_met


@kernel
def _renumber(blocks: Array, kinds: Array, numbers: Array) -> None:
    for pixel, block in enumerate(blocks):
        kinds[pixel] = numbers[kinds[pixel]]
        for entry in range(block.listed):
            block.kinds[entry] = numbers[block.kinds[entry]]
