"""What `join`, `summarize` and `validate` share: their options, and polygons or a raster."""

import os
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from geopandas import GeoDataFrame

from rasterpoly.adapters.polygons.reader import PolygonSource, holds_polygons, read_polygons
from rasterpoly.adapters.rasters.sources import RasterSource, open_bands
from rasterpoly.core.checks import refuse_layer
from rasterpoly.core.options import Options, WorkOptions
from rasterpoly.core.signatures import options_for
from rasterpoly.export.output import ConvertOptions

PolygonsOrRaster: TypeAlias = "PolygonSource | RasterSource"


class JoinOptions(ConvertOptions, total=False):
    predicate: Literal["intersects", "within", "touches"]
    one: bool
    max_distance: float | None
    x: str | None
    y: str | None
    encoding: str
    points_layer: str | None


class Polygons(NamedTuple):
    frame: GeoDataFrame
    is_vectorized: bool
    backdrop: Any  # what goes under a picture of the result


def polygons_for(source: Any, layer: str | None, options: Mapping[str, Any]) -> Polygons:
    """Only a raster may have any options of `vectorize`."""
    options, has_picture = options_for(Options, options), options.get("preview") is not None
    if not holds_polygons(source):
        from rasterpoly.run.vectorize import vectorize

        refuse_layer(layer, "layer", "a raster")
        frame = vectorize(source, **options)
        under = open_bands(source, variable=options.get("variable")) if has_picture else None
        if under is not None and not Options(**options).keeps_values:
            under = under.without_legend()
        return Polygons(frame, True, under)
    if unused := [name for name in options if name not in WorkOptions.__annotations__]:
        raise ValueError(f"{unused[0]}= is for rasters, and the polygons are no raster")
    frame = read_polygons(source, layer)
    if isinstance(source, str | os.PathLike) and frame.index.names == [None]:
        frame = frame.reset_index(drop=True)  # a file's rows go by their positions
    return Polygons(frame, False, frame)
