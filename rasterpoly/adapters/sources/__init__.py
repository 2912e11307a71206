"""Every kind of raster source behind one interface."""

import os
import sys
from typing import Any

from rasterpoly.adapters.sources.arrays import from_array
from rasterpoly.adapters.sources.bands import Bands


def open_bands(source: Any) -> Bands:
    """Describe a source without reading its pixels."""
    if (
        isinstance(source, str | os.PathLike)
        or _is(source, "rasterio", "Band")
        or hasattr(source, "read_masks")
    ):
        from rasterpoly.adapters.sources.datasets import from_rasterio

        return from_rasterio(source)
    if _is(source, "xarray", "DataArray"):
        from rasterpoly.adapters.sources.dataarrays import from_dataarray

        return from_dataarray(source)
    if _is(source, "PIL.Image", "Image"):
        from rasterpoly.adapters.sources.images import from_image

        return from_image(source)
    return from_array(source)


def _is(source: Any, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the caller has not."""
    return isinstance(source, getattr(sys.modules.get(module), name, ()))
