"""The rows of a CSV file as Arrow columns of text, with a check that quotes swallow none.

The file is cut into blocks of whole rows. Arrow parses those that are regular, on any thread.
Python's parser takes the rest: it says which lines make a row, and lets rows differ in length.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from rasterpoly.adapters.results.arrow import in_one_chunk
from rasterpoly.adapters.tables.csv_parser import CsvLayout, opened, parse_rows
from rasterpoly.core.jit import Array, kernel

_BATCH_CHARACTERS = 1 << 21
_TEXT = pa.string()
_QUOTE, _LINE_FEED, _RETURN = b'"\n\r'


class Block(NamedTuple):
    rows: bytes | pa.ListArray  # UTF-8 with a row to each line, or cells
    size: int
    first_line: int
    first_row: int  # as a spreadsheet shows it


def read_blocks(layout: CsvLayout) -> Iterator[Block]:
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


def rows_in(block: Block, layout: CsvLayout) -> tuple[list[pa.Array], Sequence[int]]:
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


def _parse_regular(data: bytes, layout: CsvLayout) -> list[pa.Array]:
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
    lines: list[str], file: Iterable[str], first_line: int, layout: CsvLayout
) -> pa.ListArray:
    cells: list[str] = []  # flat, since a list for each row would keep the collector busy
    offsets = [0]
    for _, row in parse_rows(lines, file, first_line, layout):
        cells += row
        offsets.append(len(cells))
    return pa.ListArray.from_arrays(np.array(offsets, np.int32), pa.array(cells, _TEXT))


def _as_columns(rows: pa.ListArray, first_row: int, layout: CsvLayout) -> list[pa.Array]:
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
