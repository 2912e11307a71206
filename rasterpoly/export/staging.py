"""Output that appears whole or not at all."""

import os
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rasterpoly.adapters.tables.shapefiles import parts_of
from rasterpoly.core.options import PathLike

_HIDDEN = ".rasterpoly-"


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
    if path.exists() and not path.is_file():
        raise OSError(f"cannot write {path}: it is a device or a pipe; - is standard output")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"cannot write {path}: the folder {path.parent} is read-only")
    if not overwrite and (existing := existing_files(path)):
        raise FileExistsError(f"{existing[0]} exists; pass overwrite=True to replace it")
    return suffix


@contextmanager
def staged(path: PathLike, overwrite: bool) -> Iterator[Path]:
    """A path to write to, in a hidden folder. Its files take their places only on success."""
    suffix = Path(path).suffix.lower()
    # A link keeps pointing at its file. But a Shapefile's parts are found by the name given, and
    # their links may each lead elsewhere, so those links are replaced.
    target = Path(path).absolute() if suffix == ".shp" else Path(os.path.realpath(path))
    with ExitStack() as stack:
        with _blaming(path):
            folder = Path(
                stack.enter_context(TemporaryDirectory(prefix=_HIDDEN, dir=target.parent))
            )
            temporary = folder / "new" / f"temporary{suffix}"
            temporary.parent.mkdir()
        with _blaming(path, only_in=folder):
            yield temporary
            check_room(temporary.parent)
        check_target(path, [suffix], overwrite)  # it may have appeared meanwhile
        _publish(temporary, target, folder)


@contextmanager
def staged_in_folder(path: PathLike, names: list[str]) -> Iterator[Path]:
    """A hidden folder to make these entries in. On success they replace those of the folder."""
    target = Path(os.path.realpath(path))
    exists = target.exists()
    with (
        _blaming(path),
        TemporaryDirectory(prefix=_HIDDEN, dir=target if exists else target.parent) as name,
    ):
        temporary = Path(name, "new")
        temporary.mkdir()
        yield temporary
        moves = [(target / each, Path(name, each)) for each in names]
        moves += [(temporary / each, target / each) for each in names]
        _move_all(moves if exists else [(temporary, target)])


@contextmanager
def _blaming(path: PathLike, only_in: Path | None = None) -> Iterator[None]:
    """Let the system's errors name the output, not its staged file."""
    try:
        yield
    except OSError as error:
        elsewhere = only_in and error.filename and only_in.name not in str(error.filename)
        if not error.errno or elsewhere:
            raise
        raise OSError(error.errno, f"cannot write {path}: {os.strerror(error.errno)}") from error


def check_room(folder: Path) -> None:
    """Raise the system's error if a file in the folder could not take one more byte.

    GDAL and Pillow overlook a last write that was cut short, which leaves a file in that state.
    """
    for path in folder.iterdir():
        size = path.stat().st_size
        with path.open("ab", buffering=0) as file:
            file.write(b"\0")
            file.truncate(size)


def existing_files(path: Path) -> list[Path]:
    """The file, and those beside it that readers would take as part of it."""
    if path.suffix.lower() == ".shp":  # even a link to nothing is in the way
        return list(filter(os.path.lexists, dict.fromkeys([path, *parts_of(path)])))
    files = [path]
    if path.suffix.lower() == ".gpkg":
        files += [path.with_name(path.name + part) for part in ("-wal", "-shm", "-journal")]
    elif path.suffix.lower() in (".tif", ".tiff"):  # old ones would describe the new pixels
        files += [path.with_name(path.name + part) for part in (".aux.xml", ".ovr", ".msk")]
    return list(filter(os.path.exists, files))


def _beside(target: Path, temporary: Path, companion: Path) -> Path:
    if companion.name.startswith(temporary.name):  # as in a.tif.aux.xml
        return target.with_name(target.name + companion.name.removeprefix(temporary.name))
    return target.with_suffix(
        companion.suffix.upper() if target.suffix.isupper() else companion.suffix.lower()
    )


def _publish(temporary: Path, target: Path, aside: Path) -> None:
    companions = [file for file in temporary.parent.iterdir() if file != temporary]
    if target.exists():
        for file in (temporary, *companions):
            shutil.copymode(target, file)  # what was private stays private
    old = existing_files(target)
    moves = [(file, aside / file.name) for file in old if companions or file != target]
    moves += [(file, _beside(target, temporary, file)) for file in companions]
    if temporary.suffix == ".shp" and target.suffix not in (".shp", ".SHP"):
        # Given X.Shp, GDAL sees that it exists and then opens X.shp, so it needs both names.
        twin = Path(shutil.copy(temporary, temporary.with_name("twin")))
        moves.append((twin, target.with_suffix(".shp")))
    _move_all([*moves, (temporary, target)])


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make all the moves, or none if one fails."""
    done = []
    try:
        for source, destination in moves:
            if os.path.lexists(source):  # where case is ignored, one file has two names
                source.replace(destination)
                done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            destination.replace(source)
        raise


def print_bytes(chunks: Iterable[bytes]) -> None:
    raw = getattr(sys.stdout, "buffer", None)  # a notebook's has none
    for chunk in chunks:
        try:
            if raw is None:
                sys.stdout.write(str(chunk, "utf-8"))
            else:
                sys.stdout.flush()  # what was printed earlier comes first
                rest = memoryview(chunk)
                while rest:  # with `python -u`, a write may take only a part
                    rest = rest[raw.write(rest) :]
            sys.stdout.flush()
        except OSError as error:
            cause = error.strerror or error
            raise type(error)(f"cannot write to standard output: {cause}") from error
