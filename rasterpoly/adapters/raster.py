"""A source with the reading and region options applied: windows of pixels ready to trace."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from affine import Affine

from rasterpoly.adapters.layer import Layer, both, choose_layer
from rasterpoly.adapters.mask import open_mask
from rasterpoly.adapters.nodata import as_dtype
from rasterpoly.adapters.placement import checked_crs, place
from rasterpoly.adapters.sources import open_bands
from rasterpoly.adapters.sources.bands import Bands
from rasterpoly.jit import Array, frozen
from rasterpoly.limits import check_raster_size
from rasterpoly.options import Options
from rasterpoly.pipeline.sheet import Surface
from rasterpoly.pipeline.trace import Pixels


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
    subpixel: bool

    @property
    def source(self) -> Bands:
        return self.layer.source

    def first_row(self, top: int) -> int:
        """The first row that reading from `top` takes: interpolating needs the one above."""
        return max(top - 1, 0) if self.subpixel else top

    def read(self, top: int, bottom: int) -> tuple[Pixels, Surface | None]:
        """The rows' pixels and, for `subpixel`, the surface that they were classed from."""
        first = self.first_row(top)
        pixels, counted = self.layer.read(first, bottom)
        if self.mask is not None:
            counted = both(counted, _true_pixels(*self.mask.read_masked(first, bottom)))
        pixels, nodata = pixels.astype(self.layer.dtype, copy=False), self.nodata
        if pixels.dtype.kind == "f" and np.isnan(pixels.min()):
            counted = both(counted, ~np.isnan(pixels))
        reclassed = self.threshold is not None or self.bins is not None or self.values is not None
        if nodata is not None and (reclassed or counted is not None or pixels.dtype == bool):
            counted, nodata = both(counted, pixels != nodata), None

        surface = None
        if self.threshold is not None or self.bins is not None:
            heights = self.layer.packing.unpack(pixels)
            pixels = (
                heights > self.threshold if self.bins is None else _digitize(heights, self.bins)
            )
            if self.subpixel:
                surface = self._surface(heights, pixels, counted, first)
                pixels, counted = (
                    pixels[top - first :],
                    None if counted is None else counted[top - first :],
                )
        return self._keyed(pixels, counted, nodata), surface

    def _surface(
        self, heights: Array, classes: Array, counted: Array | None, first: int
    ) -> Surface:
        heights = (
            heights.astype(float)
            if counted is None
            else np.where(counted, heights, np.float64("nan"))
        )
        levels = np.array([self.threshold] if self.bins is None else self.bins, float)
        return Surface(
            frozen(heights), frozen(classes, np.min_scalar_type(len(levels))), levels, first
        )

    def _keyed(self, pixels: Array, counted: Array | None, nodata: Any) -> Pixels:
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
    given_crs = None if options.crs is None else checked_crs(options.crs)
    bands = open_bands(source, assumed_crs=given_crs, in_colour=options.band not in (None, 1))
    check_raster_size(bands.name, bands.height, bands.width, streamed)
    transform, crs = place(bands, options.transform, given_crs)
    layer = choose_layer(bands, options.band).with_nodata(options.nodata)
    dtype = layer.dtype
    if options.threshold is not None or options.bins is not None:
        dtype = np.dtype(bool if options.bins is None else np.int64)
        layer.require_known_packing()
    mask = None if options.mask is None else open_mask(options.mask, source, bands, transform, crs)
    wanted = None
    if options.values is not None:
        exact = (as_dtype(value, dtype) for value in options.values)
        wanted = np.array([value for value in exact if value is not None], dtype)
    return Raster(
        layer=layer,
        mask=mask,
        nodata=layer.nodata,
        threshold=options.threshold,
        bins=None if options.bins is None else np.array(options.bins),
        values=wanted,
        dtype=dtype,
        transform=transform,
        crs=crs,
        subpixel=options.subpixel,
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
