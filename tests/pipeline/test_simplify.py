from itertools import product

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

from rasterpoly import vectorize
from tests.checker import burn, check_coverage, check_valid, checked
from tests.common import REAL_RASTERS, blobs, needs_shared, random_raster, seeds, stem


def rings(frame):
    return shapely.get_rings(shapely.get_parts(frame.geometry.to_numpy()))


def vertices(frame):
    return shapely.get_num_coordinates(frame.geometry.to_numpy()).sum()


def assert_same_topology(simple, traced):
    """The same rows, parts and holes, and the same pairs of neighbours."""
    assert simple[["value", "pixels"]].equals(traced[["value", "pixels"]])
    holes = [
        shapely.get_num_interior_rings(shapely.get_parts(f.geometry.to_numpy()))
        for f in (simple, traced)
    ]
    assert np.array_equal(*holes)
    for predicate in ("intersects", "contains"):
        shells = [shapely.polygons(rings(frame)) for frame in (simple, traced)]
        pairs = [
            set(zip(*shapely.STRtree(each).query(each, predicate), strict=True)) for each in shells
        ]
        assert pairs[0] == pairs[1]


def furthest_move(simple, traced):
    return shapely.hausdorff_distance(rings(simple), rings(traced), densify=0.25).max(initial=0)


@pytest.mark.parametrize("seed", seeds(200))
def test_tolerance_bounds_the_distance(seed):
    rng = np.random.default_rng(seed)
    pixels, tolerance = random_raster(rng), rng.choice([0.5, 0.8, 1, 1.5, 2, 3, 10, 1000])
    options = {"nodata": seed % 3, "connectivity": rng.choice([4, 8])}
    if seed % 4 == 0:
        options |= {"units": "map", "transform": Affine(0.5, rng.choice([0, 1]), 0, 0, -2, 0)}
    simple, traced = checked(pixels, simplify=tolerance, **options), vectorize(pixels, **options)
    assert_same_topology(simple, traced)
    assert furthest_move(simple, traced) <= tolerance + 1e-9
    assert np.allclose(simple.area, traced.area, rtol=1e-9)


@pytest.mark.parametrize("seed", seeds(60))
def test_squaring_keeps_its_bound(seed):
    rng = np.random.default_rng(seed)
    pixels, tolerance = random_raster(rng, 70), rng.choice([0.6, 1, 3, 8])
    options = {"nodata": seed % 3, "transform": Affine.scale(1, -1), "crs": [None, 4326][seed % 2]}
    squared, traced = checked(pixels, square=tolerance, **options), vectorize(pixels, **options)
    assert_same_topology(squared, traced)
    assert furthest_move(squared, traced) <= tolerance + 1e-9


@pytest.mark.parametrize("seed", seeds(150))
def test_any_mix_of_options_keeps_the_promises(seed):
    rng = np.random.default_rng(seed)
    pixels = random_raster(rng, largest=40 if seed % 5 else 220)
    regions = {
        "nodata": rng.integers(4),
        "connectivity": rng.choice([4, 8]),
        "min_area": rng.choice([0, 0, 2, 12]),
        "fill_holes": [0, 0, 4, True][rng.integers(4)],
        "dissolve": rng.random() < 0.1,
    }
    boundaries = {
        "simplify": [0, 0.7, 1.5, 4, 50, "lossless"][rng.integers(6)],
        "min_turn": rng.choice([0, 0, 20, 100, 180]),
        "smooth": rng.choice([0, 0, 0.3, 1, 3, 8]),
    }
    if seed % 4 == 0:
        boundaries |= {"simplify": 0, "smooth": 0, "square": rng.choice([0.6, 1.5, 3, 20])}
    simple = checked(pixels, windows=(rng.integers(1, 9), 90), **regions, **boundaries)
    traced = vectorize(pixels, **regions)
    assert_same_topology(simple, traced)
    if not (
        boundaries["min_turn"] or "square" in boundaries or boundaries["simplify"] == "lossless"
    ):
        assert np.allclose(simple.area, traced.area, rtol=1e-9)


@pytest.mark.parametrize("seed", seeds(80))
def test_lossless_burns_back(seed):
    pixels = random_raster(np.random.default_rng(seed), largest=70)
    simple = checked(pixels, nodata=seed % 3, simplify="lossless")
    assert np.array_equal(
        burn(simple, pixels.shape), burn(vectorize(pixels, nodata=seed % 3), pixels.shape)
    )


def test_lossless_keeps_few_vertices_of_smooth_blobs():
    mask = blobs(np.random.default_rng(1), (800, 800), sigma=10) > 0
    assert vertices(vectorize(mask, simplify="lossless")) <= 0.4 * vertices(vectorize(mask))


@pytest.mark.parametrize(("sigma", "tolerance"), [*product([2, 8], [0.5, 1, 1.5]), (8, 3)])
def test_masks_keep_no_more_vertices_than_shapely(sigma, tolerance):
    mask = blobs(np.random.default_rng(2), (400, 400), sigma=sigma) > 0
    assert vertices(vectorize(mask, simplify=tolerance)) <= 1.1 * vertices(
        vectorize(mask).simplify(tolerance)
    )


@pytest.mark.parametrize(("sigma", "tolerance"), [(2, 3), (2, 10), (8, 10)])
def test_a_tolerance_as_wide_as_the_shapes_does_not_crush_them(sigma, tolerance):
    """Shapely saves more vertices here, by giving up area and running into the neighbours."""
    mask = blobs(np.random.default_rng(2), (400, 400), sigma=sigma) > 0
    traced, ours = vectorize(mask), vectorize(mask, simplify=tolerance)
    theirs = traced.simplify(tolerance)
    assert vertices(ours) < vertices(vectorize(mask, simplify=tolerance / 2))
    differences = [each.symmetric_difference(traced).area.sum() for each in (ours, theirs)]
    assert differences[0] < 0.8 * differences[1]


def test_a_thin_spur_survives():
    pixels = np.zeros((30, 70), "u1")
    pixels[5:25, 5:25] = pixels[15, 25:65] = 1
    (block,) = checked(pixels, nodata=0, simplify=5).geometry
    assert block.distance(shapely.Point(65, 15.5)) <= 5


def test_an_island_stays_in_its_bay_and_a_river_stays_open():
    pixels = np.ones((40, 60), "u1")
    pixels[:10] = pixels[10:15, 20:30] = 0
    pixels[12, 25] = 1
    pixels[10:25, 45] = pixels[24, 45:50] = pixels[24:, 49] = 2
    simple = checked(pixels, nodata=0, simplify=10)
    assert_same_topology(simple, vectorize(pixels, nodata=0))
    assert not simple.geometry[0].intersects(simple.query("pixels == 1").geometry.item())


def test_map_units_match_pixel_units_for_square_pixels():
    pixels, transform = blobs(np.random.default_rng(3), (80, 80), 3, 1.5), Affine.scale(30, -30)
    in_map = vectorize(pixels, transform=transform, units="map", simplify=45, min_area=9000)
    assert in_map.to_wkb().equals(
        vectorize(pixels, transform=transform, simplify=1.5, min_area=10).to_wkb()
    )


def test_min_turn_leaves_only_sharp_turns():
    disc = np.hypot(*np.ogrid[-110:110, -110:110]) < 100
    ring = np.array(checked(disc, disc, simplify=1, min_turn=25).geometry[0].exterior.coords)
    headings = np.arctan2(*np.diff(ring, axis=0).T)
    turns = np.abs((headings - np.roll(headings, 1) + np.pi) % (2 * np.pi) - np.pi)
    assert np.degrees(turns).min() >= 25
    assert 8 <= len(turns) < vertices(vectorize(disc, simplify=1)) - 1


@needs_shared
@pytest.mark.parametrize("path", REAL_RASTERS, ids=stem)
@pytest.mark.parametrize(
    "options", [{"simplify": "lossless"}, {"simplify": 3, "min_area": 4, "smooth": 1}]
)
def test_real_rasters(path, options):
    with rasterio.open(path) as dataset:
        rows, columns = (slice(max(0, side // 2 - 400), side // 2 + 400) for side in dataset.shape)
        pixels = dataset.read(1, masked=True)[rows, columns]
    frame = vectorize(pixels, **options)
    check_valid(frame)
    check_coverage(frame, pixels.shape, Affine.identity(), not np.ma.is_masked(pixels))
    if options["simplify"] == "lossless":
        assert np.array_equal(burn(frame, pixels.shape), burn(vectorize(pixels), pixels.shape))


@pytest.mark.parametrize(
    "name", ["simplify", "min_turn", "smooth", "square", "min_area", "fill_holes"]
)
@pytest.mark.parametrize("setting", [-1, float("nan"), "much", None])
def test_bad_settings_are_named(name, setting):
    with pytest.raises(ValueError, match=f"{name} must be"):
        vectorize([[1]], **{name: setting})
