"""Frames as Arrow batches with WKB geometry, and the formats that Arrow writes itself."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import shapely
from geopandas import GeoDataFrame
from geopandas.array import GeometryDtype

from rasterpoly.adapters.geometries import KIND_NAMES, as_geometries
from rasterpoly.export.batches import attributes_of, exact_wkt, in_batches, text_names
from rasterpoly.threads import ordered_map, thread_count

_ROW_GROUP_BYTES = 2**24


@dataclass(frozen=True)
class Features:
    """What is to be written: frames alike in columns and CRS, perhaps still to be computed."""

    model: GeoDataFrame  # a frame whose columns hold every type that the others do
    frames: Iterable[GeoDataFrame]
    kinds: list[str] | None = None  # the geometry types that may come, if the model has not all
    tables: Iterable[pa.Table] | None = None  # the same rows with WKB, to take in place of `frames`

    def geometry_kinds(self) -> list[str]:
        if self.kinds is not None:
            return self.kinds
        found = set()
        for batch in range(0, len(self.model), 2**17):
            geometries = as_geometries(self.model)[batch : batch + 2**17]
            found |= set(pd.unique(2 * shapely.get_type_id(geometries) + shapely.has_z(geometries)))
        return sorted({KIND_NAMES[code // 2] + " Z" * (code % 2) for code in found if code >= 0})


def schema_of(table: pd.DataFrame, keep_index: bool = False) -> pa.Schema:
    try:
        return pa.Schema.from_pandas(table, preserve_index=keep_index)
    except pa.ArrowException as error:
        raise TypeError(
            f"a column holds mixed or unsupported values: {_describe(table, error)}"
        ) from error


def to_arrow(table: pd.DataFrame, schema: pa.Schema) -> pa.Table:
    try:
        return pa.Table.from_pandas(table, schema, preserve_index=True, nthreads=1)
    except (pa.ArrowException, OverflowError) as error:
        raise TypeError(
            f"a column holds mixed or unsupported values: {_describe(table, error)}"
        ) from error


def _describe(table: pd.DataFrame, error: Exception) -> str:
    suspects = [
        name
        for name, dtype in table.dtypes.items()
        if dtype.kind in "Oc" and not isinstance(dtype, pd.StringDtype)
    ]
    return f"{error} (look at {', '.join(map(repr, suspects))})"


def geometries_as_text(table: pd.DataFrame) -> pd.DataFrame:
    """For formats with one geometry to a row, or none."""
    for name, dtype in table.dtypes.items():
        if isinstance(dtype, GeometryDtype):
            table = table.assign(**{str(name): pd.array(exact_wkt(table[name].array), "string")})
    return table


def converted(
    features: Features, convert: Callable[[GeoDataFrame], pa.Table], threads: int | None
) -> Iterator[pa.Table]:
    """`convert` on each batch, a step ahead of the writer."""
    return ordered_map(convert, in_batches(features.frames), min(thread_count(threads), 2), ahead=2)


def write_parquet(features: Features, path: Path, threads: int | None) -> None:
    """GeoParquet 1.1, with WKB geometry."""
    import pyarrow.parquet as pq

    model = features.model
    spatial = [name for name, dtype in model.dtypes.items() if isinstance(dtype, GeometryDtype)]
    keep_index = model.index.names != [None] or not model.index.equals(pd.RangeIndex(len(model)))

    def encoded(frame: GeoDataFrame, encode: Any) -> pd.DataFrame:
        table = pd.DataFrame(frame).copy(deep=False)
        for name in spatial:
            table[name] = encode(frame[name].array)
        return table.set_axis(text_names(table), axis=1)

    schema = schema_of(encoded(model, lambda _: False), keep_index)
    described = {}
    for name in spatial:
        schema = schema.set(schema.get_field_index(str(name)), pa.field(str(name), pa.binary()))
        crs = model[name].array.crs
        described[str(name)] = {
            "encoding": "WKB",
            "crs": crs.to_json_dict() if crs else None,
            "geometry_types": features.geometry_kinds()
            if name == model.active_geometry_name and not features.kinds
            else [],
        }
    geo = {
        "version": "1.1.0",
        "primary_column": str(model.active_geometry_name),
        "columns": described,
    }
    pandas_metadata = schema.pandas_metadata
    for column in pandas_metadata["columns"]:
        if column["field_name"] in described:
            column |= {"pandas_type": "bytes", "numpy_type": "object"}
    schema = schema.with_metadata({"geo": json.dumps(geo), "pandas": json.dumps(pandas_metadata)})

    def convert(batch: GeoDataFrame) -> pa.Table:
        return to_arrow(encoded(batch, lambda column: shapely.to_wkb(column, flavor="iso")), schema)

    plain = [name for name in schema.names if name not in described]
    with pq.ParquetWriter(path, schema, use_dictionary=plain, write_statistics=plain) as writer:
        group: list[pa.Table] = []
        for table in features.tables or converted(features, convert, threads):
            if sum(each.nbytes for each in group) > _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group = []
            group.append(table.cast(schema))
        writer.write_table(pa.concat_tables(group))


# What a spreadsheet would run. Signed numbers and telephone numbers are not among them.
_FORMULA = r"^\s*(?:[=@]|[+-].*[A-Za-z].*[(|!])"


def write_csv(
    features: Features, file: BinaryIO, from_csv: Iterable[str] | None, threads: int | None
) -> None:
    """UTF-8, with the geometry as WKT.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. `from_csv` names the
    columns that came from a CSV file: they stay as they were, and stand in for the geometry.
    """
    import pyarrow.compute as pc
    from pyarrow import csv

    untouched = set(from_csv or ())

    def flattened(frame: GeoDataFrame) -> pd.DataFrame:
        table = attributes_of(frame)
        if from_csv is None:
            table = table.assign(**{str(frame.active_geometry_name): frame.geometry.array})
        return geometries_as_text(table)

    def defused(texts: Any) -> Any:
        return pc.replace_substring_regex(texts, f"(?s)({_FORMULA})", r"'\1")

    def convert(batch: GeoDataFrame) -> pa.Table:
        table = flattened(batch)
        columns = {}
        for name, column in zip(
            table.columns, to_arrow(table, schema_of(table)).columns, strict=True
        ):
            if pa.types.is_dictionary(column.type):
                column = column.cast(column.type.value_type)
            if pa.types.is_nested(column.type):
                raise TypeError(f"CSV cannot hold column {name!r}, of type {column.type}")
            if name not in untouched:
                column = (
                    defused(column)
                    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
                    else column
                )
                name = defused(name).as_py()
            columns[name] = column
        return pa.table(columns)

    for number, table in enumerate(converted(features, convert, threads)):
        csv.write_csv(table, file, csv.WriteOptions(include_header=number == 0))
