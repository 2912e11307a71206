"""Reading the polygons of a join or a validation: a frame, a vector file, or a raster's."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries

from rasterpoly.adapters.rasters.sources import open_bands
from rasterpoly.adapters.rasters.sources.tile_paths import tiles_in
from rasterpoly.adapters.tables.vector_files import read_vector
from rasterpoly.core.flat import COLLECTION
from rasterpoly.core.geometries import as_geometries
from rasterpoly.core.options import Options, PathLike
from rasterpoly.joins.matching import are_polygons


class Polygons(NamedTuple):
    frame: GeoDataFrame
    name: str  # for messages
    raster: Any = None  # the source, if it was one
    variable: str | None = None

    def draw(self, rows: GeoDataFrame, path: PathLike | None, overwrite: bool) -> None:
        """A join's rows over these, if a picture is wanted."""
        if path is not None:
            from rasterpoly.export.picture import preview

            under = (
                self.frame
                if self.raster is None
                else open_bands(self.raster, variable=self.variable)
            )
            preview(rows, path, source=under, overwrite=overwrite)


def read_polygons(
    source: Any, layer: str | None, options: Mapping[str, Any], threads: int | None, progress: bool
) -> Polygons:
    """`options` are those of `vectorize`, and only a raster may have any."""
    Options(**options)
    frame, name = None, "the frame of polygons"
    if isinstance(source, GeoDataFrame):
        frame = source
    elif isinstance(source, GeoSeries):
        frame = GeoDataFrame(geometry=source)
    elif isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        frame = _read_file(name, layer, options.get("variable"))
    elif isinstance(source, pd.DataFrame | pd.Series | shapely.Geometry):
        raise TypeError(
            "polygons must be a GeoDataFrame, a GeoSeries, a vector file or a raster; "
            f"got {type(source).__name__}"
        )
    if frame is None:
        from rasterpoly.run.vectorize import vectorize

        frame = vectorize(source, threads=threads, progress=progress, **options)
        return Polygons(frame, name, source, options.get("variable"))
    if options:
        option = next(iter(options))
        raise ValueError(f"{option}= is for rasters, and {name} is no raster")
    geometries = as_geometries(frame)
    if not are_polygons(geometries[shapely.get_type_id(geometries) != COLLECTION]):
        kinds = ", ".join(frame.geom_type.dropna().unique())
        raise ValueError(f"{name} holds {kinds}; expected only polygons")
    return Polygons(frame, name)


def _read_file(path: str, layer: str | None, variable: str | None) -> GeoDataFrame | None:
    """None for a raster."""
    if variable is not None or tiles_in(path):
        return None
    frame = read_vector(path, layer)
    if frame is not None:
        return frame.reset_index(drop=frame.index.names == [None])
    try:
        open_bands(path)
    except OSError as error:
        raise OSError(
            f"cannot open {path} as polygons or as a raster: {error.__cause__ or error}"
        ) from error
    return None
