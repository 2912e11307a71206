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

from rasterpoly import to_geojson, vectorize, write
from tests.common import UTM, blobs, drawn, seeds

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


def assert_sound_on_the_map(frame):
    """Valid, right-handed, within ±180°, with shared borders, and with the same area."""
    written = geometries_in(frame)
    assert set(shapely.is_valid_reason(written)) == {"Valid Geometry"}
    # The two ends of a 0° to 360° frame meet at 0°, but were never neighbours.
    mismatches = shapely.get_coordinates(shapely.coverage_invalid_edges(written))
    assert not (mismatches[:, 0].any() if frame.total_bounds[2] == 360 else mismatches.size)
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
    "170 to 200": (4269, Affine(1, 0, 170.3, 0, -1, 60)),
    "north pole in a pixel": (3413, Affine(25_000, 0, -360_000, 0, -25_000, 370_000)),
    "south pole on a corner": (3031, Affine(25_000, 0, -375_000, 0, -25_000, 375_000)),
    "pole on an edge": (3995, Affine(25_000, 0, -375_000, 0, -25_000, 360_000)),
}


@pytest.mark.parametrize("seed", seeds(6))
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


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: one("POINT (500000 4000000)"), "no longitude and latitude"),
        (lambda: one("POINT (1e9 1e9)", 32612), "has no longitude and latitude"),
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
