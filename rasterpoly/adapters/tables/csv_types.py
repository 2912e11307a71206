"""Whether a column of text is numbers that would be written back as they came.

Each cell has a *form*, and a column's forms are gathered as bits. So 007, +1, 1.50 and 1e5 are
text, and so is a column that has both 1 and 1.0.
"""

import numpy as np
import orjson
import pyarrow as pa

from rasterpoly.adapters.results.arrow import from_numbers, offsets_in, validity_buffer
from rasterpoly.core.jit import Array, frozen, inlined, int64, kernel

WHOLE, POINT_ZERO, FRACTION, TEXT = 1, 2, 4, 8  # as in 1, 1.0 and 1.5
LONG = 16  # with more digits than any float keeps, or with an exponent
LONG_WHOLE = 32
_SAFE_DIGITS = 15
_POWERS = 10.0 ** np.arange(_SAFE_DIGITS + 1)
_ZERO, _MINUS, _PLUS, _POINT, _E, _COMMA = b"0-+.e,"


def type_for(forms: int, most_digits: float) -> pa.DataType:
    is_text = forms & TEXT or not forms or (forms & WHOLE and forms & POINT_ZERO)
    if is_text or (most_digits <= _SAFE_DIGITS and forms & (LONG | LONG_WHOLE)):
        return pa.string()
    if not forms & (POINT_ZERO | FRACTION):
        return pa.int64()
    return pa.string() if forms & LONG_WHOLE else pa.float64()


def examine(cells: pa.Array) -> tuple[int, pa.Array | None]:
    """The cells' forms, and their numbers if they are numbers. Empty cells are missing."""
    offsets = frozen(offsets_in(cells))
    text = frozen(np.frombuffer(cells.buffers()[2] or b"", np.uint8))
    forms, short = _forms(text, offsets, _POWERS)
    if forms & TEXT:
        return forms, None
    kind = np.dtype(np.float64 if forms & (POINT_ZERO | FRACTION) else np.int64)
    if not forms & (LONG | LONG_WHOLE):
        return forms, from_numbers(short.astype(kind, copy=False), offsets[1:] > offsets[:-1])
    try:
        numbers = with_nulls(cells).cast(pa.from_numpy_dtype(kind))
    except pa.ArrowInvalid:  # beyond 64 bits
        return forms | TEXT, None
    if forms & LONG:
        shortest = orjson.dumps(np.asarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY)
        if not _have_digits(text, offsets, np.frombuffer(shortest[:-1] + b",", np.uint8)):
            return forms | TEXT, None
    return forms, numbers


def with_nulls(cells: pa.Array) -> pa.Array:
    """The column, with its empty cells missing."""
    offsets, text = offsets_in(cells), cells.buffers()[2]
    buffers = [validity_buffer(offsets[1:] > offsets[:-1]), pa.py_buffer(offsets), text]
    return pa.Array.from_buffers(pa.string(), len(cells), buffers)


@kernel
def _forms(text: Array, offsets: Array, powers: Array) -> tuple[int, Array]:
    """The forms, and the numbers that are not long, for which dividing rounds as parsing does."""
    forms, numbers = 0, np.zeros(len(offsets) - 1)
    for cell in range(len(offsets) - 1):
        first, stop = int64(offsets[cell]), int64(offsets[cell + 1])
        if first == stop:
            continue
        start = first + (text[first] == _MINUS)
        point, digits = _read_digits(text, start, stop, int64(0))
        end = point
        if point < stop and text[point] == _POINT:
            end, digits = _read_digits(text, point + 1, stop, digits)
        forms |= _form(text, first, start, point, end, stop)
        if forms & TEXT:
            break
        number = digits / powers[min(max(end - point - 1, 0), _SAFE_DIGITS)]
        numbers[cell] = -number if start > first else number
    return forms, numbers


@inlined
def _read_digits(text: Array, at: int, stop: int, number: int) -> tuple[int, int]:
    """Where they end, and the number with them added on. A long one wraps round."""
    while at < stop and np.uint8(text[np.uint64(at)] - _ZERO) <= 9:
        number, at = 10 * number + int64(text[np.uint64(at)]) - _ZERO, at + 1
    return at, number


@inlined
def _form(text: Array, first: int, start: int, point: int, end: int, stop: int) -> int:
    """The cell runs from `first` to `stop`, and its digits from `start` by `point` to `end`."""
    if point == start or (text[start] == _ZERO and point > start + 1):
        return TEXT
    if point == stop:
        is_minus_zero = start > first and text[start] == _ZERO
        return TEXT if is_minus_zero else WHOLE | LONG_WHOLE * (stop - start > _SAFE_DIGITS)
    ends_in_zero = end > point and text[end - 1] == _ZERO
    if end == point + 1 or (ends_in_zero and (end > point + 2 or end < stop)):
        return TEXT
    if end == stop:
        return (POINT_ZERO if ends_in_zero else FRACTION) | LONG * (stop - start > _SAFE_DIGITS + 1)
    has_sign = end + 2 < stop and (text[end + 1] == _MINUS or text[end + 1] == _PLUS)
    is_exponent = (
        text[end] == _E and has_sign and _read_digits(text, end + 2, stop, int64(0))[0] == stop
    )
    return FRACTION | LONG if is_exponent and point == start + 1 and text[start] != _ZERO else TEXT


@kernel
def _have_digits(text: Array, offsets: Array, shortest: Array) -> bool:
    """Whether each cell has the significant digits of its number in a list, ended by a comma."""
    start = 1
    for cell in range(len(offsets) - 1):
        stop = start
        while shortest[np.uint64(stop)] != _COMMA:
            stop += 1
        given = _significant(text, int64(offsets[cell]), int64(offsets[cell + 1]))
        if given != _significant(shortest, start, stop):
            return False
        start = stop + 1
    return True


@inlined
def _significant(text: Array, start: int, stop: int) -> int:
    """The digits before any exponent, as a number with no zeros at its end; −1 if too many."""
    number = kept = 0
    for at in range(start, stop):
        digit = int64(np.uint8(text[np.uint64(at)] - _ZERO))
        if text[np.uint64(at)] == _E:
            break
        if digit <= 9:
            if digit and number >= 10**17:
                return -1
            number = 10 * min(number, 10**17) + digit
            kept = number if digit else kept
    return kept
