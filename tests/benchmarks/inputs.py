"""The rasters that the benchmarks share."""

from typing import NamedTuple

import numpy as np
import rasterio
from affine import Affine
from scipy import ndimage

from rasterpoly import vectorize

_PIECE = 512


class Sample(NamedTuple):
    name: str
    pixels: np.ndarray
    nodata: float | None = None
    transform: Affine = Affine.identity()
    crs: object = None

    @property
    def mask(self):
        return None if self.nodata is None else self.pixels != self.nodata

    def vectorize(self, **options):
        return vectorize(
            self.pixels, nodata=self.nodata, transform=self.transform, crs=self.crs, **options
        )


def rasters_in(folders):
    import pyproj

    for folder in folders:
        for path in sorted(folder.glob("*.tif")):
            with rasterio.open(path) as dataset:
                crs = dataset.crs and pyproj.CRS(dataset.crs)
                yield Sample(path.stem, dataset.read(1), dataset.nodata, dataset.transform, crs)


def noise(side=1000):
    return Sample("noise", np.random.default_rng(0).integers(0, 5, (side, side), "u1"))


def varied(data):
    """Other kinds of input: small pieces of land cover, a sparse mask, and a float surface."""
    for whole in rasters_in([data / "landcover"]):
        if min(whole.pixels.shape) > _PIECE:
            yield _middle_of(whole)
    yield from rasters_in([data / "buildings"])
    with rasterio.open(data / "surfaces" / "srtm_N44W072.tif") as dataset:
        metres = _middle_of(Sample("float DEM", dataset.read(1), None, dataset.transform))
    # Blurring whole metres leaves nearly every pixel with a value of its own.
    yield metres._replace(pixels=ndimage.gaussian_filter(metres.pixels.astype("f4"), 1))


def _middle_of(sample):
    top, left = ((side - _PIECE) // 2 for side in sample.pixels.shape)
    pixels = sample.pixels[top : top + _PIECE, left : left + _PIECE].copy()
    return sample._replace(name=f"{sample.name}, {_PIECE}²", pixels=pixels)
