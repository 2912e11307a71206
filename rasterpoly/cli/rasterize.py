"""`rasterpoly rasterize`."""

from typing import Any

import click

import rasterpoly
from rasterpoly.cli import shared


@click.command("rasterize")
@click.argument("polygons")
@click.argument("out")
@click.option("--like", metavar="RASTER", help="Use this raster's grid and CRS.")
@click.option("--resolution", type=shared.NUMBER, help="Or a pixel's size, in the polygons' units.")
@click.option(
    "--value",
    metavar="COLUMN|NUMBER",
    help="What to burn; by default each row's position plus 1.",
)
@click.option(
    "--fill", type=shared.NUMBER, help="For pixels in no polygon; by default the nodata, or 0."
)
@click.option(
    "--nodata",
    type=shared.number_or(none=None),
    help="The file's nodata value; by default a --fill that no polygon has.",
)
@click.option("--dtype", help="Such as uint8 or float32; by default that of the values.")
@shared.layer_flag
@shared.threads_flag
@shared.overwrite_flag
def command(polygons: str, out: str, **flags: Any) -> None:
    """Burn polygons into a tiled, compressed GeoTIFF of any size.

    Each pixel gets the value of the last polygon that holds its centre.
    """
    shared.call(rasterpoly.rasterize, polygons, path=out, **flags)
    shared.report(f"the polygons of {polygons} are burnt into {out}")
