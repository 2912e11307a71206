"""Valid polygons from rings as labellers draw them and as formats bridge them."""

from collections.abc import Sequence

import numpy as np
import shapely

from rasterpoly.core import flat
from rasterpoly.core.flat import Flat
from rasterpoly.core.geometries import flatten, polygons_of
from rasterpoly.core.jit import Array, frozen
from rasterpoly.core.winding import wind_rings
from rasterpoly.crossing.index import THE_ONLY_POLYGON, RayCounter

_FURTHEST = 1e9  # pixels


def checked_ring(numbers: object, where: str) -> Array:
    """(x, y) rows from a list of x, y, x, y and so on."""
    try:
        ring = np.array(numbers, float)
    except (TypeError, ValueError, OverflowError):
        ring = np.zeros(1)
    if ring.ndim != 1 or len(ring) % 2 or not (np.abs(ring) < _FURTHEST).all():
        raise ValueError(
            f"{where} has a polygon that is not a list of x and y: {str(numbers)[:60]}"
        )
    return ring.reshape(-1, 2)


def box_ring(left: float, top: float, width: float, height: float) -> Array:
    right, bottom = left + width, top + height
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def areas_in(rows: Sequence[Sequence[Array]]) -> Flat:
    """Each row is the union of its rings, each filled by the even-odd rule, as in pycocotools."""
    kept = [[ring for ring in rings if len(ring) > 2] for rings in rows]
    rings = [ring for each in kept for ring in each]
    pieces = [piece for ring in rings for piece in (ring, _closing_point(ring))]
    ring_offsets = flat.offsets_of(np.array(list(map(len, pieces)), np.int64))[::2].copy()
    coords = np.concatenate([np.empty((0, 2)), *pieces])
    parts = flat.polygons_from(np.arange(len(rings) + 1), ring_offsets, coords)
    shapes = flat.unite_rows(parts, flat.offsets_of(np.array(list(map(len, kept)), np.int64)))
    geometries = polygons_of(shapes)
    invalid = np.flatnonzero(~shapely.is_valid(geometries) & (shapes.kinds != flat.MISSING))
    if len(invalid):
        mended = np.array([_mended(each) for each in geometries[invalid]], object)
        shapes = flat.replace_rows(shapes, invalid, flatten(mended))
    wind_rings(shapes)
    return shapes


def _closing_point(ring: Array) -> Array:
    """A ring needs four points, of which the last is the first again."""
    is_closed = len(ring) > 3 and (ring[0] == ring[-1]).all()
    return ring[:0] if is_closed else ring[:1]


def _mended(geometry: shapely.Geometry) -> shapely.Geometry | None:
    parts = [part if part.is_valid else _even_odd(part) for part in shapely.get_parts(geometry)]
    united = shapely.union_all(parts)
    return None if united.is_empty else united


def _even_odd(polygon: shapely.Polygon) -> shapely.Geometry:
    """GEOS cuts the plane up along the ring, and the crossing test says which pieces are inside."""
    points = shapely.get_coordinates(polygon) @ (1, 1j)
    edges = np.sort(np.column_stack([points[:-1], points[1:]]), axis=1).view(float)
    edges, times = np.unique(edges, axis=0, return_counts=True)
    # What is run there and back is a bridge or a spike, and would only leave vertices behind.
    edges = edges[(times % 2 == 1) & (edges[:, :2] != edges[:, 2:]).any(axis=1)]
    lines = shapely.union_all(shapely.linestrings(edges.reshape(-1, 2, 2)))
    faces = shapely.get_parts(shapely.polygonize([lines]))
    if len(faces) == 0:
        return shapely.Polygon()
    xs, ys = map(frozen, shapely.get_coordinates(shapely.point_on_surface(faces)).T)
    counter = RayCounter(flatten(np.array([polygon])), len(faces))
    return shapely.union_all(faces[counter.count(THE_ONLY_POLYGON, xs, ys, threads=1) % 2 == 1])
