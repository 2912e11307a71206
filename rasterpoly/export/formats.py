"""The formats that vectors are written in. A new one is a writer, and an entry here."""

import math
from typing import NamedTuple


class Format(NamedTuple):
    """`writer` is a function in this folder, which is imported only when it is needed.

    It takes the features, the temporary file to fill, and the `Output`.
    """

    writer: str
    is_geojson: bool = False  # only GeoJSON takes `precision` and `rfc7946`
    names_layers: bool = False
    keeps_index: bool = False  # it stores what pandas needs to make the same frame again
    longest_name: int | None = None  # of a column
    digits: float = math.inf  # that a number keeps; 0 where everything is text
    holds_empty_text: bool = True


GEOJSON = Format("geojson.write_collection", is_geojson=True)
_GEOJSON_LINES = Format("geojson.write_lines", is_geojson=True)
_PARQUET = Format("parquet.write_parquet", keeps_index=True)

FORMATS = {
    ".geojson": GEOJSON,
    ".json": GEOJSON,
    ".geojsonl": _GEOJSON_LINES,
    ".geojsons": Format("geojson.write_records", is_geojson=True),
    ".ndjson": _GEOJSON_LINES,
    ".jsonl": _GEOJSON_LINES,
    ".parquet": _PARQUET,
    ".geoparquet": _PARQUET,
    ".gpkg": Format("geopackage.write_geopackage", names_layers=True),
    ".fgb": Format("ogr.write_flatgeobuf", names_layers=True),
    ".shp": Format("ogr.write_shapefile", longest_name=10, digits=15, holds_empty_text=False),
    ".csv": Format("csv.write_csv", digits=0),
}
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
