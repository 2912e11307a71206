"""CSV files with a row for each class, as `legend` and `reclass` take them."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from rasterpoly.adapters.tables import csv_parser

_COMMENT = r"#(?!N/A$|[A-Z/0]+[!?]$)"  # but not a spreadsheet's error
_GROUPED = r"[+-]?[1-9]\d{0,2}\.\d{3}"


def class_rows(
    path: Path, columns_from: Callable[[list[str]], dict[str, int]]
) -> Iterator[tuple[str, list[str], dict[str, int]]]:
    """Each row's place in the file, its cells, and which of those have which role.

    `columns_from` gives the roles in a table that starts with some header or class, if one can.
    One of them is "value".
    """
    with csv_parser.opened(path, "UTF-8", "save it as CSV in UTF-8") as file:
        head = csv_parser.read_head(file, columns_from, skips_spaces=True)
    if head.start is None:
        return
    first = csv_parser.names_in(head.rows[head.start])
    places, width = columns_from(first), len(first)
    above = head.start if is_numeral(first[0]) else head.start + 1
    if above == head.start > 0 and any(map(is_numeral, head.rows[above - 1][1:])):
        above -= 1  # it is no title, but a class with a bad value, which must not go unseen
    has_decimal_commas = any("," in cell and is_numeral(cell) for row in head.rows for cell in row)
    lines = [0, *head.ends][above]

    def is_row(cells: list[str]) -> bool:
        return len(cells) > places["value"] and is_numeral(cells[places["value"]])

    layout = csv_parser.CsvLayout(path, "", head.separator, first, lines, above, is_row, True)
    for line, row in csv_parser.parse_rows(head.lines[lines:], (), lines + 1, layout):
        row, where = [cell.strip() for cell in row], f"{path}, line {line}"
        if not any(row) or (re.match(_COMMENT, row[0]) and not is_row(row)):
            continue
        if has_decimal_commas and any(re.fullmatch(_GROUPED, cell) for cell in row):
            raise ValueError(f"{where}: commas mark decimals, so leave the points out of thousands")
        if any(row[width:]):
            raise ValueError(
                f"{where} has a cell too many; put quotes round one with {head.separator}"
            )
        yield where, row + [""] * (width - len(row)), places


def places_in(header: Sequence[str], roles: Mapping[str, str]) -> dict[str, int]:
    """`roles` has what headers call each column, likeliest first, without spaces or punctuation."""
    bare = list(map(csv_parser.bare, header))
    places: dict[str, int] = {}
    for role, words in roles.items():
        found = [bare.index(word) for word in words.split() if word in bare]
        if free := [place for place in found if place not in places.values()]:
            places[role] = free[0]
    return places


def is_numeral(text: str) -> bool:
    return bool(re.fullmatch(csv_parser.NUMBER, text.strip().replace("−", "-").replace(",", ".")))


def as_number(value: Any, where: str) -> float:
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, Real) and not math.isnan(value):
        return int(value) if isinstance(value, Integral) else float(value)
    text = str(value).strip().lower().replace("−", "-")
    if re.fullmatch(csv_parser.THOUSANDS, text):
        raise ValueError(f"{where}: the comma in {value!r} may mark decimals or thousands")
    if not is_numeral(text):
        raise ValueError(f"{where}: the value {value!r} is not a number")
    return int(text) if text.lstrip("+-").isdigit() else float(text.replace(",", "."))
