"""What all sources of points have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyproj
import shapely
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray

from rasterpoly.adapters.points.columns import Coordinates
from rasterpoly.adapters.tables.arrow_columns import to_pandas
from rasterpoly.adapters.tables.geometry_columns import GeometryColumn
from rasterpoly.core.flat import MISSING, POINT, Flat, offsets_of
from rasterpoly.core.jit import Array
from rasterpoly.core.names import free_name


@dataclass(frozen=True)
class Reading:
    """See `rasterpoly.join` for the meanings."""

    x: str | None = None
    y: str | None = None
    encoding: str = "utf-8"
    points_layer: str | None = None
    digits: float = math.inf  # a column of a CSV file stays text if its numbers have more

    def __post_init__(self) -> None:
        if (self.x is None) != (self.y is None):
            raise ValueError("x= and y= go together; name both columns or neither")


class Chunk(NamedTuple):
    columns: pa.Table
    xs: Array  # NaN where a row has no coordinates
    ys: Array
    shapes: Array | None = None  # Shapely's, only where x and y do not say it all

    def geometry_of(self, rows: Array) -> Flat | Array:
        if self.shapes is not None:
            return self.shapes[rows]
        coords = np.column_stack([self.xs[rows], self.ys[rows]])
        is_located = ~np.isnan(coords[:, 0])
        if is_located.all():
            each = np.arange(len(rows) + 1)
            return Flat(np.full(len(rows), POINT, np.int32), each, each, each, coords)
        each, kinds = np.arange(is_located.sum() + 1), np.where(is_located, POINT, MISSING)
        return Flat(kinds.astype(np.int32), offsets_of(is_located), each, each, coords[is_located])


class Revised(Exception):
    """A chunk shows that the first did not tell all types. Call `survey`, and start again."""


class Points(ABC):
    """Rows come in *sections* of bounded size, which threads may go through side by side.

    A section holds raw pieces, which `open` makes into chunks, on any thread.
    """

    name: str
    crs: pyproj.CRS | None = None
    names: list[str]  # of the columns
    expected_rows: int
    has_own_geometry: bool = False  # or it has columns of coordinates
    coordinates: Coordinates | None = None
    kinds: set[str]  # the types of geometry that have been seen so far
    other_geometries: dict[str, GeometryColumn]
    is_text: bool = False  # its columns came as the cells of a CSV file

    @property
    @abstractmethod
    def schema(self) -> pa.Schema:
        """The types of the columns, without the geometry."""

    @abstractmethod
    def sections(self, names: Sequence[str] | None) -> Iterable[Iterable[Any]]:
        """`names` are the columns that are wanted as they are stored; None is all, with types."""

    @abstractmethod
    def open(self, piece: Any, names: Sequence[str] | None) -> Chunk: ...

    def finish(self) -> None:
        """After the last chunk: refuse what only the whole shows to be wrong."""
        if self.coordinates is not None:
            self.coordinates.finish()

    def survey(self, threads: int) -> None:  # noqa: B027
        """Settle the types, so that `Revised` is not raised again."""

    def frame_of(self, chunks: list[Chunk], crs: pyproj.CRS | None) -> GeoDataFrame:
        """All the rows, in the chunks of `sections(None)`."""
        table = pa.concat_tables([each.columns for each in chunks] or [self.schema.empty_table()])
        frame = to_pandas(table) if table.num_columns else pd.DataFrame()
        for name in self.other_geometries:
            frame[name] = self.decoded(name, table[name])
        name = free_name("geometry", frame.columns)
        return GeoDataFrame(frame.assign(**{name: points_of(chunks, crs)}), geometry=name)

    def decoded(self, name: str, column: pa.ChunkedArray) -> GeometryArray:
        return self.other_geometries[name].decoded(column, self.name)


def points_of(chunks: list[Chunk], crs: pyproj.CRS | None) -> GeometryArray:
    geometries = [np.empty(0, object)]
    for _, xs, ys, shapes in chunks:
        if shapes is None:
            shapes, is_located = np.full(len(xs), None), ~np.isnan(xs)
            shapes[is_located] = shapely.points(xs[is_located], ys[is_located])
        geometries.append(shapes)
    return GeometryArray(np.concatenate(geometries), crs)
