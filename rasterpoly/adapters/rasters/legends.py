"""The names and colours of classes: from a mapping, a CSV file, or GDAL's description of a band."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rasterpoly.adapters.rasters.class_tables import as_number, class_rows, is_numeral, places_in

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_HEADERS = {
    "value": "value pixelvalue classvalue code classcode gridcode dn classid id class",
    "name": "name classname classnames label category class landcover description",
    "color": "color colour hex hexcode hexcolor hexcolour colorcode colourcode rgb",
    "red": "red r",
    "green": "green g",
    "blue": "blue b",
}
_GDAL_USAGES = {"2": "name", "5": "value", "6": "red", "7": "green", "8": "blue"}
_GDAL_RANGE_START, _GDAL_TEXT = "3", "2"
_GDAL_UNSIGNED_BITS = {"Byte": 8, "UInt8": 8, "UInt16": 16, "UInt32": 32, "UInt64": 64}


class Legend(NamedTuple):
    names: dict[float, str]
    colours: dict[float, str]  # as #rrggbb


def given_legend(given: Any) -> Legend:
    """Read the option `legend`."""
    if isinstance(given, str | os.PathLike):
        return _read_csv(Path(given))
    if not hasattr(given, "items"):
        raise TypeError(
            f"legend must map values to names, or be a CSV file's path; got {type(given).__name__}"
        )
    legend = Legend({}, {})
    for value, entry in given.items():
        name, colour = entry if isinstance(entry, tuple | list) else (entry, None)
        _add(legend, value, name, colour, "the legend")
    return legend


def described_legend(band: "Element", source: str) -> Legend:
    """Read a VRT's band. Its attribute table comes before its category names and colour table."""
    names: dict[float, str] = {
        at: each.text for at, each in enumerate(band.iterfind("CategoryNames/*")) if each.text
    }
    colours: dict[float, str] = {
        value: as_hex(int(entry.get(f"c{channel}", 0)) for channel in (1, 2, 3))
        for value, entry in enumerate(band.iterfind("ColorTable/*"))
    }
    tags = {item.get("key"): item.text for item in band.iterfind("Metadata/MDI")}
    flags = flag_legend(tags, _GDAL_UNSIGNED_BITS.get(band.get("dataType", "")))
    table = band.find("GDALRasterAttributeTable")
    listed = Legend({}, {}) if table is None else _attribute_table(table, source)
    return Legend({**flags.names, **names, **listed.names}, {**colours, **listed.colours})


def flag_legend(attributes: Mapping[Any, Any], unsigned_bits: int | None) -> Legend:
    """Read CF's `flag_values` and `flag_meanings`. With `_Unsigned`, the values come signed."""
    given = attributes.get("flag_values", "")
    values = re.findall(r"[^\s{},]+", given) if isinstance(given, str) else np.ravel(given).tolist()
    names, legend = str(attributes.get("flag_meanings", "")).split(), Legend({}, {})
    if len(names) == len(values) and "flag_masks" not in attributes:
        for value, name in zip(values, names, strict=True):
            number = as_number(value, "flag_values")
            number = number % 2**unsigned_bits if unsigned_bits else number
            _add(legend, number, name, None, "flag_values")
    return legend


def merged(legends: Mapping[str, Legend | None]) -> Legend:
    """Join the legends of some files. A value that they paint in two colours gets neither."""
    named: dict[float, tuple[str, str]] = {}
    painted: dict[float, set[str]] = {}
    for file, legend in legends.items():
        names, colours = legend or ({}, {})
        for value, name in names.items():
            known, other = named.setdefault(value, (name, file))
            if known != name:
                raise ValueError(
                    f"value {value} is {known!r} in {other}, but {name!r} in {file}; give them "
                    "the same classes, or pass legend= with names and colours"
                )
        for value, colour in colours.items():
            painted.setdefault(value, set()).add(colour)
    # A file may list only its own classes, and pad its colour table with black.
    shown = {value: each - {"#000000"} or each for value, each in painted.items()}
    return Legend(
        {value: name for value, (name, _) in named.items()},
        {value: each.pop() for value, each in shown.items() if len(each) == 1},
    )


def _attribute_table(table: "Element", source: str) -> Legend:
    fields, legend = table.findall("FieldDefn"), Legend({}, {})
    usages = [field.findtext("Usage") for field in fields]
    if _GDAL_RANGE_START in usages:  # its rows are ranges of a surface, and no classes
        return legend
    places = places_in([field.findtext("Name", "") for field in fields], _HEADERS)
    places |= {_GDAL_USAGES[usage]: at for at, usage in enumerate(usages) if usage in _GDAL_USAGES}
    texts = [at for at, field in enumerate(fields) if field.findtext("Type") == _GDAL_TEXT]
    if places.get("value") in texts:
        del places["value"]
    if spare := [at for at in texts if at not in places.values()]:
        places.setdefault("name", spare[0])
    rows = [[cell.text or "" for cell in row] for row in table.iterfind("Row")]
    channels = [places[name] for name in ("red", "green", "blue") if name in places]
    levels = [float(row[at] or 0) for row in rows for at in channels]
    scale = 255 if all(level <= 1 for level in levels) else 1  # ArcGIS keeps them as shares
    first, step = float(table.get("Row0Min", 0)), float(table.get("BinSize", 1))
    for number, row in enumerate(rows):
        for at in channels:
            row[at] = str(max(round(float(row[at] or 0) * scale), 0))
        value = row[places["value"]] if "value" in places else first + step * number
        _add(legend, value, *_name_and_colour(row, places), f"the attribute table of {source}")
    return legend


def _read_csv(path: Path) -> Legend:
    legend = Legend({}, {})
    for where, row, places in class_rows(path, _columns_from):
        _add(legend, row[places["value"]], *_name_and_colour(row, places), where)
    if not legend.names and not legend.colours:
        raise ValueError(f"{path} has no classes; expected columns of value, name and color")
    return legend


def _columns_from(row: list[str]) -> dict[str, int]:
    """The columns of a table that starts with this header or class, if one can."""
    if is_numeral(row[0]) and any(row[1:]):
        return dict(zip(("value", "name", "color"), range(len(row)), strict=False))
    places = places_in(row, _HEADERS)
    return places if "value" in places and len(places) > 1 else {}


def _name_and_colour(row: list[str], places: Mapping[str, int]) -> tuple[str | None, str | None]:
    cells = {role: row[place] for role, place in places.items()}
    levels = ",".join(filter(None, map(cells.get, ("red", "green", "blue"))))
    return cells.get("name"), cells.get("color") or levels


def _add(legend: Legend, value: Any, name: Any, colour: Any, where: str) -> None:
    number = as_number(value, where)
    entries = str(name) if name not in (None, "") else None, _as_colour(colour, where)
    for known, entry in zip(legend, entries, strict=True):
        if entry is not None and known.setdefault(number, entry) != entry:
            raise ValueError(f"{where}: value {value} is both {known[number]!r} and {entry!r}")


def _as_colour(given: Any, where: str) -> str | None:
    from PIL import ImageColor

    text = ",".join(map(str, given)) if isinstance(given, tuple | list) else str(given or "")
    levels = re.findall(r"\d+", text) if re.fullmatch(r"[(\d\s,;)]+", text) else []
    if len(levels) in (3, 4) and max(map(int, levels)) <= 255:
        return as_hex(map(int, levels[:3]))
    try:
        named = "#" + text if re.fullmatch("[0-9a-fA-F]{6}", text) else text
        return as_hex(ImageColor.getrgb(named)[:3]) if text else None
    except ValueError as error:
        raise ValueError(
            f"{where}: {text!r} is not a colour such as #2e8b57, seagreen or 46 139 87"
        ) from error


def as_hex(levels: Iterable[int]) -> str:
    return "#" + bytes(levels).hex()
