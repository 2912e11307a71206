"""What the pixels of a label image mean. `instances` and `annotate` both read them here."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rasterpoly.adapters.rasters.band_view import (
    BandView,
    choose_band,
    entries_in,
    has_equal_colours,
    scan,
)
from rasterpoly.adapters.rasters.pictures import has_altered_samples, open_picture
from rasterpoly.adapters.rasters.sources.bands import EVERY_COLUMN, Bands
from rasterpoly.core.jit import Array

_OPAQUE_BLACK = (0, 0, 0, 255)


@dataclass(frozen=True)
class LabelImage:
    """Any picture as one band, in which what is transparent or nodata does not count."""

    view: BandView
    takes_brightest: bool  # of a colour's three channels

    def read(
        self, bands: tuple[int, ...], top: int, bottom: int, columns: slice = EVERY_COLUMN
    ) -> tuple[Array, Array | None]:
        pixels, counted = self.view.read_masked(top, bottom, columns)
        pixels = self.view.packing.unpack(pixels)
        if self.takes_brightest:
            bits = 2 * pixels.itemsize
            pixels = np.max([pixels >> bits * place & 2**bits - 1 for place in range(3)], axis=0)
        return pixels[None], counted

    def as_source(self) -> Bands:
        """Describe it as a raster, where its picture lies. `read` has done all the hiding."""
        return replace(
            self.view.source,
            reader=self,
            dtypes=(self.view.real_dtype,),
            packing=(),
            nodata=(None,),
            more_nodata=(),
            colour_key=None,
            alpha=None,
            palette=None,
            chosen=0,
        )


def open_labels(image: Any, has_threshold: bool, in_pixels: bool, crs: Any = None) -> LabelImage:
    """Open an image as labels, or with a threshold, as the levels to cut."""
    if has_altered_samples(image):
        raise ValueError(
            f"Pillow brings the samples of {image.filename or 'the image'} to 8 unsigned bits, "
            "which changes its labels; pass the file's path"
        )
    source = open_picture(image, in_pixels=in_pixels, assumed_crs=crs)
    if source.driver in ("JPEG", "MPO") and not has_threshold:
        raise ValueError(f"{source.name} is a JPEG, which blurs labels; pass threshold=")
    if source.is_animated or source.are_pages:
        raise ValueError(f"{source.name} has several pages; save each by itself")
    view = _view_of(source, has_threshold)
    view.require_known_packing()
    return LabelImage(view, has_threshold and len(view.bands) == 3)


def whole_labels(values: Array, name: str) -> Array:
    """The values that an image was found to hold, as 64-bit integers."""
    with np.errstate(invalid="ignore"):
        labels = values if values.dtype == np.uint64 else values.astype(np.int64)
    if (labels != values).any():
        raise ValueError(
            f"{name} holds {values[labels != values][0]}, which is no label; pass threshold= to "
            "make a mask of it"
        )
    return labels


def _view_of(source: Bands, has_threshold: bool) -> BandView:
    count = len(source.dtypes)
    if source.palette is not None and source.palette_is_paint and source.chosen is None:
        return (_brightness_view if has_threshold else _palette_view)(source, source.palette)
    if source.chosen is not None or count == 1:
        return choose_band(source, None)
    if source.alpha is not None and _is_black_on_nothing(source, source.alpha):
        return choose_band(source, "alpha")
    colours = count if source.alpha is None else count - 1
    if colours == 1 or (colours == 3 and has_equal_colours(source)):
        return choose_band(source, 1)
    if colours == 3 and source.is_picture and source.dtypes[0] in (np.uint8, np.uint16):
        return choose_band(source, "rgb")
    raise ValueError(
        f"{source.name} has {count} {source.stack_word}, and a label image has one band or is a "
        "colour picture; save each mask by itself, or read them and pass the array to instances"
    )


def _is_black_on_nothing(source: Bands, alpha: int) -> bool:
    has_clear = False
    for layers in scan(source):
        if (layers[:alpha].any(axis=0) & (layers[alpha] != 0)).any():
            return False
        has_clear |= not layers[alpha].all()
    return has_clear


def _brightness_view(source: Bands, palette: Array) -> BandView:
    """A threshold cuts what it would in the same picture without a palette."""
    used = palette.take(_entries_used(source), axis=0, mode="clip")
    is_black_on_nothing = not used[:, 3].all() and not used[used[:, 3] > 0, :3].any()
    brightest = np.where(palette[:, 3] > 0, palette[:, :3].max(axis=1), 0)
    return BandView(
        source, (0,), palette.dtype, palette[:, 3] if is_black_on_nothing else brightest
    )


def _entries_used(source: Bands) -> Array:
    return np.unique(np.concatenate([entries_in(layers[0]) for layers in scan(source)]))


def _palette_view(source: Bands, given: Array) -> BandView:
    """A palette gives its positions, unless it tells its labels apart by greys alone."""
    as_stored = BandView(source, (0,), given.dtype)
    highest = max(int(layers.max()) for layers in scan(source))
    if len(set(given[highest : highest + 1, :3].flat)) > 1 and given[1 : highest + 1, 3].all():
        return as_stored  # a colour in use and none clear is quicker to tell than all that is used
    palette = np.full((256, 4), _OPAQUE_BLACK, np.uint8)
    palette[: len(given)] = given
    used = _entries_used(source)
    shown = used[palette[used, 3] > 0]
    greys, labels = palette[shown, 0], np.arange(256, dtype=np.uint8)
    if (palette[shown, :3] == greys[:, None]).all() and len(set(greys)) == len(shown):
        labels = palette[:, 0]
    labels = np.where(palette[:, 3] > 0, labels, 0)
    # One colour on nothing is a shape, unless it is the black that label images start with.
    is_background = shown.tolist() == [0] and not palette[0, :3].any()
    if len(shown) < len(used) and not labels[shown].any() and not is_background:
        labels = palette[:, 3]
    return as_stored if np.array_equal(labels[used], used) else replace(as_stored, lookup=labels)
