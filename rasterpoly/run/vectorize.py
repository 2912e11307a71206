"""Vectorizing in memory."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from affine import Affine

from rasterpoly.adapters.rasters.placement import IDENTITY
from rasterpoly.adapters.rasters.sources import RasterSource, is_a, is_band, open_bands
from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.adapters.results.mappings import to_pairs
from rasterpoly.core.options import (
    Options,
    VectorizeOptions,
)
from rasterpoly.core.progress import with_progress_by_band
from rasterpoly.core.signatures import public
from rasterpoly.run.in_memory import run_in_memory
from rasterpoly.run.job import prepare, prepare_each

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


@public(Options)
def vectorize(source: RasterSource, **options: Unpack[VectorizeOptions]) -> "GeoDataFrame":
    """Turn a raster into valid polygons, one row per region of equal pixels.

    Time and memory follow the number of boundary corners, after one fast pass over the pixels.

    Parameters
    ----------
    source
        A path, an open rasterio dataset or band, an array, a DataArray or a Pillow image; or a
        list, folder or glob pattern of tiles on one grid. Files with one footprint are bands.
    band
        A 1-based number, ``"alpha"``, or ``"rgb"`` for one region per colour. With ``"all"`` or a
        list of numbers, the rows have a column `band`, or a DataArray's own, such as `time`.
        ``"argmax"`` gives each pixel the band with the highest score, counted from 0. With
        ``"combine"`` a region is equal in every band, and has `value_1`, `value_2` and so on.
    variable
        The one to read, in a netCDF file or a Dataset that has several.
    mask
        A raster on the source's grid that is True where pixels count. Or polygons in any form and
        CRS, or a box as (west, south, east, north): pixels count where their centres are inside,
        and only that window is read. NaN and what the source's own mask hides are left out too.
    nodata
        The stored value to leave out. ``None`` ignores the source's.
    transform, crs
        Replace the source's. They do not reproject.
    reclass
        A mapping from old values to new ones, or the path of a CSV file of those. It is applied
        first. Values that are not listed stay, and a new value of ``None`` leaves one out.
    values
        Keep only these values. Like `value`, they are real ones, after any scale and offset.
    threshold
        Vectorize the mask ``source > threshold``. This and `bins` compare real values, after the
        source's scale and offset.
    bins
        Class edges; `value` is then the class number, as `numpy.digitize` gives it.
    connectivity
        With 8, pieces that meet at a corner are one row, a MultiPolygon.
    map_scale
        Such as 50_000, for a map printed at 1:50,000. It sets those of `min_width`, `min_area`,
        `simplify` and `smooth` that are not given.
    min_width
        Tails, slits and necks narrower than about this go. Each class keeps its share of the map
        as nearly as it can.
    min_area
        A smaller region joins the neighbour with which it shares most border, or with `bins` the
        nearest class. It is dropped if it has none.
    protect
        Values from which `min_width` and `min_area` take nothing. None stands for left-out pixels.
    fill_holes
        A smaller patch of left-out pixels joins the region that encloses it. True fills all.
    simplify
        Fit few straight edges to the pixels. The number is the furthest that a boundary may move;
        regions keep their areas. ``"lossless"`` keeps every pixel on its side instead.
    min_turn
        Afterwards, drop vertices where the outline turns by fewer degrees than this.
    smooth
        Lastly, turn the outlines into fair curves, with a strength up to 8. Areas are kept.
    square
        In place of `simplify` and `smooth`: straight walls, at right angles wherever the pixels
        allow it within this distance.
    subpixel
        With `threshold` or `bins`: put borders where the interpolated surface crosses the level.
        With ``band="argmax"``: where the two classes' scores cross.
    units
        For the widths, distances and areas above: ``"pixel"``, ``"map"`` for those of the CRS, or
        ``"metre"`` for metres and square metres on the ground.
    dissolve
        One row per value.
    columns
        Further columns: ``"name"`` and ``"color"`` from the legend, ``"area"`` in square metres on
        the ellipsoid, ``"range"`` for a bin's `lower` and `upper`, and ``"confidence"`` for the
        mean of the region's own class's score, or of the surface that `threshold` cut.
    legend
        In place of the source's: a mapping from each value to a name, or to a name and a colour,
        or the path of a CSV file of those. Unless `columns` is given, the rows get what it has.
    threads
        One per core by default. The result does not depend on it.
    progress
        Show a progress bar.

    Returns
    -------
    GeoDataFrame
        Columns `value`, `pixels` and `geometry`, in order of each region's first pixel.

    Examples
    --------
    >>> vectorize([[1, 1, 0], [0, 0, 2]], nodata=0).to_wkt()
       value  pixels                             geometry
    0      1       2  POLYGON ((0 0, 2 0, 2 1, 0 1, 0 0))
    1      2       1  POLYGON ((2 1, 3 1, 3 2, 2 2, 2 1))
    """
    checked = Options(**options)
    from rasterpoly.adapters.results.frames import (  # `shapes` does without GeoPandas
        collect,
        stacked,
    )

    frames = []
    jobs = prepare_each(source, checked)  # which pixels count, the options in pixels, the windows
    for job, shows_progress in with_progress_by_band(jobs, checked.progress):
        batches = run_in_memory(job, shows_progress)  # trace, clean, simplify and sort
        frames.append(collect(batches, job.raster))  # Shapely objects, in scan order
    return stacked(frames)


@public()
def shapes(
    source: RasterSource, mask: Any = None, connectivity: int = 4, transform: Affine = IDENTITY
) -> Iterator[tuple[dict[str, Any], float]]:
    """Yield (GeoJSON-like geometry, value) pairs, in place of `rasterio.features.shapes`.

    As there, only `mask` or a masked array hides pixels, values are floats, a DataArray is a plain
    array, and a band brings its own transform. Unlike there, every geometry is valid, so with
    ``connectivity=8`` some are MultiPolygons; 64-bit integers that a float cannot hold stay
    integers; and NaN is left out.

    Parameters
    ----------
    source
        An array, a masked array, a DataArray or a ``rasterio.band``.
    mask
        An array of the source's shape that is True where pixels count.
    connectivity
        With 4, pixels join along their sides. With 8, they also join at their corners.
    transform
        From (column, row) to the coordinates of the result.

    Yields
    ------
    tuple of dict and float
        A region's geometry and value, in order of each region's first pixel. All are made before
        the first is yielded, so use `iter_vectorize` for a raster that is larger than memory.

    Examples
    --------
    >>> list(shapes(np.array([[7]], "uint8")))  # doctest: +NORMALIZE_WHITESPACE
    [({'type': 'Polygon',
       'coordinates': [[(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0), (0.0, 0.0)]]}, 7.0)]
    """
    if isinstance(source, np.ma.MaskedArray) and mask is None:
        mask = ~source.mask if source.mask.ndim else None
    if isinstance(transform, tuple | list) and not isinstance(transform, Affine):
        from rasterio.transform import tastes_like_gdal

        transform = transform if tastes_like_gdal(transform) else Affine(*transform[:6])
    given = None if is_band(source) or transform == IDENTITY else transform
    if mask is not None:
        mask = replace(_bare_pixels(mask, "mask"), transform=None)
    options = Options(mask=mask, connectivity=connectivity, transform=given)
    job = prepare(_bare_pixels(source, "source"), options)
    yield from to_pairs(run_in_memory(job), job.raster)


def _bare_pixels(source: Any, role: str) -> Bands:
    """The stored numbers, without any of the meanings that rasterio's `shapes` passes over."""
    if isinstance(source, np.ndarray) or is_a(source, "xarray", "DataArray"):
        source = np.asarray(source)
        source = source.astype(np.uint8) if source.dtype == bool and role == "source" else source
    bands = open_bands(source, role=role)
    return replace(
        bands,
        nodata=(None,) * len(bands.dtypes),
        colour_key=None,
        packing=(),
        has_mask_band=True,  # in place of any alpha band
        is_raw=True,
        unplaced=None,
        crs=None,
    )
