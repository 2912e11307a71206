"""The top of a CSV file of points: which columns are the coordinates, and any row of units."""

import re
from itertools import islice
from pathlib import Path

from rasterpoly.adapters.points.columns import (
    BLANKS,
    candidates,
    coordinate_names,
    no_coordinates,
)
from rasterpoly.adapters.tables.csv_parser import NUMBER, CsvLayout, names_in, opened, read_head

_UNIT = (
    r"(?i)[(\[]?((decimal|dec|deg|degrees?|dd|[°º]|m|km|ft|feet|meters?|metres?|units?"
    r"|[nsew]|north|south|east|west)[ ._]*)+[)\]]?"
)
_HEADER_SEARCH = 100  # lines


def read_layout(
    path: Path, x: str | None, y: str | None, encoding: str
) -> tuple[CsvLayout, tuple[str, str], list[str], int]:
    """The layout, the coordinates' names and units, and the number of titles above the header."""
    with opened(path, encoding) as file:
        head = read_head(islice(file, _HEADER_SEARCH), lambda row: candidates(row, x, y))
    lines, separator, rows, ends, start = head
    if start is None:
        first = next((line.strip() for line in lines if line.strip()), None)
        if first is None:
            raise ValueError(f"{path} is empty")
        raise no_coordinates(f"{path} starts {first[:120]!r}, and has", x, y)
    header = names_in(rows[start])
    chosen = coordinate_names(str(path), header, x, y)
    places = [header.index(name) for name in chosen]

    last, units = start, ["", ""]
    if start + 1 < len(rows) and len(rows[start + 1]) > max(places):
        below = [rows[start + 1][place].strip() for place in places]
        if all(re.fullmatch(_UNIT, cell) for cell in below) or _is_dashes(rows[start + 1]):
            last, units = start + 1, below
    sample = [row for row in rows[last + 1 : -1] or rows[last + 1 :] if any(row)]  # -1 may be cut
    is_quoted = all(line.startswith('"') for line in lines[ends[start] - 1 : ends[last] + 1])
    if _has_row_names(sample, len(header), places, is_quoted):
        header, places = ["", *header], [place + 1 for place in places]
    width = max(place for place, name in enumerate(header) if name) + 1

    def is_row(cells: list[str]) -> bool:
        return len(cells) >= width and all(_is_coordinate(cells[place]) for place in places)

    titles = sum(any(map(str.strip, row)) for row in rows[:start])
    return (
        CsvLayout(path, encoding, separator, header, ends[last], last + 1, is_row),
        chosen,
        units,
        titles,
    )


def _has_row_names(rows: list[list[str]], width: int, places: list[int], is_quoted: bool) -> bool:
    """R's `write.table` starts each row with its name, and leaves that column out of the header.

    A spare cell could as well be at the end of the row, so it takes a sign to shift the columns:
    R's quotes, or coordinates that have decimals only once they are shifted.
    """
    if {len(row) for row in rows} != {width + 1} or len({row[0] for row in rows}) < len(rows):
        return False

    def has_decimals(place: int) -> bool:
        return any(re.fullmatch(r"[+-]?\d*[.,]\d+", row[place].strip()) for row in rows)

    fits_shifted = not has_decimals(min(places)) and all(has_decimals(at + 1) for at in places)
    if any(row[-1].strip() for row in rows):
        return is_quoted or fits_shifted
    return is_quoted and fits_shifted  # or else the rows just end with a separator


def _is_dashes(row: list[str]) -> bool:
    """Whether a row says only that its columns have no units, or underlines their names."""
    return set("".join(row)) - {" "} == {"-"}


def _is_coordinate(cell: str) -> bool:
    text = cell.strip().lower().replace("−", "-").replace(",", ".")
    return text in BLANKS or text == '"' or bool(re.fullmatch(NUMBER, text))
