"""Awkward picture files. Each shows one of two small drawings, so its meaning is known."""

import struct
import warnings
import zlib
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from PIL import Image
from rasterio.errors import NotGeoreferencedWarning

from tests.common import drawn

LABELS = drawn("0 1 1 0 0 0 / 0 1 0 0 2 2 / 0 1 1 2 2 0 / 0 0 0 0 0 0").astype("u1")
SHAPE = (LABELS > 0).astype("u1")
VOID = np.where(np.arange(4)[:, None] == 3, 3, LABELS).astype("u1")  # the last row is to be hidden
BLACK, GREY, WHITE = (0, 0, 0), (128, 128, 128), (255, 255, 255)
RED, GREEN = (255, 0, 0), (0, 128, 0)
# What has to be done to a drawing to store it, for each EXIF orientation.
STORED_AS = {
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


class Picture(NamedTuple):
    name: str
    save: Callable[[Path], object]
    ids: list[int]  # of the drawing's 1 and 2; or of both together, where it shows one shape
    background: str | None = "black"  # None if all but the drawing is transparent
    in_pillow: bool = True  # whether Pillow gives the stored numbers

    @property
    def masks(self):
        """The pixels of each id, by rising id."""
        masks = [SHAPE > 0] if len(self.ids) == 1 else [LABELS == 1, LABELS == 2]
        return dict(sorted(zip(self.ids, masks, strict=True)))

    @contextmanager
    def forms(self, folder):
        """Its path, its open dataset, and perhaps its Pillow image."""
        path = folder / self.name
        self.save(path)
        with _opened(path) as dataset:
            if not self.in_pillow:
                yield path, dataset
                return
            with Image.open(path) as image:
                yield path, dataset, image


def _opened(path, *mode, **profile):
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(path, *mode, **profile)


def painted(values, drawing=LABELS, dtype="u1"):
    return np.array(values, dtype)[drawing]


def by_pillow(pixels, palette=None, **options):
    def save(path):
        image = Image.fromarray(np.ascontiguousarray(pixels))
        if palette is not None:
            image.putpalette(np.ravel(palette).tolist())
        image.save(path, **options)

    return save


def by_gdal(pixels, **profile):
    def save(path):
        layers = np.atleast_3d(pixels).transpose(2, 0, 1)
        sizes = dict(zip(("count", "height", "width"), layers.shape, strict=True))
        with _opened(path, "w", dtype=layers.dtype, **sizes, **profile) as dataset:
            dataset.write(layers)

    return save


def exif_of(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


def turned(orientation, **options):
    pixels = STORED_AS[orientation](painted([(0, 0, 0, 0), (*RED, 255), (*GREEN, 255)]))
    return by_pillow(pixels, exif=exif_of(orientation), **options)


def _with_late_exif(path):
    """ImageMagick puts the chunk after the pixels."""
    by_pillow(STORED_AS[6](LABELS * 100))(path)
    whole, chunk = path.read_bytes(), b"eXIf" + exif_of(6).tobytes().removeprefix(b"Exif\0\0")
    framed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    path.write_bytes(whole[:-12] + framed + whole[-12:])


def _with_nodata_beside(path):
    by_pillow(painted([9, 1, 2]))(path)
    band = '<PAMRasterBand band="1"><NoDataValue>9</NoDataValue></PAMRasterBand>'
    Path(f"{path}.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")


_COLOURS, _DEEP = [0xFF0000, 0x008000], [BLACK, (0, 0, 1), (2, 0, 0)]
PICTURES = [
    Picture("grey.png", by_pillow(LABELS * 100), [100, 200]),
    Picture("upper_case.PNG", by_pillow(LABELS * 100), [100, 200]),
    Picture("mixed_case.Tif", by_pillow(LABELS * 100), [100, 200]),
    Picture("grey.tga", by_pillow(LABELS * 100), [100, 200]),
    Picture("black_white.png", by_pillow(SHAPE, [BLACK, WHITE]), [255]),
    Picture("white_black.png", by_pillow(1 - SHAPE, [WHITE, BLACK]), [255]),
    Picture("white_black.gif", by_pillow(1 - SHAPE, [WHITE, BLACK]), [255]),
    Picture("white_black.bmp", by_pillow(1 - SHAPE, [WHITE, BLACK]), [255]),
    Picture("coloured.png", by_pillow(LABELS, [BLACK, RED, GREEN]), [1, 2]),
    Picture("one_grey_twice.png", by_pillow(LABELS, [BLACK, GREY, GREY]), [1, 2]),
    Picture(
        "clear_first.png", by_pillow(LABELS, [WHITE, RED, GREEN], transparency=0), [1, 2], None
    ),
    Picture(
        "clear_last.png",
        by_pillow(painted([3, 1, 2]), [BLACK, RED, GREEN, WHITE], transparency=3),
        [1, 2],
        None,
    ),
    Picture(
        "clear_twice.png",
        by_pillow(VOID, [BLACK, RED, GREEN, WHITE], transparency=b"\0\xff\xff\0"),
        [1, 2],
        None,
    ),
    Picture("red_clear.png", by_pillow(1 - SHAPE, [RED, WHITE], transparency=1), [255], None),
    Picture("clear_black.png", by_pillow(SHAPE, [BLACK, BLACK], transparency=0), [255], None),
    Picture("grey_key.png", by_pillow(painted([7, 1, 2]), transparency=7), [1, 2], None),
    Picture(
        "colour_key.png",
        by_pillow(painted([WHITE, RED, GREEN]), transparency=WHITE),
        _COLOURS,
        None,
    ),
    Picture("1_bit.png", by_pillow(SHAPE > 0), [1]),
    Picture("4_bit.png", by_gdal(LABELS * 7, nbits=4), [7, 14], in_pillow=False),
    Picture("16_bit.png", by_pillow(painted([0, 9000, 60000], dtype="u2")), [9000, 60000]),
    Picture("grey_alpha.png", by_pillow(painted([(9, 0), (1, 255), (2, 255)])), [1, 2], None),
    Picture(
        "black_on_nothing.png", by_pillow(painted([[0] * 4, (*BLACK, 255)], SHAPE)), [255], None
    ),
    Picture("grey_as_rgb.png", by_pillow(painted([BLACK, GREY, WHITE])), [128, 255]),
    Picture("rgb.png", by_pillow(painted([BLACK, RED, GREEN])), _COLOURS),
    Picture("16_bit_rgb.png", by_gdal(painted(_DEEP, dtype="u2")), [1, 2**33], in_pillow=False),
    Picture("nodata.tif", by_gdal(painted([255, 1, 2]), nodata=255), [1, 2], None),
    Picture("nodata_beside.png", _with_nodata_beside, [1, 2], None, in_pillow=False),
    Picture(
        "16_bit.tif",
        by_gdal(painted([0, 7, 60000], dtype="u2"), compress="lzw", predictor=2),
        [7, 60000],
    ),
    Picture(
        "big_endian.tif",
        by_gdal(painted([0, 7, 60000], dtype="u2"), compress="lzw", endianness="big"),
        [7, 60000],
    ),
    Picture(
        "int32.tif", by_gdal(painted([0, 2**30, -3], dtype="i4"), compress="deflate"), [2**30, -3]
    ),
    Picture("int8.tif", by_gdal(painted([0, 5, -3], dtype="i1")), [5, -3], in_pillow=False),
    Picture("sparse.tif", by_gdal(LABELS, blockysize=1, sparse_ok=True), [1, 2], in_pillow=False),
    Picture("lerc.tif", by_gdal(LABELS, compress="lerc"), [1, 2], in_pillow=False),
    Picture("float.tif", by_gdal(painted([-9, 1, 2], dtype="f4"), nodata=-9), [1, 2], None),
    Picture(
        "int64.tif", by_gdal(painted([0, 2**40, -3], dtype="i8")), [2**40, -3], in_pillow=False
    ),
    Picture("late_exif.png", _with_late_exif, [100, 200]),
    *(Picture(f"turned_{each}.png", turned(each), _COLOURS, None) for each in STORED_AS),
    Picture("turned_5.tif", turned(5, compression="tiff_lzw"), _COLOURS, None),
    Picture("turned_6.webp", turned(6, lossless=True), _COLOURS, None),
]
