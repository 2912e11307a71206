"""Vertices where fitted walls meet, and mending them until the guard is content.

A vertex goes where its two walls cross. If that is too far from the old line, it is pulled ever
harder towards its source, which still leaves it as near to both walls as it can be::

    ──────────○        ○ where the walls cross
    ═══════╗ ●│        ● the vertex
           ╚═╗│        ═ the old line
"""

import math
from typing import Any, NamedTuple

from rasterpoly.core.jit import Array, inlined, int64
from rasterpoly.pipeline.simplify.draft import (
    Original,
    Workspace,
    finish,
    flag_moved_links,
    keep_area,
    leave_as_it_is,
    split_faulty,
    tie_ends,
    turns_inside_out,
)
from rasterpoly.pipeline.simplify.guard import find_faults
from rasterpoly.pipeline.simplify.lines import in_pixels, inverse_length, measured
from rasterpoly.pipeline.simplify.metric import Bound, Metric
from rasterpoly.pipeline.simplify.shapers.walls import (
    best_direction,
    centre_of,
    spread_about,
    sums_along,
)

Wall = tuple[float, float, float, float]  # a point on it in pixels, and its measured direction

_PULLS = (0.0, 0.02, 0.12, 0.5, 2.0, 1e9)  # towards the old line, ever harder
_TINY = 6  # steps
_SMALL_SHAPE = 0.3  # of its width
_REIN = 0.5  # how far a vertex may stand from the old line once that has caused a fault
_REIN_PER_STEP = 0.06
_ROOM = 0.95  # of the tolerance; keeping the area takes some of the rest


class WallRules(NamedTuple):
    metric: Metric  # in which walls are fitted
    extra_vertices: int  # the most that a draft may have over the old line, or else that stays
    keeps_area: bool


@inlined
def is_plain_already(arc: Any, original: Original) -> bool:
    """Whether it is a rectangle, has no vertex to spare, or is a bump that would become a spike."""
    is_small = arc.is_loop or (arc.steps <= _TINY and original.area != 0)
    return original.corners <= (3 if is_small else 1)


@inlined
def tolerance_for_loop(tolerance: float, doubled_area: float) -> float:
    """A small closed line gets less, lest it become a shard."""
    return min(tolerance, _SMALL_SHAPE * math.sqrt(abs(doubled_area) / 2))


@inlined
def build_walls(work: Workspace, original: Original, count: int, rules: WallRules) -> None:
    """Finish the workspace's draft, whose `count` vertices are at the breaks between walls."""
    number, old, old_area, corners = original
    arc, bound, draft, spare = work.table[number], work.bound, work.draft, work.spare
    while count <= corners + 2 + rules.extra_vertices:
        if arc.is_loop:
            tie_ends(draft[:count])
        _place_vertices(old, draft[:count], arc.is_loop, bound, rules.metric)
        if rules.keeps_area:
            is_sound = keep_area(draft[:count], old, old_area, arc.is_loop)
        else:
            is_sound = not turns_inside_out(draft[:count], old, old_area)
        is_unsound = not is_sound and flag_moved_links(draft[:count], old, bound.metric)
        if not (is_unsound or find_faults(work.guard, arc, old, draft[:count], bound)):
            finish(work.result, number, draft[:count])
            return
        if rules.keeps_area:
            _rein_in(old, draft[:count])
        count = split_faulty(old, draft[:count], spare, bound.metric, False)
        draft, spare = spare, draft
    leave_as_it_is(work.result, number, old)


@inlined
def _rein_in(old: Array, draft: Array) -> None:
    """A jutting corner is the likeliest cause of a fault, and drawing it in adds no vertex."""
    for link in range(len(draft) - 1):
        start, end = draft[link], draft[link + 1]
        if start.faulty:
            for vertex in (start, end):
                home = old[vertex.source]
                juts_out = (vertex.x - home.x) ** 2 + (vertex.y - home.y) ** 2 > 2 * _REIN**2
                if juts_out and not vertex.reined:
                    vertex.reined = start.loose = end.loose = True
                    start.faulty = False


@inlined
def _place_vertices(old: Array, draft: Array, is_loop: bool, bound: Bound, metric: Metric) -> None:
    links = len(draft) - 1
    before, known = (0.0, 0.0, 0.0, 0.0), -2  # the wall of link number `known`
    for index in range(links + 1):
        vertex = draft[index]
        if vertex.pinned:
            vertex.x, vertex.y = old[vertex.source].x, old[vertex.source].y
        elif index == links:
            vertex.x, vertex.y = draft[0].x, draft[0].y
        elif vertex.loose:
            if known != index - 1:
                before = _wall(old, draft, index - 1 if index else links - 1, metric)
            after = _wall(old, draft, index, metric)
            _place(old, draft, index, before, after, bound, metric)
            before, known = after, index


@inlined
def _wall(old: Array, draft: Array, link: int, metric: Metric) -> Wall:
    """The best line for a link's stretch, through its pinned end if it has one."""
    start, end = draft[link], draft[link + 1]
    first, last = old[start.source], old[end.source]
    sums = sums_along(old, int64(start.source), int64(end.source), metric)
    chord_u, chord_v = measured(metric, last.x - first.x, last.y - first.y)
    u, v = (0.0, 0.0) if start.pinned else (chord_u, chord_v) if end.pinned else centre_of(sums)
    along_u, along_v = float(start.wall_u), float(start.wall_v)
    if along_u == 0 and along_v == 0:
        uu, uv, vv = spread_about(sums, u, v)
        hint = 1e-3  # a single link's middle has no direction of its own
        along_u, along_v = best_direction(
            (uu + hint * chord_u**2, uv + hint * chord_u * chord_v, vv + hint * chord_v**2)
        )
    x, y = in_pixels(metric, u, v)
    return first.x + x, first.y + y, along_u, along_v


@inlined
def _place(
    old: Array, draft: Array, index: int, before: Wall, after: Wall, bound: Bound, metric: Metric
) -> None:
    """Put a vertex where two walls meet, or as near to both as the tolerance lets it be."""
    vertex = draft[index]
    home = old[vertex.source]
    # The squared distance to a wall is a quadratic in the move from home; these are its terms.
    uu = uv = vv = pull_u = pull_v = 0.0
    for x, y, along_u, along_v in (before, after):
        u, v = measured(metric, x - home.x, y - home.y)
        scale = inverse_length(along_u, along_v)
        away = (u * along_v - v * along_u) * scale
        uu, vv = uu + along_v * along_v * scale, vv + along_u * along_u * scale
        uv -= along_u * along_v * scale
        pull_u, pull_v = pull_u + away * along_v, pull_v - away * along_u
    # Short walls say little about where they would meet, and would make spikes.
    earlier = index if index else len(draft) - 1
    shorter = min(
        draft[index + 1].source - vertex.source, draft[earlier].source - draft[earlier - 1].source
    )
    is_wall = (vertex.wall_u != 0) | (vertex.wall_v != 0)
    room = _REIN if vertex.reined else math.inf if is_wall else _REIN + _REIN_PER_STEP * shorter
    room = min(room, _ROOM * bound.tolerance)
    is_shallow = uu * vv - uv * uv < 0.25  # the walls turn by under 30°, so may meet far away
    for attempt in range(1 if is_shallow else 0, len(_PULLS)):
        pull = _PULLS[attempt]
        scale = 1 / ((uu + pull) * (vv + pull) - uv * uv)
        u = (pull_u * (vv + pull) - pull_v * uv) * scale
        v = (pull_v * (uu + pull) - pull_u * uv) * scale
        x, y = in_pixels(metric, u, v)
        vertex.x, vertex.y = home.x + x, home.y + y
        if _find_source(old, draft, index, bound.metric) <= room * room:
            return


@inlined
def _find_source(old: Array, draft: Array, index: int, metric: Metric) -> float:
    """Let a vertex stand for the nearest old point about it; return the squared distance."""
    vertex = draft[index]
    source = int64(vertex.source)
    low = max(source - 2, draft[index - 1].source + 1) if index else source
    high = min(source + 2, draft[index + 1].source - 1) if index else source
    least = math.inf
    for near in range(low, high + 1):
        u, v = measured(metric, old[near].x - vertex.x, old[near].y - vertex.y)
        source, least = near if u * u + v * v < least else source, min(least, u * u + v * v)
    vertex.source = source
    return least
