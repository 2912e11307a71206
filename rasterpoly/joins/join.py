"""Joining points to polygons, from frames or files, in whatever CRSs they come."""

from typing import Any, Literal

import numpy as np
from geopandas import GeoDataFrame

from rasterpoly.adapters.points.chunks import Points, Reading, Revised
from rasterpoly.adapters.points.frame_points import FramePoints
from rasterpoly.adapters.points.reader import open_points
from rasterpoly.core.checks import check_choice
from rasterpoly.core.options import PathLike
from rasterpoly.core.threads import thread_count
from rasterpoly.export.files import Output
from rasterpoly.export.targets import check_files
from rasterpoly.joins.join_rows import joined_rows
from rasterpoly.joins.matcher import JoinCounts, Matcher, Rule, Tally, matcher_for
from rasterpoly.joins.polygon_sources import read_polygons
from rasterpoly.joins.streamed_rows import match_in_order, write_rows


def join(
    points: Any,
    polygons: Any,
    path: PathLike | None = None,
    *,
    how: Literal["inner", "left", "right"] = "inner",
    predicate: str = "intersects",
    one: bool = False,
    max_distance: float | None = None,
    x: str | None = None,
    y: str | None = None,
    crs: Any = None,
    encoding: str = "utf-8",
    points_layer: str | None = None,
    layer: str | None = None,
    overwrite: bool = False,
    precision: int | None = None,
    rfc7946: bool = True,
    preview: PathLike | None = None,
    threads: int | None = None,
    progress: bool = False,
    **options: Any,
) -> GeoDataFrame | JoinCounts:
    """Give each point the columns of the polygons that hold it, a row for each pair.

    The points are reprojected for the test, and keep their own coordinates in the result.

    Parameters
    ----------
    points
        A GeoDataFrame or GeoSeries; a table from pandas, Polars or Arrow; or the path of a CSV,
        Parquet or vector file, or of a folder of Parquet files.
    polygons
        A GeoDataFrame or GeoSeries, a vector file, or any raster that `vectorize` takes.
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
    overwrite
        Replace `path` and `preview` if they exist. An input is never replaced.
    precision, rfc7946
        For a GeoJSON file, as in `to_geojson`.
    preview
        A .png, .svg or .pdf file to draw the result in, which is then held in memory.
    threads
        How many to use; by default one for each core.
    progress
        Show a progress bar.
    **options
        For a raster, the options of `vectorize`.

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
    check_choice("how", how, ("inner", "left", "right"))
    rule = Rule(predicate, one, max_distance).checked()
    check_files([points, polygons, *map(options.get, ("mask", "legend"))], path, preview, overwrite)
    output = None if path is None else Output(path, overwrite, precision, rfc7946, threads)
    suffix = None if output is None else output.suffix
    sites = open_points(points, Reading(x, y, encoding, points_layer, suffix))
    zones = read_polygons(polygons, layer, options, threads, progress)
    matcher = matcher_for(zones.frame, rule, sites, crs)
    has_shapely_points = isinstance(sites, FramePoints) and sites.has_own_geometry
    if output is not None and preview is None and not has_shapely_points:
        return write_rows(sites, zones.frame, matcher, how, output, progress)

    rows, tally = _in_memory(
        sites, zones.frame, matcher, how, suffix == ".shp", thread_count(threads), progress
    )
    if output is not None:
        own = list(map(str, rows.columns[: rows.columns.get_loc(rows.active_geometry_name)]))
        no_points = how != "right" and rows.empty  # then the rows cannot tell the layer's type
        output.write_frame(
            rows.reset_index(drop=True),
            sites.kept_in_csv(own, how),
            ["Point"] if no_points else None,
        )
    zones.draw(rows, preview, overwrite)
    return rows if output is None else tally.counts(len(rows))


def _in_memory(
    points: Points,
    polygons: GeoDataFrame,
    matcher: Matcher,
    how: str,
    for_shapefile: bool,
    threads: int,
    progress: bool,
) -> tuple[GeoDataFrame, Tally]:
    names: list[str] | None = [] if isinstance(points, FramePoints) else None
    try:
        matched = list(match_in_order(points, names, matcher, threads, progress))
    except Revised:
        points.survey(threads)
        matched = list(match_in_order(points, names, matcher, threads, progress))
    tally, pairs, distances = Tally(), [np.empty((2, 0), np.int64)], [np.empty(0)]
    for _, matches in matched:
        pairs.append(np.stack([matches.points + tally.points, matches.polygons]))
        distances.append(
            np.empty(0) if matches.distances is None else matches.distances[matches.points]
        )
        tally = tally.plus(matches.tally)
    frame = points.frame_of([chunk for chunk, _ in matched], matcher.crs)
    lengths = None if matcher.rule.max_distance is None else np.concatenate(distances)
    return joined_rows(
        frame, polygons, np.concatenate(pairs, axis=1), how, for_shapefile, threads, lengths
    ), tally
