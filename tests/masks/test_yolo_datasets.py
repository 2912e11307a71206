"""A YOLO dataset's splits and classes, and which of its files are read."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
import yaml
from PIL import Image

from rasterpoly import annotate, read_annotations, write_annotations
from rasterpoly.cli import run
from tests.masks.test_coco import SQUARE, frame_of, saved

BOX = "0 0.5 0.5 0.5 0.5"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names, content=None):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".png":
            Image.fromarray(np.array(np.eye(4) if content is None else content, "u1")).save(path)
        else:
            path.write_text(BOX if content is None else content)


def write(names, category="cat", **options):
    frame = frame_of([np.eye(2)] * len(names), image=names, category=category)
    write_annotations(frame, "set", format="yolo", **options)


def described(folder="set"):
    return yaml.safe_load(Path(folder, "data.yaml").read_text())


def trained_on(split):
    """The labels that Ultralytics takes for a split: those under its folders' twins."""
    entry = described()[split]
    return {
        file.stem
        for folder in (entry if isinstance(entry, list) else [entry])
        for file in Path("set", folder.replace("images", "labels", 1)).rglob("*.txt")
    }


def classes_in(file):
    return [int(line.split()[0]) for line in Path(file).read_text().splitlines()]


@pytest.mark.parametrize(
    ("train", "val"),
    [
        ("train2017", "val2017"),
        ("train", "validation"),
        ("train", "test"),
        ("trainset", "valset"),
        ("Training/x", "myValid/x"),
        ("city/train", "city/val"),
        ("train/images", "valid/images"),
    ],
)
def test_splits_stay_apart(train, val):
    write([f"{train}/a.png", f"{val}/b.png", "more_train/c.png"])
    assert (trained_on("train"), trained_on("val")) == ({"a", "c"}, {"b"})


def test_what_is_in_no_split_is_told_or_refused(capsys):
    for other in ("holdout/b.png", "b.png", "train_val/b.png"):
        with pytest.raises(ValueError, match=r"b\.txt is in none"):
            write(["train/a.png", other])
    make("masks/a.png")
    assert run(["annotate", "masks", "set", "--format", "yolo"]) == 0
    assert "all serve to train and to validate" in capsys.readouterr().err
    with pytest.raises(FileExistsError, match=r"would lose .*a\.txt"):
        write(["val/b.png"], overwrite=True)


def test_other_splits_stay(caplog):
    write(["train/a.png", "train/b.png"], ["cat", "dog"])
    assert not trained_on("val") and "no val split yet" in caplog.text
    for name in ("old", "new"):
        write([f"val/{name}.png"], overwrite=True)
    with pytest.raises(ValueError, match=r"class 0 is 'cat' .* and 'dog' in the new"):
        write(["val/c.png"], "dog", overwrite=True)
    with pytest.raises(FileExistsError, match="would lose"):
        write(["c.png"], overwrite=True)
    assert (trained_on("train"), trained_on("val")) == ({"a", "b"}, {"new"})
    assert described()["names"] == {0: "cat", 1: "dog"}


def test_other_images_in_no_split_do_not_replace_the_first():
    for split, names in ("train", ["a.png", "b.png"]), ("val", ["c.png"]):
        write_annotations(frame_of([np.eye(2)] * len(names), image=names), f"{split}.json")
    annotate("train.json", "set", format="yolo")
    with pytest.raises(FileExistsError, match=r"would lose .*a\.txt"):
        annotate("val.json", "set", format="yolo", overwrite=True)
    assert trained_on("train") == {"a", "b"}
    write(["a.png"], overwrite=True)
    assert trained_on("train") == {"a"}


def test_masks_keep_their_splits_when_the_pictures_have_none():
    make("masks/train/a.png", "masks/val/b.png", "photos/a.png", "photos/b.png")
    annotate("masks", "set", format="yolo", images="photos")
    assert (trained_on("train"), trained_on("val")) == ({"a"}, {"b"})


@pytest.mark.parametrize(
    "splits",
    [
        "path: pets\ntrain: images/x\nval: images/y\ntest:",
        "path: pets\ntrain: [images/x]\nvalidation: [images/y]",
        "path: pets\ntrain: ../images/x\nval: ../images/y",
        "path: pets\ntrain: train.txt\nval: val.txt",
        "train: pets/images/x\nval: pets/images/y",
    ],
)
def test_the_yaml_chooses(splits):
    for name in ("pets/{}/x/a", "pets/{}/y/b", "pets/{}/unused/c", "cars/{}/x/d"):
        make(name.format("images") + ".png", name.format("labels") + ".txt")
    make("pets/images/x/empty.png")
    make("pets/train.txt", content="./images/x/a.png\n./images/x/empty.png\n")
    make("pets/val.txt", content="pets/images/y/b.png")
    make("pets.yaml", content=f"{splits}\nnames: [cat]")
    frame = read_annotations("pets.yaml")
    assert [Path(name).stem for name in frame["image"]] == ["a", "b", "empty"]
    annotate("pets.yaml", "set", format="yolo")
    assert (trained_on("train"), trained_on("val")) == ({"a", "empty"}, {"b"})
    with pytest.raises(ValueError, match="would replace the input"):
        annotate("pets.yaml", "pets", format="yolo", overwrite=True)


def test_a_path_that_leads_nowhere():
    make("cars/images/train/a.png", "cars/labels/train/a.txt")
    for name in ("pets", "cars"):
        make("cars/data.yaml", content=f"path: ../datasets/{name}\ntrain: images/train\nnc: 1")
        assert len(read_annotations("cars")) == 1
        if name == "pets":
            with pytest.raises(FileNotFoundError, match="holds none of its splits"):
                read_annotations("cars/data.yaml")
    assert len(read_annotations("cars/data.yaml")) == 1


@pytest.mark.parametrize("layout", ["train/{}", "{}/train", "{}", "flat"])
@pytest.mark.parametrize("has_yaml", [False, True])
def test_no_image_vanishes(layout, has_yaml):
    images, labels = (f"set/{layout.format(kind)}" for kind in ("images", "labels"))
    stems = [".a", "classes", "license_1", "readme"]
    make(*(f"{images}/{stem}.png" for stem in [*stems, "bare"]))
    make(*(f"{labels}/{stem}.txt" for stem in stems))
    make(f"{labels}/README.roboflow.txt", f"{labels}/._classes.txt", content="Some words")
    if has_yaml:
        make("set/data.yaml", content=f"train: ../{images[4:]}\nnames: [cat]")
    frame = read_annotations("set")
    assert [Path(name).stem for name in frame["image"]] == [*stems, "bare"]
    assert frame.geometry.notna().tolist() == [True] * 4 + [False]
    with pytest.raises(ValueError, match="hidden files such as"):
        write_annotations(frame, "out", format="yolo")


def test_two_files_of_labels_for_one_picture():
    make("labels/train/a.txt", "labels/val/a.txt", "images/train/a.png")
    with pytest.raises(ValueError, match="both belong to train/a"):
        read_annotations("labels")


@pytest.mark.parametrize("key", ["names", "train", "path"])
def test_nested_aliases_are_refused(key):
    lines = [f"a{at}: &a{at} [{', '.join([f'*a{at - 1}'] * 9)}]" for at in range(1, 9)]
    make("data.yaml", content="\n".join(["nc: 1", "a0: &a0 [x]", *lines, f"{key}: [*a8]"]))
    with pytest.raises(ValueError, match=f"entry 0 of {key} in data.yaml must be text"):
        read_annotations("data.yaml")


def test_a_value_keeps_its_class():
    make("both/a.png", content=[[2, 0, 4]])
    make("one/a.png", content=[[0, 0, 4]])
    make("binary/a.png", content=[[0, 0, 255]])
    for folder, classes in (("both", [1, 3]), ("one", [3]), ("binary", [0])):
        annotate(folder, "set", format="yolo", split=True, overwrite=True)
        assert classes_in("set/labels/a.txt") == classes
    with pytest.raises(ValueError, match="has the category 2, which is not among road"):
        annotate("both", "a.json", split=True, categories=["road"])
    assert annotate("binary", "a.json", split=True, categories=["road"]).annotations == 1


def test_a_files_numbers_do_not_shift():
    make("in/a.txt", content="2 0.5 0.5 1 1")
    make("in/classes.txt", content="cat\ndog\neel")
    frame = read_annotations("in", images=(4, 4))
    merged = frame.merge(pd.DataFrame({"image": ["a"], "site": [1]}))
    with pytest.raises(ValueError, match="class numbers would shift"):
        write_annotations(merged, "set", format="yolo")
    write_annotations(merged, "set", format="yolo", categories=["cat", "dog", "eel"])
    assert classes_in("set/labels/a.txt") == [2]
    write_annotations(merged, "a.json")
    assert json.loads(Path("a.json").read_text())["categories"] == [{"id": 3, "name": "eel"}]
    with pytest.raises(ValueError, match="two categories have one category_id"):
        write_annotations(pd.concat([merged, merged.assign(category="fox")]), "b.json")


def test_nothing_but_crowds(tmp_path, capsys):
    source = saved(tmp_path, {"segmentation": SQUARE, "iscrowd": 1})
    arguments = ["annotate", str(source), "set", "--format", "yolo"]
    assert run(arguments) == 1
    assert "pass --keep-crowds" in capsys.readouterr().err and not Path("set").exists()
    assert run([*arguments, "--keep-crowds"]) == 0
    assert classes_in("set/labels/a.txt") == [0]


def test_outlines_read_back_at_their_size():
    disc = shapely.Point(20, 20).buffer(12, quad_segs=4)
    shapes = [
        disc,
        disc - shapely.Point(22, 20).buffer(4, quad_segs=2),
        shapely.box(2.5, 2.5, 9.5, 9.5),
        shapely.box(2, 2, 9, 9),
        shapely.Polygon([(0, 0), (40, 0), (30, 30), (0, 40)]) | shapely.box(35, 35, 39, 39),
    ]
    frame = frame_of([np.eye(40)] * 5, image="train/a.png").set_geometry(shapes)
    write_annotations(frame, "set", format="yolo")
    write(["val/b.png"], overwrite=True)
    back = read_annotations("set", images=(40, 40)).geometry[:5]
    assert back.is_valid.all()
    assert (back.symmetric_difference(frame.geometry).area < 0.002 * frame.area).all()
