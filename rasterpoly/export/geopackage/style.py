"""A style for a layer of polygons with a `color` column, in the table where QGIS looks for one."""

import re
import sqlite3
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from rasterpoly.export.layers import Layer

_MOST_CLASSES = 1000
_NO_COLOUR = "#bbbbbb"
# QGIS fixes these columns.
_TABLE = """CREATE TABLE layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT, f_table_schema TEXT,
    f_table_name TEXT, f_geometry_column TEXT, styleName TEXT, styleQML TEXT, styleSLD TEXT,
    useAsDefault BOOLEAN, description TEXT, owner TEXT, ui TEXT,
    update_time DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')))"""


class Classes:
    """Notes the distinct values, names and colours of the rows as they are written."""

    def __init__(self, layer: Layer) -> None:
        self.layer, self.width = layer, len(layer.fields) + 1
        names = [field.name for field in layer.fields]
        self.places = {
            name: names.index(name) for name in ("value", "name", "color") if name in names
        }
        self.found: set[tuple[Any, ...]] = set()
        self.is_wanted = "color" in names and "Polygon" in layer.kind

    def note(self, values: list[Any]) -> None:
        """`values` are row after row, each ending in its geometry."""
        if self.is_wanted:
            columns = (values[place :: self.width] for place in self.places.values())
            self.found.update(zip(*columns, strict=True))
            self.is_wanted = len(self.found) <= _MOST_CLASSES

    def write_style(self, database: sqlite3.Connection) -> None:
        classes = [dict(zip(self.places, each, strict=True)) for each in self.found]
        colours = {each["color"] for each in classes} - {None}
        are_colours = all(re.fullmatch("#[0-9a-fA-F]{6}", str(each)) for each in colours)
        if not self.is_wanted or not colours or not are_colours:
            return
        database.execute(_TABLE)
        database.execute(
            "INSERT INTO gpkg_contents (table_name, data_type, identifier) "
            "VALUES ('layer_styles', 'attributes', 'layer_styles')"
        )
        database.execute(
            "INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, "
            "f_geometry_column, styleName, styleQML, useAsDefault) VALUES ('', '', ?, ?, ?, ?, 1)",
            (self.layer.name, self.layer.geometry_name, self.layer.name, _qml(classes)),
        )


def _as_qgis_text(value: object) -> str:
    """QGIS matches a row to a category by the text of its value, in which 1.0 is "1"."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _qml(classes: list[dict[str, Any]]) -> str:
    """Categories by the first column that tells a row's colour, and a last one for other rows."""
    for key in classes[0]:
        pairs = {(each[key], each["color"]) for each in classes}
        if len(pairs) == len(dict(pairs)) and all(str(value).isprintable() for value, _ in pairs):
            break
    entries = {each[key]: each for each in sorted(classes, key=str) if each[key] is not None}
    document = Element("qgis", version="3.16.0", styleCategories="Symbology")
    renderer = SubElement(document, "renderer-v2", type="categorizedSymbol", attr=key)
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for number, value in enumerate([*sorted(entries), ""]):
        entry, text = entries.get(value, {}), _as_qgis_text(value)
        label = "".join(filter(str.isprintable, str(entry.get("name") or text or "other")))
        about = {"value": text, "type": "double" if isinstance(value, float) else "string"}
        SubElement(categories, "category", about, label=label, symbol=str(number), render="true")
        symbol = SubElement(symbols, "symbol", type="fill", name=str(number), alpha="1")
        fill = SubElement(symbol, "layer", {"class": "SimpleFill", "enabled": "1"})
        levels = ",".join(map(str, bytes.fromhex((entry.get("color") or _NO_COLOUR)[1:] + "ff")))
        # An outline in the fill's own colour hides the seams that antialiasing would leave.
        settings = {"color": levels, "outline_color": levels, "outline_width": "0"}
        for name, setting in settings.items():
            SubElement(fill, "prop", k=name, v=setting)
    return tostring(document, "unicode")
