"""Finding a table's columns of WKB or GeoArrow geometry, and decoding one."""

import json
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyproj
import shapely
from geopandas import GeoSeries
from geopandas.array import GeometryArray

from rasterpoly.core.jit import Array
from rasterpoly.geodesy.crs import parse_crs

BINARY = (pa.binary(), pa.large_binary())
EXTENSION_NAME, EXTENSION_DETAILS = b"ARROW:extension:name", b"ARROW:extension:metadata"
WKB = "geoarrow.wkb"
_USUAL_NAMES = ("geometry", "geom", "wkb", "wkb_geometry")  # of WKB that nothing marks as such


class CurvedGeometryError(ValueError):
    """Shapely has no curves."""


class GeometryColumn(NamedTuple):
    crs: pyproj.CRS | None
    encoding: str = WKB  # the name of GeoArrow's extension type

    def decoded(self, column: pa.ChunkedArray, source: str) -> GeometryArray:
        if column.type in BINARY:
            return GeometryArray(from_wkb(column, source), self.crs)
        field = pa.field("geometry", column.type, metadata={EXTENSION_NAME: self.encoding})
        shapes = GeoSeries.from_arrow(_Marked(field, column.combine_chunks()))
        return GeometryArray(np.asarray(shapes), self.crs)


class _Marked(NamedTuple):
    """An array with the marks of a field, which is how GeoPandas tells the encoding."""

    field: pa.Field
    array: pa.Array

    def __arrow_c_array__(self, requested_schema: Any = None) -> tuple[Any, Any]:
        return self.field.__arrow_c_schema__(), self.array.__arrow_c_array__()[1]


def from_wkb(column: pa.Array | pa.ChunkedArray, source: str) -> Array:
    try:
        return np.asarray(shapely.from_wkb(column.to_numpy(zero_copy_only=False)))
    except (shapely.errors.GEOSException, NotImplementedError) as error:
        kind = CurvedGeometryError if isinstance(error, NotImplementedError) else ValueError
        raise kind(f"{source} has geometry that cannot be read: {error}") from error


def geometry_columns(schema: pa.Schema) -> tuple[dict[str, GeometryColumn], list[str]]:
    """The columns of geometry, main one first, and the columns that only repeat their bounds."""
    geo = json.loads((schema.metadata or {}).get(b"geo", "{}"))
    described = geo.get("columns", {})
    found = {
        name: GeometryColumn(
            _crs(described[name].get("crs", "OGC:CRS84")),
            f"geoarrow.{described[name].get('encoding', 'wkb').lower()}",
        )
        for name in sorted(described, key=lambda name: name != geo.get("primary_column"))
        if name in schema.names
    }
    for field in schema:
        marks = field.metadata or {}
        kind = getattr(field.type, "extension_name", marks.get(EXTENSION_NAME, b"").decode())
        if kind.startswith("geoarrow.") or kind == "ogc.wkb":
            serialize = getattr(field.type, "__arrow_ext_serialize__", None)
            details = serialize() if serialize else marks.get(EXTENSION_DETAILS)
            crs = _crs(json.loads(details or "{}").get("crs"))
            found.setdefault(field.name, GeometryColumn(crs, kind))
    unmarked = [
        each.name for each in schema if each.name.lower() in _USUAL_NAMES and each.type in BINARY
    ]
    boxes = [
        each["covering"]["bbox"]["xmin"][0] for each in described.values() if "covering" in each
    ]
    return found or dict.fromkeys(unmarked[:1], GeometryColumn(None)), boxes


def _crs(given: Any) -> pyproj.CRS | None:
    """Parsing PROJJSON takes longer than reading a small file, and text is parsed only once."""
    if given is None:
        return None
    try:
        return parse_crs(json.dumps(given) if isinstance(given, dict) else str(given))
    except pyproj.exceptions.CRSError as error:
        raise ValueError(f"the geometry's CRS cannot be read: {error}") from error
