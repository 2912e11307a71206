"""Joining points to polygons, from frames or files, in whatever CRSs they come."""

from typing import Literal, Unpack, get_args, overload

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from rasterpoly.adapters.points.chunks import Points, Reading, Revised
from rasterpoly.adapters.points.frame_points import FramePoints
from rasterpoly.adapters.points.reader import PointSource, open_points
from rasterpoly.adapters.results.assembly import assemble
from rasterpoly.core.checks import check_choice
from rasterpoly.core.jit import Array
from rasterpoly.core.options import Options, PathLike
from rasterpoly.core.signatures import options_for, public
from rasterpoly.core.threads import thread_count
from rasterpoly.crossing.pairs import arrange_pairs
from rasterpoly.export.output import Output
from rasterpoly.joins.inputs import JoinOptions, PolygonsOrRaster, polygons_for
from rasterpoly.joins.matcher import JoinCounts, Matcher, Rule, Tally
from rasterpoly.joins.rows import RowBuilder, RowSource
from rasterpoly.joins.sjoin_rows import take
from rasterpoly.joins.streaming import match_in_order, write_rows

How = Literal["inner", "left", "right"]
_LEAST_SHARED_ROWS = 50_000  # threads cost fewer rows more than they save


@overload
def join(
    points: PointSource,
    polygons: PolygonsOrRaster,
    path: None = None,
    *,
    how: How = ...,
    layer: str | None = ...,
    **options: Unpack[JoinOptions],
) -> GeoDataFrame: ...
@overload
def join(
    points: PointSource,
    polygons: PolygonsOrRaster,
    path: PathLike,
    *,
    how: How = ...,
    layer: str | None = ...,
    **options: Unpack[JoinOptions],
) -> JoinCounts: ...
@public(Options, Output, Rule, Reading)
def join(
    points: PointSource,
    polygons: PolygonsOrRaster,
    path: PathLike | None = None,
    *,
    how: How = "inner",
    layer: str | None = None,
    **options: Unpack[JoinOptions],
) -> GeoDataFrame | JoinCounts:
    """Give each point the columns of the polygons that hold it, a row for each pair.

    The points are reprojected for the test, and keep their own coordinates in the result.

    Parameters
    ----------
    points
        A GeoDataFrame or GeoSeries; a table from pandas, Polars or Arrow; or the path of a CSV,
        Parquet or vector file, or of a folder of Parquet files.
    polygons
        Shapely polygons, GeoJSON mappings, a frame, an Arrow table or a vector file; or any raster
        that `vectorize` takes.
    path
        A file to write, in any format of `write`. The points then stream to it in their order, and
        memory does not depend on their number.
    how
        "inner" keeps the matches, and "left" every point too. "right" keeps every polygon, and
        gives the rows the polygons' geometry.
    predicate
        "intersects", "within" (not on a border) or "touches" (only there).
    one
        Give a point at most one polygon: the first.
    max_distance
        Give a point in no polygon its nearest within this distance, and add a column `distance`.
        It is in the units of the polygons' CRS, or in metres if those are degrees.
    x, y
        The names of a table's coordinate columns, where they are not the usual ones.
    crs
        The points' CRS, where they have none.
    encoding
        A CSV file's text encoding.
    points_layer, layer
        The layer to read, where the points' or the polygons' file has several.
    **options
        Those of `write`, and for a raster, those of `vectorize`.

    Returns
    -------
    GeoDataFrame or JoinCounts
        The rows, in which `index_right` is the polygon's row and names that both sides have end in
        `_left` and `_right`. With a `path`, the numbers of `points`, of those that are `matched`,
        `unmatched` and `blank`, and of `rows` written.

    Examples
    --------
    >>> import shapely
    >>> sites = GeoDataFrame(geometry=shapely.points([1, 5], [1, 5]))
    >>> zones = GeoDataFrame({"name": ["a"]}, geometry=[shapely.box(0, 0, 2, 2)])
    >>> join(sites, zones)
          geometry  index_right name
    0  POINT (1 1)            0    a
    """
    check_choice("how", how, get_args(How))
    rule, output = Rule(**options_for(Rule, options)), Output.of(path, options, [points, polygons])
    sites = open_points(
        points, Reading(**options_for(Reading, options), digits=output.format.digits)
    )
    crs, zones = options.pop("crs", None), polygons_for(polygons, layer, options)
    matcher = Matcher(zones.frame, rule, sites, crs)
    has_shapely_points = isinstance(sites, FramePoints) and sites.has_own_geometry
    if path is not None and not has_shapely_points:
        return write_rows(sites, zones, matcher, how, output)

    rows, tally = _in_memory(sites, zones.frame, matcher, how, output)
    kinds = ["Point"] if rows.empty and how != "right" else None  # no row tells the layer's type
    output.write_frame(rows.reset_index(drop=True), zones.backdrop, kinds=kinds)
    return rows if path is None else tally.counts(len(rows))


def _in_memory(
    points: Points, polygons: GeoDataFrame, matcher: Matcher, how: str, output: Output
) -> tuple[GeoDataFrame, Tally]:
    names: list[str] | None = [] if isinstance(points, FramePoints) else None
    threads = thread_count(output.threads)
    try:
        matched = list(match_in_order(points, names, matcher, threads, output.progress))
    except Revised:
        points.survey(threads)
        matched = list(match_in_order(points, names, matcher, threads, output.progress))
    tally, pairs, distances = Tally(), [np.empty((2, 0), np.int64)], [np.empty(0)]
    for _, matches in matched:
        pairs.append(np.stack([matches.points + tally.points, matches.polygons]))
        distances.append(np.empty(0) if matches.distances is None else matches.distances)
        tally = tally.plus(matches.tally)
    frame = points.frame_of([chunk for chunk, _ in matched], matcher.crs)
    lengths = None if matcher.rule.max_distance is None else np.concatenate(distances)
    return _frame_of(frame, polygons, np.concatenate(pairs, axis=1), lengths, how, output), tally


def _frame_of(
    points: GeoDataFrame,
    polygons: GeoDataFrame,
    pairs: Array,
    distances: Array | None,
    how: str,
    output: Output,
) -> GeoDataFrame:
    """As in `sjoin`, the rows are in the leading side's order, and its geometry keeps its place."""
    point_rows, polygon_rows = pairs
    if how == "right":
        polygon_rows, point_rows = arrange_pairs(polygon_rows, point_rows, len(polygons), True)
    elif how == "left":
        point_rows, polygon_rows = arrange_pairs(point_rows, polygon_rows, len(points), True)
    own, theirs = RowSource.of(points, how == "right"), RowSource.of(polygons, how == "left")
    builder = RowBuilder(own, theirs, how, distances is not None, output.format.longest_name)
    threads = thread_count(output.threads) if len(point_rows) > _LEAST_SHARED_ROWS else 1
    columns = builder.columns(own, (point_rows, polygon_rows), distances, threads)

    lead, rows = (polygons, polygon_rows) if how == "right" else (points, point_rows)
    following = len(lead.columns) - 1 - lead.columns.get_loc(builder.geometry_name)
    place = len(own.names) + (1 + len(theirs.names) if how == "right" else 0) - following
    columns.insert(place, take(lead.geometry.array, rows, False))
    names = pd.Index([*builder.names[:place], builder.geometry_name, *builder.names[place:]])
    index = lead.index.take(rows) if lead.index.names == [None] else pd.Index(rows)
    return assemble(columns, names, index, builder.geometry_name)
