"""A layer of a vector file, through GDAL, and whether the file is whole."""

import json
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyogrio
import pyproj
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray
from pyogrio.errors import DataLayerError, DataSourceError

from rasterpoly.adapters.tables.geometry_columns import CurvedGeometryError, GeometryColumn
from rasterpoly.adapters.tables.shapefiles import short_part
from rasterpoly.adapters.tables.table import Piece, Table, numbered, one_by_one

_GEOJSON = (".geojson", ".geojsonl", ".geojsons", ".ndjson", ".jsonl")
NEVER_RASTERS = (*_GEOJSON, ".shp", ".fgb")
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

    def __init__(self, path: str, layer: str) -> None:
        self.layer, self._unread = layer, [_read(path, layer)]
        about, schema = next(self._unread[0])
        super().__init__(path, schema, self._sections, None)
        self._main = about["geometry_name"] or "wkb_geometry"
        crs = pyproj.CRS(about["crs"]) if about["crs"] else None
        self.geometries = {self._main: GeometryColumn(crs)}

    def count_rows(self) -> int | None:
        with _blaming(self.name):
            count = int(pyogrio.read_info(self.name, layer=self.layer)["features"])
        return count if count >= 0 else None

    def to_frame(self) -> GeoDataFrame:
        frame = super().to_frame()
        return frame if "geometry" in frame else frame.rename_geometry("geometry")

    def _sections(self, names: list[str]) -> Iterator[list[Piece]]:
        batches = (
            self._unread.pop() if self._unread else islice(_read(self.name, self.layer), 1, None)
        )
        return one_by_one(numbered(batches))

    def _decoded(self, described: GeometryColumn, column: pa.ChunkedArray) -> GeometryArray:
        try:
            return super()._decoded(described, column)
        except CurvedGeometryError:  # GDAL straightens curves, but not for Arrow
            shapes = pyogrio.read_dataframe(self.name, self.layer, columns=[], use_arrow=False)
            return shapes.geometry.array


def _read(path: str, layer: str) -> Iterator[Any]:
    """GDAL's description with the schema, and then the batches."""
    rows = 0
    with _blaming(path):
        with pyogrio.open_arrow(path, layer=layer, use_pyarrow=True) as (about, stream):
            yield about, stream.schema
            for batch in stream:
                rows += len(batch)
                yield batch
        _check_whole(path, layer, rows)


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except (DataSourceError, DataLayerError, OSError) as error:
        raise OSError(f"cannot read {path}: {error}") from error


def _check_whole(path: str, layer: str, rows: int) -> None:
    """GDAL's Arrow stream ends without a word at the first feature that it cannot read."""
    file = Path(path)
    if (file / f"{layer}.shp").is_file():  # a folder of Shapefiles
        file = file / f"{layer}.shp"
    suffix = file.suffix.lower()
    if suffix in (".shp", ".shx", ".dbf") and file.is_file():
        if part := short_part(file):
            raise OSError(f"{part.name} is cut short; get a whole copy")
    elif suffix in (*_GEOJSON, ".json") and file.is_file():
        # A FeatureCollection's last line is no record, and if it is cut short it does not open.
        if not _ends_with_a_record(file) and pyogrio.read_info(path)["driver"] == "GeoJSONSeq":
            raise OSError("its last feature is cut short; get a whole copy")
    elif suffix == ".gpkg" and file.is_file() and not _has_whole_pages(file):
        raise OSError("its last page is cut short; get a whole copy")
    elif suffix in (".fgb", ".gpkg"):
        if rows < (declared := pyogrio.read_info(path, layer=layer)["features"]):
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
    if last.lstrip()[:1] in (b"]", b"}"):  # how a FeatureCollection ends
        return True
    try:
        json.loads(last.decode(errors="replace"), strict=False)
    except ValueError:
        return False
    return True
