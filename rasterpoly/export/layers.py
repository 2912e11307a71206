"""What a GeoPackage, FlatGeobuf or Shapefile layer can hold, and batches in that form."""

import re
import sqlite3
import struct
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from rasterpoly.adapters.tables.arrow_columns import arrow_type, plain_values, to_arrow
from rasterpoly.core.flat import MISSING, Flat
from rasterpoly.core.names import free_name
from rasterpoly.export.batches import Batch, Features
from rasterpoly.export.wkb import WITH_Z, to_wkb

SHAPEFILE = "ESRI Shapefile"
ELSEWHERE = "write .parquet instead"
_WKB_MULTI_CODES = {"MultiPoint": 4, "MultiLineString": 5, "MultiPolygon": 6}


@dataclass(frozen=True)
class Layer:
    driver: str  # GDAL's name for the format
    name: str
    kind: str  # the declared geometry type
    has_z: bool  # in any row
    is_promoted: bool  # whether single geometries are stored as multiple ones
    given: list[pa.Field]  # the attributes as they come
    fields: list[pa.Field]  # and as they are stored
    geometry_name: str
    id_name: str

    def stored(self, batch: Batch) -> list[pa.Array]:
        """The attributes and then the WKB, or an error if anything would change."""
        columns = [
            _exactly(plain_values(to_arrow(name, column, given.type)), field, self.driver)
            for (name, column), given, field in zip(
                batch.columns.items(), self.given, self.fields, strict=True
            )
        ]
        geometry = batch.geometry
        if not isinstance(geometry, Flat) and shapely.has_m(geometry).any():
            raise ValueError(f"M values would be lost in {self.driver}; {ELSEWHERE}")
        if self.driver != "GPKG" and _has_empty_rows(batch):
            raise ValueError(f"{self.driver} would store an empty geometry as missing; {ELSEWHERE}")
        wkb = to_wkb(geometry)
        return [*columns, _as_multi(wkb, self.kind) if self.is_promoted else wkb]


def layer_of(features: Features, layer_name: str, driver: str) -> Layer:
    names, kinds = list(features.model.columns), features.geometry_kinds()
    _check_names(names, driver)
    given = [pa.field(name, arrow_type(name, features.model.columns[name])) for name in names]
    fields = [_stored_as(field, driver) for field in given]
    kind = _layer_type(kinds, driver)
    return Layer(
        driver=driver,
        name=layer_name,
        kind=kind,
        has_z=any(each.endswith(" Z") for each in kinds),
        is_promoted=len(kinds) > 1 and kind.startswith("Multi"),
        given=given,
        fields=fields,
        geometry_name=free_name("geom", names, ignoring_case=True),
        id_name=free_name("fid", names, ignoring_case=True),
    )


def _has_empty_rows(batch: Batch) -> bool:
    if isinstance(batch.geometry, Flat):
        return bool(((batch.vertex_counts() == 0) & (batch.geometry.kinds != MISSING)).any())
    return bool(shapely.is_empty(batch.geometry).any())


def default_name(target: Path) -> str:
    """The file's name, with a prefix where GeoPackage or SQLite would not take it for a table."""
    name = target.stem.encode(errors="replace").decode()
    return name if _is_plain(name) else f"layer_{name}"


def _is_plain(name: str) -> bool:
    is_reserved = re.match("(?i)gpkg|sqlite_|rtree_|ogr_empty|layer_styles$", name)
    return name[:1].isalnum() and not is_reserved


def check_layers(name: object, target: Path) -> None:
    """Check a layer's name, if one is given, and that replacing the file loses no other layer."""
    if name is not None and not (isinstance(name, str) and _is_plain(name) and name.isprintable()):
        raise ValueError(
            "layer must start with a letter or a digit, and not with gpkg, rtree_ or sqlite_; "
            f"got {name!r}"
        )
    held = []
    address = f"{target.absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
        listed = database.execute("SELECT table_name FROM gpkg_contents").fetchall()
        held = [each for (each,) in listed if each != "layer_styles"]
    # A lone layer is the file itself. But whoever names one may expect it to join the others.
    if len(held) > 1 or (name is not None and held and held[0].lower() != str(name).lower()):
        raise FileExistsError(
            f"{target} holds the layers {', '.join(held)}, which replacing it would lose; "
            "write another file, or delete this one first"
        )


def _as_multi(wkb: pa.Array, kind: str) -> pa.Array:
    """Little-endian ISO WKB, with each single geometry made the one part of a multiple one."""
    code = _WKB_MULTI_CODES[kind.removesuffix(" Z")] + WITH_Z * kind.endswith(" Z")
    header, one_part = struct.pack("<BI", 1, code), struct.pack("<I", 1)
    is_multi = pc.equal(pc.binary_slice(wkb, 0, len(header)), header)
    return pc.binary_join_element_wise(pc.if_else(is_multi, b"", header + one_part), wkb, b"")


def _check_names(names: list[str], driver: str) -> None:
    lowered = [name.lower() for name in names]
    if driver != "FlatGeobuf" and len(set(lowered)) < len(names):
        raise ValueError(
            f"{driver} ignores case, so two columns are named {max(lowered, key=lowered.count)!r}"
        )
    for name in names if driver == SHAPEFILE else ():
        if not 0 < len(name.encode()) <= 10 or name != name.strip():
            raise ValueError(
                f"a Shapefile's column names have 1 to 10 bytes; rename {name!r}, or {ELSEWHERE}"
            )


def _layer_type(kinds: list[str], driver: str) -> str:
    if driver == SHAPEFILE:  # where one part and several are the same type, but for points
        kinds = sorted({kind if "Point" in kind else kind.removeprefix("Multi") for kind in kinds})
        if len(kinds) > 1 or any("Collection" in kind for kind in kinds):
            raise ValueError(
                f"a Shapefile holds one simple geometry type, not {' and '.join(kinds)}; "
                f"{ELSEWHERE}"
            )
        return kinds[0] if kinds else "Polygon"  # it has no type for "unknown"
    if len(kinds) == 2 and f"Multi{min(kinds, key=len)}" in kinds:
        return max(kinds, key=len)
    if driver == "FlatGeobuf" and len(kinds) > 1 and any(kind.endswith(" Z") for kind in kinds):
        raise ValueError(f"FlatGeobuf cannot hold {' and '.join(kinds)} together; {ELSEWHERE}")
    return kinds[0] if len(kinds) == 1 else "Unknown"


def _stored_as(field: pa.Field, driver: str) -> pa.Field:
    kind = plain_values(pa.nulls(0, field.type)).type
    if pa.types.is_null(kind) or pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return field.with_type(pa.large_string())
    if pa.types.is_uint64(kind):
        return field.with_type(pa.int64())
    if pa.types.is_float16(kind):
        return field.with_type(pa.float32())
    if pa.types.is_timestamp(kind) and driver != SHAPEFILE:
        return field.with_type(pa.timestamp("ms", kind.tz and "UTC"))
    fits = (
        pa.types.is_integer(kind)
        or pa.types.is_floating(kind)
        or pa.types.is_boolean(kind)
        or pa.types.is_date(kind)
    )
    if not fits and not (pa.types.is_binary(kind) and driver != SHAPEFILE):
        raise TypeError(f"{driver} cannot hold column {field.name!r}, of type {kind}; {ELSEWHERE}")
    return field.with_type(kind)


def _exactly(column: pa.Array, field: pa.Field, driver: str) -> pa.Array:
    """The column in its stored type, or an error if a value would change."""
    try:
        column = column if column.type == field.type else column.cast(field.type)
        if field.type == pa.large_string() and pc.any(pc.match_substring(column, "\0")).as_py():
            raise ValueError("it has a NUL character")
        if pa.types.is_temporal(field.type):
            _check_years(column)
        if driver == SHAPEFILE:
            _check_dbase(column.drop_null())
    except ValueError as error:
        raise ValueError(
            f"{driver} cannot hold column {field.name!r} exactly: {error}; {ELSEWHERE}"
        ) from error
    return column


def _check_years(column: pa.Array) -> None:
    """Dates are stored as text, with four digits for the year."""
    for year in pc.min_max(pc.year(column)).as_py().values():
        if year is not None and not 1 <= year <= 9999:
            raise ValueError(f"the year {year} is not from 1 to 9999")


def _check_dbase(column: pa.Array) -> None:
    """A Shapefile's attributes are fixed-width text."""
    if column.type == pa.large_string():
        if pc.any(pc.greater(pc.binary_length(column), 254)).as_py():
            raise ValueError("a text is longer than 254 bytes")
        if pc.any(pc.match_substring_regex(column, "^ | $")).as_py():
            raise ValueError("spaces round a text would be dropped")
        if pc.any(pc.equal(column, "")).as_py():
            raise ValueError("an empty text would become a missing one")
    elif column.type == pa.int64():
        is_long = pc.or_(pc.greater_equal(column, 10**18), pc.less_equal(column, -(10**17)))
        if pc.any(is_long).as_py():
            raise ValueError("an integer has more than 18 characters")
    elif pa.types.is_floating(column.type):
        for number in np.unique(column.to_numpy()):
            if not np.isfinite(number) or type(number)(f"{number:.15f}"[:24]) != number:
                raise ValueError(f"{number} does not fit in 15 decimals and 24 characters")
