"""Which columns of a table hold the coordinates, and the numbers in a column."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyproj

from rasterpoly.adapters.results.arrow import from_numbers
from rasterpoly.adapters.tables.csv_parser import NUMBER, THOUSANDS, bare
from rasterpoly.core.jit import Array

BLANKS = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-"]
_DEGREE_NAMES = (
    ("lon", "lng", "long", "longitude", "decimallongitude"),
    ("lat", "latitude", "decimallatitude"),
)
_PLANE_NAMES = (
    ("x", "easting", "pointx", "xcoord", "xcoordinate"),
    ("y", "northing", "pointy", "ycoord", "ycoordinate"),
)
_DIRECTIONS = (("west", "east"), ("south", "north"))  # each axis's negative and positive


def named_alike(header: Sequence[str], given: str) -> list[str]:
    """The column of that name, or else those that have it in another letter case."""
    if given in header:
        return [given]
    return [name for name in header if name.casefold() == given.casefold()]


def candidates(header: Sequence[str], x: str | None, y: str | None) -> list[tuple[str, str]]:
    if x is not None and y is not None:
        groups = [[named_alike(header, given) for given in (x, y)]]
    else:
        groups = [
            [[name for name in header if bare(name) in known] for known in kind]
            for kind in (_DEGREE_NAMES, _PLANE_NAMES)
        ]
    return [(one, other) for xs, ys in groups for one in xs for other in ys]


def no_coordinates(start: str, x: str | None, y: str | None) -> ValueError:
    usual = "such as lon and lat, or x and y; name them with x= and y="
    return ValueError(f"{start} no columns {f'named {x!r} and {y!r}' if x else usual}")


def coordinate_names(
    source: str, header: Sequence[str], x: str | None, y: str | None
) -> tuple[str, str]:
    found = list(dict.fromkeys(candidates(header, x, y)))
    if not found:
        raise no_coordinates(f"{source} has {', '.join(header)[:120]}, but", x, y)
    if len(found) > 1:
        choices = " or ".join(f"{one} and {other}" for one, other in found)
        raise ValueError(f"the coordinates in {source} could be {choices}; choose with x= and y=")
    return found[0]


def located(xs: Array, ys: Array) -> tuple[Array, Array]:
    """The coordinates, with NaN for both where either is not finite."""
    is_finite = np.isfinite(xs) & np.isfinite(ys)
    if is_finite.all():
        return xs, ys
    return np.where(is_finite, xs, np.nan), np.where(is_finite, ys, np.nan)


class Coordinates:
    """Two columns, read as counting east and north whichever way their headers count."""

    def __init__(
        self, source: str, names: tuple[str, str], units: Sequence[str] = ("", "")
    ) -> None:
        self.names, self.units = names, units
        in_degrees = all(
            bare(name) in known for name, known in zip(names, _DEGREE_NAMES, strict=True)
        )
        self.crs = pyproj.CRS(4326) if in_degrees else None
        self.axes = [Numbers(source, name, in_degrees) for name in names]

    def read(self, columns: Sequence[pa.Array], row_numbers: Sequence[int]) -> tuple[Array, Array]:
        xs, ys = (
            _counted_forward(axis, cells, row_numbers, unit, directions)
            for axis, cells, unit, directions in zip(
                self.axes, columns, self.units, _DIRECTIONS, strict=True
            )
        )
        return located(xs, ys)

    def finish(self) -> None:
        for axis in self.axes:
            axis.finish()


class Numbers:
    """One column, of numbers or of text as people type them, a chunk at a time."""

    def __init__(self, source: str, name: str, in_degrees: bool = False) -> None:
        self.source, self.name, self.in_degrees = source, name, in_degrees
        self.first_commas: list[tuple[int, str]] = []  # each chunk's: the row number and the cell
        self.has_decimal_comma = self.has_point = False

    def read(self, cells: pa.Array, row_numbers: Sequence[int]) -> Array:
        """NaN for what is missing."""
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if cells.type not in (pa.string(), pa.large_string()):
            if not _is_numeric(cells.type):
                raise TypeError(f"{self.name} in {self.source} holds {cells.type}, not numbers")
            return self._noting_points(cells.cast(pa.float64(), safe=False))
        with suppress(pa.ArrowInvalid):  # most files hold plain numbers and nothing else
            numbers = self._noting_points(cells.cast(pa.float64()))
            if np.isfinite(numbers).all():
                return numbers
        texts = pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-")
        texts = pc.if_else(pc.is_in(pc.ascii_lower(texts), pa.array(BLANKS)), None, texts)
        with_comma = _matches(texts, ",")
        if _matches(texts, r"\.").any():
            self.has_point = True
        if with_comma.any():
            first = int(with_comma.argmax())
            self.first_commas.append((row_numbers[first], cells[first].as_py()))
            if (_matches(texts, f"^{THOUSANDS}$") != with_comma).any():
                self.has_decimal_comma = True
            texts = pc.replace_substring(texts, ",", ".")
        is_bad = np.asarray(texts.is_valid()) & ~_matches(texts, f"^{NUMBER}$")
        self.refuse(is_bad, cells, row_numbers, "which is not a number")
        return np.asarray(texts.cast(pa.float64()))

    def read_exactly(self, cells: pa.Array, row_numbers: Sequence[int]) -> pa.Array:
        """Cells of text, as integers if they are all whole and fit, and otherwise as floats."""
        numbers = self.read(cells, row_numbers)
        is_given = ~np.isnan(numbers)
        if (np.floor(numbers) < numbers).any():
            return from_numbers(numbers)
        if np.abs(numbers[is_given]).max(initial=0) < 2**53:  # floats hold all those exactly
            return from_numbers(np.where(is_given, numbers, 0).astype(np.int64), is_given)
        texts = pc.utf8_ltrim(pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-"), "+")
        with suppress(pa.ArrowInvalid):  # such as 1e20, or a number beyond 64 bits
            return pc.if_else(is_given, texts, None).cast(pa.int64())
        return from_numbers(numbers)

    def finish(self) -> None:
        """Any cell of the column may show what a comma in another means."""
        is_doubtful = self.has_point or not self.has_decimal_comma
        if self.first_commas and is_doubtful and not self.in_degrees:
            raise self._error(
                *min(self.first_commas),
                "where the comma may mark decimals or thousands; save it with a decimal point and "
                "no separators",
            )

    def refuse(
        self, is_bad: Array, cells: pa.Array, row_numbers: Sequence[int], problem: str
    ) -> None:
        if is_bad.any():
            first = int(is_bad.argmax())
            raise self._error(row_numbers[first], cells[first].as_py(), problem)

    def _error(self, row: int, cell: object, problem: str) -> ValueError:
        return ValueError(f"{self.source}, row {row}: {self.name} is {str(cell)!r}, {problem}")

    def _noting_points(self, floats: pa.Array) -> Array:
        numbers: Array = floats.to_numpy(zero_copy_only=False)
        if not self.has_point and (np.floor(numbers) < numbers).any():
            self.has_point = True
        return numbers


def _is_numeric(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null
    return any(test(kind) for test in tests)


def _matches(texts: pa.Array, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False))


def _counted_forward(
    axis: Numbers,
    cells: pa.Array,
    row_numbers: Sequence[int],
    unit: str,
    directions: tuple[str, str],
) -> Array:
    numbers = axis.read(cells, row_numbers)
    backward, forward = (rf"\b({word}|{word[0]})\b" for word in directions)
    name, *notes = re.split(r"[(\[°º]", f"{axis.name}({unit}".lower())
    note = re.sub(r"_|deg(rees?)?", " ", " ".join(notes))
    tells_signs = re.search(rf"{forward}|neg|minus|^ *[-−]|[-−]\W*$", note)  # "E/W", "-W"
    doubt = f"which may be {directions[0]} or {directions[1]}"
    if re.search(backward + r"\W*pos", note) or (re.search(backward, note) and not tells_signs):
        advice = f"if minus means {directions[0]}, take that out of the header"
        problem = f"{doubt}, as the header says {directions[0]} already; {advice}"
        axis.refuse(numbers < 0, cells, row_numbers, problem)
        return 0.0 - numbers
    if re.match(rf"(lon|lng|lat).*{backward} *$", name.replace("_", " ")):  # or a box's side
        advice = f"end the column's name with ({directions[0]}) or ({directions[1]})"
        axis.refuse(numbers > 0, cells, row_numbers, f"{doubt}; {advice}")
    return numbers
