"""Indexes of Shapely geometries, and keeping one for as long as its geometry lives."""

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np
import shapely

from rasterpoly.adapters.points.arrays import raveled
from rasterpoly.adapters.polygons.areas import flatten_areas
from rasterpoly.core import flat
from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.crossing.index import THE_ONLY_POLYGON, Index, RayCounter
from rasterpoly.crossing.pairs import arrange_pairs
from rasterpoly.crossing.rule import BOUNDARY, INSIDE, OUTSIDE
from rasterpoly.joins.nearness import Nearest, Ruler

if TYPE_CHECKING:
    from pyproj import CRS

FEW_POINTS = 1000  # a call with no more than this keeps its index
_VERTICES_PER_EXPECTED_POINT = 128  # a kept index this fine costs little more than the coarsest

Built = TypeVar("Built")


class Locator:
    """An `Index` that also knows the lines and points in collections.

    As in Shapely, those matter only outside the area. A line's ends are its boundary, and the rest
    of it is inside.
    """

    def __init__(self, geometries: Array, expected_points: int) -> None:
        areas, strays = flatten_areas(geometries)
        self.areas = Index(areas, expected_points)
        self._strays = [Index(each, expected_points) for each in strays or ()]
        self._ruler: Ruler | None = None

    @property
    def nbytes(self) -> int:
        return sum(index.nbytes for index in (self.areas, *self._strays, self._ruler) if index)

    def locate(self, polygons: Array, xs: Array, ys: Array, threads: int | None) -> Array:
        found = self.areas.locate(polygons, xs, ys, threads)
        if self._strays:
            on_stray, on_end = (
                (index.locate(polygons, xs, ys, threads) == BOUNDARY) & (found == OUTSIDE)
                for index in self._strays
            )
            found[on_stray], found[on_end] = INSIDE, BOUNDARY
        return found

    def locate_one(self, x: float, y: float) -> int:
        found = self.areas.locate_one(x, y)
        if self._strays and found == OUTSIDE and self._strays[0].locate_one(x, y) == BOUNDARY:
            return int(
                self.locate(THE_ONLY_POLYGON, raveled(np.array(x)), raveled(np.array(y)), None)[0]
            )
        return found

    def first_match(self, xs: Array, ys: Array, threads: int | None) -> Array:
        found = self.areas.first_match(xs, ys, threads)
        if self._strays:
            stray = self._strays[0].first_match(xs, ys, threads)
            found = np.where((found < 0) | ((stray >= 0) & (stray < found)), stray, found)
        return found

    def all_matches(
        self, xs: Array, ys: Array, least: int, most: int, threads: int | None
    ) -> Array:
        if not self._strays:
            return self.areas.all_matches(xs, ys, least, most, threads)
        meeting = [
            index.all_matches(xs, ys, BOUNDARY, INSIDE, threads)
            for index in (self.areas, self._strays[0])
        ]
        pairs = np.concatenate(meeting, axis=1)
        pairs = pairs[:, np.lexsort(pairs[::-1])]
        pairs = pairs[:, np.diff(pairs, prepend=-1).any(axis=0)]
        found = self.locate(
            raveled(pairs[1]), raveled(xs[pairs[0]]), raveled(ys[pairs[0]]), threads
        )
        return pairs[:, (least <= found) & (found <= most)]

    def prepare_to_measure(self, geographic_crs: "CRS | None" = None) -> Ruler:
        """With a CRS, distances are in metres from now on."""
        self._ruler = Ruler(self._outlines(), geographic_crs)
        return self._ruler

    def _outlines(self) -> Flat:
        """All that a distance may be measured to, in a row for each geometry."""
        if not self._strays:
            return self.areas.flat
        count = len(self.areas.flat.kinds)
        both = flat.concatenate([self.areas.flat, self._strays[0].flat])
        by_turns = flat.take(both, np.arange(2 * count).reshape(2, -1).T.ravel())
        return flat.unite_rows(by_turns, 2 * np.arange(count + 1))

    def nearest(
        self, xs: Array, ys: Array, inside: Array, furthest: float | None, threads: int | None
    ) -> Nearest:
        """Measure all but the points that `inside` picks out, whose distance is 0."""
        misses = np.isfinite(xs) & np.isfinite(ys)
        misses[inside] = False
        if misses.any():
            ruler = self._ruler or self.prepare_to_measure()
            found = ruler.measure(xs, ys, np.flatnonzero(misses), furthest, threads)
        else:
            no_ties = np.empty((2, 0), np.int64)
            found = Nearest(np.full(len(xs), -1), np.full(len(xs), np.nan), no_ties)
        found.distances[inside] = 0
        return found

    def all_nearest(
        self, xs: Array, ys: Array, furthest: float | None, threads: int | None
    ) -> tuple[Array, Array]:
        """The pairs of each point and all the polygons that tie for nearest; and the distances."""
        inside = self.all_matches(xs, ys, BOUNDARY, INSIDE, threads)
        lowest, distances, others = self.nearest(xs, ys, inside[0], furthest, threads)
        near = np.flatnonzero(lowest >= 0)
        others = others[:, np.argsort(others[1])]
        points, polygons = np.concatenate([inside, [near, lowest[near]], others], axis=1)
        return np.stack(arrange_pairs(points, polygons, len(xs), False)), distances


def build_counter(geometries: Array, expected_points: int) -> RayCounter:
    return RayCounter(flatten_areas(geometries)[0], expected_points)


class Keeper(Generic[Built]):
    """Builds indexes, and keeps those of single geometries, which cannot change.

    An entry goes when its geometry does, before another object can take the same `id`. Each step
    is one operation on a dict, so no lock is needed, and none can be left held by a fork.
    """

    def __init__(self, build: Callable[[Array, int], Built]) -> None:
        self.build = build
        self.entries: dict[int, tuple[Built, weakref.ref[shapely.Geometry]]] = {}

    def index_of(self, geometry: shapely.Geometry) -> Built:
        key, entries = id(geometry), self.entries
        entry = entries.get(key)
        if entry is None:
            geometries = np.array([geometry], object)
            vertices = int(shapely.get_num_coordinates(geometries)[0])
            expected_points = max(FEW_POINTS, vertices // _VERTICES_PER_EXPECTED_POINT)
            built = self.build(geometries, expected_points)
            entry = entries[key] = built, weakref.ref(geometry, lambda _: entries.pop(key, None))
        return entry[0]


LOCATORS = Keeper(Locator)
COUNTERS = Keeper(build_counter)
