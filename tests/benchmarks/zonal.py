"""`zonal_stats` beside exactextract, and `rasterize` beside rusterize and rasterio."""

import tempfile
from functools import partial
from pathlib import Path

import geopandas
import numpy as np
import shapely
from affine import Affine
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource
from rasterio import features
from rasterio.transform import array_bounds
from rusterize import rusterize
from scipy import ndimage

from rasterpoly import rasterize, vectorize, zonal_stats
from tests.benchmarks.harness import RASTERPOLY, Table, best_time, duration, ours_time, process
from tests.benchmarks.inputs import Sample, rasters_in


def _jobs(data):
    """A name, zones, a surface and a map of classes on one grid."""
    rng = np.random.default_rng(0)

    def under(zones, side):
        west, south, east, north = zones.total_bounds
        transform = Affine((east - west) / side, 0, west, 0, (south - north) / side, north)
        heights = ndimage.zoom(rng.normal(size=(side // 20, side // 20)).astype("f4"), 20, order=1)
        return (
            zones,
            Sample("", heights, None, transform),
            Sample("", (3 * heights + 20).astype("u1"), None, transform),
        )

    dem = next(each for each in rasters_in([data / "surfaces"]) if "srtm" in each.name)._replace(
        crs=None
    )
    cells = shapely.voronoi_polygons(
        shapely.multipoints(rng.uniform((-72, 44), (-71, 45), (5000, 2)))
    )
    zones = geopandas.GeoDataFrame(
        geometry=shapely.clip_by_rect(shapely.get_parts(cells), -72, 44, -71, 45)
    )
    yield (
        "5,000 zones, 1.4 MP",
        zones,
        dem,
        dem._replace(pixels=(dem.pixels // 100).astype("u1"), nodata=None),
    )
    yield (
        "2,185 houses, 4 MP",
        *under(
            geopandas.read_parquet(data / "buildings/osm_kotka.parquet", columns=["geometry"]), 2000
        ),
    )
    yield (
        "2,166 tracts, 25 MP",
        *under(geopandas.read_file(data / "polygons/nyc_census_tracts_2010.zip", columns=[]), 5000),
    )
    countries = geopandas.read_file(data / "polygons/ne_50m_admin_0_countries.zip", columns=[])
    yield "241 countries, 16 MP", *under(countries, 4000)
    yield (
        "5 countries, 16 MP",
        *under(countries.iloc[countries.count_coordinates().nlargest(5).index], 4000),
    )


def run(settings):
    jobs = list(_jobs(settings.data))
    for title, ours, theirs, of_classes in (
        ("Count, mean, min and max", *[["count", "mean", "min", "max"]] * 2, False),
        ("The median", ["median"], ["median"], False),
        ("Class fractions", ["fractions"], ["unique", "frac"], True),
    ):
        table = Table(title, "zones and raster", "rasterpoly", "exactextract", "ratio")
        for name, zones, surface, classes in jobs:
            _, pixels, nodata, transform, _ = classes if of_classes else surface
            source = NumPyRasterSource(
                pixels, *array_bounds(*pixels.shape, transform), nodata=nodata
            )
            call = partial(zonal_stats, zones, pixels, ours, nodata=nodata, transform=transform)
            peer = partial(
                exact_extract, source, zones, theirs, output="pandas", max_cells_in_memory=10**9
            )
            table.compare([name], ours_time(call, budget=0.4), best_time(peer, budget=0))
        table.mean()

    table = Table("`rasterize`", "zones and raster", "rasterpoly", "rusterize", "rasterio", "ratio")
    for name, zones, (_, pixels, _, transform, _), _ in jobs:
        zones, shape = zones.assign(id=np.arange(1, len(zones) + 1, dtype="u2")), pixels.shape
        extent = array_bounds(*shape, transform)
        rust = partial(
            rusterize,
            zones,
            out_shape=shape,
            extent=extent,
            field="id",
            background=0,
            encoding="numpy",
            dtype="uint16",
        )
        gdal = partial(
            features.rasterize,
            list(zip(zones.geometry, zones["id"], strict=True)),
            shape,
            transform=transform,
            dtype="uint16",
        )
        ours = partial(rasterize, zones, shape=shape, transform=transform, value="id")
        table.compare([name], *(ours_time(each, budget=0.4) for each in (ours, rust, gdal)))
    table.mean()

    table = Table("The commands on the WorldCover tile, 1,296 MP", "command", "time", "MiB")
    tile = settings.data / "huge" / "worldcover_2021_N00E006.tif"
    with tempfile.TemporaryDirectory() as folder:
        zones = Path(folder, "zones.parquet")
        vectorize(tile, nodata=None).to_parquet(zones)
        for label, command in {
            "`stats`, with median and fractions": (
                "stats",
                zones,
                tile,
                Path(folder, "out.parquet"),
                "--stats",
                "count,mean,median,fractions",
            ),
            "`rasterize`": (
                "rasterize",
                zones,
                Path(folder, "out.tif"),
                "--like",
                tile,
                "--value",
                "value",
            ),
        }.items():
            seconds, memory = process(RASTERPOLY, *command, "--overwrite", runs=2)
            table.row(label, duration(seconds), f"{memory:.0f}")
