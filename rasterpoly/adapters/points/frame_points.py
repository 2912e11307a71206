"""Points from a pandas or GeoPandas frame, which keeps its index and its dtypes in a result."""

from collections.abc import Iterator, Sequence

import pandas as pd
import pyarrow as pa
import pyproj
from geopandas import GeoDataFrame

from rasterpoly.adapters.points.chunks import Chunk, Points, Reading, points_of
from rasterpoly.adapters.points.columns import Coordinates, coordinate_names, located
from rasterpoly.adapters.tables.arrow_columns import arrow_type, to_arrow
from rasterpoly.adapters.tables.columns import named_columns
from rasterpoly.adapters.tables.table import CHUNK_ROWS
from rasterpoly.core.geometries import as_geometries, point_coordinates
from rasterpoly.core.names import free_name


class FramePoints(Points):
    def __init__(self, frame: pd.DataFrame, reading: Reading) -> None:
        self.frame, self.name, self.expected_rows = frame, "the frame of points", len(frame)
        self.kinds, self.other_geometries = set(), {}
        self.has_own_geometry = getattr(frame, "active_geometry_name", None) is not None
        self.columns = named_columns(frame)
        self.names = list(self.columns)
        if self.has_own_geometry and reading.x is None:
            self.crs = frame.crs
            self.placing = [str(frame.active_geometry_name)]
        else:
            names = coordinate_names(self.name, list(self.columns), reading.x, reading.y)
            self.coordinates, self.placing = Coordinates(self.name, names), list(names)
            self.crs = self.coordinates.crs
        self._types: dict[str, pa.DataType] = {}

    @property
    def schema(self) -> pa.Schema:
        return pa.schema((name, self._type_of(name)) for name in self.columns)

    def sections(self, names: Sequence[str] | None) -> Iterator[list[range]]:
        rows = range(len(self.frame))
        return ([rows[start : start + CHUNK_ROWS]] for start in rows[::CHUNK_ROWS])

    def open(self, piece: range, names: Sequence[str] | None) -> Chunk:
        def cells(name: str) -> pa.Array:
            return to_arrow(
                name, self.columns[name].iloc[piece.start : piece.stop], self._type_of(name)
            )

        names = list(self.columns if names is None else names)
        table = pa.table(list(map(cells, names)), names)
        if self.coordinates is not None:
            return Chunk(
                table, *self.coordinates.read(list(map(cells, self.coordinates.names)), piece)
            )
        found = point_coordinates(as_geometries(self.frame)[piece.start : piece.stop], threads=1)
        if found is None:
            kinds = ", ".join(self.frame.geom_type.dropna().unique())
            raise ValueError(f"{self.name} holds {kinds}; expected only points")
        return Chunk(table, *located(*found))

    def frame_of(self, chunks: list[Chunk], crs: pyproj.CRS | None) -> GeoDataFrame:
        """The chunks need no columns."""
        if self.has_own_geometry:
            return (
                self.frame.set_crs(crs)
                if self.coordinates is None and self.crs is None
                else self.frame
            )
        name = free_name("geometry", self.frame.columns)
        return GeoDataFrame(self.frame.assign(**{name: points_of(chunks, crs)}), geometry=name)

    def _type_of(self, name: str) -> pa.DataType:
        if name not in self._types:
            self._types[name] = arrow_type(name, self.columns[name])
        return self._types[name]
