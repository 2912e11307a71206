"""An area of interest: polygons as `mask=`, and the window of pixels that they cover."""

from dataclasses import dataclass

import numpy as np
import shapely
from geopandas import GeoDataFrame

from rasterpoly.adapters.polygons.zones import Grid, missed, place_on
from rasterpoly.core.geometries import as_geometries
from rasterpoly.core.jit import Array
from rasterpoly.crossing.scanline import Window, Zones, centres_inside, scan
from rasterpoly.crossing.tangles import untangled


@dataclass(frozen=True)
class Area:
    zones: Zones
    window: Window  # the least that holds every centre that is inside

    def inside(self, top: int, bottom: int) -> Array:
        """For rows of the raster, and the window's columns."""
        return centres_inside(self.zones, self.window._replace(top=top, bottom=bottom))


def open_area(frame: GeoDataFrame, grid: Grid) -> Area:
    """Polygons with no CRS are taken to be in the grid's."""
    geometries = as_geometries(frame)
    if not shapely.get_num_coordinates(geometries).any():
        raise ValueError("the mask has no polygons")
    zones = place_on(grid, frame)
    window = _window_of(zones, grid, by_coverage=False)
    if window is None and _window_of(untangled(zones), grid, by_coverage=True) is None:
        raise missed(frame, grid)
    return Area(zones, window or Window(0, 0, 0, 0))


def _window_of(zones: Zones, grid: Grid, by_coverage: bool) -> Window | None:
    whole, every = Window(0, grid.height, 0, grid.width), np.arange(len(zones.flat.kinds))
    extents = [
        (spans["row"].min(), spans["row"].max() + 1, spans["start"].min(), spans["stop"].max())
        for _, _, found in scan(zones, every, whole, by_coverage)
        if len(spans := found[found["start"] < found["stop"]])
    ]
    if not extents:
        return None
    tops, bottoms, lefts, rights = np.transpose(extents).tolist()
    return Window(min(tops), max(bottoms), min(lefts), max(rights))
