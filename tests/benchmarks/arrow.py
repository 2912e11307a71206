"""`vectorize_arrow` beside contourrs, which is handed its mask ready-made."""

from functools import partial

import contourrs

from rasterpoly import vectorize_arrow
from tests.benchmarks.harness import Table, best_time, ours_time
from tests.benchmarks.inputs import noise, rasters_in, varied


def to_table(sample):
    place = {"transform": sample.transform, "crs": sample.crs}
    return vectorize_arrow(sample.pixels, nodata=sample.nodata, **place).read_all()


def run(settings):
    table = Table("Array to GeoArrow", "raster", "rasterpoly", "contourrs", "ratio")
    for sample in [*rasters_in(settings.rasters), noise(), *varied(settings.data)]:
        peer = partial(contourrs.shapes_arrow, sample.pixels, sample.mask, 4, sample.transform[:6])
        table.compare([sample.name], ours_time(partial(to_table, sample)), best_time(peer))
    table.mean()
