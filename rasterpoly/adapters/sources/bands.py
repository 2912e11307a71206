"""What all raster sources have in common."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from affine import Affine

from rasterpoly.jit import Array


class Reader(Protocol):
    """Reads full-width windows. Safe to call from several threads."""

    def read(self, bands: tuple[int, ...], top: int, bottom: int) -> tuple[Array, Array | None]:
        """The 0-based bands as (band, row, column), and where their own mask lets them count."""


@dataclass(frozen=True, kw_only=True)
class Bands:
    name: str
    reader: Reader
    height: int
    width: int
    dtypes: tuple[np.dtype[Any], ...]
    nodata: tuple[Any, ...]
    alpha: int | None = None  # the 0-based alpha band
    is_picture: bool = False  # the first three bands are red, green and blue
    chosen: int | None = None  # a 0-based band that the source itself stands for
    transform: Affine | None = None
    unplaced: str | None = None  # why there is no transform, where the source is not in pixels
    crs: Any = None
    palette: Array | None = None  # RGBA rows, by pixel value
    palette_is_paint: bool = False  # a picture format, whose palette order means nothing
    bits: int | None = None  # per sample, where fewer than the dtype has
    block_rows: int = 1
    transposed: bool = False  # the source's own axes are (x, y)
