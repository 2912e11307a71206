"""COCO files, with pycocotools as the oracle."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
from pycocotools.cocoeval import COCOeval

from rasterpoly import annotate, instances, read_annotations, write_annotations
from tests.common import SHARED, needs_shared, seeds
from tests.masks.oracles import coco_pixels, compressed, iou, listed, load_coco, random_masks
from tests.masks.test_instances import burnt

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
SQUARE = [[1, 1, 4, 1, 4, 4, 1, 4]]


def frame_of(masks, **columns):
    height, width = masks[0].shape
    return instances(masks).assign(
        **{"image": "a.jpg", "width": width, "height": height, "category": "cat"} | columns
    )


def saved(tmp_path, *annotations, **members):
    content = {
        "images": [{"id": 5, "file_name": "a.jpg", "width": 12, "height": 10}],
        "categories": [{"id": 3, "name": "cat"}],
        "annotations": [
            {"id": 70 + at, "image_id": 5, "category_id": 3} | each
            for at, each in enumerate(annotations)
        ],
    }
    (tmp_path / "in.json").write_text(json.dumps(content | members))
    return tmp_path / "in.json"


def average_precision(truth, found):
    scoring = COCOeval(truth, found, "segm")
    for step in (scoring.evaluate, scoring.accumulate, scoring.summarize):
        step()
    return scoring.stats[0]


@pytest.mark.parametrize("form", ["coco", "coco-rle"])
@pytest.mark.parametrize("seed", seeds(4))
def test_the_same_pixels_come_back(tmp_path, form, seed):
    masks = random_masks(np.random.default_rng(seed), 30)
    frame, present = frame_of(masks, iscrowd=np.arange(30) == 4), masks[masks.any(axis=(1, 2))]
    counts = write_annotations(frame, tmp_path / "a.json", format=form)
    assert counts == (len(present), 1, 30 - len(present))
    coco = load_coco(tmp_path / "a.json")
    assert np.array_equal(coco_pixels(coco), present)
    for each, mask in zip(coco.dataset["annotations"], present, strict=True):
        rows, columns = np.nonzero(mask)
        assert each["bbox"] == [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
        assert each["area"] == mask.sum() and each["id"] > 0 and type(each["iscrowd"]) is int
        if form == "coco-rle" or each["iscrowd"]:
            assert each["segmentation"] == (compressed if form == "coco-rle" else listed)(mask)
    back = read_annotations(tmp_path / "a.json")
    assert back.is_valid.all() and back.geom_equals(frame.geometry.dropna(), align=False).all()


def test_files_score_in_cocoeval(tmp_path):
    masks = random_masks(np.random.default_rng(0), 12)
    frame = frame_of(
        masks, image=["a.jpg", "b.jpg"] * 6, category=["cat", "dog", "eel"] * 4, score=0.9
    )
    write_annotations(frame.drop(columns="score"), tmp_path / "truth.json")
    write_annotations(frame, tmp_path / "found.json", format="coco-rle")
    results = {"path": tmp_path / "results.json", "format": "coco-results"}
    backwards = frame[::-1]
    for unknown in (backwards, backwards.assign(image_id=[2, 1] * 6)):
        with pytest.raises(ValueError, match="pass images=, the path of that file"):
            write_annotations(unknown, **results, categories=["eel", "dog", "cat"])
    for columns, message in (
        ({"image": "c.jpg"}, "has no image named c.jpg"),
        ({"category": "fox"}, "'fox', which is not among cat"),
        ({"width": 50}, "is 50 × 37, but not in"),
    ):
        with pytest.raises(ValueError, match=message):
            write_annotations(frame.assign(**columns), **results, images=tmp_path / "truth.json")
    write_annotations(
        backwards, **results, categories=["eel", "dog", "cat"], images=tmp_path / "truth.json"
    )
    truth = load_coco(tmp_path / "truth.json")
    for found in (
        load_coco(tmp_path / "found.json"),
        truth.loadRes(str(tmp_path / "results.json")),
    ):
        assert average_precision(truth, found) == pytest.approx(1)
    named = read_annotations(tmp_path / "results.json", images=tmp_path / "truth.json")
    expected = backwards[backwards.geometry.notna()][["image", "category", "score"]]
    assert named[expected.columns].to_numpy().tolist() == expected.to_numpy().tolist()
    assert set(read_annotations(tmp_path / "results.json")["image"]) == {"1", "2"}


@pytest.mark.parametrize(
    "rings",
    [
        [[0, 0, 8, 8, 8, 0, 0, 8]],
        [[6, 0, 9.5, 9.7, 0.8, 3.6, 11.2, 3.6, 2.5, 9.7]],
        [[0, 0, 6, 0, 6, 6, 0, 6], [3, 3, 9, 3, 9, 9, 3, 9], [1, 1, 2, 2]],
        [[0, 0, 9, 0, 9, 9, 0, 9, 0, 0, 2, 2, 7, 2, 7, 7, 2, 7, 2, 2]],
        [[0, 0, 5, 0, 11, 0, 5, 0, 5, 5, 5, 5, 0, 5]],
    ],
    ids=["bow tie", "star", "overlap", "loop the same way round", "spike"],
)
def test_a_labellers_rings_give_valid_geometry_with_the_same_pixels(tmp_path, rings):
    large = [[40 * number for number in ring] for ring in rings]
    image = {"id": 5, "file_name": "a.jpg", "width": 480, "height": 400}
    path = saved(tmp_path, {"segmentation": large}, images=[image])
    (geometry,) = read_annotations(path).geometry
    assert geometry.is_valid and geometry.geom_type.endswith("Polygon")
    assert iou(burnt(geometry, (400, 480)), coco_pixels(load_coco(path))[0]) > 0.99


def test_boxes_and_what_has_no_area(tmp_path):
    shapes = [{"bbox": [1, 2, 3, 4], "segmentation": []}, {"segmentation": [[1, 2, 3, 4]]}]
    shapes += [
        {"segmentation": [[0, 0, 1, 1, 2, 2]]},
        {"segmentation": [[1, 1]]},
        {"segmentation": [[1, 1] * 3]},
    ]
    frame = read_annotations(saved(tmp_path, *shapes))
    assert frame.geometry[:2].geom_equals(shapely.box(1, 2, 4, 6)).all()
    assert frame.geometry[2:].isna().all()
    for nothing in ([[]], [[], []], {}, None):
        frame = read_annotations(saved(tmp_path, {"bbox": [1, 2, 3, 4], "segmentation": nothing}))
        assert frame.geometry[0].equals(shapely.box(1, 2, 4, 6))


def test_ids_and_other_fields_survive(tmp_path):
    images = [
        {"id": 5, "file_name": "a.jpg", "width": 12, "height": 10, "license": 2},
        {"id": "x", "file_name": "é.jpg", "width": 1, "height": 2},
        {"id": 9, "file_name": "a.jpg", "width": 9, "height": 9},
    ]
    categories = [
        {"id": 8, "name": "cat"},
        {"id": 3, "name": "cat", "supercategory": "pet"},
        {"id": 0, "name": "eel"},
    ]
    shape = {"segmentation": SQUARE, "area": 9, "bbox": [1, 1, 3, 3], "iscrowd": 0}
    path = saved(
        tmp_path,
        shape
        | {"id": 2**60 + 1, "track": 2**55 + 1, "attributes": {"hidden": [True]}, "width": "thin"},
        shape | {"id": 0, "image_id": 9, "category_id": 8, "checked": False, "note": "=1"},
        images=images,
        categories=categories,
        info={"year": 2020},
        licenses=[{"id": 2}],
    )
    frame = read_annotations(path)
    assert frame["image"].tolist() == ["a.jpg", "a.jpg", "é.jpg"] and pd.isna(frame["category"][2])
    write_annotations(frame.iloc[[0, 2, 1]], tmp_path / "out.json")
    annotate(path, tmp_path / "converted.json")
    for name in ("out.json", "converted.json"):
        assert json.loads((tmp_path / name).read_bytes()) == json.loads(path.read_text())


@pytest.mark.parametrize(
    ("column", "categories", "expected"),
    [
        (["b", "a"], None, [(2, "b"), (1, "a")]),
        (["b", "a"], ["b", "c", "a"], [(1, "b"), (3, "a")]),
        ([2.0, 0.0], ["b", "c", "a"], [(3, "a"), (1, "b")]),
        ([7, 0], {0: "b", 7: "a"}, [(7, "a"), (0, "b")]),
        (["a", "b"], {"a": 7, "b": 2}, [(7, "a"), (2, "b")]),
        ([7, 0], None, [(7, "7"), (0, "0")]),
    ],
)
def test_categories(tmp_path, column, categories, expected):
    write_annotations(
        frame_of([np.eye(3)] * 2, category=column), tmp_path / "a.json", categories=categories
    )
    back = read_annotations(tmp_path / "a.json")
    assert list(zip(back["category_id"], back["category"], strict=True)) == expected


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        ({"segmentation": {"size": [10, 12], "counts": "5"}}, "has runs of 5 pixels"),
        (
            {"segmentation": {"size": [12, 10], "counts": [120]}},
            r"has run lengths of size \[12, 10\]",
        ),
        ({"segmentation": {"size": [10**6, 10**6], "counts": []}}, "is 1,000,000 × 1,000,000"),
        ({"segmentation": [[1, 2, 3, 4, 5]]}, "has a polygon that is not"),
        ({"segmentation": [[1, 2, 3, None, 5, 6]]}, "has a polygon that is not"),
        ({"segmentation": "abc"}, "has a segmentation that is neither"),
        ({"segmentation": SQUARE, "iscrowd": "false"}, "has the iscrowd 'false'"),
        ({}, "has neither a segmentation nor a bbox"),
        ({"segmentation": SQUARE, "category_id": 4}, "has the category 4, which is not among cat"),
        ({"segmentation": SQUARE, "image_id": [5]}, r"has the image_id \[5\]"),
    ],
)
def test_a_bad_annotation_is_named(tmp_path, annotation, message):
    with pytest.raises(ValueError, match=rf"annotation 71 of .*in\.json {message}"):
        read_annotations(saved(tmp_path, {"segmentation": SQUARE}, annotation))


def test_an_id_is_a_number_or_text(tmp_path):
    with pytest.raises(ValueError, match=r"annotation 1 of .* has the id \[1\]"):
        read_annotations(saved(tmp_path, {"segmentation": SQUARE, "id": [1]}))


def test_yolo_predictions_take_the_ids_of_the_truth(tmp_path):
    categories = [{"id": 1, "name": "dog"}, {"id": 3, "name": "cat"}]
    shape = {"segmentation": [[0, 0, 6, 0, 6, 5, 0, 5]], "area": 30, "iscrowd": 0}
    path = saved(tmp_path, shape, categories=categories, info={})
    (tmp_path / "a.txt").write_text("0 0 0 .5 0 .5 .5 0 .5 0.9")
    (tmp_path / "classes.txt").write_text("cat\ndog")
    results = {"path": tmp_path / "out.json", "format": "coco-results"}
    with pytest.raises(ValueError, match="pass images="):
        annotate(tmp_path, **results, images=(12, 10))
    with pytest.raises(ValueError, match="pass images="):
        write_annotations(read_annotations(tmp_path, images=path), **results)
    merged = read_annotations(tmp_path, images=path).merge(pd.DataFrame({"image": ["a.jpg"]}))
    for frame, ids in (merged, None), (merged, categories), (merged.assign(image_id=5), None):
        with pytest.raises(ValueError, match="pass images="):
            write_annotations(frame, **results, categories=ids)
    write_annotations(
        merged.assign(image_id=5), tmp_path / "b.json", format="coco-results", categories=categories
    )
    annotate(tmp_path, **results, images=path)
    assert (tmp_path / "b.json").read_text() == results["path"].read_text()
    truth = load_coco(path)
    assert average_precision(truth, truth.loadRes(str(results["path"]))) == pytest.approx(1)


def test_a_missing_size(tmp_path):
    path = saved(tmp_path, {"segmentation": SQUARE}, images=[{"id": 5, "file_name": "a.jpg"}])
    with pytest.raises(ValueError, match=r"annotation 70 .* has no image size"):
        read_annotations(path)
    assert read_annotations(path, images={"a.jpg": (7, 6)})[
        ["width", "height"]
    ].to_numpy().tolist() == [[7, 6]]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"width": [3, None]}, {}, "row 1 needs a width and a height"),
        ({"width": [3, 4]}, {}, "row 1 gives a.jpg the size 4 × 3"),
        ({"id": [1, [1]]}, {}, r"row 1 has the id \[1\]"),
        ({"iscrowd": "no"}, {}, "row 0 has the iscrowd 'no'"),
        ({"width": 2**21}, {}, "the limit is"),
        ({"width": 1}, {}, "row 0 lies far outside its image"),
        ({"category": ["cat", None]}, {}, "row 1 has the category None"),
        ({}, {"categories": ["dog"]}, "row 0 has the category 'cat', which is not among dog"),
        ({"more": [1, object()]}, {}, "annotation 2 cannot be written as JSON"),
        ({}, {"format": "coco-results"}, "has no score"),
    ],
)
def test_a_bad_frame_harms_nothing(tmp_path, columns, options, message):
    (tmp_path / "a.json").write_text("old")
    with pytest.raises((ValueError, TypeError), match=message):
        write_annotations(
            frame_of([np.eye(3)] * 2, **columns), tmp_path / "a.json", overwrite=True, **options
        )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@needs_shared
def test_cocos_own_files(tmp_path):
    source = SHARED / "annotations/coco_val2014_100.json"
    frame, truth = read_annotations(source), load_coco(source)
    assert frame.is_valid.all() and len(frame) == 839
    write_annotations(frame, tmp_path / "a.json")
    scores = list(map(iou, coco_pixels(truth), coco_pixels(load_coco(tmp_path / "a.json"))))
    assert np.mean(scores) > 0.9995

    results = SHARED / "annotations/coco_val2014_results.json"
    annotate(results, tmp_path / "b.json", format="coco-results", images=source)
    given, written = (json.loads(path.read_text()) for path in (results, tmp_path / "b.json"))
    assert [each | {"id": 0} for each in written] == [each | {"id": 0} for each in given]
