"""`instances`, against GDAL's rasterizer, SciPy's pieces and `vectorize`."""

import numpy as np
import pytest
import shapely
from pycocotools import mask as coco_masks
from rasterio import features
from scipy import ndimage

from rasterpoly import instances, vectorize
from tests.checker import check_valid
from tests.common import UTM, drawn, save_raster, seeds
from tests.masks.oracles import compressed, listed, random_labels, random_masks


def burnt(geometry, shape):
    return np.zeros(shape, bool) if geometry is None else features.rasterize([geometry], shape) > 0


def assert_valid(frame):
    check_valid(frame[frame.geometry.notna()].rename(columns={"id": "value"}))


def texts(frame):
    return frame.geometry.to_wkb().tolist()


@pytest.mark.parametrize("seed", seeds(4))
def test_every_form_of_a_stack_gives_its_pixels(seed):
    masks = random_masks(np.random.default_rng(seed), 70)
    frame = instances(masks)
    assert_valid(frame)
    assert frame["id"].tolist() == list(range(70)) and frame.geometry[1] is None
    assert frame["pixels"].tolist() == masks.sum(axis=(1, 2)).tolist()
    assert np.array_equal([burnt(each, masks[0].shape) for each in frame.geometry], masks)
    forms = [list(masks), masks[:, None], masks * np.uint8(255), masks.astype("f4"), masks * -7]
    forms += [np.asfortranarray(masks), list(map(np.asfortranarray, masks)), masks.tolist()]
    forms += [list(map(compressed, masks)), list(map(listed, masks))]
    forms += [
        [{"segmentation": [compressed, np.array][at % 2](each)} for at, each in enumerate(masks)]
    ]
    for form in forms:
        assert texts(instances(form, threads=1 + seed % 2)) == texts(frame)
    assert texts(instances(masks * 0.5 + 0.2, threshold=0.5)) == texts(frame)


@pytest.mark.parametrize(
    "options",
    [{"simplify": 1.5}, {"simplify": "lossless"}, {"smooth": 2}, {"square": 2}, {"fill_holes": 9}],
    ids=str,
)
def test_a_mask_is_shaped_as_in_its_own_image(options):
    masks = random_masks(np.random.default_rng(1), 12, (70, 60))
    frame = instances(masks, **options)
    assert_valid(frame)
    assert texts(instances(list(map(compressed, masks)), **options)) == texts(frame)
    for mask, geometry in zip(masks, frame.geometry, strict=True):
        for alone in vectorize(mask, dissolve=True, connectivity=8, **options).geometry:
            assert shapely.box(0, 0, 60, 70).covers(geometry)
            assert geometry.area == pytest.approx(alone.area, rel=2e-3)
            assert (geometry ^ alone).area < 0.02 * alone.length


def test_subpixel_and_a_transform():
    ys, xs = np.ogrid[:40, :50]
    cones = np.stack([-np.hypot(ys - 20, xs - x) for x in (3, 25, 99)]).astype("f4")
    options = {"threshold": -9, "subpixel": True, "transform": UTM, "crs": 32612}
    frame = instances(cones, **options)
    assert_valid(frame)
    assert frame.crs == 32612 and frame.geometry[2] is None
    for cone, geometry in zip(cones[:2], frame.geometry, strict=False):
        assert geometry.equals_exact(vectorize(cone, **options).geometry[0], 1e-6)
        assert geometry.equals_exact(instances(cone, **options).geometry[0], 1e-6)


@pytest.mark.parametrize("shape", [(60, 70), (900, 800)])
def test_labels_share_their_borders_and_small_pieces_are_dropped(shape):
    labels = random_labels(np.random.default_rng(2), shape)
    frame = instances(labels, threads=2)
    assert frame["id"].tolist() == np.unique(labels)[1:].tolist()
    assert np.array_equal(
        features.rasterize(zip(frame.geometry, frame["id"], strict=True), shape), labels
    )
    smooth = instances(labels[:60, :70], smooth=2)
    assert_valid(smooth)
    assert shapely.coverage_is_valid(smooth.geometry.to_numpy())

    expected = labels.copy()
    for label, window in enumerate(ndimage.find_objects(labels), 1):
        if window:
            pieces = ndimage.label(labels[window] == label, np.ones((3, 3)))[0]
            expected[window][(pieces > 0) & (np.bincount(pieces.ravel())[pieces] < 30)] = 0
    kept = instances(labels, min_area=30, threads=2)
    assert np.array_equal(
        features.rasterize(zip(kept.geometry, kept["id"], strict=True), shape), expected
    )


def test_cleaning_a_stack():
    ring = drawn("1 1 1 0 1 / 1 0 1 0 0 / 1 1 0 0 0")
    frame = instances([ring, ring * 0, np.eye(3)], min_area=4, fill_holes=True)
    assert frame["pixels"].tolist() == [8, 0, 0]
    assert frame.geometry.isna().tolist() == [False, True, True]


def test_a_label_file_keeps_its_place_and_its_nodata(tmp_path):
    frame = instances(save_raster(tmp_path / "a.tif", drawn("7 0 -9 -2 7", "i2"), nodata=-9))
    assert frame[["id", "pixels"]].to_numpy().tolist() == [[-2, 1], [7, 2]]
    assert frame.crs == 32612 and frame.area.tolist() == [900, 1800]
    assert instances([]).empty and instances(np.zeros((3, 3), int)).empty


def test_run_lengths_are_never_decoded():
    side = 65_535
    frame = instances([{"size": [side, side], "counts": [0, 1, side**2 - 4, 0, 0, 3]}] * 500)
    assert frame["pixels"].eq(4).all()
    assert frame.total_bounds.tolist() == [0, 0, side, side]


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (
            {"size": [2, 2], "counts": [1, 2]},
            "mask 1 has runs of 3 pixels in all, but its size is 2 × 2",
        ),
        ({"size": [2, 2], "counts": [5, -1]}, "mask 1 has counts that are no run lengths"),
        ({"size": [2, 2], "counts": [1.5, 2.5]}, "no run lengths"),
        ({"size": [2, 2], "counts": [[1], [2, 1]]}, "no run lengths"),
        ({"size": [2, 2], "counts": None}, "no run lengths"),
        ({"size": [2, 2], "counts": "13o"}, "no run lengths"),
        ({"size": [2, 2], "counts": "1 3"}, "no run lengths"),
        ({"size": [2, 2], "counts": "o" * 99 + "0"}, "no run lengths"),
        ({"size": [2, 2], "counts": "é"}, "no run lengths"),
        ({"size": [2, 0], "counts": ""}, "mask 1 needs a width and a height"),
        ({"size": [10**5, 10**5], "counts": "0"}, "mask 1 is 100,000 × 100,000 pixels; the limit"),
        ({"counts": "4"}, 'mask 1 must have "counts", and a "size"'),
        (np.array([[0, 0.3, 0.9]]), "mask 1 has several values besides 0; pass threshold"),
        (np.array([[0, 1, 3]], "u1"), "mask 1 has several values"),
        (np.zeros(3), "mask 1 must be a 2-D array"),
    ],
)
def test_a_bad_mask_is_named(mask, message):
    with pytest.raises(ValueError, match=message):
        instances([np.eye(2), mask])


def test_a_stack_is_placed_with_the_same_checks():
    with pytest.raises(ValueError, match="cannot be longitudes and latitudes"):
        instances([np.eye(2)], transform=UTM, crs=4326)
    with pytest.raises(TypeError, match=r"must be an affine\.Affine"):
        instances([np.eye(2)], transform=UTM.to_gdal())


def test_progress_and_a_misspelt_option(capsys):
    for masks in ([np.eye(2)], np.ones((3000, 3000), "u1")):
        instances(masks, progress=True, threads=2)
        assert "%|" in capsys.readouterr().err
    with pytest.raises(TypeError, match="no option 'treshold'; the nearest is 'threshold'"):
        instances(np.eye(2), treshold=1)


@pytest.mark.parametrize("shape", [(480, 640, 2), (48, 64, 30), (100, 120, 20), (4, 6, 2)])
def test_masks_that_pycocotools_puts_last(shape):
    decoded = coco_masks.decode([compressed(np.eye(*shape[:2]))] * shape[2])
    for masks in (decoded, decoded.copy()) if shape[0] >= 100 else (decoded,):
        with pytest.raises(ValueError, match=r"\(H, W, N\) of pycocotools"):
            instances(masks)
    assert instances(np.moveaxis(decoded, -1, 0))["pixels"].tolist() == [shape[0]] * shape[2]
    assert len(instances(list(decoded))) == shape[0]


def test_what_is_no_stack():
    for masks, message in (
        (np.zeros((40, 40, 3)), "as a picture does"),
        (np.zeros((2, 2, 5, 5)), r"got shape \(2, 2, 5, 5\)"),
        (np.full((3, 3), 0.5), "no label; pass threshold"),
    ):
        with pytest.raises(ValueError, match=message):
            instances(masks)
