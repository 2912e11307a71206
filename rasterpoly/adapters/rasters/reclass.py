"""`reclass`: new values for old ones, at one table look-up for each pixel.

Pixels of one or two bytes index a table of every value that they can have. Wider ones go through a
hash table that is so empty that the first slot nearly always settles it.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rasterpoly.adapters.rasters.band_view import BandView
from rasterpoly.adapters.rasters.class_tables import as_number, class_rows, is_numeral, places_in
from rasterpoly.adapters.rasters.keys import bits_of
from rasterpoly.adapters.rasters.lookups import Lookup, listed, take
from rasterpoly.adapters.rasters.nodata import as_dtype
from rasterpoly.adapters.rasters.sources.bands import Packing
from rasterpoly.core.jit import Array, frozen, inlined, kernel, uint64
from rasterpoly.core.repeats import SCRAMBLE

NewValues = Mapping[float, float | None]

_HEADERS = {
    "new": "new newvalue newclass newcode newid becomes reclass target output to",
    "value": "old oldvalue oldclass oldcode oldid from original source input is value pixelvalue "
    "classvalue code classcode gridcode dn classid id class",
}
_RANGE_HEADERS = {"start": "from min lower start", "end": "to max upper end"}
_LEFT_OUT = ("none", "nodata", "null", "na", "n/a", "nan", "<na>")
_SLOTS_PER_VALUE, _MOST_SPARSE_SLOTS = 64, 2**16


def given_reclass(given: Any) -> NewValues:
    """Read the option `reclass`."""
    if isinstance(given, str | os.PathLike):
        rows = class_rows(Path(given), _columns_from)
        pairs = [(where, row[places["value"]], row[places["new"]]) for where, row, places in rows]
        if not pairs:
            raise ValueError(
                f"{given} has no values to reclass; expected two columns, or a header that names "
                "the columns old and new. For ranges of values, use bins="
            )
    elif hasattr(given, "items"):
        pairs = [("reclass", old, new) for old, new in given.items()]
    else:
        raise TypeError(
            "reclass must map old values to new ones, as {11: 1, 12: 1} does, or be a CSV file's "
            f"path; got {type(given).__name__}"
        )
    mapping: dict[float, float | None] = {}
    for where, before, after in pairs:
        old, new = as_number(before, where), _new_value(after, where)
        if mapping.setdefault(old, new) != new:
            raise ValueError(f"{where}: value {old} becomes both {mapping[old]} and {new}")
    return mapping


def _columns_from(row: list[str]) -> dict[str, int]:
    """With no header, a third number may make the first two a range, so there must be none."""
    if is_numeral(row[0]):
        is_pair = len(row) > 1 and not any(map(is_numeral, row[2:]))
        return {"value": 0, "new": 1} if is_pair else {}
    places = places_in(row, _HEADERS)
    ends = places_in(row, _RANGE_HEADERS)
    if len(ends) == 2 and not set(places.values()) <= set(ends.values()):
        return {}
    if list(places) == ["new"] and len(row) == 2 and all(row):
        places["value"] = 1 - places["new"]
    return places if len(places) == 2 else {}


def _new_value(given: Any, where: str) -> float | None:
    if given is None or str(given).lower() in _LEFT_OUT:
        return None
    if isinstance(given, str) and not is_numeral(given):
        advice = "name classes with legend=" if given else "write none to leave a value out"
        raise ValueError(f"{where}: the new value {given!r} is not a number; {advice}")
    return as_number(given, where)


def held_by(dtype: np.dtype[Any], old: float, new: float, holder: str) -> Any:
    """A new value in the result's dtype. A fraction may be rounded, but no whole number."""
    held = as_dtype(new, dtype)
    if held is None or (isinstance(new, int) and held.item() != new):
        raise ValueError(
            f"reclass turns {old} into {new}, which the {dtype.name} values of {holder} cannot "
            "hold; choose a value that they can, or None to leave it out"
        )
    return held


class _Changes(NamedTuple):
    """A hash table of old bits and new ones. If a slot is taken, the next free one serves."""

    olds: Array
    news: Array
    is_free: Array
    shift: int  # a slot is the bits of a hash above this many


@dataclass(frozen=True)
class Reclass:
    """Turns a band's stored pixels into new real values."""

    packing: Packing
    nodata: Any
    rounded: Lookup | None  # the listed values, where pixels are only near them
    changes: _Changes
    left_out: Any  # what stands for None and nodata: a value that no pixel keeps or gets, or NaN
    table: Array | None = None  # the result for all the bits that a narrow pixel can have

    def of(self, stored: Array) -> Array:
        if self.table is not None:
            return take(self.table, bits_of(stored))
        real = self.packing.unpack(stored)
        if self.rounded is not None:
            places = self.rounded.places_of(real)
            real = np.where(places < 0, real, self.rounded.values.astype(real.dtype)[places])
            if self.nodata is not None:
                real[stored == self.nodata] = np.nan
        new = np.empty(real.shape, real.dtype)
        _replace_all(self.changes, frozen(bits_of(real)).ravel(), bits_of(new).ravel())
        return new


def reclass_for(view: BandView, mapping: NewValues) -> Reclass:
    """An old value that the dtype cannot hold matches nothing, and nodata stays left out."""
    dtype, nodata, rounded = view.real_dtype, view.nodata, None
    changes = {
        own: None if new is None else held_by(dtype, old, new, view.source.name)
        for old, new in mapping.items()
        if (own := as_dtype(old, dtype)) is not None
    }
    if view.is_rounded:  # a new 0.3 is one class with the pixels of 3 × 0.1
        rounded = listed({*mapping, *mapping.values()} - {None}, view, dtype)  # type: ignore[arg-type]
    elif nodata is not None:
        changes[nodata] = None
    left_out = None
    if view.is_rounded:
        left_out = np.nan
    elif None in changes.values():  # then there are fewer new values than old ones
        left_out = min(changes.keys() - set(changes.values()))
    pairs = [(old, left_out if new is None else new) for old, new in changes.items()]
    if dtype.kind == "f":
        pairs += [(-old, new) for old, new in pairs if old == 0]
    reclass = Reclass(view.packing, nodata, rounded, _hash_table(pairs, dtype), left_out)
    if view.dtype.itemsize > 2:
        return reclass
    every = np.arange(256**view.dtype.itemsize, dtype=f"u{view.dtype.itemsize}")
    with np.errstate(all="ignore"):  # some of those bits are NaN
        table = reclass.of(every != 0 if view.dtype == bool else every.view(view.dtype))
    return replace(reclass, table=table)


def _hash_table(pairs: Iterable[tuple[Any, Any]], dtype: np.dtype[Any]) -> _Changes:
    olds, news = bits_of(np.array(pairs, dtype).reshape(-1, 2)).T.astype(np.uint64)
    least = max(4 * len(olds), min(_SLOTS_PER_VALUE * len(olds), _MOST_SPARSE_SLOTS), 1)
    bits = least.bit_length()
    blank = np.zeros(2**bits, np.uint64)
    table = _Changes(blank, blank.copy(), np.ones(2**bits, bool), 64 - bits)
    _fill(table, frozen(olds), frozen(news))
    return table


@inlined
def _slot_of(table: _Changes, bits: int) -> int:
    """The slot that holds these bits, or else the free one where they would go."""
    last = uint64(len(table.olds) - 1)
    slot = (bits ^ bits >> uint64(32)) * SCRAMBLE >> uint64(table.shift)
    while (table.olds[slot] != bits) & ~table.is_free[slot]:
        slot = (slot + uint64(1)) & last
    return slot  # type: ignore[return-value]


@kernel
def _fill(table: _Changes, olds: Array, news: Array) -> None:
    for index in range(len(olds)):
        slot = _slot_of(table, olds[index])
        table.olds[slot], table.news[slot], table.is_free[slot] = olds[index], news[index], False


@kernel
def _replace_all(table: _Changes, pixels: Array, out: Array) -> None:
    for index in range(len(pixels)):
        bits = uint64(pixels[index])
        slot = _slot_of(table, bits)
        out[index] = table.news[slot] | bits * uint64(table.is_free[slot])  # a free slot has 0
