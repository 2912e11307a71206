"""Two frames and their matching rows to the frame that `geopandas.sjoin` returns."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray

from rasterpoly.adapters.results.assembly import assemble
from rasterpoly.core.jit import Array
from rasterpoly.core.threads import ordered_map, thread_count
from rasterpoly.crossing.pairs import arrange_pairs

Values: TypeAlias = Array | pd.api.extensions.ExtensionArray

_FRAGMENTED = 90  # pandas warns on adding a column to a frame of over 100 separate arrays


class Side(NamedTuple):
    frame: GeoDataFrame
    rows: Array  # positions; −1 where the other side has no match
    suffix: str | None


def frame_of_pairs(
    left: GeoDataFrame,
    right: GeoDataFrame,
    pairs: Array,
    how: str,
    lsuffix: str,
    rsuffix: str,
    shared: Sequence[Hashable],
    threads: int | None = None,
) -> GeoDataFrame:
    left_rows, right_rows = pairs
    for name in shared:
        same = _are_equal(left[name].values.take(left_rows), right[name].values.take(right_rows))
        left_rows, right_rows = left_rows[same], right_rows[same]
    if how == "right":
        right_rows, left_rows = arrange_pairs(right_rows, left_rows, len(right), True)
    elif how == "left" or (left_rows[1:] < left_rows[:-1]).any():
        left_rows, right_rows = arrange_pairs(left_rows, right_rows, len(left), how == "left")
    return _join_sides(
        Side(left, left_rows, lsuffix),
        Side(right, right_rows, rsuffix),
        how == "right",
        shared,
        threads,
    )


def _are_equal(left: Values, right: Values) -> Array:
    """Compare two columns' values as GeoPandas does: None equals None, and NaN and NA nothing."""
    are_objects = all(
        isinstance(side, np.ndarray) and side.dtype == object for side in (left, right)
    )
    same = np.equal(left, right, dtype=object) if are_objects else left == right
    return pd.array(same, "boolean").to_numpy(bool, na_value=False)


def _join_sides(
    left: Side, right: Side, right_leads: bool, shared: Sequence[Hashable], threads: int | None
) -> GeoDataFrame:
    """The leading side gives the index and the geometry. `shared` columns stand once."""
    lead = right if right_leads else left
    kept = [
        [
            position
            for position, label in enumerate(side.frame.columns)
            if (side is lead or label != side.frame.active_geometry_name)
            and (side is left or label not in shared)
        ]
        for side in (left, right)
    ]
    labels = _labels(left, right, kept)
    jobs = []
    for side, positions in zip((left, right), kept, strict=True):
        has_gaps = side is not lead and side.rows.min(initial=0) < 0
        for values in _index_values(side.frame.index) + _column_values(side.frame, positions):
            jobs.append((values, side.rows, has_gaps))
    threads = thread_count(threads) if len(lead.rows) > 50_000 else 1
    columns = list(ordered_map(lambda job: take(*job), jobs, threads))

    names = labels[0] + labels[1]
    start = len(labels[0]) if right_leads else 0
    levels = slice(start, start + lead.frame.index.nlevels)
    index = _as_index(columns[levels], names[levels], lead.frame.index)
    del names[levels], columns[levels]
    joined = assemble(columns, pd.Index(names), index, lead.frame.active_geometry_name)
    if left.frame.attrs and left.frame.attrs == right.frame.attrs:
        joined.attrs = left.frame.attrs
    is_fragmented = sum(isinstance(column, np.ndarray) for column in columns) > _FRAGMENTED
    return joined.copy() if is_fragmented else joined


def _as_index(levels: list[Values], labels: list[Hashable], original: pd.Index) -> pd.Index:
    """Levels that had no name get none."""
    names = [None if old is None else new for old, new in zip(original.names, labels, strict=True)]
    if len(levels) > 1:
        return pd.MultiIndex.from_arrays(levels, names=names)
    return pd.Index(levels[0], levels[0].dtype, copy=False, name=names[0], tupleize_cols=False)


def _labels(left: Side, right: Side, kept: list[list[int]]) -> list[list[Hashable]]:
    """Each side's index levels and columns, by their names in the result."""
    sides = (left, right)
    columns = [side.frame.columns.tolist() for side in sides]
    columns = [
        [labels[position] for position in positions]
        for labels, positions in zip(columns, kept, strict=True)
    ]
    labels = []
    for side, own in zip(sides, columns, strict=True):
        levels = list(side.frame.index.names)
        for level, name in enumerate(levels):
            if name is None:
                # pandas numbers a lone level too, when its usual name "index" is taken.
                is_numbered = len(levels) > 1 or "index" in own
                levels[level] = f"index_{side.suffix}{level if is_numbered else ''}"
            if levels[level] in (columns[0] + columns[1] if name is None else own):
                raise ValueError(
                    f"{levels[level]!r} cannot be a column name in the frames being joined"
                )
        labels.append(levels + own)
    clashes = set(labels[0]) & set(labels[1])
    if clashes and not left.suffix and not right.suffix:
        raise ValueError(
            f"both frames have the columns {sorted(map(str, clashes))}, and there is no suffix"
        )
    return [
        [
            f"{label}_{side.suffix}"
            if label in clashes
            and side.suffix is not None
            and label != side.frame.active_geometry_name
            else label
            for label in own
        ]
        for side, own in zip(sides, labels, strict=True)
    ]


def _index_values(index: pd.Index) -> list[Values | range]:
    if isinstance(index, pd.RangeIndex):
        return [range(index.start, index.stop, index.step)]
    levels = pd.DataFrame(index=index.set_names(list(range(index.nlevels)))).reset_index()
    return _column_values(levels, range(index.nlevels))


def _column_values(frame: pd.DataFrame, positions: Sequence[int]) -> list[Values | range]:
    if not positions:
        return []
    columns = [column for _, column in frame.items()]
    return [values_of(columns[position]) for position in positions]


def values_of(column: pd.Series) -> Values:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def take(values: Values | range, rows: Array, fill: bool) -> Values:
    if isinstance(values, range):
        if not fill:
            return (
                rows.copy()
                if (values.start, values.step) == (0, 1)
                else values.start + values.step * rows
            )
        values = np.arange(values.start, values.stop, values.step)
    if isinstance(values, GeometryArray) and not fill:
        return GeometryArray(np.asarray(values).take(rows), values.crs)
    if isinstance(values, np.ndarray):
        return pd.api.extensions.take(values, rows, allow_fill=True) if fill else values.take(rows)
    return values.take(rows, allow_fill=fill)
