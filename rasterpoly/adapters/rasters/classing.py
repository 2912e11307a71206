"""From a window's stored pixels to keys: what every way of classing does, and one band's way."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from rasterpoly.adapters.rasters.band_view import BandView, Layer, both
from rasterpoly.adapters.rasters.keys import keys_of, true_pixels, values_in
from rasterpoly.adapters.rasters.lookups import Lookup, is_among, listed
from rasterpoly.adapters.rasters.reclass import NewValues, Reclass, reclass_for
from rasterpoly.adapters.rasters.sources.bands import Packing
from rasterpoly.core.jit import Array, frozen
from rasterpoly.core.options import Options
from rasterpoly.pipeline.means import Scores
from rasterpoly.pipeline.sheet import Surface
from rasterpoly.pipeline.trace import Pixels


class Classing(ABC):
    """It holds no source, so that Dask can send it to workers without one.

    `layers` are a window of each band that is read, and `shown` is where `mask` lets them count.
    """

    @abstractmethod
    def pixels(self, layers: list[Layer], shown: Array | None) -> Pixels: ...

    @abstractmethod
    def values_of(self, keys: Array) -> list[Array]:
        """The rows' values: an array for each column of them."""

    def with_surface(
        self, layers: list[Layer], shown: Array | None, first_row: int
    ) -> tuple[Pixels, Surface]:
        """The pixels, and the surface that they were classed from."""
        raise TypeError("these pixels were not classed from a surface")

    def scores(self, layers: list[Layer], shown: Array | None) -> Scores:
        """What each class has under each pixel, whichever class the pixel is in."""
        raise TypeError("these pixels were not classed by scores")


@dataclass(frozen=True)
class OneBand(Classing):
    stored_dtype: np.dtype[Any]
    nodata: Any  # in that dtype, or None if no pixel can equal it
    packing: Packing
    reclass: Reclass | None
    threshold: float | None
    bins: Array | None
    wanted: Lookup | None  # the option `values`
    dtype: np.dtype[Any]  # of the rows' values

    @property
    def keeps_values(self) -> bool:
        return self.threshold is None and self.bins is None

    def real(self, layer: Layer, shown: Array | None) -> Layer:
        """The real values after `reclass`, and which of them count."""
        pixels, counted, nodata = self._with_nodata(layer, shown)
        counted = counted if nodata is None else both(counted, pixels != nodata)
        return pixels if self.reclass else self.packing.unpack(pixels), counted

    def _with_nodata(self, layer: Layer, shown: Array | None) -> tuple[Array, Array | None, Any]:
        """The pixels after `reclass`, which of them count, and a value that is yet to be hidden."""
        pixels, counted = layer
        pixels, nodata = pixels.astype(self.stored_dtype, copy=False), self.nodata
        counted = counted if shown is None else both(counted, shown)
        if self.reclass is not None:
            pixels = self.reclass.of(pixels)
            nodata = self.reclass.left_out if self.reclass.rounded is None else None
        if pixels.dtype.kind == "f" and np.isnan(pixels.min()):
            counted = both(counted, ~np.isnan(pixels))
        return pixels, counted, nodata

    def classes_of(self, real: Array) -> Array:
        if self.bins is not None:
            return _digitize(real, self.bins)
        return real if self.threshold is None else real > self.threshold

    def pixels(self, layers: list[Layer], shown: Array | None) -> Pixels:
        is_plain = self.keeps_values and self.wanted is None and self.packing.is_plain
        if not is_plain or self.dtype == bool:
            real, counted = self.real(layers[0], shown)
            return self._keyed(self.classes_of(real), counted)
        pixels, counted, nodata = self._with_nodata(layers[0], shown)
        if nodata is None:
            return self._keyed(pixels, counted)
        if counted is not None:
            return self._keyed(pixels, counted & (pixels != nodata))
        # The tracer hides one value faster than it reads a mask.
        return Pixels(keys_of(pixels), None, int(keys_of(np.array([nodata]))[0]))

    def _keyed(self, classes: Array, counted: Array | None) -> Pixels:
        if self.wanted is not None:
            counted = both(counted, is_among(classes, self.wanted))
        if classes.dtype == bool:
            return Pixels(true_pixels(classes, counted).view(np.uint8), None, 0)
        return keyed(keys_of(classes), counted)

    def with_surface(
        self, layers: list[Layer], shown: Array | None, first_row: int
    ) -> tuple[Pixels, Surface]:
        real, counted = self.real(layers[0], shown)
        classes = self.classes_of(real)
        levels = np.array([self.threshold] if self.bins is None else self.bins, float)
        surface = Surface(
            with_gaps(real, counted, np.dtype(float)),
            frozen(classes, np.min_scalar_type(len(levels))),
            levels,
            first_row,
        )
        return self._keyed(classes, counted), surface

    def scores(self, layers: list[Layer], shown: Array | None) -> Scores:
        real, counted = self.real(layers[0], shown)
        heights = with_gaps(real, counted, np.result_type(np.float32, real.dtype))
        return Scores(heights[None], np.ones(1, np.uint64))

    def values_of(self, keys: Array) -> list[Array]:
        return [values_in(keys, self.dtype)]


def one_band(view: BandView, options: Options, mapping: NewValues) -> OneBand:
    view.require_known_packing()
    dtype = view.real_dtype
    if options.is_cut:
        dtype = np.dtype(bool if options.bins is None else np.int64)
    own_values = None if options.is_cut else view
    return OneBand(
        stored_dtype=view.dtype,
        nodata=view.nodata,
        packing=view.packing,
        reclass=reclass_for(view, mapping) if mapping else None,
        threshold=options.threshold,
        bins=None if options.bins is None else np.array(options.bins),
        wanted=None if options.values is None else listed(options.values, own_values, dtype),
        dtype=dtype,
    )


def keyed(keys: Array, counted: Array | None) -> Pixels:
    return Pixels(keys) if counted is None else Pixels(keys * counted, counted)


def with_gaps(real: Array, counted: Array | None, dtype: np.dtype[Any]) -> Array:
    """The values as floats for a kernel, with NaN where they do not count."""
    return frozen(real if counted is None else np.where(counted, real, dtype.type("nan")), dtype)


def _digitize(pixels: Array, bins: Array) -> Array:
    """`numpy.digitize` in the narrowest dtype. Up to 32 comparisons beat its binary search."""
    if len(bins) > 32:
        return np.digitize(pixels, bins).astype(np.min_scalar_type(len(bins)))
    beyond = np.greater_equal if bins[0] <= bins[-1] else np.less
    classes = np.zeros(pixels.shape, np.uint8)
    for edge in bins:
        classes += beyond(pixels, edge).view(np.uint8)
    return classes
