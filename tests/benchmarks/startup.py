"""Whole processes on small and usual files, beside the scripts that people would write."""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from tests.benchmarks.harness import RASTERPOLY, Table, duration, process
from tests.common import ROOT

_JOIN = """
import sys, geopandas, pandas
table = pandas.read_csv(sys.argv[1], engine="pyarrow")
located = geopandas.points_from_xy(table.lon, table.lat)
points = geopandas.GeoDataFrame(table, geometry=located, crs=4326)
joined = geopandas.sjoin(points, geopandas.read_file(sys.argv[2]), predicate="within")
joined.drop(columns="geometry").to_csv(sys.argv[3], index=False)
"""


def run(settings):
    def seconds(*command, runs=7):
        return process(*command, runs=runs)[0]

    with tempfile.TemporaryDirectory() as name:
        folder, sample = Path(name), ROOT / "data" / "landcover.tif"
        vectorize = RASTERPOLY, "vectorize", sample, folder / "out.geojson", "--overwrite"
        table = Table("Start-up", "process", "time")
        table.row(
            "`import rasterpoly`", duration(seconds(sys.executable, "-c", "import rasterpoly"))
        )
        table.row("`rasterpoly --help`", duration(seconds(RASTERPOLY, "--help")))
        with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "cache")):
            table.row(
                "first `rasterpoly vectorize` of a small file, compiling",
                duration(seconds(*vectorize, runs=1)),
            )
        imports = seconds(sys.executable, "-c", "import numba, rasterio, geopandas, pyogrio")
        table.row("importing Numba, rasterio, GeoPandas and pyogrio", duration(imports))
        for suffix in ("geojson", "parquet"):
            warm = seconds(RASTERPOLY, "vectorize", sample, folder / f"out.{suffix}", "--overwrite")
            table.row(f"a later run, to .{suffix}", f"{duration(warm)}, {warm / imports:.2f}× that")

        table = Table("Commands", "job", "rasterpoly", "peer", "ratio", "the peer")
        gdal = settings.gdal, "raster", "polygonize", "-q", "--overwrite", "--lco", "RFC7946=YES"
        for raster in (sample, settings.data / "landcover" / "nlcd2011_zion.tif"):
            ours = seconds(
                RASTERPOLY, "vectorize", raster, folder / "out.geojson", "--overwrite", runs=3
            )
            table.compare(
                [f"`vectorize` {raster.name}"],
                ours,
                seconds(*gdal, raster, folder / "gdal.geojson", runs=3),
                after=["GDAL"],
            )
        countries = folder / "countries.gpkg"
        import geopandas

        geopandas.read_file(
            settings.data / "polygons" / "ne_50m_admin_0_countries.zip", columns=["NAME"]
        ).to_file(countries)
        for count in (1000, 1_000_000):
            lon, lat = (
                np.random.default_rng(0).uniform((-180, -90), (180, 90), (count, 2)).round(6).T
            )
            pd.DataFrame({"id": range(count), "lon": lon, "lat": lat}).to_csv(
                folder / "in.csv", index=False
            )
            files = folder / "in.csv", countries, folder / "out.csv"
            ours, theirs = (
                seconds(RASTERPOLY, "join", *files, "--overwrite", runs=3),
                seconds(sys.executable, "-c", _JOIN, *files, runs=3),
            )
            table.compare(
                [f"`join`, {count:,} CSV rows"], ours, theirs, after=["a GeoPandas script"]
            )
        table = Table("Commands with no peer", "job", "time")
        table.row(
            "`validate` the countries", duration(seconds(RASTERPOLY, "validate", countries, runs=2))
        )
        table.row(
            "`outline --convex` a sprite",
            duration(
                seconds(
                    RASTERPOLY, "outline", ROOT / "data" / "sprite.png", "-", "--convex", runs=3
                )
            ),
        )
