"""Sums and extremes of the points' columns, polygon by polygon."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from rasterpoly.adapters.points.chunks import Chunk
from rasterpoly.adapters.results.arrow import from_numbers, in_one_chunk
from rasterpoly.core.checks import check_choice
from rasterpoly.core.jit import Array, frozen, kernel
from rasterpoly.joins.matcher import Matches, Tally

STATISTICS = ("sum", "mean", "min", "max")
_SUM, _MIN, _MAX = range(3)
_MOST_SUM = 2.0**63 * (1 - 1e-9)


def checked_agg(agg: Any) -> dict[str, list[str]]:
    if agg is not None and not isinstance(agg, Mapping):
        raise TypeError(f'agg must map columns to statistics, as in {{"fare": "sum"}}; got {agg!r}')
    wanted = {}
    for name, given in (agg or {}).items():
        is_list = isinstance(given, Iterable) and not isinstance(given, str)
        wanted[str(name)] = list(dict.fromkeys(given if is_list else [given]))
        for statistic in wanted[str(name)]:
            check_choice(f"each statistic of {name!r}", statistic, STATISTICS)
    return wanted


class Values(NamedTuple):
    """One column of a chunk, for the pairs in which it is not missing."""

    polygons: Array
    numbers: Array  # int64 or float64
    kind: pa.DataType  # as it came


class Found(NamedTuple):
    polygons: Array
    values: dict[str, Values]
    tally: Tally


def found_in(chunk: Chunk, matches: Matches, agg: Mapping[str, list[str]], source: str) -> Found:
    """What a chunk adds to the totals. This is the part that threads can share."""
    values = {}
    for name, statistics in agg.items():
        column = in_one_chunk(chunk.columns[name])
        column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
        numbers = _as_numbers(column, f"{name} in {source}", {"sum", "mean"}.isdisjoint(statistics))
        is_given = (
            numbers == numbers if numbers.dtype.kind == "f" else np.asarray(column.is_valid())
        )
        kept = slice(None) if is_given.all() else is_given[matches.points]
        values[name] = Values(matches.polygons[kept], numbers[matches.points[kept]], column.type)
    return Found(matches.polygons, values, matches.tally)


def _as_numbers(column: pa.Array, name: str, may_be_times: bool) -> Array:
    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return np.asarray(column.cast(pa.float64(), safe=False))
    if pa.types.is_temporal(kind) and may_be_times:
        column = column.view(pa.int64() if kind.bit_width == 64 else pa.int32())
    elif not pa.types.is_integer(kind) and kind != pa.bool_():
        hint = "; times have only a min and a max" if pa.types.is_temporal(kind) else ""
        raise TypeError(f"{name} holds {kind}, not numbers{hint}")
    try:
        whole = column.cast(pa.int64())
    except pa.ArrowInvalid as error:
        raise ValueError(f"{name} holds integers beyond 2⁶³; make them floats") from error
    return np.asarray(whole.fill_null(0) if whole.null_count else whole)


class _Column:
    """Integers are summed exactly, and in floats too, which give the mean and show an overflow."""

    def __init__(self, polygons: int, dtype: np.dtype[Any], kind: pa.DataType) -> None:
        self.kind, self.counts, self.rough = kind, np.zeros(polygons, np.int64), np.zeros(polygons)
        ends = (
            (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        )
        self.exact = np.tile(np.array([0, ends[1], ends[0]], dtype), (polygons, 1))

    def as_floats(self) -> "_Column":
        """A CSV file's column may turn out to hold fractions after chunks of whole numbers."""
        floats, has_any = _Column(len(self.counts), np.dtype(float), pa.float64()), self.counts > 0
        floats.counts, floats.rough = self.counts, self.rough
        floats.exact[has_any], floats.exact[:, _SUM] = self.exact[has_any], self.rough
        return floats

    def merge(self, other: "_Column") -> None:
        self.counts, self.rough = self.counts + other.counts, self.rough + other.rough
        combiners = np.add, np.minimum, np.maximum
        self.exact = np.column_stack(
            [combine(self.exact[:, at], other.exact[:, at]) for at, combine in enumerate(combiners)]
        )

    def result(self, statistic: str, name: str) -> Any:
        has_any = self.counts > 0
        if statistic == "mean":
            return np.divide(self.rough, self.counts, np.full(len(has_any), np.nan), where=has_any)
        is_whole = self.exact.dtype.kind == "i"
        if statistic == "sum":
            if is_whole and (np.abs(self.rough) > _MOST_SUM).any():
                raise ValueError(f"a sum of {name} is beyond 2⁶³; make the column floats")
            return self.exact[:, _SUM].copy()
        numbers = self.exact[:, _MIN if statistic == "min" else _MAX].copy()
        if not is_whole:
            return np.where(has_any, numbers, np.nan)
        if not pa.types.is_temporal(self.kind):
            return pd.arrays.IntegerArray(numbers, ~has_any)
        stored = from_numbers(numbers.astype(f"i{self.kind.bit_width // 8}"), has_any)
        return stored.view(self.kind).to_pandas().array


class Totals:
    """Chunks are added in the points' order, so no sum depends on the number of threads."""

    def __init__(self, polygons: int) -> None:
        self.points, self.tally = np.zeros(polygons, np.int64), Tally()
        self.columns: dict[str, _Column] = {}

    def add(self, found: Found) -> None:
        _count(frozen(found.polygons), self.points)
        self.tally = self.tally.plus(found.tally)
        for name, (polygons, numbers, kind) in found.values.items():
            if name not in self.columns:
                self.columns[name] = _Column(len(self.points), numbers.dtype, kind)
            if numbers.dtype.kind == "f" and self.columns[name].exact.dtype.kind != "f":
                self.columns[name] = self.columns[name].as_floats()
            column = self.columns[name]
            _accumulate(
                frozen(polygons),
                frozen(numbers, column.exact.dtype),
                column.counts,
                column.rough,
                column.exact,
            )

    @classmethod
    def merged(cls, *some: "Totals") -> "Totals":
        whole = cls(len(some[0].points))
        for each in some:
            whole.points, whole.tally = whole.points + each.points, whole.tally.plus(each.tally)
            for name, column in each.columns.items():
                fresh = _Column(len(whole.points), column.exact.dtype, column.kind)
                whole.columns.setdefault(name, fresh).merge(column)
        return whole

    def result(self, name: str, statistic: str) -> Any:
        column = self.columns.get(name) or _Column(len(self.points), np.dtype(float), pa.float64())
        return column.result(statistic, name)


@kernel
def _count(polygons: Array, counts: Array) -> None:
    for polygon in polygons:
        counts[np.uint64(polygon)] += 1


@kernel
def _accumulate(polygons: Array, numbers: Array, counts: Array, rough: Array, exact: Array) -> None:
    for pair in range(len(polygons)):
        polygon, number = np.uint64(polygons[pair]), numbers[pair]
        counts[polygon] += 1
        rough[polygon] += number
        exact[polygon, _SUM] += number
        exact[polygon, _MIN] = min(exact[polygon, _MIN], number)
        exact[polygon, _MAX] = max(exact[polygon, _MAX], number)
