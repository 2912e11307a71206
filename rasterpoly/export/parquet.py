"""GeoParquet 1.1: WKB geometry, and a column of bounding boxes by which readers skip row groups."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj

from rasterpoly.adapters.results.arrow import from_numbers, validity_buffer
from rasterpoly.adapters.tables.arrow_columns import arrow_type, to_arrow
from rasterpoly.adapters.tables.columns import holds_geometries
from rasterpoly.core.names import free_name
from rasterpoly.export.batches import Batch, Features
from rasterpoly.export.output import Output
from rasterpoly.export.tables import converted
from rasterpoly.export.wkb import to_wkb

_ROW_GROUP_BYTES = 2**24
_SAMPLE_ROWS = 2**16
_SIDES = ("xmin", "ymin", "xmax", "ymax")
_BOX = pa.struct([(side, pa.float64()) for side in _SIDES])


def write_parquet(features: Features, path: Path, output: Output) -> None:
    columns, primary = features.model.columns, features.geometry_name
    box_name = free_name("bbox", [*columns, primary], ignoring_case=True)
    spatial = {primary: _described(features.crs, features.geometry_kinds())}
    if features.has_boxes:
        spatial[primary]["covering"] = {"bbox": {side: [box_name, side] for side in _SIDES}}
    for name, column in columns.items():
        if holds_geometries(column):
            spatial[name] = _described(column.array.crs, [])
    layout = features.layout or pa.schema(
        [*((name, arrow_type(name, each)) for name, each in columns.items()), (primary, pa.null())]
    )
    fields = [each.with_type(pa.binary()) if each.name in spatial else each for each in layout]
    geo = {"version": "1.1.0", "primary_column": primary, "columns": spatial}
    metadata = {**(layout.metadata or {}), "geo": json.dumps(geo)}
    schema = pa.schema([*fields, (box_name, _BOX)] if features.has_boxes else fields, metadata)

    def stored(batch: Batch, field: pa.Field) -> pa.Array:
        if field.name == primary:
            return to_wkb(batch.geometry)
        if field.name in spatial:
            return to_wkb(np.asarray(batch.columns[field.name], object))
        return to_arrow(field.name, batch.columns[field.name], field.type)

    def convert(batch: Batch) -> pa.Table:
        arrays = [stored(batch, field) for field in fields]
        return pa.Table.from_arrays(
            [*arrays, _boxes(batch)] if features.has_boxes else arrays, schema=schema
        )

    groups = _row_groups(converted(features, convert, output))
    group = next(groups)
    plain = [field.name for field in fields if field.name not in spatial]
    with pq.ParquetWriter(
        path,
        schema,
        use_dictionary=[name for name in plain if _may_repeat(group[name])],
        write_statistics=[*plain, *(f"{box_name}.{side}" for side in _SIDES)],
    ) as writer:
        while group is not None:
            writer.write_table(group)
            del group  # or two would be held while the next is gathered
            group = next(groups, None)


def _row_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    group: list[pa.Table] = []
    size = 0
    for table in tables:
        if size > _ROW_GROUP_BYTES:
            yield pa.concat_tables(group)
            group, size = [], 0
        group.append(table)
        size += table.nbytes
    yield pa.concat_tables(group)


def _may_repeat(column: pa.ChunkedArray) -> bool:
    """A dictionary of ids or coordinates takes three times as long to write, and more room."""
    is_number = pa.types.is_integer(column.type) or column.type == pa.float64()
    if len(column) < _SAMPLE_ROWS or not (is_number or pa.types.is_timestamp(column.type)):
        return True
    return len(column[:_SAMPLE_ROWS].unique()) < _SAMPLE_ROWS / 2


def _described(crs: pyproj.CRS | None, kinds: list[str]) -> dict[str, Any]:
    return {"encoding": "WKB", "crs": crs.to_json_dict() if crs else None, "geometry_types": kinds}


def _boxes(batch: Batch) -> pa.Array:
    """Null where the geometry is missing or empty."""
    bounds = batch.bounds()
    buffers = [validity_buffer(~np.isnan(bounds[:, 0]))]
    sides = [from_numbers(side) for side in bounds.T]
    return pa.Array.from_buffers(_BOX, len(bounds), buffers, children=sides)
