"""`to_crs` and `layer`."""

import json

import geopandas
import numpy as np
import pyogrio
import pytest
import shapely
from affine import Affine
from scipy import ndimage

import rasterpoly
from tests.checker import check_valid
from tests.common import blobs

PIXELS = np.kron(blobs(np.random.default_rng(5), (12, 16), 3, sigma=1), np.ones((2, 2), "u1"))
ALPS, GLOBE = (Affine(0.1, 0, 7, 0, -0.1, 48), 4326), (Affine(11.25, 0, 0, 0, -6, 72), 4326)
CASES = {
    "degrees to UTM": (*ALPS, 32632),
    "degrees to Web Mercator": (*ALPS, 3857),
    "to another datum's degrees": (Affine(9000, 0, 4e5, 0, -9000, 5.3e6), 32632, 4230),
    "UTM to feet": (Affine(3000, 0, 5.5e5, 0, -3000, 4.55e6), 32618, 2263),
    "to grads": (*ALPS, 4807),
    "across 180° to Web Mercator": (Affine(9000, 0, 7e5, 0, -9000, 8.2e6), 32760, 3857),
    "0° to 360° to Equal Earth": (*GLOBE, 8857),
    "round the globe to a Pacific map": (Affine(11.25, 0, -180, 0, -6, 72), 4326, 8859),
    "round a pole": (Affine(11.25, 0, -180, 0, -1, 90), 4326, 3413),
    "off the globe's edge": (Affine(5e4, 0, -1.45e7, 0, -5e4, 5.5e6), "ESRI:54008", 3832),
}


@pytest.mark.parametrize("name", CASES)
def test_neighbours_keep_their_borders_and_edges_their_course(tmp_path, name):
    transform, crs, target = CASES[name]
    place = {"transform": transform, "crs": crs}
    source = rasterpoly.vectorize(PIXELS, **place)
    rasterpoly.write(source, tmp_path / "a.parquet", to_crs=target)
    rasterpoly.convert(PIXELS, tmp_path / "b.parquet", to_crs=target, window=5, **place)
    whole, streamed = (
        geopandas.read_parquet(tmp_path / each) for each in ("a.parquet", "b.parquet")
    )
    assert whole.crs == streamed.crs == target
    shown = [sorted(each.geometry.dropna().normalize().to_wkb()) for each in (whole, streamed)]
    assert shown[0] == shown[1]
    check_valid(streamed[streamed.geometry.notna()])
    shapes = whole.geometry.dropna().to_numpy()
    assert shapely.union_all(shapes).area == pytest.approx(shapely.area(shapes).sum(), rel=1e-9)
    if name not in ("round a pole", "off the globe's edge"):
        assert shapely.coverage_is_valid(shapes)
    if name != "off the globe's edge":
        points, rows = shapely.get_coordinates(
            source.segmentize(transform.a / 50), return_index=True
        )
        off_the_cut = ~np.isin(points[:, 0], (180, -30))
        placed = geopandas.GeoSeries(shapely.points(points[off_the_cut]), crs=crs).to_crs(target)
        strays = shapely.distance(placed.to_numpy(), whole.geometry.to_numpy()[rows[off_the_cut]])
        longest = 32 * transform.a * (111_320 if crs == 4326 else 1)
        assert strays.max() * (1e5 if whole.crs.is_geographic else 1) < 2 * longest**0.5 / 640


@pytest.mark.parametrize(
    ("target", "seam"), [(3832, -30), (8859, -30), ("+proj=moll +lon_0=11.3", -168.7), (5070, 84)]
)
def test_a_map_is_cut_at_its_own_edge(tmp_path, target, seam):
    box = shapely.box(seam - 5, 10, seam + 5, 20)
    rasterpoly.write(geopandas.GeoSeries([box], crs=4326), tmp_path / "a.parquet", to_crs=target)
    parts = geopandas.read_parquet(tmp_path / "a.parquet").explode().to_crs(4326)
    assert shapely.area(parts.geometry.to_numpy()) == pytest.approx([50, 50], rel=1e-4)
    assert parts.total_bounds == pytest.approx(box.bounds)


@pytest.mark.parametrize(("target", "seed"), [(6933, 2), (3413, 1)])
def test_smooth_bands_that_touch_a_pole(tmp_path, target, seed):
    heights = ndimage.gaussian_filter(np.random.default_rng(seed).random((8, 400)), 2)
    place = {"transform": Affine(0.01, 0, 10, 0, -0.01, 90), "crs": 4326}
    edges = list(np.quantile(heights, np.arange(1, 10) / 10))
    bands = rasterpoly.vectorize(heights, bins=edges, smooth=4, subpixel=True, **place)
    rasterpoly.write(bands, tmp_path / "a.parquet", to_crs=target)
    shapes = geopandas.read_parquet(tmp_path / "a.parquet").geometry.to_numpy()
    assert shapely.is_valid(shapes).all()
    assert shapely.union_all(shapes).area == pytest.approx(shapely.area(shapes).sum(), rel=1e-9)


def test_a_preview_cuts_off_what_its_map_has_no_place_for():
    world = geopandas.GeoDataFrame(geometry=[shapely.box(-180, -90, 180, 90)], crs=4326)
    for crs in (3857, 32632):
        frame = rasterpoly.vectorize(PIXELS, transform=ALPS[0], crs=4326).to_crs(crs)
        assert np.abs(rasterpoly.preview(frame, source=world).axes[0].get_ylim()).max() < 2e7


def test_any_kind_of_geometry(tmp_path):
    texts = ["POINT Z (7 47 5)", "LINESTRING (7 47, 7.001 47)", "POLYGON EMPTY", None]
    texts.append("GEOMETRYCOLLECTION (POINT (8 46), MULTIPOINT (8 47, 9 47))")
    frame = geopandas.GeoDataFrame(
        {"a": range(5)}, list("vwxyz"), geometry=shapely.from_wkt(texts), crs=4326
    )
    rasterpoly.write(frame, tmp_path / "a.parquet", to_crs=32632)
    found = geopandas.read_parquet(tmp_path / "a.parquet")
    assert found.to_wkt(rounding_precision=3).equals(
        frame.to_crs(32632).to_wkt(rounding_precision=3)
    )
    rasterpoly.write(frame[:0], tmp_path / "b.gpkg", to_crs=32632)
    assert geopandas.read_file(tmp_path / "b.gpkg").crs == 32632


def test_geojson_names_any_crs_but_its_own(tmp_path):
    frame = rasterpoly.vectorize(PIXELS, transform=ALPS[0], crs=4326)
    for target, is_named in ((32632, True), (4326, False)):
        rasterpoly.write(frame, tmp_path / "a.geojson", to_crs=target, overwrite=True)
        assert ("crs" in json.loads((tmp_path / "a.geojson").read_text())) == is_named
        assert geopandas.read_file(tmp_path / "a.geojson").crs == target


@pytest.mark.parametrize(
    ("box", "crs", "target", "message"),
    [
        ((0, 0, 1, 1), None, 4326, "needs a CRS to start from"),
        ((0, 0, 1, 1), 4326, "EPSG:0", "to_crs='EPSG:0' is not a CRS"),
        ((0, 80, 1, 90), 4326, 3857, "has no place in WGS 84 / Pseudo-Mercator"),
        ((-170, -1, -160, 1), 4326, 32633, "crosses an edge of the map"),
        ((-165, -1e-4, -164.9999, 1e-4), 4326, 32633, "crosses an edge of the map"),
        ((0, 0, 1, 1), 4326, 4978, "geocentric"),
    ],
)
def test_what_cannot_be_reprojected(tmp_path, box, crs, target, message):
    frame = geopandas.GeoSeries([shapely.box(*box)], crs=crs)
    with pytest.raises(ValueError, match=message):
        rasterpoly.write(frame, tmp_path / "a.gpkg", to_crs=target)
    assert not list(tmp_path.iterdir())


def test_a_named_layer_never_costs_another(tmp_path):
    frame, path = rasterpoly.vectorize(PIXELS, legend={1: ("a", "red")}), tmp_path / "a b#.gpkg"
    for _ in range(2):
        rasterpoly.write(frame, path, layer='Forêts "2020"', overwrite=True)
    with pytest.raises(FileExistsError, match="holds the layers Forêts"):
        rasterpoly.write(frame, path, layer="lakes", overwrite=True)
    assert pyogrio.list_layers(path)[0, 0] == 'Forêts "2020"'
    rasterpoly.write(frame, tmp_path / "a.fgb", layer="lakes")
    assert pyogrio.list_layers(tmp_path / "a.fgb")[0, 0] == "lakes"
    for name, layer in (("b.gpkg", "gpkg_x"), ("b.gpkg", ""), ("b.shp", "lakes")):
        with pytest.raises(ValueError, match="layer"):
            rasterpoly.write(frame, tmp_path / name, layer=layer)
