"""Files that all have one footprint, as the bands of one raster."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePath

import numpy as np

from rasterpoly.adapters.rasters.legends import Legend
from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.adapters.rasters.sources.stacks import BandAxis
from rasterpoly.core.jit import Array


@dataclass(frozen=True)
class FileStack:
    origins: tuple[tuple[Bands, int], ...]  # each band's file, and its 0-based number there

    def read(
        self, bands: tuple[int, ...], top: int, bottom: int, columns: slice
    ) -> tuple[Array, Array | None]:
        """The stored numbers. `BandView` knows which pixels count, and asks each file itself."""
        origins = [self.origins[band] for band in bands]
        windows = [file.read((band,), top, bottom, columns)[0] for file, band in origins]
        return np.concatenate(windows), None

    def legend_of(self, band: int) -> Legend | None:
        file, own = self.origins[band]
        return file.legend_of(own)


def stack_of(files: Sequence[Bands], name: str) -> Bands:
    """Each file keeps its own dtype, nodata, mask, scale and legend."""
    first, origins, labels, names = files[0], [], [], []
    for file, label in zip(files, _labels(files), strict=True):
        bands = [band for band in range(len(file.dtypes)) if band != file.alpha]
        origins += [(file, band) for band in bands]
        labels += [label] * len(bands)
        names += [f"{label}_{file.name_of(band)}" if len(bands) > 1 else label for band in bands]
    stack = FileStack(tuple(origins))
    return Bands(
        name=name,
        reader=stack,
        height=first.height,
        width=first.width,
        dtypes=tuple(file.dtypes[band] for file, band in origins),
        nodata=tuple(file.nodata[band] for file, band in origins),
        packing=tuple(file.packing_of(band) for file, band in origins),
        transform=first.transform,
        crs=first.crs,
        in_kilometres=first.in_kilometres,
        # A file that cannot seek may decode from its top each time that it is opened.
        block_rows=first.height if first.block_columns is None else first.block_rows,
        block_columns=first.block_columns,
        names=tuple(names),
        axes=(BandAxis("file", np.array(labels, object)), *_shared_axes(files)),
        legend_of=stack.legend_of,
        driver=first.driver,
        are_files=True,
    )


def _labels(files: Sequence[Bands]) -> list[str]:
    """The files' stems, or as much more of their paths as it takes to tell them apart."""
    # GDAL names a netCDF file's variable as in NETCDF:"a.nc":rain.
    paths = [PurePath(file.name.split('"')[1] if '"' in file.name else file.name) for file in files]
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    tails = [PurePath(*path.parts[shared:]) for path in paths]
    for labels in (
        [tail.stem for tail in tails],
        [(tail.parent / tail.stem).as_posix() for tail in tails],
        [tail.as_posix() for tail in tails],
    ):
        if len(set(labels)) == len(files):
            return labels
    return [file.name for file in files]


def _shared_axes(files: Sequence[Bands]) -> list[BandAxis]:
    """The dimensions that every file has, such as time, which each may count from its own start."""
    shared = []
    for name in (axis.name for axis in files[0].axes):
        axes = [axis for file in files for axis in file.axes if axis.name == name]
        labels = [axis.labels() for axis in axes]
        units = {
            axis.units if each.dtype.kind in "iuf" else each.dtype
            for axis, each in zip(axes, labels, strict=True)
        }
        if len(axes) == len(files) and len(units) == 1:
            shared.append(BandAxis(name, np.concatenate(labels)))
    return shared
