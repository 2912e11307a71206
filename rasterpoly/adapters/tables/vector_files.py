"""A layer of a vector file, through GDAL, and whether the file is whole."""

import json
import mmap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
import pyproj
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray
from pyogrio.errors import DataLayerError, DataSourceError

from rasterpoly.adapters.tables.geometry_columns import CurvedGeometryError, GeometryColumn
from rasterpoly.adapters.tables.shapefiles import short_part
from rasterpoly.adapters.tables.table import Piece, Table, numbered, one_by_one
from rasterpoly.geodesy.crs import could_be_lonlat, is_in_degrees

GEOJSON_SUFFIXES = (".geojson", ".geojsonl", ".geojsons", ".ndjson", ".jsonl")
NEVER_RASTERS = (*GEOJSON_SUFFIXES, ".shp", ".fgb")
_ROW_NUMBERS = ("", "fid", "ogc_fid")  # a key with any other name was chosen, and is a column
_TIME = "OFTDateTime"
_RECORD_SEPARATOR = b"\x1e"  # starts each feature of an RFC 8142 sequence


def layers_in(path: str) -> list[str]:
    """The layers that have geometry. There are none if the path is no vector file."""
    try:
        return [name for name, kind in pyogrio.list_layers(path) if kind]
    except DataSourceError as error:
        if Path(path).suffix.lower() in NEVER_RASTERS and Path(path).exists():
            raise OSError(f"cannot read {path}: {error}") from error
        return []


class VectorLayer(Table):
    """Opening a file of text means parsing it, so the stream that describes it is the one read."""

    def __init__(self, path: str, layer: str | None) -> None:
        self.name, self.layer = path, layer
        is_geojson = Path(path).suffix.lower() in (*GEOJSON_SUFFIXES, ".json")
        with _blaming(path):
            self.about = about = pyogrio.read_info(path, layer, force_total_bounds=is_geojson)
        names, key = list(about["fields"]), about["fid_column"]
        self._options = {
            # GDAL recodes for Arrow only when told to, and its own times lose or gain a zone.
            "encoding": None if about["encoding"] == "UTF-8" else about["encoding"],
            "datetime_as_string": True,
            "return_fids": key.lower().rstrip("_") not in _ROW_NUMBERS and key not in names,
        }
        times = [
            name for name, kind in zip(names, about["ogr_types"], strict=True) if kind == _TIME
        ]
        zones = {name: set[str]() for name in times}
        for batch in (
            islice(self._read(columns=times, read_geometry=False), 1, None) if times else ()
        ):
            for name in times:
                zones[name].update(_zones_in(batch[name]).drop_null().unique().to_pylist())

        self._unread = [self._read()]
        schema = next(self._unread[0])
        for name, found in zones.items():
            schema = schema.set(schema.get_field_index(name), pa.field(name, _time_type(found)))
        rows = about["features"] if about["features"] >= 0 else None
        super().__init__(path, schema, self._sections, rows)
        self.geometries = {about["geometry_name"] or "wkb_geometry": GeometryColumn(_crs_of(about))}

    def column(self, piece: Piece, name: str) -> pa.Array:
        kind = self.fields[name].type
        if not pa.types.is_timestamp(kind) or not kind.tz:
            return super().column(piece, name)
        texts = piece.batch[name]  # as in GeoPandas, one with no zone among others is in UTC
        marks = pc.if_else(pc.equal(_zones_in(texts), ""), "Z", "")
        return pc.binary_join_element_wise(texts, marks, "").cast(kind)

    def to_frame(self) -> GeoDataFrame:
        frame = super().to_frame()
        return frame if "geometry" in frame else frame.rename_geometry("geometry")

    def _sections(self, names: list[str]) -> Iterator[list[Piece]]:
        batches = self._unread.pop() if self._unread else islice(self._read(), 1, None)
        yield from one_by_one(numbered(batches, self.name))

    def _read(self, **choice: Any) -> Iterator[Any]:
        """The schema, and then the batches."""
        rows, options = 0, {**self._options, **choice}
        with _blaming(self.name):
            with pyogrio.open_arrow(self.name, self.layer, use_pyarrow=True, **options) as opened:
                yield opened[1].schema
                for batch in opened[1]:
                    batch.validate(full=True)  # GDAL passes on text that is not UTF-8
                    rows += len(batch)
                    yield batch
            _check_whole(self.name, self.about, rows)

    def _decoded(self, described: GeometryColumn, column: pa.ChunkedArray) -> GeometryArray:
        try:
            return super()._decoded(described, column)
        except CurvedGeometryError:  # GDAL straightens curves, but not for Arrow
            shapes = pyogrio.read_dataframe(self.name, self.layer, columns=[], use_arrow=False)
            return GeometryArray(np.asarray(shapes.geometry), described.crs)


def _crs_of(about: Mapping[str, Any]) -> pyproj.CRS | None:
    """GDAL takes GeoJSON that names no CRS for WGS 84, also where it is in pixels."""
    crs = pyproj.CRS(about["crs"]) if about["crs"] else None
    if about["driver"].startswith("GeoJSON") and is_in_degrees(crs) and about["total_bounds"]:
        return crs if could_be_lonlat(about["total_bounds"]) else None
    return crs


def _zones_in(times: pa.Array) -> pa.Array:
    """What follows the seconds in each ISO 8601 text: nothing, "Z", or an offset."""
    return pc.replace_substring_regex(times, r"^.*T[\d:.]*", "")


def _time_type(zones: set[str]) -> pa.DataType:
    """As in GeoPandas, times keep an offset that they all have, and mixed ones are in UTC."""
    if zones <= {""}:
        return pa.timestamp("ms")
    return pa.timestamp("ms", zones.pop() if len(zones) == 1 and "Z" not in zones else "UTC")


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except (DataSourceError, DataLayerError, pa.ArrowInvalid, OSError) as error:
        raise OSError(f"cannot read {path}: {error}") from error


def _check_whole(path: str, about: Mapping[str, Any], rows: int) -> None:
    """GDAL's Arrow stream ends without a word at the first feature that it cannot read."""
    file, layer = Path(path), about["layer_name"]
    if (file / f"{layer}.shp").is_file():  # a folder of Shapefiles
        file = file / f"{layer}.shp"
    suffix = file.suffix.lower()
    if suffix in (".shp", ".shx", ".dbf") and file.is_file():
        if part := short_part(file):
            raise OSError(f"{part.name} is cut short; get a whole copy")
    elif suffix in (*GEOJSON_SUFFIXES, ".json") and file.is_file():
        if about["driver"] == "GeoJSONSeq" and not _ends_with_a_record(file):
            raise OSError("its last feature is cut short; get a whole copy")
    elif suffix == ".gpkg" and file.is_file() and not _has_whole_pages(file):
        raise OSError("its last page is cut short; get a whole copy")
    elif suffix in (".fgb", ".gpkg"):
        if rows < (declared := about["features"]):
            raise OSError(f"it has {rows:,} of its {declared:,} features; get a whole copy")
    else:  # feature by feature, GDAL does report errors
        pyogrio.raw.read(path, layer=layer, read_geometry=False, return_fids=True)


def _has_whole_pages(file: Path) -> bool:
    """SQLite takes the missing end of a page for zeros. Its header gives 65,536 bytes as 1."""
    with file.open("rb") as opened:
        page_bytes = int.from_bytes(opened.read(18)[16:], "big")
    return file.stat().st_size % (page_bytes if page_bytes > 1 else 2**16) == 0


def _ends_with_a_record(file: Path) -> bool:
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as text:
        separator = _RECORD_SEPARATOR if text[:1] == _RECORD_SEPARATOR else b"\n"
        end = len(text)
        while text[end - 1 : end].isspace():
            end -= 1
        start = text.rfind(separator, 0, end) + 1
        last = text[start:end] if start else b"{}"  # GDAL has parsed a lone line to open it
    try:
        json.loads(last.decode(errors="replace"), strict=False)
    except ValueError:
        return False
    return True
