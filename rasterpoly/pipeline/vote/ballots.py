"""A window's pixels as small class numbers, in an order that is the same in every window."""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, frozen, kernel, uint64
from rasterpoly.pipeline.trace import Pixels

# A class is one of these two, or `FIRST_KEY` plus its key's place among the window's keys.
HIDDEN, LEFT_OUT, FIRST_KEY = range(3)
_BYTES = np.arange(256, dtype=np.uint8)


class Ballots(NamedTuple):
    codes: Array  # one for each pixel. Bytes that need no marks are their own codes.
    top: int  # the first one's row in the raster
    kind_of: Array  # each code's class
    code_of: Array  # and the other way


def ballots_of(pixels: Pixels, top: int) -> tuple[Ballots, Array]:
    """The ballots, and the keys of the classes from `FIRST_KEY` on."""
    keys = frozen(pixels.keys)
    distinct = _BYTES if keys.itemsize == 1 else np.unique(_run_starts(keys))
    kinds = np.arange(FIRST_KEY + len(distinct), dtype=np.uint32)
    left_out = [] if pixels.left_out_key is None else distinct == pixels.left_out_key
    kind_of = kinds.copy()
    kind_of[FIRST_KEY:][left_out] = LEFT_OUT
    if _is_own_code(pixels):
        code_of = np.concatenate([np.full(FIRST_KEY, pixels.left_out_key or 0, np.uint8), _BYTES])
        return Ballots(keys, top, kind_of[FIRST_KEY:], code_of), distinct

    dtype = np.uint16 if len(kinds) <= 2**16 else np.uint32
    if keys.itemsize == 1:
        codes = np.add(keys, FIRST_KEY, dtype=dtype)
    else:
        codes = np.empty(keys.shape, dtype)
        _number(keys, distinct, codes)
    if pixels.counted is not None:
        np.copyto(codes, LEFT_OUT, where=~pixels.counted)
    if pixels.shown is not None:
        codes *= pixels.shown
    return Ballots(frozen(codes), top, kind_of, kinds.astype(dtype)), distinct


def pixels_of(codes: Array, distinct: Array, like: Pixels) -> Pixels:
    """The inverse, for some rows of new codes."""
    if _is_own_code(like):
        return Pixels(codes, None, like.left_out_key)
    if distinct is _BYTES:
        keys = np.subtract(codes, FIRST_KEY, dtype=np.uint8, casting="unsafe")
    else:
        keys = np.pad(distinct, (FIRST_KEY, 0))[codes]
    counted = codes >= FIRST_KEY
    keys *= counted
    return Pixels(keys, counted)


def _is_own_code(pixels: Pixels) -> bool:
    return pixels.keys.itemsize == 1 and pixels.counted is None and pixels.shown is None


@kernel
def _run_starts(keys: Array) -> Array:
    """Every distinct key, with few repeats: those of pixels unlike the two before and above."""
    starts, count = np.empty(keys.size + 1, keys.dtype), uint64(0)  # unused pages cost nothing
    for y in range(len(keys)):
        row, above = keys[y], keys[max(y - 1, 0)]
        for x in range(len(row)):
            starts[count] = row[x]
            count += uint64((x == 0 or row[x] != row[x - 1]) and (y == 0 or row[x] != above[x]))
    return starts[:count]


@kernel
def _number(keys: Array, distinct: Array, codes: Array) -> None:
    for y in range(len(keys)):
        for x in range(keys.shape[1]):
            if x > 0 and keys[y, x] == keys[y, x - 1]:
                codes[y, x] = codes[y, x - 1]
            elif y > 0 and keys[y, x] == keys[y - 1, x]:
                codes[y, x] = codes[y - 1, x]
            else:
                codes[y, x] = FIRST_KEY + np.searchsorted(distinct, keys[y, x])
