"""A texture's polygons with their columns, until they are handed out."""

from typing import NamedTuple

import pandas as pd
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray

from rasterpoly.adapters.results.assembly import assemble
from rasterpoly.core.flat import Flat
from rasterpoly.core.geometries import polygons_of
from rasterpoly.core.jit import Array


class Parts(NamedTuple):
    shapes: Flat  # one Polygon in each row
    columns: dict[str, Array]

    def to_frame(self) -> GeoDataFrame:
        geometries = GeometryArray(polygons_of(self.shapes))
        names, rows = pd.Index([*self.columns, "geometry"]), pd.RangeIndex(len(geometries))
        return assemble([*self.columns.values(), geometries], names, rows, "geometry")
