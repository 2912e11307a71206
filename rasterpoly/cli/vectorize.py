"""`rasterpoly vectorize`."""

import math
import sys
import time
from typing import Any

import click

from rasterpoly.cli import shared


def _box(text: str) -> Any:
    import shapely

    west, south, east, north = map(float, text.split(","))
    if not (-math.inf < west < east < math.inf and -math.inf < south < north < math.inf):
        raise ValueError
    return shapely.box(west, south, east, north)


@click.command("vectorize")
@click.argument("paths", metavar="RASTER... OUT", nargs=-1, required=True)
@shared.raster_flags
@click.option(
    "--bounds",
    type=shared.parsed("west,south,east,north", _box),
    help="Read only this box, given in the raster's CRS.",
)
@shared.placing_flags
@click.option("--window", type=int, help="Rows to read at a time.")
@click.option("--to-crs", help="Reproject the polygons, such as to EPSG:32632.")
@click.option("--layer", help="The name of the layer in OUT.")
@shared.output_flags
def command(paths: tuple[str, ...], bounds: Any, **flags: Any) -> None:
    """Turn a raster of any size into polygons.

    RASTER may also be several tiles on one grid, or a folder of them. OUT is a .geojson,
    .geojsonl, .gpkg, .parquet, .fgb, .shp or .csv file, or - for standard output.
    """
    started, options = time.perf_counter(), shared.given(flags)
    *rasters, out = paths
    if not rasters:
        raise click.UsageError("Missing argument 'OUT'.")
    if bounds is not None and options.setdefault("mask", bounds) is not bounds:
        raise click.UsageError("--bounds and --mask each give an area; pass one of them")
    from rasterpoly.run.convert import convert

    shared.get_ready()
    source = rasters[0] if len(rasters) == 1 else rasters
    rows = convert(source, out, progress=sys.stderr.isatty(), **options)
    shared.report(f"{rows:,} polygons to {out} in {time.perf_counter() - started:.1f} s")
