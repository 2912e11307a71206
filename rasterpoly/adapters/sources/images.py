"""Pillow images."""

from typing import Any

import numpy as np

from rasterpoly.adapters.sources.arrays import from_layers
from rasterpoly.adapters.sources.bands import Bands
from rasterpoly.jit import Array

_PLAIN_MODES = {"1", "L", "LA", "P", "I", "F", "RGB", "RGBA", "I;16", "I;16B", "I;16L", "I;16N"}


def from_image(image: Any) -> Bands:
    name = str(getattr(image, "filename", "") or "the image")
    try:
        image.load()
    except (OSError, SyntaxError) as error:
        raise OSError(f"cannot read {name}: {error}") from error
    key = image.info.get("transparency")
    if image.mode not in _PLAIN_MODES or (image.mode == "RGB" and key is not None):
        image, key = image.convert("RGBA" if image.has_transparency_data else "RGB"), None
    pixels = np.asarray(image)
    layers = pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)
    if key is not None and image.mode in ("1", "L"):
        key = _grey_key(pixels, key)
    palette = None
    if image.mode == "P":
        palette = np.array(image.getpalette("RGBA"), np.uint8).reshape(-1, 4)
        if image.has_transparency_data:
            layers, key = np.stack([pixels, np.asarray(image.convert("RGBA"))[..., 3]]), None
    return from_layers(
        layers,
        name,
        is_picture=len(layers) >= 3,
        nodata=key,
        alpha=len(layers) - 1 if len(layers) in (2, 4) else None,
        palette=palette,
        palette_is_paint=True,
    )


def _grey_key(pixels: Array, key: int) -> int:
    """Pillow stretches 1-, 2- and 4-bit greys to 255, but not their transparent level."""
    if pixels.dtype == bool:
        return bool(key)
    for step in (85, 17):
        if key * step <= 255 and not (pixels % step).any():
            return key * step
    return key
