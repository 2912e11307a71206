"""Points from a CSV file, as people save them. Every column is kept as the text that it was."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rasterpoly.jit import Array
from rasterpoly.joins import csv_parser
from rasterpoly.joins.csv_rows import Layout, is_filled, read_batches

SUFFIXES = (".csv", ".tsv", ".txt")
_DEGREE_NAMES = (
    ("lon", "lng", "long", "longitude", "decimallongitude"),
    ("lat", "latitude", "decimallatitude"),
)
_PLANE_NAMES = (
    ("x", "easting", "pointx", "xcoord", "xcoordinate"),
    ("y", "northing", "pointy", "ycoord", "ycoordinate"),
)
_BLANKS = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-"]
_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_UNIT = (
    r"(?i)[(\[]?((decimal|dec|deg|degrees?|dd|[°º]|m|km|ft|feet|meters?|metres?|units?"
    r"|[nsew]|north|south|east|west)[ ._]*)+[)\]]?"
)
_DIRECTIONS = (("west", "east"), ("south", "north"))  # each axis's negative and positive
_HEADER_SEARCH = 100  # lines


@dataclass(frozen=True)
class PointTable:
    columns: pd.DataFrame
    xs: Array  # NaN where a row has no coordinates
    ys: Array
    names: tuple[str, str]
    in_degrees: bool  # by the columns' names
    rows_above_header: int
    has_units_row: bool


def read_point_table(path: Path, x: str | None, y: str | None, encoding: str) -> PointTable:
    if (x is None) != (y is None):
        raise ValueError("x and y (--x and --y) go together; name both columns or neither")
    try:
        with path.open(encoding=encoding, newline="") as file:
            lines = [line.removeprefix("\ufeff") for line in islice(file, _HEADER_SEARCH)]
        layout, chosen, units, titles = _read_head(path, lines, x, y)
        with path.open(encoding=encoding, newline="") as file:
            batches, row_numbers = zip(*read_batches(file, layout), strict=True)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text; name its encoding, such as "
            'encoding="cp1252" (--encoding cp1252) or "utf-16"'
        ) from error
    except csv_parser.Error as error:
        raise ValueError(f"{path} is not a table: {error}") from error

    table = _named(path, pa.concat_tables(batches))
    in_degrees = all(
        _bare(name) in known for name, known in zip(chosen, _DEGREE_NAMES, strict=True)
    )
    xs, ys = (
        _Coordinates(path, name, table[name], np.concatenate(row_numbers)).read(
            unit, directions, in_degrees
        )
        for name, unit, directions in zip(chosen, units, _DIRECTIONS, strict=True)
    )
    columns = table.to_pandas(use_threads=False)
    return PointTable(columns, xs, ys, chosen, in_degrees, titles, any(units))


def _read_head(
    path: Path, lines: list[str], x: str | None, y: str | None
) -> tuple[Layout, tuple[str, str], list[str], int]:
    """The layout, the coordinates' names and units, and the number of titles above the header."""
    separator, start = _find_header(path, lines, x, y)
    reader = csv_parser.reader(lines, delimiter=separator)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    header = _names(rows[start])
    chosen = _coordinate_names(path, header, x, y)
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
    return Layout(path, separator, header, ends[last], last + 1, is_row), chosen, units, titles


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
    return text in _BLANKS or text == '"' or bool(re.fullmatch(_NUMBER, text))


def _names(row: list[str]) -> list[str]:
    return [name.strip().strip('"') for name in row]


def _named(path: Path, table: pa.Table) -> pa.Table:
    """Columns without a name are given one, or dropped if they are empty."""
    names = {
        place: name or f"column_{place + 1}"
        for place, name in enumerate(table.column_names)
        if name or pc.any(is_filled(table.column(place))).as_py()
    }
    index = pd.Index(list(names.values()))
    if not index.is_unique:
        raise ValueError(f"{path} has two columns named {index[index.duplicated()][0]!r}")
    return table.select(list(names)).rename_columns(list(index))


def _bare(name: str) -> str:
    """ "Latitude (deg)" and "POINT_X" as "latitude" and "pointx"."""
    return re.sub(r"[(\[].*|[\W_]", "", name.lower())


def _candidates(header: list[str], x: str | None, y: str | None) -> list[tuple[str, str]]:
    if x is not None and y is not None:
        groups = [
            [
                [name for name in header if name == given]
                or [name for name in header if name.lower() == given.lower()]
                for given in (x, y)
            ]
        ]
    else:
        groups = [
            [[name for name in header if _bare(name) in known] for known in kind]
            for kind in (_DEGREE_NAMES, _PLANE_NAMES)
        ]
    return [(one, other) for xs, ys in groups for one in xs for other in ys]


def _find_header(path: Path, lines: list[str], x: str | None, y: str | None) -> tuple[str, int]:
    """The separator, and the position of the header: the first row to name coordinates."""
    for separator in ",;\t|":
        for position, row in enumerate(csv_parser.reader(lines, delimiter=separator)):
            if _candidates(_names(row), x, y):
                return separator, position
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        raise ValueError(f"{path} is empty")
    wanted = (
        f"named {x!r} and {y!r}"
        if x
        else "such as lon and lat, or x and y; name them with x= and y= (--x and --y)"
    )
    raise ValueError(f"{path} starts {first[:120]!r}, and has no columns {wanted}")


def _coordinate_names(
    path: Path, header: list[str], x: str | None, y: str | None
) -> tuple[str, str]:
    found = list(dict.fromkeys(_candidates(header, x, y)))
    if len(found) > 1:
        choices = " or ".join(f"{one} and {other}" for one, other in found)
        raise ValueError(
            f"the coordinates in {path} could be {choices}; choose with x= and y= (--x and --y)"
        )
    return found[0]


@dataclass(frozen=True)
class _Coordinates:
    """One column of coordinates, as text."""

    path: Path
    name: str
    cells: pa.ChunkedArray
    row_numbers: Array  # as a spreadsheet shows them

    def read(self, unit: str, directions: tuple[str, str], in_degrees: bool) -> Array:
        """The numbers, counted east or north whichever way the header counts them."""
        numbers = self._numbers(in_degrees)
        backward, forward = (rf"\b({word}|{word[0]})\b" for word in directions)
        name, *notes = re.split(r"[(\[°º]", f"{self.name}({unit}".lower())
        note = re.sub(r"_|deg(rees?)?", " ", " ".join(notes))
        tells_signs = re.search(rf"{forward}|neg|minus|^ *[-−]|[-−]\W*$", note)  # "E/W", "-W"
        if re.search(backward + r"\W*pos", note) or (re.search(backward, note) and not tells_signs):
            self._refuse(
                numbers < 0,
                f"which may be {directions[0]} or {directions[1]}, as the header says "
                f"{directions[0]} already; if minus means {directions[0]}, take that out of the "
                "header",
            )
            return 0.0 - numbers
        if re.match(rf"(lon|lng|lat).*{backward} *$", name.replace("_", " ")):  # or a box's side
            self._refuse(
                numbers > 0,
                f"which may be {directions[0]} or {directions[1]}; end the column's name with "
                f"({directions[0]}) or ({directions[1]})",
            )
        return numbers

    def _numbers(self, in_degrees: bool) -> Array:
        with suppress(pa.ArrowInvalid):  # most files hold plain numbers and nothing else
            numbers: Array = self.cells.cast(pa.float64()).to_numpy()
            if np.isfinite(numbers).all():
                return numbers
        texts = pc.replace_substring(pc.utf8_trim_whitespace(self.cells), "−", "-")
        texts = pc.if_else(pc.is_in(pc.ascii_lower(texts), pa.array(_BLANKS)), None, texts)
        with_comma = _matches(texts, ",")
        if with_comma.any():
            might_be_thousands = _matches(texts, r"^[+-]?[1-9]\d{0,2},\d{3}$")
            if not in_degrees and (
                (might_be_thousands == with_comma).all() or _matches(texts, r"\.").any()
            ):
                self._refuse(
                    with_comma,
                    "where the comma may mark decimals or thousands; save it with a decimal point "
                    "and no separators",
                )
            texts = pc.replace_substring(texts, ",", ".")
        is_given = texts.is_valid().to_numpy()
        self._refuse(is_given & ~_matches(texts, f"^{_NUMBER}$"), "which is not a number")
        numbers = texts.cast(pa.float64()).to_numpy()
        return numbers

    def _refuse(self, is_bad: Array, problem: str) -> None:
        if is_bad.any():
            first = int(is_bad.argmax())
            raise ValueError(
                f"{self.path}, row {self.row_numbers[first]}: {self.name} is "
                f"{self.cells[first].as_py()!r}, {problem}"
            )


def _matches(texts: pa.ChunkedArray, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False))
