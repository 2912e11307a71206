"""Reading vector files, and telling them from rasters."""

import json
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import geopandas
import pandas as pd
import pyarrow as pa
import pyogrio
import pyproj
from geopandas import GeoDataFrame
from pyogrio.errors import DataLayerError, DataSourceError
from shapely.errors import GEOSException

from rasterpoly.adapters.tables.shapefiles import short_part

# Integers and booleans stay so where some are missing, and so long ids keep every digit.
_NULLABLE = {
    pa.from_numpy_dtype(kind.numpy_dtype): kind
    for kind in map(pd.api.types.pandas_dtype, ["Int16", "Int32", "Int64", "boolean"])
}
_TO_PANDAS = {"types_mapper": _NULLABLE.get, "use_threads": False}
LAYER_ADVICE = "choose one with layer="
_GEOJSON = (".geojson", ".geojsonl", ".geojsons", ".ndjson", ".jsonl")
_NEVER_RASTERS = (*_GEOJSON, ".shp", ".fgb")
_RECORD_SEPARATOR = b"\x1e"  # starts each feature of an RFC 8142 sequence


def read_vector(
    path: str, layer: str | None = None, advice: str = LAYER_ADVICE
) -> GeoDataFrame | None:
    """The file's features, or None if it is no vector file. One that is cut short is an error."""
    suffix = Path(path).suffix.lower()
    if suffix in (".parquet", ".geoparquet"):
        try:
            return geopandas.read_parquet(path, to_pandas_kwargs=_TO_PANDAS)
        except ValueError as error:
            raise ValueError(f"cannot read {path} as GeoParquet: {error}") from error
    layer = layer_in(path, layer, advice)
    if layer is None:
        return None
    with _blaming(path):
        frame = _read_layer(path, layer)
        _check_whole(path, layer, len(frame))
    return frame


def layer_in(path: str, layer: str | None, advice: str) -> str | None:
    """The one that is named, or the only one; None if the path is no vector file."""
    try:
        layers = [name for name, kind in pyogrio.list_layers(path) if kind]
    except DataSourceError as error:
        if Path(path).suffix.lower() in _NEVER_RASTERS and Path(path).exists():
            raise OSError(f"cannot read {path}: {error}") from error
        return None
    if layers and layer not in layers and (layer is not None or len(layers) > 1):
        raise ValueError(f"{path} has the layers {', '.join(layers)}; {advice}")
    return (layer or layers[0]) if layers else None


def describe_layer(path: str, layer: str) -> tuple[pa.Schema, pyproj.CRS | None, int]:
    """Its columns, its CRS, and its number of rows, or −1 if that would take long to count."""
    with _blaming(path), pyogrio.open_arrow(path, layer=layer, use_pyarrow=True) as (about, stream):
        crs = pyproj.CRS(about["crs"]) if about["crs"] else None
        return stream.schema, crs, pyogrio.read_info(path, layer=layer)["features"]


def read_batches(path: str, layer: str) -> Iterator[pa.RecordBatch]:
    rows = 0
    with _blaming(path):
        with pyogrio.open_arrow(path, layer=layer, use_pyarrow=True) as (_, stream):
            for batch in stream:
                rows += len(batch)
                yield batch
        _check_whole(path, layer, rows)


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except (DataSourceError, DataLayerError, GEOSException, OSError) as error:
        raise OSError(f"cannot read {path}: {error}") from error


def _read_layer(path: str, layer: str) -> GeoDataFrame:
    options = {"layer": layer, "use_arrow": True, "arrow_to_pandas_kwargs": _TO_PANDAS}
    try:
        return pyogrio.read_dataframe(path, **options)
    except NotImplementedError:  # Shapely has no curves; GDAL straightens them, but not for Arrow
        shapes = pyogrio.read_dataframe(path, layer=layer, columns=[], use_arrow=False)
        table = pyogrio.read_dataframe(path, read_geometry=False, **options)
        return GeoDataFrame(table, geometry=shapes.geometry)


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
