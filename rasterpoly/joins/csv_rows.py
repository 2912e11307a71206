"""The rows of a CSV file as Arrow batches of text, with a check that quotes swallow none."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rasterpoly.jit import Array
from rasterpoly.joins import csv_parser

_BATCH_CHARACTERS = 1 << 20
_TEXT = pa.large_string()


@dataclass(frozen=True)
class Layout:
    path: Path
    separator: str
    header: list[str]
    lines_above: int  # the first line of data
    rows_above: int  # fewer, if a quoted title or name holds a line break
    is_row: Callable[[list[str]], bool]  # whether some cells could be a whole row of this table


def read_batches(file: TextIO, layout: Layout) -> Iterator[tuple[pa.Table, Array]]:
    """The rows that are not empty, a column for each of the header's, and their row numbers.

    `file` is at its start, and was opened with `newline=""`. All work is on the caller's thread.
    """
    for _ in range(layout.lines_above):
        file.readline()
    first_line, first_row = layout.lines_above + 1, layout.rows_above + 1
    while True:
        lines = file.readlines(_BATCH_CHARACTERS)
        if '"' in "".join(lines):
            rows = _quoted_rows(lines, file, first_line, layout)
        else:
            rows = pc.split_pattern(
                pc.ascii_rtrim(pa.array(lines, _TEXT), "\r\n"), layout.separator
            )
        yield _as_columns(rows, first_row, layout)  # the last is empty, so there is always one
        if not lines:
            return
        first_line, first_row = first_line + len(lines), first_row + len(rows)


def _quoted_rows(lines: list[str], file: TextIO, first_line: int, layout: Layout) -> pa.ListArray:
    """Parse the lines, adding to them from the file if they end inside quotes."""

    def further_lines() -> Iterator[str]:
        for line in file:
            lines.append(line)
            yield line

    reader = csv_parser.reader(chain(lines, further_lines()), delimiter=layout.separator)
    cells: list[str] = []  # flat, since a list for each row would keep the collector busy
    offsets = [0]
    start, count, width = 0, len(lines), len(layout.header)
    try:
        for row in reader:
            stop = reader.line_num
            if stop - start > 1 or len(row) < width:
                _check_quotes(lines[start:stop], len(row) < width, layout)
            cells += row
            offsets.append(len(cells))
            start = stop
            if stop >= count:
                break
    except csv_parser.Error as error:
        raise ValueError(
            f'{layout.path}, line {first_line + start}: a " opens a cell that runs on into other '
            f"cells or rows ({error}); close it, or remove it if it is a ditto mark"
        ) from error
    return pa.ListArray.from_arrays(np.array(offsets, np.int32), pa.array(cells, _TEXT))


def _check_quotes(lines: list[str], is_short: bool, layout: Layout) -> None:
    """Tell one row with line breaks or missing cells from what a stray quote has run together.

    Two ditto marks are well-formed CSV, a quoted cell that holds all that lies between them.
    """
    separator = layout.separator
    # A space after a closing quote is harmless, but a strict reader would refuse it.
    trimmed = [separator.join(map(str.rstrip, line.split(separator))) for line in lines]
    list(csv_parser.reader(trimmed, delimiter=separator, strict=True))
    whole_rows = sum(
        layout.is_row(line.split(separator))
        or layout.is_row(next(csv_parser.reader([line], delimiter=separator)))
        for line in trimmed
    )
    has_ditto = any('"' in line.split(separator) for line in trimmed)
    if whole_rows > 1 or (whole_rows and is_short and has_ditto):
        raise csv_parser.Error(f"it starts {trimmed[0][:60]!r}")


def _as_columns(rows: pa.ListArray, first_row: int, layout: Layout) -> tuple[pa.Table, Array]:
    """Short rows are padded, and long ones may have only empty cells to spare."""
    offsets, width = rows.offsets.to_numpy(), len(layout.header)
    starts, stops = offsets[:-1], offsets[1:]
    cells = pa.concat_arrays([rows.values, pa.array([""], _TEXT)])
    filled_before = np.concatenate([[0], np.cumsum(is_filled(cells).to_numpy(False))])
    is_long = filled_before[stops] > filled_before[np.minimum(starts + width, stops)]
    if is_long.any():
        row = is_long.argmax()
        raise ValueError(
            f"{layout.path} is not a table: row {first_row + row} has {stops[row] - starts[row]} "
            f"cells, and the header has {width}; name every column, and put quotes round a cell "
            f"that holds {layout.separator!r}"
        )
    kept = np.flatnonzero(filled_before[stops] > filled_before[starts])
    starts, stops, padding = starts[kept], stops[kept], len(cells) - 1
    columns = [
        cells.take(np.where(starts + position < stops, starts + position, padding))
        for position in range(width)
    ]
    return pa.table(columns, names=layout.header), first_row + kept


def is_filled(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.and_not(pc.not_equal(cells, pa.scalar("", _TEXT)), pc.utf8_is_space(cells))
