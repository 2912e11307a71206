"""The tables and triggers that make an SQLite file a GeoPackage 1.2 with one indexed layer."""

import sqlite3
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
import pyproj

from rasterpoly.export.layers import Layer
from rasterpoly.geodesy.crs import same_crs

_STANDARD = "http://www.geopackage.org/spec120/"
_OWN_SRS_ID = 100_000
_UNDEFINED = "undefined"


class _CrsRow(NamedTuple):
    """A row of the table of CRSs."""

    name: str
    number: int
    organization: str
    wkt1: str = _UNDEFINED
    wkt2: str = _UNDEFINED


# GDAL reads this entry as no CRS; the standard's own, −1 and 0, it reads as CRSs of unknown datum.
_NO_CRS = _CrsRow(
    "Undefined SRS",
    99_999,
    "GDAL",
    'LOCAL_CS["Undefined SRS",LOCAL_DATUM["unknown",32767],UNIT["unknown",0],'
    'AXIS["Easting",EAST],AXIS["Northing",NORTH]]',
)
_SQL_TYPES = {
    "BOOLEAN": [pa.bool_()],
    "SMALLINT": [pa.int8(), pa.uint8(), pa.int16()],
    "MEDIUMINT": [pa.uint16(), pa.int32()],
    "INTEGER": [pa.uint32(), pa.int64()],
    "FLOAT": [pa.float32()],
    "REAL": [pa.float64()],
    "TEXT": [pa.large_string()],
    "BLOB": [pa.binary()],
    "DATE": [pa.date32(), pa.date64()],
    "DATETIME": [pa.timestamp("ms"), pa.timestamp("ms", "UTC")],
}
# The standard fixes these. The last is GDAL's, and saves it counting the rows.
_TABLES = """
PRAGMA application_id = 0x47504B47;
PRAGMA user_version = 10200;
CREATE TABLE gpkg_contents (
    table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE,
    description TEXT DEFAULT '',
    last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
    min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE,
    srs_id INTEGER REFERENCES gpkg_spatial_ref_sys (srs_id));
CREATE TABLE gpkg_geometry_columns (
    table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents (table_name),
    column_name TEXT NOT NULL, geometry_type_name TEXT NOT NULL,
    srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys (srs_id),
    z TINYINT NOT NULL, m TINYINT NOT NULL, PRIMARY KEY (table_name, column_name));
CREATE TABLE gpkg_extensions (
    table_name TEXT, column_name TEXT, extension_name TEXT NOT NULL, definition TEXT NOT NULL,
    scope TEXT NOT NULL, UNIQUE (table_name, column_name, extension_name));
CREATE TABLE gpkg_ogr_contents (
    table_name TEXT NOT NULL PRIMARY KEY, feature_count INTEGER DEFAULT NULL)
"""


def quoted(name: str, mark: str = '"') -> str:
    return mark + name.replace(mark, 2 * mark) + mark


def index_name(layer: Layer) -> str:
    return f"rtree_{layer.name}_{layer.geometry_name}"


def create_tables(database: sqlite3.Connection, layer: Layer, crs: pyproj.CRS | None) -> int:
    """Create the catalogue, and an empty layer and index. Return the number of the CRS."""
    for statement in _TABLES.split(";"):
        database.execute(statement)
    srs_id = _create_crs_table(database, crs)
    kind = "GEOMETRY" if layer.kind == "Unknown" else layer.kind.removesuffix(" Z").upper()
    z = 1 if layer.kind.endswith(" Z") else 2 if layer.has_z else 0  # all, some or no rows
    sql_type = {each: name for name, types in _SQL_TYPES.items() for each in types}
    columns = [
        f"{layer.id_name} INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL",
        *(f"{quoted(field.name)} {sql_type[field.type]}" for field in layer.fields),
        f"{layer.geometry_name} {kind}",  # last, where SQLite can make room without using memory
    ]
    database.execute(f"CREATE TABLE {quoted(layer.name)} ({', '.join(columns)})")
    database.execute(
        f"CREATE VIRTUAL TABLE {quoted(index_name(layer))} USING rtree(id, minx, maxx, miny, maxy)"
    )
    database.execute(
        "INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id) "
        "VALUES (?, 'features', ?, ?)",
        (layer.name, layer.name, srs_id),
    )
    database.execute(
        "INSERT INTO gpkg_geometry_columns VALUES (?, ?, ?, ?, ?, 0)",
        (layer.name, layer.geometry_name, kind, srs_id, z),
    )
    database.execute(
        "INSERT INTO gpkg_extensions VALUES (?, ?, 'gpkg_rtree_index', ?, 'write-only')",
        (layer.name, layer.geometry_name, f"{_STANDARD}#extension_rtree"),
    )
    return srs_id


def _create_crs_table(database: sqlite3.Connection, crs: pyproj.CRS | None) -> int:
    """Enter the three CRSs that every GeoPackage has, and the layer's. Return its number."""
    own = _entry_for(crs) if crs else _NO_CRS
    # Where the first version of WKT cannot say it all, an extension holds the second.
    is_extended = crs is not None and (
        own.wkt1 == _UNDEFINED or (own.organization != "EPSG" and not crs.equals(own.wkt1))
    )
    extension = ", definition_12_063 TEXT NOT NULL" if is_extended else ""
    database.execute(
        "CREATE TABLE gpkg_spatial_ref_sys (srs_name TEXT NOT NULL, "
        "srs_id INTEGER NOT NULL PRIMARY KEY, organization TEXT NOT NULL, "
        "organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT"
        f"{extension})"
    )
    for name, number, organization, wkt1, wkt2 in (
        own,
        _CrsRow("Undefined Cartesian SRS", -1, "NONE"),
        _CrsRow("Undefined geographic SRS", 0, "NONE"),
        _entry_for(pyproj.CRS(4326)),
    ):
        row = [name, number, organization, number, wkt1, None, *([wkt2] if is_extended else [])]
        marks = ",".join("?" for _ in row)
        database.execute(f"INSERT OR IGNORE INTO gpkg_spatial_ref_sys VALUES ({marks})", row)
    if is_extended:
        database.execute(
            "INSERT INTO gpkg_extensions VALUES "
            "('gpkg_spatial_ref_sys', 'definition_12_063', 'gpkg_crs_wkt', ?, 'read-write')",
            (f"{_STANDARD}#extension_crs_wkt",),
        )
    return own.number


def _entry_for(crs: pyproj.CRS) -> _CrsRow:
    code, wkt1 = _epsg_code(crs), _UNDEFINED
    with suppress(pyproj.exceptions.CRSError):
        wkt1 = crs.to_wkt("WKT1_GDAL")
    return _CrsRow(crs.name, code or _OWN_SRS_ID, "EPSG" if code else "NONE", wkt1, crs.to_wkt())


def _epsg_code(crs: pyproj.CRS) -> int | None:
    """The code that the CRS claims, if that is true: readers believe it over the definition."""
    claim = crs.to_json_dict().get("id", {})
    with suppress(pyproj.exceptions.CRSError):
        if claim.get("authority") == "EPSG" and same_crs(crs, claim["code"]):
            return int(claim["code"])
    return None


def finish(database: sqlite3.Connection, layer: Layer, rows: int, extent: list[float]) -> None:
    """Record what was written, and add the triggers that keep index and count true under edits."""
    database.execute("UPDATE gpkg_contents SET (min_x, min_y, max_x, max_y) = (?, ?, ?, ?)", extent)
    database.execute("INSERT INTO gpkg_ogr_contents VALUES (?, ?)", (layer.name, rows))
    table, index = quoted(layer.name), quoted(index_name(layer))
    fid, geom = layer.id_name, layer.geometry_name
    sides = ", ".join(f"ST_{side}(NEW.{geom})" for side in ("MinX", "MaxX", "MinY", "MaxY"))
    add = f"INSERT OR REPLACE INTO {index} VALUES (NEW.{fid}, {sides});"
    drop_old, drop_new = (f"DELETE FROM {index} WHERE id = {row}.{fid};" for row in ("OLD", "NEW"))
    filled = f"(NEW.{geom} NOT NULL AND NOT ST_IsEmpty(NEW.{geom}))"
    reshaped = f"UPDATE OF {geom} ON {table} WHEN OLD.{fid} = NEW.{fid}"
    renumbered = f"UPDATE ON {table} WHEN OLD.{fid} != NEW.{fid}"
    for_index = {
        "insert": (f"INSERT ON {table} WHEN {filled}", add),
        "update1": (f"{reshaped} AND {filled}", add),
        "update2": (f"{reshaped} AND NOT {filled}", drop_old),
        "update3": (f"{renumbered} AND {filled}", drop_old + add),
        "update4": (f"{renumbered} AND NOT {filled}", drop_old + drop_new),
        "delete": (f"DELETE ON {table} WHEN OLD.{geom} NOT NULL", drop_old),
    }
    triggers = {f"{index_name(layer)}_{name}": each for name, each in for_index.items()}
    this_layer = "lower(table_name) = lower({})".format(quoted(layer.name, "'"))
    for event, change in (("insert", "+ 1"), ("delete", "- 1")):
        triggers[f"trigger_{event}_feature_count_{layer.name}"] = (
            f"{event.upper()} ON {table}",
            f"UPDATE gpkg_ogr_contents SET feature_count = feature_count {change} "
            f"WHERE {this_layer};",
        )
    for name, (event, action) in triggers.items():
        database.execute(f"CREATE TRIGGER {quoted(name)} AFTER {event} BEGIN {action} END")
