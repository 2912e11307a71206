"""Instance masks to polygons and to COCO, beside `cv2.findContours`; and what comes back."""

import json
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import shapely
from PIL import Image
from pycocotools import mask as coco_masks
from scipy import ndimage

import rasterpoly
from tests.benchmarks.harness import (
    RASTERPOLY,
    Table,
    best_time,
    duration,
    extra_memory,
    ours_time,
    process,
)
from tests.masks.oracles import coco_pixels, compressed, iou, load_coco, yolo_pixels

_SCRIPT = """
import json, sys
from pathlib import Path
import cv2, numpy as np
if with_supervision := sys.argv[3] == "supervision":
    from supervision import mask_to_polygons
images, annotations = [], []
for number, path in enumerate(sorted(Path(sys.argv[1]).iterdir()), 1):
    labels = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    height, width = labels.shape
    images.append({"id": number, "file_name": path.name, "height": height, "width": width})
    counts = cv2.calcHist([labels], [0], None, [256], [0, 256]).ravel()
    for label in (np.flatnonzero(counts[1:]) + 1).tolist():
        mask = (labels == label).view("u1")
        rings = mask_to_polygons(mask) if with_supervision else cv2.findContours(
            mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        if rings:
            annotations.append({
                "id": len(annotations) + 1, "image_id": number, "category_id": 1, "iscrowd": 0,
                "area": int(counts[label]), "bbox": cv2.boundingRect(np.concatenate(rings)),
                "segmentation": [ring.ravel().tolist() for ring in rings if len(ring) > 2]})
Path(sys.argv[2]).write_text(json.dumps(
    {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "object"}]}))
"""


def contours(mask, offset=(0, 0)):
    """The quickest form: outer rings only, with no repair, and no frame."""
    rings = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=offset)[0]
    parts = [shapely.polygons(ring[:, 0]) for ring in rings if len(ring) > 2]
    return parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)


def contours_of_labels(labels):
    return [
        contours((labels[box] == label).view("u1"), (box[1].start, box[0].start))
        for label, box in enumerate(ndimage.find_objects(labels), 1)
        if box
    ]


def run(settings):
    source = settings.data / "annotations" / "coco_val2014_100.json"
    coco = load_coco(source)
    drawn = [each for each in coco.dataset["annotations"] if not each["iscrowd"]]
    masks = [np.ascontiguousarray(coco.annToMask(each)) for each in drawn]
    nuclei = np.asarray(Image.open(settings.data / "masks" / "nuclei_dsb2018_labels.tif"))
    _time_instances(masks, nuclei, json.loads(source.with_stem("coco_val2014_results").read_text()))
    with tempfile.TemporaryDirectory() as name:
        _time_folders(Path(name), masks, [each["image_id"] for each in drawn])
        _score_round_trips(Path(name), masks, nuclei, source)
    _time_many(nuclei)


def _time_instances(masks, nuclei, results):
    table = Table("Masks to polygons", "input", "rasterpoly", "OpenCV and Shapely", "ratio")
    stack = np.stack([nuclei == label for label in np.unique(nuclei)[1:]]).view("u1")
    tiled = np.block(
        [
            [np.where(nuclei, nuclei + 200 * (4 * row + column), 0) for column in range(4)]
            for row in range(4)
        ]
    )

    def each(given):
        return list(map(contours, given))

    def decoded(given):  # the transpose is in C order, which saves OpenCV a copy
        return [contours(coco_masks.decode(encoded).T) for encoded in given]

    for label, given, peer in (
        ("830 COCO masks", masks, each),
        ("125 nuclei as a stack", stack, each),
        ("830 COCO masks as run lengths", list(map(compressed, masks)), decoded),
        ("734 detections as run lengths", [one["segmentation"] for one in results], decoded),
        ("125 nuclei as a label image", nuclei, contours_of_labels),
        ("2,000 nuclei as a label image", tiled, contours_of_labels),
    ):
        ours = ours_time(lambda given=given: rasterpoly.instances(given))
        table.compare([label], ours, best_time(lambda given=given, peer=peer: peer(given)))
    table.mean()


def _time_folders(folder, masks, image_ids):
    scenes = {}
    for mask, image in zip(masks, image_ids, strict=True):
        labels = scenes.setdefault(image, np.zeros_like(mask))
        labels[mask > 0] = labels.max() + 1
    table = Table(
        "A folder to a COCO file, as a process",
        "1,000 PNGs",
        "rasterpoly",
        "OpenCV",
        "supervision",
        "ratio",
    )
    for label, images in (
        ("binary", [mask * 255 for mask in masks]),
        ("labels", list(scenes.values())),
    ):
        (folder / label).mkdir()
        for number in range(1000):
            Image.fromarray(images[number % len(images)]).save(folder / label / f"{number}.png")
        paths = folder / label, folder / "out.json"
        ours = process(RASTERPOLY, "annotate", *paths, "--overwrite", runs=4)[0]
        peers = (
            process(sys.executable, "-c", _SCRIPT, *paths, peer, runs=3)[0]
            for peer in ("opencv", "supervision")
        )
        table.compare([label], ours, *peers)


def _score_round_trips(folder, masks, nuclei, source):
    table = Table(
        "Mean IoU with the masks that went in",
        "masks",
        "COCO, by pycocotools",
        "YOLO, as Ultralytics fills it",
    )
    cells = [nuclei == label for label in np.unique(nuclei)[1:]]
    for label, given, options in (
        ("830 COCO masks", masks, {}),
        ("the same, `simplify=1`", masks, {"simplify": 1}),
        ("125 nuclei", cells, {}),
        ("the same, `smooth=1`", cells, {"smooth": 1}),
        ("COCO's own polygons", masks, None),
    ):
        if options is None:
            frame = rasterpoly.read_annotations(source).query("iscrowd == 0")
        else:
            heights, widths = zip(*(mask.shape for mask in given), strict=True)
            frame = rasterpoly.instances(given, **options).assign(
                width=widths, height=heights, category=0
            )
        frame = frame.assign(image=[f"{number}.jpg" for number in range(len(frame))])
        rasterpoly.write_annotations(frame, folder / "a.json", overwrite=True)
        rasterpoly.write_annotations(frame, folder / "yolo", format="yolo", overwrite=True)
        by_yolo = [
            yolo_pixels(folder / f"yolo/labels/{at}.txt", mask.shape)[0]
            for at, mask in enumerate(given)
        ]
        scores = (
            np.mean([iou(mask > 0, back) for mask, back in zip(given, found, strict=True)])
            for found in (coco_pixels(load_coco(folder / "a.json")), by_yolo)
        )
        table.row(label, *(f"{score:.4f}" for score in scores))


def _time_many(nuclei):
    table = Table(
        "Many instances, as run lengths",
        "instances",
        "time",
        "for each",
        "peak MiB",
        "bytes a vertex",
    )
    encoded = [compressed(nuclei == label) for label in np.unique(nuclei)[1:]]
    for count in (10_000, 100_000):
        given = encoded * (count // len(encoded))
        memory = extra_memory(lambda given=given: rasterpoly.instances(given))
        seconds = ours_time(lambda given=given: rasterpoly.instances(given))
        vertices = rasterpoly.instances(given).count_coordinates().sum()
        table.row(
            f"{count:,}",
            duration(seconds),
            duration(seconds / count),
            f"{memory:.0f}",
            f"{memory * 2**20 / vertices:.0f}",
        )
