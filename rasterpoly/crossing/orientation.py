"""Which side of a line a point lies on, exactly, for any finite float64 coordinates."""

import math

import numpy as np

from rasterpoly.core.jit import Array, helper, int64, kernel

_ROUNDING = 2.0**-51  # above (3 + 16ε)ε, Shewchuk's bound for this determinant
_UNDERFLOW = 2.0**-1000

# A product of two floats is a whole multiple of 2**−2252 below 2**2048: 4,300 bits, held in limbs.
_LIMB_BITS = 18
_LIMB_MASK = (1 << _LIMB_BITS) - 1
_LIMBS = 244
_LOWEST_EXPONENT = -1073


@helper
def orientation(x1: float, y1: float, x2: float, y2: float, x: float, y: float) -> int:
    """1 if (x, y) is left of the line from point 1 to point 2, −1 if right, 0 if on it."""
    left, right = (x2 - x1) * (y - y1), (y2 - y1) * (x - x1)
    if abs(left - right) > _ROUNDING * (abs(left) + abs(right)) + _UNDERFLOW:
        return 1 if left > right else -1
    if (x == x2 and y == y2) or ((x2 == x1 or y == y1) and (y2 == y1 or x == x1)):
        return 0
    return _exact_orientation(x1, y1, x2, y2, x, y)


@kernel
def _exact_orientation(x1: float, y1: float, x2: float, y2: float, x: float, y: float) -> int:
    """Sum the determinant's six products as one long integer, which cannot overflow or round."""
    limbs = np.zeros(_LIMBS, np.int64)
    for one, other in ((x1, y2), (-y1, x2), (x2, y), (-y2, x), (x, y1), (-y, x1)):
        _add_product(limbs, one, other)
    carry = remainder = 0
    for limb in limbs:
        carry += int64(limb)
        remainder |= carry & _LIMB_MASK
        carry >>= _LIMB_BITS
    return -1 if carry < 0 else int(remainder != 0)


@helper
def _add_product(limbs: Array, one: float, other: float) -> None:
    one_fraction, one_exponent = math.frexp(one)
    other_fraction, other_exponent = math.frexp(other)
    sign = 1 if (one < 0) == (other < 0) else -1
    one_digits, other_digits = int(abs(one_fraction) * 2.0**53), int(abs(other_fraction) * 2.0**53)
    lowest, shift = divmod(one_exponent + other_exponent - 2 * _LOWEST_EXPONENT, _LIMB_BITS)
    for i in range(3):
        for j in range(3):
            one_limb = one_digits >> (_LIMB_BITS * i) & _LIMB_MASK
            other_limb = other_digits >> (_LIMB_BITS * j) & _LIMB_MASK
            limbs[lowest + i + j] += sign * (one_limb * other_limb << shift)
