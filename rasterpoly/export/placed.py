"""Geometries of any kind, with or without heights, taken to their final CRS as flat shapes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import shapely

from rasterpoly.core.flat import COLLECTION, Flat
from rasterpoly.core.geometries import flatten
from rasterpoly.core.jit import Array
from rasterpoly.export.batches import FlatOrShapely


class Placed(NamedTuple):
    """Geometries in their final CRS. Those that do not fit one flat array are set aside."""

    shapes: Flat
    in_3d: tuple[Array, Flat] | None = None  # which rows, and their shapes
    collections: tuple[tuple[int, "Placed"], ...] = ()  # each one's row and members

    def all_shapes(self) -> Iterator[Flat]:
        yield self.shapes
        if self.in_3d:
            yield self.in_3d[1]
        for _, members in self.collections:
            yield from members.all_shapes()


def place(geometries: FlatOrShapely, move: Callable[[Flat], Flat], purpose: str) -> Placed:
    """`purpose` is what the messages call the job."""

    def moved(shapes: Flat) -> Flat:
        if not np.isfinite(shapes.coords).all():
            raise ValueError(
                f"a geometry has NaN or infinite coordinates, which {purpose} cannot take"
            )
        return move(shapes)

    if isinstance(geometries, Flat):
        return Placed(moved(geometries))
    has_z = shapely.get_coordinate_dimension(geometries) > 2
    if has_z.any() and shapely.has_m(geometries).any():
        raise ValueError(f"{purpose} cannot hold M values; drop them first")
    nested = shapely.get_type_id(geometries) == COLLECTION
    in_3d = has_z & ~nested
    if in_3d.all() or not (nested | in_3d).any():
        return Placed(moved(flatten(geometries, bool(in_3d.any()))))
    return Placed(
        moved(flatten(np.where(nested | in_3d, np.array(None), geometries))),
        (in_3d, moved(flatten(geometries[in_3d], True))),
        tuple(
            (row, place(shapely.get_parts(geometries[row]), move, purpose))
            for row in np.flatnonzero(nested).tolist()
        ),
    )
