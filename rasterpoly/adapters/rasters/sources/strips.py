"""Reading a source that GDAL resamples on the fly."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rasterpoly.adapters.rasters.sources.bands import EVERY_COLUMN, Bands, Reader
from rasterpoly.core.jit import Array

_LEAST_PIXELS, _MOST_PIXELS = 2**18, 2**26


def in_fixed_strips(source: Bands) -> Bands:
    """GDAL's warped pixels depend on the window that is asked for, so always ask for the same."""
    width = max(source.width, 1)
    rows = source.block_rows * math.ceil(_LEAST_PIXELS / (source.block_rows * width))
    rows = min(rows, max(1, _MOST_PIXELS // width))
    return replace(
        source,
        reader=_StripReader(source.reader, rows, source.height),
        block_rows=rows,
        block_columns=None,
    )


@dataclass(frozen=True)
class _StripReader:
    reader: Reader
    rows: int
    height: int

    def read(
        self, bands: tuple[int, ...], top: int, bottom: int, columns: slice
    ) -> tuple[Array, Array | None]:
        first = top - top % self.rows
        strips = [
            self.reader.read(bands, start, min(start + self.rows, self.height), EVERY_COLUMN)
            for start in range(first, bottom, self.rows)
        ]
        wanted = slice(top - first, bottom - first)
        pixels = np.concatenate([layers for layers, _ in strips], axis=1)[:, wanted, columns]
        masks = [counted for _, counted in strips if counted is not None]
        return pixels, np.concatenate(masks)[wanted, columns] if masks else None
