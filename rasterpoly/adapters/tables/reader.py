"""The one reader of vector files, Parquet and Arrow, for points and polygons alike."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from rasterpoly.adapters.tables.parquet import from_parquet, parquet_files
from rasterpoly.adapters.tables.table import Piece, Table, numbered, one_by_one
from rasterpoly.adapters.tables.vector_files import (
    GEOJSON_SUFFIXES,
    NEVER_RASTERS,
    VectorLayer,
    layers_in,
)
from rasterpoly.core.checks import refuse_layer


def is_table_file(path: str) -> bool:
    is_named_so = Path(path).suffix.lower() in NEVER_RASTERS
    return is_named_so or bool(parquet_files(Path(path)) or layers_in(path))


def open_table(source: Any, layer: str | None = None, option: str | None = "layer") -> Table:
    """`source` is a path, or has Arrow's stream interface. `option` is what names the layer."""
    if not isinstance(source, str | os.PathLike):
        refuse_layer(layer, option, "an Arrow table")
        return _from_arrow(source)
    path = os.fspath(source)
    if files := parquet_files(Path(path)):
        refuse_layer(layer, option, path)
        return from_parquet(Path(path), files)
    if layer is None and Path(path).suffix.lower() in GEOJSON_SUFFIXES:
        return VectorLayer(path, None)  # it has one layer, and listing that would parse it all
    layers = layers_in(path)
    if not layers:
        cause = (
            "it is no vector file, Parquet file or .csv of points"
            if os.path.lexists(path)
            else "no such file"
        )
        raise OSError(f"cannot read {path}: {cause}")
    if layer not in layers and (layer is not None or len(layers) > 1):
        advice = (
            f"choose one with {option}=" if option else "read one with GeoPandas, and pass that"
        )
        raise ValueError(f"{path} has the layers {', '.join(layers)}; {advice}")
    return VectorLayer(path, layer or layers[0])


def _from_arrow(source: Any) -> Table:
    """What has no length can be read only once."""
    if type(source).__module__.startswith("polars"):  # its streams have types that old Arrows lack
        source = source.to_arrow()
    stream, is_whole = pa.RecordBatchReader.from_stream(source), isinstance(source, pa.Table)

    def sections(names: list[str]) -> Iterator[list[Piece]]:
        return one_by_one(numbered(source.to_batches() if is_whole else stream, "the table"))

    return Table("the table", stream.schema, sections, len(source) if is_whole else None, is_whole)
