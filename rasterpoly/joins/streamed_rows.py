"""The rows of a join, from chunks of points to a file, with no frame of them all."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice
from threading import Event

import numpy as np
import pyarrow as pa
from geopandas import GeoDataFrame

from rasterpoly.adapters.points.chunks import Chunk, Points, Revised
from rasterpoly.adapters.results.arrow import from_numbers
from rasterpoly.adapters.tables.arrow_columns import to_arrow
from rasterpoly.adapters.tables.columns import Column, holds_geometries
from rasterpoly.core.geometries import as_geometries
from rasterpoly.core.jit import Array
from rasterpoly.core.names import free_name
from rasterpoly.core.progress import with_progress
from rasterpoly.core.threads import in_background, ordered_map, thread_count
from rasterpoly.crossing.pairs import arrange_pairs
from rasterpoly.export.batches import Batch, Features
from rasterpoly.export.files import STANDARD_OUTPUT, Output
from rasterpoly.joins.join_rows import joined_rows
from rasterpoly.joins.matcher import JoinCounts, Matcher, Matches, Tally

Matched = tuple[Chunk, Matches]
_MOST_ROW_BYTES = 2**24  # of the polygons' columns, in one batch


def match_in_order(
    points: Points, names: list[str] | None, matcher: Matcher, threads: int, progress: bool
) -> Generator[Matched]:
    """One thread reads, and the others parse, reproject and match. The whole is checked last."""
    match = partial(matcher.match_piece, points, names)
    tally, pieces = Tally(), chain.from_iterable(points.sections(names))
    for each in with_progress(
        ordered_map(match, pieces, threads, ahead=threads), None, "join", progress, "chunk"
    ):
        tally = tally.plus(each[1].tally)
        yield each
    points.finish()
    matcher.finish(tally)


def write_rows(
    points: Points,
    polygons: GeoDataFrame,
    matcher: Matcher,
    how: str,
    output: Output,
    progress: bool,
) -> JoinCounts:
    """If the first rows prove a poor guide to the types, the file is begun again."""
    threads = thread_count(output.threads)
    if output.path == STANDARD_OUTPUT:  # what is printed cannot be taken back
        points.survey(threads)
    while True:
        try:
            return _Rows(points, polygons, matcher, how, output).write(threads, progress)
        except Revised:
            points.survey(threads)


class _Rows:
    def __init__(
        self, points: Points, polygons: GeoDataFrame, matcher: Matcher, how: str, output: Output
    ) -> None:
        self.points, self.matcher, self.how, self.output = points, matcher, how, output
        self.schema, self.polygons = points.schema, polygons
        self.tally, self.count = Tally(), 0
        self.is_matched = np.zeros(len(polygons), bool)
        # Joining one blank point to every polygon gives the names, and the polygons' side whole.
        own = free_name("geometry", self.schema.names)
        blank = GeoDataFrame({**dict.fromkeys(self.schema.names, 0), own: [None]}, geometry=own)
        pairs = np.stack([np.zeros(len(polygons), np.int64), np.arange(len(polygons))])
        side = "right" if how == "right" else "inner"
        model = joined_rows(blank, polygons, pairs, side, output.suffix == ".shp", 1)
        self.geometry_name = str(model.active_geometry_name)
        columns = [
            (str(name), column) for name, column in model.items() if name != self.geometry_name
        ]
        self.names = [name for name, _ in columns]
        self.right = [
            column if holds_geometries(column) else to_arrow(name, column)
            for name, column in columns[len(self.schema) + (how == "right") :]
        ]
        if matcher.rule.max_distance is not None:
            self.names.append(free_name("distance", self.names))
        row_bytes = sum(column.nbytes for column in self.right) / max(len(polygons), 1)
        self.step = max(int(_MOST_ROW_BYTES / (row_bytes + 1)), 1)

    def write(self, threads: int, progress: bool) -> JoinCounts:
        with closing(match_in_order(self.points, None, self.matcher, threads, progress)) as matched:
            first = list(islice(matched, 1))  # it shows whether the points have heights
            has_z = set(self.points.has_z)
            batches = self._batches(chain(first, matched), has_z)
            with closing(in_background(batches, Event()) if threads > 1 else batches) as stream:
                self.output.write(
                    self._features(stream, has_z),
                    self.points.kept_in_csv(self.names[: len(self.schema)], self.how),
                )
        return self.tally.counts(self.count)

    def _features(self, batches: Iterator[Batch], has_z: set[bool]) -> Features:
        model = self._batch_without_points(np.zeros(0, np.int64))
        crs = self.matcher.crs
        kinds = ["Point"]
        if self.how == "right":
            whole = Batch({}, as_geometries(self.polygons))
            crs, kinds = self.polygons.crs, Features(whole, [], None).geometry_kinds()
        elif has_z:
            kinds = sorted("Point Z" if each else "Point" for each in has_z)
        return Features(
            model,
            chain([model], batches),
            crs,
            kinds,
            self.geometry_name,
            has_boxes=self.how == "right",
        )

    def _batches(self, matched: Iterator[Matched], has_z: set[bool]) -> Generator[Batch]:
        for chunk, (points, polygons, distances, tally) in matched:
            if (self.points.has_z or {False}) != (has_z or {False}) and self.how != "right":
                raise Revised
            if self.how == "left":
                points, polygons = arrange_pairs(points, polygons, len(chunk.xs), True)
            elif self.how == "right":
                self.is_matched[polygons] = True
            for start in range(0, len(points), self.step):
                own = points[start : start + self.step]
                found = None if distances is None else distances[own]
                yield self._batch(chunk, own, polygons[start : start + self.step], found)
            self.tally = self.tally.plus(tally)
        if self.how == "right":
            yield self._batch_without_points(np.flatnonzero(~self.is_matched))

    def _batch_without_points(self, polygons: Array) -> Batch:
        nothing = Chunk(self.schema.empty_table(), np.empty(0), np.empty(0))
        distances = (
            None if self.matcher.rule.max_distance is None else np.full(len(polygons), np.nan)
        )
        return self._batch(nothing, np.full(len(polygons), -1), polygons, distances)

    def _batch(
        self, chunk: Chunk, points: Array, polygons: Array, distances: Array | None
    ) -> Batch:
        """A position of −1 gives missing values."""
        self.count += len(points)
        is_whole = len(points) == len(chunk.xs) and np.array_equal(points, np.arange(len(points)))
        table = chunk.columns if is_whole else chunk.columns.take(_positions(points))
        columns: list[Column] = [
            self.points.series_of(name, table[name])
            if name in self.points.other_geometries
            else table[name]
            for name in self.schema.names
        ]
        if self.how == "right":
            columns.insert(0, from_numbers(points + self.tally.points, points >= 0))
        positions = _positions(polygons)
        for column in self.right:
            is_arrow = isinstance(column, pa.Array)
            columns.append(
                column.take(positions)
                if is_arrow
                else column.reset_index(drop=True).reindex(polygons)
            )
        if distances is not None:
            columns.append(from_numbers(distances, ~np.isnan(distances)))
        geometry = (
            as_geometries(self.polygons)[polygons]
            if self.how == "right"
            else chunk.geometry_of(points)
        )
        return Batch(dict(zip(self.names, columns, strict=True)), geometry)


def _positions(rows: Array) -> pa.Array:
    return from_numbers(rows, rows >= 0)
