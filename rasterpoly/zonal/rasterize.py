"""Burning polygons into pixels."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Unpack, overload

import numpy as np
import pandas as pd
from affine import Affine
from geopandas import GeoDataFrame
from numpy.typing import ArrayLike, DTypeLike

from rasterpoly.adapters.polygons.reader import PolygonSource, read_polygons
from rasterpoly.adapters.polygons.zones import Grid, place_on
from rasterpoly.adapters.rasters.placement import checked_transform, place
from rasterpoly.adapters.rasters.sources import RasterSource, open_bands
from rasterpoly.core.checks import check_amount, check_count
from rasterpoly.core.jit import Array, frozen
from rasterpoly.core.limits import check_raster_size, require_memory
from rasterpoly.core.options import PathLike, WorkOptions
from rasterpoly.core.progress import with_progress
from rasterpoly.core.signatures import public
from rasterpoly.core.threads import ordered_map, thread_count
from rasterpoly.crossing.scanline import Window, Zones, burn, scan
from rasterpoly.export import geotiff
from rasterpoly.export.collisions import check_apart
from rasterpoly.export.staging import check_target
from rasterpoly.zonal.windows import window_shape, windows_with_zones

_WINDOWS_PER_THREAD = 4
_MOST_DEGREES = 10  # a resolution of over 1,000 km must have been meant as metres


class RasterizeOptions(WorkOptions, total=False):
    like: "RasterSource | None"
    shape: tuple[int, int] | None
    transform: Affine | None
    resolution: float | None
    value: str | ArrayLike | None
    fill: float | None
    nodata: float | Literal["fill"] | None
    dtype: DTypeLike | None
    layer: str | None
    overwrite: bool


@dataclass(frozen=True)
class _Burning:
    like: Any = None
    shape: Any = None
    transform: Affine | None = None
    resolution: float | None = None
    value: Any = None
    fill: float | None = None
    nodata: Any = "fill"
    dtype: Any = None
    layer: str | None = None
    overwrite: bool = False
    threads: int | None = None
    progress: bool = False


@overload
def rasterize(
    polygons: PolygonSource, *, path: None = None, **options: Unpack[RasterizeOptions]
) -> Array: ...
@overload
def rasterize(
    polygons: PolygonSource, *, path: PathLike, **options: Unpack[RasterizeOptions]
) -> None: ...
@public(_Burning)
def rasterize(
    polygons: PolygonSource, *, path: PathLike | None = None, **options: Unpack[RasterizeOptions]
) -> Array | None:
    """Give each pixel the value of the last polygon that holds its centre.

    A centre on a border between two polygons goes to just one of them.

    Parameters
    ----------
    polygons
        Shapely polygons, GeoJSON mappings, a frame, an Arrow table or a vector file.
    like
        Any source of `vectorize`, whose grid to use. The polygons are reprojected to its CRS.
    shape, transform
        Or the grid's rows and columns, and its place. Without a transform, x is the column and y
        the row. With `like`, a transform replaces its own.
    resolution
        Or a pixel's size in the polygons' units, for a north-up grid that just holds them.
    value
        A column's name, one number, or a number for each row. By default, its position plus 1.
        A Series is matched to the rows by its index.
    fill
        The value of the pixels in no polygon. By default it is `nodata`, or else 0.
    nodata
        The GeoTIFF's nodata value, or None. By default it is a `fill` that is given, unless a
        polygon has that value too.
    dtype
        By default that of the values, or a wider one if `fill` needs it. A value that it cannot
        hold is an error.
    layer
        The layer to read, where the polygons' file has several.
    path, overwrite
        A GeoTIFF to write in place of returning an array, and whether it may replace one. It is
        made window by window, so it may be of any size.
    threads
        One per core by default.
    progress
        Show a progress bar.

    Examples
    --------
    >>> import shapely
    >>> rasterize([shapely.box(0, 0, 2, 2), shapely.box(1, 1, 3, 2)], shape=(2, 4))
    array([[1, 1, 0, 0],
           [1, 2, 2, 0]], dtype=uint8)
    """
    asked = _Burning(**options)
    if path is not None:
        check_apart([path], [polygons, asked.like])
        check_target(path, geotiff.SUFFIXES, asked.overwrite)
    frame, threads = read_polygons(polygons, asked.layer), thread_count(asked.threads)
    grid, is_transposed = _grid_for(frame, asked)
    check_raster_size(grid.name, grid.height, grid.width, streamed=True)
    value = _aligned(asked.value, frame, isinstance(polygons, pd.DataFrame | pd.Series))
    values, background, nodata = _values_to_burn(frame, value, asked)
    window_count = _WINDOWS_PER_THREAD * threads if threads > 1 else 1
    zones, shape = place_on(grid, frame), (grid.height, grid.width)
    if path is not None:
        size = window_shape(shape, (geotiff.BLOCK, geotiff.BLOCK), window_count)

        def painted(each: tuple[Window, Window, Array]) -> tuple[int, int, Array]:
            window, _, chosen = each
            out = np.full((window.bottom - window.top, window.right - window.left), background)
            _paint(out, zones, chosen, window, values)
            return window.top, window.left, out

        work = windows_with_zones(zones, shape, size, every=True)
        blocks = with_progress(
            ordered_map(painted, work, threads, ahead=threads), None, "rasterize", asked.progress
        )
        geotiff.write_geotiff(
            blocks,
            path,
            asked.overwrite,
            shape,
            values.dtype,
            grid.transform,
            grid.crs,
            nodata,
            threads,
        )
        return None

    require_memory(math.prod(shape) * values.itemsize, "the array", "pass path= to write a GeoTIFF")
    whole = np.zeros(shape, values.dtype)  # costs nothing until it is written to
    has_fill = any(background.tobytes())

    def paint(each: tuple[Window, Window, Array]) -> None:
        window, _, chosen = each
        if has_fill:
            whole[window.top : window.bottom] = background
        _paint(whole[window.top : window.bottom], zones, chosen, window, values)

    size = window_shape(shape, (1, max(grid.width, 1)), window_count)
    windows = list(windows_with_zones(zones, shape, size, has_fill))
    list(
        with_progress(
            ordered_map(paint, windows, threads), len(windows), "rasterize", asked.progress
        )
    )
    return whole.T if is_transposed else whole


def _paint(out: Array, zones: Zones, chosen: Array, window: Window, values: Array) -> None:
    bits = f"u{values.itemsize}"  # so that all dtypes of a size share one kernel
    for found in scan(zones, chosen, window, by_coverage=False):
        burn(found, values.view(bits), out.view(bits))


def _grid_for(frame: GeoDataFrame, asked: _Burning) -> tuple[Grid, bool]:
    """The grid, and whether the source's own axes are (x, y)."""
    like, shape, transform, resolution = asked.like, asked.shape, asked.transform, asked.resolution
    if sum(each is not None for each in (like, shape, resolution)) != 1:
        raise ValueError("give the grid by just one of like=, resolution= and a shape")
    if like is not None:
        source = open_bands(like, role="like")
        return Grid(source.name, *source.shape, *place(source, transform, None)), source.transposed
    if resolution is not None:
        if transform is not None:
            raise ValueError("resolution makes a transform of its own; pass shape with transform")
        shape, transform = _round(frame, resolution)
    if np.shape(shape) != (2,):
        raise ValueError(f"shape must be (rows, columns); got {shape!r}")
    for side in shape:
        check_count("each side of shape", side, least=1)
    height, width = map(int, shape)
    return Grid("the grid", height, width, checked_transform(transform), frame.crs), False


def _round(frame: GeoDataFrame, resolution: float) -> tuple[tuple[int, int], Affine]:
    """Its lines lie on multiples of the resolution, so that grids made apart line up."""
    check_amount("resolution", resolution, most=1e100)
    if resolution == 0 or not np.isfinite(bounds := frame.total_bounds / resolution).all():
        raise ValueError(
            "resolution must be above 0, and there must be a polygon to draw a grid round"
        )
    most = min(float((bounds[2:] - bounds[:2]).max()) * resolution, _MOST_DEGREES)
    if frame.crs and frame.crs.is_geographic and (resolution > most or resolution == _MOST_DEGREES):
        unit = frame.crs.axis_info[0].unit_name.lower()
        raise ValueError(
            f"resolution={resolution} means {resolution} {unit}s, because the polygons are in "
            f"longitude and latitude; give less than {most:.3g}, or reproject them to metres"
        )
    west, south, east, north = *map(math.floor, bounds[:2]), *map(math.ceil, bounds[2:])
    transform = Affine(resolution, 0, west * resolution, 0, -resolution, north * resolution)
    return (max(north - south, 1), max(east - west, 1)), transform


def _aligned(value: Any, frame: GeoDataFrame, is_from_pandas: bool) -> Any:
    """A Series in the rows' order. The rows of a list, and of most files, have no labels."""
    if not isinstance(value, pd.Series) or value.index.equals(frame.index):
        return value
    has_labels = is_from_pandas or not frame.index.equals(pd.RangeIndex(len(frame)))
    if has_labels and value.index.is_unique and frame.index.isin(value.index).all():
        return value.reindex(frame.index)
    raise ValueError(
        "value is a Series whose index does not match the polygons' rows; reindex it, or pass "
        "value.to_numpy() to burn it by position"
    )


def _values_to_burn(
    frame: GeoDataFrame, value: Any, asked: _Burning
) -> tuple[Array, Array, float | None]:
    """A value for each row, the fill and the nodata, all of which one dtype holds."""
    follows_fill = isinstance(asked.nodata, str) and asked.nodata == "fill"
    nodata, dtype = asked.fill if follows_fill else asked.nodata, asked.dtype
    fill = next(each for each in (asked.fill, nodata, 0) if each is not None)
    name = f"column {value!r}" if isinstance(value, str) and value in frame.columns else "value"
    if value is None:
        value = np.arange(1, len(frame) + 1, dtype=np.min_scalar_type(len(frame)))
    elif isinstance(value, str):
        value = frame[value] if value in frame.columns else _as_number(value, frame)
    if isinstance(value, pd.Series) and value.dtype.kind in "biu" and value.hasnans:
        raise ValueError(f"{name} has missing values; fill them, or drop those rows")
    values, background = np.asarray(value), np.asarray(fill)
    marker = background if nodata is None else np.asarray(nodata)
    numbers = (
        (name, values),
        ("nodata" if asked.fill is None else "fill", background),
        ("nodata", marker),
    )
    for label, given in numbers:
        if given.dtype.kind not in "biuf":
            raise TypeError(
                f"{label} holds {given.dtype}, not numbers; pandas.factorize numbers text"
            )
    if values.shape not in ((), (len(frame),)) or background.ndim or marker.ndim:
        raise ValueError(
            f"value must be one number or {len(frame):,}, one for each row, and fill and nodata "
            f"one each; got shapes {values.shape}, {background.shape} and {marker.shape}"
        )
    if dtype is None:
        dtype = np.min_scalar_type(value) if type(value) is int else values.dtype
        for extra in background, marker:
            if not _fits(extra, dtype).all():
                wider = float if extra.dtype.kind == "f" else np.min_scalar_type(extra)
                dtype = np.result_type(dtype, wider)
    dtype = np.dtype(dtype).newbyteorder("=")
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise TypeError(f"dtype must be one of booleans, integers or floats; got {dtype}")
    for label, given in numbers:
        if not (fits := _fits(given, dtype)).all():
            raise ValueError(
                f"{dtype} cannot hold {given[~fits].flat[0]}, of {label}; pass a wider dtype"
            )
    values, marker = frozen(np.broadcast_to(values, len(frame)), dtype), marker.astype(dtype)
    has_none = nodata is None or (follows_fill and (values == marker).any())
    return values, background.astype(dtype), None if has_none else marker.item()


def _as_number(text: str, frame: GeoDataFrame) -> float:
    """Text that names no column may be a number, as it is typed. A column called 2020 wins."""
    for kind in int, float:
        with suppress(ValueError):
            return kind(text)
    columns = ", ".join(map(str, frame.columns))
    raise ValueError(f"the polygons have no column {text!r}; they have {columns}")


def _fits(numbers: Array, dtype: np.dtype[Any]) -> Array:
    """A float may be rounded to a narrower one, but not to infinity. All else must be exact."""
    with np.errstate(invalid="ignore", over="ignore"):
        cast = numbers.astype(dtype)
        if numbers.dtype.kind == dtype.kind == "f":
            return np.asarray(np.isfinite(cast) == np.isfinite(numbers))
        return np.asarray((cast == numbers) & (cast.astype(numbers.dtype) == numbers))
