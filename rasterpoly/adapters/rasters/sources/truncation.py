"""The formats whose missing pixels GDAL reads as zeros, with no error, when a file is cut short."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

if TYPE_CHECKING:
    from rasterio.io import DatasetReader

_PCRASTER_HEADER = 256
_PCIDSK_BLOCK = 512
_NETCDF_ITEM_SIZES = dict(enumerate([1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8], start=1))  # by type code


def check_dataset_is_whole(dataset: "DatasetReader", file: Path) -> None:
    if dataset.driver == "netCDF":
        check_netcdf_is_whole(file)
    elif dataset.driver == "PCRaster":
        _check_size(file, _PCRASTER_HEADER + _pixel_bytes(dataset))
    elif dataset.driver == "ENVI":
        header = dataset.tags(ns="ENVI")
        if header.get("file_compression", "0") == "0":
            _check_size(file, int(header.get("header_offset", 0)) + _pixel_bytes(dataset))
    elif dataset.driver == "PCIDSK":
        with file.open("rb") as stream:
            header = stream.read(_PCIDSK_BLOCK)
        if header[360:364] in (b"BAND", b"PIXE"):  # tiled files reserve blocks and leave them out
            start = (int(header[304:320]) - 1) * _PCIDSK_BLOCK
            _check_size(file, start + _pixel_bytes(dataset))


def check_netcdf_is_whole(file: Path) -> None:
    """This checks the classic formats. The HDF5 library checks netCDF-4 by itself."""
    with file.open("rb") as stream:
        magic = stream.read(4)
        if magic in (b"CDF\x01", b"CDF\x02", b"CDF\x05"):
            _check_size(file, _NetcdfHeader(stream, version=magic[3]).end_of_data())


def _pixel_bytes(dataset: "DatasetReader") -> int:
    return math.prod(dataset.shape) * sum(np.dtype(name).itemsize for name in dataset.dtypes)


def _check_size(file: Path, expected: int) -> None:
    size = file.stat().st_size
    if size < expected:
        raise OSError(
            f"{file} is truncated: it has {size:,} bytes, and its header describes {expected:,}; "
            "copy or download it again"
        )


class _NetcdfHeader:
    """The number of records, then three lists: dimensions, attributes and variables."""

    def __init__(self, stream: BinaryIO, version: int) -> None:
        self.stream = stream
        self.count_bytes = 8 if version == 5 else 4
        self.offset_bytes = 4 if version == 1 else 8

    def end_of_data(self) -> int:
        records = self._count()  # −1 if the writer did not say
        lengths = []
        for _ in self._list():
            self._skip_values(1)  # the name
            lengths.append(self._count())
        self._skip_attributes()
        ends, in_records = [0], []
        for _ in self._list():
            self._skip_values(1)
            shape = [lengths[self._count()] for _ in range(self._count())]
            self._skip_attributes()
            size = self._item_size() * math.prod(length or 1 for length in shape)
            self._count()  # the size again, but padded, and capped at 4 GiB
            end = self._number(self.offset_bytes) + size
            if 0 in shape:  # the length of the dimension that grows
                in_records.append((end, size))
            else:
                ends.append(end)
        if records > 0:
            sizes = [size for _, size in in_records]
            stride = sizes[0] if len(sizes) == 1 else sum(map(_padded, sizes))
            ends += [end + (records - 1) * stride for end, _ in in_records]
        return max(ends)

    def _number(self, size: int) -> int:
        return int.from_bytes(self.stream.read(size), "big", signed=True)

    def _count(self) -> int:
        return self._number(self.count_bytes)

    def _item_size(self) -> int:
        return _NETCDF_ITEM_SIZES[self._number(4)]

    def _list(self) -> range:
        self._number(4)  # which list this is
        return range(self._count())

    def _skip_values(self, item_size: int) -> None:
        self.stream.seek(_padded(item_size * self._count()), 1)

    def _skip_attributes(self) -> None:
        for _ in self._list():
            self._skip_values(1)
            self._skip_values(self._item_size())


def _padded(size: int) -> int:
    return size + -size % 4
