"""Every kind of raster source behind one interface."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from rasterpoly.adapters.rasters.sources.arrays import from_array
from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.adapters.rasters.sources.crs import in_crs_units
from rasterpoly.adapters.rasters.sources.tile_paths import tiles_in
from rasterpoly.core.options import PathLike

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from rasterio import Band
    from rasterio.io import DatasetReader

RasterSource: TypeAlias = "PathLike | DatasetReader | Band | ArrayLike | Sequence[PathLike]"


def open_bands(
    source: Any,
    *,
    role: str = "source",
    assumed_crs: Any = None,
    in_colour: bool = False,
    variable: str | None = None,
) -> Bands:
    """Describe a source without reading its pixels.

    `role` is the argument to blame in errors. `assumed_crs` serves a source whose own is absent
    or unreadable. `in_colour` says that an array of shape (1, n, 3 or 4) is a row of colours.
    """
    if tiles := tiles_in(source):
        from rasterpoly.adapters.rasters.sources.datasets import from_tiles

        name = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        bands = from_tiles(tiles, name, variable)
    elif isinstance(source, str | os.PathLike):
        from rasterpoly.adapters.rasters.sources.datasets import from_path

        bands = from_path(source, variable)
    elif is_a(source, "xarray", "Dataset"):
        from rasterpoly.adapters.rasters.sources.dataarrays import from_xarray, raster_in

        bands = from_xarray(raster_in(source, variable), assumed_crs)
    elif variable is not None:
        raise ValueError(f"variable is for paths and Datasets; got {type(source).__name__}")
    else:
        bands = _describe(source, role, assumed_crs, in_colour)
    return in_crs_units(bands, assumed_crs)


def _describe(source: Any, role: str, assumed_crs: Any, in_colour: bool) -> Bands:
    if isinstance(source, Bands):
        return source
    if is_band(source) or hasattr(source, "read_masks"):
        from rasterpoly.adapters.rasters.sources.datasets import from_dataset

        return from_dataset(*source[:2]) if is_band(source) else from_dataset(source)
    if is_a(source, "xarray", "DataArray"):
        from rasterpoly.adapters.rasters.sources.dataarrays import from_xarray

        return from_xarray(source, assumed_crs)
    if is_a(source, "PIL.Image", "Image"):
        from rasterpoly.adapters.rasters.sources.images import from_image

        return from_image(source)
    return from_array(source, role, in_colour)


def is_band(source: Any) -> bool:
    """A `rasterio.band`, or the pair (dataset, index)."""
    return isinstance(source, tuple) and len(source) >= 2 and hasattr(source[0], "read_masks")


def is_a(source: Any, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the caller has not."""
    return isinstance(source, getattr(sys.modules.get(module), name, ()))
