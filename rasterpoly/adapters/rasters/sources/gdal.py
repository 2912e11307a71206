"""Calling GDAL from any thread: with the caller's settings, without warnings, and not in a fork."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import rasterio
from rasterio.env import ensure_env_with_credentials, getenv, hasenv, setenv
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader, DatasetWriter
from rasterio.session import DummySession

# Without these, GDAL fills what is missing from a truncated PNG or JPEG, and only warns.
_STRICT = {"GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO", "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE"}
_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")  # `rasterio.Env` refuses these by name
_THREAD = threading.local()


def callers_settings() -> dict[str, Any]:
    """This thread's `rasterio.Env`, which other threads do not inherit."""
    return getenv() if hasenv() else {}


@contextmanager
def using_gdal(settings: Mapping[str, Any]) -> Iterator[None]:
    """Entering again with the same settings costs nothing, which tells over many small tiles."""
    outer = getattr(_THREAD, "settings", None)
    if outer == settings:
        yield
        return
    plain = {name: value for name, value in settings.items() if name not in _KEYS}
    # With no session named, rasterio would start boto3 for each window of a local file.
    with _FORKS.held_off(), rasterio.Env(DummySession(), **plain | _STRICT):
        setenv(**{name: settings[name] for name in _KEYS if name in settings})
        _THREAD.settings = settings
        try:
            yield
        finally:
            _THREAD.settings = outer


class _Unplaced:
    def _has_gcps_or_rpcs(self) -> bool:
        """rasterio asks this only before it warns that a file is in pixel coordinates.

        Those are fine here, and a filter for the warning would change the whole process. If
        rasterio renames the method, the warning comes back and nothing else changes.
        """
        return True


class _QuietReader(_Unplaced, DatasetReader):
    pass


class NewDataset(_Unplaced, DatasetWriter):
    pass


class _PixelsOnly(_QuietReader):
    def read_crs(self) -> None:
        """Looking the CRS up is the slowest part of opening a file on a new thread."""


def open_dataset(path: str, pixels_only: bool = False, **options: Any) -> DatasetReader:
    """Call this within `using_gdal`. Only a remote file pays for the search for credentials."""
    is_remote = "://" in path or path.startswith("/vsi")
    return (ensure_env_with_credentials(_open) if is_remote else _open)(path, pixels_only, options)


def _open(path: str, pixels_only: bool, options: dict[str, Any]) -> DatasetReader:
    try:
        return (_PixelsOnly if pixels_only else _QuietReader)(path, sharing=False, **options)
    except RasterioError as error:
        if os.path.isdir(path):  # noqa: PTH112
            raise OSError(
                f"the folder {path} holds no tiles such as .tif files; for other formats, or for "
                f"folders within it, give a pattern such as {path.rstrip('/')}/**/*.png"
            ) from error
        kind = FileNotFoundError if "No such file" in str(error) else OSError
        raise kind(f"cannot open {path} as a raster: {error}") from error


class _ForkGate:
    """Makes a fork wait for our threads to leave GDAL, whose locks the child could never free."""

    def __init__(self) -> None:
        self.inside: list[int] = []  # a thread's id, once for each time that it has entered
        self.reset()

    def reset(self) -> None:
        self.changed, self.forks = threading.Condition(), 0

    @contextmanager
    def held_off(self) -> Iterator[None]:
        thread = threading.get_ident()
        with self.changed:
            self.changed.wait_for(lambda: self.forks == 0 or thread in self.inside)
            self.inside.append(thread)
        try:
            yield
        finally:
            with self.changed:
                self.inside.remove(thread)
                self.changed.notify_all()

    def close(self) -> None:
        with self.changed:
            self.forks += 1
            self.changed.wait_for(lambda: set(self.inside) <= {threading.get_ident()})

    def reopen(self) -> None:
        with self.changed:
            self.forks -= 1
            self.changed.notify_all()


_FORKS = _ForkGate()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_FORKS.close, after_in_parent=_FORKS.reopen, after_in_child=_FORKS.reset
    )
