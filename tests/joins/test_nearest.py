"""`nearest` and `sjoin_nearest` against Shapely and GeoPandas, and metres against Geod."""

import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

from rasterpoly import PolygonIndex, join, sjoin_nearest, summarize, vectorize
from tests.common import UTM, blobs, seeds


def layer(rng, **options):
    pixels = blobs(rng, (30, 40), 4, 1.5)
    frame = vectorize(pixels, values=[1, 2], transform=UTM, crs=32612, **options)
    frame.loc[len(frame)] = 9, 0, frame.geometry[0].buffer(40)
    frame.loc[len(frame)] = 9, 0, None
    return frame.set_index(frame.index[::-1] * 3).set_crs(32612)


def points_round(rng, frame, count=1500):
    """At random, far away, and on a half-pixel lattice, where ties are common."""
    low, high = frame.total_bounds.reshape(2, 2)
    near = rng.uniform(low - 200, high + 200, (count, 2))
    xy = np.vstack(
        [near, (near / 15).round() * 15 + (5, 5), near[::8] + rng.normal(0, 1e6, near[::8].shape)]
    )
    points = [*shapely.points(xy), None, shapely.Point()]
    return geopandas.GeoDataFrame({"value": range(len(points))}, geometry=points, crs=frame.crs)


@pytest.mark.parametrize("seed", seeds(4))
def test_distances_are_shapelys_to_the_last_bit(seed):
    rng = np.random.default_rng(seed)
    zones = layer(rng, smooth=seed % 2)
    points = points_round(rng, zones)
    every = np.nan_to_num(
        shapely.distance(points.geometry.to_numpy()[:, None], zones.geometry.to_numpy()), nan=np.inf
    )
    for limit in (None, 0, 45):
        positions, distances = PolygonIndex(zones).nearest(points, max_distance=limit, threads=2)
        is_near = every.min(axis=1) <= (1e99 if limit is None else limit)
        assert np.array_equal(positions, np.where(is_near, every.argmin(axis=1), -1))
        assert np.array_equal(
            distances, np.where(is_near, every.min(axis=1), np.nan), equal_nan=True
        )


def test_scalars_masks_collections_and_nothing():
    spiked = shapely.GeometryCollection(
        [shapely.box(0, 0, 1, 1), shapely.LineString([(1, 1), (9, 1)])]
    )
    index = PolygonIndex([shapely.box(20, 0, 21, 1), spiked])
    assert index.nearest(8, 4) == (1, 3)
    assert [each.tolist() for each in index.nearest(np.ma.array([[19, 0]], mask=[[0, 1]]), 0)] == [
        [[0, None]],
        [[1, None]],
    ]
    assert PolygonIndex([]).nearest([1, np.inf], 2)[0].tolist() == [-1, -1]
    same = PolygonIndex(
        [shapely.box(0, 0, 1, 1)] * 5000
        + [shapely.box(2.0**-k, 5, 2.0 ** (1 - k), 6) for k in range(900)]
    )
    assert same.nearest(3, 0.5) == (0, 2)
    with pytest.raises(ValueError, match="max_distance must be"):
        index.nearest(0, 0, max_distance=-1)


@pytest.mark.parametrize("how", ["inner", "left", "right"])
@pytest.mark.parametrize(
    "options", [{}, {"max_distance": 45, "distance_col": "far", "exclusive": True}], ids=str
)
def test_the_frame_is_geopandas_own(how, options, monkeypatch):
    rng = np.random.default_rng(0)
    zones = layer(rng)
    sides = points_round(rng, zones), zones
    sides, other = (sides[::-1], "index_left") if how == "right" else (sides, "index_right")
    expected = geopandas.sjoin_nearest(*sides, how, **options)
    assert expected.index.duplicated().sum() > 100
    in_order = np.lexsort((-expected[other], expected.index))
    monkeypatch.delattr(geopandas, "sjoin_nearest")
    pd.testing.assert_frame_equal(
        sjoin_nearest(*sides, how, **options), expected.iloc[in_order], check_exact=True
    )


def test_other_pairings_and_warnings_are_geopandas_own():
    rng = np.random.default_rng(1)
    zones = layer(rng)
    points = points_round(rng, zones, 20)[:40]
    for sides in ((zones, points), (points, points), (zones, zones)):
        assert_geodataframe_equal(sjoin_nearest(*sides), geopandas.sjoin_nearest(*sides))
    with pytest.warns(UserWarning, match="geographic CRS"):
        sjoin_nearest(points.to_crs(4326), zones.to_crs(4326))
    with pytest.raises(ValueError, match="reproject one"):
        sjoin_nearest(points.to_crs(4326), zones)


@pytest.mark.parametrize("centre", [(10, 0), (20, 70), (179.4, -40), (0, 89.3)])
def test_max_distance_is_metres_in_degrees(centre):
    rng, geod = np.random.default_rng(2), pyproj.Geod(ellps="WGS84")
    boxes = [
        shapely.box(*np.add(centre, (x, -0.5)), *np.add(centre, (x + 0.5, 0.5))) for x in (-1, 0.1)
    ]
    zones = geopandas.GeoDataFrame(geometry=boxes, crs=4326)
    lons, lats, _ = geod.fwd(
        *np.tile(centre, (150, 1)).T, rng.uniform(0, 360, 150), rng.uniform(0, 2e5, 150)
    )
    table = pd.DataFrame({"lon": lons, "lat": lats})
    outlines = [shapely.get_coordinates(box.segmentize(0.002)) for box in boxes]
    metres = np.array(
        [
            [geod.inv(*np.broadcast_arrays(lon, lat, *ring.T))[2].min() for ring in outlines]
            for lon, lat in zip(lons, lats, strict=True)
        ]
    )
    metres[shapely.contains_xy(boxes, lons[:, None], lats[:, None])] = 0
    found = join(table, zones, how="left", max_distance=80_000)
    is_near = metres.min(axis=1) <= 80_000
    assert 10 < is_near.sum() < 145 and found["index_right"].notna().tolist() == is_near.tolist()
    most = metres.min(axis=1)[is_near]  # the oracle's points are up to 112 m to the side
    least = np.sqrt(np.maximum(most**2 - 112**2, 0))
    assert found["distance"][is_near].between(least - 0.2, most + 0.2).all()
    chosen = metres[is_near, found["index_right"].dropna().astype(int)]
    assert np.allclose(chosen, metres.min(axis=1)[is_near], atol=5)
    assert summarize(table, zones, max_distance=80_000)["points"].sum() == is_near.sum()
