"""A YOLO dataset's YAML file, and the folders and lists of images that it leads to."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rasterpoly.masks.splits import SPLITS

DRAWN_IN = "drawn_in"  # our own key: the folders in which outlines were moved half a pixel inwards
_NOTHING = ("", "null", "~")


class DataYaml(NamedTuple):
    file: Path
    names: list[str] | None
    root: str
    entries: list[tuple[str, str]]  # a split, and one of its folders or lists of images
    drawn_in: list[str]


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError as error:
        raise ValueError(f"{path} is not UTF-8 text") from error


def read_yaml(file: Path) -> DataYaml | None:
    """Give None if it describes no dataset."""
    import yaml

    try:  # as text, so that a class called "no" is not False
        content = yaml.load(read_text(file), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{file} is not YAML: {error}") from error
    if not isinstance(content, dict) or not content.keys() & {"names", "nc"}:
        return None
    if "kpt_shape" in content:
        raise ValueError(f"{file} is a dataset of key points, not of masks")
    content.setdefault("val", content.get("validation", ""))

    def texts(key: str) -> list[str]:
        given = content.get(key, "")
        listed = _checked_texts(given if isinstance(given, list) else [given], key, file)
        return [each for each in listed if each not in _NOTHING]

    entries = [(split, entry) for split in SPLITS for entry in texts(split)]
    names = _names_in(content["names"], file) if "names" in content else None
    return DataYaml(file, names, next(iter(texts("path")), ""), entries, texts(DRAWN_IN))


def _names_in(names: Any, file: Path) -> list[str]:
    if isinstance(names, dict) and set(names) == set(map(str, range(len(names)))):
        names = [names[str(number)] for number in range(len(names))]
    if not isinstance(names, list):
        raise ValueError(f"the names in {file} must be a list, or be numbered from 0")
    return _checked_texts(names, "names", file)


def _checked_texts(listed: list[Any], key: str, file: Path) -> list[str]:
    for number, each in enumerate(listed):
        if not isinstance(each, str):  # it is not shown, since aliases can make it vast
            raise ValueError(f"entry {number} of {key} in {file} must be text, and is nested")
    return listed


def swapped(path: str, old: str, new: str) -> str:
    """The paths of a picture and its labels differ in the last folder "images" or "labels"."""
    return f"/{new}/".join(f"/{path}/".rsplit(f"/{old}/", 1))[1:-1]


def labels_of(images: Path) -> Path:
    return Path(swapped(images.as_posix(), "images", "labels"))


def root_of(data: DataYaml, is_folder_given: bool) -> Path:
    """Ultralytics looks for `path` in the working folder, and then in one that its settings name.

    The YAML's own folder stands for the second. A dataset that was moved still has its old `path`.
    """
    home = _plain(data.file).parent
    places = [_plain(home / data.root)]
    if data.root:
        places.append(_plain(Path(data.root)))
    if is_folder_given:
        places = [each for each in places if each.is_relative_to(home)]
    roots = {
        each.resolve(): each
        for each in places
        if any(_place_of(entry, each) for _, entry in data.entries)
    }
    if len(roots) > 1:
        raise ValueError(
            f"the path in {data.file} could be {places[0]} or {places[1]}; make it absolute"
        )
    if roots or is_folder_given or not data.root or home.name == Path(data.root).name:
        return next(iter(roots.values()), home)
    raise FileNotFoundError(
        f"{data.file} has the path {data.root}, which holds none of its splits; correct it, or "
        "give the dataset's folder"
    )


def places_in(data: DataYaml, root: Path) -> Iterator[tuple[str, Path, bool]]:
    """Each split's folders and single images, and which are folders. Only labels need exist."""
    places = [_place_of(entry, root) for _, entry in data.entries]
    if not any(places):
        raise FileNotFoundError(
            f"{data.file} names {data.entries[0][1]}, which is not in {root}; correct it, or give "
            "the folder of labels"
        )
    for (split, entry), place in zip(data.entries, places, strict=True):
        if place is None:
            logging.getLogger("rasterpoly").warning(
                "%s names %s for %s, and there is no such folder or list", data.file, entry, split
            )
        elif not place.is_file():
            yield split, place, True
        else:
            for line in filter(None, map(str.strip, read_text(place).splitlines())):
                image = _plain(place.parent / line if line.startswith("./") else Path(line))
                if not image.is_file() and not labels_of(image).with_suffix(".txt").is_file():
                    raise FileNotFoundError(
                        f"{place} lists {line}, and there is no {image}; a line that starts with "
                        "./ is relative to the list"
                    )
                yield split, image, False


def _place_of(entry: str, root: Path) -> Path | None:
    """Roboflow writes ../train/images for train/images, and Ultralytics tries both."""
    places = (_plain(root / each) for each in (entry, entry.removeprefix("../")))
    return next((each for each in places if each.exists() or labels_of(each).is_dir()), None)


def _plain(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100  `resolve` would follow a link named images
