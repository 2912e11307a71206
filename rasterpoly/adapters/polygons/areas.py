"""Polygons as the crossing test takes them."""

import numpy as np
import shapely

from rasterpoly.adapters.polygons.collections import Strays, split_collections
from rasterpoly.core.flat import COLLECTION, MISSING, MULTIPOLYGON, POLYGON, Flat
from rasterpoly.core.geometries import flatten
from rasterpoly.core.jit import Array


def flatten_areas(geometries: Array, must_be_finite: bool = False) -> tuple[Flat, Strays | None]:
    """Polygons as the index takes them, and the lines and points of any collections among them.

    A polygon that is not finite is refused, or becomes an empty row and so matches nothing.
    """
    areas, strays = flatten(geometries), None
    if np.count_nonzero(areas.kinds != POLYGON):
        if (are_collections := areas.kinds == COLLECTION).any():
            geometries, strays = split_collections(geometries, are_collections)
            areas = flatten(geometries)
        require_polygons(geometries, areas.kinds)
    if not np.isfinite(areas.coords).all():
        broken = areas.rows_of(np.flatnonzero(~np.isfinite(areas.coords).all(axis=1)))
        if must_be_finite:
            raise ValueError(
                f"polygon {broken[0]} has a coordinate that is not finite, as a failed "
                "reprojection leaves; pass it in its first CRS, or leave it out"
            )
        geometries = geometries.copy()
        geometries[broken] = None
        areas = flatten(geometries)
    return areas, strays


def require_polygons(geometries: Array, kinds: Array) -> None:
    if (other := find_other_than_polygons(geometries, kinds)) is not None:
        found = geometries[other].geom_type
        raise TypeError(f"geometry {other} is a {found}; expected only polygons")


def find_other_than_polygons(geometries: Array, kinds: Array) -> int | None:
    """The position of the first geometry that is neither polygonal, empty nor missing."""
    others = np.flatnonzero((kinds != POLYGON) & (kinds != MULTIPOLYGON) & (kinds != MISSING))
    others = others[~shapely.is_empty(geometries[others])]
    return int(others[0]) if len(others) else None
