"""When a draft of a line is safe. It looks only at traced boundaries, so arcs are independent.

Each link of a draft stands for a stretch of the traced arc, and must pass four tests:

1. It is within the tolerance of the line that it replaces.
2. It touches only cells that belong to its stretch, give or take `slack` steps. So it cannot meet
   another arc, whatever became of that, nor a distant part of its own. A junction's cell is open
   to the links that end there; they leave it as rays, which cannot cross.
3. It keeps clear of the links whose stretches are near enough to share cells with it.
4. No other boundary lies in the pocket between it and the line that it replaces::

        ┌───────┐ ← the old line
        │   □   │   □ an island. Its bay has so narrow a neck that
        └──┐ ┌──┘     all the cells across it belong to the arc.
    ───────┴╌┴──────

A link that runs along the old line is as safe as that was. Every shaper can retreat to such links,
so there is always a safe draft.
"""

import math
from typing import Any, NamedTuple

from rasterpoly.core.jit import Array, helper, inlined, int64
from rasterpoly.pipeline.simplify.lines import farthest, inverse_length, squared_distance
from rasterpoly.pipeline.simplify.metric import Bound
from rasterpoly.pipeline.simplify.territory import (
    NO_SITE,
    TILE,
    Claim,
    Territory,
    claimed_radius,
    is_claimed,
    is_mapped,
    is_own_junction,
    mark_at,
    tile_range,
)

CLEARANCE = 2.0**-14  # pixels between lines, so that rounding in the transform cannot join them
ON_THE_LINE = 1e-14  # a squared distance that is only rounding
_SPIKE = 0.5  # the tangent of the sharpest angle that a new vertex may have
# Lines stay out of the four cells at the corners of a pixel of another region, a square two pixels
# wide. Passing over it takes a move of 2, or of √2 where one corner is the arc's own junction.
_SHALLOW = 1.4
# A pocket with more sites near it than this is refused unexamined, which keeps the time linear.
_NEAR_MISSES, _FREE_STEPS = 256, 200_000


class Guard(NamedTuple):
    territory: Territory
    slack: int


@helper
def find_faults(guard: Guard, arc: Any, old: Array, draft: Array, bound: Bound) -> bool:
    """Test the links beside loose vertices, and flag the faulty ones. Nothing is loose after."""
    found = False
    for link in range(len(draft) - 1):
        start, end = draft[link], draft[link + 1]
        if start.loose | end.loose:
            start.low, start.high = old[start.source].low, old[end.source - 1].high
            start.faulty = not _is_safe_alone(guard, arc, old, draft, link, bound)
            found |= start.faulty
    for link in range(len(draft) - 1):
        if draft[link].loose | draft[link + 1].loose:
            found |= _flag_clashes(guard, arc, draft, link)
    for index in range(len(draft)):
        draft[index].loose = False
    return found


@inlined
def _is_safe_alone(
    guard: Guard, arc: Any, old: Array, draft: Array, link: int, bound: Bound
) -> bool:
    start, end = draft[link], draft[link + 1]
    first, last = int64(start.source), int64(end.source)
    # With both ends near, and all between near the link, the link is also near the old line.
    strays = max(
        farthest(old, first + 1, last, start.x, start.y, end.x, end.y, bound.metric)[1],
        farthest(old, first, first + 1, start.x, start.y, start.x, start.y, bound.metric)[1],
        farthest(old, last, last + 1, end.x, end.y, end.x, end.y, bound.metric)[1],
    )
    start.unmoved = (start.pinned & end.pinned) and strays <= ON_THE_LINE
    if start.unmoved:
        return True
    if not strays <= bound.tolerance**2:
        return False
    claim = _claim(arc, start.low - guard.slack, start.high + guard.slack)
    if not _stays_in_own_cells(guard.territory, claim, draft, link):
        return False
    depth = math.sqrt(strays) * bound.pixels_per_unit
    return depth < _SHALLOW or _is_pocket_empty(guard.territory, arc, old, draft, link, depth)


@inlined
def _claim(arc: Any, low: int, high: int) -> Claim:
    """The marks of the arc's steps from `low` to `high`."""
    mark, steps = arc.mark, arc.steps
    if arc.is_loop:
        wrapped_low = mark + steps + low if low < 0 else mark
        wrapped_high = mark + steps - 1 if low < 0 else mark + high - steps
        if high - low + 1 >= steps:
            low, high, wrapped_low, wrapped_high = 0, steps, mark, mark
        nowhere = int64(-1)
        low, high = mark + max(low, 0), mark + min(high, steps - 1)
        return Claim(low, high, wrapped_low, wrapped_high, nowhere, nowhere, nowhere, nowhere)
    low, high = mark + max(low, 1), mark + min(high, steps - 1)
    x1, y1, x2, y2 = int64(arc.start_x), int64(arc.start_y), int64(arc.end_x), int64(arc.end_y)
    return Claim(low, high, low, high, x1, y1, x2, y2)


@inlined
def _stays_in_own_cells(territory: Territory, claim: Claim, draft: Array, link: int) -> bool:
    """Whether all the cells within CLEARANCE of a link are open to it, and one is its own.

    The link is followed along its longer axis, a, one strip of cells at a time. Its slope is then 1
    at most, so in a strip it touches one to three cells, and CLEARANCE adds at most twice as much
    across::

        b ┌───┬───┬───┬───┬───┐
        ▲ │   │   │ ░ │ ░ │ ● │    The link from ● to ● touches their cells and those marked ░.
        │ ├───┼───┼───┼───┼───┤    In the middle strip, `least` is the lower and `most` the upper.
        │ │ ● │ ░ │ ░ │   │   │
        │ └───┴───┴───┴───┴───┘ ─▶ a
    """
    start, end = draft[link], draft[link + 1]
    if not (is_mapped(territory, start.x, start.y) and is_mapped(territory, end.x, end.y)):
        return False
    is_steep = abs(end.y - start.y) > abs(end.x - start.x)
    a1, b1 = (start.y, start.x) if is_steep else (start.x, start.y)
    a2, b2 = (end.y, end.x) if is_steep else (end.x, end.y)
    if a1 > a2:
        a1, b1, a2, b2 = a2, b2, a1, b1
    if not a2 - a1 > CLEARANCE:
        return False
    slope, margin = (b2 - b1) / (a2 - a1), 2 * CLEARANCE
    has_own = False
    safe_x = safe_y = int64(0)
    safe_radius = 0.0  # the cells within this of that one are known to be claimed
    for along in range(int64(a1 + 0.5 - CLEARANCE), int64(a2 + 0.5 + CLEARANCE) + 1):
        entry = b1 + slope * (max(along - 0.5, a1) - a1)
        leaving = b1 + slope * (min(along + 0.5, a2) - a1)
        least = int64(min(entry, leaving) + 0.5 - margin)
        most = int64(max(entry, leaving) + 0.5 + margin)
        one = mark_at(territory, least if is_steep else along, along if is_steep else least)
        other = mark_at(territory, most if is_steep else along, along if is_steep else most)
        if is_claimed(claim, one) & is_claimed(claim, other) & (most - least < 2):
            has_own = True  # as in most strips, it touches only sites of its own stretch
            continue
        for across in range(least, most + 1):
            x, y = (across, along) if is_steep else (along, across)
            mark = mark_at(territory, x, y)
            if mark == NO_SITE:  # the nearest site decides, which takes a search
                if not (x - safe_x) ** 2 + (y - safe_y) ** 2 < safe_radius**2:
                    safe_x, safe_y, safe_radius = x, y, claimed_radius(territory, claim, x, y)
                    if safe_radius < 0:
                        return False
                has_own = True
            elif is_claimed(claim, mark):
                has_own = True
            elif not (  # a junction's cell is open only to the links that end there
                (link == 0 and x == claim.start_x and y == claim.start_y)
                or (link == len(draft) - 2 and x == claim.end_x and y == claim.end_y)
            ):
                return False
    return has_own  # or two arcs between the same two junctions might take the same line


@inlined
def _flag_clashes(guard: Guard, arc: Any, draft: Array, link: int) -> bool:
    """Test a link against those after it that may share its cells, and the settled ones before."""
    links, found = len(draft) - 1, False
    is_closed = arc.start_x == arc.end_x and arc.start_y == arc.end_y
    for way in (1, -1):
        other, lap = link, 0
        for _ in range(links - 1):
            other += way
            if other < 0 or other == links:
                if not is_closed:
                    break
                other, lap = other - way * links, way * arc.steps
            gap = max(
                draft[other].low + lap - draft[link].high, draft[link].low - draft[other].high - lap
            )
            if gap > 2 * guard.slack:
                break
            is_tested_anyway = way < 0 and (draft[other].loose | draft[other + 1].loose)
            if is_tested_anyway or (draft[link].unmoved & draft[other].unmoved):
                continue
            if other == link + 1 or (is_closed and other == 0 and link == links - 1):
                clash = _folds_back(draft, link, other)
            elif link == other + 1 or (is_closed and link == 0 and other == links - 1):
                clash = _folds_back(draft, other, link)
            else:
                clash = _come_close(draft, link, other)
            if clash:
                found = draft[link].faulty = draft[other].faulty = True
    return found


@inlined
def _folds_back(draft: Array, link: int, following: int) -> bool:
    in_x, in_y = draft[link + 1].x - draft[link].x, draft[link + 1].y - draft[link].y
    out_x = draft[following + 1].x - draft[following].x
    out_y = draft[following + 1].y - draft[following].y
    return abs(in_x * out_y - in_y * out_x) <= -_SPIKE * (in_x * out_x + in_y * out_y)


@inlined
def _come_close(draft: Array, link: int, other: int) -> bool:
    a, b, c, d = draft[link], draft[link + 1], draft[other], draft[other + 1]
    apart = max(
        max(min(a.x, b.x) - max(c.x, d.x), min(c.x, d.x) - max(a.x, b.x)),
        max(min(a.y, b.y) - max(c.y, d.y), min(c.y, d.y) - max(a.y, b.y)),
    )
    return not (apart > CLEARANCE or _to_one_side(a, b, c, d) or _to_one_side(c, d, a, b))


@inlined
def _to_one_side(a: Any, b: Any, c: Any, d: Any) -> bool:
    """Whether c and d are both clear of the line through a and b, on the same side."""
    dx, dy = b.x - a.x, b.y - a.y
    one, other = dx * (c.y - a.y) - dy * (c.x - a.x), dx * (d.y - a.y) - dy * (d.x - a.x)
    return max(min(one, other), -max(one, other)) > CLEARANCE * (abs(dx) + abs(dy))


@helper
def _is_pocket_empty(
    territory: Territory, arc: Any, old: Array, draft: Array, link: int, depth: float
) -> bool:
    """Look at the other boundaries' sites within `depth` of a link, which is all of its pocket."""
    start, end = draft[link], draft[link + 1]
    dx, dy, depth = end.x - start.x, end.y - start.y, depth + 0.75
    inverse, whole_arc = inverse_length(dx, dy), _claim(arc, int64(0), arc.steps)
    allowance = _NEAR_MISSES + _FREE_STEPS // (end.source - start.source)
    for row in range(
        *tile_range(territory, min(start.y, end.y) - depth, max(start.y, end.y) + depth, 0)
    ):
        north = territory.top + TILE * row
        one, other = 0.0, 1.0  # the share of the link that is near this row of tiles
        if abs(dy) > 1:
            one = min(max((north - depth - start.y) / dy, 0.0), 1.0)
            other = min(max((north + TILE + depth - start.y) / dy, 0.0), 1.0)
        west, east = start.x + min(one * dx, other * dx), start.x + max(one * dx, other * dx)
        for column in range(*tile_range(territory, west - depth, east + depth, 1)):
            if not territory.tiles[row, column]:
                continue
            for cell in range(TILE * TILE):
                x, y = TILE * column + cell % TILE, north + cell // TILE
                mark = mark_at(territory, x, y)
                if (
                    mark == NO_SITE
                    or is_claimed(whole_arc, mark)
                    or is_own_junction(whole_arc, x, y)
                ):
                    continue
                if squared_distance(x - start.x, y - start.y, dx, dy, inverse) <= depth * depth:
                    allowance -= 1
                    if allowance < 0 or _in_pocket(old, start, end, x, y):
                        return False
    return True


@helper
def _in_pocket(old: Array, start: Any, end: Any, x: int, y: int) -> bool:
    """Whether a link and its old line wind round a site, or are joined across the site's cell."""
    first, last = old[start.source], old[end.source]
    for one, other in ((start, first), (end, last)):
        dx, dy = other.x - one.x, other.y - one.y
        if squared_distance(x - one.x, y - one.y, dx, dy, inverse_length(dx, dy)) <= 0.5:
            return True
    winding = _winding(start, first, x, y) + _winding(last, end, x, y) + _winding(end, start, x, y)
    for index in range(start.source, end.source):
        winding += _winding(old[index], old[index + 1], x, y)
    return winding != 0


@inlined
def _winding(start: Any, end: Any, x: int, y: int) -> int:
    """±1 if a segment passes to the east of a point, by its direction; otherwise 0."""
    sense = int64(end.y > y) - int64(start.y > y)
    side = (start.x - x) * (end.y - y) - (start.y - y) * (end.x - x)
    return sense if sense * side > 0 else 0
