"""Cutting flat shapes to a region, at the cost of Shapely only for the rows that leave it."""

from threading import Lock

import numpy as np
import shapely

from rasterpoly.core import flat
from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.geodesy.repair import areas_at, lines_at, repaired, with_rows


class Region:
    """Safe to share among threads. `core` is a simpler polygon within `area`, for quick tests."""

    def __init__(self, area: shapely.Geometry, core: shapely.Geometry | None = None) -> None:
        self.area, self._core = area, area if core is None else core
        shapely.prepare([self.area, self._core])
        self._lock = Lock()  # GEOS builds a prepared geometry's index while it answers

    def cut(self, shapes: Flat) -> tuple[Flat, Array]:
        """The shapes with their lines and polygons cut, and the rows that reached past the core."""
        if self._is_well_inside(shapes.coords):
            return shapes, np.empty(0, np.int64)
        boxes = flat.bounds(shapes)
        is_point = np.isin(shapes.kinds, (flat.POINT, flat.MULTIPOINT))
        rows = np.flatnonzero(~np.isnan(boxes[:, 0]) & ~is_point)
        with self._lock:
            rows = rows[~shapely.covers(self._core, shapely.box(*boxes[rows].T))]
        areas, lines = rows[shapes.is_area[rows]], rows[~shapes.is_area[rows]]
        if len(areas):
            shapes = self._cut_rows(shapes, areas, repaired(areas_at(shapes, areas)), 2)
        if len(lines):
            shapes = self._cut_rows(shapes, lines, lines_at(shapes, lines), 1)
        return shapes, rows

    def _cut_rows(self, shapes: Flat, rows: Array, geometries: Array, dimension: int) -> Flat:
        with self._lock:
            beyond = ~shapely.covers(self.area, geometries)
            clipped = shapely.intersection(geometries[beyond], self.area)
        parts, owners = shapely.get_parts(clipped, return_index=True)
        kept = (shapely.get_dimensions(parts) == dimension) & ~shapely.is_empty(parts)
        gather = shapely.multipolygons if dimension == 2 else shapely.multilinestrings
        remains = np.full(len(clipped), None)
        if kept.any():
            gather(parts[kept], indices=owners[kept], out=remains)
        return with_rows(shapes, rows[beyond], remains)

    def _is_well_inside(self, points: Array) -> bool:
        if len(points) == 0:
            return True
        xs, ys = points[:, 0], points[:, 1]
        with self._lock:
            return bool(self._core.covers(shapely.box(xs.min(), ys.min(), xs.max(), ys.max())))
