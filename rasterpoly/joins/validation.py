"""Checking our crossing test against Shapely's `contains`."""

from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from rasterpoly.adapters.geometries import as_geometries, as_xy, edges_of
from rasterpoly.adapters.raster import open_raster
from rasterpoly.crossing.edges import Edges
from rasterpoly.jit import Array
from rasterpoly.joins import points as ours
from rasterpoly.joins.sjoin import check_frames
from rasterpoly.options import Options, check_count

_MOST_EXAMPLES = 100_000


def cross_validate(
    polygons: Any,
    points: Any = None,
    *,
    n: int = 100_000,
    seed: int = 0,
    threads: int | None = None,
) -> GeoDataFrame:
    """Ask both us and Shapely whether polygons contain points, one row per pair.

    Each point is tested against every polygon whose bounding box holds it, or else against the one
    with the nearest box. Without `points`, about `n` are drawn: half at random, half on vertices
    and edges, one ulp off them, or with rays through vertices.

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
    crs, geometries = getattr(polygons, "crs", None), as_geometries(polygons).ravel()
    check_frames(
        *(
            GeoDataFrame(geometry=[], crs=getattr(given, "crs", None))
            for given in (points, polygons)
        )
    )
    edges = edges_of(geometries)
    xs, ys = hard_points(edges, n, seed) if points is None else map(np.ravel, as_xy(points, None))
    located = shapely.points(xs, ys)
    point, polygon = _pairs_to_test(geometries, located, np.isfinite(xs) & np.isfinite(ys))
    xs, ys = xs[point], ys[point]

    prepared = shapely.force_2d(geometries)  # copies, so that the caller's stay unprepared
    shapely.prepare(prepared)
    theirs = shapely.contains_xy(prepared[polygon], xs, ys)
    answers = ours.contains_xy(geometries[polygon], xs, ys, threads=threads)
    exact = pd.array([None], "boolean").repeat(len(point))
    for row in np.flatnonzero(answers != theirs):
        exact[row] = _contains_exactly(edges, polygon[row], xs[row], ys[row])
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


def misplaced_pixels(
    polygons: GeoDataFrame, source: Any, options: Options
) -> tuple[int, int, GeoDataFrame]:
    """Look up every pixel's centre. Returns how many there are, how many land in a polygon of
    another value (or in any, if left out), and the first of those."""
    raster = open_raster(source, options)
    height, width = raster.source.height, raster.source.width
    index = ours.PolygonIndex(polygons, expected_points=height * width)
    values = polygons["value"].to_numpy()
    keys = np.append(values.view(f"u{values.itemsize}"), np.zeros(1, np.uint8))
    a, b, c, d, e, f = raster.transform[:6]
    examples: list[Array] = []
    misplaced, rows = 0, max(1, 2**22 // width)
    for top in range(0, height, rows):
        pixels, _ = raster.read(top, min(top + rows, height))
        counted = pixels.keys != pixels.left_out_key if pixels.counted is None else pixels.counted
        row, column = np.arange(len(counted))[:, None] + top + 0.5, np.arange(width) + 0.5
        xs, ys = a * column + (b * row + c), d * column + (e * row + f)
        found = index.lookup(xs, ys, threads=options.threads)
        wrong = ((found >= 0) != counted) | (counted & (keys[found] != pixels.keys))
        misplaced += int(wrong.sum())
        if sum(len(each) for each in examples) < _MOST_EXAMPLES:
            examples.append(np.column_stack([xs[wrong], ys[wrong], found[wrong]])[:_MOST_EXAMPLES])
    xs, ys, found = np.concatenate(examples).T
    frame = GeoDataFrame(
        {"polygon": found.astype(int)}, geometry=shapely.points(xs, ys), crs=polygons.crs
    )
    return height * width, misplaced, frame


def hard_points(edges: Edges, count: int, seed: int) -> tuple[Array, Array]:
    """Half at random, and half where a crossing test goes wrong if it ever does."""
    if not len(edges.points):
        return np.empty(0), np.empty(0)
    rng = np.random.default_rng(seed)
    anywhere = rng.uniform(edges.points.min(axis=0), edges.points.max(axis=0), (count, 2))
    starts = rng.choice(
        np.delete(np.arange(len(edges.points)), edges.ring_offsets[1:] - 1), count // 2
    )
    start, end = edges.points[starts], edges.points[starts + 1]
    along = rng.choice([0, 0.5, np.nan], (len(starts), 1))
    hard = start + np.where(np.isnan(along), rng.random(along.shape), along) * (end - start)
    hard = np.nextafter(hard, hard + rng.choice([-np.inf, 0, 0, np.inf], hard.shape))
    below_vertex = rng.random(len(starts)) < 0.25
    drop = np.abs(end - start).sum(axis=1) * rng.exponential(2, len(starts))
    hard[below_vertex] = np.column_stack([start[:, 0], start[:, 1] - drop])[below_vertex]
    xs, ys = np.concatenate([hard, anywhere[len(hard) :]]).T
    return xs, ys


def _pairs_to_test(polygons: Array, points: Array, finite: Array) -> tuple[Array, Array]:
    boxes = shapely.STRtree(shapely.envelope(polygons))
    points = np.where(finite, points, np.array(None))
    pairs = boxes.query(points)
    points[pairs[0]] = None
    pairs = np.concatenate([pairs, boxes.query_nearest(points, all_matches=False)], axis=1)
    point, polygon = pairs[:, np.lexsort(pairs[::-1])]
    return point, polygon


def _contains_exactly(edges: Edges, polygon: int, x: float, y: float) -> bool:
    """The referee, which shares no code with either side."""
    inside = False
    for ring in range(*np.searchsorted(edges.ring_owners, [polygon, polygon + 1])):
        points = edges.points[edges.ring_offsets[ring] : edges.ring_offsets[ring + 1]]
        sides = np.sign(points[:, 0] - x)
        for edge in np.flatnonzero(sides[:-1] * sides[1:] <= 0):
            (x1, y1), (x2, y2) = sorted(
                (Fraction(px) - Fraction(x), Fraction(py) - Fraction(y))
                for px, py in points[edge : edge + 2]
            )
            turn = x2 * y1 - x1 * y2
            if turn == 0 and y1 * y2 <= 0:
                return False
            inside ^= x1 < 0 < turn
    return inside
