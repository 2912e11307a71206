"""The pipeline's rows as a GeoDataFrame."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray

from rasterpoly.adapters.rasters.raster import Raster
from rasterpoly.adapters.results.assembly import assemble
from rasterpoly.adapters.results.columns import Coded
from rasterpoly.core.geometries import polygons_of
from rasterpoly.core.jit import Array
from rasterpoly.core.limits import while_they_fit
from rasterpoly.pipeline.regions import Regions

_BYTES_PER_VERTEX = 32  # what GEOS takes, with some to spare


def collect(batches: Iterable[Regions], raster: Raster) -> GeoDataFrame:
    """The batches as one frame, in scan order. Each is built as it comes."""
    built = [
        (each.firsts, polygons_of(each.geometry), each.keys, each.pixels, raster.measured(each))
        for each in while_they_fit(batches, _BYTES_PER_VERTEX)
    ]
    _, geometries, keys, pixels, measured = built[0]
    if len(built) > 1:
        firsts, polygons, all_keys, all_pixels, all_measured = zip(*built, strict=True)
        order = np.argsort(np.concatenate(firsts), kind="stable")
        geometries = _put_in_order(polygons, order)
        keys, pixels = np.concatenate(all_keys)[order], np.concatenate(all_pixels)[order]
        measured = {
            name: np.concatenate([each[name] for each in all_measured])[order] for name in measured
        }
    columns = raster.table.of(raster.classing.values_of(keys), pixels, measured)
    arrays = [*map(_for_pandas, columns.values()), GeometryArray(geometries, raster.crs)]
    return assemble(arrays, _names(*columns, "geometry"), pd.RangeIndex(len(keys)), "geometry")


def stacked(frames: list[GeoDataFrame]) -> GeoDataFrame:
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)


@lru_cache(maxsize=16)  # it takes a tenth of a small job's time
def _names(*names: str) -> pd.Index:
    return pd.Index(names)


def _for_pandas(column: Array | Coded) -> Any:
    if not isinstance(column, Coded):
        return column
    entries: Any = column.entries
    if entries.dtype == object:
        texts = pd.Series([*entries, ""])  # in the dtype that this pandas has for text
        entries = texts.to_numpy() if texts.dtype == object else texts.array
    return pd.api.extensions.take(entries, column.codes, allow_fill=True)


def _put_in_order(batches: Sequence[Array], order: Array) -> Array:
    """Copying an array of objects visits each of them in memory, so this copies only once."""
    places, ordered = np.empty_like(order), np.empty(len(order), object)
    places[order] = np.arange(len(order))
    start = 0
    for batch in batches:
        ordered[places[start : start + len(batch)]] = batch
        start += len(batch)
    return ordered
