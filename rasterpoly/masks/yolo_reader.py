"""Reading a YOLO dataset: a text file for each image, with a line for each instance."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rasterpoly.adapters.rasters.pictures import files_in, picture_size
from rasterpoly.core import flat
from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array
from rasterpoly.masks.dataset import Dataset, Record, unknown_category
from rasterpoly.masks.images import PICTURE_SUFFIXES, Images, Pictures, Size, stem_of
from rasterpoly.masks.rings import areas_in, box_ring, checked_ring
from rasterpoly.masks.splits import split_field, split_of
from rasterpoly.masks.yolo_writer import INSET, MOST_CLASSES, moved_paths
from rasterpoly.masks.yolo_yaml import (
    DataYaml,
    labels_of,
    places_in,
    read_text,
    read_yaml,
    root_of,
    swapped,
)

_CLASS_LIST = "classes.txt"
_OVERHANG = 0.1  # of the image; numbers further outside it are not shares of its size
_MAY_BE_A_NOTE = re.compile(r"(^|/)(classes\.txt|(readme|licen|\.)[^/]*)$", re.IGNORECASE)
_LABEL = re.compile(rb"(\xef\xbb\xbf)?\s*\d[\d.]*([ \t]+[-+.\deE]+){4}")


class _Listing(NamedTuple):
    root: Path
    labels: list[str]  # the files, in the root
    pictures: list[str]  # in the root's twin among the images; some may have no labels
    splits: dict[str, str]  # by the pictures' stems, if a YAML file says


def read_yolo(path: Path, images: Images | None) -> Dataset:
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder {path}")
    folder = path if path.is_dir() else path.parent
    data = _yaml_for(path, folder)
    if data is not None and data.entries and path in (data.file, data.file.parent):
        root, files, own, splits = _chosen_by(data, path.is_dir())
    elif path.suffix.lower() == ".txt" and not path.is_dir():
        root, files, own, splits = folder, [path.name], [], {}
    else:
        root, files, own, splits = _found_in(folder)
    if not files:
        raise ValueError(f"{path} holds no YOLO labels, which are .txt files")
    names = data.names if data is not None else None
    if names is None:
        names = _class_list(folder)
    categories = [{"id": number, "name": name} for number, name in enumerate(names or (), 1)]
    beside = _beside(root)
    pictures = Pictures(beside if images is None else images)
    folders = {name: (root / name).resolve() for name in set(map(_folder_of, files))}
    drawn_in = [(data.file.parent / each).resolve() for each in data.drawn_in] if data else []
    ours = {name for name, each in folders.items() if any(map(each.is_relative_to, drawn_in))}

    records: dict[str, Record] = {}
    annotations: list[Record] = []
    drawn: list[list[Array]] = []
    shrunk: dict[int, Size] = {}

    def enter(stem: str, name: str, size: Size) -> None:
        record = {"id": len(records) + 1, "file_name": name, "width": size[0], "height": size[1]}
        records[name] = record | split_field(name, splits.get(stem, split_of(stem)[0]))

    stems = [swapped(stem_of(file), "labels", "images") for file in files]
    for file, stem in zip(files, stems, strict=True):
        name, size = pictures.find(stem, str(root / file))
        if name in records:
            raise ValueError(f"{root / file} and another file of labels both belong to {name}")
        enter(stem, name, size)
        for line, words in enumerate(map(str.split, read_text(root / file).splitlines()), 1):
            if words:
                where = f"{root / file}, line {line},"
                number, ring, more = _parse(words, size, where)
                if names is not None and number >= len(names):
                    raise unknown_category(where, number, categories)
                corners = ring.round()
                gaps = np.abs(ring - corners)
                is_ours = _folder_of(file) in ours and len(words) > 6
                if is_ours and not INSET / 2 < gaps.max() < 2 * INSET:
                    shrunk[len(drawn)] = size
                else:
                    ring = np.where(gaps < 2 * INSET, corners, ring)
                drawn.append([ring])
                annotations.append(
                    {"id": len(drawn), "image_id": len(records), "category_id": number + 1} | more
                )
    if names is None:
        count = max((each["category_id"] for each in annotations), default=0)
        categories = [{"id": number + 1, "name": str(number)} for number in range(count)]
    labelled = set(stems)
    for name in own:  # an image with no file of labels is background
        if stem_of(name) not in labelled and name not in records:
            enter(stem_of(name), name, picture_size(beside / name))
    geometry = _restored(areas_in(drawn), shrunk)
    sources = [*folders.values(), *([data.file] if data else [])]
    return Dataset(geometry, annotations, list(records.values()), categories, sources=sources)


def _restored(shapes: Flat, sizes: dict[int, Size]) -> Flat:
    """Move the outlines of these rows out again, by as much as the writer moved them in."""
    if not sizes:
        return shapes
    rows = np.array(list(sizes))
    paths, offsets, _ = moved_paths(flat.take(shapes, rows), inwards=False)
    pairs = zip(np.split(paths, offsets[1:-1]), sizes.values(), strict=True)
    return flat.replace_rows(shapes, rows, areas_in([[path.clip(0, size)] for path, size in pairs]))


def _chosen_by(data: DataYaml, is_folder_given: bool) -> _Listing:
    """The images of the YAML's splits, and their labels, as Ultralytics finds them."""
    root = root_of(data, is_folder_given)
    labels: set[str] = set()
    pictures: set[str] = set()
    splits = defaultdict(list)
    for split, place, is_folder in places_in(data, root):
        twin = labels_of(place)
        if is_folder:
            found = [(twin / name).as_posix() for name in _label_files(twin)]
            shown = [(place / name).as_posix() for name in _picture_files(place)]
        else:
            found = [each.as_posix() for each in [twin.with_suffix(".txt")] if each.is_file()]
            shown = [place.as_posix()] if place.is_file() else []
        labels.update(found)
        pictures.update(shown)
        for name in (*found, *shown):
            splits[name].append(split)
    root = Path(os.path.commonpath([root, *labels, *pictures]))
    if all(name.startswith((root / "labels").as_posix() + "/") for name in labels):
        root /= "labels"
    beside = _beside(root)
    files = {name: _within(root, name) for name in sorted(labels)}
    own = {name: _within(beside, name) for name in sorted(pictures)}
    stems = {name: swapped(stem_of(file), "labels", "images") for name, file in files.items()}
    stems |= {name: stem_of(picture) for name, picture in own.items()}
    known = {
        stems[name]: listed[0]
        for name, listed in splits.items()
        if split_of(stems[name])[0] not in listed and not {"train", "val"} <= set(listed)
    }
    return _Listing(root, list(files.values()), list(own.values()), known)


def _folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def _within(folder: Path, name: str) -> str:
    return name.removeprefix(folder.as_posix().rstrip("/") + "/")


def _found_in(root: Path) -> _Listing:
    """All the labels in a folder that no YAML file describes."""
    files = _label_files(root)
    in_labels = [name for name in files if "labels" in name.split("/")]
    if in_labels and all(name.startswith("labels/") for name in in_labels):
        return _found_in(root / "labels")
    pictures = _picture_files(_beside(root))
    if in_labels:
        pictures = [name for name in pictures if "images" in name.split("/")]
    elif _beside(root) == root:  # other folders hold other things, such as masks and plots
        folders = set(map(_folder_of, files))
        pictures = [name for name in pictures if _folder_of(name) in folders]
    return _Listing(root, in_labels or files, pictures, {})


def _label_files(folder: Path) -> list[str]:
    """A name such as classes.txt or license_1.txt may be an image's, so its content decides."""
    return [
        name
        for name in (files_in(folder, {".txt"}, hidden=True) if folder.is_dir() else ())
        if not _MAY_BE_A_NOTE.search(name) or _LABEL.match((folder / name).read_bytes())
    ]


def _picture_files(folder: Path) -> list[str]:
    return files_in(folder, PICTURE_SUFFIXES) if folder.is_dir() else []


def _beside(labels: Path) -> Path:
    pictures = Path(swapped(labels.absolute().as_posix(), "labels", "images"))
    return pictures if pictures.is_dir() and pictures != labels.absolute() else labels


def _yaml_for(path: Path, root: Path) -> DataYaml | None:
    """The YAML that was given, or the one in or above the folder of labels."""
    if path.suffix.lower() in (".yaml", ".yml") and not path.is_dir():
        if (data := read_yaml(path)) is None:
            raise ValueError(f"{path} describes no YOLO dataset, which has names or nc")
        return data
    parts = root.absolute().parts
    depth = parts[::-1].index("labels") + 1 if "labels" in parts[-2:] else 0
    folders = [root, *root.absolute().parents[depth - 1 : depth + 1]] if depth else [root]
    for folder in folders:
        files = (each for each in sorted(folder.glob("*.y*ml")) if not each.name.startswith("._"))
        found = list(filter(None, map(read_yaml, files)))
        meanings = [each[1:] if folder == path else each.names for each in found]
        if any(each != meanings[0] for each in meanings):
            raise ValueError(f"{folder} has YAML files that differ; give the path of one")
        if found:
            return found[0]
    return None


def _class_list(root: Path) -> list[str] | None:
    for file in (root / _CLASS_LIST, root / "labels" / _CLASS_LIST):
        if file.exists() and not _LABEL.match(file.read_bytes()):
            return [line.strip() for line in read_text(file).strip().splitlines()] or None
    return None


def _parse(words: list[str], size: tuple[int, int], where: str) -> tuple[int, Array, Record]:
    """A class, then a box's centre and size or a polygon's vertices, and perhaps a score."""
    has_score = len(words) % 2 == 0
    numbers = checked_ring(words if has_score else [*words, "0"], where).ravel()
    number, shares = numbers[0], numbers[1:-1].reshape(-1, 2)
    if len(shares) < 2 or number % 1 or not 0 <= number < MOST_CLASSES:
        raise ValueError(f"{where} must be a class's number, and then a box or a polygon")
    if np.abs(shares - 0.5).max() > 0.5 + _OVERHANG:
        raise ValueError(
            f"{where} has {shares.flat[np.abs(shares).argmax()]:g}, which is no share of the image"
        )
    ring = shares * size
    if len(ring) == 2:
        ring = box_ring(*ring[0] - ring[1] / 2, *ring[1])
    return int(number), ring, {"score": float(numbers[-1])} if has_score else {}
