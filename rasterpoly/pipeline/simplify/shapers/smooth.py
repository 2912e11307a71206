"""`smooth`: a fair curve through a line, with the area kept and vertices where it bends.

Points about a pixel apart along the line are blurred by a Gaussian. What that takes away is blurred
in turn and put back, so the curve does not shrink. Each point has a *level* of blur. Where the
curve would stray too far, or the guard objects, the levels there are lowered; level 0 is the line::

    wanted   5 5 5 5 5 1 5 5 5 5 5      One point must stay near the line. The levels slope down
    levels   5 5 4 3 2 1 2 3 4 5 5      to it, so that the curve has no kink.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, int64, kernel
from rasterpoly.pipeline.simplify.arcs import Arcs
from rasterpoly.pipeline.simplify.draft import (
    Workspace,
    add_vertex,
    finish,
    flag_moved_links,
    keep_area,
    leave_as_it_is,
    original_of,
    tie_ends,
    workspace_for,
)
from rasterpoly.pipeline.simplify.guard import Guard, find_faults
from rasterpoly.pipeline.simplify.lines import Lines, empty_lines, set_point, span_of
from rasterpoly.pipeline.simplify.metric import Bound

_MOST_STEP, _MOST_RATIO = 0.3, 1.2  # the most by which the blurs of two levels differ
_LEAST_BLUR = 0.6  # points; any less would not move them
_RADIUS = 4  # deviations, beyond which the Gaussian's weights are too small to matter
_SHORT_LINE, _FINE = 24, 2  # a line of fewer pixels gets that many points in each, so it can bend
_POINTS_PER_BLUR = 9.0  # a line has at least this many for each point of blur, or it would collapse
_ROOM = 0.9  # of the tolerance, for blurring; keeping the area takes some of the rest
_FALL = 8  # a level that is too high falls by one part in this, so that high ones take few tries
_JUNCTION_CELL = 0.6  # half its width, and a margin; the guard allows no other vertex there
_SAG = 0.06  # pixels between the curve and a link
_BEND = 0.6  # radians of curve in one link


class ScaleSpace(NamedTuple):
    """The levels of blur. `top` is the one asked for; the last is the same for finer points."""

    weights: Array  # [level, points away]
    radii: Array
    blurs: Array
    top: int


@cache
def _scale_space(blur: float) -> ScaleSpace:
    # Neighbouring points differ by a level at most. If levels were further apart, the curve would
    # wrinkle where they change.
    sigmas = [blur]
    while sigmas[0] >= _LEAST_BLUR:
        sigmas.insert(0, max(sigmas[0] / _MOST_RATIO, sigmas[0] - _MOST_STEP))
    top = len(sigmas) - 1
    most_points = 2 * _FINE * _SHORT_LINE  # of a short line with its mirror image
    while sigmas[-1] < min(_FINE * blur, most_points / _POINTS_PER_BLUR):
        sigmas.append(min(sigmas[-1] * _MOST_RATIO, sigmas[-1] + _MOST_STEP))
    blurs = np.array(sigmas)
    radii = np.ceil(_RADIUS * blurs).astype(np.int64)
    away = np.arange(radii[-1] + 1)
    # Blurring twice is one blur √2 as wide.
    once, twice = (np.exp(-((away / (scale * blurs[:, None])) ** 2) / 2) for scale in (1, 2**0.5))
    once, twice = (np.where(away <= radii[:, None], each, 0) for each in (once, twice))
    once, twice = (each / (2 * each.sum(1, keepdims=True) - each[:, :1]) for each in (once, twice))
    weights = 2 * once - twice
    weights[0], radii[0], blurs[0] = away == 0, 0, 0
    return ScaleSpace(weights, radii, blurs, top)


class _Curve(NamedTuple):
    padded: Array  # [axis, margin + point]: the line from its start, continued past both ends
    margin: int
    levels: Array
    wanted: Array  # the levels that the points are to have next
    moves: Array  # [axis, point]: how far the blur takes it


def smooth_lines(arcs: Arcs, lines: Lines, guard: Guard, bound: Bound, blur: float) -> Lines:
    return _smooth(arcs, lines, guard, bound, _scale_space(blur))


@kernel
def _smooth(arcs: Arcs, lines: Lines, guard: Guard, bound: Bound, scales: ScaleSpace) -> Lines:
    lines, densities = _with_even_points(lines)
    work = workspace_for(arcs.table, lines, guard, bound)
    size, margin = len(work.draft), scales.radii[-1]
    levels, wanted = np.empty(size, np.int64), np.empty(size, np.int64)
    curve = _Curve(np.empty((2, size + 2 * margin)), margin, levels, wanted, np.empty((2, size)))
    _smooth_all(work, densities, scales, curve)
    return work.result


@helper
def _smooth_all(work: Workspace, densities: Array, scales: ScaleSpace, curve: _Curve) -> None:
    table, lines, guard, bound, result, draft, spare = work
    for number in range(len(table)):
        arc, (_, old, old_area, corners) = table[number], original_of(lines, number)
        if corners == 0:
            leave_as_it_is(result, number, old)
            continue
        last = len(old) - 1
        level = len(scales.blurs) - 1 if densities[number] == _FINE else scales.top
        while scales.blurs[level] * _POINTS_PER_BLUR > (last if arc.is_loop else 2 * last):
            level -= 1
        _start_curve(curve, old, arc.is_loop, scales, level, bound.tolerance)
        count = add_vertex(draft, int64(0), old, int64(0), False)
        count = add_vertex(draft, count, old, last, False)
        draft[0].faulty = True
        while True:
            _lower_levels(curve, old, arc.is_loop, scales)
            count = _redraw(curve, old, arc.is_loop, draft[:count], spare)
            draft, spare = spare, draft
            is_sound = keep_area(draft[:count], old, old_area, arc.is_loop)
            is_unsound = not is_sound and flag_moved_links(draft[:count], old, bound.metric)
            if not (is_unsound or find_faults(guard, arc, old, draft[:count], bound)):
                break
            _weaken_faulty(curve, draft[:count])
        finish(result, number, draft[:count])


@kernel
def _with_even_points(lines: Lines) -> tuple[Lines, Array]:
    """The same lines with no link over a pixel long, and each one's points for a pixel."""
    count = len(lines.offsets) - 1
    densities, capacity = np.empty(count, np.int64), 0
    for number in range(count):
        line, length = lines.points[span_of(lines, number)], 0.0
        for index in range(len(line) - 1):
            length += _length(line, index)
        densities[number] = _FINE if length < _SHORT_LINE else 1
        capacity += len(line) + int64(length * densities[number]) + 1
    even, used = empty_lines(count, capacity), 0
    for number in range(count):
        line = lines.points[span_of(lines, number)]
        for index in range(len(line) - 1):
            start, end = line[index], line[index + 1]
            pieces = math.ceil(_length(line, index) * densities[number])
            set_point(even.points, used, start.x, start.y, start.low, start.high)
            for piece in range(1, pieces):
                x = start.x + (end.x - start.x) * piece / pieces
                y = start.y + (end.y - start.y) * piece / pieces
                set_point(even.points, used + piece, x, y, start.low, start.high)
            used += pieces
        even.points[used] = line[-1]
        even.offsets[number + 1] = used = used + 1
    return even, densities


@inlined
def _length(line: Array, link: int) -> float:
    start, end = line[link], line[link + 1]
    return math.sqrt((end.x - start.x) ** 2 + (end.y - start.y) ** 2)


@helper
def _start_curve(
    curve: _Curve, old: Array, is_loop: bool, scales: ScaleSpace, level: int, tolerance: float
) -> None:
    """Blur every point as much as it bears."""
    last, padded, margin = len(old) - 1, curve.padded, curve.margin
    for index in range(last + 1):
        padded[0, margin + index] = old[index].x - old[0].x
        padded[1, margin + index] = old[index].y - old[0].y
    for axis in range(2):
        for away in range(1, scales.radii[level] + 1):
            # Turned half round about its end, a line goes on straight, and the end stays put.
            before, after = padded[axis, margin + last - away], padded[axis, margin + away]
            padded[axis, margin - away] = before if is_loop else -after
            padded[axis, margin + last + away] = (
                after if is_loop else 2 * padded[axis, margin + last] - before
            )
    for axis in range(2):  # a whole row at a time, which compiles to vector instructions
        moves, values = curve.moves[axis], padded[axis]
        moves[: last + 1] = 0.0
        for away in range(1, scales.radii[level] + 1):
            weight, middle = scales.weights[level, away], np.uint64(margin)
            before, after = np.uint64(margin - away), np.uint64(margin + away)
            for index in range(np.uint64(last + 1)):
                bend = values[before + index] + values[after + index] - 2 * values[middle + index]
                moves[index] += weight * bend
    for index in range(last + 1):
        own = level
        while curve.moves[0, index] ** 2 + curve.moves[1, index] ** 2 > (_ROOM * tolerance) ** 2:
            own -= 1 + own // _FALL
            _blur(curve, scales, index, own)
        curve.levels[index] = curve.wanted[index] = own


@inlined
def _blur(curve: _Curve, scales: ScaleSpace, index: int, level: int) -> None:
    middle, padded = np.uint64(curve.margin + index), curve.padded
    move_x = move_y = 0.0
    for away in range(np.uint64(1), np.uint64(scales.radii[level] + 1)):
        weight = scales.weights[level, away]
        move_x += weight * (
            padded[0, middle - away] + padded[0, middle + away] - 2 * padded[0, middle]
        )
        move_y += weight * (
            padded[1, middle - away] + padded[1, middle + away] - 2 * padded[1, middle]
        )
    curve.moves[0, index], curve.moves[1, index] = move_x, move_y


@inlined
def _place_of(curve: _Curve, old: Array, index: int) -> tuple[float, float]:
    at = np.uint64(index)
    return old[at].x + curve.moves[0, at], old[at].y + curve.moves[1, at]


@helper
def _weaken_faulty(curve: _Curve, draft: Array) -> None:
    for link in range(len(draft) - 1):
        if draft[link].faulty:
            for index in range(draft[link].source, draft[link + 1].source + 1):
                level = curve.levels[index]
                curve.wanted[index] = max(level - 2 - level // _FALL, 0)


@helper
def _lower_levels(curve: _Curve, old: Array, is_loop: bool, scales: ScaleSpace) -> None:
    """Let the wanted levels rise by only one from point to point, which keeps the curve fair."""
    wanted, last = curve.wanted, len(old) - 1
    for _ in range(2 if is_loop else 1):  # on a loop, a slope may run on past the start
        for index in range(last):
            wanted[index + 1] = min(wanted[index + 1], wanted[index] + 1)
        for index in range(last, 0, -1):
            wanted[index - 1] = min(wanted[index - 1], wanted[index] + 1)
        if is_loop:
            wanted[0] = wanted[last] = min(wanted[0], wanted[last])
    for index in range(last + 1):
        if wanted[index] != curve.levels[index]:
            _blur(curve, scales, index, wanted[index])


@helper
def _redraw(curve: _Curve, old: Array, is_loop: bool, draft: Array, redrawn: Array) -> int:
    """Copy a draft, with new vertices on the links that are faulty or whose levels have changed."""
    count, last, follows_stale = int64(0), len(old) - 1, False
    for link in range(len(draft)):
        first = int64(draft[link].source)
        stop = int64(draft[link + 1].source) if link + 1 < len(draft) else first
        is_stale = draft[link].faulty
        for index in range(first, stop + 1):
            is_stale |= curve.wanted[index] != curve.levels[index]
        if is_stale or follows_stale:
            count = _add_curve_vertex(
                curve, old, redrawn, count, first, not is_loop and first % last == 0
            )
        else:
            redrawn[count] = draft[link]
            count += 1
        if is_stale and stop > first:
            count = _follow_bends(curve, old, is_loop, first, stop, redrawn, count)
        follows_stale = is_stale
    for index in range(last + 1):
        curve.levels[index] = curve.wanted[index]
    if is_loop:
        start, end = redrawn[0], redrawn[count - 1]
        if start.loose or end.loose:
            start.x, start.y = end.x, end.y = _place_of(curve, old, int64(0))
        tie_ends(redrawn[:count])
    return count


@inlined
def _add_curve_vertex(
    curve: _Curve, old: Array, draft: Array, count: int, index: int, is_end: bool
) -> int:
    pinned = is_end or curve.wanted[index] == 0
    count = add_vertex(draft, count, old, index, pinned)
    if not pinned:
        draft[count - 1].x, draft[count - 1].y = _place_of(curve, old, index)
    return count


@inlined
def _follow_bends(
    curve: _Curve, old: Array, is_loop: bool, first: int, stop: int, draft: Array, count: int
) -> int:
    """Add vertices between two points. A link of length l that turns by a sags by l·a / 8."""
    before_x, before_y = _place_of(curve, old, first)
    x, y = _place_of(curve, old, first + 1)
    in_x, in_y, turned = x - before_x, y - before_y, 0.0
    length = step = math.sqrt(in_x * in_x + in_y * in_y)
    for index in range(first + 1, stop):
        after_x, after_y = _place_of(curve, old, index + 1)
        out_x, out_y = after_x - x, after_y - y
        onward = math.sqrt(out_x * out_x + out_y * out_y)
        sine = abs(in_x * out_y - in_y * out_x) / (step * onward + 1e-300)
        turned += sine if in_x * out_x + in_y * out_y > 0 else math.pi
        is_due = turned * (length + onward) > 8 * _SAG or turned > _BEND
        if is_due and not is_loop:
            for end in (old[0], old[-1]):
                is_due &= max(abs(x - end.x), abs(y - end.y)) > _JUNCTION_CELL
        if is_due or curve.wanted[index] == 0:  # at level 0 it must be the old line exactly
            count = _add_curve_vertex(curve, old, draft, count, index, False)
            turned = length = 0.0
        x, y, in_x, in_y, step, length = after_x, after_y, out_x, out_y, onward, length + onward
    return count
