import numpy as np
import pandas as pd
import pytest
import rasterio
from rasterio import features
from scipy import ndimage

from rasterpoly import iter_vectorize, vectorize
from rasterpoly.pipeline.clean.graph import lot_at
from rasterpoly.pipeline.clean.specks import Specks
from rasterpoly.pipeline.trace import Pixels, trace
from tests.checker import IDENTITY, assert_same_rows, burn, check_exact, checked
from tests.common import SHARED, blobs, drawn, needs_shared, random_raster, seeds


def cleaned(pixels, **options):
    """The cleaned pixels, with 0 for nodata, after checking that the frame is their exact trace."""
    frame = checked(pixels, nodata=0, windows=(1, 2, 5, 11), **options)
    rows = burn(frame, pixels.shape)
    result = np.append(frame["value"], 0)[rows].astype(pixels.dtype)
    check_exact(frame, result, rows >= 0, IDENTITY)
    return result, frame


def regions_of(pixels, structure):
    """Each pixel's region, numbered in scan order, or −1 for nodata; and the regions' values."""
    labels = np.zeros(pixels.shape, int)
    for value in np.unique(pixels[pixels > 0]):
        own = ndimage.label(pixels == value, structure)[0]
        labels[own > 0] = own[own > 0] + labels.max()
    _, firsts, region = np.unique(labels[pixels > 0], return_index=True, return_inverse=True)
    rows = np.full(pixels.shape, -1)
    rows[pixels > 0] = firsts.argsort().argsort()[region]
    return rows, pixels[pixels > 0][np.sort(firsts)]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("1 1 3 3 3 / 1 2 3 3 3 / 1 1 3 3 3", "1 1 3 3 3 / 1 1 3 3 3 / 1 1 3 3 3"),
        ("0 1 1 0 / 0 2 3 3 / 0 1 1 3", "0 1 1 0 / 0 1 3 3 / 0 1 1 3"),  # borders add up by class
        ("0 0 0 0 0 2 3 3 3", "0 0 0 0 0 3 3 3 3"),  # nodata is no neighbour
        ("1 1 1 0 2 0", "1 1 1 0 0 0"),  # no neighbour: dropped
        ("0 1 2 2 0", "0 2 2 2 0"),  # specks that are large enough together
        ("0 1 2 0", "0 0 0 0"),
        ("1 1 1 2 2 3", "1 1 1 2 2 2"),  # the smallest goes first
    ],
)
def test_min_area(before, after):
    assert np.array_equal(cleaned(drawn(before), min_area=3)[0], drawn(after))


@pytest.mark.parametrize(
    ("before", "limit", "after"),
    [
        ("1 1 1 1 / 1 0 0 1 / 1 1 1 1", 3, "1 1 1 1 / 1 1 1 1 / 1 1 1 1"),
        ("1 1 1 1 / 1 0 0 1 / 1 1 1 1", 2, None),  # not smaller
        ("1 1 2 / 1 0 2 / 1 1 2", True, None),  # two regions
        ("1 0 1 / 1 1 1", True, None),  # open to the edge
        ("1 1 0 / 1 0 1 / 1 1 1", True, "1 1 0 / 1 1 1 / 1 1 1"),
        ("1 1 1 / 1 2 1 / 1 1 1", True, None),  # a class is not a hole
        (
            "1 1 1 1 1 / 1 0 0 0 1 / 1 0 2 0 1 / 1 0 0 0 1 / 1 1 1 1 1",
            True,
            "1 1 1 1 1 / 1 1 1 1 1 / 1 1 2 1 1 / 1 1 1 1 1 / 1 1 1 1 1",
        ),
    ],
)
def test_fill_holes(before, limit, after):
    assert np.array_equal(cleaned(drawn(before), fill_holes=limit)[0], drawn(after or before))


def merged_slowly(pixels, least, structure, protect=(), is_ordered=False):
    """The rule on pixels, one region at a time, with the regions found afresh after each."""
    result, lot = pixels.astype(int), getattr(lot_at, "py_func", lot_at)
    cross = ndimage.generate_binary_structure(2, 1).astype(int)
    while True:
        rows, values = regions_of(result, structure)
        _, firsts, sizes = np.unique(np.append(rows, -1), return_index=True, return_counts=True)
        turns = [
            (size, lot(*map(int, divmod(first, pixels.shape[1])[::-1])), row)
            for row, (size, first) in enumerate(zip(sizes[1:], firsts[1:], strict=True))
            if size < least and values[row] not in protect
        ]
        if not turns:
            return result
        _, drawn_lot, row = min(turns)
        region = rows == row
        beside = ndimage.binary_dilation(region, structure) & ~region & (result > 0)
        edges = ndimage.convolve(region.astype(int), cross, mode="constant")
        middle = (int(pixels[region].min()) + int(pixels[region].max())) / 2
        merits = [
            (
                -abs(value - middle) * is_ordered,
                edges[result == value].sum(),
                -value if is_ordered or drawn_lot % 2 else value,
                value,
            )
            for value in np.unique(result[beside])
        ]
        result[region] = max(merits)[-1] if merits else 0


@pytest.mark.parametrize("seed", seeds(150))
def test_the_smallest_go_first_to_the_longest_border(seed):
    rng = np.random.default_rng(seed)
    pixels, least = random_raster(rng, 28), rng.choice([2, 3, 6, 20, 200])
    connectivity, protect = rng.choice([4, 8]), [[], [], [1], [2, 3]][rng.integers(4)]
    options = {"min_area": least, "connectivity": connectivity, "protect": protect or None}
    result, frame = cleaned(pixels, **options)
    assert ((frame["pixels"] >= least) | frame["value"].isin(protect)).all()
    structure = ndimage.generate_binary_structure(2, connectivity // 4)
    assert np.array_equal(result, merged_slowly(pixels, least, structure, protect))


@pytest.mark.parametrize("seed", seeds(40))
def test_bins_go_to_the_nearest_class(seed):
    rng = np.random.default_rng(seed)
    pixels = blobs(rng, rng.integers(1, 22, 2), rng.integers(3, 40), rng.uniform(0.5, 3))
    least, connectivity = rng.choice([2, 5, 30]), rng.choice([4, 8])
    bins = np.arange(40) + 0.5  # each value is its own class
    result, _ = cleaned(pixels, bins=bins, min_area=least, connectivity=connectivity)
    structure = ndimage.generate_binary_structure(2, connectivity // 4)
    assert np.array_equal(result, merged_slowly(pixels, least, structure, is_ordered=True))


def test_merges_do_not_cascade_down_a_ramp():
    ramp = np.arange(1, 100)[None]
    result, frame = cleaned(ramp, bins=np.arange(99) + 0.5, min_area=2)
    assert len(frame) == 49
    assert abs(result - ramp).max() == 1


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("1 1 1 2 1 1 1", "1 1 1 2 1 1 1"),
        ("0 2 0 3 0", "0 2 0 0 0"),  # it stays, though it is isolated
        ("0 2 3 0", "0 2 2 0"),  # it may gain
    ],
)
def test_nothing_is_taken_from_a_protected_class(before, after):
    assert np.array_equal(cleaned(drawn(before), min_area=3, protect=[2])[0], drawn(after))


@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_only_the_order_of_the_values_matters(dtype):
    pixels = np.random.default_rng(0).integers(1, 6, (20, 20))
    scaled = cleaned((pixels * 2**20).astype(dtype), min_area=6)[0]
    assert np.array_equal(scaled, cleaned(pixels, min_area=6)[0] * 2**20)


@pytest.mark.parametrize("least", [5, 300, 20_000])
@pytest.mark.parametrize("classes", [2, 5, 250])
def test_on_noise_a_survey_follows_the_seams_and_gives_the_whole_result(classes, least):
    pixels = np.random.default_rng(least).integers(0, classes, (1024, 256), "u1")
    step = Specks(least, diagonal=classes == 5)
    sheet = trace(Pixels(pixels), 0, step.diagonal)
    assert len(step.survey(sheet, is_kept=False).groups) < 20 * 256
    options = {"min_area": least, "connectivity": 8 if step.diagonal else 4}
    assert_same_rows(
        pd.concat(iter_vectorize(pixels, window=100, **options)), vectorize(pixels, **options)
    )


@needs_shared
@pytest.mark.parametrize("name", ["nlcd2011_zion", "cdl_2021_1000"])
def test_fewer_pixels_change_than_with_gdals_sieve(name):
    with rasterio.open(SHARED / "landcover" / f"{name}.tif") as dataset:
        pixels = dataset.read(1)
    frame = vectorize(pixels, min_area=100)
    wrong = frame["value"].to_numpy()[burn(frame, pixels.shape)] != pixels
    assert wrong.sum() < 0.85 * (features.sieve(pixels, 100) != pixels).sum()


@pytest.mark.parametrize("seed", seeds(120))
def test_enclosed_patches_are_filled(seed):
    rng = np.random.default_rng(seed)
    pixels, limit, connectivity = random_raster(rng), [2, 5, True][seed % 3], rng.choice([4, 8])
    rows, values = regions_of(pixels, ndimage.generate_binary_structure(2, connectivity // 4))
    rows, patches = np.pad(rows, 1, constant_values=-1), ndimage.label(pixels == 0)[0]
    expected = pixels.copy()
    for number in range(1, patches.max() + 1):
        patch = patches == number
        # With its islands: what it cuts off from the outside, even by touching itself at a corner.
        solid = ndimage.binary_fill_holes(np.pad(patch, 1))
        beside = np.unique(rows[ndimage.binary_dilation(solid) & ~solid])
        if len(beside) == 1 and beside[0] >= 0 and (limit is True or patch.sum() < limit):
            expected[patch] = values[beside[0]]
    assert np.array_equal(cleaned(pixels, fill_holes=limit, connectivity=connectivity)[0], expected)
