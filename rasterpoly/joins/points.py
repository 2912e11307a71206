"""Points in polygons, by the crossing-number test."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from shapely import Geometry

from rasterpoly.adapters.points.arrays import PointsLike, as_xy, raveled
from rasterpoly.adapters.polygons.reader import PolygonSource, read_geometries
from rasterpoly.core.checks import check_amount, check_choice, check_count
from rasterpoly.core.jit import Array
from rasterpoly.core.signatures import public
from rasterpoly.crossing.index import THE_ONLY_POLYGON, RayCounter
from rasterpoly.crossing.rule import BOUNDARY, INSIDE
from rasterpoly.geodesy.crs import crs_of, require_same_crs
from rasterpoly.joins.locator import COUNTERS, FEW_POINTS, LOCATORS, Built, Keeper, Locator

if TYPE_CHECKING:
    from pyproj import CRS

_NUMBERS = (float, int, np.floating, np.integer)
# The least and the most that `locate` may say for a point to match.
PREDICATES = {
    "intersects": (BOUNDARY, INSIDE),
    "within": (INSIDE, INSIDE),
    "touches": (BOUNDARY, BOUNDARY),
}


@overload
def locate(geometry: Geometry, x: float, y: float, *, threads: int | None = ...) -> np.int8: ...
@overload
def locate(
    geometry: PolygonSource, x: PointsLike, y: ArrayLike | None = ..., *, threads: int | None = ...
) -> NDArray[np.int8]: ...
@public()
def locate(
    geometry: PolygonSource,
    x: PointsLike,
    y: ArrayLike | None = None,
    *,
    threads: int | None = None,
) -> np.int8 | NDArray[np.int8]:
    """1 for points inside a polygon, 0 on its boundary, −1 outside; exact for float64.

    Rings that cross themselves follow the even-odd rule. Masked coordinates give masked answers.

    A call with one geometry and up to 1,000 points keeps its index for as long as that geometry
    lives, so a loop builds it once.

    Parameters
    ----------
    geometry
        A polygon, or polygons in any form, which broadcast with the points.
    x, y
        The points' coordinates. Without `y`, `x` is Shapely points or (x, y) pairs.
    threads
        How many to use; by default one for each core.

    Examples
    --------
    >>> import shapely
    >>> locate(shapely.box(0, 0, 2, 2), [1, 2, 3], 1)
    array([ 1,  0, -1], dtype=int8)
    """
    if isinstance(x, _NUMBERS) and isinstance(y, _NUMBERS) and _is_single(geometry, threads):
        return np.int8(LOCATORS.index_of(geometry).locate_one(float(x), float(y)))
    return _point_by_point(LOCATORS, Locator.locate, geometry, x, y, threads)


@overload
def contains_xy(
    geometry: Geometry, x: float, y: float, *, threads: int | None = ...
) -> np.bool_: ...
@overload
def contains_xy(
    geometry: PolygonSource, x: PointsLike, y: ArrayLike | None = ..., *, threads: int | None = ...
) -> NDArray[np.bool_]: ...
@public()
def contains_xy(
    geometry: PolygonSource,
    x: PointsLike,
    y: ArrayLike | None = None,
    *,
    threads: int | None = None,
) -> np.bool_ | NDArray[np.bool_]:
    """`shapely.contains_xy`'s answers: the boundary is not inside.

    Parameters
    ----------
    geometry
        A polygon, or polygons in any form, which broadcast with the points.
    x, y
        The points' coordinates. Without `y`, `x` is Shapely points or (x, y) pairs.
    threads
        How many to use; by default one for each core.

    Examples
    --------
    >>> import shapely
    >>> contains_xy(shapely.box(0, 0, 2, 2), [1, 2, 3], 1)
    array([ True, False, False])
    """
    if isinstance(x, _NUMBERS) and isinstance(y, _NUMBERS) and _is_single(geometry, threads):
        location = LOCATORS.index_of(geometry).locate_one(float(x), float(y))
        return np.True_ if location == INSIDE else np.False_
    return locate(geometry, x, y, threads=threads) == INSIDE


@overload
def crossings(geometry: Geometry, x: float, y: float, *, threads: int | None = ...) -> np.int64: ...
@overload
def crossings(
    geometry: PolygonSource, x: PointsLike, y: ArrayLike | None = ..., *, threads: int | None = ...
) -> NDArray[np.int64]: ...
@public()
def crossings(
    geometry: PolygonSource,
    x: PointsLike,
    y: ArrayLike | None = None,
    *,
    threads: int | None = None,
) -> np.int64 | NDArray[np.int64]:
    """How many edges the upward ray from each point crosses.

    An edge counts when ``min(x1, x2) < x <= max(x1, x2)`` and it lies at or above the point.

    Parameters
    ----------
    geometry
        A polygon, or polygons in any form, which broadcast with the points.
    x, y
        The points' coordinates. Without `y`, `x` is Shapely points or (x, y) pairs.
    threads
        How many to use; by default one for each core.

    Examples
    --------
    >>> import shapely
    >>> crossings(shapely.box(0, 0, 2, 2), 1, [-1, 1, 3])
    array([2, 1, 0])
    """
    if isinstance(x, _NUMBERS) and isinstance(y, _NUMBERS) and _is_single(geometry, threads):
        return np.int64(COUNTERS.index_of(geometry).count_one(float(x), float(y)))
    return _point_by_point(COUNTERS, RayCounter.count, geometry, x, y, threads)


def _is_single(geometry: PolygonSource, threads: int | None) -> bool:
    """Whether a call for one point can do without arrays, which would take most of its time."""
    return isinstance(geometry, shapely.Geometry) and threads in (None, 1)


def _point_by_point(
    keeper: Keeper[Built],
    ask: Callable[[Built, Array, Array, Array, int | None], Array],
    geometry: PolygonSource,
    x: PointsLike,
    y: ArrayLike | None,
    threads: int | None,
) -> Any:
    geometries, crs = read_geometries(geometry)
    _check_crs(x, crs)
    xs, ys = as_xy(x, y, threads)
    polygons, own = geometries.ravel(), THE_ONLY_POLYGON
    if geometries.ndim:
        # The same object may stand many times, once for each of its points.
        identities = np.fromiter(map(id, polygons), np.int64, len(polygons))
        _, first, own = np.unique(identities, return_index=True, return_inverse=True)
        own, xs, ys = np.broadcast_arrays(own.reshape(geometries.shape), xs, ys)
        polygons, own = polygons[first], THE_ONLY_POLYGON if len(first) == 1 else raveled(own)
    if len(polygons) == 1 and xs.size <= FEW_POINTS and isinstance(polygons[0], shapely.Geometry):
        index = keeper.index_of(polygons[0])
    else:
        index = keeper.build(polygons, xs.size)
    answers = ask(index, own, raveled(xs), raveled(ys), threads)
    return _masked_like(answers.reshape(xs.shape), x, y)[()]


def _masked_like(answers: Array, x: Any, y: Any) -> Array:
    """The answers, masked wherever a coordinate is."""
    if not isinstance(x, np.ma.MaskedArray) and not isinstance(y, np.ma.MaskedArray):
        return answers
    mask: Any = np.ma.getmaskarray(x)
    if y is not None:
        mask = mask | np.ma.getmaskarray(y)
    elif x.dtype != object and x.size:  # pairs
        mask = mask[..., :2].any(axis=-1)
    return np.ma.MaskedArray(answers, np.broadcast_to(mask, answers.shape).copy())


def _check_crs(points: PointsLike, polygons_crs: "CRS | None") -> None:
    require_same_crs(crs_of(points), polygons_crs, ("the points are", "the polygons"))


class PolygonIndex:
    """A grid index over any number of polygons, overlapping or not. Picklable and thread-safe.

    Parameters
    ----------
    geometries
        Shapely polygons, GeoJSON mappings, a frame, an Arrow table or a vector file. Empty and
        missing ones match nothing. A collection may have one polygonal member, beside lines and
        points. If they have a CRS, points in another are refused.
    expected_points
        About how many points it will be asked about in all. Fewer make a smaller, quicker build;
        the answers are the same.

    Examples
    --------
    >>> import shapely
    >>> index = PolygonIndex([shapely.box(0, 0, 1, 1), shapely.box(1, 0, 2, 1)])
    >>> index.lookup([0.5, 1, 1.5, 9], 0.5)
    array([ 0,  0,  1, -1])
    >>> index.query([1], [0.5])
    array([[0, 0],
           [0, 1]])
    """

    @public()
    def __init__(self, geometries: PolygonSource, *, expected_points: int = 2_000_000) -> None:
        check_count("expected_points", expected_points, least=0)
        polygons, self._crs = read_geometries(geometries)
        self._count = polygons.size
        self._locator = Locator(polygons.ravel(), int(expected_points))

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        """The index's size, with its copy of the coordinates."""
        return self._locator.nbytes

    @public()
    def lookup(
        self, x: PointsLike, y: ArrayLike | None = None, *, threads: int | None = None
    ) -> NDArray[np.int64]:
        """For each point, the lowest position of a polygon that holds or touches it, or −1.

        `x` and `y` are the coordinates; without `y`, `x` is Shapely points or (x, y) pairs.
        `threads` is by default one for each core.
        """
        _check_crs(x, self._crs)
        xs, ys = as_xy(x, y, threads)
        found = self._locator.first_match(raveled(xs), raveled(ys), threads)
        return _masked_like(found.reshape(xs.shape), x, y)[()]

    @public()
    def nearest(
        self,
        x: PointsLike,
        y: ArrayLike | None = None,
        *,
        max_distance: float | None = None,
        threads: int | None = None,
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """For each point, the position of the nearest polygon, and the distance, which is 0 inside.

        Of several that are as near, it is the lowest position. Where none is within
        `max_distance`, they are −1 and NaN. Distances are in the coordinates' own units.
        `x` and `y` are the coordinates; without `y`, `x` is Shapely points or (x, y) pairs.
        `threads` is by default one for each core.
        """
        if max_distance is not None:
            check_amount("max_distance", max_distance)
        _check_crs(x, self._crs)
        given = as_xy(x, y, threads)
        xs, ys = map(raveled, given)
        holders = self._locator.first_match(xs, ys, threads)
        lowest, distances, _ = self._locator.nearest(xs, ys, holders >= 0, max_distance, threads)
        positions = np.maximum(holders, lowest).reshape(given[0].shape)
        distances = distances.reshape(given[0].shape)
        return _masked_like(positions, x, y)[()], _masked_like(distances, x, y)[()]

    @public()
    def query(
        self,
        x: PointsLike,
        y: ArrayLike | None = None,
        *,
        predicate: str = "intersects",
        threads: int | None = None,
    ) -> NDArray[np.int64]:
        """The matching pairs as a (2, n) array: points' positions, rising, then polygons'.

        `predicate` is "intersects", "within" (not on the boundary) or "touches" (only there).
        `x` and `y` are the coordinates; without `y`, `x` is Shapely points or (x, y) pairs.
        `threads` is by default one for each core.
        """
        check_choice("predicate", predicate, tuple(PREDICATES))
        _check_crs(x, self._crs)
        xs, ys = map(raveled, as_xy(x, y, threads))
        return self._locator.all_matches(xs, ys, *PREDICATES[predicate], threads)
