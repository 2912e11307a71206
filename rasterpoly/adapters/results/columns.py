"""The columns of the pipeline's rows, for frames, Arrow and files alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rasterpoly.adapters.rasters.band_view import BandView
from rasterpoly.adapters.rasters.legends import Legend, as_hex, given_legend
from rasterpoly.adapters.rasters.nodata import as_dtype
from rasterpoly.core.jit import Array
from rasterpoly.core.names import free_name
from rasterpoly.core.options import Options

_OWN_NAMES = ("value", "pixels", "name", "color", "area", "lower", "upper", "geometry")


class Coded(NamedTuple):
    """A column with few distinct entries, which may be text, or missing."""

    entries: Array
    codes: Array  # each row's position among them, or −1


class Lookup(NamedTuple):
    """An entry for each of some pixel values."""

    values: Array  # rising
    entries: Array
    slack: Array | None = None  # how far from each a pixel's value may be

    def of(self, values: Array) -> Coded:
        if len(self.values) == 0:
            return Coded(self.entries, np.full(len(values), -1))
        low = high = self.values
        if self.slack is not None:
            low, high = low - self.slack, high + self.slack
        places = np.searchsorted(high, values).clip(max=len(high) - 1)
        is_listed = (low[places] <= values) & (values <= high[places])
        return Coded(self.entries, np.where(is_listed, places, -1))


@dataclass(frozen=True)
class Columns:
    step: Mapping[str, Array]  # in a stack: the band's labels, one in each array
    dtype: np.dtype[Any]  # of `value`, in every band
    extras: Mapping[str, Lookup | None]  # None for what is worked out: areas, or pixels' colours

    def of(self, values: Array, pixels: Array, areas: Array | None) -> dict[str, Array | Coded]:
        values = values.astype(self.dtype, copy=False)
        columns: dict[str, Any] = {
            name: Coded(label, np.zeros(len(values), np.int64)) for name, label in self.step.items()
        }
        columns |= {"value": values, "pixels": pixels}
        for name, lookup in self.extras.items():
            columns[name] = areas if name == "area" else (lookup or _colours(values)).of(values)
        return columns


def columns_for(
    views: list[BandView], dtypes: list[np.dtype[Any]], options: Options
) -> list[Columns]:
    """The columns for each of the views, whose values have these dtypes."""
    dtype = dtypes[0] if len(dtypes) == 1 else _common_dtype(dtypes, views[0].source.name)
    given = None if options.legend is None else given_legend(options.legend)
    wanted = options.columns
    if wanted is None:  # a legend is given to be used
        wanted = [name for name, has in zip(("name", "color"), given or (), strict=False) if has]
    labels = _labels(views[0]) if options.is_stack else {}
    return [
        Columns(
            {name: each[list(view.bands)] for name, each in labels.items()},
            dtype,
            _extras(list(wanted), view, given, dtype, options),
        )
        for view in views
    ]


def _common_dtype(dtypes: list[np.dtype[Any]], name: str) -> np.dtype[Any]:
    common = np.result_type(*set(dtypes))
    if common.kind == "f" and any(each.kind != "f" and each.itemsize == 8 for each in dtypes):
        listed = " and ".join(sorted({each.name for each in dtypes}))
        raise TypeError(f"no one column holds the {listed} of {name}; take its bands one by one")
    return common


def _labels(view: BandView) -> dict[str, Array]:
    """The labels of every band of the source."""
    source, labels = view.source, {}
    if source.driver is not None or not source.axes:
        labels["band"] = np.arange(1, len(source.dtypes) + 1)
    for axis in source.axes:
        labels[free_name(axis.name, _OWN_NAMES)] = axis.labels()
    return labels


def _extras(
    wanted: list[str], view: BandView, given: Legend | None, dtype: np.dtype[Any], options: Options
) -> dict[str, Lookup | None]:
    extras: dict[str, Lookup | None] = {}
    names, colours = given or ({}, {})
    if ("name" in wanted and not names) or ("color" in wanted and not colours):
        own = view.legend() if _has_own_classes(view, options) else None
        names = names or (own.names if own else {})
        colours = colours or (own.colours if own else {})
    for column in wanted:
        if column == "range":
            extras["lower"], extras["upper"] = _ranges(options, dtype)
        elif column == "area" or (column == "color" and options.band == "rgb" and not colours):
            extras[column] = None
        elif entries := names if column == "name" else colours:
            extras[column] = (
                lookup_in(view, entries, dtype)
                if options.keeps_values
                else _lookup(entries, dtype, object)
            )
        else:
            raise ValueError(
                f"{view.source.name} has no {'names' if column == 'name' else 'colours'} for "
                "these classes; pass legend=, a CSV file of value, name and color"
            )
    return extras


def _has_own_classes(view: BandView, options: Options) -> bool:
    """Whether the rows' values are the band's own, which the source's legend describes."""
    return options.keeps_values and view.lookup is None and len(view.bands) == 1


def _ranges(options: Options, dtype: np.dtype[Any]) -> tuple[Lookup, Lookup]:
    """A class lies between the edge of its own number and the one before."""
    edges: list[Any] = [options.threshold] if options.bins is None else list(options.bins)
    before, after = dict(enumerate(edges, 1)), dict(enumerate(edges))
    lower, upper = (before, after) if sorted(edges) == edges else (after, before)
    return _lookup(lower, dtype, float), _lookup(upper, dtype, float)


def lookup_in(view: BandView, entries: Mapping[Any, Any], dtype: np.dtype[Any]) -> Lookup:
    """Entries for a band's real values, which are to be found as they print."""
    if not view.is_rounded:
        return _lookup(entries, dtype, object)
    lookup = _lookup(entries, np.dtype(float), object)
    return lookup._replace(slack=view.slack_of(lookup.values))


def _lookup(entries: Mapping[Any, Any], dtype: np.dtype[Any], kind: type) -> Lookup:
    exact = {as_dtype(value, dtype): entry for value, entry in entries.items()}
    values = sorted(value for value in exact if value is not None)
    return Lookup(np.array(values, dtype), np.array([exact[value] for value in values], kind))


def _colours(values: Array) -> Lookup:
    """The colours that `band="rgb"` packs into values, with one byte or two to a channel."""
    distinct, bits = np.unique(values), 2 * values.itemsize
    texts = [
        as_hex(value >> (bits * channel - 8) & 0xFF for channel in (3, 2, 1))
        for value in distinct.tolist()
    ]
    return Lookup(distinct, np.array(texts, object))
