"""Pillow images, with their pixels' meanings as GDAL would read them from the same file."""

import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rasterpoly.adapters.rasters.legends import Legend, as_hex
from rasterpoly.adapters.rasters.sources.arrays import ArrayReader, from_layers
from rasterpoly.adapters.rasters.sources.bands import (
    Bands,
    Packing,
    clear_entries,
    parse_colour_key,
)
from rasterpoly.core.jit import Array

if TYPE_CHECKING:
    from PIL.Image import Image

_PLAIN_MODES = {"1", "L", "LA", "P", "I", "F", "RGB", "RGBA", "I;16", "I;16B", "I;16L", "I;16N"}
_GDAL_METADATA, _GDAL_NODATA = 42112, 42113  # TIFF tags
_PNG_DEPTH_AT = 24  # the byte of the header that gives the bits per sample


def from_image(image: "Image") -> Bands:
    filename = str(getattr(image, "filename", ""))
    name = filename or "the image"
    if getattr(image, "tile", None) and getattr(image, "fp", True) is None:
        raise ValueError(f"{name} was closed before its pixels were read; pass it while it is open")
    try:
        image.load()
    except (OSError, SyntaxError, ValueError) as error:
        raise OSError(f"cannot read {name}: {error}") from error
    plain, key = image, image.info.get("transparency")
    if image.mode not in _PLAIN_MODES:
        plain, key = image.convert("RGBA" if image.has_transparency_data else "RGB"), None
    pixels = np.asarray(plain)
    if key is not None and plain.mode in ("1", "L", "RGB"):
        key = _key_in_pillows_levels(pixels, key, Path(filename if image.format == "PNG" else ""))
    is_one_bit_file = pixels.dtype == bool and image.format is not None
    if is_one_bit_file:
        pixels = pixels.view(np.uint8) & 1  # Pillow's True is 255
    layers = pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)
    palette = _palette(plain, key) if plain.mode == "P" else None
    clear = clear_entries(palette)
    if plain.mode == "P":
        key = clear[0] if len(clear) == 1 else None
    bands = from_layers(
        layers,
        name,
        is_picture=len(layers) >= 3,
        nodata=key if len(layers) == 1 else None,
        more_nodata=clear if len(clear) > 1 else (),
        colour_key=key if len(layers) == 3 else None,
        alpha=len(layers) - 1 if len(layers) in (2, 4) else None,
        palette=palette,
        palette_is_paint=image.format != "TIFF",
        legend_of=partial(_palette_legend, palette),
        bits=1 if is_one_bit_file else None,
        driver=image.format or "MEM",
    )
    if image.format != "TIFF":
        return bands
    tags = getattr(image, "tag_v2", {})
    if _GDAL_METADATA in tags or _GDAL_NODATA in tags:
        bands = _with_gdal_tags(bands, tags)
    has_more_pages = getattr(image, "is_animated", False) and image.tell() == 0
    if (has_more_pages or os.access(f"{filename}.msk", os.F_OK)) and Path(filename).is_file():
        return _with_mask_band(bands, layers, filename)
    return bands


def _palette(image: "Image", key: int | bytes | None) -> Array | None:
    colours = image.getpalette("RGBA")
    if not colours:
        return None
    palette = np.frombuffer(bytearray(colours), np.uint8).reshape(-1, 4)
    if isinstance(key, bytes):
        palette[: len(key), 3] = list(key[: len(palette)])
    elif key is not None:
        palette[key : key + 1, 3] = 0
    return palette


def _palette_legend(palette: Array | None, band: int) -> Legend:
    entries = [] if palette is None else palette[:, :3].tolist()
    return Legend({}, dict(enumerate(map(as_hex, entries))))


def png_depth(png: Path) -> int | None:
    if not png.is_file():
        return None
    with png.open("rb") as stream:
        return stream.read(_PNG_DEPTH_AT + 1)[-1]


def _key_in_pillows_levels(pixels: Array, key: Any, png: Path) -> Any:
    """Pillow brings samples of other depths to 8 bits, but not their transparent level."""
    if pixels.dtype == bool:
        return bool(key)
    depth = png_depth(png)
    if pixels.ndim == 3:
        return tuple(level >> 8 for level in key) if depth == 16 or max(key) > 255 else tuple(key)
    for bits, step in ((2, 85), (4, 17)):
        has_this_depth = depth == bits if depth else not (pixels % step).any()
        if has_this_depth and key * step <= 255:
            return key * step
    return key


def _with_gdal_tags(bands: Bands, tags: Any) -> Bands:
    count = len(bands.dtypes)
    items = {
        (name, int(band or 0)): text
        for name, band, text in re.findall(
            r'<Item name="(\w+)"(?: sample="(\d+)")?[^>]*>([^<]*)', tags.get(_GDAL_METADATA, "")
        )
    }
    nodata = float(tags[_GDAL_NODATA]) if _GDAL_NODATA in tags else None
    if nodata is not None and bands.dtypes[0].kind != "f" and np.isfinite(nodata):
        nodata = int(nodata)
    return replace(
        bands,
        nodata=(nodata,) * count,
        colour_key=parse_colour_key({name: text for (name, _), text in items.items()}, count),
        packing=tuple(
            Packing(float(items.get(("SCALE", band), 1)), float(items.get(("OFFSET", band), 0)))
            for band in range(count)
        ),
    )


def _with_mask_band(bands: Bands, layers: Array, file: str) -> Bands:
    """Pillow cannot decode the page that holds a TIFF's mask."""
    from rasterpoly.adapters.rasters.sources.gdal import callers_settings, open_dataset, using_gdal
    from rasterpoly.adapters.rasters.sources.windows import has_mask_band

    with using_gdal(callers_settings()), open_dataset(file, pixels_only=True) as dataset:
        if dataset.shape != bands.shape or not has_mask_band(dataset.mask_flag_enums[0]):
            return bands
        hidden = np.broadcast_to(dataset.read_masks(1) == 0, layers.shape)
    return replace(
        bands,
        reader=ArrayReader(np.ma.array(layers, mask=hidden)),
        has_mask_band=True,
        nodata=(None,) * len(layers),
        colour_key=None,
    )
