"""The rows of a CSV file as Arrow columns of text, with a check that quotes swallow none.

The file is cut into blocks of whole rows. Arrow parses those that are regular, on any thread.
Python's parser takes the rest: it says which lines make a row, and lets rows differ in length.
"""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from rasterpoly.adapters.results.arrow import in_one_chunk
from rasterpoly.adapters.tables import csv_parser
from rasterpoly.core.jit import Array, kernel

_BATCH_CHARACTERS = 1 << 21
_TEXT = pa.string()
_QUOTE, _LINE_FEED, _RETURN = b'"\n\r'


@dataclass(frozen=True)
class Layout:
    path: Path
    encoding: str
    separator: str
    header: list[str]
    lines_above: int  # the first line of data
    rows_above: int  # fewer, if a quoted title or name holds a line break
    is_row: Callable[[list[str]], bool]  # whether some cells could be a whole row of this table


class Block(NamedTuple):
    rows: bytes | pa.ListArray  # UTF-8 with a row to each line, or cells
    size: int
    first_line: int
    first_row: int  # as a spreadsheet shows it


@contextmanager
def opened(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield file
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text; name its encoding, such as "
            'encoding="cp1252" or "utf-16"'
        ) from error


def read_blocks(layout: Layout) -> Iterator[Block]:
    with opened(layout.path, layout.encoding) as file:
        for _ in range(layout.lines_above):
            file.readline()
        line, row = layout.lines_above + 1, layout.rows_above + 1
        while text := file.read(_BATCH_CHARACTERS) + file.readline():
            data = text.encode()
            characters = np.frombuffer(data, np.uint8)
            if '"' in text and _ends_a_line_in_quotes(characters, ord(layout.separator)):
                lines = _lines_of(text)
                rows = _parse_lines(lines, file, line, layout)
                block, line = Block(rows, len(rows), line, row), line + len(lines)
            else:
                count = _count_lines(characters)
                block, line = Block(data, count, line, row), line + count
            yield block
            row += block.size


def rows_in(block: Block, layout: Layout) -> tuple[list[pa.Array], Sequence[int]]:
    """The rows that are not empty, as a column for each of the header's; and their numbers."""
    rows = block.rows
    if isinstance(rows, bytes):
        with suppress(pa.ArrowInvalid):  # its rows differ in length
            columns = _parse_regular(rows, layout)
            if len(columns[0]) == block.size:
                return _without_empty_rows(columns, block.first_row)
        rows = _parse_lines(_lines_of(rows.decode()), (), block.first_line, layout)
    return _without_empty_rows(_as_columns(rows, block.first_row, layout), block.first_row)


def _lines_of(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


@kernel
def _count_lines(text: Array) -> int:
    """The last byte ends one, whatever it is."""
    count = 1
    for at in range(len(text) - 1):
        this, following = text[at], text[at + 1]
        count += (this == _LINE_FEED) | ((this == _RETURN) & (following != _LINE_FEED))
    return count


@kernel
def _ends_a_line_in_quotes(text: Array, separator: int) -> bool:
    """A quote opens at the start of a cell, or straight after another has closed."""
    is_open, may_open = False, True
    for character in text:
        ends_line = (character == _LINE_FEED) | (character == _RETURN)
        if is_open and ends_line:
            return True
        if character == _QUOTE:
            is_open, may_open = may_open and not is_open, is_open
        else:
            may_open = ends_line | (character == separator)
    return is_open


def _parse_regular(data: bytes, layout: Layout) -> list[pa.Array]:
    names = list(map(str, range(len(layout.header))))
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False),
        csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, _TEXT)),
    )
    return list(map(in_one_chunk, table.columns))


def _without_empty_rows(columns: list[pa.Array], first_row: int) -> tuple[list[pa.Array], Any]:
    has_any = is_filled(columns[0])
    for column in columns[1:]:
        if has_any.false_count == 0:
            return columns, range(first_row, first_row + len(has_any))
        has_any = pc.or_(has_any, is_filled(column))
    return [column.filter(has_any) for column in columns], first_row + np.flatnonzero(has_any)


def _parse_lines(
    lines: list[str], file: Iterable[str], first_line: int, layout: Layout
) -> pa.ListArray:
    """Add to the lines from the file, if they end inside quotes."""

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
            if stop - start > 1 or (len(row) < width and '"' in lines[start]):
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


def _as_columns(rows: pa.ListArray, first_row: int, layout: Layout) -> list[pa.Array]:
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
    return [
        cells.take(np.where(starts + position < stops, starts + position, len(cells) - 1))
        for position in range(width)
    ]


def is_filled(cells: pa.Array) -> pa.BooleanArray:
    return pc.and_not(pc.not_equal(cells, pa.scalar("", _TEXT)), pc.utf8_is_space(cells))
