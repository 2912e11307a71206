"""Which pixels equal a nodata value."""

import math
from typing import Any

import numpy as np

from rasterpoly.core.jit import Array

_TOLERANCE = 2 * float(np.finfo(np.float32).eps)  # GDAL's, for float64 too


def as_dtype(number: Any, dtype: np.dtype[Any]) -> Any:
    """The pixel value that a number stands for, or None if there can be none."""
    if number is None:
        return None
    number = number.item() if isinstance(number, np.generic | np.ndarray) else number
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            value = dtype.type(number)
        return None if np.isnan(value) or np.isinf(value) != math.isinf(number) else value
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return dtype.type(int(number)) if low <= number <= high and number == int(number) else None


def snap_to_nodata(pixels: Array, nodata: Any) -> Array:
    """Give exactly `nodata` to the floats that GDAL's mask takes for it.

    Headers hold nodata as text, often short of some digits, so GDAL allows a difference that is
    small beside the sum. Where the sum overflows, any finite difference is small.
    """
    if pixels.dtype.kind != "f" or pixels.itemsize < 4 or nodata == 0 or np.isinf(nodata):
        return pixels
    size, largest = abs(float(nodata)), np.finfo(pixels.dtype).max
    least_overflowing = max(float(largest) - size, float(largest - np.nextafter(largest, 0)) / 2)
    least = min(size * (1 - 4 * _TOLERANCE), least_overflowing / 2)
    suspects = pixels <= -least if nodata < 0 else pixels >= least
    count = np.count_nonzero(suspects)
    if count == 0 or count == np.count_nonzero(pixels == nodata):
        return pixels
    values, snapped = pixels[suspects], pixels.copy()
    with np.errstate(over="ignore", invalid="ignore"):
        is_near = np.abs(values - nodata) < _TOLERANCE * np.abs(values + nodata)
    snapped[suspects] = np.where(is_near, nodata, values)
    return snapped
