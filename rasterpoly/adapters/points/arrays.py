"""Points in memory, as arrays of x and y."""

from typing import TypeAlias

import numpy as np
import shapely
from numpy.typing import ArrayLike

from rasterpoly.core.geometries import Geometries, as_geometries, point_coordinates
from rasterpoly.core.jit import Array, frozen

PointsLike: TypeAlias = "ArrayLike | Geometries"  # x alone, (x, y) pairs, or Points


def as_xy(x: PointsLike, y: ArrayLike | None, threads: int | None = None) -> tuple[Array, Array]:
    """Float arrays of one shape, from x and y, or from points or pairs alone. NaN where masked."""
    if y is not None:
        xs, ys = _as_floats(x), _as_floats(y)
        if xs.shape != ys.shape:
            xs, ys = np.broadcast_arrays(xs, ys)
        return xs, ys
    given = (
        as_geometries(x)
        if isinstance(x, shapely.Geometry) or hasattr(x, "geometry")
        else np.asanyarray(x)
    )
    if given.dtype == object:
        if isinstance(given, np.ma.MaskedArray):
            given = np.where(given.mask, np.array(None), given.data)
        found = point_coordinates(given.ravel(), threads)
        if found is None:
            raise TypeError("without y, x must be Points or (x, y) pairs; got other geometries")
        return found[0].reshape(given.shape), found[1].reshape(given.shape)
    if given.size == 0 and given.ndim == 1:
        given = given.reshape(0, 2)
    if given.ndim == 0 or given.shape[-1] not in (2, 3):
        raise ValueError(f"without y, x must be Points or (x, y) pairs; got shape {given.shape}")
    return as_xy(given[..., 0], given[..., 1])


def _as_floats(given: PointsLike) -> Array:
    if isinstance(given, np.ma.MaskedArray):
        given = np.ma.filled(given.astype(float), np.nan)
    return np.asarray(given, float)


def raveled(array: Array) -> Array:
    """The coordinates as the index takes them."""
    return frozen(array.ravel())
