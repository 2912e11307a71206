"""A window's pixels as small class numbers, in an order that is the same in every window."""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, frozen, kernel, uint64
from rasterpoly.pipeline.trace import Pixels

# A class is one of these two, or `FIRST_KEY` plus its key's place among the window's keys.
HIDDEN, LEFT_OUT, FIRST_KEY = range(3)
_SMALL_KEYS = 2**14  # under this, every number is listed as a key, and none need be looked up


class Ballots(NamedTuple):
    codes: Array  # one for each pixel. Small keys are their own codes, if no pixel needs a mark.
    top: int  # the first one's row in the raster
    kind_of: Array  # each code's class
    code_of: Array  # and the other way


def ballots_of(pixels: Pixels, top: int) -> tuple[Ballots, Array]:
    """The ballots, and the keys of the classes from `FIRST_KEY` on."""
    keys, highest = frozen(pixels.keys), int(pixels.keys.max())
    is_small = highest < _SMALL_KEYS
    distinct = (
        np.arange(highest + 1, dtype=keys.dtype) if is_small else np.unique(_run_starts(keys))
    )
    kind_of = np.arange(FIRST_KEY + len(distinct), dtype=np.uint32)
    is_left_out = distinct == pixels.left_out_key if pixels.left_out_key is not None else []
    kind_of[FIRST_KEY:][is_left_out] = LEFT_OUT
    if is_small and pixels.counted is None and pixels.shown is None:
        codes = frozen(keys, np.min_scalar_type(highest))
        code_of = np.pad(distinct.astype(codes.dtype), (FIRST_KEY, 0))
        code_of[LEFT_OUT] = distinct[is_left_out].max(initial=0)
        return Ballots(codes, top, kind_of[FIRST_KEY:], code_of), distinct

    code_of = np.arange(len(kind_of), dtype=np.min_scalar_type(len(kind_of) - 1))
    codes = np.empty(keys.shape, code_of.dtype)
    if is_small:
        np.add(keys, FIRST_KEY, out=codes, dtype=codes.dtype, casting="unsafe")
    else:
        _number(keys, distinct, codes)
    if pixels.counted is not None:
        np.copyto(codes, LEFT_OUT, where=~pixels.counted)
    if pixels.shown is not None:
        codes *= pixels.shown
    return Ballots(frozen(codes), top, kind_of, code_of), distinct


def pixels_of(codes: Array, distinct: Array, like: Pixels) -> Pixels:
    """The inverse, for some rows of new codes."""
    is_small = distinct[-1] < _SMALL_KEYS
    if is_small and like.counted is None and like.shown is None:
        return Pixels(codes, None, like.left_out_key)
    if is_small:
        keys = np.subtract(codes, FIRST_KEY, dtype=distinct.dtype, casting="unsafe")
    else:
        keys = np.pad(distinct, (FIRST_KEY, 0))[codes]
    counted = codes >= FIRST_KEY
    keys *= counted
    return Pixels(keys, counted)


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
