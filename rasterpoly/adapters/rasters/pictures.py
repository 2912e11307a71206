"""Sources as pictures: finding their files, and turning them as their EXIF orientation says."""

import os
import re
import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rasterpoly.adapters.rasters.sources import is_a, open_bands
from rasterpoly.adapters.rasters.sources.bands import Bands
from rasterpoly.adapters.rasters.sources.images import from_image, png_depth
from rasterpoly.core.jit import Array

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".tga"}
_WIDTH, _HEIGHT, _ORIENTATION, _STRIP_SIZES, _SAMPLE_FORMAT = 256, 257, 274, 279, 339  # TIFF tags
_BITS_PER_SAMPLE = 258
_PLUGINS = {  # Pillow's, by a file's first bytes
    b"\x89P": "Png", b"\xff\xd8": "Jpeg", b"II": "Tiff", b"MM": "Tiff", b"RI": "WebP",
    b"GI": "Gif", b"BM": "Bmp",
}  # fmt: skip
# Pillow gives samples of these layouts as they are stored. It scales or inverts others.
_PLAIN_IN_PNG = {"1", "L", "LA", "RGB", "RGBA", "I;16B", "P", "P;1", "P;2", "P;4"}
_PLAIN_IN_TIFF = {("L", 1), ("I;16", 1), ("I;16N", 1), ("I;32S", 2)}  # with their sample formats
_PLAIN_COMPRESSIONS = {"raw", "packbits", "tiff_lzw", "tiff_adobe_deflate"}
_MOST_PLAIN_PIXELS = 2**26


def files_in(
    folder: Path, suffixes: Collection[str], nested: bool = True, hidden: bool = False
) -> list[str]:
    """The sorted names of the files with these suffixes, in any letter case."""
    skipped = "._" if hidden else "."  # macOS leaves a ._ file beside each one that it copies
    if not folder.is_dir():
        raise FileNotFoundError(f"there is no folder {folder}")
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if nested and not name.startswith(".")]
        above = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        found += [
            above + name
            for name in names
            if not name.startswith(skipped) and name[name.rfind(".") :].lower() in suffixes
        ]
    return sorted(found)


def open_picture(source: Any, *, in_pixels: bool, assumed_crs: Any = None) -> Bands:
    """Open any source as `open_bands` does, but the way up that a viewer shows it.

    A map is not turned, since its transform is for the stored pixels. A caller that works
    `in_pixels` has no use for a transform, so Pillow may decode a plain file for it. That takes
    less time than GDAL needs to open the file.
    """
    if in_pixels and isinstance(source, str | os.PathLike):
        with _header(os.fspath(source)) as header:
            if header is not None and _is_plain(header):
                return _as_shown(from_image(header), header)
            return _as_shown(open_bands(source), header)
    bands = open_bands(source, assumed_crs=assumed_crs, in_colour=True)
    if is_a(source, "PIL.Image", "Image"):
        return _upright(bands, _orientation(source))
    if bands.driver is None or (bands.transform is not None and not in_pixels):
        return bands
    with _header(bands.name) as header:
        return _as_shown(bands, header)


def picture_size(path: Path) -> tuple[int, int]:
    """The width and height once it is upright, as OpenCV reads it. No pixel is decoded."""
    with _header(str(path)) as header:
        if header is None:
            return open_bands(path).shape[::-1]
        tags = getattr(header, "tag_v2", None)  # some versions of Pillow turn a TIFF's `size`
        width, height = header.size if tags is None else (tags[_WIDTH], tags[_HEIGHT])
        return (height, width) if _orientation(header) >= 5 else (width, height)


def has_altered_samples(image: Any) -> bool:
    """Whether this is a Pillow image whose file holds other numbers than its 8 unsigned bits."""
    if not is_a(image, "PIL.Image", "Image") or image.mode not in ("L", "LA", "RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        tags = image.tag_v2
        return (tags.get(_BITS_PER_SAMPLE, [8])[0], tags.get(_SAMPLE_FORMAT, [1])[0]) != (8, 1)
    if image.format != "PNG":
        return False
    if image.tile:  # it is not loaded yet, and need have no path
        return bool(re.search(r";\d", image.tile[0][3]))
    return png_depth(Path(image.filename)) not in (None, 8)


@contextmanager
def _header(name: str) -> Iterator["ImageFile | None"]:
    """Pillow's description of a file, if it has one. `Image.open` would refuse a large picture."""
    try:
        file = open(name, "rb")  # noqa: PTH123, SIM115  `Path` is slow to make
    except (OSError, ValueError):  # GDAL reads it, or says what is wrong
        yield None
        return
    with file:
        try:
            plugin = _PLUGINS.get(file.peek(2)[:2])
            header = _class_of(plugin)(file, name) if plugin else None
        except (OSError, SyntaxError, ValueError):
            header = None
        yield header


@cache
def _class_of(plugin: str) -> Any:
    return getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")


def _is_plain(header: Any) -> bool:
    """Whether Pillow reads what GDAL would, which also finds nodata and masks beside a file."""
    if not header.tile or header.width * header.height > _MOST_PLAIN_PIXELS:
        return False
    if any(os.access(f"{header.filename}.{end}", os.F_OK) for end in ("aux.xml", "msk")):
        return False
    layout = header.tile[0][3]
    if header.format != "TIFF":
        return header.format == "PNG" and layout in _PLAIN_IN_PNG
    tags = header.tag_v2
    return (
        (layout[0], *tags.get(_SAMPLE_FORMAT, [1])) in _PLAIN_IN_TIFF
        and header.info["compression"] in _PLAIN_COMPRESSIONS
        and all(tags.get(_STRIP_SIZES, [0]))  # GDAL may leave strips out
        and tags.get(_ORIENTATION, 1) == 1
        and not header.is_animated
    )


def _orientation(image: Any) -> int:
    """The EXIF orientation, from 1 to 8. Pillow's `getexif` would decode a PNG to find it."""
    tags = getattr(image, "tag_v2", {})
    if block := image.info.get("exif") or _exif_after_pixels(image):
        from PIL.Image import Exif

        tags = Exif()
        with suppress(SyntaxError, struct.error):  # viewers pass over a broken block too
            tags.load(block)
    orientation = tags.get(_ORIENTATION, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def _exif_after_pixels(image: Any) -> bytes | None:
    """A PNG may hold it in a later chunk, which Pillow comes to only by decoding."""
    if image.format != "PNG" or not image.tile:
        return None
    image.fp.seek(8)
    while len(start := image.fp.read(8)) == 8:
        length, kind = struct.unpack(">I4s", start)
        if kind == b"eXIf":
            return bytes(image.fp.read(length))
        image.fp.seek(length + 4, os.SEEK_CUR)
    return None


def _as_shown(stored: Bands, header: "ImageFile | None") -> Bands:
    if header is None:
        return stored
    if header.format != "TIFF" and getattr(header, "is_animated", False):  # a TIFF's are bands
        stored = replace(stored, is_animated=True)
    return _upright(stored, _orientation(header))


def _upright(stored: Bands, orientation: int) -> Bands:
    if orientation == 1:
        return stored
    height, width = stored.shape[::-1] if orientation >= 5 else stored.shape
    reader = _TurnedReader(stored, orientation)
    return replace(stored, reader=reader, height=height, width=width, block_rows=height)


@dataclass(frozen=True)
class _TurnedReader:
    stored: Bands
    orientation: int

    def read(
        self, bands: tuple[int, ...], top: int, bottom: int, columns: slice
    ) -> tuple[Array, Array | None]:
        def window_of(pixels: Array) -> Array:
            if self.orientation >= 5:
                pixels = pixels.swapaxes(-1, -2)
            if self.orientation in (2, 3, 6, 7):
                pixels = pixels[..., ::-1]
            if self.orientation in (3, 4, 7, 8):
                pixels = pixels[..., ::-1, :]
            return pixels[..., top:bottom, columns]

        layers, counted = self.stored.read(bands, 0, self.stored.height)
        return window_of(layers), None if counted is None else window_of(counted)
