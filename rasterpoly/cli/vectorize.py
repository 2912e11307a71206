"""`rasterpoly vectorize`."""

import time
from functools import partial
from typing import Any

import click

import rasterpoly
from rasterpoly.cli import shared


def _box(text: str) -> tuple[float, ...]:
    west, south, east, north = map(float, text.split(","))
    if not (west < east and south < north):
        raise ValueError
    return west, south, east, north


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
@click.option("--layer", help="The name of the layer in OUT.")
@shared.output_flags
def command(paths: tuple[str, ...], bounds: Any, **flags: Any) -> None:
    """Turn a raster of any size into polygons.

    RASTER may also be several tiles on one grid, or a folder of them. Files that all have one
    footprint are bands. OUT is a .geojson, .geojsonl, .gpkg, .parquet, .fgb, .shp or .csv file, or
    - for standard output.
    """
    started, convert = time.perf_counter(), rasterpoly.convert
    *rasters, out = paths
    if not rasters:
        raise click.UsageError("Missing argument 'OUT'.")
    if bounds is not None:
        if flags["mask"] is not None:
            raise click.UsageError("--bounds and --mask each give an area; pass one of them")
        convert = partial(convert, mask=bounds)
    rows = shared.call(convert, rasters[0] if len(rasters) == 1 else rasters, out, **flags)
    shared.report(f"{rows:,} polygons to {out} in {time.perf_counter() - started:.1f} s")
