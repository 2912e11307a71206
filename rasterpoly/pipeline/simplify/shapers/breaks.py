"""Where one straight wall ends and the next begins.

The best breaks give the least squared distance from the walls, plus a price for each vertex.
Trying all would take quadratic time. Instead Douglas–Peucker proposes too many; they are nudged
to where they fit best, and those that are not worth their price are merged away.
"""

import math
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, int64, kernel
from rasterpoly.pipeline.simplify.lines import Lines, farthest_between, longest_line
from rasterpoly.pipeline.simplify.metric import Metric
from rasterpoly.pipeline.simplify.shapers.walls import SECTION, Section, misfit

_PRICE = 0.9  # of a vertex, in squared distance, at a grain of 1
_STACK_SIZE = 128
_LOPSIDED_DEPTH = 24  # splits deeper than this are in the middle, so that time is n log n
_WINDOW = 96  # links for each unit of grain that are split at a time, which bounds the depth
_FINEST = 0.1
_SHARP = 1.6  # the tangent of the angle at a tip
_LONG_WALL = 16  # links


class BreakScratch(NamedTuple):
    """Room to work on one section."""

    sums: Array
    breaks: Array
    misfits: Array  # of the wall that starts at each break
    stack: Array


@kernel
def scratch_for(lines: Lines) -> BreakScratch:
    room = min(longest_line(lines), SECTION + 1)
    stack = np.empty((_STACK_SIZE, 2), np.int64)
    return BreakScratch(np.empty((room, 5)), np.empty(room, np.int64), np.empty(room), stack)


@inlined
def choose_breaks(
    line: Array, section: Section, metric: Metric, grain: float, least: int, scratch: BreakScratch
) -> int:
    """List the points between walls, both ends included; return how many, which is `least` or more.

    Detail finer than `grain` is not looked at.
    """
    breaks, misfits = scratch.breaks, scratch.misfits
    # On a curve, a wall that strays by t is about √t long, and so has a misfit of t² √t.
    price = _PRICE * grain * grain * math.sqrt(grain)
    window = int64(min(_WINDOW * max(grain, 1.0), section.last))
    while True:
        breaks[0], count = 0, int64(1)
        for first in range(0, section.last, window):
            last = min(first + window, section.last)
            count = _split(line[: last + 1], count, grain, metric, scratch)
        if count >= least or grain < _FINEST:
            break
        grain = 0.6 * min(grain, section.last / 4)
    for wall in range(count - 1):
        misfits[wall] = misfit(section, breaks[wall], breaks[wall + 1])
    count = _merge(section, breaks, misfits, count, price / 4, least)
    _nudge(section, breaks, misfits, count)
    count = _merge(section, breaks, misfits, count, price, least)
    return _merge_bevels(section, breaks, misfits, count, price, least)


@helper
def _split(line: Array, count: int, grain: float, metric: Metric, scratch: BreakScratch) -> int:
    """Add breaks by Douglas–Peucker, from the last one to the line's end; return their count."""
    breaks, stack = scratch.breaks, scratch.stack
    stack[0, 0], stack[0, 1] = len(line) - 1, 0
    first, height = breaks[count - 1], 1
    while height:
        end, depth = stack[height - 1, 0], stack[height - 1, 1]
        worst, distance = farthest_between(line, first, end, metric)
        if distance <= grain * grain:
            breaks[count] = first = end
            count, height = count + 1, height - 1
        else:
            stack[height - 1, 1] = stack[height, 1] = depth + 1
            stack[height, 0] = worst if depth < _LOPSIDED_DEPTH else (first + end) // 2
            height += 1
    return count


@inlined
def _merge(
    section: Section, breaks: Array, misfits: Array, count: int, price: float, least: int
) -> int:
    """Drop each break whose two walls fit about as well as one."""
    kept = 1
    for place in range(1, count - 1):
        joined = misfit(section, breaks[kept - 1], breaks[place + 1])
        drops = (joined - misfits[kept - 1] - misfits[place] < price) & (
            kept + count - place > least
        )
        misfits[kept - 1] = joined if drops else misfits[kept - 1]
        breaks[kept], misfits[kept] = breaks[place], misfits[place]
        kept += not drops
    breaks[kept] = breaks[count - 1]
    return kept + 1


@inlined
def _nudge(section: Section, breaks: Array, misfits: Array, count: int) -> None:
    for place in range(1, count - 1):
        breaks[place], misfits[place - 1], misfits[place] = _best_break(
            section,
            breaks[place - 1],
            breaks[place],
            breaks[place + 1],
            misfits[place - 1],
            misfits[place],
        )


@inlined
def _best_break(
    section: Section, first: int, middle: int, last: int, before: float, after: float
) -> tuple[int, float, float]:
    """Move a break while that helps. Returns it, and the misfits before and after it."""
    start = middle
    for way in (-1, 1):
        stride = way
        while first < middle + stride < last:
            one = misfit(section, first, middle + stride)
            other = misfit(section, middle + stride, last)
            if one + other < before + after - 1e-9:
                middle, before, after, stride = middle + stride, one, other, 2 * stride
            elif stride != way:
                stride = way
            else:
                break
        if middle != start:
            break
    return middle, before, after


@inlined
def _merge_bevels(
    section: Section, breaks: Array, misfits: Array, count: int, price: float, least: int
) -> int:
    """Drop each wall that its two neighbours can share between them."""
    kept, place = 1, 1
    while place < count - 1:
        first, middle, cost = breaks[kept - 1], breaks[place], misfits[place]
        if place < count - 2 and kept + count - place > least:
            end, last = breaks[place + 1], breaks[place + 2]
            allowed = misfits[kept - 1] + cost + misfits[place + 1] + price
            shared = (middle + end) // 2
            before, after = misfit(section, first, shared), misfit(section, shared, last)
            if before + after < allowed + price:
                shared, before, after = _best_break(section, first, shared, last, before, after)
            if before + after < allowed:
                place += 1
                breaks[place], misfits[kept - 1], misfits[place] = shared, before, after
                continue
        breaks[kept], misfits[kept] = middle, cost
        kept, place = kept + 1, place + 1
    breaks[kept] = breaks[count - 1]
    return kept + 1


@inlined
def blunted(line: Array, section: Section, first: int, tip: int, last: int) -> tuple[int, int]:
    """The ends of a short wall across a sharp tip, which would look like a shard; or the tip twice.

    A tip between long walls is a real corner.
    """
    in_x, in_y = line[tip].x - line[first].x, line[tip].y - line[first].y
    out_x, out_y = line[last].x - line[tip].x, line[last].y - line[tip].y
    is_sharp = abs(in_x * out_y - in_y * out_x) < -_SHARP * (in_x * out_x + in_y * out_y)
    best, least = (tip, tip), np.inf
    if is_sharp and min(tip - first, last - tip) < _LONG_WALL:
        for start, end in ((tip - 1, tip), (tip, tip + 1), (tip - 1, tip + 1)):
            if first < start and end < last:
                total = (
                    misfit(section, first, start)
                    + misfit(section, start, end)
                    + misfit(section, end, last)
                )
                best, least = (start, end) if total < least else best, min(total, least)
    return best
