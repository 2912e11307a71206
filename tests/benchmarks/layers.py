"""What an area of interest, metres, `to_crs` and tiles cost."""

import tempfile
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import shapely

import rasterpoly
from tests.benchmarks.harness import Table, best_time, duration, ours_time


def write_tiles(source, folder, side, across):
    """`across` × `across` tiles of the source, repeated as needed, and one file of those pixels."""
    with rasterio.open(source) as dataset:
        pixels, profile = dataset.read(1), dataset.profile
    size = side * across
    pixels = np.tile(pixels, [-(-size // each) for each in pixels.shape])[:size, :size]
    profile |= {"compress": "deflate", "tiled": True, "blockxsize": 256, "blockysize": 256}
    whole = folder.with_suffix(".tif")
    with rasterio.open(whole, "w", **profile | {"width": size, "height": size}) as dataset:
        dataset.write(pixels, 1)
    folder.mkdir()
    a, b, c, d, e, f = profile["transform"][:6]
    profile |= {"width": side, "height": side, "blockxsize": side, "blockysize": side}
    for top in range(0, size, side):
        for left in range(0, size, side):
            profile["transform"] = rasterio.Affine(a, b, c + a * left, d, e, f + e * top)
            with rasterio.open(folder / f"{top:05}_{left:05}.tif", "w", **profile) as tile:
                tile.write(pixels[top : top + side, left : left + side], 1)
    return whole


def open_each(folder):
    with rasterio.Env():
        for path in folder.iterdir():
            rasterio.open(path).close()


def run(settings):
    world = settings.data / "huge" / "worldcover_2021_N00E006.tif"
    amapa = settings.data / "landcover" / "mapbiomas_amapa_2020.tif"
    town = geopandas.GeoSeries([shapely.Point(6.70, 0.33).buffer(0.05)], crs=4326).to_crs(32632)
    with tempfile.TemporaryDirectory() as name:
        out = Path(name, "out.gpkg")

        def seconds(source, **options):
            return ours_time(lambda: rasterpoly.convert(source, out, overwrite=True, **options))

        table = Table(
            "A finished layer, to GeoPackage", "job", "time", "beside", "its time", "share"
        )

        def row(job, time, other, its_time):
            table.row(job, duration(time), other, duration(its_time), f"{time / its_time:.3f}")

        whole = seconds(world)
        row("A town of WorldCover, 11 km wide", seconds(world, mask=town), "the whole tile", whole)
        row("WorldCover with `area`", seconds(world, columns="area"), "without", whole)
        row("WorldCover with `to_crs`", seconds(world, to_crs=32632), "without", whole)
        in_metres = seconds(world, min_area=5000, simplify=15, units="metre")
        in_pixels = seconds(world, min_area=59, simplify=1.62)
        row("WorldCover cleaned and simplified in metres", in_metres, "in pixels", in_pixels)
        for side, across in ((64, 100), (1024, 6)):
            folder = Path(name, f"tiles{side}")
            allowed = 1.5 * seconds(write_tiles(amapa, folder, side, across))
            allowed += best_time(lambda folder=folder: open_each(folder))
            job = f"MapBiomas in {across**2:,} tiles of {side}²"
            row(job, seconds(folder), "1.5 × one file, plus opening each", allowed)
