"""Reading COCO's annotation files and results files."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rasterpoly.core import flat
from rasterpoly.core.jit import Array
from rasterpoly.core.limits import check_annotated_size
from rasterpoly.core.options import Options
from rasterpoly.masks.dataset import (
    Dataset,
    Record,
    Register,
    check_fields,
    is_id,
    unknown_category,
)
from rasterpoly.masks.images import Pictures, Size, is_truth_file, stem_of
from rasterpoly.masks.rings import areas_in, box_ring, checked_ring
from rasterpoly.masks.run_lengths import size_of
from rasterpoly.masks.stacks import trace_stack

_OF_THE_SHAPE = ("segmentation", "bbox", "area")  # a writer works these out anew


def read_coco(path: Path, images: Any, options: Options) -> Dataset:
    """`options` are for tracing run lengths."""
    content = _load(path)
    has_truth = is_truth_file(images)
    if isinstance(content, list):  # results, which say nothing of their images and categories
        content = {
            **(_load_truth(Path(images)) if has_truth else _implied(content, path)),
            "annotations": content,
        }
    annotations = _records(content, "annotations", path)
    pictures = _by_id(_records(content, "images", path), "file_name", "images", path)
    categories = _by_id(_records(content, "categories", path), "name", "categories", path)
    sizes = _Sizes(pictures, Pictures(None if has_truth else images), path)
    names = [
        f"annotation {each['id'] if is_id(each.get('id')) else number} of {path}"
        for number, each in enumerate(annotations, 1)
    ]

    drawn: list[list[Array]] = []
    encoded: dict[int, Mapping[str, Any]] = {}
    for row, (annotation, name) in enumerate(zip(annotations, names, strict=True)):
        check_fields(annotation, name)
        if not is_id(annotation.get("category_id")) or annotation["category_id"] not in categories:
            raise unknown_category(name, annotation.get("category_id"), list(categories.values()))
        shape: Any = annotation.get("segmentation")
        if isinstance(shape, Mapping) and shape:
            encoded[row] = shape
        sizes.settle(
            annotation.get("image_id"), size_of(shape, name) if row in encoded else None, name
        )
        drawn.append([] if row in encoded else _rings_of(annotation, name))
    for number in pictures:
        sizes.settle(number, None, f"image {number} of {path}")

    geometry, rows = areas_in(drawn), list(encoded)
    if rows:
        traced = trace_stack(list(encoded.values()), options, lambda number: names[rows[number]])
        shapes = flat.concatenate([each.geometry for each in traced])
        geometry = flat.replace_rows(geometry, np.array(rows), shapes)
    kept = [
        {"id": number} | {key: value for key, value in each.items() if key not in _OF_THE_SHAPE}
        for number, each in enumerate(annotations, 1)
    ]
    about = {
        key: value
        for key, value in content.items()
        if key not in ("annotations", "images", "categories")
    }
    return Dataset(
        geometry, kept, list(pictures.values()), list(categories.values()), about, has_own_ids=True
    )


def _truth_in(path: Path) -> tuple[Register, Register]:
    content = _load_truth(path)
    images, categories = (
        Register(_by_id(_records(content, member, path), key, member, path).values(), key)
        for member, key in (("images", "file_name"), ("categories", "name"))
    )
    return images, categories


def sizes_in(path: Path) -> dict[str, Size]:
    images = _truth_in(path)[0].records
    return {each["file_name"]: (each.get("width", 0), each.get("height", 0)) for each in images}


def with_ids_of(dataset: Dataset, path: Path) -> Dataset:
    """Give the images and the categories the ids that their names have in an annotation file."""
    images, categories = _truth_in(path)
    pictures = Pictures(dict.fromkeys(images.by_name, (1, 1)))
    found = {}
    for image in dataset.images:
        name = image["file_name"]
        truth = _namesake(images, name, image["id"])
        if truth is None and not pictures.named(stem_of(name)):
            raise ValueError(f"{path} has no image named {name}")
        truth = truth or images.by_name[pictures.find(stem_of(name), name)[0]]
        size = {"width": image["width"], "height": image["height"]}
        if any(truth.get(side) not in (None, 0, size[side]) for side in size):
            raise ValueError(f"{name} is {size['width']} × {size['height']}, but not in {path}")
        found[image["id"]] = truth | size
    if len({each["id"] for each in found.values()}) < len(found):
        raise ValueError(f"two images have the name of one in {path}; give them its full names")
    names = {each["id"]: each["name"] for each in dataset.categories}
    for annotation in dataset.annotations:
        number = annotation["category_id"]
        if (category := _namesake(categories, names[number], number)) is None:
            raise unknown_category(
                f"annotation {annotation['id']}", names[number], categories.records
            )
        annotation.update(image_id=found[annotation["image_id"]]["id"], category_id=category["id"])
    return replace(
        dataset, images=list(found.values()), categories=categories.records, has_own_ids=True
    )


def _namesake(truth: Register, name: str, number: Any) -> Record | None:
    """A record that has only an id is called by it."""
    return truth.find(name, number) or (truth.by_id.get(number) if name == str(number) else None)


def _load(path: Path) -> Any:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}") from error
    if not isinstance(content, list) and not (isinstance(content, dict) and "images" in content):
        raise ValueError(f'{path} is no COCO file, which has "images", and no list of results')
    return content


def _load_truth(path: Path) -> Record:
    content = _load(path)
    if not isinstance(content, dict):
        raise ValueError(f"images= must list the images, and {path} is a results file")
    return content


def _implied(results: list[Any], path: Path) -> Record:
    records = _records({"annotations": results}, "annotations", path)
    return {
        member: [
            {"id": number}
            for number in dict.fromkeys(each[key] for each in records if is_id(each.get(key)))
        ]
        for member, key in (("images", "image_id"), ("categories", "category_id"))
    }


def _records(content: Record, member: str, path: Path) -> list[Record]:
    records = content.get(member, [])
    if not isinstance(records, list) or not all(isinstance(each, dict) for each in records):
        raise ValueError(f"the {member} of {path} must be a list of objects")
    return records


def _by_id(records: list[Record], key: str, member: str, path: Path) -> dict[Any, Record]:
    """A record with no name is called by its id."""
    found: dict[Any, Record] = {}
    for record in records:
        if not is_id(record.get("id")):
            raise ValueError(f"one of the {member} of {path} has no id: {str(record)[:80]}")
        record = record | {key: str(record["id"] if record.get(key) is None else record[key])}
        if found.setdefault(record["id"], record) != record:
            raise ValueError(f"two {member} of {path} have the id {record['id']}")
    return found


class _Sizes:
    """An image's size is its own, or else that of its run lengths, or else its picture's."""

    def __init__(self, images: dict[Any, Record], pictures: Pictures, path: Path) -> None:
        self.images, self.pictures, self.path = images, pictures, path

    def settle(self, number: Any, of_runs: tuple[int, int] | None, where: str) -> None:
        if not is_id(number) or number not in self.images:
            raise ValueError(f"{where} has the image_id {number!r}, and there is no such image")
        image = self.images[number]
        size = image.get("height"), image.get("width")
        if not all(size):
            size = of_runs or self.pictures.find(stem_of(image["file_name"]), where)[1][::-1]
        image["height"], image["width"] = size = check_annotated_size(
            f"the image of {where}", *size
        )
        if of_runs not in (None, size):
            raise ValueError(
                f"{where} has run lengths of size {list(of_runs)}, but its image has the height "
                f"and width {list(size)}"
            )


def _rings_of(annotation: Record, name: str) -> list[Array]:
    shape = annotation.get("segmentation")
    is_hollow = isinstance(shape, list) and all(each == [] for each in shape)
    if not shape or (is_hollow and annotation.get("bbox")):
        box = checked_ring(annotation.get("bbox", []), name).ravel()
        if len(box) != 4:
            raise ValueError(f"{name} has neither a segmentation nor a bbox of four numbers")
        return [box_ring(*box)]
    if not isinstance(shape, list):
        raise ValueError(f"{name} has a segmentation that is neither polygons nor run lengths")
    rings = [
        checked_ring(each, name) for each in (shape if isinstance(shape[0], list) else [shape])
    ]
    are_boxes = all(len(ring) == 2 for ring in rings)  # as pycocotools takes them
    return [box_ring(*ring.ravel()) for ring in rings] if are_boxes else rings
