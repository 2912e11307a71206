"""The way to Shapely and back, for the few rows that need overlay or repair."""

import numpy as np
import shapely

from rasterpoly.core import flat as kinds
from rasterpoly.core.flat import Flat, offsets_of, replace_rows, take
from rasterpoly.core.geometries import flatten
from rasterpoly.core.jit import Array


def areas_at(shapes: Flat, rows: Array) -> Array:
    """Polygonal rows as Shapely's MultiPolygons."""
    taken = take(shapes, rows)
    filled = np.diff(taken.part_offsets) > 0  # Shapely cannot build an empty part from offsets
    offsets = (
        taken.ring_offsets,
        np.unique(taken.part_offsets),
        offsets_of(filled)[taken.row_offsets],
    )
    areas: Array = shapely.from_ragged_array(
        shapely.GeometryType.MULTIPOLYGON, taken.coords, offsets
    )
    return areas


def lines_at(shapes: Flat, rows: Array) -> Array:
    """Linear rows as Shapely's MultiLineStrings."""
    taken = take(shapes, rows)
    offsets = taken.ring_offsets, taken.part_offsets[taken.row_offsets]
    lines: Array = shapely.from_ragged_array(
        shapely.GeometryType.MULTILINESTRING, taken.coords, offsets
    )
    return lines


def repaired(areas: Array) -> Array:
    """Valid polygons that cover the same ground. What has no area is left out."""
    areas, invalid = areas.copy(), ~shapely.is_valid(areas)
    areas[invalid] = shapely.make_valid(areas[invalid], method="structure", keep_collapsed=False)
    return areas


def with_rows(shapes: Flat, rows: Array, geometries: Array) -> Flat:
    """With these rows replaced. A row stays single or multiple if it can; an empty one is null."""
    if len(rows) == 0:
        return shapes
    new = flatten(geometries, shapes.coords.shape[1] == 3)
    old_kind, parts = shapes.kinds[rows], np.diff(new.row_offsets)
    several = np.array([kinds.MULTIPOINT, kinds.MULTILINE, kinds.MULTILINE, kinds.MULTIPOLYGON])
    outgrown = (parts > 1) & (old_kind <= kinds.POLYGON)
    new.kinds[:] = old_kind
    new.kinds[outgrown] = several[old_kind[outgrown]]
    new.kinds[parts == 0] = kinds.MISSING

    return replace_rows(shapes, rows, new)


def with_valid_areas(shapes: Flat, rows: Array) -> Flat:
    """With any invalid polygons among these rows repaired."""
    rows = rows[shapes.is_area[rows]]
    if len(rows) == 0:
        return shapes
    areas = areas_at(shapes, rows)
    invalid = ~shapely.is_valid(areas)
    return with_rows(shapes, rows[invalid], repaired(areas[invalid]))
