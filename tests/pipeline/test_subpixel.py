"""Interpolated borders, against SciPy's bilinear interpolation and ContourPy."""

import contourpy
import numpy as np
import pytest
import rasterio
import shapely
from scipy import ndimage

from rasterpoly import vectorize
from tests.checker import burn, check_valid, checked
from tests.common import SHARED, needs_shared, seeds
from tests.pipeline.test_simplify import assert_same_topology, furthest_move


def surface(rng, largest=40):
    """Often in whole numbers, so that pixels equal levels, and rough enough for saddles."""
    heights = ndimage.gaussian_filter(
        rng.normal(size=rng.integers(1, largest, 2)), rng.uniform(0, 3)
    )
    heights = 3 * heights / (np.abs(heights).max() + 1e-9)
    return np.rint(heights) if rng.random() < 0.5 else heights


def heights_at(heights, coords):
    return ndimage.map_coordinates(heights, coords[:, ::-1].T - 0.5, float, 1, mode="nearest")


def misses(frame, heights, bins):
    """How far from their level the vertices are that only two neighbouring classes share."""
    coords, row = shapely.get_coordinates(frame.geometry, return_index=True)
    coords, vertex = np.unique(coords, axis=0, return_inverse=True)
    vertex = vertex.ravel()  # NumPy 2.0.0 gives a column
    low, high = np.full(len(coords), len(bins)), np.zeros(len(coords), int)
    np.minimum.at(low, vertex, frame["value"].to_numpy()[row])
    np.maximum.at(high, vertex, frame["value"].to_numpy()[row])
    between = high - low == 1
    return heights_at(heights, coords[between]) - np.asarray(bins)[low[between]]


@pytest.mark.parametrize("seed", seeds(150))
def test_the_promises_hold_with_any_other_option(seed):
    rng = np.random.default_rng(seed)
    heights = surface(rng, 40 if seed % 5 else 130)
    holes = rng.random(heights.shape) < rng.choice([0, 0.02, 0.2])
    heights[holes] = rng.choice([np.nan, -99])
    heights[rng.random(heights.shape) < rng.choice([0, 0.01])] = np.inf
    regions = [{"threshold": 0}, {"bins": [-1, 0, 1]}, {"bins": [2, 0.5, -2], "values": [1, 2]}][
        seed % 3
    ]
    regions |= {"nodata": -99, "min_area": rng.choice([0, 0, 5]), "fill_holes": rng.choice([0, 3])}
    regions |= {"connectivity": rng.choice([4, 8])}
    shaping = [
        {},
        {"simplify": rng.choice([0.1, 0.5, 2])},
        {"smooth": rng.choice([0.5, 2])},
        {"simplify": "lossless"},
        {"square": 2},
        {"simplify": 1, "min_turn": 30, "smooth": 1},
    ][rng.integers(6)]
    traced = vectorize(heights, **regions)
    counted = burn(traced, heights.shape) >= 0
    fine = checked(heights, counted, (rng.integers(1, 9), 50), subpixel=True, **regions, **shaping)
    assert_same_topology(fine, traced)
    if shaping in ({}, {"simplify": "lossless"}):
        assert np.array_equal(burn(fine, heights.shape), burn(traced, heights.shape))
    elif len(shaping) == 1 and "square" not in shaping:
        exact = vectorize(heights, subpixel=True, **regions)
        assert np.allclose(fine.area, exact.area, atol=1e-8)
        assert furthest_move(fine, exact) <= shaping.get("simplify", 1.4) + 1e-9


@pytest.mark.parametrize("seed", seeds(30))
def test_vertices_lie_on_the_level_even_at_saddles(seed):
    heights = np.random.default_rng(seed).normal(size=(25, 25))
    frame = vectorize(heights, bins=[0.2], subpixel=True)
    assert np.abs(misses(frame, heights, [0.2])).max() < 0.03


def test_a_cone_gives_contourpys_circle():
    heights = -np.hypot(*np.ogrid[-20.3:20, -19.6:20])
    (disc,) = vectorize(heights, threshold=-15, subpixel=True).geometry
    (line,) = contourpy.contour_generator(z=heights).lines(-15)
    assert disc.hausdorff_distance(shapely.Polygon(line + 0.5)) < 0.005


def test_beside_nodata_the_pixel_edges_stay():
    heights = np.array([[0, 4, 4, 4], [0, 4, np.nan, 4], [0, 4, 4, 4]])
    (above,) = vectorize(heights, threshold=1, subpixel=True).geometry
    assert above.equals(shapely.box(0.75, 0, 4, 3) - shapely.box(2, 1, 3, 2))


def test_it_needs_a_level():
    with pytest.raises(ValueError, match="pass threshold or bins"):
        vectorize([[1, 2]], subpixel=True)


@needs_shared
@pytest.mark.parametrize(
    ("name", "bins", "limit"),
    [("srtm_N44W072", range(50, 2000, 50), 0.5), ("nuclei_probability", [128], 0.5)],
)
def test_real_surfaces(name, bins, limit):
    with rasterio.open(SHARED / "surfaces" / f"{name}.tif") as dataset:
        heights = dataset.read(1)[-600:, -600:]
    frame = vectorize(heights, bins=bins, subpixel=True)
    check_valid(frame)
    error = np.sqrt(np.mean(misses(frame, heights, bins) ** 2))
    assert error < limit
