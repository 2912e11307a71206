"""A tiled, compressed GeoTIFF, written block by block."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from affine import Affine

from rasterpoly.adapters.rasters.dtypes import numeric_dtype
from rasterpoly.core.jit import Array
from rasterpoly.core.options import PathLike
from rasterpoly.export.staging import check_room, staged

if TYPE_CHECKING:
    from pyproj import CRS

SUFFIXES = (".tif", ".tiff")
BLOCK = 512


def write_geotiff(
    blocks: Iterable[tuple[int, int, Array]],
    path: PathLike,
    overwrite: bool,
    shape: tuple[int, int],
    dtype: np.dtype[Any],
    transform: Affine,
    crs: "CRS | None",
    nodata: float | None,
    threads: int,
) -> None:
    """`blocks` are (top, left, pixels), each a whole number of the file's own blocks."""
    from rasterio.errors import RasterioError

    from rasterpoly.adapters.rasters.sources import gdal

    if isinstance(nodata, int) and abs(nodata) > 2**53:  # rasterio hands it to GDAL as a float
        raise ValueError(
            f"a nodata of {nodata} would be rounded; use one within ±2**53, or pass nodata=None"
        )
    stored = numeric_dtype(dtype)
    profile = {"height": shape[0], "width": shape[1], "count": 1, "dtype": stored, "nodata": nodata}
    layout = {"tiled": True, "blockxsize": BLOCK, "blockysize": BLOCK, "bigtiff": "if_safer"}
    layout |= {"compress": "deflate", "zlevel": 1, "num_threads": threads}
    is_placed = transform != Affine.identity()
    place = {"transform": transform if is_placed else None, "crs": crs.to_wkt() if crs else None}
    with staged(path, overwrite) as temporary, gdal.using_gdal(gdal.callers_settings()):
        try:
            with gdal.NewDataset(
                str(temporary), "w", "GTiff", **profile, **layout, **place
            ) as dataset:
                for top, left, pixels in blocks:
                    window = (top, top + pixels.shape[0]), (left, left + pixels.shape[1])
                    dataset.write(pixels.astype(stored, copy=False), 1, window=window)
            # Closing reports no errors, so read the last pixel back.
            with gdal.open_dataset(str(temporary), pixels_only=True) as written:
                written.read(1, window=((shape[0] - 1, shape[0]), (shape[1] - 1, shape[1])))
        except (RasterioError, OSError) as error:
            check_room(temporary.parent)  # the system's reason is the better one, if it has one
            raise OSError(f"cannot write {path}: {error.__cause__ or error}") from error
