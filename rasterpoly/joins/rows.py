"""The one builder of a join's rows, for a frame and for a stream of batches alike.

The side that *leads* gives the geometry and the index, and the other's index becomes a column::

    how="inner" or "left"   the points' columns, index_right, the polygons' columns, distance
    how="right"             index_left, the points' columns, the polygons' columns, distance
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from geopandas import GeoDataFrame

from rasterpoly.adapters.results.arrow import from_numbers
from rasterpoly.core.jit import Array
from rasterpoly.core.names import free_name
from rasterpoly.core.threads import ordered_map
from rasterpoly.joins.sjoin_rows import Values, take, values_of


class RowSource(NamedTuple):
    """The points or the polygons. Columns are arrays of NumPy, pandas or Arrow."""

    names: Sequence[Hashable]  # without the geometry's
    columns: Sequence[Values | pa.Array | pa.ChunkedArray]
    labels: Values | pa.Array  # of the rows
    geometry_name: Hashable

    @classmethod
    def of(cls, frame: GeoDataFrame, may_be_missing: bool) -> "RowSource":
        """A named index becomes columns. Integers and booleans stay so where some go missing."""
        if frame.index.names != [None]:
            levels = [name and free_name(name, frame.columns) for name in frame.index.names]
            frame = frame.rename_axis(levels).reset_index()
        named = [pair for pair in frame.items() if pair[0] != frame.active_geometry_name]
        columns = [
            values_of(
                each.convert_dtypes() if may_be_missing and each.dtype.kind in "biu" else each
            )
            for _, each in named
        ]
        labels = pd.Series(frame.index).convert_dtypes().array
        return cls([name for name, _ in named], columns, labels, frame.active_geometry_name)


class RowBuilder:
    def __init__(
        self,
        points: RowSource,
        polygons: RowSource,
        how: str,
        has_distance: bool,
        longest_name: int | None,
    ) -> None:
        """Only the names of `points` are used here. No name is refused, and none stands twice."""
        self.polygons, self.polygons_lead = polygons, how == "right"
        self.geometry_name = (polygons if self.polygons_lead else points).geometry_name
        taken = {*points.names, *polygons.names, self.geometry_name}

        def fresh(name: str) -> str:
            taken.add(name := free_name(name, taken))
            return name

        def marked(own: RowSource, other: RowSource, suffix: str) -> list[Hashable]:
            clashes = {*other.names, self.geometry_name}
            return [fresh(f"{name}_{suffix}") if name in clashes else name for name in own.names]

        self.point_names = marked(points, polygons, "left")
        label = fresh(("index_left" if self.polygons_lead else "index_right")[:longest_name])
        self.names = (
            [label, *self.point_names] if self.polygons_lead else [*self.point_names, label]
        )
        self.names += marked(polygons, points, "right")
        if has_distance:
            self.names.append(fresh("distance"))

    def columns(
        self, points: RowSource, pairs: Sequence[Array], distances: Array | None, threads: int = 1
    ) -> list[Values | pa.Array]:
        """The rows for pairs of a point's position and a polygon's. A −1 gives missing values."""
        own, theirs = list(points.columns), list(self.polygons.columns)
        if self.polygons_lead:
            own.insert(0, points.labels)
        else:
            theirs.insert(0, self.polygons.labels)
        point_rows, polygon_rows = map(_Rows, pairs)
        work = [(point_rows, each) for each in own] + [(polygon_rows, each) for each in theirs]
        if distances is not None:
            work.append((point_rows, distances))
        return list(ordered_map(lambda each: each[0].of(each[1]), work, threads))


class _Rows:
    """Positions, as each kind of column takes them."""

    def __init__(self, positions: Array) -> None:
        self.positions, self.has_gaps = positions, bool(positions.min(initial=0) < 0)
        self.in_arrow = from_numbers(positions, positions >= 0 if self.has_gaps else None)
        self.are_in_turn = np.array_equal(positions, np.arange(len(positions)))

    def of(self, column: Values | pa.Array | pa.ChunkedArray) -> Values | pa.Array:
        if not isinstance(column, pa.Array | pa.ChunkedArray):
            return take(column, self.positions, self.has_gaps)
        is_whole = self.are_in_turn and len(column) == len(self.positions)
        return column if is_whole else column.take(self.in_arrow)
