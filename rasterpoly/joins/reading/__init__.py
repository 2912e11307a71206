"""Every kind of points behind one interface, chunk by chunk."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd
from geopandas import GeoDataFrame, GeoSeries

from rasterpoly.joins.reading.chunks import Points, Reading
from rasterpoly.joins.reading.csv_points import CsvPoints
from rasterpoly.joins.reading.frame_points import FramePoints
from rasterpoly.joins.reading.table_points import from_parquet, from_table, from_vector_file

_CSV = (".csv", ".tsv", ".txt")
_PARQUET = (".parquet", ".geoparquet", ".parq", ".pq")


def open_points(source: Any, reading: Reading) -> Points:
    if (reading.x is None) != (reading.y is None):
        raise ValueError("x and y (--x and --y) go together; name both columns or neither")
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


def parquet_files(path: Path) -> list[Path]:
    """The file, or those at any depth of a folder, in which part.10 comes after part.9."""
    if not path.is_dir():
        return [path] * (path.suffix.lower() in _PARQUET)

    def in_natural_order(file: Path) -> list[Any]:
        return [
            int(each) if at % 2 else each
            for at, each in enumerate(re.split(r"([0-9]+)", str(file)))
        ]

    files = [
        file
        for file in path.rglob("*")
        if file.suffix.lower() in _PARQUET
        and file.is_file()
        and not any(part[0] in "._" for part in file.relative_to(path).parts)
    ]
    return sorted(files, key=in_natural_order)
