"""The raster under a picture's polygons: only the part that shows, and thinned to the picture."""

import math
from typing import Any

import numpy as np
from matplotlib.transforms import Affine2D

from rasterpoly.adapters.rasters.band_view import choose_band
from rasterpoly.adapters.rasters.legends import merged
from rasterpoly.adapters.rasters.lookups import lookup_in
from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.core.jit import Array

_BACKDROP_SIDE = 1600
_MARGIN, _LEAST_MARGIN = 0.04, 4  # a share of the result's size, and pixels


def draw_raster(axes: Any, bands: Bands, bounds: Array) -> None:
    """Draw the pixels round `bounds`, or all of them if those are NaN or lie elsewhere."""
    a, b, c, d, e, f = (bands.transform or (1, 0, 0, 0, 1, 0))[:6]
    placement = Affine2D.from_values(a, d, b, e, c, f)
    (left, top), (right, bottom) = _window_round(bounds, placement, bands)
    step = math.ceil(max(bottom - top, right - left, 1) / _BACKDROP_SIDE)
    rows = step * math.ceil(max(bands.block_rows, 2**22 // max(right - left, 1)) / step)
    windows = [
        _thinned(bands, start, min(start + rows, bottom), slice(left, right), step)
        for start in range(top, bottom, rows)
    ]
    if not windows:
        return
    image = np.ma.concatenate(windows)
    shown = axes.imshow(
        image,
        cmap="gray",
        extent=(left, left + step * image.shape[1], top + step * image.shape[0], top),
        interpolation="nearest",
        transform=placement + axes.transData,
    )
    shown.sticky_edges.x[:], shown.sticky_edges.y[:] = [], []
    axes.ignore_existing_data_limits = True
    axes.update_datalim(placement.transform([(x, y) for x in (left, right) for y in (top, bottom)]))
    axes.set_autoscale_on(True)
    axes.margins(0.01)


def own_classes(bands: Bands, values: Array, is_stack: bool) -> list[dict[int, str]]:
    """The raster's names and colours by the positions of these values, if those are its own."""
    is_any_file = bands.are_files and (is_stack or bands.chosen is None)
    numbers = range(len(bands.dtypes)) if is_any_file else [bands.chosen or 0]
    views = [choose_band(bands, number + 1) for number in numbers]
    are_positions = bands.palette is not None and values.dtype.kind in "iu"
    if values.dtype != views[0].real_dtype and not are_positions:
        return [{}, {}]
    try:
        legend = merged({str(view.bands): view.legend() for view in views})
    except ValueError:  # where files name a value differently, its number is all that is known
        return [{}, {}]
    found = (lookup_in(views[0], each, values.dtype) for each in legend)
    return [
        {at: each.entries[code] for at, code in enumerate(each.places_of(values)) if code >= 0}
        for each in found
    ]


def _window_round(bounds: Array, placement: Affine2D, bands: Bands) -> list[list[int]]:
    """The first column and row, and those after the last."""
    size = [bands.width, bands.height]
    corners = placement.inverted().transform([(x, y) for x in bounds[::2] for y in bounds[1::2]])
    low, high = corners.min(axis=0), corners.max(axis=0)
    margin = max(_MARGIN * (high - low).max(), _LEAST_MARGIN)
    window = np.clip([np.floor(low - margin), np.ceil(high + margin)], 0, size)
    return window.astype(int).tolist() if (window[0] < window[1]).all() else [[0, 0], size]


def _thinned(bands: Bands, top: int, bottom: int, columns: slice, step: int) -> Array:
    """Colours, or real values that are masked where they do not count."""
    if bands.is_picture:
        layers = bands.read(tuple(range(min(len(bands.dtypes), 4))), top, bottom, columns)[0]
        white = np.iinfo(layers.dtype).max if layers.dtype.kind == "u" else 1
        return np.asarray(np.clip(layers[:, ::step, ::step].transpose(1, 2, 0) / white, 0, 1))
    view = choose_band(bands, (bands.chosen or 0) + 1)
    pixels, counted = view.read_masked(top, bottom, columns)
    pixels, hidden = pixels[::step, ::step], False if counted is None else ~counted[::step, ::step]
    if bands.palette is None:
        real = np.where(hidden, np.nan, view.packing.unpack(pixels))
        return np.ma.masked_invalid(real.astype(float))
    colours = bands.palette.take(pixels, axis=0, mode="clip")
    colours[..., 3] = np.where(hidden, 0, colours[..., 3] // 3)  # faint, beside the result's own
    return colours
