"""Checking our crossing test against Shapely's `contains`."""

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from rasterpoly.adapters.points.arrays import PointsLike, as_xy
from rasterpoly.adapters.polygons.areas import flatten_areas
from rasterpoly.adapters.polygons.reader import PolygonSource, read_geometries
from rasterpoly.core.checks import check_count
from rasterpoly.core.jit import Array
from rasterpoly.core.signatures import public
from rasterpoly.geodesy.crs import crs_of, require_same_crs
from rasterpoly.joins import points as ours
from rasterpoly.joins.validation.hard_points import hard_points
from rasterpoly.joins.validation.referee import contains_exactly


@public()
def cross_validate(
    polygons: PolygonSource,
    points: PointsLike = None,
    *,
    n: int = 100_000,
    seed: int = 0,
    threads: int | None = None,
) -> GeoDataFrame:
    """Ask both us and Shapely whether polygons contain points, one row per pair.

    Each point is tested against every polygon whose bounding box holds it, or else against the one
    with the nearest box.

    Parameters
    ----------
    polygons
        Shapely polygons, GeoJSON mappings, a frame, an Arrow table or a vector file.
    points
        Shapely points or (x, y) pairs. By default they are drawn: half at random, half on vertices
        and edges, one ulp off them, or with rays through vertices.
    n, seed
        About how many points to draw, and the seed to draw them with.
    threads
        How many to use; by default one for each core.

    Returns
    -------
    GeoDataFrame
        Indexed by the point's position. `polygon` is a position too. `rasterpoly` and `shapely` are
        the two answers. Where they do not `agree`, `exact` has the answer in rational arithmetic.

    Examples
    --------
    >>> bool(cross_validate(shapely.Point(0, 0).buffer(1), n=1000)["agree"].all())
    True
    """
    check_count("n", n, least=0)
    geometries, crs = read_geometries(polygons)
    geometries = geometries.ravel()
    require_same_crs(crs_of(points), crs, ("the points are", "the polygons"))
    areas, _ = flatten_areas(geometries)
    xs, ys = hard_points(areas, n, seed) if points is None else map(np.ravel, as_xy(points, None))
    located = shapely.points(xs, ys)
    point, polygon = _pairs_to_test(geometries, located, np.isfinite(xs) & np.isfinite(ys))
    xs, ys = xs[point], ys[point]

    prepared = shapely.force_2d(geometries)  # copies, so that the caller's stay unprepared
    shapely.prepare(prepared)
    theirs = shapely.contains_xy(prepared[polygon], xs, ys)
    answers = ours.contains_xy(geometries[polygon], xs, ys, threads=threads)
    exact = pd.array([None], "boolean").repeat(len(point))
    for row in np.flatnonzero(answers != theirs):
        exact[row] = contains_exactly(areas, polygon[row], xs[row], ys[row])
    columns = {
        "polygon": polygon,
        "crossings": ours.crossings(geometries[polygon], xs, ys, threads=threads),
        "rasterpoly": answers,
        "shapely": theirs,
        "agree": answers == theirs,
        "exact": exact,
        "geometry": located[point],
    }
    return GeoDataFrame(columns, index=pd.Index(point, name="point"), geometry="geometry", crs=crs)


def _pairs_to_test(polygons: Array, points: Array, finite: Array) -> tuple[Array, Array]:
    boxes = shapely.STRtree(shapely.envelope(polygons))
    points = np.where(finite, points, np.array(None))
    pairs = boxes.query(points)
    points[pairs[0]] = None
    pairs = np.concatenate([pairs, boxes.query_nearest(points, all_matches=False)], axis=1)
    point, polygon = pairs[:, np.lexsort(pairs[::-1])]
    return point, polygon
