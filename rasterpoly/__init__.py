"""Rasters to valid Shapely polygons, and points to the polygons that hold them."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from rasterpoly.core.forks import wait_for_loading

if TYPE_CHECKING:
    from rasterpoly.export.files import write
    from rasterpoly.export.geojson import to_geojson
    from rasterpoly.export.picture import preview
    from rasterpoly.joins.join import join
    from rasterpoly.joins.points import PolygonIndex, contains_xy, crossings, locate
    from rasterpoly.joins.sjoin import sjoin
    from rasterpoly.joins.sjoin_nearest import sjoin_nearest
    from rasterpoly.joins.summarize import summarize
    from rasterpoly.joins.validation.against_shapely import cross_validate
    from rasterpoly.joins.validation.validate import validate
    from rasterpoly.masks.annotate import annotate
    from rasterpoly.masks.from_frame import write_annotations
    from rasterpoly.masks.instances import instances
    from rasterpoly.masks.to_frame import read_annotations
    from rasterpoly.run.arrow import vectorize_arrow
    from rasterpoly.run.convert import convert
    from rasterpoly.run.distributed import vectorize_dask
    from rasterpoly.run.streaming import iter_vectorize
    from rasterpoly.run.vectorize import shapes, vectorize
    from rasterpoly.textures.convex import convex_parts
    from rasterpoly.textures.outline import outline
    from rasterpoly.textures.write_outlines import write_outlines
    from rasterpoly.zonal.rasterize import rasterize
    from rasterpoly.zonal.stats import zonal_stats

__version__ = "0.1.0"

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=wait_for_loading)

__all__ = [
    "PolygonIndex",
    "annotate",
    "contains_xy",
    "convert",
    "convex_parts",
    "cross_validate",
    "crossings",
    "instances",
    "iter_vectorize",
    "join",
    "locate",
    "outline",
    "preview",
    "rasterize",
    "read_annotations",
    "shapes",
    "sjoin",
    "sjoin_nearest",
    "summarize",
    "to_geojson",
    "validate",
    "vectorize",
    "vectorize_arrow",
    "vectorize_dask",
    "write",
    "write_annotations",
    "write_outlines",
    "zonal_stats",
]

# Names load on first use: Numba, GeoPandas and GDAL together take most of a second to import.
_NAMES_BY_MODULE = {
    "textures.convex": ["convex_parts"],
    "run.distributed": ["vectorize_dask"],
    "joins.sjoin": ["sjoin"],
    "joins.points": ["PolygonIndex", "contains_xy", "crossings", "locate"],
    "run.vectorize": ["shapes", "vectorize"],
    "run.arrow": ["vectorize_arrow"],
    "run.convert": ["convert"],
    "run.streaming": ["iter_vectorize"],
    "textures.outline": ["outline"],
    "textures.write_outlines": ["write_outlines"],
    "joins.join": ["join"],
    "joins.summarize": ["summarize"],
    "joins.sjoin_nearest": ["sjoin_nearest"],
    "joins.validation.against_shapely": ["cross_validate"],
    "joins.validation.validate": ["validate"],
    "masks.annotate": ["annotate"],
    "masks.to_frame": ["read_annotations"],
    "masks.from_frame": ["write_annotations"],
    "masks.instances": ["instances"],
    "zonal.stats": ["zonal_stats"],
    "zonal.rasterize": ["rasterize"],
    "export.files": ["write"],
    "export.geojson": ["to_geojson"],
    "export.picture": ["preview"],
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            globals()[name] = getattr(import_module(f"rasterpoly.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'rasterpoly' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
