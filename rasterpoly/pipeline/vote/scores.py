"""Each class's score round a place: its mask, blurred. Scores are kept for blocks of pixels.

A block is about as wide as the blur, so the cost does not grow with the width. It lists only its
best few classes, so the cost does not grow with their number. All sums are whole numbers, and ties
go to the lower class, so no result depends on where a window starts.

Rows of blocks are worked out from the top down, and only those that the blur still needs are kept::

    pixels ── count ──▶ one row ── blur across ──▶ the latest rows ── blur down ──▶ scores
"""

from typing import Any, NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, int64, kernel, record, uint64
from rasterpoly.pipeline.vote.ballots import HIDDEN, Ballots

LISTED = 8  # classes in a block
FULL_SCORE = 2**12  # of a block that has one class all round it
TAP_BITS = 10  # a blur's taps add up to two to this power
MIXED = 2**32 - 1

# The first `listed` entries are in use. `sole` is the class that has the full score, or `MIXED`.
BLOCK = record(sole="u4", listed="u4", kinds=("u4", (LISTED,)), scores=("u2", (LISTED,)))


class Blur(NamedTuple):
    down: int  # a block's size in pixels
    across: int
    taps_down: Array  # for each row of blocks, since pixels may change their size on the ground
    taps_across: Array


class Scorer(NamedTuple):
    """What `score_row` keeps between its calls."""

    counts: Array  # one row of blocks
    latest: Array  # rows that are blurred across, each at its number modulo their count
    next_row: Array  # one number: the first row that has not been counted
    differences: Array  # for each column of pixels
    sums: Array  # for each class, in the block at hand
    met: Array  # the classes whose sums are not 0


@kernel
def new_scorer(ballots: Ballots, blur: Blur) -> Scorer:
    width, classes = ballots.codes.shape[1], len(ballots.code_of)
    columns = -(-width // blur.across)
    return Scorer(
        np.empty(columns, BLOCK),
        np.empty((blur.taps_down.shape[1], columns), BLOCK),
        np.zeros(1, np.int64),
        np.empty(width, ballots.codes.dtype),
        np.zeros(classes, np.int64),
        np.empty(classes + 1, np.uint32),
    )


@helper
def score_row(ballots: Ballots, blur: Blur, scorer: Scorer, row: int, out: Array) -> None:
    """The scores of a row of blocks. Rows are asked for from the top down.

    Beyond the first and the last, the scores stay as they are there.
    """
    row = min(max(row, 0), len(blur.taps_down) - 1)
    latest, taps = scorer.latest, blur.taps_down[row]
    radius, rows = len(taps) // 2, len(blur.taps_down)
    first, stop = max(row - radius, 0), min(row + radius + 1, rows)
    for near in range(max(first, scorer.next_row[0]), stop):
        top = near * blur.down - ballots.top
        _count(ballots.codes[top : top + blur.down], ballots.kind_of, blur, scorer)
        _blur_across(scorer, blur.taps_across[near], latest[near % len(latest)])
    scorer.next_row[0] = stop
    _blur_down(scorer, taps[first - row + radius : stop - row + radius], first, out)


@inlined
def blend(scorer: Scorer, corners: tuple[Any, ...], parts: tuple[int, ...], out: np.record) -> None:
    """The scores between some blocks, of which each has a part that is a tap's size."""
    met = 0
    for corner in range(len(corners)):
        met = _add_block(scorer, met, corners[corner], parts[corner])
    _store(scorer, met, 2.0**-TAP_BITS, out)


@helper
def _count(codes: Array, kind_of: Array, blur: Blur, scorer: Scorer) -> None:
    """Each class's share of each block in these rows of pixels."""
    (height, width), differences, counts = codes.shape, scorer.differences, scorer.counts
    _find_differences(codes, differences)
    to_score = FULL_SCORE / (blur.down * blur.across)
    for column in range(len(counts)):
        left, right = uint64(column * blur.across), uint64(min((column + 1) * blur.across, width))
        strays = differences[left] & 0
        for x in range(left, right):
            strays |= differences[x] | codes[0, x] ^ codes[0, left]
        if strays == 0 and height * int64(right - left) == blur.down * blur.across:
            _store_sole(counts[uint64(column)], kind_of[codes[0, left]])
            continue
        met = 0
        for x in range(left, right):
            if differences[x] == 0:  # most columns of a large block are of one class
                met = _add(scorer, met, kind_of[codes[0, x]], height)
            else:
                for y in range(uint64(height)):
                    met = _add(scorer, met, kind_of[codes[y, x]], 1)
        _store(scorer, _without_hidden(scorer, met), to_score, counts[uint64(column)])


@inlined
def _find_differences(rows: Array, differences: Array) -> None:
    """Leave 0 for each column that has one class throughout."""
    differences[:] = 0
    first = rows[0]
    for y in range(1, len(rows)):
        other = rows[y]
        for x in range(len(first)):
            differences[x] |= first[x] ^ other[x]


@inlined
def _without_hidden(scorer: Scorer, met: int) -> int:
    if scorer.sums[HIDDEN] == 0:
        return met
    scorer.sums[HIDDEN] = 0
    for place in range(met):
        if scorer.met[place] == HIDDEN:
            scorer.met[place] = scorer.met[met - 1]
    return met - 1


@helper
def _blur_across(scorer: Scorer, taps: Array, out: Array) -> None:
    counts, radius = scorer.counts, len(taps) // 2
    for column in range(len(counts)):
        first, stop = max(column - radius, 0), min(column + radius + 1, len(counts))
        sole = counts[uint64(column)].sole
        for near in range(uint64(first), uint64(stop)):
            sole = sole if counts[near].sole == sole else MIXED
        if sole != MIXED:
            _store_sole(out[uint64(column)], sole)
            continue
        met = 0
        for near in range(first, stop):
            met = _add_block(
                scorer, met, counts[uint64(near)], taps[uint64(near - column + radius)]
            )
        _store(scorer, met, 2.0**-TAP_BITS, out[uint64(column)])


@helper
def _blur_down(scorer: Scorer, taps: Array, first_row: int, out: Array) -> None:
    latest = scorer.latest
    first = first_row % len(latest)
    for column in range(uint64(len(out))):
        sole, row = latest[first, column].sole, first
        for _ in taps:
            sole = sole if latest[uint64(row), column].sole == sole else MIXED
            row = row + 1 if row + 1 < len(latest) else 0
        if sole != MIXED:
            _store_sole(out[column], sole)
            continue
        met, row = 0, first
        for tap in taps:
            met = _add_block(scorer, met, latest[uint64(row), column], tap)
            row = row + 1 if row + 1 < len(latest) else 0
        _store(scorer, met, 2.0**-TAP_BITS, out[column])


@inlined
def _add_block(scorer: Scorer, met: int, block: np.record, tap: int) -> int:
    for entry in range(uint64(block.listed if tap else 0)):
        met = _add(scorer, met, block.kinds[entry], int64(tap) * block.scores[entry])
    return met


@inlined
def _add(scorer: Scorer, met: int, kind: int, amount: int) -> int:
    """Add a positive amount to a class, and return the number of classes met."""
    scorer.met[uint64(met)] = kind
    met += scorer.sums[uint64(kind)] == 0
    scorer.sums[uint64(kind)] += amount
    return met


@inlined
def _store_sole(block: np.record, kind: int) -> None:
    block.sole, block.listed = kind, kind != HIDDEN
    block.kinds[0], block.scores[0] = kind, FULL_SCORE


@inlined
def _store(scorer: Scorer, met: int, to_score: float, block: np.record) -> None:
    """List the best of the classes met, and clear their sums for the next block."""
    sums, kinds = scorer.sums, scorer.met
    for place in range(LISTED if met > LISTED else 0):
        for other in range(place + 1, met):
            if (sums[kinds[other]], kinds[place]) > (sums[kinds[place]], kinds[other]):
                kinds[place], kinds[other] = kinds[other], kinds[place]
    block.sole, block.listed = MIXED, min(met, LISTED)
    for place in range(uint64(met)):
        kind = kinds[place]
        if place < LISTED:
            block.kinds[place], block.scores[place] = (
                kind,
                max(int64(sums[kind] * to_score + 0.5), 1),
            )
        sums[kind] = 0
