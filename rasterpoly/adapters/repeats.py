"""Neighbouring polygons repeat each other's vertices; slow work on a vertex need be done once."""

import numpy as np

from rasterpoly.jit import Array, kernel

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


def share_points(points: Array) -> tuple[Array, Array]:
    """Fewer (x, y) points, and each given point's number among them. A few repeats may remain."""
    distinct, number = _share(np.ascontiguousarray(points).view(np.uint64))
    return distinct.view(np.float64), number


@kernel
def _share(points: Array) -> tuple[Array, Array]:
    bits = 4
    while 1 << bits < len(points) and bits < 18:
        bits += 1
    recent = np.zeros(1 << bits, np.int64)
    distinct, number = np.empty_like(points), np.empty(len(points), np.int64)
    count = 0
    for index in range(len(points)):
        x, y = points[index, 0], points[index, 1]
        mixed = ((x ^ x >> np.uint64(32)) * _SCRAMBLE + (y ^ y >> np.uint64(32))) * _SCRAMBLE
        slot = mixed >> np.uint64(64 - bits)
        seen = recent[slot]
        if seen == count or distinct[seen, 0] != x or distinct[seen, 1] != y:
            seen = recent[slot] = count
            distinct[count, 0], distinct[count, 1] = x, y
            count += 1
        number[index] = seen
    return distinct[:count], number
