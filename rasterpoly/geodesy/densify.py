"""Extra vertices that keep straight edges on their true course through a reprojection.

Whether and where an edge is halved depends on its two ends alone, in either order. So neighbours
get the same vertices, in whichever batches they come.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array, helper, inlined, kernel

METRES_PER_DEGREE = 111_320.0
IN_DEGREES = 0.0  # in place of a unit, for a target in longitude and latitude
_TEAR = 1e5  # metres between the ends of a piece that can be halved no more
_LOOSE_TOLERANCE = 0.5  # metres, as is the next
_LONG_EDGE = 25_000.0  # it could swing to both sides, or round the globe, and fool a midpoint test
_WIDEST_STEP = 45.0  # degrees of longitude, in half of a long edge
_MAX_HALVINGS = 48
_SHARPEST_BEND = 12 / 6.4e6  # radians in a metre, between two maps: that of the parallel at 85°


class Course(NamedTuple):
    source: Flat  # with the extra vertices
    placed: Array  # its points, in the target
    loose_rows: Array  # those with an edge that may stray far enough to cross another
    torn_rows: Array  # those with an edge that leaps from one side of the target's map to another


def follow_edges(
    shapes: Flat,
    to_target: Callable[[Array], Array],
    unit: float,
    coarseness: float,
    target_unit: float = IN_DEGREES,
) -> Course:
    """The units are in metres. `coarseness` widens the tolerance for fine detail."""
    points, placed = shapes.coords, to_target(shapes.coords)
    starts, tolerances = _suspect_edges(
        points, placed, shapes.starts_edge(), unit, coarseness, target_unit
    )
    loose_rows = shapes.rows_of(starts[tolerances > _LOOSE_TOLERANCE * coarseness])

    # A piece of an edge has two ends, each of which is x and y in the source and in the target.
    ends = [np.hstack([points[at, :2], placed[at, :2]]) for at in (starts, starts + 1)]
    pieces = np.stack(ends, axis=1)
    edges, shares = np.arange(len(starts)), np.full(len(starts), 0.5)
    added, torn = [], [starts[:0]]
    for halving in range(_MAX_HALVINGS):
        middles = _middles(pieces[:, 0], pieces[:, 1], to_target)
        allowed = tolerances[edges]
        lengths = np.hypot(*(pieces[:, 1, :2] - pieces[:, 0, :2]).T) * unit
        halved = _strays(pieces, middles, allowed, target_unit)
        leaps = np.hypot(*(pieces[:, 1, 2:] - pieces[:, 0, 2:]).T) * target_unit
        halved |= (leaps > _TEAR) & (leaps > 100 * lengths)
        halved &= lengths > allowed
        torn.append(starts[edges[(lengths <= allowed) & (leaps > _TEAR)]])
        long = np.flatnonzero((lengths > _LONG_EDGE) & ~halved)
        for side in (0, 1) if len(long) else ():
            quarters = _middles(pieces[long, side], middles[long], to_target)
            steps = (pieces[long, side, 2] - middles[long, 2] + 180) % 360 - 180
            halved[long] |= _strays(pieces[long], quarters, allowed[long], target_unit)
            halved[long] |= (np.abs(steps).round(6) > _WIDEST_STEP) & (target_unit == IN_DEGREES)
        if not halved.any():
            break
        edges, shares, middles = edges[halved], shares[halved], middles[halved]
        added.append((edges, shares, middles))
        pieces = np.concatenate([pieces[halved]] * 2)
        pieces[: len(edges), 1] = pieces[len(edges) :, 0] = middles
        step = 0.25 / 2**halving
        edges, shares = np.tile(edges, 2), np.concatenate([shares - step, shares + step])
    torn_rows = shapes.rows_of(np.concatenate(torn))
    if not added:
        return Course(shapes, placed, loose_rows, torn_rows)

    edges, shares, middles = map(np.concatenate, zip(*added, strict=True))
    order = np.lexsort((shares, edges))
    after, shares, middles = starts[edges[order]], shares[order, None], middles[order]
    heights = points[after, 2:] * (1 - shares) + points[after + 1, 2:] * shares
    source = shapes.with_coords(after + 1, np.hstack([middles[:, :2], heights]))
    target = shapes._replace(coords=placed).with_coords(
        after + 1, np.hstack([middles[:, 2:], heights])
    )
    return Course(source, target.coords, loose_rows, torn_rows)


def _middles(first: Array, second: Array, to_target: Callable[[Array], Array]) -> Array:
    points = (first[:, :2] + second[:, :2]) / 2
    return np.hstack([points, to_target(points)])


@helper
def _eastward(start: float, end: float) -> float:
    step = end - start
    return step - 360 if step > 180 else step + 360 if step < -180 else step


@inlined
def _tolerance(length: float, is_slanted: bool, coarseness: float) -> float:
    """How far an edge may stray, in metres.

    A long slanted edge is a sign of coarse data, and gets a share of its length. One along an axis
    may be thousands of pixels long, with another a pixel away, so its tolerance grows slowly:
    6 cm up to 1.6 km, 25 cm at 25 km, and 1.6 m at 1,000 km.
    """
    fine = max(math.sqrt(length), 40.0) * (coarseness / 640)
    return max(fine, is_slanted * length / 2**14)


@kernel
def _suspect_edges(
    points: Array, placed: Array, edges: Array, unit: float, coarseness: float, target_unit: float
) -> tuple[Array, Array]:
    """The starts of the edges that could stray, and how far each may.

    An edge bows by up to about ¼ of its length times the angle that it spans; this allows for ½.
    """
    starts, tolerances = np.empty(len(points), np.int64), np.empty(len(points))
    count = 0
    for start in range(len(points) - 1):
        dx, dy = points[start + 1, 0] - points[start, 0], points[start + 1, 1] - points[start, 1]
        length = math.sqrt(dx * dx + dy * dy) * unit
        tolerance = _tolerance(length, (dx != 0) & (dy != 0), coarseness)
        angle = length * _SHARPEST_BEND
        if target_unit == IN_DEGREES:
            across = abs(_eastward(placed[start, 0], placed[start + 1, 0]))
            angle = math.radians(across + abs(placed[start + 1, 1] - placed[start, 1]))
        could_stray = (length * angle > 2 * tolerance) | (length > _LONG_EDGE)
        starts[count], tolerances[count] = start, tolerance
        count += edges[start] & could_stray
    return starts[:count], tolerances[:count]


@kernel
def _strays(pieces: Array, probes: Array, tolerances: Array, target_unit: float) -> Array:
    """Whether a point of each piece is too far from the line that joins its ends in the target."""
    strays = np.empty(len(pieces), np.bool_)
    for index in range(len(pieces)):
        x, y, unit = probes[index, 2], probes[index, 3], target_unit
        ax, bx = pieces[index, 0, 2] - x, pieces[index, 1, 2] - x
        if target_unit == IN_DEGREES:
            narrowing, unit = math.cos(math.radians(y)), METRES_PER_DEGREE
            ax = _eastward(x, pieces[index, 0, 2]) * narrowing
            bx = _eastward(x, pieces[index, 1, 2]) * narrowing
        distance = _distance_from_origin(ax, pieces[index, 0, 3] - y, bx, pieces[index, 1, 3] - y)
        strays[index] = distance * unit > tolerances[index]
    return strays


@inlined
def _distance_from_origin(ax: float, ay: float, bx: float, by: float) -> float:
    """Of the segment from a to b, and to the last bit the same as from b to a."""
    if ax * bx + ay * by >= 0:  # both ends lie to one side
        return math.sqrt(min(ax * ax + ay * ay, bx * bx + by * by))
    return abs(ax * by - bx * ay) / math.sqrt((bx - ax) ** 2 + (by - ay) ** 2)
