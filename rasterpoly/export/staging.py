"""Output that appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]

_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx")


def check_target(path: PathLike, suffixes: Collection[str], overwrite: bool) -> str:
    """Refuse what would fail or do harm, before any work. Returns the suffix in lower case."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in suffixes:
        raise ValueError(
            f"cannot tell the format of {path}; end its name with one of {', '.join(suffixes)}"
        )
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"cannot write {path}: the folder {path.parent} is read-only")
    if not overwrite and (existing := _existing_files(path)):
        raise FileExistsError(
            f"{existing[0]} exists; pass overwrite=True (--overwrite) to replace it"
        )
    return suffix


@contextmanager
def staged(path: PathLike, overwrite: bool) -> Iterator[Path]:
    """A path to write to, in a hidden folder. Its files take their places only on success."""
    suffix = Path(path).suffix.lower()
    target = Path(path).resolve()  # a link keeps pointing at its file
    with tempfile.TemporaryDirectory(prefix=".rasterpoly-", dir=target.parent) as folder:
        draft = Path(folder, "new", f"draft{suffix}")
        draft.parent.mkdir()
        try:
            yield draft
        except OSError as error:
            if error.errno and error.filename in (None, str(draft)):
                raise OSError(
                    error.errno, f"cannot write {path}: {os.strerror(error.errno)}"
                ) from error
            raise
        check_target(path, [suffix], overwrite)  # it may have appeared meanwhile
        _publish(draft, target, Path(folder))


def _existing_files(path: Path) -> list[Path]:
    """The file, and those beside it that readers would take as part of it."""
    files = [path]
    if path.suffix.lower() == ".shp":
        files += [
            path.with_suffix(case(part))
            for part in _SHAPEFILE_PARTS
            for case in (str.lower, str.upper)
        ]
    elif path.suffix.lower() == ".gpkg":
        files += [path.with_name(path.name + part) for part in ("-wal", "-shm", "-journal")]
    return [file for file in files if file.exists()]


def _publish(draft: Path, target: Path, aside: Path) -> None:
    case = str.upper if target.suffix.isupper() else str.lower
    companions = [file for file in draft.parent.iterdir() if file != draft]
    old = _existing_files(target)
    if target in old:
        for file in (draft, *companions):
            shutil.copymode(target, file)  # what was private stays private
    moves = [(file, aside / file.name) for file in old if companions or file != target]
    moves += [(file, target.with_suffix(case(file.suffix))) for file in companions]
    done = []
    try:
        for source, destination in [*moves, (draft, target)]:
            if source.exists():  # where case is ignored, one file has two names
                source.replace(destination)
                done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            destination.replace(source)
        raise
