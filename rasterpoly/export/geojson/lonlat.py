"""Flat coordinates to longitude and latitude, with straight edges kept on their true course."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyproj

from rasterpoly.adapters.repeats import share_rows
from rasterpoly.jit import Array, helper, kernel

_METRES_PER_DEGREE = 111_320.0
_LONGEST_EDGE = (
    25_000.0  # metres; a longer one could swing to both sides and fool the midpoint test
)
_MAX_HALVINGS = 48
_SNAP = 1e-9  # degrees: closer than this to the antimeridian or a pole is on it


@dataclass(frozen=True)
class Projection:
    """From a frame's CRS to WGS 84. One serves a whole file, so that neighbours agree."""

    transformer: Any  # None if there is nothing to do
    metres_per_unit: float = 0.0  # 0 for longitude and latitude, whose edges are straight already
    tolerance: float = 0.0  # metres

    @property
    def wraps(self) -> bool:
        """Whether longitudes jump at the antimeridian, rather than run on past it."""
        return self.metres_per_unit > 0

    def apply(self, points: Array, offsets: Array) -> tuple[Array, Array, Array]:
        """The paths with added vertices, in degrees and in the source's CRS, and their offsets."""
        degrees = self._transform(points)
        edges = np.ones(len(points), bool)
        edges[offsets[1:] - 1] = False
        for _ in range(_MAX_HALVINGS if self.wraps else 0):
            starts = _suspect_edges(points, degrees, edges, self.metres_per_unit, self.tolerance)
            middles = (points[starts] + points[starts + 1]) / 2  # the same from either side
            placed = self._transform(middles)
            halved = _strays(points, degrees, starts, placed, self.metres_per_unit, self.tolerance)
            if not halved.any():
                break
            after = starts[halved] + 1
            points, degrees = (
                _insert(points, after, middles[halved]),
                _insert(degrees, after, placed[halved]),
            )
            offsets = offsets + np.searchsorted(after, offsets)
            edges = np.zeros(len(points), bool)
            added = after + np.arange(len(after))
            edges[added - 1] = edges[added] = True
        return degrees, points, offsets

    def _transform(self, points: Array) -> Array:
        if self.transformer is None:
            degrees = points.copy()
        else:
            distinct, number = share_rows(points[:, :2])
            distinct = np.column_stack(self.transformer.transform(*distinct.T.copy(), inplace=True))
            if not np.isfinite(distinct).all():
                lost = points[np.isfinite(distinct[number]).all(axis=1).argmin(), :2]
                raise ValueError(
                    f"the point {tuple(lost.tolist())} has no longitude and latitude; "
                    "check the CRS, or keep it with rfc7946=False (--keep-crs)"
                )
            degrees = distinct.take(number, axis=0)
            if not self.wraps:  # PROJ may or may not take 190° to −170°
                degrees[:, 0] += 360 * np.round((points[:, 0] - degrees[:, 0]) / 360)
            if points.shape[1] == 3:
                degrees = np.column_stack([degrees, points[:, 2]])
        _snap_to_limits(degrees)
        return degrees


def projection_from(crs: Any, sample: Array) -> Projection:
    """`sample` is some of the coordinates. Their shortest step stands for the pixel size."""
    if crs.equals("OGC:CRS84", ignore_axis_order=True):
        return Projection(None)
    plain_degrees = crs.is_geographic and not crs.is_derived
    try:
        transformer = pyproj.Transformer.from_crs(crs, "OGC:CRS84", always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise ValueError(
            f"the CRS {crs.name!r} cannot be turned into longitude and latitude; "
            "keep it with rfc7946=False (--keep-crs)"
        ) from error
    if plain_degrees:
        return Projection(transformer)
    unit = _METRES_PER_DEGREE if crs.is_geographic else crs.axis_info[0].unit_conversion_factor
    steps = np.hypot(*np.diff(sample, axis=0).T) * unit
    tolerance = min(max(steps[steps > 0].min(initial=math.inf) / 500, 0.002), 0.25)
    return Projection(transformer, unit, 2.0 ** round(math.log2(tolerance)))


@helper
def _eastward(start: float, end: float) -> float:
    step = end - start
    return step - 360 if step > 180 else step + 360 if step < -180 else step


@helper
def _length(points: Array, start: int, unit: float) -> float:
    dx, dy = points[start + 1, 0] - points[start, 0], points[start + 1, 1] - points[start, 1]
    return math.sqrt(dx * dx + dy * dy) * unit


@kernel
def _suspect_edges(
    points: Array, degrees: Array, edges: Array, unit: float, tolerance: float
) -> Array:
    """An edge bows by about ⅛ of its length times the angle it spans; this allows for ½."""
    starts = np.empty(len(points), np.int64)
    count = 0
    for start in range(len(points) - 1):
        length = _length(points, start, unit)
        angle = abs(_eastward(degrees[start, 0], degrees[start + 1, 0])) + abs(
            degrees[start + 1, 1] - degrees[start, 1]
        )
        starts[count] = start
        count += edges[start] & (
            (length * math.radians(angle) > 2 * tolerance) | (length > _LONGEST_EDGE)
        )
    return starts[:count]


@kernel
def _strays(
    points: Array, degrees: Array, starts: Array, middles: Array, unit: float, tolerance: float
) -> Array:
    strays = np.empty(len(starts), np.bool_)
    for index, start in enumerate(starts):
        lon, lat = middles[index, 0], middles[index, 1]
        east = (_eastward(lon, degrees[start, 0]) + _eastward(lon, degrees[start + 1, 0])) / 2
        north = (degrees[start, 1] + degrees[start + 1, 1]) / 2 - lat
        error = math.hypot(east * math.cos(math.radians(lat)), north) * _METRES_PER_DEGREE
        strays[index] = error > tolerance or _length(points, start, unit) > _LONGEST_EDGE
    return strays


@kernel
def _insert(points: Array, before: Array, more: Array) -> Array:
    """`numpy.insert` of rows, for rising positions, several times faster."""
    merged = np.empty((len(points) + len(more), points.shape[1]))
    added = 0
    for index in range(len(points)):
        is_due = added < len(before) and before[added] == index
        for axis in range(points.shape[1]):
            if is_due:
                merged[index + added, axis] = more[added, axis]
            merged[index + added + is_due, axis] = points[index, axis]
        added += is_due
    return merged


@kernel
def _snap_to_limits(degrees: Array) -> None:
    for index in range(len(degrees)):
        for axis, limit in ((0, 180.0), (1, 90.0)):
            if abs(abs(degrees[index, axis]) - limit) < _SNAP:
                degrees[index, axis] = math.copysign(limit, degrees[index, axis])
