"""The pictures that annotations belong to: their names and sizes."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rasterpoly.adapters.rasters.pictures import SUFFIXES, files_in, picture_size
from rasterpoly.core.limits import check_annotated_size
from rasterpoly.core.options import PathLike

PICTURE_SUFFIXES = {*SUFFIXES, ".avif", ".heic", ".heif", ".jp2", ".mpo"}  # Ultralytics takes these
Size = tuple[int, int]  # width and height
Images = PathLike | Mapping[str, Size] | Size


def stem_of(name: str) -> str:
    folder, slash, file = name.rpartition("/")
    return folder + slash + (file.rpartition(".")[0] or file)


def is_truth_file(images: object) -> bool:
    """Whether the argument `images` is the annotation file that results were made for."""
    return isinstance(images, str | os.PathLike) and Path(images).is_file()


class Pictures:
    """The argument `images`: a folder, a mapping of names to sizes, or one size for all."""

    def __init__(self, given: Images | None) -> None:
        self.given: Any = given
        self.names = []
        if isinstance(given, str | os.PathLike):
            self.names = files_in(Path(given), PICTURE_SUFFIXES, hidden=True)
        elif isinstance(given, Mapping):
            self.names = list(map(str, given))
        elif given is not None and np.shape(given) != (2,):
            raise TypeError(
                "images must be a folder, a mapping of names to sizes, or one (width, height); "
                f"got {given!r}"
            )
        self.by_stem: dict[str, list[str]] = {}
        for name in self.names:
            for key in {stem_of(name), stem_of(name).rpartition("/")[2]}:
                self.by_stem.setdefault(key, []).append(name)

    def named(self, stem: str) -> list[str]:
        found = self.by_stem.get(stem) or self.by_stem.get(stem.rpartition("/")[2], [])
        return [name for name in found if stem_of(name) == stem] or found

    def find(self, stem: str, where: str) -> tuple[str, Size]:
        """The name and size of the picture with this path, or else file name, and any suffix."""
        if not isinstance(self.given, str | os.PathLike | Mapping | None):
            return stem, self._checked(self.given, where)
        found = self.named(stem)
        if len(found) > 1:
            raise ValueError(f"{where} could belong to {found[0]} or {found[1]}; rename one")
        if not found:
            raise ValueError(
                f"{where} has no image size, since no image is named {stem}; pass images=, "
                "the folder that holds it"
            )
        return found[0], self.size_of(found[0])

    def size_of(self, name: str) -> Size:
        if isinstance(self.given, Mapping):
            return self._checked(self.given[name], name)
        return picture_size(Path(self.given, name))

    @staticmethod
    def _checked(size: Any, where: str) -> Size:
        height, width = check_annotated_size(where, size[1], size[0])
        return width, height
