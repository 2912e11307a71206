"""Statistics of the pixels under each polygon."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
from affine import Affine
from geopandas import GeoDataFrame

from rasterpoly.adapters.polygons.reader import PolygonSource, read_polygons
from rasterpoly.adapters.polygons.zones import Grid, place_on
from rasterpoly.adapters.rasters.band_view import BandView, choose_bands
from rasterpoly.adapters.rasters.placement import place
from rasterpoly.adapters.rasters.sources import RasterSource, open_bands
from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.core.checks import check_choice, spelt
from rasterpoly.core.jit import Array
from rasterpoly.core.limits import check_raster_size
from rasterpoly.core.names import refuse_taken
from rasterpoly.core.options import (
    FROM_SOURCE,
    Default,
    Options,
    PathLike,
    SomeBands,
)
from rasterpoly.core.progress import with_progress
from rasterpoly.core.signatures import public
from rasterpoly.core.threads import ordered_map, thread_count
from rasterpoly.crossing.scanline import Window, Zones, scan
from rasterpoly.crossing.tangles import untangled
from rasterpoly.export.output import Output, OutputOptions
from rasterpoly.geodesy.crs import checked_crs
from rasterpoly.zonal import moments, tallies
from rasterpoly.zonal.accumulator import Accumulator, Entry
from rasterpoly.zonal.weights import Weighed, Weigher, weigher_for
from rasterpoly.zonal.windows import window_shape, windows_with_zones

STATISTICS = (*moments.NAMES, *tallies.NAMES)
_WINDOWS = 8  # not by the number of threads, since a sum's last digits follow the windows


@public(Output)
def zonal_stats(
    polygons: PolygonSource,
    raster: RasterSource,
    stats: str | Iterable[str] = ("count", "mean"),
    *,
    band: SomeBands = None,
    variable: str | None = None,
    weights: Literal["area", "coverage", "center", "centre"] | None = None,
    nodata: float | Default | None = FROM_SOURCE,
    transform: Affine | None = None,
    crs: Any = None,
    layer: str | None = None,
    path: PathLike | None = None,
    **options: Unpack[OutputOptions],
) -> GeoDataFrame:
    """The polygons' rows, with statistics of the pixels under each.

    The raster is read window by window, and only where there are polygons.

    Parameters
    ----------
    polygons
        Shapely polygons, GeoJSON mappings, a frame, an Arrow table or a vector file. They may
        overlap, and are reprojected to the raster's CRS.
    raster
        Any source of `vectorize`. Its scale and offset are applied.
    stats
        Any of "count", "sum", "mean", "std", "min", "max", "median", "majority" and "fractions",
        which gives a column for each class.
    band
        A number from 1, or a list of them. By default, all the bands but an alpha band. With
        several, each column's name starts with its band's.
    variable
        The one to read, in a netCDF file or a Dataset that has several.
    weights
        "coverage" weighs a pixel by the share of it that the polygon covers. "area" also weighs it
        by its area on the ground, but not in `count` and `sum`. "center" counts the pixels whose
        centres are inside. The default is "area" for a raster in degrees, or one whose pixels
        differ in area by over 1%, and otherwise "coverage".
    nodata, transform, crs
        In place of the raster's, as in `vectorize`.
    layer
        The layer to read, where the polygons' file has several.
    path, **options
        A file to write the result to as well, and the options of `write`.

    Returns
    -------
    GeoDataFrame
        Where a polygon has no pixels, `count` is 0 and the rest are missing.

    Examples
    --------
    >>> import shapely
    >>> zonal_stats(shapely.box(0, 0, 1.5, 1), [[2, 8]])[["count", "mean"]]
       count  mean
    0    1.5   4.0
    """
    names = tuple(dict.fromkeys([stats] if isinstance(stats, str) else stats))
    for name in names or [None]:
        check_choice("each of stats", name, STATISTICS)
    kind = None if weights is None else spelt("weights", weights, ("area", "coverage", "center"))
    choice, output = Options(band=band, nodata=nodata), Output.of(path, options, [polygons, raster])
    frame, given_crs = read_polygons(polygons, layer), None if crs is None else checked_crs(crs)
    source = open_bands(raster, role="raster", assumed_crs=given_crs, variable=variable)
    check_raster_size(source.name, *source.shape, streamed=True)
    views = _views_of(source, choice)
    for each in views.values():
        each.require_known_packing()
    refuse_taken([prefix + name for prefix in views for name in names], frame.columns)

    grid = Grid(source.name, *source.shape, *place(source, transform, given_crs))
    zones, weigh = place_on(grid, frame), weigher_for(kind, grid, frame.crs)
    accumulators = _fill_accumulators(zones, source, views, names, kind != "center", weigh, output)
    columns = {
        prefix + name: column
        for prefix, accumulator in accumulators.items()
        for name, column in accumulator.columns()
    }
    refuse_taken(columns, frame.columns)
    result = (
        frame.assign(**columns)
        if len(columns) < 16
        else pd.concat([frame, pd.DataFrame(columns, frame.index)], axis=1)
    )
    output.write_frame(result, source)
    return result


def _views_of(source: Bands, options: Options) -> dict[str, BandView]:
    """The bands to measure, keyed by the start of their columns' names."""
    has_one = source.chosen is not None or len(source.dtypes) - (source.alpha is not None) == 1
    if options.band is None and not has_one:
        options = replace(options, band="all")
    return {
        (f"{source.name_of(each.bands[0])}_" if options.is_stack else ""): each.with_nodata(
            options.nodata
        )
        for each in choose_bands(source, options.band)
    }


def _fill_accumulators(
    zones: Zones,
    source: Bands,
    views: dict[str, BandView],
    names: tuple[str, ...],
    by_coverage: bool,
    weigh: Weigher,
    output: Output,
) -> dict[str, Accumulator]:
    size = window_shape(
        source.shape, (source.block_rows, source.block_columns or max(source.width, 1)), _WINDOWS
    )
    work = list(windows_with_zones(zones, source.shape, size))
    threads = thread_count(output.threads)
    outlines = untangled(zones, threads) if by_coverage else zones
    reached = np.concatenate([np.empty(0, int), *(chosen for _, _, chosen in work)])
    windows_each = np.bincount(reached, minlength=len(zones.flat.kinds))
    accumulators = {
        prefix: Accumulator(view, names, windows_each) for prefix, view in views.items()
    }

    def measure(each: tuple[Window, Window, Array]) -> list[list[Entry]]:
        whole, window, chosen = each
        if 2 * (window.right - window.left) > whole.right - whole.left:
            window = window._replace(left=whole.left, right=whole.right)  # an array needs no copy
        found = scan(outlines, chosen, window, by_coverage)
        scanned: Iterable[Weighed] = (weigh(window, spans) for spans in found)
        scanned = list(scanned) if len(accumulators) > 1 else scanned
        return [list(accumulator.entries(window, scanned)) for accumulator in accumulators.values()]

    measured = ordered_map(measure, work, threads, ahead=2 * threads)
    for entries in with_progress(measured, len(work), "statistics", output.progress):
        for accumulator, own in zip(accumulators.values(), entries, strict=True):
            accumulator.add(own)
    return accumulators
