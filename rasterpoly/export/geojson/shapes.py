"""The flat form that GeoJSON is written from, and the way in and out of it."""

from typing import NamedTuple

import numpy as np
import shapely

from rasterpoly import flat as kinds
from rasterpoly.adapters import geometries as adapter
from rasterpoly.flat import offsets_of
from rasterpoly.jit import Array


class Shapes(NamedTuple):
    """Geometries hold parts, parts hold paths, and paths hold points."""

    kinds: Array
    offsets: Array
    part_offsets: Array
    path_offsets: Array
    points: Array

    @property
    def point_offsets(self) -> Array:
        """Where each row's points start."""
        return self.path_offsets[self.part_offsets[self.offsets]]

    @property
    def is_area(self) -> Array:
        return (self.kinds == kinds.POLYGON) | (self.kinds == kinds.MULTIPOLYGON)

    def rows_of(self, points: Array) -> Array:
        """The rows that hold any of the points at these positions."""
        if len(points) == 0:
            return points
        return np.unique(np.searchsorted(self.point_offsets, points, "right") - 1)

    def starts_edge(self) -> Array:
        """For each point, whether another follows it in its path."""
        followed = np.ones(len(self.points), bool)
        followed[self.path_offsets[1:] - 1] = False
        return followed

    def with_points(self, before: Array, more: Array) -> "Shapes":
        """With points added inside paths, before these rising positions."""
        return self._replace(
            path_offsets=self.path_offsets + np.searchsorted(before, self.path_offsets),
            points=np.insert(self.points, before, more, axis=0),
        )


def flatten(geometries: Array, in_3d: bool) -> Shapes:
    """Of anything but collections."""
    shapes = Shapes(*adapter.flatten(geometries, in_3d))
    if not np.isfinite(shapes.points).all():
        raise ValueError("a geometry has NaN or infinite coordinates, which JSON cannot hold")
    return shapes


def areas_at(shapes: Shapes, rows: Array) -> Array:
    """Polygonal rows as Shapely's MultiPolygons, for the few that need overlay."""
    taken = _take(shapes, rows)
    filled = np.diff(taken.part_offsets) > 0  # Shapely cannot build an empty part from offsets
    offsets = taken.path_offsets, np.unique(taken.part_offsets), offsets_of(filled)[taken.offsets]
    areas: Array = shapely.from_ragged_array(
        shapely.GeometryType.MULTIPOLYGON, taken.points, offsets
    )
    return areas


def lines_at(shapes: Shapes, rows: Array) -> Array:
    """Linear rows as Shapely's MultiLineStrings."""
    taken = _take(shapes, rows)
    offsets = taken.path_offsets, taken.part_offsets[taken.offsets]
    lines: Array = shapely.from_ragged_array(
        shapely.GeometryType.MULTILINESTRING, taken.points, offsets
    )
    return lines


def repaired(areas: Array) -> Array:
    """Valid polygons that cover the same ground. What has no area is left out."""
    areas, invalid = areas.copy(), ~shapely.is_valid(areas)
    areas[invalid] = shapely.make_valid(areas[invalid], method="structure", keep_collapsed=False)
    return areas


def with_rows(shapes: Shapes, rows: Array, geometries: Array) -> Shapes:
    """With these rows replaced. A row stays single or multiple if it can; an empty one is null."""
    if len(rows) == 0:
        return shapes
    new = flatten(geometries, shapes.points.shape[1] == 3)
    old_kind, parts = shapes.kinds[rows], np.diff(new.offsets)
    several = np.array([kinds.MULTIPOINT, kinds.MULTILINE, kinds.MULTILINE, kinds.MULTIPOLYGON])
    outgrown = (parts > 1) & (old_kind <= kinds.POLYGON)
    new.kinds[:] = old_kind
    new.kinds[outgrown] = several[old_kind[outgrown]]
    new.kinds[parts == 0] = kinds.MISSING

    def chained(first: Array, second: Array) -> Array:
        return np.concatenate([first, second[1:] + first[-1]])

    both = Shapes(
        np.concatenate([shapes.kinds, new.kinds]),
        chained(shapes.offsets, new.offsets),
        chained(shapes.part_offsets, new.part_offsets),
        chained(shapes.path_offsets, new.path_offsets),
        np.concatenate([shapes.points, new.points]),
    )
    order = np.arange(len(shapes.kinds))
    order[rows] = len(order) + np.arange(len(rows))
    return _take(both, order)


def with_valid_areas(shapes: Shapes, rows: Array) -> Shapes:
    """With any invalid polygons among these rows repaired."""
    rows = rows[shapes.is_area[rows]]
    if len(rows) == 0:
        return shapes
    areas = areas_at(shapes, rows)
    invalid = ~shapely.is_valid(areas)
    return with_rows(shapes, rows[invalid], repaired(areas[invalid]))


def _take(shapes: Shapes, rows: Array) -> Shapes:
    offsets, parts = _members(shapes.offsets, rows)
    part_offsets, paths = _members(shapes.part_offsets, parts)
    path_offsets, points = _members(shapes.path_offsets, paths)
    return Shapes(
        shapes.kinds[rows], offsets, part_offsets, path_offsets, shapes.points.take(points, axis=0)
    )


def _members(offsets: Array, chosen: Array) -> tuple[Array, Array]:
    """The offsets of the chosen groups on their own, and where their members are now."""
    sizes = offsets[chosen + 1] - offsets[chosen]
    packed = offsets_of(sizes)
    return packed, np.arange(packed[-1]) + np.repeat(offsets[chosen] - packed[:-1], sizes)
