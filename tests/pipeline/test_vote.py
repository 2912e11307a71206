"""`min_width` and `map_scale`."""

import dask.array
import geopandas
import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.features import sieve
from scipy import ndimage

from rasterpoly import vectorize, vectorize_dask
from rasterpoly.cli import run
from tests import map_measures as measures
from tests.checker import assert_same_rows, burn, checked
from tests.common import SHARED, UTM, blobs, needs_shared, random_raster, save_raster, seeds

LEFT_OUT = -1


def voted(pixels, transform=None, **options):
    """The pixels of the result."""
    frame = vectorize(pixels, transform=transform, **options)
    rows = burn(frame, pixels.shape, transform or Affine.identity())
    return np.append(frame["value"].to_numpy("i8"), LEFT_OUT)[rows]


def with_tail(width, scale=1):
    """A square, a tail to its right and a slit in its left."""
    pixels = np.ones((90 * scale, 180 * scale), "u1")
    pixels[15 * scale : 75 * scale, 15 * scale : 105 * scale] = 2
    pixels[45 * scale :][:width, 105 * scale : 165 * scale] = 2
    pixels[45 * scale :][:width, : 75 * scale] = 1
    return pixels


@pytest.mark.parametrize("min_width", [2, 3, 4, 6, 9, 14, 40])
@pytest.mark.parametrize("turns", [0, 1])
def test_what_is_narrower_goes_and_what_is_wider_stays(min_width, turns):
    scale = 1 + min_width // 10
    for width, stays in ((round(0.6 * min_width), False), (round(1.4 * min_width), True)):
        pixels = np.rot90(with_tail(width, scale), turns)
        after = np.rot90(voted(pixels, min_width=min_width), -turns)
        middle = after[45 * scale + width // 2]
        assert (middle[135 * scale], middle[45 * scale]) == ((2, 1) if stays else (1, 2))


@pytest.mark.parametrize("thickness", [1, 2, 3, 5])
def test_a_class_that_is_one_line_stays_down_to_a_third_of_the_width(thickness):
    pixels = np.ones((100, 100), "u1")
    pixels[50 : 50 + thickness] = 7
    for min_width in range(2, 24):
        kept = (voted(pixels, min_width=min_width) == 7).sum() / 100
        if min_width <= 2 * thickness:
            assert kept == thickness
        elif min_width > 3 * thickness + 1:
            assert kept == 0


def test_with_subpixel_the_new_borders_are_curves():
    cone = -np.hypot(*np.ogrid[-40:40, -40:40]) + np.random.default_rng(0).normal(0, 2, (80, 80))
    options = {"threshold": -25, "subpixel": True, "min_width": 8}
    assert vectorize(cone, **options).length.sum() == pytest.approx(50 * np.pi, rel=0.03)
    assert vectorize(cone, **options, smooth=0).length.sum() > 55 * np.pi


def test_each_band_of_a_stack_protects_in_its_own_dtype(tmp_path):
    land = np.ones((40, 40))
    land[20] = 7
    paths = [save_raster(tmp_path / f"{dtype}.tif", land.astype(dtype)) for dtype in ("f4", "u1")]
    frame = vectorize(paths, band="all", min_width=6, min_area=50, protect=[7])
    assert frame["value"].tolist() == [1, 7, 1] * 2


def test_a_neck_is_parted():
    pixels = np.zeros((40, 80), bool)
    pixels[10:30, 10:35] = pixels[10:30, 45:70] = pixels[19:21, 35:45] = True
    assert len(vectorize(pixels)) == 1
    assert len(vectorize(pixels, min_width=4)) == 2


@pytest.mark.parametrize("min_width", [2, 4, 7, 20])
def test_between_equal_classes_it_is_a_plain_blur(min_width):
    """Shares are judged over several maps, since the weights come from a sample."""
    sigma, moved = np.array([0, 1, 1]) * (min_width - 0.7) / 1.35, []
    for seed in range(6):
        pixels = blobs(np.random.default_rng(seed), (300, 320), 3, 0.8 * min_width)
        masks = np.stack([pixels == each for each in range(3)]).astype(float)
        plain = ndimage.gaussian_filter(masks, sigma, mode="constant").argmax(axis=0)
        after = voted(pixels, min_width=min_width)
        assert measures.wrong(plain, after) < 0.1
        moved.append([measures.moved(pixels, each) for each in (after, plain)])
    ours, plainly = np.mean(moved, axis=0)
    assert ours < 0.3 * plainly


@pytest.mark.parametrize("min_width", [2, 4, 5, 11])
def test_a_straight_border_stays_where_it_is(min_width):
    for at in range(40, 52):
        pixels = np.tile(np.arange(100) >= at, (60, 1)).astype("u1")
        assert (voted(pixels, min_width=min_width) == pixels).all()


def test_a_rare_class_keeps_its_share():
    rng = np.random.default_rng(1)
    field = ndimage.gaussian_filter(rng.normal(size=(400, 400)), 2.5)
    pixels = (field > np.quantile(field, 0.85)).astype("u1")
    plain = ndimage.gaussian_filter(pixels.astype(float), 3) > 0.5
    assert plain.mean() < 0.1
    assert voted(pixels, min_width=4).mean() == pytest.approx(0.15, abs=0.005)


@pytest.mark.parametrize("seed", seeds(30))
def test_every_window_and_type_gives_the_same_map(seed):
    rng = np.random.default_rng(seed)
    pixels = random_raster(rng, 70)
    options = {
        "min_width": rng.choice([1.5, 2, 4, 7, 30, 1e9]),
        "nodata": rng.choice([None, 0, 1]),
        "protect": [None, [1], [2, None]][rng.integers(3)],
        "mask": blobs(rng, pixels.shape) > 0 if rng.random() < 0.4 else None,
    }
    more = {"min_area": rng.choice([0, 8]), "simplify": rng.choice([0, 1])}
    counted = (pixels != options["nodata"]) & (True if options["mask"] is None else options["mask"])
    expected = checked(pixels, counted, windows=(1, 5, 16), **options, **more)
    for dtype in ("u2", "i8", "f4"):
        frame = vectorize(pixels.astype(dtype), **options, **more)
        assert_same_rows(frame.astype({"value": "u1"}), expected)


def test_keys_may_be_small_in_one_window_and_large_in_the_next():
    pixels = blobs(np.random.default_rng(7), (120, 40), 4, 2).astype("i4")
    pixels[100:] *= -9999
    checked(pixels, windows=(8,), min_width=3, nodata=-9999)


def test_left_out_pixels_are_one_class_however_they_are_marked():
    pixels = blobs(np.random.default_rng(2), (80, 80), 3, 1.5)
    expected = voted(pixels, min_width=4)
    expected[expected == 0] = LEFT_OUT
    for source, options in (
        (pixels, {"nodata": 0}),
        (pixels, {"values": [1, 2]}),
        (np.where(pixels == 0, np.nan, pixels), {}),
        (np.ma.masked_equal(pixels, 0), {}),
    ):
        assert (voted(source, min_width=4, **options) == expected).all()


def test_what_a_mask_hides_neither_votes_nor_is_filled():
    pixels = blobs(np.random.default_rng(3), (60, 60), 3, 2)
    mask = np.ones(pixels.shape, bool)
    mask[:, 20] = mask[30:] = False
    mask[45] = True
    after = voted(pixels, mask=mask, min_width=5)
    assert ((after != LEFT_OUT) == mask).all()
    assert (after == voted(np.where(mask, pixels, 9), mask=mask, min_width=5)).all()
    outline = shapely.Polygon([(3, 3), (57, 4), (4, 6), (40, 57), (2, 50)])
    inside = shapely.contains_xy(outline, *(np.indices(pixels.shape)[::-1] + 0.5))
    assert ((voted(pixels, mask=outline, min_width=5) != LEFT_OUT) == inside).all()


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({"protect": [7]}, 7),
        ({"protect": 7, "min_area": 500}, 7),
        ({"protect": [None], "nodata": 7}, LEFT_OUT),
        ({"protect": [7], "nodata": 7}, LEFT_OUT),
    ],
)
def test_a_protected_river_stays(options, value):
    pixels = blobs(np.random.default_rng(4), (90, 90), 3, 3)
    pixels[40, 5:80] = pixels[70, 70] = 7
    assert (voted(pixels, min_width=4, **options | {"protect": None})[40] == value).mean() < 0.5
    assert ((voted(pixels, min_width=4, **options) == value) == (pixels == 7)).all()


def test_more_classes_than_sixteen_bits_hold():
    pixels = np.arange(600 * 600).reshape(600, 600) + 10
    pixels[100:200, 100:200] = 3
    after = voted(pixels, min_width=4)
    assert (after[101:199, 101:199] == 3).all()
    assert (ndimage.minimum_filter(pixels, 25) <= after).all()  # each is from near by
    assert (after <= ndimage.maximum_filter(pixels, 25)).all()


def test_a_width_in_map_units_allows_for_long_pixels():
    pixels, transform = np.ones((100, 100), "u1"), Affine.scale(1, -5)
    pixels[20:23, :] = pixels[50:, 60:63] = 2  # 15 units wide, and 3
    pixels = np.hstack([pixels, 3 - pixels])  # so that neither class needs a weight
    after = voted(pixels, transform, min_width=8, units="map")
    assert (after[21, 30], after[80, 61]) == (2, 1)


def test_a_width_in_metres_follows_the_latitude():
    pixels, transform = np.ones((800, 100), "u1"), Affine(0.1, 0, 0, 0, -0.1, 80)
    pixels[:, 20:26] = pixels[:, 50:] = 2
    pixels[:, 75:81] = 1  # so that neither class needs a weight
    after = voted(pixels, transform, crs=4326, min_width=40_000, units="metre")
    for row in range(0, 800, 20):
        latitude = 80 - row / 10
        metres = pyproj.Geod(ellps="WGS84").inv(0, latitude, 0.6, latitude)[2]
        if not 28_000 < metres < 52_000:
            assert (after[row, 23] == 2) == (metres > 40_000)


@pytest.mark.parametrize("window", [3, 16, 500])
@pytest.mark.parametrize("more", [{"min_area": 20}, {"subpixel": True, "simplify": 1}])
def test_on_dask(window, more):
    rng = np.random.default_rng(0)
    surface, mask = ndimage.gaussian_filter(rng.normal(size=(60, 45)), 2), blobs(rng, (60, 45)) > 0
    surface = np.ma.masked_greater(surface, 0.2)
    options = {"bins": [-0.05, 0.05], "min_width": 3, **more}
    chunked, hiding = (
        dask.array.from_array(surface, 13, asarray=False),
        dask.array.from_array(mask, 20),
    )
    lazy = vectorize_dask(chunked, mask=hiding, window=window, **options)
    assert_same_rows(lazy.compute(scheduler="sync"), vectorize(surface, mask=mask, **options))


def test_the_source_is_not_changed_and_a_pixel_is_no_width():
    pixels = blobs(np.random.default_rng(5), (50, 50), 4, 1)
    before = pixels.copy()
    vectorize(pixels, min_width=5, protect=[1])
    assert (pixels == before).all()
    assert_same_rows(vectorize(pixels, min_width=1), vectorize(pixels))
    assert len(vectorize(pixels[:0], min_width=5)) == 0


COVER = blobs(np.random.default_rng(6), (150, 150), 4, 2)
PLACED = {"transform": UTM, "crs": 32612}
AT_250_000 = {
    "min_width": 125,
    "min_area": 125_000,
    "simplify": 12.5,
    "smooth": 2,
    "units": "metre",
}


@pytest.mark.parametrize(
    ("given", "in_metres"),
    [
        ({}, {}),
        ({"min_width": 0, "smooth": 0}, {"min_width": 0, "smooth": 0}),
        ({"min_area": 30.5}, {"min_area": 30.5 * 900}),
        ({"min_area": 50_000, "units": "map"}, {"min_area": 50_000}),
        ({"simplify": "lossless"}, {"simplify": "lossless"}),
        ({"square": 60, "units": "m"}, {"square": 60, "simplify": 0, "smooth": 0}),
    ],
)
def test_a_scale_sets_what_is_not_given(given, in_metres):
    frame = vectorize(COVER, map_scale=250_000, **PLACED, **given)
    expected = vectorize(COVER, **PLACED, **AT_250_000 | in_metres)
    assert frame["pixels"].equals(expected["pixels"])
    assert frame.geom_equals_exact(expected.geometry, 1e-6).all()


@pytest.mark.parametrize("scale", ["250000", "1:250000", "1:250,000", "250_000"])
def test_the_flag_takes_a_scale_as_it_is_written(tmp_path, scale):
    source, out = save_raster(tmp_path / "in.tif", COVER), tmp_path / "out.parquet"
    assert run(["vectorize", str(source), str(out), "--map-scale", scale, "--protect", "1"]) == 0
    expected = vectorize(source, map_scale=250_000, protect=[1])
    assert_same_rows(geopandas.read_parquet(out), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"map_scale": 1 / 50_000, **PLACED}, "50_000 for 1:50,000"),
        ({"map_scale": "1:50000", **PLACED}, "50_000 for 1:50,000"),
        ({"map_scale": 50_000}, "no CRS"),
        ({"min_width": -1}, "min_width must be a number"),
        ({"protect": ["water"], "min_area": 3}, "protect must be a list of numbers"),
        (
            {"min_width": 30, "units": "map", "crs": 4326, "transform": Affine.scale(0.001)},
            "min_width=30 means 30 degrees",
        ),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        vectorize(COVER, **options)


@needs_shared
@pytest.mark.parametrize("name", ["nlcd2011_zion", "cdl_2021_1000"])
def test_real_land_cover_beside_the_sieve(name):
    with rasterio.open(SHARED / "landcover" / f"{name}.tif") as dataset:
        pixels = dataset.read(1)
    frame, sieved = vectorize(pixels, min_width=4, min_area=100, simplify=1), sieve(pixels, 100)
    after, geometries = measures.burnt(frame, pixels), frame.geometry.to_numpy()
    assert measures.moved(pixels, after) < 0.6 * measures.moved(pixels, sieved)
    assert measures.wrong(pixels, after) < 1.35 * measures.wrong(pixels, sieved)
    assert measures.spikes(geometries) < 0.02
    assert measures.thin(geometries, 4) < 0.06
