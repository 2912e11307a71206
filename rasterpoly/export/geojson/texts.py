"""Many short pieces of JSON in one buffer, so that no Python object is made for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, copy_bytes, frozen, int64, kernel

QUOTE, BACKSLASH, COMMA, OPEN, CLOSE, OPEN_BRACE, CLOSE_BRACE = b'"\\,[]{}'


class Texts(NamedTuple):
    buffer: Array
    starts: Array
    stops: Array

    def text(self, index: int) -> bytes:
        return self.buffer[self.starts[index] : self.stops[index]].tobytes()


def as_bytes(text: bytes) -> Array:
    return np.frombuffer(text, np.uint8)


def split_array(json: bytes, count: int) -> Texts:
    """The elements of a compact JSON array."""
    ends = _element_ends(as_bytes(json), count)
    return Texts(as_bytes(json), ends[:-1] + 1, ends[1:])


def from_list(texts: Sequence[bytes]) -> Texts:
    ends = np.cumsum([0, *map(len, texts)])
    return Texts(as_bytes(b"".join(texts)), ends[:-1], ends[1:])


def replace_rows(texts: Texts, rows: Array, others: Texts) -> Texts:
    starts, stops = texts.starts.copy(), texts.stops.copy()
    starts[rows], stops[rows] = others.starts + len(texts.buffer), others.stops + len(texts.buffer)
    return Texts(np.concatenate([texts.buffer, others.buffer]), starts, stops)


def interleave(columns: Sequence[tuple[bytes, Texts]], ending: bytes) -> Array:
    """Row by row: each column's label and its text, then the ending."""
    fixed = sum(len(label) for label, _ in columns) + len(ending)
    sizes = np.sum([texts.stops - texts.starts for _, texts in columns], axis=0) + fixed
    cursors = np.cumsum(sizes) - sizes
    out = np.empty(sizes.sum(), np.uint8)
    nothing = Texts(as_bytes(b""), cursors[:], cursors[:])
    for label, texts in [*columns, (ending, nothing)]:
        _append_column(
            out, cursors, as_bytes(label), frozen(texts.buffer), texts.starts, texts.stops
        )
    return out


@kernel
def _append_column(
    out: Array, cursors: Array, label: Array, text: Array, starts: Array, stops: Array
) -> None:
    for row in range(len(cursors)):
        at = copy_bytes(out, cursors[row], label, int64(0), len(label))
        cursors[row] = copy_bytes(out, at, text, starts[row], stops[row])


@kernel
def _element_ends(json: Array, count: int) -> Array:
    """Where the opening bracket, the top-level commas and the closing bracket stand."""
    ends = np.zeros(count + 1, np.int64)
    found = depth = 0
    at = 1
    while at < len(json) - 1:
        byte = json[at]
        if byte == QUOTE:
            at += 1
            while json[at] != QUOTE:
                at += 2 if json[at] == BACKSLASH else 1
        elif byte == COMMA and depth == 0:
            found += 1
            ends[found] = at
        else:
            depth += (byte == OPEN) + (byte == OPEN_BRACE) - (byte == CLOSE) - (byte == CLOSE_BRACE)
        at += 1
    ends[count] = len(json) - 1
    return ends
