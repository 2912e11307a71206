"""Cutting the few geometries that cross 180°, or hold a pole, into parts within ±180°.

Each path is unrolled into one unbroken line, laid over the map once for every turn of the globe
that it reaches, and clipped. Whole turns are counted apart from the longitudes, so vertices on the
map keep every bit, and still match their neighbours'.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import shapely

from rasterpoly.jit import Array, kernel

_WORLD = shapely.box(-180, -90, 180, 90)
_FURTHEST = (720, 95)  # grids overshoot the poles by half a pixel; more is a wrong CRS


@kernel
def bring_onto_map(degrees: Array, path_offsets: Array, part_offsets: Array, wraps: bool) -> Array:
    """Move parts that lie wholly beyond ±180° by a turn; mark those that need cutting."""
    awkward = np.zeros(len(part_offsets) - 1, np.bool_)
    for part in range(len(awkward)):
        start, stop = path_offsets[part_offsets[part]], path_offsets[part_offsets[part + 1]]
        west, east, furthest = np.inf, -np.inf, 0.0
        for point in range(start, stop):
            west, east = min(west, degrees[point, 0]), max(east, degrees[point, 0])
            furthest = max(furthest, abs(degrees[point, 1]))
        shift = -360 if west >= 180 < east else 360 if east <= -180 > west else 0
        awkward[part] = west + shift < -180 or east + shift > 180 or furthest > 90
        if wraps and stop - start > 1:
            awkward[part] |= furthest == 90
            for point in range(start, stop - 1 if east - west > 180 else start):
                awkward[part] |= abs(degrees[point + 1, 0] - degrees[point, 0]) > 180
        for point in range(start, stop if shift and not awkward[part] else start):
            degrees[point, 0] += shift
    return awkward


def cut_part(
    paths: Sequence[Array], anticlockwise: Sequence[bool] | None, wraps: bool
) -> list[Any]:
    """The pieces of a point, a line, or a polygon, given its rings' senses in its own CRS."""
    for path in paths:
        beyond = (np.abs(path[:, :2]) > _FURTHEST).any(axis=1)
        if beyond.any() or (len(path) == 1 and abs(path[0, 1]) > 90):
            raise ValueError(
                f"{tuple(path[beyond.argmax()].tolist())} is no longitude and latitude; check the "
                "CRS"
            )
    if anticlockwise is None:
        pieces = _cut_line(paths[0], wraps)
    else:
        shell, *holes = (_area_in(*ring, wraps) for ring in zip(paths, anticlockwise, strict=True))
        pieces = list(
            shapely.get_parts(shell.difference(shapely.union_all(holes)) if holes else shell)
        )
    if not pieces or pieces[0].is_empty:
        raise ValueError(
            f"a geometry at {tuple(paths[0][0].tolist())} lies beyond a pole; check the CRS"
        )
    return pieces


def _unroll(path: Array, wraps: bool, is_ring: bool) -> tuple[Array, Array]:
    """The path, and the turns to add to each longitude to make it unbroken."""
    if not wraps:
        return path, np.zeros(len(path))
    at_pole = np.abs(path[:, 1]) == 90
    if at_pole.any() and not at_pole.all():
        if is_ring:
            start = at_pole.argmin()
            path = np.concatenate([path[start:-1], path[: start + 1]])
            at_pole = np.abs(path[:, 1]) == 90
        # A pole has no longitude: arrive there and leave along the neighbours' meridians.
        lone = np.flatnonzero(at_pole & ~np.roll(at_pole, 1) & ~np.roll(at_pole, -1))
        path = np.insert(path, lone, path[lone], axis=0)
        doubled = lone + np.arange(len(lone))
        path[doubled, 0] = path[np.where(doubled, doubled - 1, 2), 0]
        path[doubled + 1, 0] = path[np.minimum(doubled + 2, len(path) - 1), 0]
    else:
        doubled = np.empty(0, int)
    jumps = -np.round(np.diff(path[:, 0]) / 360)
    if is_ring and len(doubled):
        jumps[doubled[0]] -= jumps.sum()  # a ring through a pole does not go round it
    return path, np.concatenate([[0], np.cumsum(jumps)])


def _shifted(path: Array, turns: Array) -> Array:
    return np.column_stack([path[:, 0] + 360 * turns, path[:, 1:]])


def _reach(path: Array, turns: Array) -> range:
    """The turns of the globe in which the unrolled path has a piece."""
    lons = path[:, 0] + 360 * turns
    first = math.floor((lons.min() + 180) / 360)
    return range(first, max(first + 1, math.ceil((lons.max() + 180) / 360)))


def _cut_line(path: Array, wraps: bool) -> list[Any]:
    """By hand, since clipping would also split a line wherever it crosses itself."""
    path, turns = _unroll(path, wraps, is_ring=False)
    if len(path) == 1:
        return [shapely.Point(_shifted(path, turns - _reach(path, turns)[0])[0])]
    pieces = []
    for turn in _reach(path, turns):
        line = _shifted(path, turns - turn)
        piece: list[Array] = []
        for start, end in pairwise(line):
            if max(start[0], end[0]) >= -180 and min(start[0], end[0]) <= 180:
                piece += [_on_map(start, end)] * (not piece) + [_on_map(end, start)]
            if piece and abs(end[0]) > 180:
                pieces.append(piece)
                piece = []
        pieces.append(piece)
    return [line for line in map(shapely.LineString, filter(None, pieces)) if line.length > 0]


def _on_map(point: Array, towards: Array) -> Array:
    if abs(point[0]) <= 180:
        return point
    edge = math.copysign(180, point[0])
    moved = point + (edge - point[0]) / (towards[0] - point[0]) * (towards - point)
    moved[0] = edge
    return moved


def _area_in(ring: Array, anticlockwise: bool, wraps: bool) -> Any:
    """What a ring encloses on the map."""
    ring, turns = _unroll(ring, wraps, is_ring=True)
    if turns[-1]:
        outlines = [_polar_cap(ring, turns, 90 if (turns[-1] > 0) == anticlockwise else -90)]
    else:
        outlines = [_shifted(ring, turns - turn) for turn in _reach(ring, turns)]
    if len(outlines) == 1 and (np.abs(outlines[0][:, :2]) <= (180, 90)).all():
        return shapely.Polygon(outlines[0])
    try:
        clipped = shapely.get_parts(
            [shapely.Polygon(outline).intersection(_WORLD) for outline in outlines]
        )
        return shapely.union_all(clipped[shapely.area(clipped) > 0])
    except shapely.errors.GEOSException as error:
        raise ValueError(
            f"an invalid polygon cannot be cut at the antimeridian: {error}"
        ) from error


def _polar_cap(ring: Array, turns: Array, pole: int) -> Array:
    """A ring round a pole, repeated past both sides of the map and closed over the pole."""
    laps = len(_reach(ring, turns)) + 1
    line = np.concatenate(
        [_shifted(ring[:-1], turns[:-1] + lap * turns[-1]) for lap in range(-laps, laps + 1)]
    )
    nearest = (ring[:-1, 1] * pole).argmax()  # from here the way to the pole is clear
    line = line[nearest : nearest + 2 * laps * (len(ring) - 1) + 1]
    closing = line[[-1, 0]]
    closing[:, 1] = pole
    return np.concatenate([line, closing])
