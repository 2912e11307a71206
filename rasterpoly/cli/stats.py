"""`rasterpoly stats`."""

from typing import Any

import click

import rasterpoly
from rasterpoly.cli import shared


@click.command("stats")
@click.argument("polygons")
@click.argument("raster")
@click.argument("out")
@click.option(
    "--stats",
    type=shared.NAMES,
    help="Of count, sum, mean, std, min, max, median, majority, fractions; by default count,mean.",
)
@click.option("--band", type=shared.BANDS, help="All bands by default.")
@shared.variable_flag
@click.option(
    "--weights",
    type=click.Choice(["area", "coverage", "center", "centre"]),
    help="By the ground covered, the share of each pixel covered, or whether its centre is. "
    "By default area where pixels differ in it, as in degrees, and otherwise coverage.",
)
@shared.nodata_flag
@shared.placing_flags
@shared.layer_flag
@shared.threads_flag
@shared.output_flags
def command(polygons: str, raster: str, out: str, **flags: Any) -> None:
    """Give each polygon statistics of the pixels under it.

    POLYGONS is a vector file or GeoParquet, in any CRS. OUT is a file in any format that
    `vectorize` writes.
    """
    frame = shared.call(rasterpoly.zonal_stats, polygons, raster, path=out, **flags)
    shared.report(f"{len(frame):,} polygons with statistics to {out}")
