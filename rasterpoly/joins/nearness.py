"""The nearest polygons to points that are in none: on the map, or in metres on the ellipsoid."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.core.threads import map_slices
from rasterpoly.crossing.nearest import build_edge_tree, nearest_polygons
from rasterpoly.crossing.sorting import z_order

if TYPE_CHECKING:
    from pyproj import CRS

_LEAST_PER_THREAD = 5_000
_LONGEST_CHORD = 3.5e-4  # radians, or 2.2 km: it then keeps within about 10 cm of its edge
_MOST_CHORDS = 2**21  # beyond one for each edge


class Nearest(NamedTuple):
    lowest: Array  # for each point, the first of its nearest polygons, or −1
    distances: Array  # NaN where there is none
    others: Array  # (2, n): points and the further polygons that are as near, in any order


class Ruler:
    """Measures to the polygons' edges. With a CRS in degrees, it measures metres through space."""

    def __init__(self, polygons: Flat, geographic_crs: "CRS | None" = None) -> None:
        self.crs = geographic_crs
        if self.crs is not None:
            polygons = _in_chords(
                polygons, _LONGEST_CHORD / self.crs.axis_info[0].unit_conversion_factor
            )
        self.tree = build_edge_tree(polygons._replace(coords=self._in_space(*polygons.coords.T)))

    @property
    def nbytes(self) -> int:
        return self.tree.points.nbytes + self.tree.nodes.nbytes

    def measure(
        self, xs: Array, ys: Array, chosen: Array, furthest: float | None, threads: int | None
    ) -> Nearest:
        """Measure the chosen points, which are finite. The answers have a place for every point."""
        lowest, distances = np.full(len(xs), -1), np.full(len(xs), np.nan)
        limit = math.inf if furthest is None else float(furthest)

        def search(share: slice) -> Array:
            own = chosen[share]
            own_xs, own_ys = xs[own], ys[own]
            # Neighbours take the same way through the tree, which is then in the cache.
            west, east = own_xs.min(initial=np.inf), own_xs.max(initial=-np.inf)
            box = west, own_ys.min(initial=np.inf), east, own_ys.max(initial=-np.inf)
            order = z_order(own_xs, own_ys, box)
            own, places = own[order], self._in_space(own_xs[order], own_ys[order])
            lowest[own], distances[own], others = nearest_polygons(self.tree, places, limit)
            return np.stack([own[others[:, 0]], others[:, 1]])

        others = np.concatenate(map_slices(search, len(chosen), _LEAST_PER_THREAD, threads), axis=1)
        if self.crs is not None and self.crs.ellipsoid is not None:
            # An arc is longer than its chord.
            diameter = 2 * self.crs.ellipsoid.semi_major_metre
            distances = diameter * np.arcsin(np.minimum(distances / diameter, 1))
            lowest[distances > limit], distances[distances > limit] = -1, np.nan
        return Nearest(lowest, distances, others)

    def _in_space(self, xs: Array, ys: Array) -> Array:
        if self.crs is None:
            return np.column_stack([xs, ys, np.zeros(len(xs))])
        from rasterpoly.geodesy.ground import places_in_space

        return np.ascontiguousarray(places_in_space(self.crs)[0](xs, ys).T)


def _in_chords(polygons: Flat, longest: float) -> Flat:
    """Cut each edge, which is straight in degrees, into equal pieces of at most `longest`."""
    starts = np.flatnonzero(polygons.starts_edge())
    steps = polygons.coords[starts + 1] - polygons.coords[starts]
    lengths = np.hypot(*steps.T)
    added = (lengths / max(longest, lengths.sum() / _MOST_CHORDS)).astype(np.int64)
    edges = np.repeat(np.arange(len(starts)), added)
    shares = (np.arange(1, len(edges) + 1) - (np.cumsum(added) - added)[edges]) / (added[edges] + 1)
    return polygons.with_coords(
        starts[edges] + 1, polygons.coords[starts[edges]] + shares[:, None] * steps[edges]
    )
