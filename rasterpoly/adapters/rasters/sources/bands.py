"""What all raster sources have in common."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from affine import Affine

from rasterpoly.adapters.rasters.sources.stacks import BandAxis, names_along, varying
from rasterpoly.core.jit import Array

if TYPE_CHECKING:
    from rasterpoly.adapters.rasters.legends import Legend

EVERY_COLUMN = slice(None)


class Reader(Protocol):
    """Reads windows. Safe to call from several threads."""

    def read(
        self, bands: tuple[int, ...], top: int, bottom: int, columns: slice
    ) -> tuple[Array, Array | None]:
        """The 0-based bands as (band, row, column), and where their own mask lets them count."""


@dataclass(frozen=True)
class Packing:
    """A pixel's real value is the stored number times `scale`, plus `offset`."""

    scale: float = 1.0
    offset: float = 0.0
    is_doubtful: bool = False  # the numbers may have been unpacked already

    def __str__(self) -> str:
        return f"× {self.scale} + {self.offset}"

    @property
    def is_plain(self) -> bool:
        return self.scale == 1 and self.offset == 0

    def real_dtype(self, stored: np.dtype[Any]) -> np.dtype[Any]:
        if self.is_plain:
            return stored
        # xarray unpacks in float32 if the file has its factors so. In float64, five times a
        # float32 0.1 would be above a threshold of 0.5.
        in_float32 = stored.itemsize <= 2 and _were_float32(self.scale, self.offset)
        return np.dtype(np.float32 if in_float32 else np.float64)

    def unpack(self, stored: Array) -> Array:
        if self.is_plain:
            return stored
        real: Array = stored.astype(self.real_dtype(stored.dtype))
        real *= self.scale
        real += self.offset
        return real


UNPACKED = Packing()


def _were_float32(*numbers: float) -> bool:
    """Whether float32 holds them all, and some is a rounded decimal, such as 0.10000000149."""
    narrow = np.clip(numbers, -1e38, 1e38).astype(np.float32)
    return tuple(narrow.tolist()) == numbers and tuple(float(str(n)) for n in narrow) != numbers


def _no_legend(band: int) -> None:
    return None


@dataclass(frozen=True, kw_only=True)
class Bands:
    """As in GDAL, a mask band comes first, then a colour key, then nodata, then alpha."""

    name: str
    reader: Reader
    height: int
    width: int
    dtypes: tuple[np.dtype[Any], ...]
    nodata: tuple[Any, ...]
    more_nodata: tuple[Any, ...] = ()  # further missing values, in every band
    colour_key: tuple[float, ...] | None = None  # hides a pixel that matches it in every band
    has_mask_band: bool = False
    has_band_masks: bool = False  # the reader's mask may differ from band to band
    packing: tuple[Packing, ...] = ()  # for each band, or for none
    unpacked_by: Packing | None = None  # what xarray has applied to a file's integers already
    lost_mask: str | None = None  # the file whose mask band or alpha the pixels came without
    alpha: int | None = None  # the 0-based alpha band
    is_picture: bool = False  # the first three bands are red, green and blue
    chosen: int | None = None  # a 0-based band that the source itself stands for
    transform: Affine | None = None
    unplaced: str | None = None  # why there is no transform, where the source is not in pixels
    crs: Any = None
    in_kilometres: bool = False  # the transform, whatever the CRS's unit; `open_bands` converts it
    palette: Array | None = None  # RGBA rows, by pixel value
    palette_is_paint: bool = False  # a picture format, whose palette order means nothing
    bits: int | None = None  # per sample, where fewer than the dtype has
    block_rows: int = 1
    block_columns: int | None = None  # None if it costs as much to read whole rows
    names: tuple[str | None, ...] = ()  # of the bands: descriptions, or a DataArray's coordinates
    axes: tuple[BandAxis, ...] = ()  # along which the bands lie, such as time
    legend_of: "Callable[[int], Legend | None]" = _no_legend  # reads a band's, when it is wanted
    transposed: bool = False  # the source's own axes are (x, y)
    driver: str | None = None  # GDAL's or Pillow's name for the format; None for an array
    are_pages: bool = False  # each band is a page of a TIFF
    are_files: bool = False  # the bands are those of several files with one footprint
    is_animated: bool = False  # the bands are only the first of a file's frames
    is_raw: bool = False  # every pixel counts, whatever the reader's mask says

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def stack_word(self) -> str:
        """What the source calls its bands."""
        if self.are_files:
            return "files" if len(set(self.axes[0].values)) == len(self.dtypes) else "bands"
        names = " and ".join(axis.name for axis in varying(self.axes) if axis.name != "band")
        return f"{names} steps" if names else "pages" if self.are_pages else "bands"

    def name_of(self, band: int) -> str:
        return self._distinct_names[band]

    @cached_property
    def _distinct_names(self) -> list[str]:
        """The bands' own names, or else their dates and levels, or else their numbers."""
        count = len(self.dtypes)
        if all(self.names) and len(set(self.names)) == count:
            return list(map(str, self.names))
        numbers = [f"band{band + 1}" for band in range(count)]
        labels = names_along(varying(self.axes) or self.axes)
        if len(set(labels)) == count:
            return labels
        if len(set(labels)) > 1:  # such as a GRIB file's variables, at each of its times
            return [f"{label}_{number}" for label, number in zip(labels, numbers, strict=True)]
        return numbers

    def require_own_mask(self) -> None:
        if self.lost_mask is not None:
            raise ValueError(
                f"{self.name} lacks the mask band or alpha of {self.lost_mask}; open the file with "
                "masked=True or pass its path, or call drop_encoding() to count hidden pixels too"
            )

    def without_legend(self) -> "Bands":
        """For the picture of a result whose values are not the pixels' own."""
        return replace(self, legend_of=_no_legend)

    def packing_of(self, band: int) -> Packing:
        return self.packing[band] if self.packing else UNPACKED

    def read(
        self, bands: tuple[int, ...], top: int, bottom: int, columns: slice = EVERY_COLUMN
    ) -> tuple[Array, Array | None]:
        """The reader's window. Kernels do not check bounds, so its shape is checked here."""
        layers, counted = self.reader.read(bands, top, bottom, columns)
        shape = len(bands), bottom - top, len(range(self.width)[columns])
        if layers.shape != shape or (counted is not None and counted.shape != shape[1:]):
            raise OSError(
                f"rows {top} to {bottom} of {self.name} came with shape {layers.shape}, not "
                f"{shape}; it has changed, or does not have the shape that it declares"
            )
        return layers, None if self.is_raw else counted


def clear_entries(palette: Array | None) -> tuple[int, ...]:
    return () if palette is None else tuple(np.flatnonzero(palette[:, 3] == 0).tolist())


def parse_colour_key(tags: Mapping[Any, Any], count: int) -> tuple[float, ...] | None:
    """GDAL's NODATA_VALUES, which applies only if it has a number for every band."""
    levels = str(tags.get("NODATA_VALUES", "")).split()
    return tuple(map(float, levels)) if len(levels) == count else None
