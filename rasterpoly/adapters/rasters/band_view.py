"""The one band, or the colours, of a source: what `band=` chooses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from rasterpoly.adapters.rasters.legends import Legend
from rasterpoly.adapters.rasters.nodata import as_dtype, snap_to_nodata
from rasterpoly.adapters.rasters.sources.bands import EVERY_COLUMN, UNPACKED, Bands, Packing
from rasterpoly.adapters.rasters.sources.file_stacks import FileStack
from rasterpoly.adapters.rasters.sources.mosaics import Mosaic
from rasterpoly.core.jit import Array
from rasterpoly.core.options import FROM_SOURCE, AcrossBands, Band, Default, SomeBands

Layer = tuple[Array, Array | None]  # a window of one band, and where its pixels count

_RGB = (0, 1, 2)
_PRINTED_STEP = 0.01  # the share of a step between packed values that printing may lose
_MOST_ZEROS = 20  # after the point
_SCAN_PIXELS = 2**22
_FLOAT32_ROUNDING, _PRINTED_ROUNDING = 2**-22, 5e-7  # pandas prints six decimals


@dataclass(frozen=True)
class BandView:
    source: Bands
    bands: tuple[int, ...]  # one, or red, green and blue
    dtype: np.dtype[Any]
    lookup: Array | None = None  # stands in for a palette's positions
    honours_nodata: bool = True  # the source's own, and its colour key
    given_nodata: Any = None  # in `dtype`, in place of those

    @property
    def packing(self) -> Packing:
        is_packed = self.source.packing and len(self.bands) == 1 and self.lookup is None
        return self.source.packing[self.bands[0]] if is_packed else UNPACKED

    @property
    def real_dtype(self) -> np.dtype[Any]:
        return self.packing.real_dtype(self.dtype)

    @property
    def is_rounded(self) -> bool:
        """Whether the real values come of a scale and an offset, as 0.30000000000000004 does."""
        return self.source.unpacked_by is not None or not self.packing.is_plain

    def slack_of(self, real: Array) -> Array:
        """How far rounded values may be from these numbers, and still be the ones meant."""
        packing = self.source.unpacked_by or self.packing
        slack = _FLOAT32_ROUNDING * (np.abs(real) + abs(packing.offset))
        if self.dtype.kind != "f" or self.source.unpacked_by is not None:
            slack = np.maximum(slack, _PRINTED_ROUNDING)
        return np.asarray(np.minimum(slack, 0.49 * abs(packing.scale)))  # never the next value

    def as_printed(self, values: Array) -> list[str]:
        """Distinct real values as distinct texts, without the digits that only rounding made."""
        texts = list(map(str, values))
        if not self.is_rounded:
            return texts
        packing = self.source.unpacked_by or self.packing
        real = values.astype(float)
        slack = _FLOAT32_ROUNDING * (np.abs(real) + abs(packing.offset))
        slack = np.minimum(slack, _PRINTED_STEP * abs(packing.scale))
        short = list(map(_shortest, texts, real.tolist(), slack.tolist()))
        return short if len(set(short)) == len(short) else texts

    def legend(self) -> Legend:
        """The source's own, which lists stored numbers, by real values."""
        legend = self.source.legend_of(self.bands[0]) or Legend({}, {})
        if not self.is_rounded:
            return legend
        unpack = (self.source.unpacked_by or self.packing).unpack
        names, colours = (
            dict(zip(unpack(np.array(list(each), float)).tolist(), each.values(), strict=True))
            for each in legend
        )
        return Legend(names, colours)

    @property
    def nodata(self) -> Any:
        """The value, in `dtype`, that `read` leaves for the tracer to hide, which is faster."""
        if isinstance(self.source.reader, FileStack):
            return self._in_own_file(self.source.reader).nodata
        if not self.honours_nodata:
            return self.given_nodata
        stored = self._stored_nodata()
        if stored is None or self.lookup is not None:  # two positions may share a colour
            return None
        return stored[0] if len(stored) == 1 else _pack(np.array(stored))

    def read(
        self, top: int, bottom: int, columns: slice = EVERY_COLUMN
    ) -> tuple[Array, Array | None]:
        """The values in these rows, and where all but `nodata` lets them count."""
        source, stored = self.source, self._stored_nodata()
        if isinstance(source.reader, FileStack):
            return self._in_own_file(source.reader).read(top, bottom, columns)
        if isinstance(source.reader, Mosaic):
            return self._read_tiles(source.reader, top, bottom, columns)
        key = source.colour_key if self.honours_nodata else None
        if key is not None and stored is None:
            layers, counted = source.read(tuple(range(len(key))), top, bottom, columns)
            levels = np.reshape(key, (-1, 1, 1))
            levels = levels.astype(layers.dtype) if layers.dtype.kind == "f" else levels
            counted = both(counted, np.asarray((layers != levels).any(axis=0)))
            layers = layers[self.bands[0] : self.bands[-1] + 1]
        else:
            layers, counted = source.read(self.bands, top, bottom, columns)
        has_other_mask = source.has_mask_band or key is not None or stored is not None
        if source.alpha is not None and source.alpha not in self.bands and not has_other_mask:
            counted = both(counted, source.read((source.alpha,), top, bottom, columns)[0][0] != 0)
        for value in source.more_nodata if self.honours_nodata else ():
            counted = both(counted, layers[0] != value)
        if self.lookup is not None:
            if stored is not None:
                counted = both(counted, layers[0] != stored[0])
            return self.lookup.take(layers[0], mode="clip"), counted
        if len(layers) > 1:
            return _pack(layers), counted
        return layers[0] if stored is None else snap_to_nodata(layers[0], stored[0]), counted

    @property
    def dtypes(self) -> list[np.dtype[Any]]:
        return [self.dtype]

    def read_layers(self, top: int, bottom: int, columns: slice = EVERY_COLUMN) -> list[Layer]:
        """`read`, in the form in which `SeveralBands` gives more than one."""
        return [self.read(top, bottom, columns)]

    def read_masked(
        self, top: int, bottom: int, columns: slice = EVERY_COLUMN
    ) -> tuple[Array, Array | None]:
        """Read as `read` does, and hide `nodata` too."""
        (pixels, counted), nodata = self.read(top, bottom, columns), self.nodata
        return pixels, counted if nodata is None else both(counted, pixels != nodata)

    def with_nodata(self, nodata: float | Default | None) -> "BandView":
        """Apply the option `nodata`."""
        if nodata is FROM_SOURCE:
            return self
        return replace(self, honours_nodata=False, given_nodata=as_dtype(nodata, self.dtype))

    def require_known_packing(self) -> None:
        if (packing := self.packing).is_doubtful and not packing.is_plain:
            raise ValueError(
                f"{self.source.name} holds computed floats, but still has a scale or an offset "
                "among its attributes. If the values are real already, call "
                "drop_attrs(deep=False); if they are packed, open the file with mask_and_scale=True"
            )

    def _in_own_file(self, stack: FileStack) -> "BandView":
        file, band = stack.origins[self.bands[0]]
        return replace(self, source=file, bands=(band,))

    def _read_tiles(
        self, mosaic: Mosaic, top: int, bottom: int, columns: slice
    ) -> tuple[Array, Array | None]:
        """Each tile has its own say in which of its pixels count. Gaps get `nodata`, if any."""

        def read_tile(tile: Bands, *window: Any) -> tuple[Array, Array | None]:
            pixels, counted = replace(self, source=tile).read_masked(*window)
            return pixels, both(counted, ~np.isnan(pixels)) if self.dtype.kind == "f" else counted

        shape, nodata = (bottom - top, len(range(mosaic.width)[columns])), self.nodata
        pixels = np.full(shape, 0 if nodata is None else nodata, self.dtype)
        covered = np.zeros(shape, bool) if nodata is None else None
        mosaic.paste(read_tile, pixels, covered, top, columns)
        return pixels, None if covered is None or covered.all() else covered

    def _stored_nodata(self) -> list[Any] | None:
        """Give each band's nodata, if that is all it takes to tell the pixels that are missing."""
        source, key = self.source, self.source.colour_key
        if not self.honours_nodata or (key is not None and len(key) != len(self.bands)):
            return None
        values = [
            as_dtype((key or source.nodata)[band], source.dtypes[band]) for band in self.bands
        ]
        return None if any(value is None for value in values) else values


def _shortest(text: str, number: float, slack: float) -> str:
    """The number in fewer decimals than its text has, if that moves it no more than `slack`."""
    rounded = (round(number, decimals) + 0.0 for decimals in range(len(text) + _MOST_ZEROS))
    near = next((str(each) for each in rounded if abs(each - number) <= slack), text)
    return min(text, near, key=len)


def both(one: Array | None, other: Array) -> Array:
    return other if one is None else one & other


def part_of(counted: Array | None, rows: slice) -> Array | None:
    return None if counted is None else counted[rows]


def choose_bands(source: Bands, band: SomeBands | AcrossBands) -> list[BandView]:
    """`band` has been through `Options`. All the bands are those other than alpha."""
    source.require_own_mask()
    if band in get_args(AcrossBands):
        raise ValueError(f'band="{band}" makes classes for vectorize; here, choose bands by number')
    if band == "all":
        band = tuple(each + 1 for each in range(len(source.dtypes)) if each != source.alpha)
    return [choose_band(source, each) for each in (band if isinstance(band, tuple) else [band])]  # type: ignore[arg-type]


def choose_band(source: Bands, band: Band) -> BandView:
    count = len(source.dtypes)
    if band == "rgb":
        return _colours(source)
    if band == "alpha":
        if source.alpha is not None:
            return _single(source, source.alpha)
        if source.palette is not None:
            return BandView(source, (0,), np.dtype(np.uint8), source.palette[:, 3])
        raise ValueError(f"{source.name} has no alpha band")
    if band is not None:
        if not 1 <= band <= count:
            word = source.stack_word.removesuffix("s")
            raise ValueError(
                f"{source.name} has {count} {word}(s), numbered from 1; got band={band}"
            )
        return _single(source, band - 1)
    if source.chosen is not None:
        return _single(source, source.chosen)
    if count == 1 or (count == 2 and source.alpha == 1):
        if (
            source.palette is not None
            and source.palette_is_paint
            and _uses_only_greys(source, source.palette)
        ):
            return BandView(source, (0,), np.dtype(np.uint8), source.palette[:, 0])
        return _single(source, 0)
    are_bands = source.stack_word == "bands" and not source.are_files
    may_be_colours = are_bands and (count == 3 or (count == 4 and source.alpha == 3))
    if may_be_colours and has_equal_colours(source) and _is_opaque(source):
        return _single(source, 0)
    choices = [f"band=1..{count}"]
    if source.alpha is not None:
        choices.append('"alpha"')
    if count >= 3 and are_bands:
        choices.append('"rgb"')
    listed = " or ".join(filter(None, [", ".join(choices[:-1]), choices[-1]]))
    raise ValueError(
        f"{source.name} has {count} {source.stack_word}; choose one with {listed}, or take each in "
        'turn with band="all", or all at once with band="argmax" or "combine"'
    )


def _single(source: Bands, band: int) -> BandView:
    dtype = source.dtypes[band]
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        hint = "; take its magnitude or real part first" if dtype.kind == "c" else ""
        raise TypeError(f"{source.name} holds {dtype} data, not booleans, integers or floats{hint}")
    return BandView(source, (band,), dtype.newbyteorder("="))


def _colours(source: Bands) -> BandView:
    if source.are_files:
        raise ValueError(
            f'{source.name} has several files with one footprint; band="rgb" takes one at a time'
        )
    if source.palette is not None:
        return BandView(source, (0,), np.dtype(np.uint32), _pack(source.palette.T[:3]))
    if len(source.dtypes) < 3:
        raise ValueError(f'{source.name} has {len(source.dtypes)} band(s); band="rgb" needs three')
    if source.dtypes[0].kind != "u" or source.dtypes[0].itemsize > 2:
        raise TypeError(
            f'band="rgb" needs uint8 or uint16 colours; {source.name} has {source.dtypes[0]}'
        )
    return BandView(source, _RGB, np.dtype(f"u{4 * source.dtypes[0].itemsize}"))


def _pack(channels: Array) -> Array:
    """Colours as 0xRRGGBB, or with four digits a channel if they have 16 bits."""
    red, green, blue = channels.astype(f"u{4 * channels.itemsize}")
    bits = 8 * channels.itemsize
    return (red << bits | green) << bits | blue


def scan(source: Bands) -> Iterator[Array]:
    """Every band's stored pixels, some rows at a time."""
    rows = max(1, _SCAN_PIXELS // max(1, source.width))
    for top in range(0, source.height, rows):
        yield source.read(tuple(range(len(source.dtypes))), top, min(top + rows, source.height))[0]


def entries_in(positions: Array) -> Array:
    """The palette entries that some pixel has. Only the first pixel of each run is looked at."""
    flat = positions.ravel()
    firsts = np.append(flat[:1], flat[1:][flat[1:] != flat[:-1]])
    return np.flatnonzero(np.bincount(firsts))


def has_equal_colours(source: Bands) -> bool:
    return all(
        np.array_equal(layers[0], layers[band], equal_nan=layers.dtype.kind == "f")
        for layers in scan(source)
        for band in _RGB[1:]
    )


def _is_opaque(source: Bands) -> bool:
    """An alpha band that varies might itself be the picture."""
    return len(source.dtypes) < 4 or all(
        0 < layers[3].min() == layers[3].max() for layers in scan(source)
    )


def _uses_only_greys(source: Bands, palette: Array) -> bool:
    is_grey = (palette[:, :3] == palette[:, :1]).all(axis=1)
    return bool(is_grey.all()) or all(
        is_grey.take(entries_in(layers[0]), mode="clip").all() for layers in scan(source)
    )
