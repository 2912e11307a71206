"""GeometryCollections, such as `make_valid` returns: an area, with stray lines and points."""

from typing import NamedTuple

import numpy as np
import shapely

from rasterpoly.core.flat import MULTIPOLYGON, Flat, offsets_of
from rasterpoly.core.jit import Array


class Strays(NamedTuple):
    """Lines and points as rings of no area, whose boundary is all that there is of them.

    Both have a row for every geometry, which is empty for most.
    """

    whole: Flat
    ends: Flat  # where an odd number of a collection's lines end, which is their boundary


def split_collections(geometries: Array, are_collections: Array) -> tuple[Array, Strays | None]:
    """The geometries with each collection's area in its place, and the other members."""
    areas = geometries.copy()
    paths: list[tuple[int, Array]] = []
    ends: list[tuple[int, Array]] = []
    for owner in np.flatnonzero(are_collections).tolist():
        members = _members(geometries[owner])
        polygonal = [member for member in members if shapely.get_dimensions(member) == 2]
        if len(polygonal) > 1:  # they may overlap and still be valid, which even-odd gets wrong
            raise TypeError(
                f"geometry {owner} is a GeometryCollection with {len(polygonal)} polygonal "
                "members; expected at most one, so merge them with shapely.union_all"
            )
        areas[owner] = polygonal[0] if polygonal else None
        thin = [member for member in members if shapely.get_dimensions(member) < 2]
        own_paths = [
            path
            for path in map(shapely.get_coordinates, shapely.get_parts(np.array(thin, object)))
            if len(path) and np.isfinite(path).all()
        ]
        paths += [(owner, path) for path in own_paths]
        if own_paths:  # a point counts twice here, so it is no end
            tips = np.concatenate([path[[0, -1]] for path in own_paths])
            tips, meetings = np.unique(tips, axis=0, return_counts=True)
            ends += [(owner, tip[None]) for tip in tips[meetings % 2 == 1]]
    if not paths:
        return areas, None
    return areas, Strays(_there_and_back(paths, len(areas)), _there_and_back(ends, len(areas)))


def _members(geometry: shapely.Geometry) -> list[shapely.Geometry]:
    if isinstance(geometry, shapely.GeometryCollection):
        return [member for part in geometry.geoms for member in _members(part)]
    return [] if geometry.is_empty else [geometry]


def _there_and_back(paths: list[tuple[int, Array]], rows: int) -> Flat:
    rings = [np.concatenate([path, path[::-1], path[:1]]) for _, path in paths]
    owners = np.array([owner for owner, _ in paths], np.int64)
    return Flat(
        np.full(rows, MULTIPOLYGON, np.int32),
        offsets_of(np.bincount(owners, minlength=rows)),
        np.arange(len(rings) + 1),
        np.cumsum([0, *map(len, rings)]),
        np.concatenate([np.empty((0, 2)), *rings]),
    )
