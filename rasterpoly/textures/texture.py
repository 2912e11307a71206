"""Which pixels of an image are solid."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from rasterpoly.adapters.rasters.pictures import open_picture
from rasterpoly.adapters.rasters.sources.arrays import from_layers
from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.core.jit import Array
from rasterpoly.core.limits import MAX_IMAGE_PIXELS

Colour: TypeAlias = str | float | Sequence[float]  # a name or "#rrggbb", a grey, or RGB levels


@dataclass(frozen=True)
class Texture:
    name: str
    colours: Array  # (1 or 3, row, column)
    white: float
    alpha: Array | None  # None if the image has no transparency
    opaque: float
    words: Array | None  # plain 8-bit RGBA as one number to a pixel, with alpha the highest byte

    @property
    def size(self) -> tuple[int, int]:
        return self.colours.shape[2], self.colours.shape[1]

    def differs_from(self, background: Colour, tolerance: float) -> Array:
        """Where some channel is further than `tolerance` from a colour, on a scale of 0 to 255."""
        differs = np.zeros(self.colours.shape[1:], bool)
        channels = np.broadcast_to(self.colours, (3, *differs.shape))
        for channel, level in zip(channels, _parse_colour(background), strict=True):
            differs |= channel < (level - tolerance) * self.white / 255
            differs |= channel > (level + tolerance) * self.white / 255
        return differs

    def rgba(self) -> Array:
        picture = np.full((*self.colours.shape[1:], 4), 255, np.uint8)
        picture[..., :3] = self.colours.transpose(1, 2, 0) * (255 / self.white)
        if self.alpha is not None:
            picture[..., 3] = self.alpha * (255 / self.opaque)
        return picture


def read_texture(image: Any, has_background: bool) -> Texture:
    """A 2-D array is its own alpha, unless there is a background to compare it with."""
    if isinstance(image, np.ndarray) and image.ndim == 3 and image.shape[2] == 2:
        bands = from_layers(image.transpose(2, 0, 1), "the array", False, alpha=1)
    else:
        _check_size(
            getattr(image, "filename", "") or "the image",
            getattr(image, "width", 0),
            getattr(image, "height", 0),
        )
        bands = open_picture(image, in_pixels=True)
    _check_size(bands.name, bands.width, bands.height)
    if bands.dtypes[0].kind not in "biuf":
        raise TypeError(f"{bands.name} holds {bands.dtypes[0]} data, which is no picture")
    if bands.are_files:
        raise ValueError(f"{bands.name} has several files with one footprint; pass one of them")
    if bands.are_pages:
        raise ValueError(
            f"{bands.name} has {len(bands.dtypes)} pages; choose one, as in "
            f"GTIFF_DIR:1:{bands.name}"
        )
    if bands.is_animated:
        raise ValueError(
            f"{bands.name} has several frames; save each by itself, or pass outline a Pillow image "
            "at the one that you want"
        )
    layers, counted = bands.read(tuple(range(len(bands.dtypes))), 0, bands.height)
    key = bands.colour_key or bands.nodata
    colours = layers[: 3 if len(layers) >= 3 else 1]
    white = opaque = _full_level(layers, bands)
    alpha = None if bands.alpha is None else layers[bands.alpha]
    if bands.palette is not None:
        painted = bands.palette.take(layers[0], axis=0, mode="clip").transpose(2, 0, 1)
        colours, white, opaque = painted[:3], 255, 255
        if alpha is None and (bands.palette[:, 3] < 255).any():
            alpha = painted[3]
    elif alpha is None and all(level is not None for level in key):
        alpha, opaque = (colours != np.reshape(key[: len(colours)], (-1, 1, 1))).any(axis=0), 1
    elif len(layers) == 1 and bands.driver is None and not has_background:
        alpha = layers[0]
    if counted is not None:
        alpha, opaque = (counted, 1) if alpha is None else (alpha * counted, opaque)
    words, pixels = None, layers.transpose(1, 2, 0)
    is_plain = bands.alpha == 3 and layers.dtype == np.uint8 and counted is None
    if is_plain and pixels.shape[2] == 4 and pixels.flags.c_contiguous:
        words = pixels.view("<u4")[..., 0]
    return Texture(bands.name, colours, white, alpha, opaque, words)


def _check_size(name: str, width: int, height: int) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise ValueError(
            f"{name} is {width:,} × {height:,} pixels; the limit for textures is "
            f"{MAX_IMAGE_PIXELS:,}. "
            'For larger ones, use convert(band="alpha", threshold=127)'
        )


def _full_level(layers: Array, bands: Bands) -> float:
    if layers.dtype.kind == "f":
        return 1 if np.nanmax(layers, initial=0) <= 1 else 255
    bits = bands.bits or {"b1": 1, "u2": 16}.get(layers.dtype.str[1:], 8)
    return float(2**bits - 1)


def _parse_colour(colour: Colour) -> tuple[float, ...]:
    from PIL import ImageColor

    levels: Sequence[float] = (
        ImageColor.getrgb(colour) if isinstance(colour, str) else np.ravel(colour).tolist()
    )
    if len(levels) not in (1, 3, 4) or not all(
        isinstance(level, Real) and 0 <= float(level) <= 255 for level in levels
    ):
        raise ValueError(
            f'background must be a colour such as "white", "#ff00ff" or (0, 0, 0); got {colour!r}'
        )
    return (tuple(levels) * 3)[:3]
