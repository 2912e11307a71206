"""A *draft* is a proposed line. A shaper draws one, asks the guard, and mends what that refuses.

Each vertex stands for a point of the old line, its `source`, and each link for the stretch between
two sources. Three flags say how a vertex may move, and two what the guard made of the next link::

    new, or beside a mended link ─▶ LOOSE ─▶ placed, and pushed by `keep_area`
       ▲                                        │ `find_faults` tests its links, and clears LOOSE
       │                                        ▼
       ├─ add a vertex, or ◀───────────────── FAULTY, or safe, or UNMOVED: on the old line
       └─ hold one closer: free ─▶ REINED, near its source ─▶ PINNED, on its source

Only links beside loose vertices are tested again, so a round costs little. Mending only goes
towards the old line, and a straight stretch between two pins is unmoved, so the rounds end.
"""

import math
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, fusable, helper, inlined, int64, record
from rasterpoly.pipeline.simplify.guard import ON_THE_LINE, Guard
from rasterpoly.pipeline.simplify.lines import (
    Lines,
    area_under,
    count_corners,
    empty_lines,
    farthest_between,
    is_closed,
    is_corner,
    longest_line,
    set_point,
    span_of,
)
from rasterpoly.pipeline.simplify.metric import Bound, Metric

VERTEX = record(
    x="f8",
    y="f8",
    source="i4",
    pinned="?",
    reined="?",
    loose="?",
    # The rest describe the link to the next vertex.
    faulty="?",
    unmoved="?",
    low="i4",  # the steps of the traced arc that it stands for
    high="i4",
    wall_u="f4",  # the direction that it must have, if not (0, 0)
    wall_v="f4",
)


class Workspace(NamedTuple):
    """What a shaper is given, the lines that it has finished, and room for a draft and its copy."""

    table: Array  # of ARC
    lines: Lines
    guard: Guard
    bound: Bound
    result: Lines
    draft: Array
    spare: Array


class Original(NamedTuple):
    """The old line of one arc, which a draft is to replace."""

    number: int
    points: Array
    area: float  # `area_under` it, from its start
    corners: int  # between its ends


@fusable
def workspace_for(table: Array, lines: Lines, guard: Guard, bound: Bound) -> Workspace:
    """A draft has at most one vertex for each point of the old line."""
    drafts = np.empty((2, longest_line(lines)), VERTEX)
    result = empty_lines(len(table), lines.offsets[-1])
    return Workspace(table, lines, guard, bound, result, drafts[0], drafts[1])


@inlined
def original_of(lines: Lines, number: int) -> Original:
    old = lines.points[span_of(lines, number)]
    return Original(number, old, area_under(old, old[0].x, old[0].y), count_corners(old))


@inlined
def add_vertex(draft: Array, count: int, old: Array, source: int, pinned: bool) -> int:
    """Append a loose vertex on a point of the old line; return the new count."""
    vertex = draft[count]
    vertex.x, vertex.y, vertex.source = old[source].x, old[source].y, source
    vertex.pinned, vertex.loose, vertex.faulty, vertex.unmoved = pinned, True, False, False
    vertex.reined, vertex.wall_u, vertex.wall_v = False, 0, 0
    return count + 1


@helper
def split_faulty(old: Array, draft: Array, mended: Array, metric: Metric, pin_new: bool) -> int:
    """Copy a draft, with faulty links split at their worst points or, if straight, pinned.

    Of two faulty links in a row, the straighter waits, since mending the other may be enough. Each
    time there is one more vertex or pin, so in the end a draft is the old line.
    """
    count, follows_pin = int64(0), False
    before, (worst, bow) = -1.0, _bow(old, draft, int64(0), metric)
    for link in range(len(draft)):
        next_worst, after = _bow(old, draft, link + 1, metric)
        mended[count] = draft[link]
        start, count = mended[count], count + 1
        start.loose |= max(before, bow) >= 0
        start.pinned |= follows_pin
        start.faulty = follows_pin = False
        if bow > ON_THE_LINE and bow >= max(before, after):
            count = add_vertex(mended, count, old, worst, pin_new)
            if worst - start.source < draft[link + 1].source - worst:  # the longer part is the wall
                added = mended[count - 1]
                added.wall_u, added.wall_v = start.wall_u, start.wall_v
                start.wall_u = start.wall_v = 0
        elif bow >= 0 and max(before, bow, after) <= ON_THE_LINE:
            start.pinned = follows_pin = True
        before, worst, bow = bow, next_worst, after
    return count


@inlined
def _bow(old: Array, draft: Array, link: int, metric: Metric) -> tuple[int, float]:
    """A faulty link's worst point and its squared distance; −1 for any other link."""
    if link + 1 < len(draft) and draft[link].faulty:
        return farthest_between(
            old, int64(draft[link].source), int64(draft[link + 1].source), metric
        )
    return int64(0), -1.0


@inlined
def tie_ends(draft: Array) -> None:
    """A loop's first and last vertices are one."""
    first, last = draft[0], draft[-1]
    first.loose = last.loose = first.loose | last.loose
    first.reined = last.reined = first.reined | last.reined
    first.pinned = last.pinned = first.pinned | last.pinned


@helper
def keep_area(draft: Array, old: Array, old_area: float, is_loop: bool) -> bool:
    """Move the loose vertices outwards or inwards alike, until the line gives what it takes.

    If none can move, all are loosened. Returns whether it worked. `old_area` is `area_under` the
    old line, from its start.
    """
    missing = old_area - area_under(draft, old[0].x, old[0].y)
    if abs(missing) < 1e-9:
        return True
    linear, square = _push(draft, is_loop, 0.0)
    if linear == 0:
        for index in range(len(draft)):
            draft[index].loose |= not draft[index].pinned
        linear, square = _push(draft, is_loop, 0.0)
    # A move of d adds linear·d + square·d² to the doubled area; this is the smaller root.
    root = linear * linear + 4 * square * missing
    if not (linear > 0 and root >= 0):
        return False
    _push(draft, is_loop, 2 * missing / (linear + math.sqrt(root)))
    return True


@inlined
def _push(draft: Array, is_loop: bool, distance: float) -> tuple[float, float]:
    """Move each loose vertex square to the line between its neighbours.

    Returns the two factors by which the doubled area depends on the distance.
    """
    links = len(draft) - 1
    linear = square = first_x = first_y = last_x = last_y = 0.0
    before_x, before_y = draft[links - 1].x, draft[links - 1].y  # as they were before moving
    start_x, start_y = draft[0].x, draft[0].y
    for index in range(links):
        vertex = draft[index]
        after_x, after_y = draft[index + 1].x, draft[index + 1].y
        out_x = out_y = 0.0
        if vertex.loose and not vertex.pinned:
            length = math.sqrt((after_x - before_x) ** 2 + (after_y - before_y) ** 2) + 1e-300
            out_x, out_y = (after_y - before_y) / length, (before_x - after_x) / length
            linear += length
        square += last_x * out_y - last_y * out_x
        if index == 0:
            first_x, first_y = out_x, out_y
        before_x, before_y, last_x, last_y = vertex.x, vertex.y, out_x, out_y
        vertex.x, vertex.y = vertex.x + distance * out_x, vertex.y + distance * out_y
    if is_loop:
        square += last_x * first_y - last_y * first_x
        draft[links].x, draft[links].y = start_x + distance * first_x, start_y + distance * first_y
    return linear, square


@helper
def flag_moved_links(draft: Array, old: Array, metric: Metric) -> bool:
    """Fault each link that has left the old line, in a draft that is wrong as a whole.

    Returns False if there is none.
    """
    found = False
    for link in range(len(draft) - 1):
        start, end = draft[link], draft[link + 1]
        strays = farthest_between(old, int64(start.source), int64(end.source), metric)[1]
        start.faulty = strays > ON_THE_LINE or not (start.pinned and end.pinned)
        found |= start.faulty
    return found


@inlined
def turns_inside_out(draft: Array, old: Array, old_area: float) -> bool:
    """Whether a closed line has lost its area, or now runs round the other way."""
    return is_closed(old) and not area_under(draft, old[0].x, old[0].y) * old_area > 0


@inlined
def finish(lines: Lines, number: int, draft: Array) -> None:
    """A draft that the guard has passed becomes an arc's line."""
    start = lines.offsets[number]
    for index in range(len(draft)):
        vertex = draft[index]
        set_point(lines.points, start + index, vertex.x, vertex.y, vertex.low, vertex.high)
    lines.offsets[number + 1] = start + len(draft)


@inlined
def leave_as_it_is(lines: Lines, number: int, old: Array) -> None:
    count = lines.offsets[number]
    for index in range(len(old)):
        if index == 0 or index == len(old) - 1 or is_corner(old, index):
            lines.points[count] = old[index]
            count += 1
        lines.points[count - 1].high = old[index].high
    lines.offsets[number + 1] = count
