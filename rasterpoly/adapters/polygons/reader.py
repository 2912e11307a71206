"""The one reader of polygons, for every argument that takes them."""

import os
from typing import TypeAlias

from geopandas import GeoDataFrame, GeoSeries

from rasterpoly.adapters.tables.vector_files import LAYER_ADVICE, read_vector
from rasterpoly.core.geometries import Geometries, as_geometries

PolygonSource: TypeAlias = "Geometries | str | os.PathLike[str]"


def as_frame(
    polygons: PolygonSource, layer: str | None, advice: str = LAYER_ADVICE
) -> GeoDataFrame:
    if isinstance(polygons, GeoDataFrame):
        return polygons
    if isinstance(polygons, str | os.PathLike):
        frame = read_vector(os.fspath(polygons), layer, advice)
        if frame is None:
            cause = "it is no vector file" if os.path.lexists(polygons) else "no such file"
            raise OSError(f"cannot read polygons from {os.fspath(polygons)}: {cause}")
        return frame
    is_series = isinstance(polygons, GeoSeries)
    return GeoDataFrame(geometry=polygons if is_series else as_geometries(polygons).ravel())
