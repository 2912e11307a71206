"""Points from a CSV file, as people save them. Every column is kept as the text that it was."""

import csv
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rasterpoly.jit import Array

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
_HEADER_SEARCH = 30  # rows


@dataclass(frozen=True)
class PointTable:
    columns: pd.DataFrame
    xs: Array  # NaN where a row has no coordinates
    ys: Array
    names: tuple[str, str]
    in_degrees: bool  # by the columns' names
    rows_above_header: int


def read_point_table(path: Path, x: str | None, y: str | None, encoding: str) -> PointTable:
    if (x is None) != (y is None):
        raise ValueError("--x and --y go together")
    try:
        separator, skipped, header = _find_header(path, x, y, encoding)
        table = pd.read_csv(
            path,
            sep=separator,
            skiprows=len(skipped),
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            encoding=encoding,
        )
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text; name its encoding, such as --encoding cp1252 or utf-16"
        ) from error
    except (pd.errors.ParserError, csv.Error) as error:
        raise ValueError(f"{path} is not a table: {error}") from error

    table.index += len(skipped) + 1  # row numbers as a spreadsheet shows them
    table = table.iloc[1:].fillna("")
    filled = table.apply(lambda column: column.str.strip() != "").astype(bool)
    table = table.loc[filled.any(axis=1), filled.any() | np.array([bool(name) for name in header])]
    names = pd.Index([header[position] or f"column_{position + 1}" for position in table.columns])
    if not names.is_unique:
        raise ValueError(f"{path} has two columns named {names[names.duplicated()][0]!r}")
    table.columns = names
    chosen = _coordinate_names(path, list(names), x, y)
    in_degrees = all(
        _bare(name) in known for name, known in zip(chosen, _DEGREE_NAMES, strict=True)
    )
    xs, ys = (_numbers(path, table[name], in_degrees) for name in chosen)
    titles = sum(any(map(str.strip, row)) for row in skipped)
    return PointTable(table.reset_index(drop=True), xs, ys, chosen, in_degrees, titles)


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


def _find_header(
    path: Path, x: str | None, y: str | None, encoding: str
) -> tuple[str, list[list[str]], list[str]]:
    """The separator, the rows above the header, and the header: the first to name coordinates."""
    with path.open(encoding=encoding, newline="") as file:
        lines = [line.removeprefix("\ufeff") for line in islice(file, _HEADER_SEARCH)]
    for separator in ",;\t|":
        rows = list(csv.reader(lines, delimiter=separator))
        for number, row in enumerate(rows):
            header = [name.strip() for name in row]
            if _candidates([name.strip('"') for name in header], x, y):
                return separator, rows[:number], [name.strip('"') for name in header]
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        raise ValueError(f"{path} is empty")
    wanted = (
        f"named {x!r} and {y!r}"
        if x
        else "such as lon and lat, or x and y; name them with --x and --y"
    )
    raise ValueError(f"{path} starts {first[:120]!r}, and has no columns {wanted}")


def _coordinate_names(
    path: Path, header: list[str], x: str | None, y: str | None
) -> tuple[str, str]:
    found = _candidates(header, x, y)
    if len(found) > 1:
        choices = " or ".join(f"{one} and {other}" for one, other in found)
        raise ValueError(f"the coordinates in {path} could be {choices}; choose with --x and --y")
    return found[0]


def _numbers(path: Path, column: pd.Series, in_degrees: bool) -> Array:
    def refuse(rows: Any, problem: str) -> None:
        if rows.any():
            row = rows.idxmax()
            raise ValueError(f"{path}, row {row}: {column.name} is {column[row]!r}, {problem}")

    texts = column.str.strip().str.replace("−", "-")
    texts = texts.mask(texts.str.lower().isin(_BLANKS))
    with_comma = texts.str.contains(",", regex=False)
    if with_comma.any():
        might_be_thousands = texts.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}") & (not in_degrees)
        if (might_be_thousands == with_comma).all() or (
            not in_degrees and texts.str.contains(".", regex=False).any()
        ):
            refuse(
                with_comma,
                "where the comma may mark decimals or thousands; save it with a decimal point "
                "and no separators",
            )
        texts = texts.str.replace(",", ".")
    refuse(
        texts.notna() & ~texts.str.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"),
        "which is not a number",
    )
    return texts.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
