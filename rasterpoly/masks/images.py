"""The pictures that annotations belong to: finding them, their sizes, and reading masks."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rasterpoly.core.jit import Array
from rasterpoly.core.limits import check_annotated_size

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tif", ".tiff"}
_ORIENTATION_TAG, _QUARTER_TURNS = 274, (6, 8)

Size = tuple[int, int]  # width and height


def files_in(folder: Path, suffixes: set[str]) -> list[str]:
    """At any depth and in any letter case, by name, but not the hidden ones."""
    if not folder.is_dir():
        raise FileNotFoundError(f"there is no folder {folder}")
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        above = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        found += [
            above + name
            for name in names
            if name[0] != "." and name[name.rfind(".") :].lower() in suffixes
        ]
    return sorted(found)


def stem_of(name: str) -> str:
    folder, slash, file = name.rpartition("/")
    return folder + slash + (file.rpartition(".")[0] or file)


class Pictures:
    """The argument `images`: a folder, a mapping of names to sizes, or one size for all."""

    def __init__(self, given: Any) -> None:
        self.given, self.names = given, []
        if isinstance(given, str | os.PathLike):
            self.names = files_in(Path(given), SUFFIXES)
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

    def find(self, stem: str, where: str) -> tuple[str, Size]:
        """The name and size of the picture with this path, or else file name, and any suffix."""
        if not isinstance(self.given, str | os.PathLike | Mapping | None):
            return stem, self._checked(self.given, where)
        found = self.by_stem.get(stem) or self.by_stem.get(stem.rpartition("/")[2], [])
        found = [name for name in found if stem_of(name) == stem] or found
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
        with _opened(Path(self.given, name)) as image:
            # Training reads a JPEG the way up that its camera was held.
            is_turned = (
                image.format in ("JPEG", "MPO")
                and image.getexif().get(_ORIENTATION_TAG) in _QUARTER_TURNS
            )
            return (image.height, image.width) if is_turned else image.size

    @staticmethod
    def _checked(size: Any, where: str) -> Size:
        height, width = check_annotated_size(where, size[1], size[0])
        return width, height


def read_mask(path: Path, has_threshold: bool) -> Array:
    """Levels, a palette's positions, or colours as 0xRRGGBB. What is transparent is 0."""
    with _opened(path) as image:
        if image.format == "JPEG" and not has_threshold:
            raise ValueError(f"{path} is a JPEG, which blurs labels; pass threshold=")
        if getattr(image, "is_animated", False):
            raise ValueError(f"{path} has several pages; save each by itself")
        if image.mode == "P" and not has_threshold:
            return np.asarray(image)
        if image.mode != "P" and len(image.getbands()) == 1:
            return np.asarray(image)
        red, green, blue, alpha = np.asarray(image.convert("RGBA")).transpose(2, 0, 1)
    if not alpha.all() and not (red | green | blue)[alpha > 0].any():  # drawn in black on nothing
        return np.asarray(alpha)
    if has_threshold or (np.array_equal(red, green) and np.array_equal(red, blue)):
        return np.asarray(np.maximum(np.maximum(red, green), blue) * (alpha > 0))
    return np.asarray(((red.astype(np.uint32) << 8 | green) << 8 | blue) * (alpha > 0))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise OSError(f"cannot read {path}: {error}") from error
