"""Points in polygons, by the crossing-number test."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rasterpoly.adapters.geometries import as_geometries, as_xy, edges_of, flat
from rasterpoly.crossing import queries
from rasterpoly.crossing.grid import build_grid
from rasterpoly.crossing.rule import BOUNDARY, INSIDE
from rasterpoly.jit import Array, frozen
from rasterpoly.limits import require_memory
from rasterpoly.options import check_choice, check_count
from rasterpoly.threads import map_slices

_LEAST_PER_THREAD = 50_000
_THE_ONLY_POLYGON = frozen(np.empty(0, np.int64))
# The least and the most that `locate` may say for a point to match.
_PREDICATES = {
    "intersects": (BOUNDARY, INSIDE),
    "within": (INSIDE, INSIDE),
    "touches": (BOUNDARY, BOUNDARY),
}


def locate(geometry: Any, x: Any, y: Any = None, *, threads: int | None = None) -> Any:
    """1 for points inside a polygon, 0 on its boundary, −1 outside; exact for float64.

    `geometry`, `x` and `y` broadcast. Without `y`, `x` is Shapely points or (x, y) pairs. Rings
    that cross themselves follow the even-odd rule. Each call builds an index, sized to the number
    of points; to ask about one polygon many times, keep a `PolygonIndex`.

    Examples
    --------
    >>> import shapely
    >>> locate(shapely.box(0, 0, 2, 2), [1, 2, 3], 1)
    array([ 1,  0, -1], dtype=int8)
    """
    return _point_by_point(queries.locate_in, np.int8, geometry, x, y, threads)


def contains_xy(geometry: Any, x: Any, y: Any = None, *, threads: int | None = None) -> Any:
    """`shapely.contains_xy`'s answers: the boundary is not inside. Arguments as for `locate`.

    Examples
    --------
    >>> import shapely
    >>> contains_xy(shapely.box(0, 0, 2, 2), [1, 2, 3], 1)
    array([ True, False, False])
    """
    return locate(geometry, x, y, threads=threads) == INSIDE


def crossings(geometry: Any, x: Any, y: Any = None, *, threads: int | None = None) -> Any:
    """How many edges the upward ray from each point crosses. Arguments as for `locate`.

    An edge counts when ``min(x1, x2) < x <= max(x1, x2)`` and it lies at or above the point.

    Examples
    --------
    >>> import shapely
    >>> crossings(shapely.box(0, 0, 2, 2), 1, [-1, 1, 3])
    array([2, 1, 0])
    """
    return _point_by_point(queries.count_in, np.int64, geometry, x, y, threads)


def _point_by_point(
    ask: Callable[..., None], dtype: Any, geometry: Any, x: Any, y: Any, threads: int | None
) -> Any:
    geometries, (xs, ys) = as_geometries(geometry), as_xy(x, y, threads)
    polygons, own = geometries.ravel(), _THE_ONLY_POLYGON
    if geometries.ndim:
        # The same object may stand many times, once for each of its points.
        identities = np.fromiter(map(id, polygons), np.int64, len(polygons))
        _, first, own = np.unique(identities, return_index=True, return_inverse=True)
        own, xs, ys = np.broadcast_arrays(own.reshape(geometries.shape), xs, ys)
        polygons, own = polygons[first], _THE_ONLY_POLYGON if len(first) == 1 else flat(own)
    grid = build_grid(edges_of(polygons), xs.size, one_row=ask is queries.count_in)
    out = np.empty(xs.shape, dtype)
    xs, ys, answers = flat(xs), flat(ys), out.reshape(-1)
    map_slices(
        lambda share: ask(grid, own[share], xs[share], ys[share], answers[share]),
        len(xs),
        _LEAST_PER_THREAD,
        threads,
    )
    return out[()]


class PolygonIndex:
    """A grid index over any number of polygons, overlapping or not. Picklable and thread-safe.

    Parameters
    ----------
    geometries
        An array, list, GeoSeries or GeoDataFrame of Polygons and MultiPolygons. Empty and missing
        ones match nothing.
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

    def __init__(self, geometries: Any, *, expected_points: int = 2_000_000) -> None:
        check_count("expected_points", expected_points, least=0)
        polygons = as_geometries(geometries).ravel()
        self._count = len(polygons)
        self._grid = build_grid(edges_of(polygons), int(expected_points))

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        """The index's size, with its copy of the coordinates."""
        return int(self._grid.points.nbytes + self._grid.cells.nbytes + self._grid.lists.nbytes)

    def lookup(self, x: Any, y: Any = None, *, threads: int | None = None) -> Any:
        """For each point, the lowest position of a polygon that holds or touches it, or −1."""
        xs, ys = as_xy(x, y, threads)
        out = np.empty(xs.shape, np.intp)
        xs, ys, found = flat(xs), flat(ys), out.reshape(-1)
        map_slices(
            lambda share: queries.first_match(self._grid, xs[share], ys[share], found[share]),
            len(xs),
            _LEAST_PER_THREAD,
            threads,
        )
        return out[()]

    def query(
        self, x: Any, y: Any = None, *, predicate: str = "intersects", threads: int | None = None
    ) -> Array:
        """The matching pairs as a (2, n) array: points' positions, rising, then polygons'.

        `predicate` is "intersects", "within" (not on the boundary) or "touches" (only there).
        """
        check_choice("predicate", predicate, tuple(_PREDICATES))
        xs, ys = map(flat, as_xy(x, y, threads))

        def match(share: slice) -> list[Array]:
            found, done, room = [], share.start, share.stop - share.start + 1024
            while done < share.stop:
                require_memory(3 * 8 * room, "the matching pairs", "query fewer points at a time")
                pairs = np.empty((2, room), np.int32 if len(xs) < 2**31 else np.int64)
                count, done = queries.all_matches(
                    self._grid,
                    xs[: share.stop],
                    ys[: share.stop],
                    *_PREDICATES[predicate],
                    done,
                    *pairs,
                )
                found.append(pairs[:, :count])
                room *= 2
            return found

        shares = map_slices(match, len(xs), _LEAST_PER_THREAD, threads)
        pieces = [np.empty((2, 0), np.intp), *(piece for share in shares for piece in share)]
        return np.concatenate(pieces, axis=1, dtype=np.intp)
