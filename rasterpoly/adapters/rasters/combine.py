"""`band="combine"`: a region is a patch that is equal in every band.

The bands' keys are packed side by side into words, the first band highest::

    word 0 │ band 1 │ band 2 │ band 3 │      word 1 │ band 4 │

One word is itself the key. If there are more, the raster is read once beforehand to list the
combinations that it has, and a key is a position in that list. Either way, keys sort alike.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rasterpoly.adapters.rasters.band_view import BandView, Layer, both
from rasterpoly.adapters.rasters.classing import Classing, OneBand, keyed, one_band
from rasterpoly.adapters.rasters.keys import keys_of, values_in
from rasterpoly.adapters.rasters.lookups import is_among
from rasterpoly.adapters.rasters.reclass import NewValues
from rasterpoly.core.jit import Array, frozen, inlined, kernel
from rasterpoly.core.limits import require_memory
from rasterpoly.core.options import Options
from rasterpoly.pipeline.trace import Pixels

_WORD_BITS = 64


class _BitField(NamedTuple):
    word: int
    shift: int
    bits: int


@dataclass(frozen=True)
class Combination(Classing):
    bands: tuple[OneBand, ...]
    fields: tuple[_BitField, ...]
    known: Array | None = None  # the words of each combination, in rising order

    @property
    def word_count(self) -> int:
        return self.fields[-1].word + 1

    def pixels(self, layers: list[Layer], shown: Array | None) -> Pixels:
        words, counted = self._words(layers, shown)
        if self.known is None:
            return Pixels(words[0], counted)
        keys = np.empty(words.shape[1:], np.min_scalar_type(len(self.known)))
        if not _find_all(frozen(self.known), words, keys):
            raise OSError("the raster changed while it was being read; start again")
        return keyed(keys, counted)

    def values_of(self, keys: Array) -> list[Array]:
        words = keys.astype(np.uint64)[None] if self.known is None else self.known[keys].T
        return [
            values_in(words[word] >> np.uint64(shift) & np.uint64(2**bits - 1), band.dtype)
            for band, (word, shift, bits) in zip(self.bands, self.fields, strict=True)
        ]

    def knowing(self, windows: Iterable[tuple[list[Layer], Array | None]]) -> "Combination":
        """List the combinations in all of a raster's windows."""
        found = [np.zeros((1, self.word_count), np.uint64)]  # what left-out pixels have
        for layers, shown in windows:
            words, _ = self._words(layers, shown)
            found.append(_distinct(words[:, _are_new(words)].T))
            # Merging only when the new ones outnumber the old keeps the total time in step.
            if sum(map(len, found[1:])) > len(found[0]):
                held = sum(each.nbytes for each in found)
                require_memory(4 * held, "listing the combinations", "class the bands with bins")
                found = [_distinct(np.concatenate(found))]
        return replace(self, known=_distinct(np.concatenate(found)))

    def _words(self, layers: list[Layer], shown: Array | None) -> tuple[Array, Array | None]:
        """(word, row, column), with 0 where a pixel does not count; and where it does."""
        widest = max(field.shift + field.bits for field in self.fields)
        dtype = np.min_scalar_type(2**widest - 1) if self.word_count == 1 else np.dtype(np.uint64)
        words = np.zeros((self.word_count, *layers[0][0].shape), dtype)
        counted, is_wanted = shown, None
        for band, layer, field in zip(self.bands, layers, self.fields, strict=True):
            real, has_data = band.real(layer, None)
            classes = band.classes_of(real)
            _pack(frozen(keys_of(classes)).ravel(), field.shift, words[field.word].ravel())
            counted = counted if has_data is None else both(counted, has_data)
            if band.wanted is not None:
                is_listed = is_among(classes, band.wanted)
                is_wanted = is_listed if is_wanted is None else is_wanted | is_listed
        if is_wanted is not None:
            counted = both(counted, is_wanted)
        if all(band.dtype == bool for band in self.bands):  # masks give only what is in some
            counted = both(counted, np.asarray(words.any(axis=0)))
        if counted is not None:
            words *= counted
        return words, counted


def combination_of(views: list[BandView], options: Options, mapping: NewValues) -> Combination:
    bands = tuple(one_band(view, options, mapping) for view in views)
    words: list[list[int]] = [[]]
    for bits in map(_bits_for, bands):
        if sum(words[-1]) + bits > _WORD_BITS:
            words.append([])
        words[-1].append(bits)
    fields = [
        _BitField(word, sum(sizes[at + 1 :]), bits)
        for word, sizes in enumerate(words)
        for at, bits in enumerate(sizes)
    ]
    return Combination(bands, tuple(fields))


def _bits_for(band: OneBand) -> int:
    if band.bins is not None:
        return len(band.bins).bit_length()
    return 1 if band.dtype == bool else 8 * band.dtype.itemsize


def _are_new(words: Array) -> Array:
    """The pixels unlike those to their left and above, as a combination's first one is."""
    is_new = np.ones(words.shape[1:], bool)
    is_new[:, 1:] = (words[:, :, 1:] != words[:, :, :-1]).any(axis=0)
    is_new[1:] &= (words[:, 1:] != words[:, :-1]).any(axis=0)
    return is_new


def _distinct(rows: Array) -> Array:
    """`numpy.unique` along an axis is many times slower."""
    rows = rows[np.lexsort(rows.T[::-1])]
    return np.concatenate([rows[:1], rows[1:][(rows[1:] != rows[:-1]).any(axis=1)]])


@kernel
def _pack(keys: Array, shift: int, words: Array) -> None:
    for index in range(len(keys)):
        words[index] |= np.uint64(keys[index]) << np.uint64(shift)


@kernel
def _find_all(known: Array, words: Array, keys: Array) -> bool:
    """Each pixel's position in `known`, and whether all are there. Most are like a neighbour."""
    height, width = keys.shape
    for y in range(height):
        for x in range(width):
            if x > 0 and _order(known, keys[y, x - 1], words, y, x) == 0:
                keys[y, x] = keys[y, x - 1]
            elif y > 0 and _order(known, keys[y - 1, x], words, y, x) == 0:
                keys[y, x] = keys[y - 1, x]
            else:
                low, high = 0, len(known) - 1
                while low < high:
                    middle = (low + high) // 2
                    if _order(known, middle, words, y, x) < 0:
                        low = middle + 1
                    else:
                        high = middle
                if _order(known, low, words, y, x) != 0:
                    return False
                keys[y, x] = low
    return True


@inlined
def _order(known: Array, position: int, words: Array, y: int, x: int) -> int:
    """−1, 0 or 1, as a known combination is before a pixel's, is the same, or is after it."""
    for word in range(len(words)):
        if known[position, word] != words[word, y, x]:
            return -1 if known[position, word] < words[word, y, x] else 1
    return 0
