"""Writing a YOLO dataset, with vertices placed for the way in which Ultralytics fills them.

It drops each coordinate's fraction, and fills every pixel that the path then touches. A true
outline would so gain a pixel on some sides. An outline along pixel edges is therefore drawn a hair
inside them, and any other is drawn in by half a pixel in x and in y.
"""

import math
import re
from collections import defaultdict
from pathlib import Path

import orjson

from rasterpoly.core.flat import Flat, rings_of
from rasterpoly.core.jit import Array, helper, inlined, kernel
from rasterpoly.core.options import PathLike
from rasterpoly.core.winding import wind_rings
from rasterpoly.export.staging import staged_in_folder
from rasterpoly.masks.bridges import bridged
from rasterpoly.masks.dataset import AnnotationCounts, Dataset, Record
from rasterpoly.masks.images import stem_of

INSET = 0.01  # pixels: well above float32's rounding, and too little to see
MOST_CLASSES = 100_000
_LABELS, _YAML = "labels", "data.yaml"
_LEAST_SINE = 0.25  # edges that are nearer to parallel have no reliable meeting point


def check_yolo_target(path: PathLike, overwrite: bool) -> None:
    """Only the labels and the YAML are ever replaced, so the images may be there already."""
    folder = Path(path)
    if not folder.absolute().parent.is_dir():
        raise FileNotFoundError(f"cannot write {folder}: the folder {folder.parent} does not exist")
    is_named_as_a_file = folder.suffix.lower() in (".json", ".txt", ".yaml")
    if is_named_as_a_file or (folder.exists() and not folder.is_dir()):
        raise NotADirectoryError(f"a YOLO dataset is a folder, and {folder} is a file's name")
    for old in (folder / _LABELS, folder / _YAML):
        if old.exists() and not overwrite:
            raise FileExistsError(f"{old} exists; pass overwrite=True to replace it")
    for file in (folder / _LABELS).rglob("*"):
        if not file.is_dir() and file.suffix not in (".txt", ".cache") and file.name[0] != ".":
            raise FileExistsError(f"replacing {folder / _LABELS} would lose {file}; move it first")


def write_yolo(dataset: Dataset, path: PathLike, overwrite: bool) -> AnnotationCounts:
    import yaml

    check_yolo_target(path, overwrite)
    files = _label_names(dataset.images)
    classes = {each["id"]: number for number, each in enumerate(dataset.categories)}
    shapes = dataset.geometry._replace(coords=dataset.geometry.coords.copy())
    wind_rings(shapes)
    paths, offsets = bridged(
        _drawn_in(shapes), shapes.ring_offsets, shapes.part_offsets[shapes.row_offsets]
    )
    rows_of = defaultdict(list)
    for row, annotation in enumerate(dataset.annotations):
        if offsets[row] < offsets[row + 1] and not annotation.get("iscrowd"):
            rows_of[annotation["image_id"]].append(row)

    with staged_in_folder(path, [_LABELS, _YAML]) as temporary:
        for folder in {(temporary / _LABELS / name).parent for name in files} | {
            temporary / _LABELS
        }:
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
            (temporary / _LABELS / name).write_bytes(b"".join(lines))
        names = {number: each["name"] for number, each in enumerate(dataset.categories)}
        text = yaml.safe_dump(
            _splits(files) | {"names": names}, sort_keys=False, allow_unicode=True
        )
        (temporary / _YAML).write_text(text, "utf-8")
        check_yolo_target(path, overwrite)  # something may have appeared meanwhile
    count = sum(map(len, rows_of.values()))
    return AnnotationCounts(count, len(files), len(dataset.annotations) - count)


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
    for name in (image["file_name"] for image in images):
        parts = _safe_parts(name)
        files.append(stem_of("/".join(parts)) + ".txt")
        if files[-1].casefold() in owners:
            raise ValueError(
                f"the images {owners[files[-1].casefold()]!r} and {name!r} would share the file "
                f"{_LABELS}/{files[-1]}; rename one"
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


def _splits(files: list[str]) -> dict[str, str]:
    """Ultralytics needs both `train` and `val`. With no `path`, it looks beside the YAML."""
    folders = {name.partition("/")[0] for name in files}
    if "train" not in folders or not folders <= {"train", "val", "valid", "test"}:
        return {"train": "images", "val": "images"}
    val = next(name for name in ("val", "valid", "train") if name in folders)
    splits = {"train": "images/train", "val": f"images/{val}"}
    return splits | {"test": "images/test"} if "test" in folders else splits


@kernel
def _drawn_in(shapes: Flat) -> Array:
    """The coordinates, moved inwards. The rings must have their insides to the left."""
    coords, moved = shapes.coords, shapes.coords.copy()
    for row in range(len(shapes.kinds)):
        first, stop = rings_of(shapes, row)
        on_pixel_edges = True
        for ring in range(first, stop):
            on_pixel_edges &= _is_on_pixel_edges(
                coords[shapes.ring_offsets[ring] : shapes.ring_offsets[ring + 1]]
            )
        for ring in range(first, stop):
            span = slice(shapes.ring_offsets[ring], shapes.ring_offsets[ring + 1])
            _draw_ring_in(coords[span], INSET if on_pixel_edges else 0.5, moved[span])
    return moved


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
