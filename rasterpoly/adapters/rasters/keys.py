"""Pixels' values as the pipeline's keys, and back."""

from typing import Any

import numpy as np

from rasterpoly.adapters.rasters.band_view import both
from rasterpoly.core.jit import Array


def bits_of(pixels: Array) -> Array:
    return pixels.view(f"u{pixels.itemsize}")


def keys_of(pixels: Array) -> Array:
    """Unsigned integers that are equal exactly where the values are."""
    if pixels.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            pixels = pixels + pixels.dtype.type(0)  # −0.0 becomes 0.0
    return bits_of(true_pixels(pixels, None) if pixels.dtype == bool else pixels)


def values_in(keys: Array, dtype: np.dtype[Any]) -> Array:
    """The inverse of `keys_of`, from the pipeline's 64-bit form."""
    return keys.astype(f"u{dtype.itemsize}").view(dtype)


def true_pixels(pixels: Array, counted: Array | None) -> Array:
    if pixels.dtype.kind == "f":
        return both(counted, np.abs(pixels) > 0)  # not NaN
    if pixels.dtype != bool:
        return both(counted, pixels != 0)
    flags = pixels.view(np.uint8)  # Pillow's True is 255
    return both(counted, pixels if flags.max(initial=0) <= 1 else flags != 0)
