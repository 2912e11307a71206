"""GeoParquet 1.1: WKB geometry, and a column of bounding boxes by which readers skip row groups."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj

from rasterpoly.adapters.arrow import from_numbers, validity_buffer
from rasterpoly.export.batches import Batch, Features, holds_geometries
from rasterpoly.export.tables import arrow_type, converted, to_arrow, unused_name
from rasterpoly.export.wkb import to_wkb

_ROW_GROUP_BYTES = 2**24
_SIDES = ("xmin", "ymin", "xmax", "ymax")
_BOX = pa.struct([(side, pa.float64()) for side in _SIDES])


def write_parquet(features: Features, path: Path, threads: int | None) -> None:
    columns, primary = features.model.columns, features.geometry_name
    box_name = unused_name("bbox", [*columns, primary])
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
    schema = pa.schema([*fields, *[(box_name, _BOX)] * features.has_boxes], metadata)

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

    plain = [field.name for field in fields if field.name not in spatial]
    with_statistics = [*plain, *(f"{box_name}.{side}" for side in _SIDES)]
    with pq.ParquetWriter(
        path, schema, use_dictionary=plain, write_statistics=with_statistics
    ) as writer:
        group: list[pa.Table] = []
        size = 0
        for table in converted(features, convert, threads):
            if size > _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group, size = [], 0
            group.append(table)
            size += table.nbytes
        writer.write_table(pa.concat_tables(group))


def _described(crs: pyproj.CRS | None, kinds: list[str]) -> dict[str, Any]:
    return {"encoding": "WKB", "crs": crs.to_json_dict() if crs else None, "geometry_types": kinds}


def _boxes(batch: Batch) -> pa.Array:
    """Null where the geometry is missing or empty."""
    bounds = batch.bounds()
    buffers = [validity_buffer(~np.isnan(bounds[:, 0]))]
    sides = [from_numbers(side) for side in bounds.T]
    return pa.Array.from_buffers(_BOX, len(bounds), buffers, children=sides)
