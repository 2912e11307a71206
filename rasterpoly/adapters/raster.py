"""A source with the reading and region options applied: windows of pixels ready to trace."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from affine import Affine

from rasterpoly.adapters.layer import Layer, both, choose_layer
from rasterpoly.adapters.sources import open_bands
from rasterpoly.adapters.sources.bands import Bands
from rasterpoly.jit import Array
from rasterpoly.limits import check_raster_size
from rasterpoly.options import FROM_SOURCE, Options
from rasterpoly.pipeline.trace import Pixels

IDENTITY = Affine.identity()


@dataclass(frozen=True)
class Raster:
    layer: Layer
    mask: Layer | None
    nodata: Any  # in the layer's dtype, or None if no pixel can equal it
    threshold: float | None
    bins: Array | None
    values: Array | None
    dtype: np.dtype[Any]  # of the result's `value` column
    transform: Affine
    crs: Any

    @property
    def source(self) -> Bands:
        return self.layer.source

    def read(self, top: int, bottom: int) -> Pixels:
        pixels, counted = self.layer.read(top, bottom)
        if self.mask is not None:
            counted = both(counted, _true_pixels(*self.mask.read(top, bottom)))
        return self._classify(pixels, counted)

    def _classify(self, pixels: Array, counted: Array | None) -> Pixels:
        pixels, nodata = pixels.astype(self.layer.dtype, copy=False), self.nodata
        if pixels.dtype.kind == "f" and np.isnan(pixels.min()):
            counted = both(counted, ~np.isnan(pixels))
        reclassed = self.threshold is not None or self.bins is not None or self.values is not None
        if nodata is not None and (reclassed or counted is not None or pixels.dtype == bool):
            counted, nodata = both(counted, pixels != nodata), None

        if self.threshold is not None:
            pixels = pixels > self.threshold
        elif self.bins is not None:
            pixels = _digitize(pixels, self.bins)
        if self.values is not None:
            counted = both(counted, _is_among(pixels, self.values))
        if pixels.dtype == bool:
            return Pixels(_true_pixels(pixels, counted).view(np.uint8), None, 0)

        keys = _keys(pixels)
        if counted is not None:
            return Pixels(keys * counted, counted)
        return Pixels(keys, None, None if nodata is None else int(_keys(np.array([nodata]))[0]))

    def values_of(self, keys: Array) -> Array:
        """The inverse of `_keys`, from the pipeline's 64-bit form."""
        return keys.astype(f"u{self.dtype.itemsize}").view(self.dtype)


def open_raster(source: Any, options: Options, streamed: bool = False) -> Raster:
    bands = open_bands(source)
    check_raster_size(bands.name, bands.height, bands.width, streamed)
    transform = _checked_transform(bands, options.transform)
    layer = choose_layer(bands, options.band)
    nodata = layer.nodata if options.nodata is FROM_SOURCE else options.nodata
    dtype = layer.dtype
    if options.threshold is not None or options.bins is not None:
        dtype = np.dtype(bool if options.bins is None else np.int64)
    wanted = None
    if options.values is not None:
        exact = (_as_dtype(value, dtype) for value in options.values)
        wanted = np.array([value for value in exact if value is not None], dtype)
    return Raster(
        layer=layer,
        mask=None if options.mask is None else _open_mask(options.mask, bands),
        nodata=None if nodata is None else _as_dtype(nodata, layer.dtype),
        threshold=options.threshold,
        bins=None if options.bins is None else np.array(options.bins),
        values=wanted,
        dtype=dtype,
        transform=transform,
        crs=bands.crs if options.crs is None else checked_crs(options.crs),
    )


def _keys(pixels: Array) -> Array:
    """Unsigned integers that are equal exactly where the values are."""
    if pixels.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            pixels = pixels + pixels.dtype.type(0)  # −0.0 becomes 0.0
    return pixels.view(f"u{pixels.itemsize}")


def _true_pixels(pixels: Array, counted: Array | None) -> Array:
    if pixels.dtype.kind == "f":
        return both(counted, np.abs(pixels) > 0)  # not NaN
    if pixels.dtype != bool:
        return both(counted, pixels != 0)
    flags = pixels.view(np.uint8)  # Pillow's True is 255
    return both(counted, pixels if flags.max() <= 1 else flags != 0)


def _digitize(pixels: Array, bins: Array) -> Array:
    """`numpy.digitize` in the narrowest dtype. Up to 32 comparisons beat its binary search."""
    if len(bins) > 32:
        return np.digitize(pixels, bins).astype(np.min_scalar_type(len(bins)))
    beyond = np.greater_equal if bins[0] <= bins[-1] else np.less
    classes = np.zeros(pixels.shape, np.uint8)
    for edge in bins:
        classes += beyond(pixels, edge).view(np.uint8)
    return classes


def _is_among(pixels: Array, values: Array) -> Array:
    """For a few values, the "sort" kind compares with each in turn, which beats a table."""
    return np.isin(pixels, values, kind="sort" if len(values) < 32 else None)


def _as_dtype(number: Any, dtype: np.dtype[Any]) -> Any:
    """The pixel value that a number stands for, or None if there can be none."""
    number = number.item() if isinstance(number, np.generic | np.ndarray) else number
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            value = dtype.type(number)
        return None if np.isnan(value) or np.isinf(value) != math.isinf(number) else value
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return dtype.type(int(number)) if low <= number <= high and number == int(number) else None


def _open_mask(mask: Any, source: Bands) -> Layer:
    if source.transposed and isinstance(mask, np.ndarray) and mask.ndim == 2:
        mask = mask.T
    bands = open_bands(mask)
    if (bands.height, bands.width) != (source.height, source.width):
        raise ValueError(
            f"the mask has shape {(bands.height, bands.width)}, "
            f"but {source.name} has shape {(source.height, source.width)}"
        )
    return choose_layer(bands, None)


def _checked_transform(source: Bands, given: Any) -> Affine:
    if given is None and source.unplaced:
        raise ValueError(
            f"{source.name} {source.unplaced}; warp it to a grid first, or pass transform="
        )
    transform = given if given is not None else source.transform
    if transform is None:
        return IDENTITY
    if not isinstance(transform, Affine):
        raise TypeError(
            f"transform must be an affine.Affine; got {transform!r}. "
            "For a GDAL geotransform, pass Affine.from_gdal(*numbers)"
        )
    a, b, c, d, e, f = numbers = transform[:6]
    if not all(map(math.isfinite, numbers)) or not abs(a * e - b * d) > 1e-9 * math.hypot(
        a, d
    ) * math.hypot(b, e):
        raise ValueError(
            f"the transform {tuple(numbers)} is singular or not finite: pixels have no area"
        )
    if max(abs(c) / math.hypot(a, b), abs(f) / math.hypot(d, e)) > 2**44:
        raise ValueError(
            f"the transform {tuple(numbers)} has pixels too small to tell apart so far from 0"
        )
    return transform


def checked_crs(given: Any) -> Any:
    import pyproj

    try:
        return pyproj.CRS.from_user_input(given)
    except pyproj.exceptions.CRSError as error:
        raise ValueError(f"crs={given!r} is not a CRS: {error}") from error
