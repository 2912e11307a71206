"""Neighbouring polygons repeat each other's coordinates; slow work on one need be done once."""

import numpy as np

from rasterpoly.core.jit import Array, kernel

SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_HALF = np.uint64(32)
_MOST_BITS = 17  # the table stays in the processor's cache


def share_rows(rows: Array) -> tuple[Array, Array]:
    """Fewer rows of one or two floats, and each given row's number among them.

    A few repeats may remain.
    """
    distinct, number = _share(np.ascontiguousarray(rows).view(np.uint64))
    return distinct.view(np.float64), number


@kernel
def _share(rows: Array) -> tuple[Array, Array]:
    bits, last = 4, rows.shape[1] - 1
    while 1 << bits < len(rows) and bits < _MOST_BITS:
        bits += 1
    recent = np.zeros(1 << bits, np.uint32)
    distinct, number = np.empty(rows.shape, np.uint64), np.empty(len(rows), np.uint32)
    count = np.uint32(0)
    for index in range(len(rows)):
        x, y = rows[index, 0], rows[index, last]
        mixed = ((x ^ x >> _HALF) * SCRAMBLE + (y ^ y >> _HALF)) * SCRAMBLE
        slot = mixed >> np.uint64(64 - bits)
        seen = recent[slot]
        distinct[count, 0], distinct[count, last] = x, y
        is_new = (seen == count) | (distinct[seen, 0] != x) | (distinct[seen, last] != y)
        number[index] = recent[slot] = count if is_new else seen
        count = np.uint32(count + is_new)
    return distinct[:count], number
