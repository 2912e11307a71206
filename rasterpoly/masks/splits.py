"""Which images are for training, validation and testing, as their folders' names say."""

import re
from functools import lru_cache

SPLITS = ("train", "val", "test")
_SPLIT_OF_WORD = {
    "train": "train", "training": "train", "test": "test", "testing": "test",
    "val": "val", "valid": "val", "validation": "val", "minival": "val",
}  # fmt: skip


def split_of(name: str) -> tuple[str | None, str]:
    """A file's split, and its path as far as the first folder that names one, as val2017 does."""
    return _split_of_folder(name.rpartition("/")[0])


@lru_cache(maxsize=256)
def _split_of_folder(path: str) -> tuple[str | None, str]:
    folders = path.split("/")
    for depth, folder in enumerate(folders, 1):
        words = re.findall("[A-Z]?[a-z]+|[A-Z]+", folder)
        named = {_SPLIT_OF_WORD.get(word.lower().removesuffix("set")) for word in words} - {None}
        if len(named) == 1:
            return named.pop(), "/".join(folders[:depth])
    return None, ""


def split_field(name: str, split: str | None) -> dict[str, str]:
    """What an image's record needs, so that a split which its name does not show is not lost."""
    return {} if split in (None, split_of(name)[0]) else {"split": str(split)}
