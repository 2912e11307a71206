"""The one parser of CSV files, as people save them: the separator, the header, and the rows."""

import _csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import module_from_spec
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TextIO

NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"  # or the comma marks three decimals

# A cell may hold long WKT, and `csv.field_size_limit` would lift the limit for the whole process.
# It is kept in the state of the `_csv` module, so a second instance has a limit of its own.
assert _csv.__spec__ is not None and _csv.__spec__.loader is not None
_own = module_from_spec(_csv.__spec__)
_csv.__spec__.loader.exec_module(_own)
_own.field_size_limit(2**31 - 1)


class Head(NamedTuple):
    """The first lines of a file."""

    lines: list[str]
    separator: str
    rows: list[list[str]]
    ends: list[int]  # the number of each row's last line
    start: int | None  # the row at which the table starts, below any titles


@dataclass(frozen=True)
class CsvLayout:
    path: Path
    encoding: str
    separator: str
    header: list[str]
    lines_above: int  # the first line of data
    rows_above: int  # fewer, if a quoted title or name holds a line break
    is_row: Callable[[list[str]], bool]  # whether some cells could be a whole row of this table
    skips_spaces: bool = False  # after a separator, so that a quote there still opens a cell


def bare(name: str) -> str:
    """A column's name without case, punctuation or units, so "POINT_X (m)" is "pointx"."""
    return re.sub(r"[(\[].*|[\W_]", "", name.lower())


def names_in(row: list[str]) -> list[str]:
    return [name.strip().strip('"') for name in row]


@contextmanager
def opened(path: Path, encoding: str, advice: str = "") -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield file
    except UnicodeError as error:
        advice = advice or 'name its encoding, such as encoding="cp1252" or "utf-16"'
        raise ValueError(f"{path} is not {encoding} text; {advice}") from error


def read_head(
    lines: Iterable[str], starts_table: Callable[[list[str]], object], skips_spaces: bool = False
) -> Head:
    """The separator is the one in the most lines, of those under which some row starts a table.

    A tie goes against the comma, which may mark decimals.
    """
    lines = [line.removeprefix("\ufeff") for line in lines]
    for separator in sorted("|\t;,", key=lambda each: -sum(each in line for line in lines)):
        reader = _own.reader(lines, delimiter=separator, skipinitialspace=skips_spaces)
        read = [(row, reader.line_num) for row in reader]
        rows, ends = [row for row, _ in read], [end for _, end in read]
        for start, row in enumerate(rows):
            if row and starts_table(names_in(row)):
                return Head(lines, separator, rows, ends, start)
    return Head(lines, ",", [], [], None)


def parse_rows(
    lines: list[str], file: Iterable[str], first_line: int, layout: CsvLayout
) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells. Lines that end inside quotes go on from the file."""

    def further_lines() -> Iterator[str]:
        for line in file:
            lines.append(line)
            yield line

    reader = _own.reader(
        chain(lines, further_lines()),
        delimiter=layout.separator,
        skipinitialspace=layout.skips_spaces,
    )
    start, count, width = 0, len(lines), len(layout.header)
    try:
        for row in reader:
            stop = reader.line_num
            if stop - start > 1 or (len(row) < width and '"' in lines[start]):
                _check_quotes(lines[start:stop], len(row) < width, layout)
            yield first_line + start, row
            start = stop
            if stop >= count:
                break
    except _own.Error as error:
        raise ValueError(
            f'{layout.path}, line {first_line + start}: a " opens a cell that runs on into other '
            f"cells or rows ({error}); close it, or remove it if it is a ditto mark"
        ) from error


def _check_quotes(lines: list[str], is_short: bool, layout: CsvLayout) -> None:
    """Tell one row with line breaks or missing cells from what a stray quote has run together.

    Two ditto marks are well-formed CSV, a quoted cell that holds all that lies between them.
    """
    separator = layout.separator
    # A space after a closing quote is harmless, but a strict reader would refuse it.
    trimmed = [separator.join(map(str.rstrip, line.split(separator))) for line in lines]
    list(_own.reader(trimmed, delimiter=separator, strict=True))
    whole_rows = sum(
        layout.is_row(line.split(separator))
        or layout.is_row(next(_own.reader([line], delimiter=separator)))
        for line in trimmed
    )
    has_ditto = any('"' in line.split(separator) for line in trimmed)
    if whole_rows > 1 or (whole_rows and is_short and has_ditto):
        raise _own.Error(f"it starts {trimmed[0][:60]!r}")
