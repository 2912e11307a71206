"""`join`, `summarize` and `validate`, called as a library."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

from rasterpoly import join, summarize, validate, write
from rasterpoly.cli import run
from tests.common import UTM, save_raster

ZONES = geopandas.GeoDataFrame(
    {"name": ["west", "east", "empty"], "code": 2**53 + 1},
    geometry=shapely.box([0, 1, 5], 0, [1, 2, 6], 1),
    index=[30, 20, 2**53 + 1],
    crs=4326,
)
SITES = geopandas.GeoDataFrame(
    {"name": list("pqrs")},
    geometry=[*shapely.points([0.5, 1, 9], 0.5), None],
    index=list("abcd"),
    crs=4326,
)


@pytest.mark.parametrize("how", ["inner", "left", "right"])
@pytest.mark.parametrize("predicate", ["intersects", "within", "touches"])
def test_frames_join_as_in_geopandas(how, predicate):
    sites, zones = SITES.copy(), ZONES.copy()
    found = join(sites, zones, how=how, predicate=predicate)
    expected = geopandas.sjoin(SITES, ZONES, how, predicate)

    def rows(frame):
        plain = frame.to_wkt().astype(object).reset_index().drop(columns="code")
        return sorted(plain.where(plain.notna(), None).to_numpy().tolist(), key=repr)

    assert list(found.columns) == list(expected.columns)
    assert rows(found) == rows(expected)
    assert set(found["code"].dropna()) == {2**53 + 1}
    assert_geodataframe_equal(sites, SITES)
    assert_geodataframe_equal(zones, ZONES)
    assert sites.index.name is zones.index.name is None


def test_points_are_reprojected_only_for_the_test():
    sites = SITES.iloc[[0, 2]].to_crs(3857)
    found = join(sites.geometry, ZONES)
    assert (found["name"].tolist(), found.crs) == (["west"], sites.crs)
    assert found.geometry["a"] == sites.geometry["a"]


def test_a_path_gives_the_counts(tmp_path):
    counts = join(SITES, ZONES, tmp_path / "out.gpkg")
    assert counts._asdict() == {"points": 4, "matched": 2, "unmatched": 1, "blank": 1, "rows": 3}
    assert geopandas.read_file(tmp_path / "out.gpkg")["index_right"].tolist() == [30, 30, 20]
    with pytest.raises(FileExistsError):
        join(SITES, ZONES, tmp_path / "out.gpkg")
    assert join(SITES, ZONES, tmp_path / "out.gpkg", one=True, overwrite=True).rows == 2


def test_summarize_keeps_the_polygons_rows():
    assert_geodataframe_equal(summarize(SITES, ZONES), ZONES.assign(points=[2, 1, 0]))
    assert summarize(SITES, ZONES, one=True)["points"].tolist() == [2, 0, 0]
    assert summarize(SITES[:0], ZONES)["points"].tolist() == [0, 0, 0]
    assert join(SITES, ZONES[:0], how="left")["index_right"].isna().all()


def test_a_csv_file_against_an_array(tmp_path, caplog):
    (tmp_path / "in.csv").write_text("x,y,geometry\n0.5,0.5,a\n1.5,0.5,b\n")
    found = join(tmp_path / "in.csv", np.array([[3, 9]]), threshold=5)
    assert (found["geometry"].tolist(), found.active_geometry_name) == (["b"], "geometry_")
    assert not caplog.messages
    assert len(join(tmp_path / "in.csv", ZONES)) == 2
    assert "names no CRS" in caplog.text


def test_collections_are_polygons_too(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    spiked = shapely.make_valid(
        shapely.Polygon([(0, 0), (0.8, 0), (0.8, 0.5), (1, 0.5), (0.8, 0.5), (0.8, 1), (0, 1)])
    )
    assert spiked.geom_type == "GeometryCollection"
    write(geopandas.GeoDataFrame(geometry=[spiked], crs=4326), "zones.parquet")
    write(SITES.reset_index(drop=True), "sites.parquet")
    assert run(["join", "sites.parquet", "zones.parquet", "out.csv"]) == 0
    assert (
        pd.read_csv("out.csv")["name"].tolist()
        == SITES["name"][SITES.intersects(spiked)].tolist()
        == ["p", "q"]
    )


@pytest.mark.parametrize(
    ("points", "polygons", "options", "error", "cause"),
    [
        ([(1, 2)], ZONES, {}, TypeError, "points must be"),
        (pd.DataFrame({"x": [1]}), ZONES, {}, ValueError, "has x, but no columns such as"),
        (SITES, pd.DataFrame({"x": [1]}), {}, TypeError, "polygons must be"),
        (ZONES, ZONES, {}, ValueError, "expected only points"),
        (SITES, SITES, {}, TypeError, "expected only polygons"),
        (SITES, ZONES, {"how": "outer"}, ValueError, "how must be"),
        (SITES, ZONES, {"predicate": "near"}, ValueError, "predicate must be"),
        (SITES, ZONES, {"crs": 3857}, ValueError, "crs= says"),
        (SITES, ZONES, {"min_area": 2}, ValueError, "min_area= is for rasters"),
        (SITES, ZONES, {"colour": 2}, TypeError, "colour"),
    ],
)
def test_bad_arguments(points, polygons, options, error, cause):
    with pytest.raises(error, match=cause):
        join(points, polygons, **options)


def test_validate_looks_up_centres_unless_they_may_move(tmp_path):
    surface = np.random.default_rng(0).random((20, 30))
    path = save_raster(tmp_path / "in.tif", surface)
    for source, options in (
        (path, {"subpixel": True}),
        (surface, {"simplify": "lossless", "transform": UTM}),
    ):
        found = validate(source, n=100, bins=[0.3, 0.6], **options)
        assert (found.passed, found.pixels, len(found.failures)) == (True, 600, 0)
    assert validate(path, n=100, threshold=0.5, simplify=1).pixels is None
    assert validate(ZONES, n=100).pixels is None
