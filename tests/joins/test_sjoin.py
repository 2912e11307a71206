import threading
from functools import partial

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

from rasterpoly import PolygonIndex, contains_xy, crossings, locate, sjoin

PREDICATES = ["intersects", "within", "contains", "covers", "covered_by", "touches"]


@pytest.fixture
def frames():
    rng = np.random.default_rng(0)
    xy = rng.integers(0, 24, (2, 60)) / 2
    points = geopandas.GeoDataFrame(
        {
            "name": [f"p{number}" for number in range(62)],
            "geometry": [*shapely.points(*xy), None, shapely.Point()],
            "kind": rng.integers(2, size=62),
            "seen": pd.date_range("2020", periods=62, tz="UTC"),
        },
        crs=4326,
    )
    zones = geopandas.GeoDataFrame(
        {
            "name": list("abcde"),
            "kind": np.array([0, 1, 0, 1, 1], "uint8"),
            "open": [True, False, True, True, False],
            "class": pd.Categorical(list("xyxyx")),
            "since": pd.date_range("2020", periods=5),
            "count": pd.array([1, None, 3, 4, 5], "Int64"),
            "notes": [{}, [], None, 1, "text"],
        },
        geometry=[
            shapely.box(4, 0, 8, 8),
            shapely.box(0, 0, 4, 4),
            None,
            shapely.box(2, 2, 9, 6),
            shapely.box(50, 0, 51, 1),
        ],
        crs=4326,
    )
    return points, zones


def assert_like_geopandas(left, right, how="inner", **options):
    """GeoPandas gives one row's matches in its tree's order, so those are sorted first."""
    left, right = left.assign(at_left=range(len(left))), right.assign(at_right=range(len(right)))
    order = ["at_right", "at_left"] if how == "right" else ["at_left", "at_right"]
    expected = geopandas.sjoin(left, right, how, **options).sort_values(order)
    joined = sjoin(left, right, how, **options)
    assert_geodataframe_equal(joined, expected)
    assert type(joined) is type(expected)
    assert joined.active_geometry_name == expected.active_geometry_name


@pytest.mark.parametrize("predicate", PREDICATES)
@pytest.mark.parametrize("how", ["inner", "left", "right"])
@pytest.mark.parametrize("way", [1, -1])
def test_every_join(frames, way, how, predicate):
    assert_like_geopandas(*frames[::way], how, predicate=predicate)


VARIANTS = {
    "duplicate index": lambda frame: frame.set_axis(np.arange(len(frame)) // 2),
    "stepped index": lambda frame: frame.set_axis(pd.RangeIndex(5, 5 + 2 * len(frame), 2)),
    "named index": lambda frame: frame.rename_axis("id"),
    "text index": lambda frame: frame.set_index("name"),
    "time index": lambda frame: frame.set_axis(pd.date_range("2001", periods=len(frame))),
    "multi-level": lambda frame: frame.set_index(["name", "kind"]),
    "unnamed levels": lambda frame: frame.set_index(["name", "kind"]).rename_axis([None, None]),
    "renamed geometry": lambda frame: frame.rename_geometry("shape"),
    "second geometry": lambda frame: frame.assign(box=frame.envelope),
    "numbered column": lambda frame: frame.rename(columns={"kind": 0}),
    "column named index": lambda frame: frame.reset_index(),
    "empty": lambda frame: frame.iloc[:0],
}


@pytest.mark.parametrize("change", VARIANTS.values(), ids=VARIANTS)
@pytest.mark.parametrize("how", ["inner", "left", "right"])
def test_awkward_frames(frames, how, change):
    points, zones = frames
    for pair in ((change(points), zones), (points, change(zones)), (change(zones), change(points))):
        assert_like_geopandas(*pair, how)


@pytest.mark.parametrize("how", ["inner", "left", "right"])
@pytest.mark.parametrize(
    "options",
    [
        {"lsuffix": "a", "rsuffix": "b"},
        {"lsuffix": None},
        {"on_attribute": "kind"},
        {"predicate": "dwithin", "distance": 1},
    ],
)
def test_other_arguments(frames, how, options):
    if "distance" in options:
        assert_geodataframe_equal(
            sjoin(*frames, how, **options), geopandas.sjoin(*frames, how, **options)
        )
    else:
        assert_like_geopandas(*frames, how, **options)


def test_points_against_polygons_never_reach_geopandas(frames, monkeypatch):
    monkeypatch.delattr(geopandas, "sjoin")
    assert len(sjoin(*frames)) == len(sjoin(*frames[::-1])) > 0


def test_other_pairings_go_to_geopandas(frames):
    mixed = pd.concat([frame[["geometry"]] for frame in frames], ignore_index=True)
    assert_geodataframe_equal(sjoin(mixed, frames[1]), geopandas.sjoin(mixed, frames[1]))


def test_the_result_shares_nothing_with_the_inputs(frames):
    before = frames[0].copy()
    joined = sjoin(*frames, "left")
    joined.iloc[0, 1] = None
    joined.loc[:, "kind_left"] = 9
    assert_geodataframe_equal(frames[0], before)


def test_errors_name_the_cause(frames):
    points, zones = frames
    with pytest.raises(ValueError, match=r"EPSG:3857.*EPSG:4326"):
        sjoin(points.to_crs(3857), zones)
    with pytest.raises(ValueError, match="'index_right' cannot be a column name"):
        sjoin(points.assign(index_right=0), zones)
    with pytest.raises(ValueError, match="how must be"):
        sjoin(points, zones, "outer")


@pytest.mark.parametrize("how", ["inner", "left", "right"])
@pytest.mark.parametrize("missing", [None, np.nan])
@pytest.mark.parametrize("dtype", [object, "category", None])
def test_missing_values_in_on_attribute(frames, how, missing, dtype):
    points, zones = (
        frame.assign(kind=pd.Series(["a" if k else missing for k in frame["kind"]], dtype=dtype))
        for frame in frames
    )
    assert_like_geopandas(points, zones, how, on_attribute="kind")


def test_na_in_on_attribute_matches_nothing(frames):
    points, zones = (frame.assign(kind=pd.NA) for frame in frames)
    assert sjoin(points, zones, on_attribute="kind").empty


class Survey(geopandas.GeoDataFrame):
    @property
    def _constructor(self):
        return Survey


@pytest.mark.parametrize("how", ["inner", "left", "right"])
@pytest.mark.parametrize("kind", [Survey, type("Bare", (geopandas.GeoDataFrame,), {})])
def test_subclasses(frames, how, kind):
    points, zones = (frame.rename_geometry("shape") for frame in frames)
    for pair in ((kind(points), zones), (points, kind(zones)), (kind(zones), kind(points))):
        assert_like_geopandas(*pair, how)


@pytest.mark.parametrize("how", ["inner", "left", "right"])
@pytest.mark.parametrize("bare", [0, 1])
def test_one_frame_without_a_crs(frames, how, bare):
    pair = list(frames)
    pair[bare] = pair[bare].set_crs(None, allow_override=True)
    with pytest.warns(UserWarning, match="CRS mismatch") as caught:
        assert_like_geopandas(*pair, how)
    theirs, ours = (str(warning.message) for warning in caught)
    assert ours == theirs


def test_collections_give_geopandas_result(frames):
    points, zones = frames
    spiked = shapely.make_valid(shapely.Polygon([(0, 0), (4, 0), (9, 0), (4, 0), (4, 9), (0, 9)]))
    assert_like_geopandas(points, zones.iloc[:1].set_geometry([spiked], crs=4326))


@pytest.mark.parametrize("how", ["inner", "left"])
def test_dask_keeps_booleans_and_objects(frames, how):
    dask_geopandas = pytest.importorskip("dask_geopandas")
    points, zones = frames[0].drop(columns="name"), frames[1]
    lazy = sjoin(dask_geopandas.from_geopandas(points, npartitions=30), zones, how)
    joined, expected = lazy.compute(scheduler="sync"), sjoin(points, zones, how)
    assert lazy.dtypes.equals(joined.dtypes)
    assert_geodataframe_equal(
        joined, expected.astype({"open": "boolean" if how == "left" else bool})
    )


def test_the_thread_count_is_honoured(frames, monkeypatch):
    dask_geopandas = pytest.importorskip("dask_geopandas")
    points = geopandas.GeoDataFrame(geometry=[shapely.Point(1, 1)] * 110_000, crs=4326)
    zones, started, start = frames[1], [], threading.Thread.start
    lazy = dask_geopandas.from_geopandas(points, npartitions=1)
    monkeypatch.setattr(threading.Thread, "start", lambda self: started.append(start(self)))
    index = PolygonIndex(zones)
    for call in (
        partial(sjoin, points, zones),
        partial(index.query, points),
        partial(index.lookup, points),
        *(partial(ask, zones.geometry[0], points) for ask in (contains_xy, locate, crossings)),
        lambda threads: sjoin(lazy, zones, threads=None if threads == 1 else threads).compute(
            scheduler="sync"
        ),
    ):
        call(threads=1)
        assert not started
        call(threads=2)
        assert started
        started.clear()
        with pytest.raises(ValueError, match="threads must be"):
            call(threads=0)
