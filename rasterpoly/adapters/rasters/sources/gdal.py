"""Calling GDAL from any thread: with the caller's settings, and without warnings."""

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
    with rasterio.Env(DummySession(), **plain | _STRICT):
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
