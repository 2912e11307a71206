"""Label images and binary images, as annotations."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rasterpoly.core import flat
from rasterpoly.core.jit import Array
from rasterpoly.core.limits import check_annotated_size
from rasterpoly.core.options import Options
from rasterpoly.masks.cutouts import Cutout
from rasterpoly.masks.dataset import (
    Categories,
    Dataset,
    Record,
    categories_from,
    has_ids,
    unknown_category,
)
from rasterpoly.masks.images import Images, Pictures, stem_of
from rasterpoly.masks.labels import open_labels, whole_labels
from rasterpoly.masks.sheets import LEVEL_BITS, PIECES, Tracer
from rasterpoly.masks.splits import split_field, split_of
from rasterpoly.pipeline.regions import grouped

_WHITE = 255


class _MaskFile(NamedTuple):
    image: Record
    cutout: Cutout
    labels: Array | None  # by the cutout's levels, from 1, unless those are the labels


class _Traced(NamedTuple):
    images: list[Record]
    geometry: flat.Flat
    owners: list[int]  # each row's position among all the files
    labels: list[int]


def read_mask_files(
    folder: Path,
    names: list[str],
    options: Options,
    split: bool,
    images: Images | None,
    categories: Categories | None,
    form: str,
) -> Dataset:
    """See `rasterpoly.annotate` for the meanings."""
    pictures = None if images is None else Pictures(images)
    options = replace(options, connectivity=8) if split else options
    tracer = Tracer.of(options, PIECES._replace(by_region=split))

    def trace(share: range) -> _Traced:
        files = [_read(folder, names[each], tracer, pictures) for each in share]
        rows = tracer.trace([each.cutout for each in files])
        rows = rows if split else grouped(rows, rows.keys.astype(np.int64))
        owners, labels = [], []
        for place, level in (divmod(key, 2**LEVEL_BITS) for key in rows.keys.tolist()):
            table = files[place].labels
            owners.append(share[place])
            labels.append(level if table is None else int(table[level - 1]))
        return _Traced([each.image for each in files], rows.geometry, owners, labels)

    traced = list(tracer.in_batches(trace, len(names)))
    classes = sorted({label for each in traced for label in each.labels}) if split else None
    is_binary = classes is None or _is_binary(classes, categories)
    records = _categories_of(categories, classes, is_binary, form)
    known = {each["id"] for each in records}
    annotations: list[Record] = []
    for each in traced:
        for owner, label in zip(each.owners, each.labels, strict=True):
            category = records[0]["id"] if is_binary else label
            if category not in known:
                raise unknown_category(str(folder / names[owner]), label, records)
            annotations.append(
                {"id": len(annotations) + 1, "image_id": owner + 1, "category_id": category}
            )
    listed = (image for each in traced for image in each.images)
    numbered = [{"id": number} | image for number, image in enumerate(listed, 1)]
    return Dataset(
        flat.concatenate([each.geometry for each in traced]), annotations, numbered, records
    )


def _read(folder: Path, name: str, tracer: Tracer, pictures: Pictures | None) -> _MaskFile:
    path, has_threshold = f"{folder}/{name}", tracer.options.threshold is not None
    mask = open_labels(path, has_threshold, in_pixels=True)
    height, width = check_annotated_size(path, *mask.view.source.shape)
    split = split_of(name)[0]
    if pictures is not None:
        name, size = pictures.find(stem_of(name), path)
        if size != (width, height):
            raise ValueError(f"{path} is {width} × {height}, but {name} is {size[0]} × {size[1]}")
    (levels,), counted = mask.read((0,), 0, height)
    if counted is not None:
        levels = np.where(counted, levels, np.nan if has_threshold else 0)
    levels, labels = (levels, None) if has_threshold else _as_levels(levels, path)
    image = {"file_name": name, "width": width, "height": height} | split_field(name, split)
    return _MaskFile(image, tracer.cut_out(levels)[0], labels)


def _as_levels(mask: Array, name: str) -> tuple[Array, Array | None]:
    """A cutout holds bytes or positive int32. Other labels are ranked, and come with a table."""
    if mask.dtype == np.uint8:
        return mask, None
    if mask.dtype == np.uint16 or (
        mask.dtype.kind != "f" and 0 <= mask.min() <= mask.max() < 2**31
    ):
        return mask.astype(np.int32), None
    is_labelled = (mask < 0) | (mask > 0)  # NaN is background too
    values, ranks = np.unique(mask[is_labelled], return_inverse=True)
    levels = np.zeros(mask.shape, np.int32)
    levels[is_labelled] = ranks + 1
    return levels, whole_labels(values, name)


def _is_binary(classes: list[int], given: Categories | None) -> bool:
    """Whether the masks' one value only marks the objects, and is no class's number."""
    if len(classes) > 1:
        return False
    if given is None:
        return not any(1 < value < _WHITE for value in classes)
    return not has_ids(given) and len(categories_from(given)) == 1


def _categories_of(
    given: Categories | None, classes: list[int] | None, is_binary: bool, form: str
) -> list[Record]:
    """`classes` are the masks' values, if those are classes."""
    if given is None:
        if is_binary or not classes:
            return [{"id": 1, "name": "object"}]
        if form == "yolo":  # a value's class must not depend on which others occur
            if classes[0] < 1 or classes[-1] > _WHITE:
                raise ValueError(
                    f"the masks' values, {classes[0]} to {classes[-1]}, are no class numbers; pass "
                    "categories=, with a name for each value"
                )
            classes = list(range(1, classes[-1] + 1))
        return [{"id": value, "name": str(value)} for value in classes]
    records = categories_from(given)
    if not records or (len(records) > 1 and classes is None):
        raise ValueError(
            "the values of a label image are instances, so they take one category; "
            "if they are classes, pass split=True"
        )
    return records
