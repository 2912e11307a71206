"""Points from one CRS to another, as arrays of x and y."""

from typing import TYPE_CHECKING

import numpy as np

from rasterpoly.core.jit import Array
from rasterpoly.geodesy.crs import same_crs, transformer_between

if TYPE_CHECKING:
    from pyproj import CRS


class PointRoute:
    """Picklable, and safe to call from several threads. A missing CRS agrees with any.

    `west` and `east` bound what the points are to meet. If the target is in degrees, either side
    may run from 0° to 360°, so a point that is a turn of the globe away from those is moved there.
    """

    def __init__(self, crs: "CRS | None", target: "CRS | None", west: float, east: float) -> None:
        self._transformer = None
        if crs and target and not same_crs(crs, target):
            self._transformer = transformer_between(crs, target)
        self._span = (west, east) if target and target.is_geographic else None

    def apply(self, xs: Array, ys: Array) -> tuple[Array, Array]:
        """The inputs are not changed. A point with no place in the target becomes infinite."""
        if self._transformer is not None:
            xs, ys = self._transformer.transform(xs.copy(), ys.copy(), inplace=True)
        if self._span is not None:
            west, east = self._span
            is_behind = xs <= min(east - 360, np.nextafter(west, -np.inf))
            is_ahead = xs >= max(west + 360, np.nextafter(east, np.inf))
            if is_behind.any() or is_ahead.any():
                xs = np.select([is_behind, is_ahead], [xs + 360, xs - 360], xs)
        return xs, ys
