import datetime
import decimal
import json

import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from affine import Affine

from rasterpoly import convert, to_geojson, vectorize, write
from tests.common import SHARED, UTM, blobs, drawn, needs_shared, seeds

SINUSOIDAL = "+proj=sinu +R=6371007.181"
EVERY_KIND = shapely.from_wkt(
    [
        "POINT (1 2)",
        "POINT Z (1 2 3)",
        "LINESTRING (0 0, 0.1 0.30000000000000004)",
        "POLYGON ((0 0, 4 0, 4 4, 0 0), (2 1, 3 2, 3 1, 2 1))",
        "POLYGON Z ((0 0 1, 4 0 2, 4 4 3, 0 0 1))",
        "MULTIPOINT (1 2, 3 4)",
        "MULTILINESTRING ((0 0, 1 1), (2 2, 3 3))",
        "MULTIPOLYGON (((0 0, 1 0, 1 1, 0 0)), ((5 5, 6 5, 6 6, 5 5)))",
        "GEOMETRYCOLLECTION (POINT (1 2), GEOMETRYCOLLECTION (LINESTRING (0 0, 1 1)))",
        "POLYGON EMPTY",
        "MULTIPOINT EMPTY",
        None,
    ]
)


def parsed(frame, **options):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(to_geojson(frame, **options), parse_constant=refuse)


def geometries_in(frame, **options):
    features = parsed(frame, **options)["features"]
    return np.array(
        [each["geometry"] and shapely.geometry.shape(each["geometry"]) for each in features], object
    )


def one(wkt, crs=4326):
    return geopandas.GeoDataFrame(geometry=[shapely.from_wkt(wkt)], crs=crs)


def assert_coverage(polygons):
    """GEOS objects to any outer edge that ends where a neighbour's hole touches its shell, though
    nothing is wrong there. So the edges along ±180° get a neighbour, which they must match."""
    assert set(shapely.is_valid_reason(polygons)) == {"Valid Geometry"}
    lons, lats = shapely.get_coordinates(polygons).T
    margins = [
        shapely.Polygon([*((side, lat) for lat in np.unique(lats[lons == side])), (2 * side, 0)])
        for side in (-180, 180)
        if len(np.unique(lats[lons == side])) > 1
    ]
    assert not shapely.get_coordinates(shapely.coverage_invalid_edges([*polygons, *margins])).size


def assert_sound_on_the_map(frame):
    """Valid, right-handed, within ±180°, with shared borders, and with the same area."""
    written = geometries_in(frame)
    assert_coverage(written)
    assert shapely.equals_exact(written, shapely.orient_polygons(written)).all()
    assert (np.abs(shapely.get_coordinates(written)) <= (180, 90)).all()
    if frame.crs.is_geographic:
        assert np.allclose(shapely.area(written), shapely.area(frame.geometry.to_numpy()))
    else:
        back = geopandas.GeoSeries(shapely.segmentize(written, 0.02), crs=4326).to_crs(frame.crs)
        assert np.allclose(back.area, frame.area, rtol=2e-3)
    return written


def test_every_geometry_type_reads_back(tmp_path):
    frame = geopandas.GeoDataFrame(geometry=EVERY_KIND, crs=4326)
    assert shapely.to_wkb(geometries_in(frame)).tolist() == shapely.to_wkb(EVERY_KIND).tolist()
    write(frame[:9], tmp_path / "a.geojson")
    assert shapely.equals_exact(
        geopandas.read_file(tmp_path / "a.geojson").geometry.to_numpy(), EVERY_KIND[:9]
    ).all()
    assert parsed(frame[:0]) == {"type": "FeatureCollection", "features": []}


def test_every_column_type():
    text = 'a "quote", a \\ and\na line: 日本語 ]}'
    columns = {
        "float": [0.1, np.nan, np.inf],
        "float32": np.array([0.1, 2000001, -np.inf], "f4"),
        "big": np.array([2**64 - 1, 2**53 + 1, 0], "u8"),
        "bool": [True, False, True],
        "nullable": pd.array([2**53 + 1, None, 3], "Int64"),
        text: [text, None, ""],
        "category": pd.Categorical(["x", None, "y"]),
        "time": pd.to_datetime(["2020-01-02 03:04:05.006", None, "2021-01-01 00:00:00.000"]),
        "zoned": pd.to_datetime(["2020-01-02 03:00+01:00", None, "2020-01-02 04:00+01:00"]),
        7: [{"a": [1, np.float32(2), pd.NA]}, decimal.Decimal("1.50"), datetime.date(2020, 1, 2)],
    }
    features = parsed(geopandas.GeoDataFrame(columns, geometry=[None] * 3))["features"]
    assert {
        name: [each["properties"][name] for each in features] for name in features[0]["properties"]
    } == {
        "float": [0.1, None, None],
        "float32": [float(np.float32(0.1)), 2000001, None],
        "big": [2**64 - 1, 2**53 + 1, 0],
        "bool": [True, False, True],
        "nullable": [2**53 + 1, None, 3],
        text: [text, None, ""],
        "category": ["x", None, "y"],
        "time": ["2020-01-02T03:04:05.006", None, "2021-01-01T00:00:00.000"],
        "zoned": ["2020-01-02T02:00:00Z", None, "2020-01-02T03:00:00Z"],
        "7": [{"a": [1, 2, None]}, 1.5, "2020-01-02"],
    }


def test_a_named_index_is_written():
    assert parsed(one("POINT (0 0)").set_axis(pd.Index(["a"], name="id")))["features"][0][
        "properties"
    ] == {"id": "a"}


def test_many_batches_make_one_document(tmp_path):
    frame = vectorize(np.random.default_rng(0).integers(0, 4, (260, 260), "u1"))
    written = parsed(frame)["features"]
    assert [each["properties"]["pixels"] for each in written] == frame["pixels"].tolist()
    write(frame, tmp_path / "a.GeoJSONL")
    assert list(map(json.loads, (tmp_path / "a.GeoJSONL").read_text().splitlines())) == written


def test_no_crs_keeps_the_coordinates_and_rings_are_rewound():
    (written,) = geometries_in(one("POLYGON ((0 0, 0 900, 900 900, 0 0))", None))
    assert written.wkt == "POLYGON ((0 0, 900 900, 0 900, 0 0))"


def test_long_edges_keep_their_course():
    pixels = np.ones((3000, 3000), "u1")
    pixels[1000:, 1:] = 2
    frame = vectorize(pixels, transform=UTM, crs=32612)
    assert "crs" not in parsed(frame)
    back = geopandas.GeoSeries(
        shapely.segmentize(assert_sound_on_the_map(frame), 0.001), crs=4326
    ).to_crs(32612)
    assert back.hausdorff_distance(frame.geometry).max() < 0.5


PLACES = {
    "UTM": (32612, UTM),
    "across 180°": (32660, Affine(5000, 0, 650_000, 0, -5000, 6_000_000)),
    "Mercator, edge to edge": (
        3857,
        Affine(2 * 20037508.342789244 / 30, 0, -20037508.342789244, 0, -1e5, 1e6),
    ),
    "0 to 360": (4326, Affine(12, 0, 0, 0, -5, 80)),
    "pixel centres on 0°": (4326, Affine(12, 0, -0.05, 0, -5, 80)),
    "past -180": (4326, Affine(12, 0, -186.1, 0, -5, 80)),
    "170 to 200": (4269, Affine(1, 0, 170.3, 0, -1, 60)),
    "north pole in a pixel": (3413, Affine(25_000, 0, -360_000, 0, -25_000, 370_000)),
    "south pole on a corner": (3031, Affine(25_000, 0, -375_000, 0, -25_000, 375_000)),
    "pole on an edge": (3995, Affine(25_000, 0, -375_000, 0, -25_000, 360_000)),
}


@pytest.mark.parametrize("seed", sorted({*seeds(6), 49}))
@pytest.mark.parametrize("place", PLACES)
def test_anywhere_on_the_globe(place, seed):
    crs, transform = PLACES[place]
    pixels = blobs(np.random.default_rng(seed), (30, 30), 3, [0.5, 1, 4][seed % 3])
    assert_sound_on_the_map(
        vectorize(
            pixels,
            transform=transform,
            crs=crs,
            simplify=seed % 2,
            connectivity=8 if seed % 4 == 3 else 4,
        )
    )


def test_rings_round_a_pole():
    pixels = drawn("1 1 1 1 1 / 1 2 2 2 1 / 1 2 3 2 1 / 1 2 2 2 1 / 1 1 1 1 1")
    written = assert_sound_on_the_map(
        vectorize(pixels, transform=Affine(1e5, 0, -2.5e5, 0, -1e5, 2.5e5), crs=3031)
    )
    assert shapely.bounds(written[2])[:3].tolist() == [-180, -90, 180]


def test_lines_and_points_past_the_antimeridian():
    assert (
        geometries_in(one("LINESTRING (170 0, 190 10)"))[0].wkt
        == "MULTILINESTRING ((170 0, 180 5), (-180 5, -170 10))"
    )
    assert geometries_in(one("POINT (350 1)"))[0].wkt == "POINT (-10 1)"


@pytest.mark.parametrize("crs", [32612, "+proj=laea +lat_0=12.3 +lon_0=45.6 +ellps=GRS80"])
def test_keeping_the_crs(tmp_path, crs):
    frame = vectorize(drawn("1 2"), transform=UTM, crs=crs)
    write(frame, tmp_path / "a.geojson", rfc7946=False)
    back = geopandas.read_file(tmp_path / "a.geojson")
    assert back.crs.equals(pyproj.CRS(crs))
    assert back.geometry.to_wkb().tolist() == frame.geometry.to_wkb().tolist()


def test_precision():
    frame = vectorize(drawn("1 2 / 3 3"), transform=UTM, crs=32612)
    rounded = shapely.get_coordinates(geometries_in(frame, precision=6))
    assert np.array_equal(rounded, shapely.get_coordinates(geometries_in(frame)).round(6))
    with pytest.raises(ValueError, match="precision=2 is too coarse"):
        to_geojson(frame, precision=2)


@pytest.mark.parametrize("seed", seeds(12))
def test_rounding_keeps_a_coverage(seed):
    """Slivers of a few cells' width, gathered into rows; half of the time on ties."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 20, (150, 2))
    points = (points * 4).round() / 4 if seed % 2 else points
    triangles = shapely.get_parts(shapely.delaunay_triangles(shapely.multipoints(points)))
    owners = rng.integers(0, 5, len(triangles))
    rows = [shapely.union_all(triangles[owners == owner]) for owner in range(5)]
    frame = geopandas.GeoDataFrame(geometry=rows)
    written = geometries_in(frame, precision=0)
    assert_coverage(written)
    assert not (shapely.get_coordinates(written) % 1).any()
    whole = shapely.union_all(written)
    assert not shapely.get_num_interior_rings(shapely.get_parts(whole)).any()
    assert shapely.area(written).sum() == pytest.approx(whole.area)
    assert shapely.covers(shapely.buffer(rows, 0.75), written).all()


def test_rounding_bends_an_edge_round_a_vertex_in_another_batch(monkeypatch):
    monkeypatch.setattr("rasterpoly.export.batches._VERTICES", 4)
    below, above = "POLYGON ((0 0, 10 0, 10 1, 0 0))", "POLYGON ((4 0.45, 6 5, 2 5, 4 0.45))"
    frame = geopandas.GeoDataFrame(geometry=shapely.from_wkt([below, above]))
    written = geometries_in(frame, precision=0)
    assert written[0].equals(shapely.from_wkt("POLYGON ((4 0, 10 0, 10 1, 4 0))"))
    assert_coverage(written)


def test_rounding_every_geometry_type():
    written = geometries_in(geopandas.GeoDataFrame(geometry=EVERY_KIND, crs=4326), precision=17)
    assert shapely.equals(written[:-1], EVERY_KIND[:-1]).all()
    assert shapely.has_z(written).tolist() == shapely.has_z(EVERY_KIND).tolist()


@needs_shared
def test_countries():
    countries = geopandas.read_file(SHARED / "polygons/ne_110m_admin_0_countries.zip").geometry
    for precision in (6, 1):
        assert_coverage(geometries_in(countries, precision=precision))
    for crs in (3857, "ESRI:54009", "ESRI:54030"):
        projected = countries.to_crs(crs)
        assert len(to_geojson(projected)) < 1.5e6
        written = geometries_in(projected)
        assert shapely.is_valid(written).all()
        errors = shapely.area(written) / shapely.area(countries.to_numpy()) - 1
        assert np.abs(errors[countries.bounds.miny > -80]).max() < 0.02


@pytest.mark.parametrize(
    ("column", "row", "bounds"),
    [
        (7, 3, (-180, 50, -155.572, 56.251)),
        (17, 0, (-180, 80, 0, 90)),
        (35, 9, (170, -10, 180, 0)),
    ],
)
def test_modis_tiles_keep_the_part_on_the_globe(column, row, bounds):
    side = 1111950.5196666666
    west, north = (column - 18) * side, (9 - row) * side
    tile = shapely.box(west, north - side, west + side, north)
    (written,) = geometries_in(one(tile.wkt, SINUSOIDAL))
    assert written.geom_type == "Polygon"
    assert written.bounds == pytest.approx(bounds, abs=1e-3)
    assert shapely.get_num_coordinates(written) < 500


@pytest.mark.parametrize("seed", seeds(2))
@pytest.mark.parametrize(
    "crs", [SINUSOIDAL, "ESRI:54009", "ESRI:54030", "ESRI:54012", 8857, "+proj=ortho +lat_0=40"]
)
def test_world_maps_are_cut_at_the_edge_of_the_globe(crs, seed):
    rng = np.random.default_rng(seed)
    pixels, transform = blobs(rng, (22, 42), 3, 1.5), Affine(1e6, 0, -21e6, 0, -1e6, 11e6)
    if is_disc := "ortho" in str(crs):
        transform = Affine(32e4, 0, -67e5, 0, -6e5, 66e5)
    frame = vectorize(pixels, transform=transform, crs=crs, simplify=seed % 2)
    written = geometries_in(frame)
    assert_coverage(written[~shapely.is_missing(written)])
    assert is_disc or np.nansum(shapely.area(written)) == pytest.approx(360 * 180)
    places = rng.uniform((-180, -90), (180, 90), (300, 2))
    borders = shapely.GeometryCollection([*shapely.boundary(written[~shapely.is_missing(written)])])
    leeway = 0.15 if is_disc else 0.01  # degrees: what a horizon and the longest edges may be off
    lons, lats = places[~shapely.dwithin(borders, shapely.points(places), leeway)].T
    xs, ys = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(lons, lats)
    assert np.array_equal(
        shapely.contains_xy(written[:, None], lons, lats),
        shapely.contains_xy(frame.geometry.to_numpy()[:, None], xs, ys),
    )


def test_lines_points_and_collections_at_the_edge_of_the_globe():
    off = "POLYGON ((17e6 7e6, 18e6 7e6, 18e6 8e6, 17e6 7e6))"
    given = [
        "LINESTRING Z (0 0 5, 21e6 0 5)",
        f"POINT ({np.pi * 6371007.181} 0)",
        f"GEOMETRYCOLLECTION (POINT (0 0), {off})",
        "MULTIPOLYGON (EMPTY, ((0 0, 21e6 0, 0 1e5, 0 0)))",
        off,
    ]
    frame = geopandas.GeoDataFrame(geometry=shapely.from_wkt(given), crs=SINUSOIDAL)
    line, point, collection, wedge, nothing = geometries_in(frame)
    assert shapely.get_coordinates(line, include_z=True)[[0, -1]].tolist() == [
        [0, 0, 5],
        [180, 0, 5],
    ]
    assert (point.wkt, collection.wkt) == ("POINT (180 0)", "GEOMETRYCOLLECTION (POINT (0 0))")
    assert (wedge.geom_type, wedge.bounds[:3], nothing) == ("MultiPolygon", (0, 0, 180), None)


@pytest.mark.parametrize("precision", [None, 3])
@pytest.mark.parametrize("place", ["across 180°", "0 to 360", "past -180", "pole on an edge"])
def test_convert_gives_the_same_vertices_for_any_window(tmp_path, place, precision):
    crs, transform = PLACES[place]
    pixels = blobs(np.random.default_rng(1), (30, 30), 3, 1)
    pixels[:9] = 0  # the first rows show nothing of the pixels' size
    options = {"transform": transform, "crs": crs}
    whole = parsed(vectorize(pixels, **options), precision=precision)["features"]
    for window, threads in ((4, 1), (11, 2)):
        path = tmp_path / f"{window}.geojson"
        convert(pixels, path, window=window, threads=threads, precision=precision, **options)
        streamed = json.loads(path.read_text())["features"]
        assert sorted(map(str, streamed)) == sorted(map(str, whole))


def test_a_whole_frame_keeps_its_order_when_its_ends_are_matched(tmp_path):
    frame = vectorize(drawn("1 2 3 / 1 4 5"), transform=Affine(120, 0, 0, 0, -5, 0), crs=4326)
    write(frame, tmp_path / "a.geojson")
    back = geopandas.read_file(tmp_path / "a.geojson")
    assert back["value"].tolist() == frame["value"].tolist()
    assert_coverage(back.geometry.to_numpy())


def test_parts_from_both_ends_of_the_map_are_joined():
    ends = shapely.MultiPolygon([shapely.box(0, 0, 10, 5), shapely.box(350, 0, 360, 5)])
    (written,) = geometries_in(one(ends.wkt))
    assert written.is_valid
    assert written.equals(shapely.box(-10, 0, 10, 5))


def test_an_invalid_polygon_across_the_antimeridian_keeps_its_ground():
    (written,) = geometries_in(one("POLYGON ((170 0, 200 10, 200 0, 170 10, 170 0))"))
    assert written.is_valid
    assert written.area == pytest.approx(150)


@pytest.mark.parametrize(
    ("crs", "metres"), [("EPSG:2263+6360", 30.48006), ("EPSG:4326+5715", -100), (4979, 100)]
)
def test_heights_are_metres_upwards(crs, metres):
    (written,) = geometries_in(one("POINT Z (10 20 100)", crs))
    assert written.z == pytest.approx(metres)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: one("POINT (500000 4000000)"), "no longitude and latitude"),
        (lambda: one("POINT (1e9 1e9)", 32612), "has no longitude and latitude"),
        (lambda: one("POINT (450 0)"), r"\(450.0, 0.0\) is no longitude and latitude"),
        (lambda: one("POINT (0 91)"), "is no longitude and latitude"),
        (lambda: one("POINT (17e6 7e6)", SINUSOIDAL), "has no longitude and latitude"),
        (lambda: one("LINESTRING (0 0, 1e9 0)", SINUSOIDAL), "has no longitude and latitude"),
        (lambda: one("POINT Z (4e6 1e6 4.8e6)", 4978), "is geocentric"),
        (lambda: one("LINESTRING (0 0, NaN 1)"), "NaN or infinite"),
        (
            lambda: one("POINT (0 0)", 'LOCAL_CS["site",UNIT["metre",1]]'),
            "keep it with rfc7946=False",
        ),
        (lambda: one("POINT (0 0)").assign(blob=[b"x"]), "column 'blob' cannot be written"),
    ],
)
def test_errors_name_the_cause(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        to_geojson(make())
