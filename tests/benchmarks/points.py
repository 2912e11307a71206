"""Point queries and joins, with every index's build included."""

import copy
from functools import partial

import geopandas
import numpy as np
import pyarrow as pa
import shapely

import rasterpoly
from rasterpoly.joins.locator import LOCATORS
from tests.benchmarks.harness import Table, best_time, duration, ours_time
from tests.crossing.shapes import SHAPES, points_among
from tests.joins.test_points import OCTAGON, assert_agrees_with_shapely

MANY = 2_000_000
MOST_PEER_TESTS = 10**8  # about a minute's work


def scatter(polygons, count, spread):
    """Uniform over the bounds, or in 50 clusters round vertices, where the work is hardest."""
    rng = np.random.default_rng(0)
    low, high = shapely.total_bounds(polygons).reshape(2, 2)
    if spread == "uniform":
        return rng.uniform(low, high, (count, 2)).T.copy()
    centres = rng.choice(shapely.get_coordinates(polygons), 50)
    return (rng.choice(centres, count) + rng.normal(size=(count, 2)) * (high - low) / 100).T.copy()


def shapely_time(polygon, xs, ys):
    def prepare_and_ask():
        shapely.prepare(own)
        shapely.contains_xy(own, xs, ys)
        shapely.destroy_prepared(own)

    own = copy.copy(polygon)
    return best_time(prepare_and_ask)


def first_call(polygon, xs, ys):
    LOCATORS.entries.clear()
    return rasterpoly.contains_xy(polygon, xs, ys)


def loops_of_single_points(singles):
    def loop(contains_xy, polygon, points):
        return [contains_xy(polygon, x, y) for x, y in points]

    table = Table(
        "`contains_xy` in a loop, for each point after the first",
        "polygon",
        "rasterpoly",
        "Shapely, prepared",
        "ratio",
    )
    for name, polygon in singles.items():
        points, prepared = scatter(polygon, 1000, "clustered").T.tolist(), copy.copy(polygon)
        shapely.prepare(prepared)
        table.compare(
            [name],
            ours_time(partial(loop, rasterpoly.contains_xy, polygon, points), budget=0.3) / 1000,
            ours_time(partial(loop, shapely.contains_xy, prepared, points), budget=0.3) / 1000,
        )


def crowding_layouts():
    """Two sizes ten times apart, to show how the time grows."""
    table = Table(
        "`sjoin` on layouts that crowd a grid",
        "layout",
        "polygons",
        "points",
        "rasterpoly",
        "GeoPandas",
        "ratio",
    )
    for name, make in SHAPES.items():
        for size in (10_000, 100_000):
            polygons = geopandas.GeoDataFrame(geometry=make(size))
            xy = points_among(polygons.geometry.values, 5 * size)
            points = geopandas.GeoDataFrame(geometry=shapely.points(*xy))
            labels = [name, f"{len(polygons):,}", f"{len(points):,}"]
            ours = ours_time(partial(rasterpoly.sjoin, points, polygons))
            # GeoPandas tests each point against every polygon whose box holds it.
            boxes_per_point = polygons.copy().sindex.query(points.geometry[:100]).shape[1] / 100
            if boxes_per_point * len(points) < MOST_PEER_TESTS:
                table.compare(labels, ours, geopandas_time(points, polygons))
            else:
                table.row(*labels, duration(ours), "not run", "")


def geopandas_time(points, polygons):
    """The faster of its two routes, each on frames that have no index yet."""
    return min(
        best_time(lambda way=way: geopandas.sjoin(points.copy(), polygons.copy(), predicate=way))
        - best_time(points.copy, 0.05)
        for way in ("within", "intersects")
    )


def sedona_time(points, polygons):
    import sedona.db

    database = sedona.db.connect()
    for name, frame in (("points", points), ("polygons", polygons)):
        table = pa.table(frame[["geometry"]].set_crs(None, allow_override=True).to_arrow())
        database.create_data_frame(
            pa.Table.from_batches(table.to_batches(65536))
        ).to_memtable().to_view(name)
    query = "SELECT count(*) FROM points p JOIN polygons g ON ST_{}(g.geometry, p.geometry)"
    return min(
        best_time(lambda way=way: database.sql(query.format(way)).to_arrow_table())
        for way in ("Intersects", "Contains")
    )


def run(settings):
    def read(name):
        return geopandas.read_file(settings.data / "polygons" / f"{name}.zip")

    every_column = read("ne_50m_admin_0_countries")
    countries = every_column[["NAME", "POP_EST", "geometry"]]
    crops = rasterpoly.vectorize(settings.data / "landcover" / "cdl_2021_1000.tif")
    ocean, tracts = read("ne_10m_ocean"), read("nyc_census_tracts_2010").iloc[:, [0, 1, -1]]
    singles = {
        "octagon": OCTAGON,
        "Brazil, 1:110m": read("ne_110m_admin_0_countries").set_index("NAME").geometry["Brazil"],
        "Canada, 1:50m": countries.set_index("NAME").geometry["Canada"],
        "largest crop field": crops.geometry[crops["pixels"].idxmax()],
        "ocean, 1:10m": ocean.geometry[0],
    }
    for count, spreads in (
        (MANY, ("uniform", "clustered")),
        (1000, ("uniform",)),
        (1, ("uniform",)),
    ):
        table = Table(
            f"`contains_xy`, {count:,} at a time",
            "polygon",
            "vertices",
            "points",
            "rasterpoly",
            "Shapely",
            "ratio",
        )
        for name, polygon in singles.items():
            for spread in spreads:
                xs, ys = scatter(polygon, count, spread).squeeze()
                ours = ours_time(partial(first_call, polygon, xs, ys), budget=0.3)
                table.compare(
                    [name, f"{shapely.get_num_coordinates(polygon):,}", spread],
                    ours,
                    shapely_time(polygon, xs, ys),
                )
        table.mean()

    loops_of_single_points(singles)
    crowding_layouts()

    layers = {"countries": countries, "census tracts": tracts, "69,000 crop fields": crops}

    def cases(count, layers=layers, spreads=("uniform", "clustered")):
        for name, polygons in layers.items():
            for spread in spreads:
                xy = scatter(polygons.geometry.values, count, spread)
                yield (
                    [name, spread],
                    xy,
                    geopandas.GeoDataFrame(
                        {"id": range(count)}, geometry=shapely.points(*xy), crs=polygons.crs
                    ),
                    polygons,
                )

    wide = {f"countries, {every_column.shape[1]} columns": every_column}
    for title, chosen in (
        ("2,000,000 points", cases(MANY)),
        ("1,000 points", cases(1000, layers | wide, ["uniform"])),
        ("2,000,000 points and a wide table", cases(MANY, wide, ["uniform"])),
    ):
        table = Table(f"`sjoin`, {title}", "polygons", "points", "rasterpoly", "GeoPandas", "ratio")
        for labels, _, points, polygons in chosen:
            table.compare(
                labels,
                ours_time(partial(rasterpoly.sjoin, points, polygons)),
                geopandas_time(points, polygons),
            )
        table.mean()

    table = Table(
        "`PolygonIndex` build and `query`, 2,000,000 points",
        "polygons",
        "points",
        "rasterpoly",
        "SedonaDB",
        "ratio",
    )
    for labels, xy, points, polygons in cases(MANY):
        ours = ours_time(
            lambda polygons=polygons, xy=xy: rasterpoly.PolygonIndex(polygons).query(*xy)
        )
        table.compare(labels, ours, sedona_time(points, polygons))
    table.mean()

    table = Table(
        "The index",
        "polygons",
        "edges",
        "build",
        "bytes per edge",
        "one `lookup`",
        "disagreements in 2,500,000 points",
    )
    for name, polygons in (layers | {"ocean": ocean}).items():
        index, edges = rasterpoly.PolygonIndex(polygons), polygons.count_coordinates().sum()
        times = [
            ours_time(call)
            for call in (
                partial(rasterpoly.PolygonIndex, polygons),
                partial(index.lookup, 1.0, 2.0),
            )
        ]
        assert_agrees_with_shapely(shapely.force_2d(polygons.geometry.to_numpy()), 2_500_000)
        table.row(
            name,
            f"{edges:,}",
            duration(times[0]),
            round(index.nbytes / edges),
            duration(times[1]),
            0,
        )
