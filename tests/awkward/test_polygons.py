"""The same polygons, in every form, through every argument that takes polygons."""

import json
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from affine import Affine
from geopandas.testing import assert_geodataframe_equal

import rasterpoly
from rasterpoly.adapters.polygons.reader import read_polygons

SHAPES = [
    None,
    shapely.box(0.2, 0.2, 6, 6) - shapely.box(2, 2, 4.2, 4.2),
    shapely.MultiPolygon([shapely.box(7, 1, 9, 3), shapely.Polygon([(7, 5), (9.9, 5), (7, 8.1)])]),
]
FRAME = geopandas.GeoDataFrame(
    {"name": ["none", "Zürich", "=1+1"], "code": pd.array([None, 2**53 + 1, 7], "Int64")},
    geometry=SHAPES,
    crs=32612,
)
XS, YS = np.meshgrid(np.arange(10) + 0.5, np.arange(10) + 0.5)
INSIDE = np.array([shapely.contains_xy(each, XS, YS) for each in SHAPES])
OWNER = np.where(INSIDE.any(axis=0), INSIDE.argmax(axis=0), -1)
PIXELS, PLACE = np.ones((10, 10), "u1"), {"transform": Affine.identity(), "crs": 32612}
CENTRES = geopandas.GeoSeries.from_xy(XS.ravel(), YS.ravel(), crs=32612)


class Foreign:
    def __init__(self, mapping):
        self.__geo_interface__ = mapping


def saved(name, save):
    save(name)
    return name


def in_parts(name):
    Path(name).mkdir()
    FRAME[:2].to_parquet(f"{name}/part.9.parquet", index=False)
    FRAME[2:].to_parquet(f"{name}/part.10.PARQUET", index=False)


def collection():
    return json.loads(rasterpoly.to_geojson(FRAME, rfc7946=False))


def geoarrow(**options):
    return pa.table(FRAME.to_arrow(**options))


BARE = {
    "a list": lambda: SHAPES,
    "a tuple": lambda: tuple(SHAPES),
    "an array": lambda: np.array(SHAPES),
    "a Series": lambda: pd.Series(SHAPES),
    "a GeoSeries": lambda: FRAME.geometry,
    "a GeometryArray": lambda: FRAME.geometry.array,
    "mappings": lambda: [each and shapely.geometry.mapping(each) for each in SHAPES],
    "a mixed list": lambda: [*SHAPES[:2], shapely.geometry.mapping(SHAPES[2])],
    "a plain frame": lambda: pd.DataFrame({"geometry": SHAPES}),
    "foreign geometries": lambda: [each and Foreign(each.__geo_interface__) for each in SHAPES],
}
WITH_COLUMNS = {
    "a frame": lambda: FRAME,
    "a FeatureCollection": collection,
    "a foreign collection": lambda: Foreign(collection()),
    "Arrow WKB": geoarrow,
    "native GeoArrow": lambda: geoarrow(geometry_encoding="geoarrow"),
    "an Arrow stream": lambda: geoarrow().to_reader(2),
    "GeoParquet": lambda: saved("a.parquet", FRAME.to_parquet),
    "our GeoParquet": lambda: saved("a.PARQUET", lambda name: rasterpoly.write(FRAME, name)),
    "native GeoParquet": lambda: saved(
        "a.pq", lambda name: FRAME.to_parquet(name, geometry_encoding="geoarrow")
    ),
    "a folder": lambda: saved("parts", in_parts),
    "GeoPackage": lambda: Path(saved("a.gpkg", FRAME.to_file)),
    "Shapefile": lambda: saved("a.shp", lambda name: rasterpoly.write(FRAME, name)),
    "GeoJSON": lambda: saved("a.geojson", FRAME.to_file),
}
FORMS = (
    BARE
    | WITH_COLUMNS
    | {
        "features": lambda: collection()["features"],
        "Polars": lambda: polars.DataFrame({"geom": shapely.to_wkb(SHAPES).tolist()}),
    }
)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("form", FORMS)
def test_every_function_finds_the_same_pixels(form, tmp_path):
    source = FORMS[form]()

    def given():
        return FORMS[form]() if "stream" in form else source

    counts = INSIDE.sum(axis=(1, 2)).tolist()
    assert np.array_equal(rasterpoly.rasterize(given(), shape=(10, 10)), OWNER + 1)
    found = rasterpoly.zonal_stats(given(), PIXELS, "count", weights="centre", **PLACE)
    assert found["count"].tolist() == counts
    assert rasterpoly.vectorize(PIXELS, mask=given(), **PLACE)["pixels"].sum() == sum(counts)
    assert rasterpoly.summarize(CENTRES, given())["points"].tolist() == counts
    owners = rasterpoly.join(CENTRES, given(), how="left")["index_right"]
    assert owners.fillna(-1).tolist() == OWNER.ravel().tolist()
    assert np.array_equal(rasterpoly.PolygonIndex(given()).lookup(XS, YS), OWNER)
    inside = rasterpoly.contains_xy(given(), XS[..., None], YS[..., None])
    assert np.array_equal(np.moveaxis(inside, 2, 0), INSIDE)
    assert rasterpoly.cross_validate(given(), CENTRES)["rasterpoly"].sum() == sum(counts)
    assert rasterpoly.validate(given(), n=50).polygons == 3
    assert rasterpoly.convex_parts(given()).area.sum() == pytest.approx(FRAME.area.sum())


@pytest.mark.parametrize("form", WITH_COLUMNS)
def test_columns_and_the_crs_come_too(form):
    frame = read_polygons(WITH_COLUMNS[form]())
    assert frame.crs == FRAME.crs and frame.active_geometry_name == "geometry"
    assert frame["name"].tolist() == FRAME["name"].tolist()
    assert frame["code"].tolist() == FRAME["code"].tolist()


def test_a_stored_index_comes_back():
    indexed = FRAME.set_index("name")
    indexed.to_parquet("a.parquet")
    assert_geodataframe_equal(read_polygons("a.parquet"), geopandas.read_parquet("a.parquet"))


def test_parquets_own_type_for_geometry():
    duckdb = pytest.importorskip("duckdb", minversion="1.5")
    pytest.importorskip("pyarrow", minversion="21")  # the first that knows the type
    duckdb.sql(
        f"COPY (SELECT '{SHAPES[1]}'::GEOMETRY AS g) TO 'a.parquet' (GEOPARQUET_VERSION NONE)"
    )
    assert b"geo" not in (pq.read_schema("a.parquet").metadata or {})
    assert read_polygons("a.parquet").geometry.tolist() == [SHAPES[1]]


TAKERS = {
    "rasterize": lambda given, **more: rasterpoly.rasterize(given, shape=(9, 9), **more),
    "zonal_stats": lambda given, **more: rasterpoly.zonal_stats(given, PIXELS, **more),
    "join": lambda given, **more: rasterpoly.join(CENTRES, given, **more),
    "summarize": lambda given, **more: rasterpoly.summarize(CENTRES, given, **more),
    "validate": lambda given, **more: rasterpoly.validate(given, n=10, **more),
    "convex_parts": rasterpoly.convex_parts,
}
WITHOUT_LAYER = {
    "mask": lambda given: rasterpoly.vectorize(PIXELS, mask=given),
    "PolygonIndex": rasterpoly.PolygonIndex,
    "locate": lambda given: rasterpoly.locate(given, 1, 1),
    "cross_validate": rasterpoly.cross_validate,
}


@pytest.mark.parametrize("name", TAKERS | WITHOUT_LAYER)
def test_every_function_refuses_the_same_things(name):
    take = (TAKERS | WITHOUT_LAYER)[name]
    for layer in "ab":
        FRAME.to_file("two.gpkg", layer=layer)
    for given, error, cause in (
        ([SHAPES[1], shapely.Point(1, 1)], TypeError, "geometry 1 is a Point; expected only poly"),
        ({"type": "Polygon"}, ValueError, "not GeoJSON"),
        (pd.DataFrame({"a": [1]}), TypeError, "polygons must be"),
        (pa.table({"a": [1]}), ValueError, "no column of geometry"),
        ("absent.gpkg", OSError, "absent.gpkg"),
        ("two.gpkg", ValueError, "has the layers a, b"),
    ):
        with pytest.raises(error, match=cause):
            take(given)


@pytest.mark.parametrize("name", TAKERS)
def test_layer_chooses_or_is_refused(name):
    FRAME.to_file("two.gpkg", layer="a")
    FRAME.set_geometry(FRAME.centroid).to_file("two.gpkg", layer="b")
    TAKERS[name]("two.gpkg", layer="a")
    for given in (FRAME, SHAPES, geoarrow(), saved("a.parquet", FRAME.to_parquet)):
        with pytest.raises(ValueError, match="layer='a' names a layer of a vector file"):
            TAKERS[name](given, layer="a")


@pytest.mark.parametrize("box", [(1, 2, 4, 6), [1.0, 2, 4, 6], np.array([1.0, 2, 4, 6])])
def test_a_mask_may_be_a_box(box):
    assert rasterpoly.vectorize(PIXELS, mask=box).total_bounds.tolist() == [1, 2, 4, 6]
    with pytest.raises(ValueError, match="a box is"):
        rasterpoly.vectorize(PIXELS, mask=box[::-1])


@pytest.mark.parametrize("member", ["EPSG:32612", {"type": "EPSG", "properties": {"code": 32612}}])
def test_a_mapping_keeps_its_ids_and_an_older_kind_of_crs(member):
    feature = {"type": "Feature", "id": "a", "geometry": SHAPES[1].__geo_interface__, "crs": member}
    frame = read_polygons(feature)
    assert (frame["id"].tolist(), frame.crs) == (["a"], FRAME.crs)


def test_a_folder_of_both_shapefiles_and_parquet_is_refused():
    in_parts("parts")
    rasterpoly.write(FRAME, "parts/a.shp")
    with pytest.raises(ValueError, match="both Shapefiles and Parquet"):
        read_polygons("parts")
