"""Reading windows of a file or an open dataset."""

import contextvars
import math
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary
from xml.etree import ElementTree

import numpy as np
from rasterio.enums import MaskFlags
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader, MemoryFile

from rasterpoly.adapters.rasters.legends import Legend, described_legend
from rasterpoly.adapters.rasters.sources.bands import Reader
from rasterpoly.adapters.rasters.sources.gdal import open_dataset, using_gdal
from rasterpoly.core.jit import Array
from rasterpoly.core.threads import Result

_LOCKS: WeakKeyDictionary[DatasetReader, threading.Lock] = WeakKeyDictionary()
_MOST_CACHED_BYTES = 2**25
_IN_THIS_PROCESS = ("/vsimem/", "/vsiriopener", "/vsipythonfilelike", "WarpedVRT(")


def lock_of(dataset: DatasetReader) -> threading.Lock:
    """One lock for each handle, which may be a source, its mask, and in other calls at once."""
    return _LOCKS.setdefault(getattr(dataset, "src_dataset", dataset), threading.Lock())


def has_mask_band(flags: list[MaskFlags]) -> bool:
    return not {MaskFlags.all_valid, MaskFlags.alpha, MaskFlags.nodata} & set(flags)


def description_of(dataset: DatasetReader, band: int) -> ElementTree.Element:
    """A band as a VRT would have it, which shows some things that rasterio does not."""
    from rasterio.shutil import copy

    with MemoryFile(ext=".vrt") as description:
        copy(dataset, description.name, driver="VRT")
        text = description.read().decode(errors="replace")  # old tables are in any encoding
    return ElementTree.fromstring(text).findall("VRTRasterBand")[band]


class WindowReader:
    """Opens the file anew for each window, so threads decode at once and GDAL caches nothing.

    A `shared` dataset stays open instead, and serves one thread at a time. One that `is_stack` is
    opened anew between bands, now and then, so that GDAL does not come to cache a whole stack.
    """

    def __init__(
        self,
        name: str,
        dataset: DatasetReader,
        settings: dict[str, Any],
        shared: bool,
        is_stack: bool = False,
    ) -> None:
        self.name, self.dataset, self.settings = name, dataset if shared else None, settings
        self.is_stack, self.cached_bytes = is_stack, 0
        self.last_bands: tuple[int, ...] = ()
        self.context = contextvars.copy_context()  # where rasterio keeps a dataset's `opener`
        self.options = getattr(dataset, "options", None) or {}
        self.layout = dataset.shape, dataset.dtypes
        self.block_rows = dataset.block_shapes[0][0] if dataset.count else 1
        self.has_mask_band = [has_mask_band(flags) for flags in dataset.mask_flag_enums]
        self.is_portable = dataset.mode == "r" and not name.startswith(_IN_THIS_PROCESS)
        self.path, self.file = name, local_file(name, dataset)
        if self.file is not None and self.file == Path(name).absolute():
            self.path = str(self.file)  # a worker has a working folder of its own
        self.machine = platform.node()
        self.stamp = _stamp(self.file) if dataset.mode == "r" else None

    def __getstate__(self) -> dict[str, Any]:
        """Another process opens the file itself, with its own settings and credentials."""
        return vars(self) | {"dataset": None, "settings": {}, "context": None}

    def read(
        self, bands: tuple[int, ...], top: int, bottom: int, columns: slice
    ) -> tuple[Array, Array | None]:
        (_, width), dtypes = self.layout
        left, right, _ = columns.indices(width)
        indexes, shape = [band + 1 for band in bands], (bottom - top, right - left)
        pixels = np.empty((len(bands), *shape), dtypes[bands[0]])
        counted = np.empty(shape, bool) if self.has_mask_band[bands[0]] else None

        def read_rows(start: int, stop: int, dataset: DatasetReader) -> None:
            window, own = ((start, stop), (left, right)), slice(start - top, stop - top)
            dataset.read(indexes, out=pixels[:, own], window=window)
            if counted is not None:
                counted[own] = dataset.read_masks(indexes[0], window=window)

        if self.is_stack and bands != self.last_bands and self.cached_bytes > _MOST_CACHED_BYTES:
            self._ask(self._reopen, "another band")
        self.last_bands = bands
        self.cached_bytes += pixels.nbytes
        # GDAL keeps all the blocks that it has read until the file closes, so tall windows are cut.
        block_bytes = max(self.block_rows * pixels[:, :1].nbytes, 1)
        step = self.block_rows * math.ceil(_MOST_CACHED_BYTES / block_bytes)
        for start, stop in pairwise(
            [top, *range(top - top % self.block_rows + step, bottom, step), bottom]
        ):
            self._ask(partial(read_rows, start, stop), f"rows {top} to {bottom}")
        return pixels, counted

    def legend_of(self, band: int) -> Legend:
        described = self._ask(lambda dataset: description_of(dataset, band), "the legend")
        return described_legend(described, self.name)

    def _reopen(self, dataset: DatasetReader) -> None:
        """The old handle closes when the last thread has done with it."""
        if self.dataset is dataset:
            fresh = open_dataset(self.path, pixels_only=True, **self.options)
            self._check_unchanged(fresh)
            self.dataset, self.cached_bytes = fresh, 0

    def _check_unchanged(self, dataset: DatasetReader) -> None:
        """Another machine may have its own copy, with another date."""
        is_replaced = self.machine == platform.node() and _stamp(self.file) != self.stamp
        if is_replaced or (dataset.shape, dataset.dtypes) != self.layout:
            raise OSError(f"{self.name} changed while it was being read; start again")

    def _ask(self, question: Callable[[DatasetReader], Result], what: str) -> Result:
        def answer() -> Result:
            try:
                with using_gdal(self.settings), self._borrow() as dataset:
                    return question(dataset)
            except RasterioError as error:
                cause = error.__cause__ or error
                raise OSError(f"cannot read {what} of {self.name}: {cause}") from error

        if self.context is not None:
            return self.context.copy().run(answer)
        if not self.is_portable:
            raise ValueError(
                f"{self.name} exists only in the process that opened it; "
                "save it as a file that every worker can read, and pass the path"
            )
        return answer()

    @contextmanager
    def _borrow(self) -> Iterator[DatasetReader]:
        if (shared := self.dataset) is not None:
            with lock_of(shared):
                yield shared
            return
        with open_dataset(self.path, pixels_only=True, **self.options) as dataset:
            if (dataset.shape, dataset.dtypes) == self.layout:
                yield dataset
            self._check_unchanged(dataset)


@dataclass(frozen=True)
class PagesReader:
    """Each page of a TIFF as one band."""

    pages: tuple[Reader, ...]

    def read(
        self, bands: tuple[int, ...], top: int, bottom: int, columns: slice
    ) -> tuple[Array, Array | None]:
        windows = [self.pages[band].read((0,), top, bottom, columns) for band in bands]
        return np.concatenate([pixels for pixels, _ in windows]), windows[0][1]


def local_file(name: str, dataset: DatasetReader) -> Path | None:
    """The file on disk, also behind a name such as ``netcdf:a.nc:rain``."""
    try:
        if (file := Path(name)).exists():
            return file.absolute()
    except OSError:  # too long for a file's name: a URL, or a VRT's own text
        return None
    files = [Path(file) for file in dataset.files[:1] if file in name]
    return files[0].absolute() if files and files[0].exists() else None


def _stamp(file: Path | None) -> tuple[int, ...] | None:
    if file is None or not file.is_file():
        return None
    status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
