"""Rasters to valid Shapely polygons, and points to the polygons that hold them."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0.dev0"

# Names load on first use: Numba, GeoPandas and GDAL together take most of a second to import.
_NAMES_BY_MODULE = {
    "export.geojson": ["to_geojson"],
    "export.picture": ["preview"],
    "export.write": ["write"],
    "joins.join": ["join"],
    "joins.matcher": ["JoinCounts"],
    "joins.points": ["PolygonIndex", "contains_xy", "crossings", "locate"],
    "joins.sjoin": ["sjoin"],
    "joins.sjoin_nearest": ["sjoin_nearest"],
    "joins.summarize": ["summarize"],
    "joins.validation.against_shapely": ["cross_validate"],
    "joins.validation.validate": ["Validation", "validate"],
    "masks.annotate": ["annotate"],
    "masks.dataset": ["AnnotationCounts"],
    "masks.from_frame": ["write_annotations"],
    "masks.instances": ["instances"],
    "masks.to_frame": ["read_annotations"],
    "run.arrow": ["vectorize_arrow"],
    "run.convert": ["convert"],
    "run.distributed": ["vectorize_dask"],
    "run.streaming": ["iter_vectorize"],
    "run.vectorize": ["shapes", "vectorize"],
    "textures.convex": ["convex_parts"],
    "textures.outline": ["outline"],
    "textures.write_outlines": ["OutlineCounts", "write_outlines"],
    "zonal.rasterize": ["rasterize"],
    "zonal.stats": ["zonal_stats"],
}

if TYPE_CHECKING:
    from rasterpoly.export.geojson import to_geojson as to_geojson
    from rasterpoly.export.picture import preview as preview
    from rasterpoly.export.write import write as write
    from rasterpoly.joins.join import join as join
    from rasterpoly.joins.matcher import JoinCounts as JoinCounts
    from rasterpoly.joins.points import PolygonIndex as PolygonIndex
    from rasterpoly.joins.points import contains_xy as contains_xy
    from rasterpoly.joins.points import crossings as crossings
    from rasterpoly.joins.points import locate as locate
    from rasterpoly.joins.sjoin import sjoin as sjoin
    from rasterpoly.joins.sjoin_nearest import sjoin_nearest as sjoin_nearest
    from rasterpoly.joins.summarize import summarize as summarize
    from rasterpoly.joins.validation.against_shapely import cross_validate as cross_validate
    from rasterpoly.joins.validation.validate import Validation as Validation
    from rasterpoly.joins.validation.validate import validate as validate
    from rasterpoly.masks.annotate import annotate as annotate
    from rasterpoly.masks.dataset import AnnotationCounts as AnnotationCounts
    from rasterpoly.masks.from_frame import write_annotations as write_annotations
    from rasterpoly.masks.instances import instances as instances
    from rasterpoly.masks.to_frame import read_annotations as read_annotations
    from rasterpoly.run.arrow import vectorize_arrow as vectorize_arrow
    from rasterpoly.run.convert import convert as convert
    from rasterpoly.run.distributed import vectorize_dask as vectorize_dask
    from rasterpoly.run.streaming import iter_vectorize as iter_vectorize
    from rasterpoly.run.vectorize import shapes as shapes
    from rasterpoly.run.vectorize import vectorize as vectorize
    from rasterpoly.textures.convex import convex_parts as convex_parts
    from rasterpoly.textures.outline import outline as outline
    from rasterpoly.textures.write_outlines import OutlineCounts as OutlineCounts
    from rasterpoly.textures.write_outlines import write_outlines as write_outlines
    from rasterpoly.zonal.rasterize import rasterize as rasterize
    from rasterpoly.zonal.stats import zonal_stats as zonal_stats
else:  # a type checker that saw these would take any misspelt name for one of ours
    _MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name):
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'rasterpoly' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"rasterpoly.{_MODULE_OF[name]}"), name)
        return globals()[name]

    def __dir__():
        return [*__all__, "__version__"]
