"""The columns of the pipeline's rows, for frames, Arrow and files alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from rasterpoly.adapters.rasters.band_view import BandView
from rasterpoly.adapters.rasters.legends import Legend, as_hex, given_legend
from rasterpoly.adapters.rasters.lookups import Lookup, exact_lookup, is_among, listed, lookup_in
from rasterpoly.adapters.rasters.reclass import NewValues
from rasterpoly.core.jit import Array
from rasterpoly.core.names import free_name
from rasterpoly.core.options import Options

_MEASURED = ("area", "confidence")
_OWN_NAMES = ("value", "pixels", "name", "color", "lower", "upper", "geometry", *_MEASURED)


class Coded(NamedTuple):
    """A column with few distinct entries, which may be text, or missing."""

    entries: Array
    codes: Array  # each row's position among them, or −1


class ValueColumn(NamedTuple):
    """What a column of the rows' values holds."""

    view: BandView  # the band that they come from, or the first of those
    dtype: np.dtype[Any]
    are_own: bool  # they are the band's real values, and not classes that were made from those

    @property
    def own_view(self) -> BandView | None:
        return self.view if self.are_own else None


class _ByValue(NamedTuple):
    """A column that follows from a column of values."""

    position: int
    lookup: Lookup | None  # None for the colours that `band="rgb"` packs into values

    def of(self, values: list[Array]) -> Coded:
        own = values[self.position]
        lookup = self.lookup or _colours(own)
        return Coded(lookup.entries, lookup.places_of(own))


@dataclass(frozen=True)
class Columns:
    step: Mapping[str, Array]  # in a stack: the band's labels, one in each array
    dtypes: Mapping[str, np.dtype[Any]]  # of `value`, or of `value_1`, `value_2` and so on
    extras: Mapping[str, _ByValue | None]  # None for what is measured

    def of(
        self, values: list[Array], pixels: Array, measured: Mapping[str, Array]
    ) -> dict[str, Array | Coded]:
        dtypes = self.dtypes.values()
        values = [each.astype(to, copy=False) for each, to in zip(values, dtypes, strict=True)]
        columns: dict[str, Any] = {
            name: Coded(label, np.zeros(len(pixels), np.int64)) for name, label in self.step.items()
        }
        columns |= dict(zip(self.dtypes, values, strict=True), pixels=pixels)
        for name, extra in self.extras.items():
            columns[name] = measured[name] if extra is None else extra.of(values)
        return columns


def columns_for(
    rasters: Sequence[list[ValueColumn]], options: Options, mapping: NewValues
) -> list[Columns]:
    """The columns for each of some rasters, which have these values. A stack's share a dtype."""
    first = rasters[0][0].view
    if len(rasters) > 1:
        dtype = _common_dtype([values[0].dtype for values in rasters], first.source.name)
        rasters = [[values[0]._replace(dtype=dtype)] for values in rasters]
    given = None if options.legend is None else given_legend(options.legend)
    wanted = options.columns
    if wanted is None:  # a legend is given to be used
        wanted = [name for name, has in zip(("name", "color"), given or (), strict=False) if has]
    labels = _labels(first) if options.is_stack else {}
    return [
        Columns(
            {name: each[list(values[0].view.bands)] for name, each in labels.items()},
            {_numbered("value", at, values): each.dtype for at, each in enumerate(values)},
            _extras(list(wanted), values, given, options, mapping),
        )
        for values in rasters
    ]


def _numbered(name: str, position: int, values: list[ValueColumn]) -> str:
    return name if len(values) == 1 else f"{name}_{position + 1}"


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
    wanted: list[str],
    values: list[ValueColumn],
    given: Legend | None,
    options: Options,
    mapping: NewValues,
) -> dict[str, _ByValue | None]:
    extras: dict[str, _ByValue | None] = {}
    lookups = [_lookups(wanted, each, given, options, mapping) for each in values]
    for column in wanted:
        if column in _MEASURED:
            extras[column] = None
            continue
        for position, found in enumerate(lookups):
            for name in ("lower", "upper") if column == "range" else (column,):
                extras[_numbered(name, position, values)] = _ByValue(position, found[name])
    return extras


def _lookups(
    wanted: list[str],
    value: ValueColumn,
    given: Legend | None,
    options: Options,
    mapping: NewValues,
) -> dict[str, Lookup | None]:
    """The wanted columns that follow from one column of values."""
    lookups: dict[str, Lookup | None] = {}
    names, colours = given or ({}, {})
    if ("name" in wanted and not names) or ("color" in wanted and not colours):
        own = _own_legend(value, options, mapping)
        names, colours = names or own.names, colours or own.colours
    if "range" in wanted:
        lookups["lower"], lookups["upper"] = _ranges(options, value.dtype)
    for column, entries, word in (("name", names, "names"), ("color", colours, "colours")):
        if column not in wanted:
            continue
        if entries:
            lookups[column] = lookup_in(value.own_view, entries, value.dtype)
        elif column == "color" and options.band == "rgb" and not mapping:
            lookups[column] = None
        else:
            raise ValueError(
                f"{value.view.source.name} has no {word} for these classes; pass legend=, a CSV "
                "file of value, name and color"
            )
    return lookups


def _own_legend(value: ValueColumn, options: Options, mapping: NewValues) -> Legend:
    """What the source says of the rows' values."""
    view, source = value.view, value.view.source
    if options.band == "argmax":
        bands = [name for band, name in enumerate(source.names) if band != source.alpha]
        legend = Legend({at: str(name) for at, name in enumerate(bands) if name}, {})
    elif value.are_own and view.lookup is None and len(view.bands) == 1:
        legend = view.legend()
    else:
        return Legend({}, {})
    if not mapping:
        return legend
    # A class that `reclass` sends elsewhere does not leave its name to one that takes its number.
    moved = [old for old, new in mapping.items() if new != old]
    gone = listed(moved, value.own_view, np.dtype(float))
    names, colours = (_without(each, gone) for each in legend)
    # Colour tables are padded with black, which is no colour for a new class.
    padding = {new for new in mapping.values() if new is not None and colours.get(new) == "#000000"}
    return Legend(names, {each: colours[each] for each in colours if each not in padding})


def _without(entries: dict[float, str], unwanted: Lookup) -> dict[float, str]:
    is_gone = is_among(np.array(list(entries), float), unwanted)
    return dict(compress(entries.items(), ~is_gone))


def _ranges(options: Options, dtype: np.dtype[Any]) -> tuple[Lookup, Lookup]:
    """A class lies between the edge of its own number and the one before."""
    edges: list[Any] = [options.threshold] if options.bins is None else list(options.bins)
    before, after = dict(enumerate(edges, 1)), dict(enumerate(edges))
    lower, upper = (before, after) if sorted(edges) == edges else (after, before)
    return exact_lookup(lower, dtype, float), exact_lookup(upper, dtype, float)


def _colours(values: Array) -> Lookup:
    """The colours that `band="rgb"` packs into values, with one byte or two to a channel."""
    distinct, bits = np.unique(values), 2 * values.itemsize
    texts = [
        as_hex(value >> (bits * channel - 8) & 0xFF for channel in (3, 2, 1))
        for value in distinct.tolist()
    ]
    return Lookup(distinct, np.array(texts, object))
