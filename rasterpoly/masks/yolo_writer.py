"""Writing a YOLO dataset, with vertices placed for the way in which Ultralytics fills them.

It drops each coordinate's fraction, and fills every pixel that the path then touches. A true
outline would so gain a pixel on some sides. An outline along pixel edges is therefore drawn a hair
inside them, and any other is drawn in by half a pixel in x and in y.
"""

import logging
import math
import re
import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any

import orjson

from rasterpoly.adapters.rasters.pictures import files_in
from rasterpoly.core.flat import Flat, rings_of
from rasterpoly.core.jit import Array, helper, inlined, kernel
from rasterpoly.core.options import PathLike
from rasterpoly.core.winding import wind_rings
from rasterpoly.export.staging import staged_in_folder
from rasterpoly.masks.bridges import bridged
from rasterpoly.masks.dataset import AnnotationCounts, Dataset, Record
from rasterpoly.masks.images import stem_of
from rasterpoly.masks.splits import SPLITS, split_of
from rasterpoly.masks.yolo_yaml import DRAWN_IN, read_yaml

INSET = 0.01  # pixels: well above float32's rounding, and too little to see
MOST_CLASSES = 100_000
LABELS, YAML = "labels", "data.yaml"
_LEAST_SINE = 0.25  # edges that are nearer to parallel have no reliable meeting point


def check_yolo_target(path: PathLike, overwrite: bool) -> None:
    """Only the labels and the YAML are ever replaced, so the images may be there already."""
    folder = Path(path)
    if not folder.absolute().parent.is_dir():
        raise FileNotFoundError(f"cannot write {folder}: the folder {folder.parent} does not exist")
    is_named_as_a_file = folder.suffix.lower() in (".json", ".txt", ".yaml")
    if is_named_as_a_file or (folder.exists() and not folder.is_dir()):
        raise NotADirectoryError(f"a YOLO dataset is a folder, and {folder} is a file's name")
    for old in (folder / LABELS, folder / YAML):
        if old.exists() and not overwrite:
            raise FileExistsError(f"{old} exists; pass overwrite=True to replace it")
    for file in (folder / LABELS).rglob("*"):
        if not file.is_dir() and file.suffix not in (".txt", ".cache") and file.name[0] != ".":
            raise FileExistsError(f"replacing {folder / LABELS} would lose {file}; move it first")


def write_yolo(
    dataset: Dataset, path: PathLike, overwrite: bool, keep_crowds: bool
) -> AnnotationCounts:
    import yaml

    check_yolo_target(path, overwrite)
    old, files = Path(path, LABELS), _label_names(dataset.images)
    written = {split_of(name)[1] for name in files}
    kept = _other_splits(old, files, written)
    splits, note = _splits([*files, *kept])
    names, drawn_in = [each["name"] for each in dataset.categories], []
    if kept and Path(path, YAML).exists() and (before := read_yaml(Path(path, YAML))):
        names = _shared_names(names, before.names or [], before.file)
        drawn_in = [each for each in before.drawn_in if each.partition("/")[2] not in written]
    classes = {each["id"]: number for number, each in enumerate(dataset.categories)}
    paths, offsets, has_shrunk = moved_paths(dataset.geometry, inwards=True)
    if has_shrunk:
        drawn_in += sorted(f"{LABELS}/{folder}".rstrip("/") for folder in written)
    rows_of = _rows_by_image(dataset.annotations, offsets, keep_crowds)

    with staged_in_folder(path, [LABELS, YAML]) as temporary:
        if kept:
            replaced = {old / each for each in written}
            replaced |= {each.with_suffix(".cache") for each in replaced}
            shutil.copytree(
                old,
                temporary / LABELS,
                ignore=lambda folder, inside: [
                    each for each in inside if Path(folder, each) in replaced
                ],
            )
        for folder in {(temporary / LABELS / name).parent for name in files} | {temporary / LABELS}:
            folder.mkdir(parents=True, exist_ok=True)
        for image, name in zip(dataset.images, files, strict=True):
            lines = [
                _line(
                    classes[dataset.annotations[row]["category_id"]],
                    paths[offsets[row] : offsets[row + 1]],
                    image,
                )
                for row in rows_of[image["id"]]
            ]
            (temporary / LABELS / name).write_bytes(b"".join(lines))
        described = splits | {"names": dict(enumerate(names))}
        if drawn_in:
            described[DRAWN_IN] = drawn_in
        text = yaml.safe_dump(described, sort_keys=False, allow_unicode=True)
        (temporary / YAML).write_text(text, "utf-8")
        check_yolo_target(path, overwrite)  # something may have appeared meanwhile
    if note:
        logging.getLogger("rasterpoly").warning("%s: %s", Path(path, YAML), note)
    count = sum(map(len, rows_of.values()))
    return AnnotationCounts(count, len(files), len(dataset.annotations) - count)


def moved_paths(shapes: Flat, inwards: bool) -> tuple[Array, Array, bool]:
    """One path for each row, their offsets, and whether any moved by more than a hair."""
    shapes = shapes._replace(coords=shapes.coords.copy())
    wind_rings(shapes)
    moved, has_shrunk = _drawn_in(shapes, inwards)
    paths, offsets = bridged(moved, shapes.ring_offsets, shapes.part_offsets[shapes.row_offsets])
    return paths, offsets, has_shrunk


def _rows_by_image(
    annotations: list[Record], offsets: Array, keep_crowds: bool
) -> defaultdict[Any, list[int]]:
    rows_of = defaultdict(list)
    for row, annotation in enumerate(annotations):
        if offsets[row] < offsets[row + 1] and (keep_crowds or not annotation.get("iscrowd")):
            rows_of[annotation["image_id"]].append(row)
    if offsets[-1] and not rows_of:
        raise ValueError(
            "every annotation has iscrowd 1, and YOLO has no crowds; pass keep_crowds=True to "
            "write each as one instance"
        )
    return rows_of


def _line(number: int, path: Array, image: Record) -> bytes:
    size = image["width"], image["height"]
    inside = path.clip(INSET, (size[0] - INSET, size[1] - INSET))
    shares = (inside / size).round(len(str(max(size))) + 3).ravel()
    listed = orjson.dumps(shares, option=orjson.OPT_SERIALIZE_NUMPY)
    return b"%d %s\n" % (number, listed[1:-1].replace(b",", b" "))


def _label_names(images: list[Record]) -> list[str]:
    """The paths stay within the folder of labels, whatever the images' names are."""
    owners: dict[str, str] = {}
    files = []
    for image in images:
        name = image["file_name"]
        parts = _safe_parts(name)
        if any(part.startswith(".") for part in parts):
            raise ValueError(f"Ultralytics passes over hidden files such as {name!r}; rename it")
        if image.get("split") in SPLITS and image["split"] != split_of("/".join(parts))[0]:
            parts.insert(0, image["split"])
        files.append(stem_of("/".join(parts)) + ".txt")
        if files[-1].casefold() in owners:
            raise ValueError(
                f"the images {owners[files[-1].casefold()]!r} and {name!r} would share the file "
                f"{LABELS}/{files[-1]}; rename one"
            )
        owners[files[-1].casefold()] = name
    return files


def _safe_parts(name: str) -> list[str]:
    """A name's folders and file, but for the folder "images" and all that could lead elsewhere."""
    *folders, file = re.split(r"[/\\]", name)
    folders = [each for each in folders if each != "."]
    if not file.strip(". ") or re.search(r"\0|^\w:", file):
        raise ValueError(f"the image {name!r} has no name that a file of labels could take")
    start = len(folders) - folders[::-1].index("images") if "images" in folders else 0
    before, after = folders[: max(start - 1, 0)], folders[start:]
    if not all(map(_is_safe, after)):
        return [file]
    return [*before, *after, file] if all(map(_is_safe, before)) else [*after, file]


def _is_safe(folder: str) -> bool:
    return bool(folder.strip(". ")) and not re.search("[:\0]", folder)


def _other_splits(labels: Path, files: list[str], written: set[str]) -> list[str]:
    """The files of labels that are there already, outside the folders of the written splits."""
    found = files_in(labels, {".txt"}) if labels.is_dir() else []
    found = [name for name in found if name != "classes.txt"]
    kept = [name for name in found if split_of(name)[1] not in written]
    if written == {""} and set(found).isdisjoint(files):  # other images, so perhaps another split
        kept = found
    for name in kept:
        if "" in written or split_of(name)[0] is None:
            raise FileExistsError(
                f"replacing {labels} would lose {labels / name}, since either the old labels or "
                "the new are in no split; name the images as train/a.jpg and val/b.jpg, or "
                "remove that folder"
            )
    return kept


def _shared_names(new: list[str], old: list[str], file: Path) -> list[str]:
    for number, (one, other) in enumerate(zip(new, old, strict=False)):
        if one != other:
            raise ValueError(
                f"class {number} is {other!r} in the splits of {file} that stay, and {one!r} in "
                "the new ones; pass categories=, with the names of that file in order"
            )
    return max(new, old, key=len)


def _splits(files: list[str]) -> tuple[Record, str | None]:
    """The YAML's entries, and what the user should know of them.

    Ultralytics needs both `train` and `val`. With no `path`, it looks beside the YAML.
    """
    examples = {split_of(name): name for name in files}
    if not examples.keys() - {(None, "")}:
        note = "no image is in a folder such as train or val, so all serve to train and to validate"
        return {"train": "images", "val": "images"}, note
    if stray := examples.get((None, "")):
        raise ValueError(
            f"some images are in splits, and that of {LABELS}/{stray} is in none; put it in a "
            "folder named train, val or test"
        )
    found = {
        split: sorted(f"images/{folder}" for each, folder in examples if each == split)
        for split in SPLITS
    }
    notes = []
    if found["test"] and not found["val"]:
        found["val"] = list(found["test"])
        notes.append("there is no val split, so the test images serve to validate")
    for split in ("train", "val"):
        if not found[split]:
            found[split] = [f"images/{split}"]
            notes.append(f"there is no {split} split yet, and training needs one")
    entries = {split: each if len(each) > 1 else each[0] for split, each in found.items() if each}
    return entries, "; ".join(notes)


@kernel
def _drawn_in(shapes: Flat, inwards: bool) -> tuple[Array, bool]:
    """The moved coordinates. The rings must have their insides to the left."""
    has_shrunk, half = False, 0.5 if inwards else -0.5
    coords, moved = shapes.coords, shapes.coords.copy()
    for row in range(len(shapes.kinds)):
        first, stop = rings_of(shapes, row)
        on_pixel_edges = inwards
        for ring in range(first, stop):
            on_pixel_edges &= _is_on_pixel_edges(
                coords[shapes.ring_offsets[ring] : shapes.ring_offsets[ring + 1]]
            )
        for ring in range(first, stop):
            span = slice(shapes.ring_offsets[ring], shapes.ring_offsets[ring + 1])
            _draw_ring_in(coords[span], INSET if on_pixel_edges else half, moved[span])
        has_shrunk |= not on_pixel_edges
    return moved, has_shrunk


@helper
def _is_on_pixel_edges(ring: Array) -> bool:
    for point in range(1, len(ring)):
        x, y = ring[point, 0], ring[point, 1]
        if x % 1 or y % 1 or (x != ring[point - 1, 0] and y != ring[point - 1, 1]):
            return False
    return True


@helper
def _draw_ring_in(ring: Array, inset: float, moved: Array) -> None:
    """Move each edge as far as a square of half-width `inset` reaches. The vertices follow."""
    size = len(ring) - 1
    for point in range(size):
        ax, ay = _inward(ring, point, -1)
        bx, by = _inward(ring, point, 1)
        a_depth, b_depth, sine = abs(ax) + abs(ay), abs(bx) + abs(by), ax * by - ay * bx
        if abs(sine) > _LEAST_SINE:
            dx, dy = (a_depth * by - b_depth * ay) / sine, (b_depth * ax - a_depth * bx) / sine
        else:
            dx, dy = (a_depth * ax + b_depth * bx) / 2, (a_depth * ay + b_depth * by) / 2
        moved[point, 0] += inset * min(max(dx, -2.0), 2.0)
        moved[point, 1] += inset * min(max(dy, -2.0), 2.0)
    moved[size, 0], moved[size, 1] = moved[0, 0], moved[0, 1]


@inlined
def _inward(ring: Array, point: int, way: int) -> tuple[float, float]:
    """The unit normal of the edge after or before a point. Repeated points are passed over."""
    size = len(ring) - 1
    for step in range(1, size):
        other = (point + way * step) % size
        dx, dy = way * (ring[other, 0] - ring[point, 0]), way * (ring[other, 1] - ring[point, 1])
        length = math.hypot(dx, dy)
        if length:
            return -dy / length, dx / length
    return 0.0, 0.0
