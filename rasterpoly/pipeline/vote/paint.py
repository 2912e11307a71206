"""Giving each pixel the class whose weighted score is highest there.

A class that wins at all four corners of a cell wins throughout it. In the other cells, the corners'
winners compete pixel by pixel. Of equal scores, the lower class wins.
"""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, float32, helper, inlined, kernel, uint64
from rasterpoly.pipeline.vote.ballots import HIDDEN, Ballots
from rasterpoly.pipeline.vote.scores import (
    Blur,
    Planes,
    Tile,
    between,
    corner_of,
    edges_of,
    forget,
    new_planes,
    parts_of_cell,
    score_tile,
    tiles_in,
)


class _Painter(NamedTuple):
    weights: Array  # by class
    code_of: Array
    winners: Array  # a class for each number of a plane
    parts_down: Array
    parts_across: Array


@kernel
def paint(ballots: Ballots, blur: Blur, weights: Array, top: int, bottom: int) -> Array:
    """New codes for rows `top` to `bottom` of the raster."""
    width, planes = ballots.codes.shape[1], new_planes(ballots, blur)
    codes, winners = (
        np.empty((bottom - top, width), ballots.codes.dtype),
        np.empty(len(planes.spare), np.uint32),
    )
    painter = _Painter(
        weights, ballots.code_of, winners, parts_of_cell(blur.down), parts_of_cell(blur.across)
    )
    for tile in tiles_in(blur, top, bottom, width):
        out = codes[tile.top - top : tile.bottom - top]
        count = score_tile(ballots, blur, tile, planes)
        if count == 0:
            kind = ballots.kind_of[ballots.codes[tile.top - ballots.top, tile.left]]
            _fill(out, tile.left, tile.right, ballots.code_of[kind])
        else:
            _find_winners(planes, count, tile.stride, weights, winners)
            _paint_tile(painter, planes, blur, tile, out)
            forget(planes, count)
    return codes


@helper
def _find_winners(planes: Planes, count: int, stride: int, weights: Array, winners: Array) -> None:
    planes.spare[:], winners[:] = 0, HIDDEN
    for plane in range(count):
        candidate = planes.candidates[plane]
        kind, start, stop = (
            candidate.kind,
            candidate.first_row * stride,
            candidate.stop_row * stride,
        )
        scores, weight = planes.scores[plane, start:stop], weights[kind]
        best, holders = planes.spare[start:stop], winners[start:stop]
        for at in range(len(scores)):
            score, highest, holder = scores[at] * weight, best[at], holders[at]
            holders[at] = kind if beats(score, kind, highest, holder) else holder
            best[at] = score if score > highest else highest


@inlined
def beats(score: float, kind: int, best: float, holder: int) -> bool:
    return (score > best) | ((score == best) & (kind < holder))


@helper
def _paint_tile(painter: _Painter, planes: Planes, blur: Blur, tile: Tile, out: Array) -> None:
    """A row of cells at a time, in which each run of cells with one winner is filled at once."""
    winners, stride = painter.winners, tile.stride
    for y in range(tile.top - tile.top % blur.down, tile.bottom, blur.down):
        rows = out[max(y - tile.top, 0) : y + blur.down - tile.top]
        parts_down = painter.parts_down[max(tile.top - y, 0) :]
        corner, start = corner_of(blur, tile, y, tile.left), tile.left
        for x in range(tile.left, tile.right, blur.across):
            kinds = (
                winners[uint64(corner)],
                winners[uint64(corner + 1)],
                winners[uint64(corner + stride)],
                winners[uint64(corner + stride + 1)],
            )
            if (kinds[0] != kinds[1]) | (kinds[0] != kinds[2]) | (kinds[0] != kinds[3]):
                _fill(rows, start, x, painter.code_of[kinds[0]])
                start = min(x + blur.across, tile.right)
                _decide(painter, planes, kinds, corner, stride, parts_down, rows[:, x:start])
            corner += 1
        _fill(rows, start, tile.right, painter.code_of[winners[corner]])


@inlined
def _fill(codes: Array, start: int, stop: int, code: int) -> None:
    for row in codes:
        for x in range(uint64(start), uint64(stop)):
            row[x] = code


@inlined
def _decide(
    painter: _Painter,
    planes: Planes,
    kinds: tuple[int, int, int, int],
    corner: int,
    stride: int,
    parts_down: Array,
    cell: Array,
) -> None:
    for y in range(uint64(cell.shape[0])):
        runners = (
            _runner(painter, planes, kinds[0], corner, stride, parts_down[y]),
            _runner(painter, planes, kinds[1], corner, stride, parts_down[y]),
            _runner(painter, planes, kinds[2], corner, stride, parts_down[y]),
            _runner(painter, planes, kinds[3], corner, stride, parts_down[y]),
        )
        for x in range(uint64(cell.shape[1])):
            best, holder = float32(-1), kinds[0]
            for kind, west, east in runners:
                score = between(west, east, painter.parts_across[x])
                holder = kind if beats(score, kind, best, holder) else holder
                best = score if score > best else best
            cell[y, x] = painter.code_of[holder]


@inlined
def _runner(
    painter: _Painter, planes: Planes, kind: int, corner: int, stride: int, part: float
) -> tuple[int, float, float]:
    """A class, with its weighted scores at both ends of a row of a cell's pixels."""
    west, east = edges_of(planes.scores[uint64(planes.plane_of[kind])], corner, stride, part)
    return kind, west * painter.weights[kind], east * painter.weights[kind]
