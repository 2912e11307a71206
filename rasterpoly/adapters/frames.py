"""Flat polygons to Shapely geometries and GeoDataFrames."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray

from rasterpoly.adapters.assembly import assemble
from rasterpoly.adapters.raster import Raster
from rasterpoly.jit import Array
from rasterpoly.limits import while_they_fit
from rasterpoly.pipeline.engine import Polygons

_BYTES_PER_VERTEX = 32  # what GEOS takes, with some to spare
_COLUMNS = pd.Index(["value", "pixels", "geometry"])


class Rows(NamedTuple):
    geometries: Array
    keys: Array
    pixels: Array
    firsts: Array


def build_rows(polygons: Polygons, by_region: bool) -> Rows:
    """One row per face, or per region."""
    offsets = (polygons.ring_offsets, polygons.face_offsets)
    geometries = shapely.from_ragged_array(shapely.GeometryType.POLYGON, polygons.coords, offsets)
    rows = Rows(geometries, polygons.keys, polygons.pixels, polygons.firsts)
    if by_region and polygons.region_firsts is not polygons.firsts:
        return _combine(rows, polygons.region_firsts)
    return rows


def in_scan_order(batches: Sequence[Rows]) -> Rows:
    if len(batches) == 1:
        return batches[0]
    order = np.argsort(np.concatenate([batch.firsts for batch in batches]), kind="stable")
    return Rows(*(np.concatenate(column).take(order) for column in zip(*batches, strict=True)))


def collect(batches: Iterable[Polygons], raster: Raster, dissolved: bool = False) -> GeoDataFrame:
    """The batches as one frame, in scan order."""
    batches = while_they_fit(batches, _BYTES_PER_VERTEX)
    rows = in_scan_order([build_rows(each, by_region=not dissolved) for each in batches])
    if dissolved:  # faces of one value meet only at corners, so no union is needed
        rows = _combine(rows, pd.factorize(rows.keys)[0])
    columns = [
        raster.values_of(rows.keys),
        rows.pixels,
        GeometryArray(rows.geometries, raster.crs),
    ]
    return assemble(columns, _COLUMNS, pd.RangeIndex(len(rows.keys)), "geometry")


def _combine(parts: Rows, groups: Array) -> Rows:
    """One row per group, in rising order of group: a MultiPolygon where it has several parts."""
    if len(groups) == 0:
        return parts
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    sizes = np.diff(starts, append=len(order))
    leaders = order[starts]
    geometries = parts.geometries[leaders]
    shared = np.repeat(sizes > 1, sizes)
    if shared.any():
        row = np.repeat(np.arange(len(starts)), sizes)
        shapely.multipolygons(parts.geometries[order[shared]], indices=row[shared], out=geometries)
    pixels = np.add.reduceat(parts.pixels[order], starts)
    return Rows(geometries, parts.keys[leaders], pixels, parts.firsts[leaders])
