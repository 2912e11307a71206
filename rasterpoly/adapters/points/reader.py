"""Every kind of points behind one interface, chunk by chunk."""

import os
from pathlib import Path
from typing import TypeAlias

import pandas as pd
from geopandas import GeoDataFrame, GeoSeries

from rasterpoly.adapters.points.chunks import Points, Reading
from rasterpoly.adapters.points.csv_points import CsvPoints
from rasterpoly.adapters.points.frame_points import FramePoints
from rasterpoly.adapters.points.table_points import TablePoints
from rasterpoly.adapters.polygons.reader import ArrowStream
from rasterpoly.adapters.tables.reader import open_table
from rasterpoly.core.checks import refuse_layer
from rasterpoly.core.options import PathLike

PointSource: TypeAlias = "pd.DataFrame | GeoSeries | ArrowStream | PathLike"
_CSV = (".csv", ".tsv", ".txt")


def open_points(source: PointSource, reading: Reading) -> Points:
    if isinstance(source, GeoSeries):
        source = GeoDataFrame(geometry=source)
    if isinstance(source, pd.DataFrame):
        refuse_layer(reading.points_layer, "points_layer", "a frame")
        return FramePoints(source, reading)
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in _CSV:
        refuse_layer(reading.points_layer, "points_layer", os.fspath(source))
        return CsvPoints(Path(source), reading)
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "__arrow_c_stream__"):
        raise TypeError(
            "points must be a GeoDataFrame, a table from pandas, Polars or Arrow, or the path of "
            f"a CSV, Parquet or vector file; got {type(source).__name__}"
        )
    return TablePoints(open_table(source, reading.points_layer, "points_layer"), reading)
