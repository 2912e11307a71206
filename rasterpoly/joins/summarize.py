"""Counting and summing points by polygon."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack, cast, overload

import pandas as pd
from geopandas import GeoDataFrame

from rasterpoly.adapters.points.chunks import Points, Reading
from rasterpoly.adapters.points.columns import named_alike
from rasterpoly.adapters.points.frame_points import FramePoints
from rasterpoly.adapters.points.reader import PointSource, open_points
from rasterpoly.core.names import refuse_taken
from rasterpoly.core.options import Options, PathLike
from rasterpoly.core.progress import with_progress
from rasterpoly.core.signatures import options_for, public
from rasterpoly.core.threads import ordered_map, thread_count
from rasterpoly.export.output import Output
from rasterpoly.joins.inputs import JoinOptions, PolygonsOrRaster, polygons_for
from rasterpoly.joins.matcher import JoinCounts, Matcher, Rule
from rasterpoly.joins.totals import Found, Totals, checked_agg, found_in

_FAN_IN = 8  # partitions' totals to a merge
_ROWS_PER_PARTITION = 10**6  # a guess, by which to size the index


Aggregations = Mapping[str, str | Iterable[str]]


@overload
def summarize(
    points: PointSource,
    polygons: PolygonsOrRaster,
    agg: Aggregations | None = None,
    *,
    path: None = None,
    layer: str | None = ...,
    **options: Unpack[JoinOptions],
) -> GeoDataFrame: ...
@overload
def summarize(
    points: PointSource,
    polygons: PolygonsOrRaster,
    agg: Aggregations | None = None,
    *,
    path: PathLike,
    layer: str | None = ...,
    **options: Unpack[JoinOptions],
) -> JoinCounts: ...
@public(Options, Output, Rule, Reading)
def summarize(
    points: PointSource,
    polygons: PolygonsOrRaster,
    agg: Aggregations | None = None,
    *,
    path: PathLike | None = None,
    layer: str | None = None,
    **options: Unpack[JoinOptions],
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
    layer, **options
        Those of `join`. A point on a shared border counts for both polygons, unless `one` is set.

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
    rule, agg = Rule(**options_for(Rule, options)), checked_agg(agg)
    output = Output.of(path, options, [points, polygons])
    reading, is_lazy = Reading(**options_for(Reading, options)), hasattr(type(points), "to_delayed")
    sites = open_points(_model_of(points) if is_lazy else points, reading)
    stored = {name: _column_called(name, sites) for name in agg}
    titles = {f"{name}_{each}": (stored[name], each) for name in agg for each in agg[name]}
    columns = list(dict.fromkeys(stored.values()))
    agg = {name: [each for own, each in titles.values() if own == name] for name in columns}
    crs, zones = options.pop("crs", None), polygons_for(polygons, layer, options)
    refuse_taken(["points", *titles], zones.frame.columns)
    if is_lazy:
        sites.expected_rows = cast(Any, points).npartitions * _ROWS_PER_PARTITION
    matcher = Matcher(zones.frame, rule, sites, crs)
    if is_lazy:
        totals = _on_workers(points, reading, matcher, agg, len(zones.frame))
    else:
        totals = _add_up(
            sites, matcher, agg, len(zones.frame), thread_count(output.threads), output.progress
        )
    matcher.finish(totals.tally)
    results = {title: totals.result(*wanted) for title, wanted in titles.items()}
    rows = zones.frame.assign(points=totals.points, **results)
    output.write_frame(rows, zones.backdrop)
    return rows if path is None else totals.tally.counts(len(rows))


def _column_called(name: str, points: Points) -> str:
    """Find a column in any letter case, unless that leaves a choice."""
    alike = named_alike(points.names, name)
    if len(alike) != 1:
        raise ValueError(f"{points.name} has no column {name!r}; it has {', '.join(points.names)}")
    return alike[0]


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
