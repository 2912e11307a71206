"""Checking a raster's polygons against the raster itself."""

from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame

from rasterpoly.adapters.rasters.raster import open_rasters
from rasterpoly.core.options import Options
from rasterpoly.joins import points as ours

_MOST_EXAMPLES = 100_000


def misplaced_pixels(
    polygons: GeoDataFrame, source: Any, options: Options
) -> tuple[int, int, GeoDataFrame]:
    """Look up every pixel's centre. Returns how many there are, how many land in a polygon of
    another value (or in any, if left out), and the first of those."""
    (raster,) = open_rasters(source, options)
    height, width = raster.height, raster.width
    index = ours.PolygonIndex(polygons, expected_points=height * width)
    # The last entry is for the centres that are in no polygon.
    values = [np.pad(polygons[name].to_numpy(), (0, 1)) for name in raster.table.dtypes]
    a, b, c, d, e, f = raster.own_transform[:6]
    examples = [np.empty((0, 3))]
    misplaced, rows = 0, max(1, 2**22 // max(width, 1))
    for top in range(0, height, rows):
        pixels, _ = raster.read(top, min(top + rows, height))
        counted = pixels.keys != pixels.left_out_key if pixels.counted is None else pixels.counted
        row, column = np.arange(len(counted))[:, None] + top + 0.5, np.arange(width) + 0.5
        xs, ys = a * column + (b * row + c), d * column + (e * row + f)
        found = index.lookup(xs, ys, threads=options.threads)
        wrong = (found >= 0) != counted
        for given, true in zip(
            values, raster.classing.values_of(pixels.keys[counted]), strict=True
        ):
            wrong[counted] |= given[found[counted]] != true
        misplaced += int(wrong.sum())
        if sum(len(each) for each in examples) < _MOST_EXAMPLES:
            examples.append(np.column_stack([xs[wrong], ys[wrong], found[wrong]])[:_MOST_EXAMPLES])
    xs, ys, found = np.concatenate(examples).T
    frame = GeoDataFrame(
        {"polygon": found.astype(int)}, geometry=shapely.points(xs, ys), crs=polygons.crs
    )
    return height * width, misplaced, frame
