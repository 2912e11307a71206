"""Points from a CSV file, as people save them."""

import logging
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from rasterpoly.adapters.points.chunks import Chunk, Points, Reading, Revised
from rasterpoly.adapters.points.columns import Coordinates, Numbers
from rasterpoly.adapters.points.csv_head import read_layout
from rasterpoly.adapters.tables import csv_types
from rasterpoly.adapters.tables.csv_rows import Block, is_filled, read_blocks, rows_in
from rasterpoly.core.names import refuse_repeats
from rasterpoly.core.threads import ordered_map

_log = logging.getLogger(__name__)
_BYTES_PER_ROW = 40  # a guess, by which to size the index


class CsvPoints(Points):
    """The types are guessed from the first rows, so that most files are read only once."""

    coordinates: Coordinates
    is_text = True

    def __init__(self, path: Path, reading: Reading) -> None:
        self.name = str(path)
        self.digits = reading.digits
        self.kinds = set()
        self.other_geometries = {}
        self.layout, names, units, titles = read_layout(
            path, reading.x, reading.y, reading.encoding
        )
        if titles:
            _log.warning("%s: skipped %d line(s) above the header", path, titles)
        if any(units):
            _log.warning("%s: skipped the row of units below the header", path)
        self.coordinates = Coordinates(self.name, names, units)
        self.crs = self.coordinates.crs
        self.expected_rows = path.stat().st_size // _BYTES_PER_ROW
        header = self.layout.header
        self.names = [name or f"column_{place}" for place, name in enumerate(header, 1)]
        refuse_repeats(self.name, self.names)
        self._forms, self._lock = dict.fromkeys(self.names, 0), threading.Lock()
        self._unnamed = {name for name, given in zip(self.names, header, strict=True) if not given}
        self._schema: pa.Schema | None = None
        self._summed: dict[str, Numbers] = {}

    @property
    def schema(self) -> pa.Schema:
        if self._schema is None:
            for (block,) in self.sections(None):
                self._examine(self._cells_in(block)[0])
                break
            self._schema = self._schema_so_far()
        return self._schema

    def survey(self, threads: int) -> None:
        def examine(section: list[Block]) -> None:
            self._examine(self._cells_in(section[0])[0])

        deque(ordered_map(examine, self.sections(None), threads, ahead=threads), maxlen=0)
        self._schema = self._schema_so_far()

    def sections(self, names: Sequence[str] | None) -> Iterator[list[Block]]:
        return ([block] for block in read_blocks(self.layout))

    def open(self, piece: Block, names: Sequence[str] | None) -> Chunk:
        cells, row_numbers = self._cells_in(piece)
        if names is None:
            typed, schema = self._examine(cells), self.schema
            if self._schema_so_far() != schema:
                raise Revised
            cells |= {
                field.name: typed[field.name].cast(field.type, safe=False)
                for field in schema
                if field.type != pa.string()
            }
        xs, ys = self.coordinates.read(
            [cells[name] for name in self.coordinates.names], row_numbers
        )
        if names is not None:
            readers = {
                name: self._summed.setdefault(name, Numbers(self.name, name)) for name in names
            }
            numbers = [readers[name].read_exactly(cells[name], row_numbers) for name in names]
            return Chunk(pa.table(numbers, list(names)), xs, ys)
        columns = [cells[name] for name in schema.names]
        return Chunk(pa.Table.from_arrays(columns, schema=schema), xs, ys)

    def finish(self) -> None:
        super().finish()
        for column in self._summed.values():
            column.finish()

    def _cells_in(self, block: Block) -> tuple[dict[str, pa.Array], Sequence[int]]:
        columns, row_numbers = rows_in(block, self.layout)
        return dict(zip(self.names, columns, strict=True)), row_numbers

    def _examine(self, cells: dict[str, pa.Array]) -> dict[str, pa.Array]:
        """Note the cells' forms, and return the numbers of the columns that have only numbers."""
        typed = {}
        for name, column in cells.items():
            forms = csv_types.TEXT
            if name in self._unnamed and not pc.any(is_filled(column)).as_py():
                forms, typed[name] = 0, pa.nulls(len(column))
            elif self.digits and not self._forms[name] & csv_types.TEXT:
                forms, typed[name] = csv_types.examine(column)
            with self._lock:
                self._forms[name] |= forms
        return typed

    def _schema_so_far(self) -> pa.Schema:
        """A column with no name is dropped if it is empty too."""
        return pa.schema(
            (name, csv_types.type_for(forms, self.digits))
            for name, forms in list(self._forms.items())
            if forms or name not in self._unnamed
        )
