"""Files and open datasets, through rasterio."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from rasterpoly.adapters.sources.bands import Bands
from rasterpoly.jit import Array

_PICTURE_DRIVERS = {"PNG", "GIF", "BMP"}
# These go straight to any window. Others may decode from the top each time they are opened.
_SEEKING_DRIVERS = {"GTiff", "VRT", "GTI", "HFA", "ENVI", "EHdr", "GPKG", "JP2OpenJPEG", "Zarr"}
# Without these, GDAL fills what is missing from a truncated PNG or JPEG, and only warns.
_STRICT = {"GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO", "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE"}
_OPENING = threading.Lock()  # warning filters belong to the whole process
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_OPENING.acquire, after_in_parent=_OPENING.release, after_in_child=_OPENING.release
    )


def from_rasterio(source: Any) -> Bands:
    if isinstance(source, rasterio.Band):
        chosen = np.ravel(source.bidx)
        return replace(
            from_rasterio(source.ds), chosen=int(chosen[0]) - 1 if len(chosen) == 1 else None
        )
    if not isinstance(source, str | os.PathLike):
        if source.closed:
            raise ValueError(f"{source.name} is closed; pass its path, or keep it open")
        return _describe(source, DatasetReader(source.name, source))
    path = os.fspath(source)
    dataset = _open(path)
    if not _can_seek(dataset):
        return _describe(dataset, DatasetReader(path, dataset))
    with dataset:
        return _describe(dataset, DatasetReader(path, None))


class DatasetReader:
    """Opens the file anew for each window, so threads decode at once and GDAL caches nothing.

    A dataset that is already open is shared, one thread at a time.
    """

    def __init__(self, path: str, dataset: Any) -> None:
        self.path, self.dataset, self.lock = path, dataset, threading.Lock()
        # rasterio keeps its settings, such as credentials, for each thread apart.
        self.settings = rasterio.env.getenv() if rasterio.env.hasenv() else {}

    def __reduce__(self) -> tuple[Any, ...]:
        path = Path(self.path)  # a worker has a folder of its own
        return DatasetReader, (str(path.resolve()) if path.exists() else self.path, None)

    def read(self, bands: tuple[int, ...], top: int, bottom: int) -> tuple[Array, Array | None]:
        indexes = [band + 1 for band in bands]
        try:
            with rasterio.Env(**self.settings | _STRICT), self._borrow() as dataset:
                window = ((top, bottom), (0, dataset.width))
                pixels = dataset.read(indexes, window=window)
                if not _has_mask_band(dataset, bands[0]):
                    return pixels, None
                return pixels, dataset.read_masks(indexes[0], window=window) != 0
        except RasterioError as error:
            cause = error.__cause__ or error
            raise OSError(f"cannot read rows {top} to {bottom} of {self.path}: {cause}") from error

    @contextmanager
    def _borrow(self) -> Iterator[Any]:
        if self.dataset is None:
            with _open(self.path) as dataset:
                yield dataset
        else:
            with self.lock:
                yield self.dataset


def _open(path: str) -> Any:
    try:
        with _OPENING, warnings.catch_warnings(), rasterio.Env(**_STRICT):
            warnings.simplefilter("ignore", NotGeoreferencedWarning)  # pixel coordinates are fine
            return rasterio.open(path)
    except RasterioError as error:
        kind = FileNotFoundError if "No such file" in str(error) else OSError
        raise kind(f"cannot open {path} as a raster: {error}") from error


def _can_seek(dataset: Any) -> bool:
    if dataset.driver == "GTiff" and dataset.compression and dataset.block_shapes[0][0] == 1:
        # GDAL shows one vast compressed strip as rows, of which only the first has an offset.
        return dataset.get_tag_item("BLOCK_OFFSET_0_1", "TIFF", bidx=1) is not None
    return dataset.driver in _SEEKING_DRIVERS


def _has_mask_band(dataset: Any, band: int) -> bool:
    flags = dataset.mask_flag_enums[band]
    return not {MaskFlags.all_valid, MaskFlags.alpha, MaskFlags.nodata} & set(flags)


def _describe(dataset: Any, reader: DatasetReader) -> Bands:
    if dataset.count == 0:
        raise ValueError(f"{reader.path} has no bands; open one of {dataset.subdatasets}")
    roles = dataset.colorinterp
    placed = not dataset.transform.is_identity
    unplaced = None
    if not placed and (dataset.gcps[0] or dataset.rpcs or dataset.tags(ns="GEOLOCATION")):
        unplaced = "is located only by ground control points, RPCs or geolocation arrays"
    return Bands(
        name=reader.path,
        reader=reader,
        height=dataset.height,
        width=dataset.width,
        dtypes=tuple(
            np.dtype("complex64" if "complex" in name else name) for name in dataset.dtypes
        ),
        nodata=tuple(_nodata(dataset, band) for band in range(dataset.count)),
        alpha=roles.index(ColorInterp.alpha) if ColorInterp.alpha in roles else None,
        is_picture=roles[:3] == (ColorInterp.red, ColorInterp.green, ColorInterp.blue),
        transform=dataset.transform if placed else None,
        unplaced=unplaced,
        crs=_parse_crs(dataset.crs.to_wkt(version="WKT2_2019")) if dataset.crs else None,
        palette=_palette(dataset) if roles[0] == ColorInterp.palette else None,
        palette_is_paint=dataset.driver in _PICTURE_DRIVERS,
        bits=int(dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 0)) or None,
        block_rows=_block_rows(dataset),
    )


def _nodata(dataset: Any, band: int) -> Any:
    nodata, dtype = dataset.nodatavals[band], dataset.dtypes[band]
    if dtype not in ("int64", "uint64") or MaskFlags.nodata not in dataset.mask_flag_enums[band]:
        return nodata
    # rasterio rounds a 64-bit nodata to a float; GDAL's own description has every digit.
    from xml.etree import ElementTree

    from rasterio.shutil import copy

    with rasterio.MemoryFile(ext=".vrt") as description:
        copy(dataset, description.name, driver="VRT")
        bands = ElementTree.fromstring(description.read()).findall("VRTRasterBand")
    return int(bands[band].findtext("NoDataValue", ""))


def _block_rows(dataset: Any) -> int:
    """A mosaic's own blocks are nominal; its first file's are the ones that get decoded."""
    if (
        dataset.driver == "VRT"
        and len(dataset.files) > 1
        and dataset.files[1].endswith((".tif", ".tiff"))
    ):
        with _open(dataset.files[1]) as tile:
            return int(tile.block_shapes[0][0])
    return int(dataset.block_shapes[0][0])


def _palette(dataset: Any) -> Array:
    table = dataset.colormap(1)
    return np.array([table[value] for value in range(len(table))], np.uint8)


@lru_cache(maxsize=32)
def _parse_crs(wkt: str) -> Any:
    import pyproj

    return pyproj.CRS.from_wkt(wkt)
