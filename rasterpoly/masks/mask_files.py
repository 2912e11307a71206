"""Label images and binary images, as annotations."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rasterpoly.core import flat
from rasterpoly.core.jit import Array
from rasterpoly.core.limits import check_annotated_size
from rasterpoly.core.options import InstanceOptions
from rasterpoly.core.progress import with_progress
from rasterpoly.core.threads import ordered_map, thread_count
from rasterpoly.masks.cutouts import Cutout
from rasterpoly.masks.dataset import Dataset, Record, categories_from, unknown_category
from rasterpoly.masks.images import Pictures, read_mask, stem_of
from rasterpoly.masks.sheets import LEVEL_BITS, Tracer
from rasterpoly.pipeline.regions import grouped


class _Traced(NamedTuple):
    images: list[Record]
    geometry: flat.Flat
    owners: list[int]  # each row's position among all the files
    labels: list[int]


def read_mask_files(
    folder: Path,
    names: list[str],
    options: InstanceOptions,
    split: bool,
    images: Any,
    categories: Any,
    progress: bool,
) -> Dataset:
    """See `rasterpoly.annotate` for the meanings."""
    pictures = None if images is None else Pictures(images)
    tracer = Tracer.of(replace(options, connectivity=8) if split else options)
    tracer = replace(tracer, plan=tracer.plan._replace(by_region=split))

    def trace(share: range) -> _Traced:
        read = [_read(folder, names[each], tracer, pictures) for each in share]
        rows = tracer.trace([cutout for _, cutout in read])
        rows = rows if split else grouped(rows, rows.keys.astype(np.int64))
        owners, labels = (rows.keys >> LEVEL_BITS) + share.start, rows.keys.astype(np.int32)
        return _Traced(
            [image for image, _ in read], rows.geometry, owners.tolist(), labels.tolist()
        )

    shares = tracer.shares(len(names))
    work = ordered_map(trace, shares, thread_count(options.threads))
    traced = list(with_progress(work, len(shares), "annotate", progress, "batch"))
    classes = sorted({label for each in traced for label in each.labels}) if split else None
    records = _categories_of(categories, classes)
    by_value = split and (len(records) > 1 or hasattr(categories, "items"))
    known = {each["id"] for each in records}
    annotations: list[Record] = []
    for each in traced:
        for owner, label in zip(each.owners, each.labels, strict=True):
            category = label if by_value else records[0]["id"]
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


def _read(
    folder: Path, name: str, tracer: Tracer, pictures: Pictures | None
) -> tuple[Record, Cutout]:
    path = folder / name
    mask = read_mask(path, tracer.threshold is not None)
    height, width = check_annotated_size(str(path), *mask.shape)
    if pictures is not None:
        name, size = pictures.find(stem_of(name), str(path))
        if size != (width, height):
            raise ValueError(f"{path} is {width} × {height}, but {name} is {size[0]} × {size[1]}")
    levels = mask if tracer.threshold is not None else _as_labels(mask, path)
    return {"file_name": name, "width": width, "height": height}, tracer.cut_out(levels)[0]


def _as_labels(mask: Array, path: Path) -> Array:
    if mask.dtype == bool:
        return mask.view(np.uint8).clip(0, 1)  # Pillow's True is 255
    if mask.itemsize == 1:
        return mask
    with np.errstate(invalid="ignore"):
        labels = mask.astype(np.int32)
    if mask.dtype.kind == "f" and (labels != mask).any():
        raise ValueError(
            f"{path} holds {mask[labels != mask][0]}, which is no label; pass threshold= "
            "to make a mask of it"
        )
    return labels


def _categories_of(given: Any, classes: list[int] | None) -> list[Record]:
    """`classes` are the masks' values, if those are classes."""
    if given is None:
        several = [{"id": value, "name": str(value)} for value in classes or ()]
        return several if len(several) > 1 else [{"id": 1, "name": "object"}]
    records = categories_from(given)
    if not records or (len(records) > 1 and classes is None):
        raise ValueError(
            "the values of a label image are instances, so they take one category; "
            "if they are classes, pass split=True"
        )
    return records
