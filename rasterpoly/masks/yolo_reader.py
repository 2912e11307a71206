"""Reading a YOLO dataset: a text file for each image, with a line for each instance."""

from pathlib import Path

import numpy as np

from rasterpoly.adapters.rasters.pictures import files_in
from rasterpoly.core.jit import Array
from rasterpoly.masks.dataset import Dataset, Record, unknown_category
from rasterpoly.masks.images import Images, Pictures, stem_of
from rasterpoly.masks.rings import areas_in, box_ring, checked_ring
from rasterpoly.masks.yolo_writer import INSET, MOST_CLASSES

_CLASS_LIST = "classes.txt"
_OVERHANG = 0.1  # of the image; numbers further outside it are not shares of its size


def _label_files(path: Path) -> tuple[Path, list[str]]:
    """The folder that they are in, and their names in it."""
    if path.suffix.lower() == ".txt" and not path.is_dir():
        return path.parent, [path.name]
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder {path}")
    root = path if path.is_dir() else path.parent
    names = [name for name in files_in(root, {".txt"}) if Path(name).name != _CLASS_LIST]
    if in_labels := [name for name in names if "labels" in Path(name).parts]:
        return root, in_labels
    return root, [
        name for name in names if not Path(name).name.lower().startswith(("readme", "licen"))
    ]


def read_yolo(path: Path, images: Images | None) -> Dataset:
    root, files = _label_files(path)
    if not files:
        raise ValueError(f"{root} holds no YOLO labels, which are .txt files")
    names = _class_names(path, root)
    categories = [{"id": number, "name": name} for number, name in enumerate(names or (), 1)]
    if (root / "labels").is_dir() and all(file.startswith("labels/") for file in files):
        root, files = root / "labels", [file.removeprefix("labels/") for file in files]
    pictures = Pictures(_beside(root) if images is None else images)
    records: dict[str, Record] = {}
    annotations: list[Record] = []
    drawn: list[list[Array]] = []
    for file in files:
        name, size = pictures.find(_swapped(stem_of(file)), str(root / file))
        image = records.setdefault(name, _image(len(records) + 1, name, size))
        for line, words in enumerate(map(str.split, _read_text(root / file).splitlines()), 1):
            if words:
                where = f"{root / file}, line {line},"
                number, ring, more = _parse(words, size, where)
                if names is not None and number >= len(names):
                    raise unknown_category(where, number, categories)
                drawn.append([ring])
                annotations.append(
                    {"id": len(drawn), "image_id": image["id"], "category_id": number + 1} | more
                )
    if names is None:
        count = max((each["category_id"] for each in annotations), default=0)
        categories = [{"id": number + 1, "name": str(number)} for number in range(count)]
    if images is None and root.name == "labels" and path != root / files[0]:
        for name in pictures.names:  # an image with no file of labels is background
            if name not in records:
                records[name] = _image(len(records) + 1, name, pictures.size_of(name))
    return Dataset(areas_in(drawn), annotations, list(records.values()), categories)


def _image(number: int, name: str, size: tuple[int, int]) -> Record:
    return {"id": number, "file_name": name, "width": size[0], "height": size[1]}


def _swapped(name: str) -> str:
    """A picture's path is that of its labels, with "images" for the last "labels"."""
    return "/images/".join(f"/{name}/".rsplit("/labels/", 1))[1:-1]


def _beside(labels: Path) -> Path:
    pictures = Path(_swapped(labels.absolute().as_posix()))
    return pictures if pictures.is_dir() else labels


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError as error:
        raise ValueError(f"{path} is not UTF-8 text") from error


def _class_names(path: Path, root: Path) -> list[str] | None:
    """Read them from the YAML that was given, or the one in or above the folder of labels."""
    import yaml

    parts = root.absolute().parts
    depth = parts[::-1].index("labels") + 1 if "labels" in parts[-2:] else 0
    folders = [root, *root.absolute().parents[depth - 1 : depth + 1]] if depth else [root]
    is_given = path.suffix.lower() in (".yaml", ".yml")
    for folder in folders:
        found = []
        for file in [path] if is_given else sorted(folder.glob("*.y*ml")):
            try:  # as text, so that a class called "no" is not False
                content = yaml.load(_read_text(file), yaml.BaseLoader)
            except yaml.YAMLError as error:
                raise ValueError(f"{file} is not YAML: {error}") from error
            if isinstance(content, dict) and "names" in content:
                found.append(_names_in(content, file))
        if any(each != found[0] for each in found):
            raise ValueError(f"{folder} has YAML files with different names; give the path of one")
        if found:
            return found[0]
    lists = [each for each in (root / _CLASS_LIST, root / "labels" / _CLASS_LIST) if each.exists()]
    return [line.strip() for line in _read_text(lists[0]).strip().splitlines()] if lists else None


def _names_in(content: Record, file: Path) -> list[str]:
    names = content["names"]
    if "kpt_shape" in content:
        raise ValueError(f"{file} is a dataset of key points, not of masks")
    if isinstance(names, dict) and set(names) == set(map(str, range(len(names)))):
        names = [names[str(number)] for number in range(len(names))]
    if not isinstance(names, list):
        raise ValueError(f"the names in {file} must be a list, or be numbered from 0")
    return list(map(str, names))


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
    corners = ring.round()
    ring = np.where(np.abs(ring - corners) < 2 * INSET, corners, ring)
    return int(number), ring, {"score": float(numbers[-1])} if has_score else {}
