"""Cutting the few geometries that cross 180°, or hold a pole, into parts within ±180°.

Each path is unrolled into one unbroken line, laid over the map once for every turn of the globe
that it reaches, and clipped. Whole turns are counted apart from the longitudes, so vertices on the
map keep every bit, and still match their neighbours'.
"""

import math
from itertools import pairwise

import numpy as np
import shapely

from rasterpoly.core import flat as kinds
from rasterpoly.core.flat import Flat, bounds, rings_of, signed_area
from rasterpoly.core.jit import Array, kernel
from rasterpoly.geodesy.repair import repaired, with_rows

_WORLD = shapely.box(-180, -90, 180, 90)
# Ocean grids run from 20° to 420°, and many overshoot the poles by half a pixel. More than that is
# a wrong CRS.
_FURTHEST_LONGITUDE, _FURTHEST_LATITUDE = 425, 95
_NEAR_POLE = 89.9  # beyond this, a map may squeeze a shape to the width of its rounding


def onto_map(shapes: Flat, source: Flat, wraps: bool, centre: float) -> Flat:
    """Shapes in degrees from the longitude `centre`, within ±180° and ±90°.

    If longitudes wrap, `source` has the same paths in their own CRS, to tell which way they run.
    """
    rows = np.flatnonzero(_shift_or_mark(shapes, wraps))
    pieces = [_cut(shapes, source, row, wraps, centre) for row in rows.tolist()]
    return with_rows(shapes, rows, np.array(pieces))


def closing_rows(shapes: Flat) -> Array:
    """Of shapes in degrees, the rows that may meet themselves on another map.

    There a pole may become a point, and the two ends of the map one line.
    """
    west, south, east, north = bounds(shapes).T
    return np.flatnonzero((np.maximum(north, -south) >= _NEAR_POLE) | (east - west >= 360))


@kernel
def _shift_or_mark(shapes: Flat, wraps: bool) -> Array:
    """Move rows that lie wholly beyond ±180° by a turn; mark those that need cutting."""
    degrees, ring_offsets = shapes.coords, shapes.ring_offsets
    awkward = np.zeros(len(shapes.kinds), np.bool_)
    for row in range(len(awkward)):
        first_path, stop_path = rings_of(shapes, row)
        start, stop = ring_offsets[first_path], ring_offsets[stop_path]
        west, east, furthest = np.inf, -np.inf, 0.0
        for point in range(start, stop):
            west, east = min(west, degrees[point, 0]), max(east, degrees[point, 0])
            furthest = max(furthest, abs(degrees[point, 1]))
        shift = 0
        if west >= 180 and 180 < east <= _FURTHEST_LONGITUDE:
            shift = -360
        elif east <= -180 and -_FURTHEST_LONGITUDE <= west < -180:
            shift = 360
        awkward[row] = west + shift < -180 or east + shift > 180 or furthest > 90
        if wraps and stop - start > 1:
            awkward[row] |= furthest == 90
        if wraps and east - west > 180:
            for path in range(first_path, stop_path):
                for point in range(ring_offsets[path], ring_offsets[path + 1] - 1):
                    awkward[row] |= abs(degrees[point + 1, 0] - degrees[point, 0]) > 180
        if shift and not awkward[row]:
            for point in range(start, stop):
                degrees[point, 0] += shift
    return awkward


def _cut(shapes: Flat, source: Flat, row: int, wraps: bool, centre: float) -> shapely.Geometry:
    kind = shapes.kinds[row]
    is_area = kind in (kinds.POLYGON, kinds.MULTIPOLYGON)
    pieces = []
    for part in range(shapes.row_offsets[row], shapes.row_offsets[row + 1]):
        paths = slice(shapes.part_offsets[part], shapes.part_offsets[part + 1] + 1)
        degrees = [
            shapes.coords[start:stop] for start, stop in pairwise(shapes.ring_offsets[paths])
        ]
        if not degrees:
            continue
        _check_range(np.concatenate(degrees)[:, :2] + (centre, 0))
        if is_area:
            spans = pairwise(source.ring_offsets[paths])
            senses = [signed_area(source.coords, *span) > 0 for span in spans]
            shell, *holes = (_area_in(*ring, wraps) for ring in zip(degrees, senses, strict=True))
            pieces.append(shell.difference(shapely.union_all(holes)) if holes else shell)
        else:
            pieces += _cut_line(degrees[0], wraps)
    if is_area:  # parts that lay at the two ends of the map may now share a border
        return shapely.union_all(pieces)
    if kind in (kinds.POINT, kinds.MULTIPOINT):
        return shapely.MultiPoint(pieces)
    return shapely.MultiLineString(pieces)


def _check_range(points: Array) -> None:
    lons, lats = np.abs(points).T
    beyond = (lons > _FURTHEST_LONGITUDE) | (lats > _FURTHEST_LATITUDE)
    if not beyond.any() and ((points[:, 1] > 90).all() or (points[:, 1] < -90).all()):
        beyond = lats > 90
    if beyond.any():
        raise ValueError(
            f"{tuple(points[beyond.argmax()].tolist())} is no longitude and latitude; check the CRS"
        )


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


def _cut_line(path: Array, wraps: bool) -> list[shapely.Geometry]:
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
                piece = piece or [_on_map(start, end)]
                piece.append(_on_map(end, start))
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


def _area_in(ring: Array, anticlockwise: bool, wraps: bool) -> shapely.Geometry:
    """What a ring encloses on the map."""
    ring, turns = _unroll(ring, wraps, is_ring=True)
    if turns[-1]:
        outlines = [_polar_cap(ring, turns, 90 if (turns[-1] > 0) == anticlockwise else -90)]
    else:
        outlines = [_shifted(ring, turns - turn) for turn in _reach(ring, turns)]
    areas = repaired(np.array([shapely.Polygon(outline) for outline in outlines]))
    if len(outlines) == 1 and (np.abs(outlines[0][:, :2]) <= (180, 90)).all():
        return areas[0]
    clipped = shapely.get_parts(shapely.intersection(areas, _WORLD))
    return shapely.union_all(clipped[shapely.area(clipped) > 0])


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
