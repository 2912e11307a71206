"""The rows of a join, from chunks of points to a file, with no frame of them all."""

from collections.abc import Generator, Hashable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice
from threading import Event

import numpy as np
import pandas as pd
import pyarrow as pa
from geopandas import GeoSeries
from geopandas.array import GeometryArray

from rasterpoly.adapters.points.chunks import Chunk, Points, Revised
from rasterpoly.adapters.results.arrow import from_numbers, in_one_chunk
from rasterpoly.adapters.tables.arrow_columns import to_arrow
from rasterpoly.adapters.tables.csv_types import with_nulls
from rasterpoly.core.geometries import as_geometries, kinds_in
from rasterpoly.core.jit import Array
from rasterpoly.core.names import free_name, refuse_repeats
from rasterpoly.core.progress import with_progress
from rasterpoly.core.threads import in_background, ordered_map, thread_count
from rasterpoly.crossing.pairs import arrange_pairs
from rasterpoly.export.batches import Batch, Features
from rasterpoly.export.output import STANDARD_OUTPUT, Output
from rasterpoly.joins.inputs import Polygons
from rasterpoly.joins.matcher import JoinCounts, Matcher, Matches, Tally
from rasterpoly.joins.rows import RowBuilder, RowSource
from rasterpoly.joins.sjoin_rows import Values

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
    points: Points, polygons: Polygons, matcher: Matcher, how: str, output: Output
) -> JoinCounts:
    """If the first rows prove a poor guide to the types, the file is begun again."""
    threads = thread_count(output.threads)
    if output.path == STANDARD_OUTPUT:  # what is printed cannot be taken back
        points.survey(threads)
    while True:
        try:
            return _RowStream(points, polygons, matcher, how, output).write(threads)
        except Revised:
            points.survey(threads)


def verbatim_columns(points: Points, builder: RowBuilder) -> list[str] | None:
    """See `Features.verbatim`. None if no columns of coordinates can stand in for the geometry."""
    if builder.polygons_lead or points.has_own_geometry:
        return None
    return list(map(str, builder.point_names)) if points.is_text else []


class _RowStream:
    def __init__(
        self, points: Points, polygons: Polygons, matcher: Matcher, how: str, output: Output
    ) -> None:
        self.points, self.matcher, self.how, self.output = points, matcher, how, output
        self.polygons, self.shapes = polygons, as_geometries(polygons.frame)
        self.tally, self.count = Tally(), 0
        self.is_matched = np.zeros(len(self.shapes), bool)
        self.no_points = Chunk(points.schema.empty_table(), np.empty(0), np.empty(0))
        given = RowSource.of(polygons.frame, may_be_missing=False)
        columns = list(map(self._for_writing, given.names, given.columns))
        labels = given.labels if how == "right" else self._for_writing("the index", given.labels)
        self.builder = RowBuilder(
            self._source_of(self.no_points),
            given._replace(columns=columns, labels=labels),
            how,
            matcher.rule.max_distance is not None,
            output.format.longest_name,
        )
        refuse_repeats("the result", list(map(str, self.builder.names)))
        row_bytes = sum(column.nbytes for column in columns) / max(len(self.shapes), 1)
        self.step = max(int(_MOST_ROW_BYTES / (row_bytes + 1)), 1)

    def write(self, threads: int) -> JoinCounts:
        matched = match_in_order(self.points, None, self.matcher, threads, self.output.progress)
        with closing(matched):
            first = list(islice(matched, 1))  # it shows the types of geometry
            kinds = self._kinds()
            batches = self._batches(chain(first, matched), kinds)
            with closing(in_background(batches, Event()) if threads > 1 else batches) as stream:
                rows = self.output.write_stream(self._features(stream, kinds))
        self.output.draw(rows, self.polygons.backdrop)
        return self.tally.counts(self.count)

    def _kinds(self) -> list[str]:
        return sorted(
            kinds_in(self.shapes) if self.how == "right" else self.points.kinds or {"Point"}
        )

    def _features(self, batches: Iterator[Batch], kinds: list[str]) -> Features:
        model = self._batch_without_points(np.zeros(0, np.int64))
        crs = self.polygons.frame.crs if self.how == "right" else self.matcher.crs
        return Features(
            model,
            chain([model], batches),
            crs,
            kinds,
            str(self.builder.geometry_name),
            has_boxes=self.how == "right",
            verbatim=verbatim_columns(self.points, self.builder),
        )

    def _batches(self, matched: Iterator[Matched], kinds: list[str]) -> Generator[Batch]:
        for chunk, (points, polygons, distances, tally) in matched:
            if self.how != "right" and self._kinds() != kinds:
                raise Revised
            if self.how == "left":
                points, polygons = arrange_pairs(points, polygons, len(chunk.xs), True)
            elif self.how == "right":
                self.is_matched[polygons] = True
            for start in range(0, len(points), self.step):
                some = slice(start, start + self.step)
                yield self._batch(chunk, points[some], polygons[some], distances)
            self.tally = self.tally.plus(tally)
        if self.how == "right":
            yield self._batch_without_points(np.flatnonzero(~self.is_matched))

    def _batch_without_points(self, polygons: Array) -> Batch:
        distances = None if self.matcher.rule.max_distance is None else np.empty(0)
        return self._batch(self.no_points, np.full(len(polygons), -1), polygons, distances)

    def _batch(
        self, chunk: Chunk, points: Array, polygons: Array, distances: Array | None
    ) -> Batch:
        self.count += len(points)
        lengths = None if distances is None else from_numbers(distances, ~np.isnan(distances))
        taken = self.builder.columns(self._source_of(chunk), (points, polygons), lengths)
        columns = {
            str(name): GeoSeries(column) if isinstance(column, GeometryArray) else column
            for name, column in zip(self.builder.names, taken, strict=True)
        }
        is_right = self.how == "right"
        return Batch(columns, self.shapes[polygons] if is_right else chunk.geometry_of(points))

    def _source_of(self, chunk: Chunk) -> RowSource:
        names, columns = chunk.columns.column_names, chunk.columns.columns
        drops_empty_text = self.points.is_text and not self.output.format.holds_empty_text
        for place, name in enumerate(names):
            if name in self.points.other_geometries:
                columns[place] = self.points.decoded(name, columns[place])
            elif drops_empty_text and columns[place].type == pa.string():
                columns[place] = with_nulls(in_one_chunk(columns[place]))  # a blank cell is missing
        labels = from_numbers(np.arange(self.tally.points, self.tally.points + len(chunk.xs)))
        return RowSource(names, columns, labels, free_name("geometry", names))

    def _for_writing(self, name: Hashable, values: Values) -> Values | pa.Array:
        """Converting the polygons' columns once is quicker than converting every batch."""
        may_be_nested = values.dtype == object and self.output.format.is_geojson
        if may_be_nested or isinstance(values, GeometryArray):
            return values
        return to_arrow(str(name), pd.Series(values, dtype=values.dtype, copy=False))
