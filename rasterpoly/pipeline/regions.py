"""What the pipeline hands out: rows of flat polygons. Faces are grouped into rows only here."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rasterpoly.core import flat
from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.pipeline.means import SUM, add_up


class Regions(NamedTuple):
    """Rows in scan order of their first pixels."""

    geometry: Flat
    keys: Array  # the bits of each row's pixel value
    pixels: Array
    firsts: Array  # y × width + x of each row's first pixel
    sums: Array | None = None  # of the scores under each row; see `means.py`


def no_regions() -> Regions:
    nothing, offsets = np.zeros(0, np.int64), np.zeros(1, np.int64)
    geometry = flat.polygons_from(offsets, offsets, np.zeros((0, 2)))
    return Regions(geometry, nothing.astype(np.uint64), nothing, nothing)


def grouped(rows: Regions, leaders: Array) -> Regions:
    """One row for all those with the same leader, a number from 0 that gives the rows' order.

    They meet only at corners, if at all, so they are the parts of a valid MultiPolygon as they are.
    """
    if len(leaders) == 0:
        return rows
    order = np.lexsort((rows.firsts, leaders))
    starts = np.flatnonzero(np.diff(leaders[order], prepend=-1))
    geometry = flat.unite_rows(flat.take(rows.geometry, order), np.append(starts, len(order)))
    pixels = np.add.reduceat(rows.pixels[order], starts)
    sums = None
    if rows.sums is not None:
        sums = add_up(rows.sums, np.searchsorted(leaders[order[starts]], leaders), len(starts))
    return Regions(geometry, rows.keys[order[starts]], pixels, rows.firsts[order[starts]], sums)


def concatenated(batches: Iterable[Regions]) -> Regions:
    """The rows as they come, and so not in scan order."""
    geometries, *columns, sums = zip(*batches, strict=True)
    if len(geometries) == 1:
        return Regions(geometries[0], *(column[0] for column in (*columns, sums)))
    rows = Regions(flat.concatenate(geometries), *map(np.concatenate, columns))
    return rows if sums[0] is None else rows._replace(sums=np.concatenate(sums, dtype=SUM))


def dissolved(batches: Iterable[Regions]) -> Regions:
    """One row for each value."""
    rows = concatenated(batches)
    values, value = np.unique(rows.keys, return_inverse=True)
    leaders = np.full(len(values), np.iinfo(np.int64).max)
    np.minimum.at(leaders, value, rows.firsts)
    return grouped(rows, leaders[value])
