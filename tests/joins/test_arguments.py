"""Loops of single points, and the less usual things that people pass."""

import copy
import weakref
from concurrent.futures import ThreadPoolExecutor

import geopandas
import numpy as np
import pytest
import shapely

from rasterpoly import PolygonIndex, contains_xy, cross_validate, crossings, locate
from rasterpoly.joins.locator import COUNTERS, LOCATORS
from tests.joins.test_points import OCTAGON


@pytest.mark.parametrize("ask", [contains_xy, locate, crossings])
def test_a_loop_builds_one_index_which_goes_with_its_geometry(ask, monkeypatch):
    keeper, built = COUNTERS if ask is crossings else LOCATORS, []
    polygon, build = copy.copy(OCTAGON), keeper.build
    xs = np.arange(90, 340, 10)
    expected = ask([polygon, OCTAGON], xs[:, None], 150)[:, 0]

    def recording(*arguments):
        built.append(weakref.ref(index := build(*arguments)))
        return index

    monkeypatch.setattr(keeper, "build", recording)
    for x, answer in zip(xs, expected, strict=True):
        for point in ((x, 150), (float(x), np.float32(150)), (shapely.Point(x, 150),)):
            assert (found := ask(polygon, *point)) == answer
            assert type(found) is type(answer)
    assert len(built) == 1
    assert not shapely.is_prepared(polygon)
    del polygon
    assert built[0]() is None


def test_threads_that_make_and_drop_geometries_get_their_own_answers():
    def ask(step):
        box = shapely.box(step, 0, step + 1, 1)
        return locate(box, step + 0.5, 0.5), locate(OCTAGON, 200, 150), locate(box, step, 0.5)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(ask, range(1000))) == {(1, 1, 0)}


def test_points_in_another_crs_are_refused():
    zones = geopandas.GeoSeries([shapely.box(0, 0, 2, 2)], crs=4326)
    points = geopandas.GeoSeries([shapely.Point(1, 1)], crs=4326)
    for polygons in (zones, zones.to_frame("geometry"), zones.values):
        index = PolygonIndex(polygons)
        for ask in (index.lookup, index.query, lambda given, own=polygons: locate(own, given)):
            with pytest.raises(ValueError, match=r"EPSG:3857.*EPSG:4326; reproject"):
                ask(points.to_crs(3857))
        assert index.lookup(points) == index.lookup(points.to_numpy()) == [0]


def test_what_make_valid_returns():
    rng = np.random.default_rng(0)
    mended = shapely.make_valid(shapely.polygons(rng.integers(0, 4, (300, 7, 2))))
    collections = mended[shapely.get_type_id(mended) == 7][:30]
    dotted = shapely.GeometryCollection([shapely.box(0, 0, 1, 1), shapely.Point(2, 2)])
    collections = np.append(collections, shapely.GeometryCollection([dotted]))
    assert len(collections) > 10
    xs, ys = np.mgrid[0:3.5:0.5, 0:3.5:0.5].reshape(2, -1)
    points = shapely.points(xs, ys)[:, None]
    inside, meets = shapely.contains(collections, points), shapely.intersects(collections, points)
    expected = inside.astype(int) + meets - 1
    assert np.array_equal(locate(collections, xs[:, None], ys[:, None]), expected)
    for column, collection in enumerate(collections):
        alone = [contains_xy(collection, x, y) for x, y in zip(xs, ys, strict=True)]
        assert alone == inside[:, column].tolist()
    index = PolygonIndex(collections)
    for predicate, hit in (("within", inside), ("intersects", meets), ("touches", meets ^ inside)):
        assert np.array_equal(index.query(xs, ys, predicate=predicate), np.nonzero(hit))
    assert np.array_equal(index.lookup(xs, ys), np.where(meets.any(1), meets.argmax(1), -1))
    assert cross_validate(dotted, [(2, 2), (0.5, 0.5), (1.5, 2)])["agree"].all()


def test_a_collection_whose_areas_may_overlap_is_refused():
    with pytest.raises(TypeError, match=r"2 polygonal members.*union_all"):
        contains_xy(shapely.GeometryCollection([OCTAGON, OCTAGON.envelope]), 0, 0)


def test_masked_coordinates_give_masked_answers():
    xs = np.ma.array([200, 200, 260, 200], mask=[0, 1, 0, 0])
    ys = np.ma.array([150.0] * 4, mask=[0, 0, 0, 1])
    expected = shapely.contains_xy(copy.copy(OCTAGON), xs, ys).tolist()
    assert expected == [True, None, False, None]
    assert contains_xy(OCTAGON, xs, ys).tolist() == expected
    assert contains_xy(OCTAGON, np.ma.column_stack([xs, ys])).tolist() == expected
    assert crossings(OCTAGON, xs, [[150], [150]]).tolist() == [[1, None, 2, 1]] * 2
    index = PolygonIndex([OCTAGON])
    assert index.lookup(xs, ys).tolist() == [0, None, -1, None]
    assert index.query(xs, ys).tolist() == [[0], [0]]
