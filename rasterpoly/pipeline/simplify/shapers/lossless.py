"""Shortcuts that leave every pixel centre on its own side.

Each step of an arc passes through a *gate*, between two pixel centres. A shortcut must pass
strictly through the gates of all the steps that it replaces::

      ·   ·   ·   ·
    ────────┐            the directions that do so form a cone,
      ·   · │ ·   ·      which each further gate narrows
            └────────

Such a shortcut stays in the cells of its own steps, so it needs no guard.
"""

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, int64, kernel
from rasterpoly.pipeline.simplify.guard import CLEARANCE
from rasterpoly.pipeline.simplify.lines import Lines, empty_lines, set_point, span_of

_CANDIDATES = 4  # the furthest ends, of which the one that leads on furthest is taken

Vector = tuple[float, float]


@kernel
def keep_centres(traced: Lines, lines: Lines) -> Lines:
    """Keep few of the points of `lines`, which are the `traced` ones or run through their cells."""
    result = empty_lines(len(lines.offsets) - 1, lines.offsets[-1])
    here, ahead = np.empty(_CANDIDATES, np.int64), np.empty(_CANDIDATES, np.int64)
    count = 0
    for number in range(len(lines.offsets) - 1):
        steps, old = traced.points[span_of(traced, number)], lines.points[span_of(lines, number)]
        start, last = int64(0), len(old) - 1
        while start < last:
            found = _find_ends(steps, old, start, here)
            end, furthest = here[(found - 1) % _CANDIDATES], -1
            for back in range(min(found, _CANDIDATES) if found > 1 and end < last else 0):
                option = here[(found - 1 - back) % _CANDIDATES]
                reached = ahead[(_find_ends(steps, old, option, ahead) - 1) % _CANDIDATES]
                if reached > furthest:
                    end, furthest = option, reached
            point = old[start]
            set_point(result.points, count, point.x, point.y, point.low, old[end - 1].high)
            count, start = count + 1, end
        result.points[count] = old[last]
        result.offsets[number + 1] = count = count + 1
    return result


@helper
def _find_ends(steps: Array, old: Array, start: int, ends: Array) -> int:
    """Count the ends of shortcuts from one point, writing them round and round into `ends`."""
    origin = old[start]
    ends[0], count, end = start + 1, 1, start + 1
    low = high = (0.0, 0.0)
    first_step = int64(origin.low)
    for step in range(first_step, len(steps) - 1):
        unit_x, unit_y = steps[step + 1].x - steps[step].x, steps[step + 1].y - steps[step].y
        so_far_x = steps[step].x - steps[first_step].x
        so_far_y = steps[step].y - steps[first_step].y
        if unit_x * so_far_x < 0 or unit_y * so_far_y < 0:  # it doubles back
            break
        middle_x = steps[step].x + unit_x / 2 - origin.x
        middle_y = steps[step].y + unit_y / 2 - origin.y
        if middle_x * unit_x + middle_y * unit_y > 0:  # an interpolated origin lies in its gate
            half_x, half_y = unit_x * (0.5 - 4 * CLEARANCE), unit_y * (0.5 - 4 * CLEARANCE)
            left = (middle_x + half_y, middle_y - half_x)
            right = (middle_x - half_y, middle_y + half_x)
            low = left if _cross(low, left) >= 0 else low
            high = right if _cross(right, high) >= 0 else high
            if _cross(low, high) <= 0:
                break
        while end < len(old) and old[end - 1].high <= step + 1:
            way = old[end].x - origin.x, old[end].y - origin.y
            if end > start + 1 and _cross(low, way) > 0 and _cross(way, high) > 0:
                ends[count % _CANDIDATES] = end
                count += 1
            end += 1
    return count


@inlined
def _cross(one: Vector, other: Vector) -> float:
    return one[0] * other[1] - one[1] * other[0]
