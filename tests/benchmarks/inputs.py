"""The rasters that the benchmarks share."""

from typing import NamedTuple

import numpy as np
import rasterio
from affine import Affine

from rasterpoly import vectorize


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
