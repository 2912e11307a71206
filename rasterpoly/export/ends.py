"""Making the two ends of a layer that spans 360° match, where they meet amid the map.

The rows at 0° and at 360° were never neighbours, so each lacks the other's vertices.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import shapely

from rasterpoly.core import flat as kinds
from rasterpoly.core.flat import Flat, replace_rows, take
from rasterpoly.core.geometries import flatten
from rasterpoly.core.jit import Array
from rasterpoly.export.batches import Batch
from rasterpoly.geodesy.repair import areas_at

_SLACK = 1e-6  # degrees by which a grid's arithmetic may miss a full turn
_HALF_PIXEL = 2.5  # degrees: the most that a grid with a pixel centre on 0° starts west of it


def with_matched_ends(batches: Iterable[Batch], centre: float = 0.0) -> Iterator[Batch]:
    """Of batches in degrees, for a map whose middle is at the longitude `centre`.

    A list of one keeps its order; in a stream, rows that may be at an end come last.
    """
    west, east, held = np.inf, -np.inf, []
    for batch in batches:
        wests, _, easts, _ = batch.bounds().T
        west, east = np.fmin.reduce(wests, initial=west), np.fmax.reduce(easts, initial=east)
        overruns = west < -180 - _SLACK or east > 180 + _SLACK
        from_antimeridian = centre != 0 and west <= -180 + _SLACK
        if isinstance(batches, Sequence) and len(batches) == 1:
            held.append(batch)
        elif overruns or from_antimeridian or -_HALF_PIXEL <= west <= 0:
            at_end = (wests == west) | (easts == east)
            held.append(batch.take(np.flatnonzero(at_end)))
            yield batch.take(np.flatnonzero(~at_end))
        else:
            yield batch
    if abs(east - west - 360) > _SLACK or abs(west - centre + 180) <= _SLACK:
        yield from held
        return
    xs, ys = np.concatenate([_coords_at_ends(batch, west, east) for batch in held]).T
    latitudes = np.unique(ys[(xs == west) | (xs == east)])
    for batch in held:
        yield _matched(batch, west, east, latitudes)


def _areas_at_ends(batch: Batch, west: float, east: float) -> Array:
    wests, _, easts, _ = batch.bounds().T
    geometry = batch.geometry
    kind = geometry.kinds if isinstance(geometry, Flat) else shapely.get_type_id(geometry)
    is_area = np.isin(kind, (kinds.POLYGON, kinds.MULTIPOLYGON))
    return np.flatnonzero(is_area & ((wests == west) | (easts == east)))


def _coords_at_ends(batch: Batch, west: float, east: float) -> Array:
    areas = batch.take(_areas_at_ends(batch, west, east)).geometry
    return areas.coords[:, :2] if isinstance(areas, Flat) else shapely.get_coordinates(areas)


def _matched(batch: Batch, west: float, east: float, latitudes: Array) -> Batch:
    at_ends = _areas_at_ends(batch, west, east)
    if isinstance(batch.geometry, Flat):
        shapes = _with_vertices(take(batch.geometry, at_ends), west, east, latitudes)
        return Batch(batch.columns, replace_rows(batch.geometry, at_ends, shapes))
    geometries = batch.geometry.copy()
    for in_3d in (False, True):
        rows = at_ends[shapely.has_z(geometries[at_ends]) == in_3d]
        if len(rows):
            shapes = _with_vertices(flatten(geometries[rows], in_3d), west, east, latitudes)
            areas = areas_at(shapes, np.arange(len(rows)))
            is_single = shapes.kinds == kinds.POLYGON
            geometries[rows] = np.where(is_single, shapely.get_geometry(areas, 0), areas)
    return Batch(batch.columns, geometries)


def _with_vertices(shapes: Flat, west: float, east: float, latitudes: Array) -> Flat:
    """With the ends exactly a turn apart, and a vertex at each latitude that their edges pass."""
    points = shapes.coords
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
    return shapes.with_coords(np.concatenate(before), np.concatenate(more))
