"""Every function that takes a picture finds the drawing in each of the awkward ones."""

import json

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image
from rasterio import features

from rasterpoly import annotate, instances, outline, read_annotations, vectorize, write_outlines
from tests.awkward.pictures import (
    LABELS,
    PICTURES,
    SHAPE,
    STORED_AS,
    by_gdal,
    by_pillow,
    exif_of,
    painted,
)
from tests.masks.oracles import coco_pixels, load_coco

each_picture = pytest.mark.parametrize("picture", PICTURES, ids=lambda each: each.name)


def burnt(geometries):
    return [features.rasterize([each], LABELS.shape) > 0 for each in geometries]


def annotated(source, folder, **options):
    annotate(source, folder / "out.json", overwrite=True, **options)
    return load_coco(folder / "out.json")


@each_picture
def test_instances_and_annotate_find_the_labels(tmp_path, picture):
    masks = list(picture.masks.values())
    with picture.forms(tmp_path) as forms:
        for form in forms:
            frame = instances(form)
            assert frame["id"].tolist() == list(picture.masks), form
            assert np.array_equal(burnt(frame.geometry), masks), form
    assert np.array_equal(coco_pixels(annotated(tmp_path, tmp_path)), masks)
    names = {number: f"class {number}" for number in picture.ids}
    split = annotated(forms[0], tmp_path, split=True, categories=names).dataset["annotations"]
    assert {each["category_id"]: each["area"] for each in split} == {
        number: mask.sum() for number, mask in picture.masks.items()
    }


@each_picture
@pytest.mark.parametrize("threshold", [-1, 0, 1, 150])
def test_instances_and_annotate_cut_at_one_level(tmp_path, picture, threshold):
    with picture.forms(tmp_path) as forms:
        expected = coco_pixels(annotated(forms[0], tmp_path, threshold=threshold))
        for form in forms:
            assert np.array_equal(burnt(instances(form, threshold=threshold).geometry), expected)
    if threshold == 0 and min(picture.ids) > 0:
        assert np.array_equal(expected, [SHAPE])


@each_picture
def test_the_outlines_are_of_the_drawing(tmp_path, picture):
    options = {"background": picture.background, "tolerance": 0, "simplify": 0}
    with picture.forms(tmp_path) as forms:
        for form in forms:
            assert np.array_equal(burnt(outline(form, **options).geometry), [SHAPE]), form
    write_outlines(tmp_path, tmp_path / "out.json", **options)
    (image,) = json.loads((tmp_path / "out.json").read_text())
    assert (image["height"], image["width"]) == SHAPE.shape
    polygons = [shapely.Polygon(each["vertices"], each["holes"]) for each in image["polygons"]]
    assert np.array_equal(burnt(polygons), [SHAPE])


@each_picture
def test_vectorize_reads_the_stored_pixels_of_every_form(tmp_path, picture):
    with picture.forms(tmp_path) as (path, dataset, *images):
        options = {"band": "rgb"} if dataset.count >= 3 else {}
        expected = vectorize(path, **options)
        if picture.name == "turned_5.tif":  # Pillow turns a TIFF as it loads it
            images = []
        for form in (dataset, *images):
            assert vectorize(form, **options).to_wkb().equals(expected.to_wkb()), form
    if picture.name == "one_grey_twice.png":  # here a palette of greys always gives its greys
        assert set(expected["value"]) == {0, 128}
    elif not picture.name.startswith(("turned", "late")):
        regions = {each.tobytes() for each in burnt(expected.geometry)}
        assert {each.tobytes() for each in picture.masks.values()} <= regions


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", [1, *STORED_AS, 9])
def test_sizes_are_those_that_opencv_reads(tmp_path, suffix, orientation):
    path = tmp_path / f"a.{suffix}"
    Image.new("RGB", (10, 20)).save(path, exif=exif_of(orientation))
    (tmp_path / "a.txt").write_text("0 0.5 0.5 1 1")
    frame = read_annotations(tmp_path / "a.txt")
    read = cv2.imdecode(np.fromfile(path, "u1"), cv2.IMREAD_COLOR)
    assert (frame["height"][0], frame["width"][0]) == read.shape[:2]


def test_a_void_round_an_empty_mask_is_no_shape(tmp_path):
    by_pillow(SHAPE, [(0, 0, 0), (224, 224, 192)], transparency=1)(tmp_path / "a.png")
    assert instances(tmp_path / "a.png").empty


@pytest.mark.parametrize(
    "picture",
    [each for each in PICTURES if each.name in ("4_bit.png", "16_bit_rgb.png", "int8.tif")],
    ids=lambda each: each.name,
)
def test_labels_that_pillow_has_changed_are_refused(tmp_path, picture):
    picture.save(tmp_path / picture.name)
    with Image.open(tmp_path / picture.name) as image:
        for _ in ("before loading", "after"):
            with pytest.raises(ValueError, match="changes its labels; pass the file's path"):
                instances(image)
            image.load()


@pytest.mark.parametrize("function", [instances, outline, vectorize])
@pytest.mark.parametrize("suffix", ["png", "tif", "gif", "bmp"])
def test_a_closed_image_is_named(tmp_path, function, suffix):
    by_pillow(LABELS)(tmp_path / f"a.{suffix}")
    with Image.open(tmp_path / f"a.{suffix}") as image:
        pass
    with pytest.raises(ValueError, match="was closed before"):
        function(image)


def test_a_map_is_not_turned(tmp_path):
    by_pillow(LABELS, exif=exif_of(6))(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("1\n0\n0\n-1\n100.5\n-0.5\n")
    assert instances(tmp_path / "a.png").total_bounds.tolist() == [101, -3, 106, 0]


def _cut_short(path):
    by_pillow(np.random.default_rng(0).integers(0, 9, (99, 99), "u1"))(path)
    path.write_bytes(path.read_bytes()[:-999])


_TWO_FRAMES = by_pillow(LABELS, save_all=True, append_images=[Image.fromarray(SHAPE * 9)])


@pytest.mark.parametrize(
    ("name", "save", "message"),
    [
        ("a.jpg", by_pillow(LABELS), "is a JPEG"),
        ("a.gif", _TWO_FRAMES, "has several pages"),
        ("a.png", _TWO_FRAMES, "has several pages"),
        ("a.tif", _TWO_FRAMES, "has several pages"),
        ("a.tif", by_gdal(painted(np.eye(3), dtype="i2")), "has 3 bands, and a label image"),
        ("a.tif", by_gdal(LABELS / 2), "holds 0.5, which is no label"),
        ("a.png", _cut_short, "cannot read"),
        ("a.tif", _cut_short, "cannot read"),
        ("a.png", lambda path: path.write_text("no picture"), "cannot open"),
    ],
)
def test_instances_and_annotate_refuse_alike(tmp_path, name, save, message):
    save(tmp_path / name)
    with pytest.raises((ValueError, OSError), match=message):
        instances(tmp_path / name)
    with pytest.raises((ValueError, OSError), match=message):
        annotate(tmp_path / name, tmp_path / "out.json")


@pytest.mark.parametrize("suffix", ["png", "gif"])
def test_no_frame_is_outlined_unasked(tmp_path, suffix):
    _TWO_FRAMES(tmp_path / f"a.{suffix}")
    with pytest.raises(ValueError, match="has several frames"):
        outline(tmp_path / f"a.{suffix}", background="black")
    with Image.open(tmp_path / f"a.{suffix}") as image:
        image.seek(1)
        assert outline(image, background="black", tolerance=0)["pixels"].sum() == SHAPE.sum()


@pytest.mark.parametrize("suffix", ["png", "gif"])
def test_a_threshold_cuts_a_palettes_colours_as_it_does_rgb(suffix, tmp_path):
    picture = Image.frombytes("P", (3, 2), bytes([2, 2, 0, 1, 1, 0]))
    picture.putpalette([255, 0, 0, 0, 0, 0, 0, 0, 90])
    picture.save(tmp_path / f"a.{suffix}")
    for threshold, pixels in ((0, 4), (127, 2)):
        for source in (tmp_path / f"a.{suffix}", picture.convert("RGB")):
            assert instances(source, threshold=threshold)["pixels"].tolist() == [pixels]
