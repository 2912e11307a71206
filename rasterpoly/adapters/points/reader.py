"""Every kind of points behind one interface, chunk by chunk."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
from geopandas import GeoDataFrame, GeoSeries

from rasterpoly.adapters.points.chunks import Points, Reading
from rasterpoly.adapters.points.csv_points import CsvPoints
from rasterpoly.adapters.points.frame_points import FramePoints
from rasterpoly.adapters.points.parquet_points import from_parquet, parquet_files
from rasterpoly.adapters.points.table_points import from_table, from_vector_file

_CSV = (".csv", ".tsv", ".txt")


def open_points(source: Any, reading: Reading) -> Points:
    if (reading.x is None) != (reading.y is None):
        raise ValueError("x= and y= go together; name both columns or neither")
    if isinstance(source, GeoSeries):
        source = GeoDataFrame(geometry=source)
    if isinstance(source, pd.DataFrame):
        return FramePoints(source, reading)
    if hasattr(source, "__arrow_c_stream__"):
        return from_table(source, reading)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(
            "points must be a GeoDataFrame, a table from pandas, Polars or Arrow, or the path of "
            f"a CSV, Parquet or vector file; got {type(source).__name__}"
        )
    path = Path(source)
    if files := parquet_files(path):
        return from_parquet(path, files, reading)
    if path.suffix.lower() in _CSV:
        return CsvPoints(path, reading)
    return from_vector_file(os.fspath(source), reading)
