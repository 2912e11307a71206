"""Making the two ends of a frame that spans 360° match, where they meet amid the map.

The rows at 0° and at 360° were never neighbours, so each lacks the other's vertices.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from rasterpoly import flat as kinds
from rasterpoly.adapters.geometries import as_geometries
from rasterpoly.export.geojson.lonlat import in_plain_degrees
from rasterpoly.export.geojson.shapes import Shapes, areas_at, flatten
from rasterpoly.jit import Array

_SLACK = 1e-6  # degrees by which a grid's arithmetic may miss a full turn
_HALF_PIXEL = 2.5  # degrees: the most that a grid with a pixel centre on 0° starts west of it


def with_matched_ends(frames: Iterable[GeoDataFrame]) -> Iterator[GeoDataFrame]:
    """A list of one frame keeps its order. In a stream, rows that may be at an end come last."""
    west, east, held = np.inf, -np.inf, []
    for frame in frames:
        if frame.empty or not frame.crs or not in_plain_degrees(frame.crs):
            yield frame
            continue
        wests, _, easts, _ = shapely.bounds(as_geometries(frame)).T
        west, east = np.fmin.reduce(wests, initial=west), np.fmax.reduce(easts, initial=east)
        overruns = west < -180 - _SLACK or east > 180 + _SLACK
        if isinstance(frames, Sequence) and len(frames) == 1:
            yield _matched(frame, west, east) if overruns else frame
        elif overruns or -_HALF_PIXEL <= west <= 0:
            at_end = (wests == west) | (easts == east)
            held.append(frame[at_end])
            yield frame[~at_end]
        else:
            yield frame
    if held:
        yield _matched(pd.concat(held), west, east)


def _matched(frame: GeoDataFrame, west: float, east: float) -> GeoDataFrame:
    if abs(east - west - 360) > _SLACK or abs(west + 180) <= _SLACK:
        return frame
    geometries = as_geometries(frame).copy()
    wests, _, easts, _ = shapely.bounds(geometries).T
    kind = shapely.get_type_id(geometries)
    at_end = np.isin(kind, (kinds.POLYGON, kinds.MULTIPOLYGON)) & (
        (wests == west) | (easts == east)
    )
    xs, ys = shapely.get_coordinates(geometries[at_end]).T
    latitudes = np.unique(ys[(xs == west) | (xs == east)])
    for in_3d in (False, True):
        rows = np.flatnonzero(at_end & (shapely.has_z(geometries) == in_3d))
        if len(rows):
            shapes = _with_vertices(flatten(geometries[rows], in_3d), west, east, latitudes)
            areas = areas_at(shapes, np.arange(len(rows)))
            is_single = kind[rows] == kinds.POLYGON
            geometries[rows] = np.where(is_single, shapely.get_geometry(areas, 0), areas)
    frame = frame.copy()
    frame[frame.active_geometry_name] = type(frame.geometry.array)(geometries, frame.crs)
    return frame


def _with_vertices(shapes: Shapes, west: float, east: float, latitudes: Array) -> Shapes:
    """With the ends exactly a turn apart, and a vertex at each latitude that their edges pass."""
    points = shapes.points
    xs = points[:, 0]
    at_end = (xs == west) | (xs == east)
    if east > 180:  # move the end that is nearer to 0°, where floats are finer
        xs[xs == west] = east - 360
    else:
        xs[xs == east] = west + 360
    before, more = [np.empty(0, int)], [points[:0]]
    for start in np.flatnonzero((at_end & shapes.starts_edge())[:-1] & (xs[:-1] == xs[1:])):
        first, last = points[start], points[start + 1]
        low, high = sorted((first[1], last[1]))
        passed = latitudes[latitudes.searchsorted(low, "right") : latitudes.searchsorted(high)]
        passed = passed if first[1] < last[1] else passed[::-1]
        added = first + np.outer((passed - first[1]) / (last[1] - first[1]), last - first)
        added[:, 1] = passed
        before.append(np.full(len(passed), start + 1))
        more.append(added)
    return shapes.with_points(np.concatenate(before), np.concatenate(more))
