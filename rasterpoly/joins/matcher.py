"""Matching chunks of points to polygons, in whatever CRSs they come, and keeping the counts."""

import logging
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from geopandas import GeoDataFrame

from rasterpoly.adapters.points.arrays import raveled
from rasterpoly.adapters.points.chunks import Chunk, Points
from rasterpoly.core.checks import check_amount, check_choice
from rasterpoly.core.geometries import as_geometries
from rasterpoly.core.jit import Array
from rasterpoly.geodesy.crs import checked_crs, could_be_lonlat, is_in_degrees, same_crs
from rasterpoly.geodesy.points import PointRoute
from rasterpoly.joins.locator import Locator
from rasterpoly.joins.points import PREDICATES

_log = logging.getLogger(__name__)
_MOST_EXPECTED = 2**24  # a finer index would save little, and its size would follow the points


class JoinCounts(NamedTuple):
    """What became of the points. `matched`, `unmatched` and `blank` add up to `points`."""

    points: int
    matched: int
    unmatched: int  # in no polygon
    blank: int  # without coordinates
    rows: int  # written


class Tally(NamedTuple):
    """Counts of points, which add up over chunks."""

    points: int = 0
    matched: int = 0
    blank: int = 0
    unlike_degrees: int = 0  # these two only where the points name no CRS
    among_polygons: int = 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*(one + more for one, more in zip(self, other, strict=True)))

    def counts(self, rows: int) -> JoinCounts:
        unmatched = self.points - self.matched - self.blank
        return JoinCounts(self.points, self.matched, unmatched, self.blank, rows)


class Matches(NamedTuple):
    points: Array  # the pairs' positions, by point and then by polygon
    polygons: Array
    distances: Array | None  # for each point, if there is a `max_distance`
    tally: Tally


@dataclass(frozen=True)
class Rule:
    """See `rasterpoly.join` for the meanings."""

    predicate: str = "intersects"
    one: bool = False
    max_distance: float | None = None

    def __post_init__(self) -> None:
        check_choice("predicate", self.predicate, tuple(PREDICATES))
        if self.max_distance is not None:
            check_amount("max_distance", self.max_distance)
            if self.predicate == "touches":
                raise ValueError(
                    'max_distance would match what "touches" leaves out; pass one of them'
                )


class Matcher:
    """Picklable, and safe to call from several threads."""

    def __init__(self, polygons: GeoDataFrame, rule: Rule, points: Points, crs: object) -> None:
        """`crs` is the argument. A table's column names give way to it, but no stated CRS."""
        given = None if crs is None else checked_crs(crs)
        if given and points.crs and points.has_own_geometry and not same_crs(given, points.crs):
            raise ValueError(f"crs= says {given.name}, but {points.name} says {points.crs.name}")
        self.rule, self.name, self.target = rule, points.name, polygons.crs
        self.crs = given or points.crs or self.target
        self.is_assumed = given is None and points.crs is None and self.target is not None
        self.locator = Locator(as_geometries(polygons), min(points.expected_rows, _MOST_EXPECTED))
        self.bounds = self.locator.areas.bounds
        if self.target is None and is_in_degrees(self.crs) and not could_be_lonlat(self.bounds):
            raise ValueError(
                f"{self.name} is in longitude and latitude, but the polygons name no CRS and "
                "cannot be; give them theirs with set_crs"
            )
        self.route = PointRoute(self.crs, self.target, self.bounds[0], self.bounds[2])
        if rule.max_distance is not None:
            measured_in = self.target or self.crs
            in_degrees = measured_in is not None and measured_in.is_geographic
            self.locator.prepare_to_measure(measured_in if in_degrees else None)
        self._points_in_degrees = bool(self.crs and self.crs.is_geographic)
        self._polygons_in_degrees = bool(self.target and self.target.is_geographic)

    def match_piece(
        self, points: Points, names: list[str] | None, piece: Any
    ) -> tuple[Chunk, Matches]:
        chunk = points.open(piece, names)
        try:
            return chunk, self.match(chunk.xs, chunk.ys)
        except ValueError:
            points.finish()  # numbers that are in doubt are the likelier cause
            raise

    def match(self, xs: Array, ys: Array) -> Matches:
        """On the caller's thread. A point without coordinates has NaN for both."""
        tally = self._inspect(xs, ys)
        xs, ys = map(raveled, self.route.apply(xs, ys))
        points, polygons = self.locator.all_matches(xs, ys, *PREDICATES[self.rule.predicate], 1)
        is_first = np.ones(len(points), bool)
        np.not_equal(points[1:], points[:-1], out=is_first[1:])
        matched, distances = int(np.count_nonzero(is_first)), None
        if self.rule.one:
            points, polygons = points[is_first], polygons[is_first]
        if self.rule.max_distance is not None:
            lowest, distances, _ = self.locator.nearest(xs, ys, points, self.rule.max_distance, 1)
            near = np.flatnonzero(lowest >= 0)
            places, matched = np.searchsorted(points, near), matched + len(near)
            points = np.insert(points, places, near)
            polygons = np.insert(polygons, places, lowest[near])
        return Matches(points, polygons, distances, tally._replace(matched=matched))

    def finish(self, tally: Tally) -> None:
        """Points with no CRS may be in the polygons' own, unless their numbers say otherwise."""
        if not self.is_assumed or self.target is None:
            return
        like_degrees = not tally.unlike_degrees
        fits = like_degrees == self._polygons_in_degrees and (like_degrees or tally.among_polygons)
        if not fits and tally.points > tally.blank and np.isfinite(self.bounds).all():
            hint = ", which is EPSG:4326 for longitude and latitude" if like_degrees else ""
            raise ValueError(
                f"{self.name} names no CRS, and its points do not look like the polygons', "
                f"{self.target.name}; name it with crs={hint}"
            )
        _log.warning("%s names no CRS; taking it as the polygons', %s", self.name, self.target.name)

    def _inspect(self, xs: Array, ys: Array) -> Tally:
        tally = Tally(len(xs), blank=int(np.count_nonzero(np.isnan(xs))))
        if not self.is_assumed and not self._points_in_degrees:
            return tally
        is_beyond = (np.abs(ys) > 90) | (np.abs(xs) > 360)
        if self.is_assumed:
            west, south, east, north = self.bounds
            among = (west <= xs) & (xs <= east) & (south <= ys) & (ys <= north)
            tally = tally._replace(
                unlike_degrees=int(is_beyond.sum()), among_polygons=int(among.sum())
            )
        if self._points_in_degrees and is_beyond.any():
            self.finish(tally)  # if the CRS was assumed, that is the likelier cause
            row = is_beyond.argmax()
            raise ValueError(
                f"{self.name} has the point ({xs[row]}, {ys[row]}), which is no longitude and "
                "latitude; check x=, y= and crs="
            )
        return tally
