"""Joining points to polygons, from frames or files, in whatever CRSs they come."""

from typing import Any, Literal, NamedTuple

import numpy as np
from geopandas import GeoDataFrame

from rasterpoly.adapters.geometries import as_geometries
from rasterpoly.export.files import Output
from rasterpoly.export.staging import PathLike
from rasterpoly.export.targets import check_files
from rasterpoly.jit import Array
from rasterpoly.joins.join_rows import joined_rows
from rasterpoly.joins.matching import query_once
from rasterpoly.joins.point_sources import AnyCRS, PointReader, Points, PointSource
from rasterpoly.joins.points import PREDICATES
from rasterpoly.joins.polygon_sources import Polygons, read_polygons
from rasterpoly.options import check_choice


class JoinCounts(NamedTuple):
    """What became of the points. `matched`, `unmatched` and `blank` add up to `points`."""

    points: int
    matched: int
    unmatched: int  # in no polygon
    blank: int  # without coordinates
    rows: int  # written


def join(
    points: PointSource,
    polygons: Any,
    path: PathLike | None = None,
    *,
    how: Literal["inner", "left", "right"] = "inner",
    predicate: str = "intersects",
    one: bool = False,
    x: str | None = None,
    y: str | None = None,
    crs: AnyCRS | None = None,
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
        A GeoDataFrame or GeoSeries, or the path of a CSV, GeoParquet or vector file.
    polygons
        A GeoDataFrame or GeoSeries, a vector file, or any raster that `vectorize` takes.
    path
        A file to write, in any format of `write`.
    how
        "inner" keeps the matches, and "left" every point too. "right" keeps every polygon, and
        gives the rows the polygons' geometry.
    predicate
        "intersects", "within" (not on a border) or "touches" (only there).
    one
        Give a point at most one polygon: the first.
    x, y
        The names of a CSV file's coordinate columns, where they are not the usual ones.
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
        A .png, .svg or .pdf file to draw the result in.
    threads
        How many to use; by default one for each core.
    progress
        Show progress while a raster is vectorized.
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
    check_choice("predicate", predicate, tuple(PREDICATES))
    check_files(
        [points, polygons, options.get("mask"), options.get("legend")], path, preview, overwrite
    )
    output = None if path is None else Output(path, overwrite, precision, rfc7946, threads)
    zones = read_polygons(polygons, layer, options, threads, progress)
    reader = PointReader(x, y, crs, encoding, points_layer, threads)
    suffix = None if output is None else output.suffix
    shows_points = how != "right" and (suffix != ".csv" or preview is not None)
    sites = reader.read(points, zones.frame, shows_points)
    pairs, matched = _match(sites, zones, predicate, one, threads)
    rows = joined_rows(sites.frame, zones.frame, pairs, how, suffix == ".shp", threads)
    if output is not None:
        _write_rows(rows.reset_index(drop=True), output, sites if how != "right" else None)
    _draw(rows, preview, polygons, zones, overwrite)
    return rows if output is None else _counts(sites, matched, rows)


def summarize(
    points: PointSource,
    polygons: Any,
    *,
    path: PathLike | None = None,
    predicate: str = "intersects",
    one: bool = False,
    x: str | None = None,
    y: str | None = None,
    crs: AnyCRS | None = None,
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
    """The polygons, with a column `points` that counts the points in each.

    Parameters
    ----------
    points, polygons
        Frames or files, as in `join`; `polygons` may be a raster.
    path
        A file to write. The counts of `join` are then returned in place of the frame.
    predicate, one
        As in `join`. A point on a shared border counts for both polygons, unless `one` is set.
    x, y, crs, encoding, points_layer, layer
        How to read the inputs, as in `join`.
    overwrite, precision, rfc7946, preview
        How to write and draw the result, as in `join`.
    threads, progress, **options
        The number of threads, and how to vectorize a raster, as in `join`.

    Examples
    --------
    >>> import shapely
    >>> sites = GeoDataFrame(geometry=shapely.points([1, 1, 5], [1, 2, 5]))
    >>> zones = GeoDataFrame(geometry=[shapely.box(0, 0, 3, 3), shapely.box(6, 6, 7, 7)])
    >>> summarize(sites, zones)["points"].tolist()
    [2, 0]
    """
    check_choice("predicate", predicate, tuple(PREDICATES))
    check_files(
        [points, polygons, options.get("mask"), options.get("legend")], path, preview, overwrite
    )
    output = None if path is None else Output(path, overwrite, precision, rfc7946, threads)
    zones = read_polygons(polygons, layer, options, threads, progress)
    reader = PointReader(x, y, crs, encoding, points_layer, threads)
    if "points" in zones.frame:
        raise ValueError(f"{zones.name} already has a column named 'points'; rename or drop it")
    sites = reader.read(points, zones.frame, as_objects=False)
    pairs, matched = _match(sites, zones, predicate, one, threads)
    rows = zones.frame.assign(points=np.bincount(pairs[1], minlength=len(zones.frame)))
    if output is not None:
        output.write_frame(rows)
    _draw(rows, preview, polygons, zones, overwrite)
    return rows if output is None else _counts(sites, matched, rows)


def _match(
    sites: Points, zones: Polygons, predicate: str, one: bool, threads: int | None
) -> tuple[Array, int]:
    """The positions of the matching points and polygons, and how many points have a match."""
    pairs = query_once(as_geometries(zones.frame), sites.xs, sites.ys, predicate, threads)
    is_first = np.diff(pairs[0], prepend=-1) > 0
    return pairs[:, is_first] if one else pairs, int(is_first.sum())


def _write_rows(rows: GeoDataFrame, output: Output, leading: Points | None) -> None:
    """`leading` are the points, unless the rows have the polygons' geometry."""
    from_csv = None
    if leading is not None and leading.from_csv:
        from_csv = list(rows.columns[: leading.frame.shape[1]])
        if output.suffix == ".shp":  # it has no empty text, and a blank cell is a missing one
            rows[from_csv] = rows[from_csv].mask(rows[from_csv] == "")
    no_points = leading is not None and rows.empty  # then the rows cannot tell the layer's type
    output.write_frame(rows, from_csv, ["Point"] if no_points else None)


def _draw(
    rows: GeoDataFrame, path: PathLike | None, source: Any, zones: Polygons, overwrite: bool
) -> None:
    if path is not None:
        from rasterpoly.export.picture import preview

        preview(rows, path, source=source if zones.is_raster else zones.frame, overwrite=overwrite)


def _counts(sites: Points, matched: int, rows: GeoDataFrame) -> JoinCounts:
    total = len(sites.xs)
    return JoinCounts(total, matched, total - matched - sites.blank, sites.blank, len(rows))
