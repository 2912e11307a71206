"""The pipeline's rows as a GeoDataFrame."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray

from rasterpoly.adapters.assembly import assemble
from rasterpoly.adapters.geometries import polygons_of
from rasterpoly.adapters.raster import Raster
from rasterpoly.jit import Array
from rasterpoly.limits import while_they_fit
from rasterpoly.pipeline.regions import Regions

_BYTES_PER_VERTEX = 32  # what GEOS takes, with some to spare
_COLUMNS = pd.Index(["value", "pixels", "geometry"])


def collect(batches: Iterable[Regions], raster: Raster) -> GeoDataFrame:
    """The batches as one frame, in scan order."""
    geometries, keys, pixels = in_scan_order(batches)
    columns = [raster.values_of(keys), pixels, GeometryArray(geometries, raster.crs)]
    return assemble(columns, _COLUMNS, pd.RangeIndex(len(keys)), "geometry")


def in_scan_order(batches: Iterable[Regions]) -> list[Array]:
    """Shapely geometries, keys and pixel counts. Each batch is built as it comes."""
    built = [
        (each.firsts, polygons_of(each.geometry), each.keys, each.pixels)
        for each in while_they_fit(batches, _BYTES_PER_VERTEX)
    ]
    if len(built) == 1:
        return list(built[0][1:])
    firsts, geometries, keys, pixels = zip(*built, strict=True)
    order = np.argsort(np.concatenate(firsts), kind="stable")
    return [_put_in_order(geometries, order), *(np.concatenate(c)[order] for c in (keys, pixels))]


def _put_in_order(batches: Sequence[Array], order: Array) -> Array:
    """Copying an array of objects visits each of them in memory, so this copies only once."""
    places, ordered = np.empty_like(order), np.empty(len(order), object)
    places[order] = np.arange(len(order))
    start = 0
    for batch in batches:
        ordered[places[start : start + len(batch)]] = batch
        start += len(batch)
    return ordered
