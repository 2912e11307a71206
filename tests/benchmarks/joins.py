"""Joins from file to file, sums by zone, and the nearest zone."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from pyarrow import csv

import rasterpoly
from tests.benchmarks.harness import RASTERPOLY, Table, best_time, duration, ours_time, process
from tests.benchmarks.points import scatter

ROWS, CSV_ROWS, NEAREST_POINTS = 20_000_000, 3_000_000, 200_000
_SCRIPT = """
import sys, geopandas, pandas
source, zones = sys.argv[1], geopandas.read_parquet(sys.argv[2])
read = pandas.read_csv if source.endswith(".csv") else pandas.read_parquet
table = read(source, engine="pyarrow")
located = geopandas.points_from_xy(table.x, table.y)
points = geopandas.GeoDataFrame(table, geometry=located, crs=zones.crs)
geopandas.sjoin(points, zones, predicate="within").to_parquet(sys.argv[3])
"""


def layers_of(data):
    def read(name, *columns):
        return geopandas.read_file(data / "polygons" / f"{name}.zip").iloc[:, [*columns, -1]]

    crops = rasterpoly.vectorize(data / "landcover" / "cdl_2021_1000.tif")
    return {
        "census tracts": read("nyc_census_tracts_2010", 0, 2),
        "countries": read("ne_50m_admin_0_countries", 3, 4),
        "crop fields": crops[crops["value"] < 62].reset_index(drop=True),
    }


def table_of(zones, count, spread):
    xs, ys = scatter(zones.geometry.values, count, spread)
    if zones.crs.is_geographic:
        xs, ys = xs.clip(-180, 180).round(6), ys.clip(-90, 90).round(6)
    else:
        xs, ys = xs.round(2), ys.round(2)
    fares = np.random.default_rng(0).gamma(2, 8, count).round(2)
    return pa.table({"id": np.arange(count), "x": xs, "y": ys, "fare": fares})


def sedona_sums(points, zones):
    import sedona.db

    database = sedona.db.connect()
    database.read_parquet(str(points)).to_view("points")
    frame = geopandas.read_parquet(zones, columns=["geometry"]).set_crs(None, allow_override=True)
    database.create_data_frame(frame.reset_index(names="zone")).to_memtable().to_view("zones")
    return database.sql(
        "SELECT zone, count(*) AS points, sum(fare) AS fare FROM points p JOIN zones z "
        "ON ST_Intersects(z.geometry, ST_Point(p.x, p.y)) GROUP BY zone"
    ).to_arrow_table()


def run(settings):
    layers = layers_of(settings.data)
    time_nearest(layers)
    with tempfile.TemporaryDirectory() as name:
        time_files(layers, Path(name))


def time_nearest(layers):
    table = Table(
        f"`sjoin_nearest`, {NEAREST_POINTS:,} points",
        "polygons",
        "points",
        "rasterpoly",
        "GeoPandas",
        "ratio",
    )
    for name, zones in layers.items():
        for spread in ("uniform", "clustered", "far"):
            xs, ys = scatter(
                zones.geometry.values, NEAREST_POINTS, spread.replace("far", "uniform")
            )
            if spread == "far":  # on all sides, at one to ten times the layer's width
                west, south, east, north = zones.total_bounds
                turns = np.exp(2j * np.pi * (xs - west) / (east - west))
                away = turns * (east - west) * (1 + 9 * (ys - south) / (north - south))
                xs, ys = (west + east) / 2 + away.real, (south + north) / 2 + away.imag
            points = geopandas.GeoDataFrame(geometry=shapely.points(xs, ys), crs=zones.crs)
            ours = ours_time(partial(rasterpoly.sjoin_nearest, points, zones, distance_col="d"))
            # GeoPandas' time follows the points, and for all of them would be minutes.
            none, some = (
                best_time(
                    lambda own=own, zones=zones: geopandas.sjoin_nearest(
                        own, zones.copy(), distance_col="d"
                    ),
                    0.1,
                )
                for own in (points[:1], points[::50])
            )
            table.compare([name, spread], ours, none + 50 * (some - none))
    table.mean()


def time_files(layers, folder):
    points, text, polygons, out = (
        folder / name for name in ("in.parquet", "in.csv", "zones.parquet", "out.parquet")
    )
    joins, sums, texts = [], [], []
    cases = [("census tracts", "clustered"), ("countries", "uniform"), ("crop fields", "uniform")]
    for name, spread in cases:
        zones = layers[name]
        rasterpoly.write(zones, polygons, overwrite=True)
        table = table_of(zones, ROWS, spread)
        pq.write_table(table, points)
        csv.write_csv(table[:CSV_ROWS], text)
        del table

        def ours(source, runs=2, crs=zones.crs):
            flags = "--overwrite", "--predicate", "within", "--crs", crs.to_wkt()
            return process(RASTERPOLY, "join", source, polygons, out, *flags, runs=runs)

        def theirs(source):
            return process(sys.executable, "-c", _SCRIPT, source, polygons, out)

        texts.append(([name, spread], ours(text, 3), theirs(text)))
        joins.append(([name, spread], ours(points), theirs(points)))
        if name == "census tracts":
            (folder / "many").mkdir()
            for copy in range(10):
                (folder / "many" / f"{copy}.parquet").hardlink_to(points)
            tenfold = ours(folder / "many", runs=1)
        summed = partial(rasterpoly.summarize, points, polygons, {"fare": "sum"}, crs=zones.crs)
        sums.append(
            ([name, spread], ours_time(summed), best_time(partial(sedona_sums, points, polygons)))
        )

    for title, rows in (
        (f"{ROWS:,} Parquet rows to a joined Parquet file, as a process", joins),
        (f"{CSV_ROWS:,} CSV rows to a joined Parquet file, as a process", texts),
    ):
        table = Table(
            title, "polygons", "points", "rasterpoly", "GeoPandas", "ratio", "our MiB", "its MiB"
        )
        for labels, own, peer in rows:
            table.compare(labels, own[0], peer[0], after=[f"{own[1]:.0f}", f"{peer[1]:.0f}"])
        if rows is joins:
            table.row(
                "census tracts",
                "ten times as many",
                duration(tenfold[0]),
                "",
                "",
                f"{tenfold[1]:.0f}",
                "",
            )
    table = Table(
        f"{ROWS:,} Parquet rows to sums by zone",
        "polygons",
        "points",
        "rasterpoly",
        "SedonaDB",
        "ratio",
    )
    for labels, own, peer in sums:
        table.compare(labels, own, peer)
