"""NumPy arrays, masked arrays and anything that slices like them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.core.jit import Array


@dataclass(frozen=True)
class ArrayReader:
    layers: Any  # (band, row, column); may be lazy

    def read(
        self, bands: tuple[int, ...], top: int, bottom: int, columns: slice
    ) -> tuple[Array, Array | None]:
        window = self.layers[bands[0] : bands[-1] + 1, top:bottom, columns]
        window = window.compute() if hasattr(window, "compute") else window
        hidden = getattr(window, "mask", np.False_)
        return np.asarray(window), ~np.asarray(hidden.any(axis=0)) if hidden.ndim else None


def from_array(source: Any, role: str, in_colour: bool) -> Bands:
    name = "the array" if role == "source" else f"the {role}"
    array = source if hasattr(source, "chunks") else np.asanyarray(source)
    if isinstance(array, np.matrix):
        array = np.asarray(array)
    if array.ndim == 0 or (array.dtype == object and not isinstance(source, np.ndarray | list)):
        raise TypeError(
            f"the {role} must be a path, a rasterio dataset or band, an array, a DataArray, a "
            f"Pillow image or a list of tiles; got {type(source).__name__}"
        )
    if array.ndim not in (2, 3):
        raise ValueError(
            f"{name} has shape {array.shape}; a raster has 2 dimensions, or 3 with bands"
        )
    if np.isnan(array.shape).any():
        raise ValueError(f"{name} has chunks of unknown size; call its compute_chunk_sizes() first")
    # With a first axis of 1, it is one band as rasterio reads it, however narrow.
    bands_last = (
        array.ndim == 3 and array.shape[2] in (1, 3, 4) and (array.shape[0] != 1 or in_colour)
    )
    layers = array[None] if array.ndim == 2 else array.transpose(2, 0, 1) if bands_last else array
    return from_layers(layers, name, is_picture=bands_last and layers.shape[0] > 1)


def from_layers(layers: Any, name: str, is_picture: bool, nodata: Any = None, **more: Any) -> Bands:
    count, height, width = layers.shape
    chunks = getattr(layers, "chunks", None)
    return Bands(
        name=name,
        reader=ArrayReader(layers),
        height=height,
        width=width,
        dtypes=(layers.dtype,) * count,
        nodata=(nodata,) * count,
        is_picture=is_picture,
        block_rows=max(1, int(np.max(chunks[1]))) if chunks else 1,
        block_columns=max(1, int(np.max(chunks[2]))) if chunks else None,
        **{"alpha": 3 if is_picture and count == 4 else None, **more},
    )
