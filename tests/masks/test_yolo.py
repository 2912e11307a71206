"""YOLO datasets, and the command."""

import json

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy import ndimage

from rasterpoly import annotate, instances, read_annotations, write_annotations
from rasterpoly.cli import run
from tests.common import SHARED, blobs, drawn, needs_shared, run_python
from tests.masks.oracles import (
    coco_pixels,
    iou,
    load_coco,
    random_labels,
    random_masks,
    yolo_pixels,
)
from tests.masks.test_coco import frame_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def test_one_piece_comes_back_exactly_and_any_shape_reads_back(tmp_path):
    holed = np.ones((30, 40), bool)
    holed[5:9, 5:9] = holed[15:20, 20:30] = holed[:3, 30:] = False
    masks = [
        holed,
        np.pad([[True]], ((29, 0), (39, 0))),
        *random_masks(np.random.default_rng(0), 20, (30, 40)),
    ]
    frame = frame_of(masks, category=["no", "1"] * 11)
    frame.loc[3, "image"] = "empty.png"
    write_annotations(frame, tmp_path / "set", format="yolo", categories=["no", "1", "é: #"])
    found = yolo_pixels(tmp_path / "set/labels/a.txt", holed.shape)
    assert np.array_equal(found[:2], masks[:2])
    assert all(
        (mask <= each).all() for mask, each in zip(filter(np.any, masks), found, strict=True)
    )
    assert (tmp_path / "set/labels/empty.txt").read_text() == ""
    described = yaml.safe_load((tmp_path / "set/data.yaml").read_text("utf-8"))
    assert described == {"train": "images", "val": "images", "names": {0: "no", 1: "1", 2: "é: #"}}

    present = frame[frame.geometry.notna()]
    for path in ("set", "set/data.yaml", "set/labels"):
        back = read_annotations(tmp_path / path, images=(40, 30))
        assert back["category"][:-1].tolist() == present["category"].tolist()
        assert back.geometry[:-1].geom_equals(present.geometry, align=False).all()
        assert back.geometry.iloc[-1] is None


@pytest.mark.parametrize("options", [{"smooth": 1}, {"simplify": "lossless"}], ids=str)
def test_shaped_outlines_gain_no_border(tmp_path, options):
    labels = blobs(np.random.default_rng(1), (150, 150), 2, 8.0)

    labels = ndimage.label(labels)[0]
    frame = instances(labels, **options).assign(image="a.png", width=150, height=150, category=0)
    frame = frame[frame["pixels"] > 400]
    write_annotations(frame, tmp_path, format="yolo")
    found = yolo_pixels(tmp_path / "labels/a.txt", labels.shape)
    assert (
        np.mean(
            [iou(labels == label, each) for label, each in zip(frame["id"], found, strict=True)]
        )
        > 0.98
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("train/a.b.jpg", "train/a.b.txt"),
        ("images/val/a.jpg", "val/a.txt"),
        ("train\\images\\a.jpg", "train/a.txt"),
        ("../../a.jpg", "a.txt"),
        ("x/../../a", "a.txt"),
        ("/data/images/val/a.jpg", "val/a.txt"),
        ("/data/images/../a.jpg", "a.txt"),
        ("C:\\data\\a.jpg", "a.txt"),
        ("https://example.org/a.jpg", "a.txt"),
    ],
)
def test_a_name_never_leads_outside(tmp_path, name, expected):
    (tmp_path / "deep").mkdir()
    write_annotations(frame_of([np.eye(2)], image=name), tmp_path / "deep/set", format="yolo")
    files = {
        path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()
    }
    assert files == {"deep/set/data.yaml", f"deep/set/labels/{expected}"}


def test_only_old_labels_are_replaced_and_only_on_success(tmp_path):
    def write(names, **options):
        write_annotations(
            frame_of([np.eye(2)] * len(names), image=names), tmp_path, format="yolo", **options
        )

    def files():
        return {path.name for path in tmp_path.rglob("*")}

    (tmp_path / "images").mkdir()
    (tmp_path / "images/a.png").write_text("a picture")
    write(["a.png", "c.png"])
    before = files()
    with pytest.raises(FileExistsError, match="labels exists"):
        write(["b.png"])
    for names, message in (
        (["b.png", "B.jpg"], "would share"),
        ([".."], "has no name"),
        (["b" * 300, "c.png"], "too long"),
    ):
        with pytest.raises((ValueError, OSError), match=message):
            write(names, overwrite=True)
        assert files() == before
    write(["b.png", "c.png"], overwrite=True)
    assert files() == before - {"a.txt"} | {"b.txt"}
    with pytest.raises(ValueError, match="would replace the input"):
        annotate(tmp_path, tmp_path, format="yolo", overwrite=True)
    (tmp_path / "labels/mask.png").write_text("precious")
    with pytest.raises(FileExistsError, match=r"would lose .*mask\.png"):
        write(["b.png"], overwrite=True)


@pytest.mark.parametrize("layout", ["{kind}/train", "train/{kind}", "flat"])
def test_datasets_as_tools_lay_them_out(tmp_path, layout):
    labels, images = (tmp_path / layout.format(kind=kind) for kind in ("labels", "images"))
    for folder in (labels, images):
        folder.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[274] = 6
    Image.new("L", (10, 20)).save(images / "a.JPG", exif=exif)
    (labels / "a.txt").write_bytes(b"\xef\xbb\xbf1 0.5 0.5 0.5 0.2\r\n\r\n0\t0 0 1 0 1 1 0.75\r\n")
    (labels / "classes.txt" if layout == "flat" else tmp_path / "x.yaml").write_text(
        "on\ndog\n" if layout == "flat" else "names: [on, dog]"
    )
    for path in (tmp_path / "flat" if layout == "flat" else tmp_path, labels, labels / "a.txt"):
        frame = read_annotations(path)
        assert frame["image"][0].endswith("a.JPG") and frame["category"].tolist() == ["dog", "on"]
        assert frame.bounds.to_numpy().tolist() == [[5, 4, 15, 6], [0, 0, 20, 10]]
        assert frame["score"][1] == 0.75
    assert annotate(labels, tmp_path / "out.json").annotations == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 0 0 1 0 1 1", "line 2, has the category 2, which is not among a, b"),
        ("0 0 0 64 0 64 64", "line 2, has 64, which is no share"),
        ("0 0,5 0,5 0,1 0,1", "line 2, has a polygon that is not"),
        ("0.5 0 0 1 0 1 1", "line 2, must be a class's number"),
        ("0 0.5", "line 2, must be"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    (tmp_path / "a.txt").write_text(f"0 0 0 1 0 1 1\n{line}\n")
    (tmp_path / "data.yaml").write_text("names: {0: a, 1: b}")
    with pytest.raises(ValueError, match=message):
        read_annotations(tmp_path, images=(9, 9))
    with pytest.raises(ValueError, match=r"a\.txt has no image size"):
        read_annotations(tmp_path)


def test_the_command_on_a_folder_of_masks(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder in ("masks", "photos"):
        (tmp_path / folder).mkdir()
    labels = random_labels(np.random.default_rng(0))
    colours = np.dstack([labels, labels * 0, labels > 0]).astype("u1")
    masks = {"a.png": labels, "b.PNG": labels > 0, "c.tif": labels * 0, "d.png": colours}
    for name, mask in masks.items():
        Image.fromarray(mask).save(f"masks/{name}")
        Image.new("RGB", (70, 60)).save(f"photos/{name[0]}.jpg")
    (tmp_path / "masks/notes.txt").write_text("drawn on Monday")
    assert run(["annotate", "masks", "a.json", "--images", "photos", "--categories", "cell"]) == 0
    coco, each = load_coco("a.json"), [labels == label for label in np.unique(labels)[1:]]
    assert [image["file_name"] for image in coco.dataset["images"]] == [
        f"{name}.jpg" for name in "abcd"
    ]
    assert np.array_equal(coco_pixels(coco), [*each, labels > 0, *each])
    assert f"{2 * len(each) + 1} annotations of 4 images to a.json" in capsys.readouterr().err

    assert run(["annotate", "a.json", "set", "--format", "yolo"]) == 0
    assert run(["annotate", "set", "b.json", "--images", "photos", "--format", "coco-rle"]) == 0
    assert np.array_equal(coco_pixels(load_coco("b.json")), coco_pixels(coco))
    for arguments, message in (
        ("a.json a.json --overwrite", "would replace the input"),
        ("a.json c.json --categories dog", "annotation 1 of a.json has the category 'cell'"),
        ("masks c.json --categories a,b", "pass --split"),
        ("photos c.json", "is a JPEG"),
        ("nowhere c.json", "there is no file or folder"),
    ):
        assert run(["annotate", *arguments.split()]) == 1
        assert message in capsys.readouterr().err
    code = "import sys, rasterpoly; rasterpoly.annotate('masks', 'd.json'); print(*sys.modules)"
    assert not {"pandas", "rasterio", "shapely"} & set(run_python(code).split())


def test_split_takes_values_for_classes(tmp_path):
    Image.fromarray(drawn("2 0 2 0 / 0 0 0 2 / 1 1 0 0")).save(tmp_path / "a.png")
    annotate(tmp_path / "a.png", tmp_path / "a.json", split=True, categories=["road", "car"])
    written = json.loads((tmp_path / "a.json").read_text())["annotations"]
    assert [(each["category_id"], each["area"]) for each in written] == [(2, 1), (2, 2), (1, 2)]
    with pytest.raises(ValueError, match=r"a\.png has the category 2, which is not among road"):
        annotate(tmp_path / "a.png", tmp_path / "b.json", split=True, categories={1: "road"})


@needs_shared
@pytest.mark.parametrize("name", ["coco_val2014_100.json", "coco_val2014_results.json"])
def test_ultralytics_gets_cocos_masks_back(tmp_path, name):
    source = SHARED / "annotations/coco_val2014_100.json"
    annotate(source.with_name(name), tmp_path, format="yolo", images=source)
    coco = load_coco(source)
    coco, scores = coco if name == source.name else coco.loadRes(str(source.with_name(name))), []
    for image in coco.dataset["images"]:
        file = (tmp_path / "labels" / image["file_name"]).with_suffix(".txt")
        masks = [
            coco.annToMask(each) > 0 for each in coco.imgToAnns[image["id"]] if not each["iscrowd"]
        ]
        found = yolo_pixels(file, (image["height"], image["width"]))
        scores += [iou(*pair) for pair in zip(masks, found, strict=True)]
    assert np.mean(scores) > 0.98
