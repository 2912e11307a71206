"""Giving each pixel the class whose weighted score is highest there.

Scores stand at the blocks' centres, and are interpolated across each *cell* between four of those::

      ┌───────┬───────┐
      │   ●───┼───●   │     A class that wins at all four centres wins throughout the cell,
      ├───┼───┼───┼───┤     so only the cells on a border are worked out pixel by pixel.
      │   ●───┼───●   │
      └───────┴───────┘
"""

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, int64, kernel, record, uint64
from rasterpoly.pipeline.vote.ballots import HIDDEN, Ballots
from rasterpoly.pipeline.vote.scores import BLOCK, LISTED, Blur, new_scorer, score_row

_KIND_BITS = 30
_LAST_KIND = 2**_KIND_BITS - 1
_PART_BITS = 8  # of a position within a cell
WHOLE = 2**_PART_BITS

# A class in the running for a cell. It has weighted scores at the corners, in reading order, and
# at both ends of the row of pixels at hand.
_RUNNER = record(kind="i8", corners=("i8", (4,)), west="i8", east="i8")


@kernel
def paint(ballots: Ballots, blur: Blur, weights: Array, top: int, bottom: int) -> Array:
    """New codes for rows `top` to `bottom` of the raster."""
    width, scorer, down = ballots.codes.shape[1], new_scorer(ballots, blur), blur.down
    codes = np.empty((bottom - top, width), ballots.codes.dtype)
    blocks = np.empty((2, len(scorer.counts)), BLOCK)
    winners, runners = np.empty(blocks.shape, np.uint32), np.empty(4 * LISTED, _RUNNER)
    parts_down, parts_across = parts_of_cell(down), parts_of_cell(blur.across)
    first, last = cell_at(top, down), cell_at(bottom - 1, down)
    for row in range(first, last + 2):
        upper, lower = (row - 1) % 2, row % 2
        score_row(ballots, blur, scorer, row, blocks[lower])
        for column in range(blocks.shape[1]):
            winners[lower, column] = winner_of(blocks[lower, column], weights)
        if row > first:
            start = (row - 1) * down + down // 2 - top
            _paint_cells(
                (blocks[upper], blocks[lower]),
                (winners[upper], winners[lower]),
                weights,
                ballots.code_of,
                (parts_down[max(-start, 0) :], parts_across),
                runners,
                codes[max(start, 0) : start + down],
            )
    return codes


@kernel
def cell_at(position: int, size: int) -> int:
    """The block whose centre is the last that is not beyond a pixel's; −1 before the first."""
    return (position - size // 2) // size


@kernel
def parts_of_cell(size: int) -> Array:
    """How far along a cell each of its pixels is."""
    parts = np.empty(size, np.int64)
    for pixel in range(size):
        parts[pixel] = (2 * pixel + 1 - size % 2) * WHOLE // (2 * size)
    return parts


@inlined
def winner_of(block: np.record, weights: Array) -> int:
    """The best class, or `HIDDEN` where nothing has a vote."""
    best = _ranked(0, HIDDEN)
    for entry in range(uint64(block.listed)):
        kind = block.kinds[entry]
        best = max(best, _ranked(block.scores[entry] * weights[kind], kind))
    return _kind_in(best)


@inlined
def _ranked(score: int, kind: int) -> int:
    """One number that orders by the score, and of equals puts the lower class first."""
    return int64(score) << _KIND_BITS | _LAST_KIND - int64(kind)


@inlined
def _kind_in(ranked: int) -> int:
    return _LAST_KIND - (ranked & _LAST_KIND)


@helper
def _paint_cells(
    blocks: tuple[Array, Array],
    winners: tuple[Array, Array],
    weights: Array,
    code_of: Array,
    parts: tuple[Array, Array],
    runners: Array,
    codes: Array,
) -> None:
    """Paint the pixels between an upper and a lower row of blocks."""
    (above, below), (parts_down, parts_across) = winners, parts
    across, last, left = len(parts_across), len(above) - 1, -1
    while left <= last:
        west, winner, stop = max(left, 0), above[max(left, 0)], left
        while stop <= last and above[min(stop + 1, last)] == below[min(stop + 1, last)] == winner:
            stop += 1
        start = left * across + across // 2
        if stop > left and below[west] == winner:
            _fill(codes[:, max(start, 0) : stop * across + across // 2], code_of[winner])
            left = stop
        else:
            count = _enter(blocks, (west, min(left + 1, last)), weights, runners)
            cell = codes[:, max(start, 0) : start + across]
            _decide(runners[:count], parts_down, parts_across[max(-start, 0) :], code_of, cell)
            left += 1


@inlined
def _fill(codes: Array, code: int) -> None:
    for y in range(uint64(codes.shape[0])):
        for x in range(uint64(codes.shape[1])):
            codes[y, x] = code


@inlined
def _enter(
    blocks: tuple[Array, Array], columns: tuple[int, int], weights: Array, runners: Array
) -> int:
    """List the classes that could win somewhere in a cell, and return their number."""
    count = 0
    for corner in range(4):
        block = blocks[corner // 2][uint64(columns[corner % 2])]
        for entry in range(uint64(block.listed)):
            kind, place = block.kinds[entry], 0
            while place < count and runners[uint64(place)].kind != kind:
                place += 1
            runner = runners[uint64(place)]
            if place == count:
                runner.kind, count = kind, count + 1
                for each in range(4):
                    runner.corners[each] = 0
            runner.corners[corner] = block.scores[entry] * weights[kind]
    assured, kept = 0, 0  # a score that some class reaches everywhere in the cell
    for place in range(count):
        assured = max(assured, min(_corners_of(runners[uint64(place)])))
    for place in range(count):
        runners[uint64(kept)] = runners[uint64(place)]
        kept += max(_corners_of(runners[uint64(place)])) >= assured
    return kept


@inlined
def _corners_of(runner: np.record) -> tuple[int, int, int, int]:
    return runner.corners[0], runner.corners[1], runner.corners[2], runner.corners[3]


@inlined
def _decide(
    runners: Array, parts_down: Array, parts_across: Array, code_of: Array, cell: Array
) -> None:
    for y in range(uint64(cell.shape[0])):
        for place in range(uint64(len(runners))):
            runner = runners[place]
            north_west, north_east, south_west, south_east = _corners_of(runner)
            runner.west = _between(north_west, south_west, parts_down[y]) >> _PART_BITS
            runner.east = _between(north_east, south_east, parts_down[y]) >> _PART_BITS
        for x in range(uint64(cell.shape[1])):
            best = _ranked(0, HIDDEN)
            for place in range(uint64(len(runners))):
                runner = runners[place]
                score = _between(runner.west, runner.east, parts_across[x])
                best = max(best, _ranked(score, runner.kind))
            cell[y, x] = code_of[uint64(_kind_in(best))]


@inlined
def _between(one: int, other: int, part: int) -> int:
    return one * (WHOLE - part) + other * part
