"""`zonal_stats` beside exactextract, and `rasterize` beside rusterize and rasterio."""

import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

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
from tests.benchmarks.inputs import rasters_in

_STRATEGIES = "feature-sequential", "raster-sequential"


class Job(NamedTuple):
    name: str
    zones: geopandas.GeoDataFrame
    transform: Affine
    surface: np.ndarray
    classes: np.ndarray


def run(settings):
    jobs = list(_jobs(settings.data))
    moments = ["count", "mean", "min", "max"]
    _statistics("Count, mean, min and max", jobs, "surface", moments, moments)
    _statistics("The same, by ground area", jobs, "surface", moments, moments, "area")
    _statistics("The median", jobs, "surface", ["median"], ["median"])
    _statistics("Class fractions", jobs, "classes", ["fractions"], ["unique", "frac"])
    _burning(jobs)
    _commands(settings.data / "huge" / "worldcover_2021_N00E006.tif")


def _jobs(data):
    rng = np.random.default_rng(0)

    def under(name, zones, side):
        west, south, east, north = zones.total_bounds
        transform = Affine((east - west) / side, 0, west, 0, (south - north) / side, north)
        heights = ndimage.zoom(rng.normal(size=(side // 20, side // 20)).astype("f4"), 20, order=1)
        return Job(name, zones, transform, heights, (3 * heights + 20).astype("u1"))

    dem = next(each for each in rasters_in([data / "surfaces"]) if "srtm" in each.name)
    seeds = shapely.multipoints(rng.uniform((-72, 44), (-71, 45), (5000, 2)))
    cells = shapely.get_parts(shapely.voronoi_polygons(seeds))
    zones = geopandas.GeoDataFrame(geometry=shapely.clip_by_rect(cells, -72, 44, -71, 45), crs=4326)
    yield Job("5,000 zones, 1.4 MP", zones, dem.transform, dem.pixels, dem.pixels // 100)
    houses = geopandas.read_parquet(data / "buildings/osm_kotka.parquet", columns=["geometry"])
    yield under("2,185 houses, 4 MP", houses, 2000)
    tracts = geopandas.read_file(data / "polygons/nyc_census_tracts_2010.zip", columns=[])
    yield under("2,166 tracts, 25 MP", tracts, 5000)
    countries = geopandas.read_file(data / "polygons/ne_50m_admin_0_countries.zip", columns=[])
    yield under("241 countries, 16 MP", countries, 4000)
    largest = countries.iloc[countries.count_coordinates().nlargest(5).index]
    yield under("5 countries, 16 MP", largest, 4000)


def _statistics(title, jobs, field, ours, theirs, weights="coverage"):
    """exactextract always weighs by coverage alone, which is less work than ground area."""
    table = Table(title, "zones and raster", "rasterpoly", "exactextract", "ratio")
    for job in jobs:
        pixels, zones = getattr(job, field), job.zones
        extent = array_bounds(*pixels.shape, job.transform)
        source = NumPyRasterSource(pixels, *extent, srs_wkt=zones.crs.to_wkt())
        call = partial(zonal_stats, zones, pixels, ours, weights=weights, transform=job.transform)
        peer = partial(exact_extract, source, zones, theirs, output="pandas")
        fastest = min(best_time(partial(peer, strategy=each), budget=0) for each in _STRATEGIES)
        table.compare([job.name], ours_time(call, budget=0.4), fastest)
    table.mean()


def _burning(jobs):
    table = Table("`rasterize`", "zones and raster", "rasterpoly", "rusterize", "rasterio", "ratio")
    for name, zones, transform, surface, _ in jobs:
        zones, shape = zones.assign(id=np.arange(1, len(zones) + 1, dtype="u2")), surface.shape
        grid = {"out_shape": shape, "extent": array_bounds(*shape, transform), "dtype": "uint16"}
        pairs = list(zip(zones.geometry, zones["id"], strict=True))
        calls = (
            partial(rasterize, zones, shape=shape, transform=transform, value="id"),
            partial(rusterize, zones, field="id", background=0, encoding="numpy", **grid),
            partial(features.rasterize, pairs, shape, transform=transform, dtype="uint16"),
        )
        table.compare([name], *(ours_time(each, budget=0.4) for each in calls))
    table.mean()


def _commands(tile):
    table = Table("The commands on the WorldCover tile, 1,296 MP", "command", "time", "MiB")
    with tempfile.TemporaryDirectory() as folder:
        zones, table_out, tif = (Path(folder, name) for name in ("a.parquet", "b.parquet", "c.tif"))
        vectorize(tile, nodata=None).to_parquet(zones)
        stats = "stats", zones, tile, table_out, "--stats", "count,mean,median,fractions"
        burn = "rasterize", zones, tif, "--like", tile, "--value", "value"
        for label, command in ("`stats`, with median and fractions", stats), ("`rasterize`", burn):
            seconds, memory = process(RASTERPOLY, *command, "--overwrite", runs=2)
            table.row(label, duration(seconds), f"{memory:.0f}")
