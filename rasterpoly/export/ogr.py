"""GeoPackage, FlatGeobuf and Shapefile, as one Arrow stream into GDAL."""

import re
import sqlite3
import struct
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
import pyproj
import shapely
from geopandas import GeoDataFrame
from pyogrio.errors import DataLayerError, DataSourceError

from rasterpoly.adapters.geometries import as_geometries
from rasterpoly.adapters.shapefiles import short_part
from rasterpoly.export.batches import attributes_of
from rasterpoly.export.staging import check_room
from rasterpoly.export.tables import Features, converted, geometries_as_text, schema_of, to_arrow

DRIVERS = {".gpkg": "GPKG", ".fgb": "FlatGeobuf", ".shp": "ESRI Shapefile"}
_SHAPEFILE = DRIVERS[".shp"]
_SHAPEFILE_BYTES = 2**31 - 1
_ROWS_TO_GDAL = 1024
_ELSEWHERE = "write .parquet instead"
_WKB_FIELD = {"ARROW:extension:name": "ogc.wkb"}
_WKB_MULTI_CODES = {"MultiPoint": 4, "MultiLineString": 5, "MultiPolygon": 6}
_WKB_Z = 1000  # added to a type's code


def write_ogr(features: Features, draft: Path, target: Path, threads: int | None) -> None:
    """Write the draft of `target`, and check it: GDAL keeps quiet about errors on closing."""
    with _plainly_named(draft) as path:
        try:
            _write_layer(features, path, _layer_name(target.stem), threads)
        except _GdalError as error:
            check_room(draft.parent)  # the system's reason is the better one, if it has one
            cause = str(error).replace(str(path.with_suffix("")), target.stem)
            raise OSError(f"cannot write {target}: {cause}") from error


class _GdalError(Exception):
    """The file could not be written, through no fault in the features."""


@contextmanager
def _in_gdal() -> Iterator[None]:
    try:
        yield
    except (DataSourceError, DataLayerError, RuntimeError, sqlite3.Error) as error:
        raise _GdalError(error) from error


def _write_layer(features: Features, path: Path, layer: str, threads: int | None) -> None:
    driver, model = DRIVERS[path.suffix], features.model
    attributes = attributes_of(model)
    _check_names(list(attributes.columns), driver)
    given = schema_of(geometries_as_text(attributes))
    geometry_name, id_name = (_unused(name, given.names) for name in ("geom", "fid"))
    fields = [_stored_as(field, driver) for field in given]
    schema = pa.schema([*fields, pa.field(geometry_name, pa.binary(), metadata=_WKB_FIELD)])
    kinds = features.geometry_kinds()
    layer_type = _layer_type(kinds, driver)
    is_promoted = len(kinds) > 1 and layer_type.startswith("Multi")

    def convert(batch: GeoDataFrame) -> pa.Table:
        table = to_arrow(geometries_as_text(attributes_of(batch)), given)
        geometries = as_geometries(batch)
        if shapely.has_m(geometries).any():
            raise ValueError(f"M values would be lost in {driver}; {_ELSEWHERE}")
        if driver != "GPKG" and shapely.is_empty(geometries).any():
            raise ValueError(f"{driver} would store an empty geometry as missing; {_ELSEWHERE}")
        wkb = pa.array(shapely.to_wkb(geometries, flavor="iso"), pa.binary())
        return pa.table([*table.columns, wkb], schema.names)

    failures: list[BaseException] = []
    rows = 0

    def batches() -> Generator[pa.RecordBatch]:
        nonlocal rows
        try:
            for table in features.tables or converted(features, convert, threads):
                rows += len(table)
                columns = [
                    _exactly(*pair, driver) for pair in zip(table.columns, schema, strict=True)
                ]
                if is_promoted:
                    columns[-1] = _as_multi(columns[-1], layer_type)
                # GDAL holds the interpreter lock through a batch; short ones let other threads on.
                yield from pa.table(columns, schema).to_batches(_ROWS_TO_GDAL)
                _check_size(path)
        except GeneratorExit:
            raise
        except BaseException as error:  # GDAL would turn it into a message, even Ctrl-C
            failures.append(error)
            raise

    options = {
        "GPKG": {"GEOMETRY_NAME": geometry_name, "FID": id_name},
        # Its index would reorder the rows, and refuse missing geometries.
        "FlatGeobuf": {"SPATIAL_INDEX": "NO"},
    }
    prj = _prj_text(model.crs, path) if driver == _SHAPEFILE and model.crs else None

    def to_gdal(source: pa.RecordBatchReader | pa.Table, options: dict[str, str] | None) -> None:
        # The field's metadata marks the geometry. Were it named here as well, pyogrio would warn
        # of a frame with no CRS.
        with _in_gdal():
            pyogrio.write_arrow(
                source,
                path,
                layer=None if driver == _SHAPEFILE else layer,
                driver=driver,
                geometry_type=layer_type,
                crs=model.crs.to_wkt() if model.crs and not prj else None,
                layer_options=options,
            )

    with (
        closing(batches()) as stream,
        _without_index_thread(path) if driver == "GPKG" and threads == 1 else nullcontext(),
    ):
        try:
            to_gdal(pa.RecordBatchReader.from_batches(schema, stream), options.get(driver))
        except _GdalError:
            if failures:
                raise failures[0] from None
            raise
    if driver == "FlatGeobuf" and rows == 0:  # with no index, GDAL 3.9 writes not even a header
        to_gdal(schema.empty_table(), None)
    _check_size(path)
    _check_written(path, rows)
    if prj:
        path.with_suffix(".prj").write_text(prj, "utf-8")


def _check_size(path: Path) -> None:
    """GDAL goes on writing a Shapefile beyond the size that other programs can read."""
    for part in (path, path.with_suffix(".dbf")) if path.suffix == ".shp" else ():
        if part.exists() and part.stat().st_size > _SHAPEFILE_BYTES:
            raise ValueError(f"a Shapefile's {part.suffix} holds at most 2 GB; {_ELSEWHERE}")


def _check_written(path: Path, rows: int) -> None:
    with _in_gdal():
        found = pyogrio.read_info(path, layer=0, force_feature_count=True)
    if found["features"] != rows:
        raise _GdalError(f"only {found['features']:,} of {rows:,} rows reached the file")
    if path.suffix == ".gpkg" and not found["capabilities"]["fast_spatial_filter"]:
        raise _GdalError("there was no room for its spatial index")
    if path.suffix == ".shp" and (part := short_part(path)):
        raise _GdalError(f"there was no room for the end of {part}")


@contextmanager
def _plainly_named(draft: Path) -> Iterator[Path]:
    """Another way to the draft, if pyogrio would take its path for an address, as with a "!"."""
    if pyogrio.util.vsi_path(str(draft)) == str(draft):
        yield draft
        return
    with TemporaryDirectory() as folder:
        link = Path(folder, "link")
        link.symlink_to(draft.parent, target_is_directory=True)
        yield link / draft.name


@contextmanager
def _without_index_thread(path: Path) -> Iterator[None]:
    """GDAL indexes a GeoPackage's first layer on a thread, so an empty one goes first for a while.

    The setting that would stop the thread belongs to the whole process.
    """
    with _in_gdal():
        pyogrio.write_arrow(pa.table({"a": pa.array([], pa.int8())}), path, layer="_first")
    yield
    with _in_gdal(), closing(sqlite3.connect(path)) as database:
        database.executescript(
            """
            BEGIN;
            DROP TABLE _first;
            DELETE FROM gpkg_contents WHERE table_name = '_first';
            DELETE FROM gpkg_ogr_contents WHERE table_name = '_first';
            COMMIT;
            """
        )


def _prj_text(crs: pyproj.CRS, path: Path) -> str:
    """The CRS in a form that GDAL reads back unchanged, as tried on an empty Shapefile."""
    nothing = pa.schema([pa.field("geom", pa.binary(), metadata=_WKB_FIELD)]).empty_table()
    with TemporaryDirectory(dir=path.parent) as folder, _in_gdal():
        trial = Path(folder, path.name)
        pyogrio.write_arrow(nothing, trial, geometry_type="Point")
        for dialect in ("WKT1_ESRI", "WKT1_GDAL"):  # the usual one has no datum shifts
            with suppress(pyproj.exceptions.CRSError, pyogrio.errors.CRSError):
                text = crs.to_wkt(dialect)
                trial.with_suffix(".prj").write_text(text, "utf-8")
                found = pyogrio.read_info(trial)["crs"]
                if found and crs.equals(found, ignore_axis_order=True):
                    return str(text)
    raise ValueError(
        f"a Shapefile cannot hold the CRS {crs.name!r} exactly; reproject, or {_ELSEWHERE}"
    )


def _layer_name(stem: str) -> str:
    """The file's name, with a prefix where GeoPackage or SQLite would not take it for a table."""
    name = stem.encode(errors="replace").decode()
    is_plain = name[:1].isalnum() and not re.match("(?i)gpkg|sqlite_|rtree_|ogr_empty", name)
    return name if is_plain else f"layer_{name}"


def _as_multi(wkb: pa.ChunkedArray, kind: str) -> pa.ChunkedArray:
    """Little-endian ISO WKB, with each single geometry made the one part of a multiple one."""
    code = _WKB_MULTI_CODES[kind.removesuffix(" Z")] + _WKB_Z * kind.endswith(" Z")
    header, one_part = struct.pack("<BI", 1, code), struct.pack("<I", 1)
    is_multi = pc.equal(pc.binary_slice(wkb, 0, len(header)), header)
    return pc.binary_join_element_wise(pc.if_else(is_multi, b"", header + one_part), wkb, b"")


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"{name}_", taken) if name in map(str.lower, taken) else name


def _check_names(names: list[str], driver: str) -> None:
    lowered = pd.Index([name.lower() for name in names])
    if driver != "FlatGeobuf" and not lowered.is_unique:
        raise ValueError(
            f"{driver} ignores case, so two columns are named {lowered[lowered.duplicated()][0]!r}"
        )
    for name in names if driver == _SHAPEFILE else ():
        if not 0 < len(name.encode()) <= 10 or name != name.strip():
            raise ValueError(
                f"a Shapefile's column names have 1 to 10 bytes; rename {name!r}, or {_ELSEWHERE}"
            )


def _layer_type(kinds: list[str], driver: str) -> str:
    if driver == _SHAPEFILE:  # where one part and several are the same type, but for points
        kinds = sorted({kind if "Point" in kind else kind.removeprefix("Multi") for kind in kinds})
        if len(kinds) > 1 or any("Collection" in kind for kind in kinds):
            raise ValueError(
                f"a Shapefile holds one simple geometry type, not {' and '.join(kinds)}; "
                f"{_ELSEWHERE}"
            )
        return kinds[0] if kinds else "Polygon"  # it has no type for "unknown"
    if len(kinds) == 2 and f"Multi{min(kinds, key=len)}" in kinds:
        return max(kinds, key=len)
    if driver == "FlatGeobuf" and len(kinds) > 1 and any(kind.endswith(" Z") for kind in kinds):
        raise ValueError(f"FlatGeobuf cannot hold {' and '.join(kinds)} together; {_ELSEWHERE}")
    return kinds[0] if len(kinds) == 1 else "Unknown"


def _stored_as(field: pa.Field, driver: str) -> pa.Field:
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if pa.types.is_null(kind) or pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return field.with_type(pa.large_string())
    if pa.types.is_uint64(kind):
        return field.with_type(pa.int64())
    if pa.types.is_float16(kind):
        return field.with_type(pa.float32())
    if pa.types.is_timestamp(kind) and driver != _SHAPEFILE:
        return field.with_type(pa.timestamp("ms", kind.tz and "UTC"))
    fits = (
        pa.types.is_integer(kind)
        or pa.types.is_floating(kind)
        or pa.types.is_boolean(kind)
        or pa.types.is_date(kind)
    )
    if not fits and not (pa.types.is_binary(kind) and driver != _SHAPEFILE):
        raise TypeError(f"{driver} cannot hold column {field.name!r}, of type {kind}; {_ELSEWHERE}")
    return field.with_type(kind)


def _exactly(column: Any, field: pa.Field, driver: str) -> Any:
    """The column in its stored type, or an error if a value would change."""
    try:
        column = column.cast(field.type)
        if field.type == pa.large_string() and pc.any(pc.match_substring(column, "\0")).as_py():
            raise ValueError("it has a NUL character")
        if driver == _SHAPEFILE:
            _check_dbase(column.drop_null())
    except ValueError as error:
        raise ValueError(
            f"{driver} cannot hold column {field.name!r} exactly: {error}; {_ELSEWHERE}"
        ) from error
    return column


def _check_dbase(column: Any) -> None:
    """A Shapefile's attributes are fixed-width text."""
    if column.type == pa.large_string():
        if pc.any(pc.greater(pc.binary_length(column), 254)).as_py():
            raise ValueError("a text is longer than 254 bytes")
        if pc.any(pc.match_substring_regex(column, "^ | $")).as_py():
            raise ValueError("spaces round a text would be dropped")
        if pc.any(pc.equal(column, "")).as_py():
            raise ValueError("an empty text would become a missing one")
    elif column.type == pa.int64():
        if pc.any(
            pc.or_(pc.greater_equal(column, 10**18), pc.less_equal(column, -(10**17)))
        ).as_py():
            raise ValueError("an integer has more than 18 characters")
    elif pa.types.is_floating(column.type):
        for number in np.unique(column.to_numpy()):
            if not np.isfinite(number) or type(number)(f"{number:.15f}"[:24]) != number:
                raise ValueError(f"{number} does not fit in 15 decimals and 24 characters")
