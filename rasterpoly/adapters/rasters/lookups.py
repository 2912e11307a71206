"""Finding pixels' values among listed ones."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from rasterpoly.adapters.rasters.band_view import BandView
from rasterpoly.adapters.rasters.keys import bits_of
from rasterpoly.adapters.rasters.nodata import as_dtype
from rasterpoly.core.jit import Array, frozen, kernel


class Lookup(NamedTuple):
    """An entry for each of some pixel values."""

    values: Array  # rising
    entries: Array
    slack: Array | None = None  # how far from each a pixel's value may be

    def places_of(self, values: Array) -> Array:
        """Each value's position among the entries, or −1."""
        if len(self.values) == 0:
            return np.full(values.shape, -1)
        low = high = self.values
        if self.slack is not None:
            low, high = low - self.slack, high + self.slack
        places = np.searchsorted(high, values).clip(max=len(high) - 1)
        is_listed = (low[places] <= values) & (values <= high[places])
        return np.where(is_listed, places, -1)


def exact_lookup(entries: Mapping[Any, Any], dtype: np.dtype[Any], kind: type = object) -> Lookup:
    exact = {as_dtype(value, dtype): entry for value, entry in entries.items()}
    values = sorted(value for value in exact if value is not None)
    return Lookup(np.array(values, dtype), np.array([exact[value] for value in values], kind))


def lookup_in(view: BandView | None, entries: Mapping[Any, Any], dtype: np.dtype[Any]) -> Lookup:
    """Entries for a band's real values, which are to be found as they print.

    With no view, the values are classes that were made from the pixels.
    """
    if view is None or not view.is_rounded:
        return exact_lookup(entries, dtype)
    lookup = exact_lookup(entries, np.dtype(float))
    return lookup._replace(slack=view.slack_of(lookup.values))


def listed(values: Iterable[float], view: BandView | None, dtype: np.dtype[Any]) -> Lookup:
    return lookup_in(view, dict.fromkeys(values), dtype)


def is_among(pixels: Array, wanted: Lookup) -> Array:
    """For a few values, the "sort" kind compares with each in turn, which beats a table."""
    if wanted.slack is not None:
        return wanted.places_of(pixels) >= 0
    return np.isin(pixels, wanted.values, kind="sort" if len(wanted.values) < 32 else None)


def take(table: Array, indexes: Array) -> Array:
    """`table[indexes]`, without first widening every index to 64 bits."""
    out = np.empty(indexes.shape, table.dtype)
    _take(frozen(bits_of(table)), frozen(indexes).ravel(), bits_of(out).ravel())
    return out


@kernel
def _take(table: Array, indexes: Array, out: Array) -> None:
    for index in range(len(indexes)):
        out[index] = table[indexes[index]]
