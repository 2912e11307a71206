import json
import pickle
from fractions import Fraction

import geopandas
import numpy as np
import pytest
import shapely

from rasterpoly import PolygonIndex, contains_xy, cross_validate, crossings, locate, vectorize
from rasterpoly.adapters.polygons.areas import flatten_areas
from rasterpoly.joins import points as points_module
from rasterpoly.joins.validation.hard_points import hard_points
from tests.common import SHARED, UTM, blobs, needs_shared, random_raster, seeds

OCTAGON = shapely.Polygon(
    [(100, 100), (200, 200), (300, 200), (300, 170), (240, 170), (240, 90), (330, 140), (270, 30)]
)


def by_fractions(ring, x, y):
    """(crossings, location) by the rule as the docs state it, with a slope, in rationals."""
    x, y, count, on_edge = Fraction(x), Fraction(y), 0, False
    ring = [tuple(map(Fraction, point)) for point in ring]
    for (x1, y1), (x2, y2) in zip(ring, ring[1:] + ring[:1], strict=True):
        if x1 == x2:
            on_edge |= x == x1 and min(y1, y2) <= y <= max(y1, y2)
        elif min(x1, x2) <= x <= max(x1, x2):
            height = y1 + (y2 - y1) / (x2 - x1) * (x - x1)
            on_edge |= height == y
            count += min(x1, x2) < x and height >= y
    return count, 0 if on_edge else 2 * (count % 2) - 1


def awkward_points(polygons, index, count, seed):
    """Random and hard points, and some on the index's own cell lines."""
    xs, ys = (values.copy() for values in hard_points(flatten_areas(polygons)[0], count, seed))
    rng = np.random.default_rng(seed)
    for values, axis in (
        (xs, index._locator.areas.grid.columns),
        (ys, index._locator.areas.grid.rows),
    ):
        lines = np.interp(
            np.arange(axis.size + 1) / axis.cells_each, range(len(axis.knots)), axis.knots
        )
        lines = np.concatenate([lines, np.nextafter(lines, np.inf), np.nextafter(lines, -np.inf)])
        values[rng.integers(count, size=count // 10)] = rng.choice(lines, count // 10)
    return xs, ys


def assert_agrees_with_shapely(polygons, count, seed=0, **index_options):
    polygons = np.asarray(polygons)
    index = PolygonIndex(polygons, **index_options)
    xs, ys = awkward_points(polygons, index, count, seed)
    point, polygon = shapely.STRtree(polygons).query(shapely.points(xs, ys))
    shapely.prepare(polygons)
    for predicate, oracle in (
        ("within", shapely.contains_xy),
        ("intersects", shapely.intersects_xy),
    ):
        hit = oracle(polygons[polygon], xs[point], ys[point])
        expected = np.sort(point[hit] * len(polygons) + polygon[hit])
        found = index.query(xs, ys, predicate=predicate)
        assert np.array_equal(found[0] * len(polygons) + found[1], expected)
    lowest = np.full(count, -1)
    matched, first = np.unique(found[0], return_index=True)
    lowest[matched] = found[1][first]
    assert np.array_equal(index.lookup(xs, ys), lowest)


def test_the_octagon():
    xs, ys = [200, 260, 260, 260], [150, 150, 80, 20]
    assert crossings(OCTAGON, xs, ys).tolist() == [1, 2, 3, 4]
    assert contains_xy(OCTAGON, xs, ys).tolist() == [True, False, True, False]


@pytest.mark.parametrize("seed", seeds(48))
def test_any_ring_at_any_scale_matches_rational_arithmetic(seed):
    """Random rings cross themselves, so this pins the even-odd rule too."""
    rng = np.random.default_rng(seed)
    scale = [1.0, 0.1, 1e-320, 1e-170, 1e160, 1.7e307][seed % 6]
    ring = (rng.integers(-5, 6, (9, 2)) if seed % 4 else rng.uniform(-5, 5, (9, 2))) * scale
    if seed % 5 == 0:
        ring[:3] *= 1e-200
    polygon = shapely.Polygon(ring)
    starts = rng.integers(9, size=300)
    xy = ring[starts] * 0.75 + ring[starts - 1] * 0.25
    xy = np.concatenate(
        [
            ring,
            xy,
            np.nextafter(xy[:99], rng.normal(size=(99, 2))),
            rng.integers(-6, 7, (99, 2)) * scale,
        ]
    )
    expected = np.array([by_fractions(ring, x, y) for x, y in xy])
    assert np.array_equal(crossings(polygon, xy), expected[:, 0])
    assert np.array_equal(locate(polygon, xy), expected[:, 1])
    assert np.array_equal(PolygonIndex([polygon]).lookup(xy) == 0, expected[:, 1] >= 0)


@pytest.mark.parametrize("seed", seeds(40))
def test_our_own_polygons(seed):
    rng = np.random.default_rng(seed)
    frame = vectorize(
        random_raster(rng), transform=UTM, connectivity=8, simplify=seed % 3, smooth=seed % 2
    )
    assert_agrees_with_shapely(frame.geometry, 5000, seed, expected_points=10 ** (seed % 8))


def hostile_polygons(kind):
    rng = np.random.default_rng(0)
    corners = rng.random((2, 100_000 if kind != "overlapping" else 400))
    tiny = shapely.box(*corners, *(corners + 1e-3))
    if kind == "one huge":
        return [*tiny, shapely.Point(0, 0).buffer(1e6)]
    if kind == "overlapping":
        return shapely.buffer(shapely.points(*corners), 1)
    return [shapely.Polygon([(k, 0), (1e6 + k, 1e6), (1e6 + k + 0.5, 1e6)]) for k in range(300)]


@pytest.mark.parametrize("kind", ["one huge", "overlapping", "thin diagonals"])
def test_hostile_layouts_keep_the_index_small(kind):
    polygons = hostile_polygons(kind)
    assert_agrees_with_shapely(polygons, 4000)
    index = PolygonIndex(polygons, expected_points=10_000)
    assert index.nbytes < 200 * shapely.get_num_coordinates(polygons).sum() + 200_000


def test_a_far_outlier_does_not_crowd_one_cell():
    grid = PolygonIndex(hostile_polygons("one huge"))._locator.areas.grid
    assert np.diff(np.unique(~grid.cells[grid.cells < -1])).max() < 500


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        "ne_10m_ocean",
        "ne_110m_admin_0_countries",
        "ne_50m_admin_0_countries",
        "nyc_census_tracts_2010",
    ],
)
def test_real_polygons(name):
    polygons = geopandas.read_file(SHARED / "polygons" / f"{name}.zip").geometry.to_numpy()
    for seed in seeds(1):
        assert_agrees_with_shapely(polygons, 200_000, seed)


@needs_shared
def test_the_facts_from_jts():
    cases = json.loads((SHARED / "conformance" / "point_in_polygon.json").read_text())
    expected = [{"interior": 1, "boundary": 0, "exterior": -1}[case["expected"]] for case in cases]
    assert [locate(shapely.from_wkt(case["wkt"]), *case["point"]) for case in cases] == expected


def test_a_shared_border():
    index = PolygonIndex([shapely.box(1, 0, 2, 1), shapely.box(0, 0, 1, 1)])
    assert index.query(1, 0.5).tolist() == [[0, 0], [0, 1]]
    assert index.query(1, 0.5, predicate="within").shape == (2, 0)
    assert index.lookup(1, 0.5) == 0


def test_shapes_and_forms_of_the_arguments():
    box = shapely.box(0, 0, 2, 2)
    assert contains_xy(box, 1, 1) is np.True_
    assert locate(box, np.ones((3, 1)), [1, 2]).tolist() == [[1, 0]] * 3
    assert locate([box, None, box], [[1], [2]], 1).tolist() == [[1, -1, 1], [0, -1, 0]]
    points = [shapely.Point(1, 1, 9), shapely.Point(), None]
    for given in (points, geopandas.GeoSeries(points), geopandas.GeoDataFrame(geometry=points)):
        assert contains_xy(shapely.force_3d(box), given).tolist() == [True, False, False]
    assert locate(box, shapely.Point(2, 1)) == 0
    assert locate(box, [], []).dtype == np.int8
    assert PolygonIndex([box]).query([]).shape == (2, 0)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_what_is_not_finite_or_not_there_matches_nothing():
    odd = [np.nan, np.inf, -np.inf]
    assert (locate(OCTAGON, odd, 150) == -1).all()
    assert (locate(OCTAGON, 200, odd) == -1).all()
    assert not crossings(OCTAGON, 200, odd).any()
    broken = shapely.Polygon([(0, 0), (np.inf, 0), (np.nan, 900), (0, 900)])
    nothing = [
        None,
        shapely.Polygon(),
        shapely.MultiPolygon(),
        shapely.GeometryCollection(),
        broken,
    ]
    assert PolygonIndex([*nothing, OCTAGON]).query([200, *odd], 150).tolist() == [[0], [5]]
    assert [locate(each, 200, 150) for each in nothing] == [-1] * 5
    assert PolygonIndex([]).lookup(0, 0) == -1


def test_wrong_kinds_are_named():
    with pytest.raises(TypeError, match="geometry 1 is a LineString"):
        PolygonIndex([OCTAGON, OCTAGON.boundary])
    with pytest.raises(TypeError, match="must be Points"):
        locate(OCTAGON, [OCTAGON])
    with pytest.raises(ValueError, match="predicate must be"):
        PolygonIndex([OCTAGON]).query(0, 0, predicate="near")


def test_an_index_survives_pickling():
    assert pickle.loads(pickle.dumps(PolygonIndex([OCTAGON]))).lookup([200, 260], 150).tolist() == [
        0,
        -1,
    ]


def test_cross_validate_reports_every_given_point():
    report = cross_validate(OCTAGON, [(200, 150), (260, 150), (260, 80), (260, 20)])
    assert list(report.columns) == [
        "polygon",
        "crossings",
        "rasterpoly",
        "shapely",
        "agree",
        "exact",
        "geometry",
    ]
    assert report["crossings"].tolist() == [1, 2, 3, 4]
    assert report["agree"].all()
    assert report["exact"].isna().all()
    assert not shapely.is_prepared(OCTAGON)


def test_cross_validate_catches_a_wrong_answer(monkeypatch):
    frame = vectorize(
        blobs(np.random.default_rng(0), (50, 50), 3), transform=UTM, crs=32612, simplify=1
    )
    report = cross_validate(frame, n=2000)
    assert (report["agree"].all(), report.crs, report.index.nunique()) == (True, frame.crs, 2000)

    monkeypatch.setattr(
        points_module, "contains_xy", lambda *arguments, **_: locate(*arguments) != 1
    )
    wrong = cross_validate(frame, n=2000)
    assert not wrong["agree"].any()
    assert (wrong["exact"] == wrong["shapely"]).all()
