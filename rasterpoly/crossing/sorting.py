"""Sorts for the trees: of short runs in place, and of points along a Z-order curve."""

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, kernel

_BITS = 20  # for each coordinate of a place on the Z-order curve


@helper
def sort_by_keys(order: Array, keys: Array, spare: Array) -> None:
    """Merge-sort row numbers in place, by the first column of `keys` and then by the second.

    Unlike NumPy's sorts it allocates nothing, which matters for very many short runs.
    """
    width = 1
    while width < len(order):
        for start in range(0, len(order) - width, 2 * width):
            stop = min(start + 2 * width, len(order))
            for offset in range(width):
                spare[offset] = order[start + offset]
            left, right, to = 0, start + width, start
            while left < width:  # what then remains of the right half is in place already
                one, other = spare[left], order[min(right, stop - 1)]
                tied = keys[other, 0] == keys[one, 0]
                sooner = (keys[other, 0] < keys[one, 0]) | (tied & (keys[other, 1] < keys[one, 1]))
                take_right = int(sooner & (right < stop))
                order[to] = other if take_right else one
                left, right, to = left + 1 - take_right, right + take_right, to + 1
        width *= 2


def z_order(xs: Array, ys: Array, bounds: tuple[float, float, float, float]) -> Array:
    """An order of the points in which each is mostly near the one before."""
    # Sorting numbers is much quicker than argsort, so each point's position rides in the low bits.
    position_bits = max(len(xs).bit_length(), 63 - 2 * _BITS)
    keys = _z_keys(xs, ys, bounds, position_bits)
    keys.sort()
    keys &= (1 << position_bits) - 1
    return keys


@kernel
def _z_keys(
    xs: Array, ys: Array, bounds: tuple[float, float, float, float], position_bits: int
) -> Array:
    west, south, east, north = bounds
    keys = np.empty(len(xs), np.int64)
    for point in range(len(xs)):
        place = 2 * _spread(xs[point], west, east) + _spread(ys[point], south, north)
        keys[point] = place >> (2 * _BITS + position_bits - 63) << position_bits | point
    return keys


@inlined
def _spread(value: float, low: float, high: float) -> int:
    """The value's share of the range as a whole number, with its bits spread."""
    if not (low < value and value < high):
        return 0
    return spread_bits(int((value - low) / (high - low) * (2**_BITS - 1)))


@inlined
def spread_bits(bits: int) -> int:
    """A number of up to 31 bits, with a 0 put between each two."""
    bits = (bits | bits << 16) & 0x0000FFFF0000FFFF
    bits = (bits | bits << 8) & 0x00FF00FF00FF00FF
    bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0F
    bits = (bits | bits << 2) & 0x3333333333333333
    return (bits | bits << 1) & 0x5555555555555555
