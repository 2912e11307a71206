"""GeoPackage, FlatGeobuf and Shapefile, as one Arrow stream into GDAL."""

import shutil
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
import shapely
from geopandas import GeoDataFrame
from pyogrio.errors import DataLayerError, DataSourceError

from rasterpoly.adapters.geometries import as_geometries
from rasterpoly.export.batches import attributes_of
from rasterpoly.export.tables import Features, converted, geometries_as_text, schema_of, to_arrow

DRIVERS = {".gpkg": "GPKG", ".fgb": "FlatGeobuf", ".shp": "ESRI Shapefile"}
_SHAPEFILE = DRIVERS[".shp"]
_ROWS_TO_GDAL = 1024
_ELSEWHERE = "write .parquet instead"


def write_ogr(features: Features, path: Path, layer: str) -> None:
    driver, model = DRIVERS[path.suffix], features.model
    attributes = attributes_of(model)
    _check_names(list(attributes.columns), driver)
    given = schema_of(geometries_as_text(attributes))
    geometry_name, id_name = (_unused(name, given.names) for name in ("geom", "fid"))
    schema = pa.schema(
        [*(_stored_as(field, driver) for field in given), (geometry_name, pa.binary())]
    )

    def convert(batch: GeoDataFrame) -> pa.Table:
        table = to_arrow(geometries_as_text(attributes_of(batch)), given)
        geometries = as_geometries(batch)
        if shapely.has_m(geometries).any():
            raise ValueError(f"M values would be lost in {driver}; {_ELSEWHERE}")
        if driver != "GPKG" and shapely.is_empty(geometries).any():
            raise ValueError(f"{driver} would store an empty geometry as missing; {_ELSEWHERE}")
        return pa.table(
            [*table.columns, pa.array(shapely.to_wkb(geometries), pa.binary())], schema.names
        )

    failures: list[BaseException] = []
    rows = 0

    def batches() -> Iterator[pa.RecordBatch]:
        nonlocal rows
        try:
            for table in features.tables or converted(features, convert):
                rows += len(table)
                columns = [
                    _exactly(*pair, driver) for pair in zip(table.columns, schema, strict=True)
                ]
                # GDAL holds the interpreter lock through a batch; short ones let other threads on.
                yield from pa.table(columns, schema).to_batches(_ROWS_TO_GDAL)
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
    # A frame with no CRS is written with none, which needs no warning.
    warnings.filterwarnings("ignore", "'crs' was not provided", module=__name__)
    stream = batches()
    try:
        pyogrio.write_arrow(
            pa.RecordBatchReader.from_batches(schema, stream),
            path,
            layer=None if driver == _SHAPEFILE else layer,
            driver=driver,
            geometry_name=geometry_name,
            geometry_type=_layer_type(features.geometry_kinds(), driver),
            crs=model.crs.to_wkt() if model.crs else None,
            layer_options=options.get(driver),
        )
        written = pyogrio.read_info(path, force_feature_count=True)["features"]
        if written != rows:
            raise DataLayerError(f"only {written:,} of {rows:,} rows reached the file")
    except (DataSourceError, DataLayerError, RuntimeError) as error:
        if failures:
            raise failures[0] from None
        cause = "the disk is full" if shutil.disk_usage(path.parent).free < 2**20 else error
        raise OSError(f"cannot write {layer}{path.suffix}: {cause}") from error
    finally:
        stream.close()  # type: ignore[attr-defined]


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
    elif column.type == pa.int64():
        if pc.any(
            pc.or_(pc.greater_equal(column, 10**18), pc.less_equal(column, -(10**17)))
        ).as_py():
            raise ValueError("an integer has more than 18 characters")
    elif pa.types.is_floating(column.type):
        for number in np.unique(column.to_numpy()):
            if not np.isfinite(number) or type(number)(f"{number:.15f}"[:24]) != number:
                raise ValueError(f"{number} does not fit in 15 decimals and 24 characters")
