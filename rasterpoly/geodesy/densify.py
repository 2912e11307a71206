"""Extra vertices that keep straight edges on their true course through a reprojection.

An edge is halved for as long as its middle lands too far from the line between its ends::

       in the source                      in the target       m
                                                          .·´ | `·.    m strays from a–b, so it is
    a ───────m─────── b         →                       a ─────────── b    kept; then a–m and m–b

Whether and where an edge is halved depends on its two ends alone, in either order. So neighbours
get the same vertices, in whichever batches they come.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array, helper, inlined, kernel
from rasterpoly.geodesy.maps import METRES_PER_DEGREE

IN_DEGREES = 0.0  # in place of a unit, for a target in longitude and latitude

# Lengths are in metres.
_FINEST = 1 / 16  # the tolerance of a short edge, and the shortest piece that is halved
_SHORT_EDGE = 1600.0  # beyond this, the tolerance grows as the root of the length
_SLANTED_SHARE = 2.0**-14  # of its length, by which a slanted edge may stray
_LOOSE_TOLERANCE = 0.5  # an edge that may stray further than this could cross another
_LONG_EDGE = 25_000.0  # it could swing to both sides, or round the globe, and fool a midpoint test
_TEAR = 1e5  # a leap in the target that no piece of the shortest length makes on an unbroken map
_TEAR_STRETCH = 100  # a piece that grows this many times may hold a tear, however straight it is
_WIDEST_STEP = 45.0  # degrees of longitude in half of a long edge, so that its way round is plain
_MAX_HALVINGS = 48  # a float has few more bits
_POLAR_SQUEEZE = 12.0  # how many times shorter a degree of longitude is at 85°
SHARPEST_BEND = _POLAR_SQUEEZE / 6.4e6  # radians in a metre: that of the parallel at 85°
_LEAST_SQUEEZED = 1e-5  # of the tolerance; less would be lost in PROJ's rounding


class Tolerance(NamedTuple):
    """How far edges may stray, and the sizes in metres that this is measured by."""

    unit: float
    target_unit: float
    fixed: float  # the same for every edge, as over pixels; 0 lets each edge's length decide
    coarseness: float = 1.0  # widens what the length decides
    from_lonlat: bool = False  # narrows it near the poles, where maps squeeze such shapes thin
    bend: float = SHARPEST_BEND  # the most that a straight line curves on a projected target


class Densified(NamedTuple):
    source: Flat  # with the extra vertices
    target: Flat  # the same vertices, reprojected
    loose_rows: Array  # those with an edge that may stray far enough to cross another
    torn_rows: Array  # those with an edge that leaps from one side of the target's map to another


def densify(shapes: Flat, to_target: Callable[[Array], Array], tolerance: Tolerance) -> Densified:
    points, placed = shapes.coords, to_target(shapes.coords)
    target = shapes._replace(coords=placed)
    starts, limits = _suspect_edges(points, placed, shapes.starts_edge(), tolerance)
    is_loose = (limits > _LOOSE_TOLERANCE * tolerance.coarseness) & (not tolerance.fixed)
    loose_rows = shapes.rows_of(starts[is_loose])

    # A piece of an edge has two ends, each of which is x and y in the source and in the target.
    ends = [np.hstack([points[at, :2], placed[at, :2]]) for at in (starts, starts + 1)]
    pieces = np.stack(ends, axis=1)
    edges, shares = np.arange(len(starts)), np.full(len(starts), 0.5)
    added, torn = [], [starts[:0]]
    for halving in range(_MAX_HALVINGS if len(starts) else 0):
        middles = _middles(pieces[:, 0], pieces[:, 1], to_target)
        allowed = limits[edges]
        lengths = np.hypot(*(pieces[:, 1, :2] - pieces[:, 0, :2]).T) * tolerance.unit
        leaps = np.hypot(*(pieces[:, 1, 2:] - pieces[:, 0, 2:]).T) * tolerance.target_unit
        halved = _strays(pieces, middles, allowed, tolerance)
        halved |= (leaps > _TEAR) & (leaps > _TEAR_STRETCH * lengths)
        halved &= lengths > _FINEST
        torn.append(starts[edges[(lengths <= _FINEST) & (leaps > _TEAR)]])
        long = np.flatnonzero((lengths > _LONG_EDGE) & ~halved)
        for side in (0, 1) if len(long) else ():
            quarters = _middles(pieces[long, side], middles[long], to_target)
            halved[long] |= _strays(pieces[long], quarters, allowed[long], tolerance)
            if tolerance.target_unit == IN_DEGREES:
                steps = (pieces[long, side, 2] - middles[long, 2] + 180) % 360 - 180
                halved[long] |= np.abs(steps).round(6) > _WIDEST_STEP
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
        return Densified(shapes, target, loose_rows, torn_rows)

    edges, shares, middles = map(np.concatenate, zip(*added, strict=True))
    order = np.lexsort((shares, edges))
    after, shares, middles = starts[edges[order]], shares[order, None], middles[order]
    heights = points[after, 2:] * (1 - shares) + points[after + 1, 2:] * shares
    source = shapes.with_coords(after + 1, np.hstack([middles[:, :2], heights]))
    target = target.with_coords(after + 1, np.hstack([middles[:, 2:], heights]))
    return Densified(source, target, loose_rows, torn_rows)


def _middles(first: Array, second: Array, to_target: Callable[[Array], Array]) -> Array:
    points = (first[:, :2] + second[:, :2]) / 2
    return np.hstack([points, to_target(points)])


@helper
def _eastward(start: float, end: float) -> float:
    step = end - start
    return step - 360 if step > 180 else step + 360 if step < -180 else step


@inlined
def _limit(length: float, is_slanted: bool, tolerance: Tolerance) -> float:
    """How far an edge may stray, in metres.

    A long slanted edge is a sign of coarse data, and gets a share of its length. One along an axis
    may be thousands of pixels long, with another a pixel away, so its limit grows slowly:
    6 cm up to 1.6 km, 25 cm at 25 km, and 1.6 m at 1,000 km.
    """
    if tolerance.fixed:
        return tolerance.fixed
    fine = _FINEST * tolerance.coarseness * math.sqrt(max(length / _SHORT_EDGE, 1.0))
    return max(fine, is_slanted * length * _SLANTED_SHARE)


@inlined
def _squeeze(latitude: float, tolerance: Tolerance) -> float:
    """The share of its limit that an edge keeps at a latitude. It falls from 85° on."""
    if not tolerance.from_lonlat:
        return 1.0
    return min(max(_POLAR_SQUEEZE * math.radians(90 - abs(latitude)), _LEAST_SQUEEZED), 1.0)


@kernel
def _suspect_edges(
    points: Array, placed: Array, edges: Array, tolerance: Tolerance
) -> tuple[Array, Array]:
    """The starts of the edges that could stray, and how far each may.

    An edge bows by up to about ¼ of its length times the angle that it spans; this allows for ½.
    """
    starts, limits = np.empty(len(points), np.int64), np.empty(len(points))
    count = 0
    for start in range(len(points) - 1):
        dx, dy = points[start + 1, 0] - points[start, 0], points[start + 1, 1] - points[start, 1]
        length = math.sqrt(dx * dx + dy * dy) * tolerance.unit
        limit = _limit(length, (dx != 0) & (dy != 0), tolerance)
        dx, dy = placed[start + 1, 0] - placed[start, 0], placed[start + 1, 1] - placed[start, 1]
        if tolerance.target_unit == IN_DEGREES:
            steps = abs(_eastward(0.0, dx)) + abs(dy)
            if tolerance.fixed:
                length = max(length, steps * METRES_PER_DEGREE)
            angle = math.radians(steps)
        else:
            length = max(length, math.sqrt(dx * dx + dy * dy) * tolerance.target_unit)
            angle = length * tolerance.bend
        squeeze = _squeeze(max(abs(points[start, 1]), abs(points[start + 1, 1])), tolerance)
        could_stray = (length * angle > 2 * limit * squeeze) | (length > _LONG_EDGE)
        starts[count], limits[count] = start, limit
        count += edges[start] & could_stray
    return starts[:count], limits[:count]


@kernel
def _strays(pieces: Array, probes: Array, limits: Array, tolerance: Tolerance) -> Array:
    """Whether a point of each piece is too far from the line that joins its ends in the target."""
    strays = np.empty(len(pieces), np.bool_)
    for index in range(len(pieces)):
        x, y, unit = probes[index, 2], probes[index, 3], tolerance.target_unit
        ax, bx = pieces[index, 0, 2] - x, pieces[index, 1, 2] - x
        if tolerance.target_unit == IN_DEGREES:
            # A pixel is as many degrees wide at a pole, however few metres that is.
            narrowing = 1.0 if tolerance.fixed else math.cos(math.radians(y))
            unit = METRES_PER_DEGREE
            ax = _eastward(x, pieces[index, 0, 2]) * narrowing
            bx = _eastward(x, pieces[index, 1, 2]) * narrowing
        distance = _distance_from_origin(ax, pieces[index, 0, 3] - y, bx, pieces[index, 1, 3] - y)
        strays[index] = distance * unit > limits[index] * _squeeze(probes[index, 1], tolerance)
    return strays


@inlined
def _distance_from_origin(ax: float, ay: float, bx: float, by: float) -> float:
    """Of the segment from a to b, and to the last bit the same as from b to a."""
    if ax * bx + ay * by >= 0:  # both ends lie to one side
        return math.sqrt(min(ax * ax + ay * ay, bx * bx + by * by))
    return abs(ax * by - bx * ay) / math.sqrt((bx - ax) ** 2 + (by - ay) ** 2)
