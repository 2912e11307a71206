"""Counting and summing points by polygon."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from geopandas import GeoDataFrame

from rasterpoly.adapters.points.chunks import Points, Reading
from rasterpoly.adapters.points.frame_points import FramePoints
from rasterpoly.adapters.points.reader import open_points
from rasterpoly.core.options import PathLike
from rasterpoly.core.progress import with_progress
from rasterpoly.core.threads import ordered_map, thread_count
from rasterpoly.export.files import Output
from rasterpoly.export.targets import check_files
from rasterpoly.joins.matcher import JoinCounts, Matcher, Rule, matcher_for
from rasterpoly.joins.polygon_sources import read_polygons
from rasterpoly.joins.totals import Found, Totals, checked_agg, found_in

_FAN_IN = 8  # partitions' totals to a merge
_ROWS_PER_PARTITION = 10**6  # a guess, by which to size the index


def summarize(
    points: Any,
    polygons: Any,
    agg: Mapping[str, str | Iterable[str]] | None = None,
    *,
    path: PathLike | None = None,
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
    """The polygons, with the number of `points` in each, and statistics of those points' columns.

    The points are read a chunk at a time, so memory does not depend on their number.

    Parameters
    ----------
    points, polygons
        As in `join`. `points` may also be a Dask frame, which is reduced on its workers.
    agg
        For each column, one or a list of "sum", "mean", "min" and "max". ``{"fare": "sum"}`` gives
        `fare_sum`. Missing values are passed over; with none left, a sum is 0 and the rest missing.
    path
        A file to write. The counts of `join` are then returned in place of the frame.
    predicate, one, max_distance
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
    >>> sites = GeoDataFrame({"fare": [3, 4, 9]}, geometry=shapely.points([1, 1, 5], [1, 2, 5]))
    >>> zones = GeoDataFrame(geometry=[shapely.box(0, 0, 3, 3), shapely.box(6, 6, 7, 7)])
    >>> summarize(sites, zones, {"fare": ["sum", "mean"]}).drop(columns="geometry")
       points  fare_sum  fare_mean
    0       2         7        3.5
    1       0         0        NaN
    """
    rule, agg = Rule(predicate, one, max_distance).checked(), checked_agg(agg)
    check_files([points, polygons, *map(options.get, ("mask", "legend"))], path, preview, overwrite)
    output = None if path is None else Output(path, overwrite, precision, rfc7946, threads)
    reading, is_lazy = Reading(x, y, encoding, points_layer), hasattr(type(points), "to_delayed")
    sites = open_points(_model_of(points) if is_lazy else points, reading)
    stored = {name: _column_called(name, sites) for name in agg}
    titles = {f"{name}_{each}": (stored[name], each) for name in agg for each in agg[name]}
    columns = list(dict.fromkeys(stored.values()))
    agg = {name: [each for own, each in titles.values() if own == name] for name in columns}
    zones = read_polygons(polygons, layer, options, threads, progress)
    for name in ("points", *titles):
        if name in zones.frame:
            raise ValueError(f"{zones.name} already has a column named {name!r}; rename or drop it")
    if is_lazy:
        sites.expected_rows = points.npartitions * _ROWS_PER_PARTITION
    matcher = matcher_for(zones.frame, rule, sites, crs)
    if is_lazy:
        totals = _on_workers(points, reading, matcher, agg, len(zones.frame))
    else:
        totals = _add_up(sites, matcher, agg, len(zones.frame), thread_count(threads), progress)
    matcher.finish(totals.tally)
    results = {title: totals.result(*wanted) for title, wanted in titles.items()}
    rows = zones.frame.assign(points=totals.points, **results)
    if output is not None:
        output.write_frame(rows)
    zones.draw(rows, preview, overwrite)
    return rows if output is None else totals.tally.counts(len(rows))


def _column_called(name: str, points: Points) -> str:
    """In any letter case, unless that leaves a choice."""
    alike = [each for each in points.names if each.casefold() == name.casefold()]
    if name not in alike and len(alike) != 1:
        raise ValueError(f"{points.name} has no column {name!r}; it has {', '.join(points.names)}")
    return name if name in alike else alike[0]


def _add_up(
    points: Points,
    matcher: Matcher,
    agg: dict[str, list[str]],
    polygons: int,
    threads: int = 1,
    progress: bool = False,
) -> Totals:
    names = list(agg)

    def search(section: Iterable[Any]) -> list[Found]:
        matched = (matcher.match_piece(points, names, piece) for piece in section)
        return [found_in(chunk, matches, agg, points.name) for chunk, matches in matched]

    totals = Totals(polygons)
    searched = ordered_map(search, points.sections(names), threads, ahead=threads)
    for section in with_progress(searched, None, "summarize", progress, "chunk"):
        for found in section:
            totals.add(found)
    points.finish()
    return totals


def _model_of(lazy: Any) -> pd.DataFrame:
    from dask.dataframe.utils import make_meta

    return make_meta(lazy)


def _on_workers(
    lazy: Any, reading: Reading, matcher: Matcher, agg: dict[str, list[str]], polygons: int
) -> Totals:
    """Only the columns that are needed are read, and only totals travel."""
    from dask import delayed

    needed = {*agg, *FramePoints(_model_of(lazy), reading).placing}
    partitions = lazy[[name for name in lazy.columns if str(name) in needed]].to_delayed()
    shipped = delayed(matcher, traverse=False)
    level = [delayed(_add_partition)(each, reading, shipped, agg, polygons) for each in partitions]
    while len(level) > 1:
        level = [
            delayed(Totals.merged)(*level[at : at + _FAN_IN])
            for at in range(0, len(level), _FAN_IN)
        ]
    totals: Totals = level[0].compute()
    return totals


def _add_partition(
    frame: pd.DataFrame,
    reading: Reading,
    matcher: Matcher,
    agg: dict[str, list[str]],
    polygons: int,
) -> Totals:
    return _add_up(FramePoints(frame, reading), matcher, agg, polygons)
