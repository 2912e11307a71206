"""Writing a frame in the format that a file's name asks for."""

import os
from typing import TYPE_CHECKING, Unpack

from rasterpoly.core.options import PathLike
from rasterpoly.core.signatures import public
from rasterpoly.export.output import Output, OutputOptions

if TYPE_CHECKING:
    from geopandas import GeoDataFrame, GeoSeries


@public(Output)
def write(
    frame: "GeoDataFrame | GeoSeries",
    path: PathLike,
    *,
    layer: str | None = None,
    **options: Unpack[OutputOptions],
) -> None:
    """Write a frame, whole or not at all, in the format of the path's suffix.

    A value that the format cannot hold exactly is an error.

    Parameters
    ----------
    frame
        A GeoDataFrame or GeoSeries.
    path
        Ends in .geojson or .json, .geojsonl (one feature to a line), .parquet, .gpkg, .fgb, .shp
        or .csv. "-" is GeoJSON on standard output.
    overwrite
        Replace a file that exists, unless it is a GeoPackage with several layers.
    precision
        For GeoJSON: decimals to round coordinates to. The other formats keep them in full.
    rfc7946
        For GeoJSON: False keeps the frame's CRS in place of longitude and latitude. The other
        formats always keep it.
    to_crs
        A CRS to reproject to. Long edges get extra vertices, and neighbours keep their borders.
    layer
        The layer's name in a GeoPackage or FlatGeobuf file; by default, the file's.
    preview
        A .png, .svg or .pdf file to draw the result in. The whole result is then held in memory.
    threads
        One per core by default.
    progress
        Show a progress bar.
    """
    Output.of(os.fspath(path), options, layer=layer).write_frame(frame)
