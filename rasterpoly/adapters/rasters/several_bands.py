"""All the bands of a source at once, as `band="argmax"` and `band="combine"` read them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rasterpoly.adapters.rasters.band_view import BandView, Layer, choose_band, scan
from rasterpoly.adapters.rasters.sources.bands import EVERY_COLUMN, Bands
from rasterpoly.adapters.rasters.sources.file_stacks import FileStack
from rasterpoly.adapters.rasters.sources.mosaics import Mosaic
from rasterpoly.core.jit import Array
from rasterpoly.core.options import Default

_OPAQUE = 255
_LEAST_ROWS_FOR_BANDS, _ROWS_PER_BAND = 32, 4


@dataclass(frozen=True)
class SeveralBands:
    source: Bands
    bands: tuple[int, ...]
    given_nodata: float | Default | None

    def views(self) -> list[BandView]:
        views = (choose_band(self.source, band + 1) for band in self.bands)
        return [view.with_nodata(self.given_nodata) for view in views]

    @property
    def dtypes(self) -> list[np.dtype[Any]]:
        return [self.source.dtypes[band] for band in self.bands]

    def read_layers(self, top: int, bottom: int, columns: slice = EVERY_COLUMN) -> list[Layer]:
        views = replace(self, source=_read_once(self.source)).views()
        return [view.read(top, bottom, columns) for view in views]


View = BandView | SeveralBands  # what a raster reads


def several_bands(source: Bands, how: str, nodata: float | Default | None) -> SeveralBands:
    """All the bands but alpha. `how` is the value of `band`."""
    source.require_own_mask()
    if source.alpha == 3 and len(source.dtypes) == 4 and not _has_true_alpha(source):
        source = _without_alpha(source)
    every = range(len(source.dtypes)) if source.chosen is None else [source.chosen]
    bands = tuple(band for band in every if band != source.alpha)
    if len(bands) < 2 and isinstance(source.reader, Mosaic):
        one, other = source.reader.tiles[:2]
        raise ValueError(
            f'band="{how}" needs two bands or more, but {one.name} and {other.name} do not have '
            "one footprint, so they are tiles of one band; cut or warp them to the same extent"
        )
    if len(bands) < 2:
        advice = "cut one band of scores with threshold=, or " if how == "argmax" else ""
        raise ValueError(
            f'band="{how}" needs two bands or more, and {source.name} has one; {advice}pass a '
            "list of files with one footprint"
        )
    is_plain_array = source.driver is None and not source.axes and not source.is_picture
    shortest = min(len(bands), source.height)
    if is_plain_array and shortest >= max(_LEAST_ROWS_FOR_BANDS, _ROWS_PER_BAND * source.width):
        raise ValueError(
            f"{source.name} has shape {(len(bands), *source.shape)}, which looks as if its bands "
            "were last; put them first with numpy.moveaxis(array, -1, 0), or pass a DataArray"
        )
    return SeveralBands(source, bands, nodata)


def _has_true_alpha(source: Bands) -> bool:
    """GDAL calls the last of four byte bands alpha unless told otherwise, and so do arrays here.

    A true one is only ever clear or opaque, and shows something. A fourth class's score has other
    values, or else is full only where the other three are 0.
    """
    shows_something = False
    for layers in scan(source):
        is_opaque = layers[3] == _OPAQUE
        if (~is_opaque & (layers[3] != 0)).any():
            return False
        shows_something = shows_something or bool(layers[:3, is_opaque].any())
    return shows_something


def _without_alpha(source: Bands) -> Bands:
    reader = source.reader
    if isinstance(reader, Mosaic):
        reader = replace(reader, tiles=tuple(map(_without_alpha, reader.tiles)))
    return replace(source, reader=reader, alpha=None, is_picture=False)


def _read_once(source: Bands) -> Bands:
    """The source, for one window. A file's bands share blocks, which are then decoded only once."""
    reader = source.reader
    if isinstance(reader, Mosaic):
        return replace(source, reader=replace(reader, tiles=tuple(map(_read_once, reader.tiles))))
    if isinstance(reader, FileStack):
        files = {id(file): file for file, _ in reader.origins}
        files = {identity: _read_once(file) for identity, file in files.items()}
        origins = tuple((files[id(file)], band) for file, band in reader.origins)
        return replace(source, reader=FileStack(origins))
    are_unlike = source.are_pages or source.has_band_masks or len(set(source.dtypes)) > 1
    if are_unlike or len(source.dtypes) == 1:
        return source
    return replace(source, reader=_HeldWindow(source))


class _HeldWindow:
    """A reader that takes every band of a window when it is asked for the first."""

    def __init__(self, source: Bands) -> None:
        self.source, self.settings = source, getattr(source.reader, "settings", {})
        self.held: Layer | None = None

    def read(
        self, bands: tuple[int, ...], top: int, bottom: int, columns: slice
    ) -> tuple[Array, Array | None]:
        source = self.source
        if self.held is None:
            self.held = source.read(tuple(range(len(source.dtypes))), top, bottom, columns)
        layers, counted = self.held
        if counted is not None and source.driver is None:  # an array has a mask for each band
            return source.read(bands, top, bottom, columns)
        return layers[bands[0] : bands[-1] + 1], counted
