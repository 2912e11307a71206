"""Points from a table: a vector file, Parquet, or Arrow in memory."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import shapely

from rasterpoly.adapters.points.chunks import Chunk, Points, Reading
from rasterpoly.adapters.points.columns import Coordinates, coordinate_names
from rasterpoly.adapters.points.geoarrow import points_in
from rasterpoly.adapters.tables.table import Piece, Table

_ASSUMED_ROWS = 2**21  # a guess, by which to size the index


class TablePoints(Points):
    def __init__(self, table: Table, reading: Reading) -> None:
        self.table, self.name = table, table.name
        self.expected_rows = table.count_rows() or _ASSUMED_ROWS
        self.names = [name for name in table.fields if not name.startswith("__index_level_")]
        self.other_geometries = dict(table.geometries)
        self.has_own_geometry = bool(table.geometries) and reading.x is None
        if self.has_own_geometry:
            main = next(iter(table.geometries))
            self._placing, self.has_z = [main], set()
            self.crs = self.other_geometries.pop(main).crs
            self.names.remove(main)
        else:
            names = coordinate_names(self.name, self.names, reading.x, reading.y)
            self.coordinates = Coordinates(self.name, names)
            self._placing, self.has_z, self.crs = list(names), {False}, self.coordinates.crs

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(self.table.fields[name] for name in self.names)

    def sections(self, names: Sequence[str] | None) -> Iterable[Iterable[Piece]]:
        wanted = self.names if names is None else names
        return self.table.sections(list(dict.fromkeys([*wanted, *self._placing])))

    def open(self, piece: Piece, names: Sequence[str] | None) -> Chunk:
        wanted = list(self.names if names is None else names)
        columns = pa.table([self.table.column(piece, name) for name in wanted], wanted)
        placing = [self.table.column(piece, name) for name in self._placing]
        if self.coordinates is not None:
            rows = range(piece.first_row, piece.first_row + len(piece.batch))
            return Chunk(columns, *self.coordinates.read(placing, rows))
        chunk = Chunk(columns, *points_in(placing[0], self.name))
        is_located = ~np.isnan(chunk.xs)
        if is_located.any():
            heights = False if chunk.shapes is None else shapely.has_z(chunk.shapes[is_located])
            self.has_z.update(np.unique(heights).tolist())
        return chunk

    def survey(self, threads: int) -> None:
        """The types are stated. Only whether there are heights may have come as news."""
        if self.has_z - {False} and not self.table.is_repeatable:
            raise ValueError(
                f"{self.name} has points with and without heights, and can be read only once; "
                "pass a table or a file"
            )
