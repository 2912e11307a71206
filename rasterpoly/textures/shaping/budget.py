"""The closest outline to a mask that we can find with a given number of vertices.

Vertices go one at a time, by whichever edit costs the least area; the last ones are then nudged to
where they fit best. They may leave the traced boundary, as an enclosing outline's must.
"""

import math

import numpy as np

from rasterpoly.core.flat import Flat, offsets_of
from rasterpoly.core.jit import Array, helper, kernel
from rasterpoly.textures.shaping.edits import (
    GONE,
    Outline,
    apply_if_valid,
    edge_at,
    measure_edit,
    set_ends,
)
from rasterpoly.textures.shaping.obstacles import Obstacles, edges_of
from rasterpoly.textures.shaping.overlap import row_sums

# The ways to save a vertex, with v the vertex in hand:
_DROP = 0  # join v's neighbours
_HALVE = 1  # replace the edge after v with its middle
_EXTEND = 2  # replace that edge with the point where the edges beside it meet
_TILT = 3  # replace v and its neighbours with a line through v, out to the edges beyond them
_WAYS = 4

_GRAIN = 256.0  # new vertices lie on this fraction of a pixel, which keeps the arithmetic exact
_FINEST_STEP = 1 / 16
_ROUNDS = 12
_STEP_LENGTH = 2.1  # an edge below this, and below half the average, only copies a pixel's step
_STEP_AREA = 4.0  # the most that we pay to be rid of one, and no more than 1% of the part


def fit_budget(
    polygon: Flat, mask: Array, budget: int, enclose: bool, obstacles: Obstacles
) -> Flat | None:
    """One polygon, its shell anticlockwise, cut down to `budget` vertices; None if stuck."""
    edges, sizes = edges_of(polygon), np.diff(polygon.ring_offsets) - 1
    x1, y1, x2, y2 = edges.T
    starts = offsets_of(sizes)[:-1]
    numbers = np.split(np.arange(len(edges)), starts[1:])  # of each ring's vertices
    areas = np.add.reduceat(x1 * y2 - x2 * y1, starts) / 2
    outline = Outline(
        points=edges[:, :2].copy(),
        after=np.concatenate([np.roll(each, -1) for each in numbers]),
        before=np.concatenate([np.roll(each, 1) for each in numbers]),
        ring_of=np.repeat(np.arange(len(sizes)), sizes),
        ring_sizes=sizes,
        ring_areas=areas.copy(),
        sums=row_sums(mask),
        enclose=enclose,
        obstacles=obstacles,
    )
    # Fitting before the last removals lets them choose on the true shape, not on its pixel steps.
    for target in (budget + budget // 2, budget + 1, budget):
        if not _reduce(outline, target):
            return None
        _nudge(outline)
    perimeter = np.hypot(x2 - x1, y2 - y1).sum()
    _remove_steps(
        outline, min(_STEP_LENGTH, perimeter / budget / 2), min(_STEP_AREA, areas.sum() / 100)
    )
    kept = [each[outline.after[each] != GONE] for each in numbers]
    closed = [np.append(each, each[0]) for each in kept]
    return polygon._replace(
        ring_offsets=offsets_of(np.array([len(each) for each in closed])),
        coords=outline.points[np.concatenate(closed)],
    )


@kernel
def _reduce(outline: Outline, target: int) -> bool:
    chain = np.empty((4, 2))
    costs = np.empty((len(outline.after), _WAYS))
    least = np.empty(len(outline.after))
    is_fresh = False
    excess = outline.ring_sizes.sum() - target
    least[:] = np.inf
    while excess > 0:
        vertex = int(least.argmin())
        if least[vertex] == np.inf:  # what was blocked may be free by now
            if is_fresh:
                return False
            for each in range(len(least)):
                _price(outline, each, chain, costs, least)
            is_fresh = True
            continue
        way = costs[vertex].argmin()
        start, stop, count = _propose(outline, vertex, way, chain)
        if (
            outline.after[vertex] == GONE
            or count < 0
            or not apply_if_valid(outline, start, stop, chain, count)
        ):
            costs[vertex, way] = np.inf
            least[vertex] = costs[vertex].min()
            continue
        excess, is_fresh = excess - 1, False
        near = outline.before[outline.before[start]]
        for _ in range(count + 6):
            _price(outline, near, chain, costs, least)
            near = outline.after[near]
    return True


@kernel
def _remove_steps(outline: Outline, length: float, most_area: float) -> None:
    """Spare vertices end up on the pixels' steps, where each makes a sliver of a convex piece."""
    chain = np.empty((4, 2))
    costs = np.empty((len(outline.after), _WAYS))
    least = np.empty(len(outline.after))
    for _ in range(2):  # removing one step can leave another
        for vertex in range(len(outline.after)):
            if outline.after[vertex] == GONE:
                continue
            x1, y1, x2, y2 = edge_at(outline, vertex)
            if math.hypot(x2 - x1, y2 - y1) >= length:
                continue
            following = outline.after[vertex]
            _price(outline, vertex, chain, costs, least)
            _price(outline, following, chain, costs, least)
            end, way = vertex, int(costs[vertex, :_TILT].argmin())  # a tilt would keep the step
            if costs[following, _DROP] < costs[end, way]:
                end, way = following, _DROP
            if costs[end, way] < most_area:
                start, stop, count = _propose(outline, end, way, chain)
                apply_if_valid(outline, start, stop, chain, count)


@helper
def _price(outline: Outline, vertex: int, chain: Array, costs: Array, least: Array) -> None:
    least[vertex] = np.inf
    for way in range(_WAYS):
        start, stop, count = _propose(outline, vertex, way, chain)
        costs[vertex, way] = (
            measure_edit(outline, start, stop, chain, count)[0] if count >= 0 else np.inf
        )
        least[vertex] = min(least[vertex], costs[vertex, way])


@helper
def _propose(outline: Outline, vertex: int, way: int, chain: Array) -> tuple[int, int, int]:
    """Write an edit into `chain`; return its start, stop and number of new points, −1 if none."""
    if outline.after[vertex] == GONE or outline.ring_sizes[outline.ring_of[vertex]] == 3:
        return vertex, vertex, -1
    previous, following = outline.before[vertex], outline.after[vertex]
    start, stop, count = previous, outline.after[following], 1
    px, py, x, y = edge_at(outline, previous)
    fx, fy, sx, sy = edge_at(outline, following)
    possible = True
    if way == _DROP:
        stop, count = following, 0
    elif way == _HALVE:
        chain[1, 0], chain[1, 1] = _snap((x + fx) / 2), _snap((y + fy) / 2)
    elif way == _EXTEND:
        possible = _meet(outline, chain[1], px, py, x - px, y - py, fx, fy, sx - fx, sy - fy)
    else:
        start, count = outline.before[previous], 2
        ax, ay, _, _ = edge_at(outline, start)
        possible = _meet(outline, chain[1], ax, ay, px - ax, py - ay, x, y, fx - px, fy - py)
        possible &= _meet(outline, chain[2], x, y, fx - px, fy - py, fx, fy, sx - fx, sy - fy)
    set_ends(outline, start, stop, chain, count)
    return start, stop, count if possible else -1


@helper
def _meet(
    outline: Outline,
    out: Array,
    x1: float,
    y1: float,
    dx1: float,
    dy1: float,
    x2: float,
    y2: float,
    dx2: float,
    dy2: float,
) -> bool:
    """Where two directed lines meet, if nearby; to enclose, just outside both."""
    turn = dx1 * dy2 - dy1 * dx2
    if turn == 0:
        return False
    along = ((x2 - x1) * dy2 - (y2 - y1) * dx2) / turn
    x, y = x1 + along * dx1, y1 + along * dy1
    if outline.enclose and not (_snap(x) == x and _snap(y) == y):
        length1, length2 = math.hypot(dx1, dy1), math.hypot(dx2, dy2)
        x += (length2 * dx1 - length1 * dx2) / turn / _GRAIN
        y += (length2 * dy1 - length1 * dy2) / turn / _GRAIN
    out[0], out[1] = _snap(x), _snap(y)
    return max(abs(x), abs(y)) < 8 * (outline.sums.lengths.shape[0] + outline.sums.lengths.shape[1])


@helper
def _snap(value: float) -> float:
    return np.rint(value * _GRAIN) / _GRAIN


@kernel
def _nudge(outline: Outline) -> None:
    """Move each vertex across and along its two edges, in ever finer steps, while that helps."""
    chain = np.empty((4, 2))
    step = 2.0 ** math.floor(math.log2(max(outline.sums.lengths.shape) / outline.ring_sizes[0] + 1))
    while step >= _FINEST_STEP:
        for _ in range(_ROUNDS):
            moved = False
            for vertex in range(len(outline.after)):
                if outline.after[vertex] != GONE:
                    moved |= _nudge_vertex(outline, vertex, step, chain)
                    moved |= _nudge_edge(outline, vertex, step, chain)
            if not moved:
                break
        step /= 2


@helper
def _nudge_vertex(outline: Outline, vertex: int, step: float, chain: Array) -> bool:
    start, stop = outline.before[vertex], outline.after[vertex]
    set_ends(outline, start, stop, chain, 1)
    x, y = outline.points[vertex, 0], outline.points[vertex, 1]
    for end in (0, 2):
        dx, dy = chain[end, 0] - x, chain[end, 1] - y
        scale = step / math.hypot(dx, dy)
        for move_x, move_y in ((dx, dy), (-dx, -dy), (dy, -dx), (-dy, dx)):
            chain[1, 0], chain[1, 1] = _snap(x + scale * move_x), _snap(y + scale * move_y)
            if _apply_if_better(outline, start, stop, chain, 1):
                return True
    return False


@helper
def _nudge_edge(outline: Outline, vertex: int, step: float, chain: Array) -> bool:
    """Rock the edge after a vertex: one end slides out along its other edge, and one slides in."""
    following = outline.after[vertex]
    start, stop = outline.before[vertex], outline.after[following]
    set_ends(outline, start, stop, chain, 2)
    for slides in ((1.0, -1.0), (1.0, -2.0), (2.0, -1.0), (-1.0, 1.0), (-1.0, 2.0), (-2.0, 1.0)):
        for link, end, moving in ((1, 0, vertex), (2, 3, following)):
            x, y = outline.points[moving, 0], outline.points[moving, 1]
            dx, dy = chain[end, 0] - x, chain[end, 1] - y
            scale = slides[link - 1] * step / math.hypot(dx, dy)
            chain[link, 0], chain[link, 1] = _snap(x + scale * dx), _snap(y + scale * dy)
        if _apply_if_better(outline, start, stop, chain, 2):
            return True
    return False


@helper
def _apply_if_better(outline: Outline, start: int, stop: int, chain: Array, count: int) -> bool:
    helps = measure_edit(outline, start, stop, chain, count)[0] < -1e-3
    return helps and apply_if_valid(outline, start, stop, chain, count)
