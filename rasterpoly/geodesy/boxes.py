"""Which parts of shapes meet a box, on a map that may repeat sideways."""

import numpy as np

from rasterpoly.core import flat
from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array

Box = tuple[float, float, float, float]  # west, south, east, north


def meet(boxes: Array, box: Box) -> Array:
    west, south, east, north = boxes.T
    meets: Array = (west < box[2]) & (east > box[0]) & (south < box[3]) & (north > box[1])
    return meets


def parts_meeting(shapes: Flat, box: Box, period: float, moved: bool = True) -> Flat:
    """Each row with the parts that meet a box, on a map that repeats sideways unless `period` is 0.

    A part is `moved` to each place where it meets the box, or else is kept once, where it is.
    """
    parts = flat.polygons_from(*shapes[2:])
    shifts, boxes = np.array([0, period, -period] if period else [0]), flat.bounds(parts)
    west, south, east, north = box
    meets = np.column_stack([meet(boxes, (west - dx, south, east - dx, north)) for dx in shifts])
    if not moved:
        meets = np.reshape(meets.any(axis=1), (-1, 1))
    if meets[:, 0].all() and not meets[:, 1:].any():
        return shapes
    chosen, shift = np.nonzero(meets)
    parts = flat.take(parts, chosen)
    parts.coords[:, 0] += np.repeat(shifts[shift], np.diff(parts.coord_offsets))
    row_offsets = np.searchsorted(chosen, shapes.row_offsets)
    return parts._replace(kinds=shapes.kinds, row_offsets=row_offsets)
