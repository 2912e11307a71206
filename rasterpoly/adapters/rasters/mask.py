"""The `mask=` option: polygons, or a second source on the grid of the first."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from affine import Affine

from rasterpoly.adapters.rasters.band_view import BandView, choose_band
from rasterpoly.adapters.rasters.sources import is_a, open_bands
from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.adapters.rasters.sources.coordinates import compose
from rasterpoly.core.checks import is_number
from rasterpoly.geodesy.crs import same_crs, transformer_between

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_SLACK = 0.1  # of a pixel


def polygons_in_mask(mask: Any) -> "GeoDataFrame | None":
    """The polygons, or None if the mask is a raster. Four numbers are a box."""
    if isinstance(mask, Bands) or (
        isinstance(mask, np.ndarray) and mask.ndim == 2 and mask.dtype != object
    ):
        return None  # spares `shapes` the imports below
    import shapely

    from rasterpoly.adapters.polygons.reader import holds_polygons, read_polygons

    if isinstance(mask, tuple | list | np.ndarray) and len(mask) == 4 and all(map(is_number, mask)):
        west, south, east, north = map(float, mask)
        if not (-math.inf < west < east < math.inf and -math.inf < south < north < math.inf):
            raise ValueError(f"a box is (west, south, east, north), each way rising; got {mask}")
        mask = shapely.box(west, south, east, north)
    return read_polygons(mask, option=None) if holds_polygons(mask) else None


def open_mask(mask: Any, source: Any, bands: Bands, transform: Affine, crs: Any) -> BandView:
    """`bands` describe `source`, and `transform` and `crs` are those of the result."""
    if is_a(mask, "xarray", "DataArray") and is_a(source, "xarray", "DataArray"):
        mask = _selected_like(mask, source)
    elif bands.transposed and isinstance(mask, list):
        mask = np.transpose(mask)
    elif bands.transposed and getattr(mask, "ndim", 0) == 2 and not hasattr(mask, "dims"):
        mask = mask.T
    opened = open_bands(mask, role="mask", assumed_crs=crs)
    opened.require_own_mask()
    if opened.shape != bands.shape:
        raise ValueError(
            f"the mask has shape {opened.shape}, but {bands.name} has shape {bands.shape}"
        )
    grids = [grid for grid in (bands.transform, transform) if grid and not grid.is_identity]
    if opened.transform and grids and not any(_has_grid(opened, grid) for grid in grids):
        raise ValueError(
            f"the mask has the transform {opened.transform[:6]}, but {bands.name} has "
            f"{grids[0][:6]}; warp the mask to that grid, or pass a plain array to go by position"
        )
    if opened.crs and crs and not any(_has_crs(opened, each) for each in (crs, bands.crs) if each):
        raise ValueError(
            f"the mask is in {opened.crs.name}, but {bands.name} is in {crs.name}; "
            "warp the mask to that CRS, or pass a plain array to go by position"
        )
    try:
        return choose_band(opened, None)
    except ValueError as error:  # its advice, band=, is for the source
        raise ValueError(
            f"the mask must have one band; {opened.name} has {len(opened.dtypes)}"
        ) from error


def _selected_like(mask: Any, source: Any) -> Any:
    """The mask's pixels at the source's coordinates, in the source's order."""
    from rasterpoly.adapters.rasters.sources.georeference import spatial_dims

    dims = spatial_dims(source)
    if not set(dims) <= set(mask.dims):
        return mask
    for dim in dims:
        wanted, own = source.indexes.get(dim), mask.indexes.get(dim)
        if wanted is None or own is None or own.equals(wanted):
            continue
        positions = np.full(1, -1)
        if own.is_unique and own.dtype.kind in "iuf" and len(wanted) > 1:
            slack = _SLACK * np.abs(np.diff(wanted)).min()
            positions = own.astype(float).get_indexer(wanted, method="nearest", tolerance=slack)
        elif own.is_unique:
            positions = own.get_indexer(wanted)
        if (positions < 0).any():
            raise ValueError(
                f"the mask lacks some of the source's {dim!r} coordinates; "
                "align it with reindex_like, or pass mask.values to go by position"
            )
        mask = mask.isel({dim: positions}).assign_coords({dim: source[dim].variable})
    return mask.transpose(..., *dims)


def _has_grid(mask: Bands, grid: Affine) -> bool:
    assert mask.transform is not None
    a, b, c, d, e, f = compose(~grid, mask.transform)[:6]
    corners = [(column, row) for column in (0, mask.width) for row in (0, mask.height)]
    return all(
        abs(a * x + b * y + c - x) <= _SLACK and abs(d * x + e * y + f - y) <= _SLACK
        for x, y in corners
    )


def _has_crs(mask: Bands, crs: Any) -> bool:
    """One CRS has many spellings, so see whether the mask's corner stays within its pixel."""
    if mask.transform is None or same_crs(mask.crs, crs):
        return True
    a, b, x, d, e, y = mask.transform[:6]
    try:
        moved = transformer_between(mask.crs, crs).transform(x, y)
    except ValueError:
        return False
    return bool(abs(moved[0] - x) <= np.hypot(a, b) and abs(moved[1] - y) <= np.hypot(d, e))
