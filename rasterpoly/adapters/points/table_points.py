"""Points from a table: a vector file, Parquet, or Arrow in memory."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from rasterpoly.adapters.points.chunks import Chunk, Points, Reading
from rasterpoly.adapters.points.columns import Coordinates, coordinate_names
from rasterpoly.adapters.points.geoarrow import points_in
from rasterpoly.adapters.tables.table import Piece, Table
from rasterpoly.core.geometries import kinds_in

_ASSUMED_ROWS = 2**21  # a guess, by which to size the index


class TablePoints(Points):
    def __init__(self, table: Table, reading: Reading) -> None:
        self.table, self.name = table, table.name
        self.expected_rows = table.rows or _ASSUMED_ROWS
        self.names = [name for name in table.fields if not name.startswith("__index_level_")]
        self.other_geometries, self.kinds = dict(table.geometries), set()
        self.has_own_geometry = bool(table.geometries) and reading.x is None
        if self.has_own_geometry:
            main = next(iter(table.geometries))
            self._placing = [main]
            self.crs = self.other_geometries.pop(main).crs
            self.names.remove(main)
        else:
            names = coordinate_names(self.name, self.names, reading.x, reading.y)
            self.coordinates = Coordinates(self.name, names)
            self._placing, self.crs = list(names), self.coordinates.crs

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
        if chunk.shapes is not None:
            self.kinds |= kinds_in(chunk.shapes)
        elif not np.isnan(chunk.xs).all():
            self.kinds.add("Point")
        return chunk

    def survey(self, threads: int) -> None:
        """The columns' types are stated. Only the types of geometry may have come as news."""
        if self.kinds - {"Point"} and not self.table.is_repeatable:
            raise ValueError(
                f"{self.name} holds {' and '.join(sorted(self.kinds))}, and can be read only once; "
                "pass a table or a file"
            )
