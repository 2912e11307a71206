"""Writing COCO files, whose polygons and run lengths give pycocotools the same pixels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from rasterpoly.core import flat
from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.core.options import PathLike
from rasterpoly.crossing.scanline import Window, scan, zones_of
from rasterpoly.export.staging import staged
from rasterpoly.masks import run_lengths
from rasterpoly.masks.bridges import bridged
from rasterpoly.masks.dataset import AnnotationCounts, Dataset, Record

_ROWS_AT_A_TIME = 2**10
_DECIMALS = 6


def write_coco(dataset: Dataset, path: PathLike, form: str, overwrite: bool) -> AnnotationCounts:
    sizes = {each["id"]: (each["height"], each["width"]) for each in dataset.images}
    is_results, count = form == "coco-results", 0
    if (
        is_results
        and not dataset.has_own_ids
        and any("score" in each for each in dataset.annotations)
    ):
        raise ValueError(
            "results name images and categories only by the ids of the annotation file that they "
            "are scored against; pass images=, the path of that file"
        )
    # pycocotools wants an `info` before it loads results.
    head: Record = (
        {"info": {}} | dataset.about | {"images": dataset.images, "categories": dataset.categories}
    )
    with staged(path, overwrite) as temporary, temporary.open("wb") as file:
        file.write(b"[" if is_results else _as_json(head, "the images")[:-1] + b',"annotations":[')
        for start in range(0, len(dataset.annotations), _ROWS_AT_A_TIME):
            some = dataset.annotations[start : start + _ROWS_AT_A_TIME]
            shapes = flat.between(dataset.geometry, start, start + len(some))
            for annotation, shape in zip(some, _shapes(shapes, some, sizes, form), strict=True):
                if shape is not None:
                    text = _as_json(
                        _record(annotation, shape, is_results), f"annotation {annotation['id']}"
                    )
                    file.write((b",\n" if count else b"\n") + text)
                    count += 1
        file.write(b"\n]\n" if is_results else b"\n]}\n")
    return AnnotationCounts(count, len(dataset.images), len(dataset.annotations) - count)


def _record(annotation: Record, shape: Record, is_results: bool) -> Record:
    if not is_results:
        return annotation | {"iscrowd": int(annotation.get("iscrowd") or 0)} | shape
    if "score" not in annotation:
        raise ValueError(f"annotation {annotation['id']} has no score, which a result needs")
    # Given a bbox, pycocotools would take the box's area for the mask's.
    return annotation | {"segmentation": shape["segmentation"]}


def _as_json(content: Record, name: str) -> bytes:
    try:
        return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError as error:
        raise TypeError(f"{name} cannot be written as JSON: {error}") from error


def _shapes(
    shapes: Flat, annotations: list[Record], sizes: dict[Any, tuple[int, int]], form: str
) -> list[Record | None]:
    """Give each one's area, bbox and segmentation, or None if it has no area. Crowds are runs."""
    is_crowd = np.array([bool(each.get("iscrowd")) for each in annotations])
    is_present = np.diff(shapes.coord_offsets) > 0
    as_runs = is_present & (is_crowd | (form != "coco"))
    found: list[Record | None] = [None] * len(annotations)
    if len(rows := np.flatnonzero(is_present & ~as_runs)):
        for row, shape in zip(rows.tolist(), _as_polygons(flat.take(shapes, rows)), strict=True):
            found[row] = shape
    if len(rows := np.flatnonzero(as_runs)):
        own = [sizes[each["image_id"]] for each in annotations]
        swapped = zones_of(shapes._replace(coords=shapes.coords[:, ::-1].copy()))
        height, width = np.max(own, axis=0).tolist()
        for spans in scan(swapped, rows, Window(0, width, 0, height), by_coverage=False):
            for place, row in enumerate(spans.zones.tolist()):
                flips = run_lengths.flips_of(spans, place, *own[row])
                found[row] = _as_runs(flips, own[row], is_listed=form == "coco")
    return found


def _as_polygons(shapes: Flat) -> Iterator[Record]:
    """A path for each piece, with its holes bridged. pycocotools unites the pieces."""
    paths, offsets = bridged(shapes.coords, shapes.ring_offsets, shapes.part_offsets)
    boxes, numbers, ends = flat.bounds(shapes), _tidy(paths.ravel()), (2 * offsets).tolist()
    boxes[:, 2:] -= boxes[:, :2]
    parts = shapes.row_offsets.tolist()
    for row, (area, box) in enumerate(
        zip(_tidy(flat.areas(shapes)).tolist(), _tidy(boxes).tolist(), strict=True)
    ):
        own = range(parts[row], parts[row + 1])
        polygons = [
            numbers[ends[part] : ends[part + 1]] for part in own if ends[part] < ends[part + 1]
        ]
        yield {"area": area, "bbox": box, "segmentation": polygons}


def _tidy(numbers: Array) -> Array:
    whole = numbers.astype(np.int64)
    return whole if (whole == numbers).all() else numbers.round(_DECIMALS)


def _as_runs(flips: Array, size: tuple[int, int], is_listed: bool) -> Record:
    height, width = size
    runs = run_lengths.runs_of(flips, height * width)
    left, top, right, bottom = run_lengths.extent_of(flips, height) if len(flips) else (0, 0, 0, 0)
    counts = runs if is_listed else run_lengths.pack(runs).tobytes().decode()
    return {
        "area": int(runs[1::2].sum()),
        "bbox": [left, top, right - left, bottom - top],
        "segmentation": {"size": [height, width], "counts": counts},
    }
