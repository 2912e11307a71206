"""The mean of some scores over each face, with the same bits however the face was cut up.

A sum of floats depends on their order, so these sums are whole numbers. Every score is cut into
digits of 19 bits at the same places, and a sum keeps the three highest places that any of its
scores reaches. Each place is added up alone, with no carry, so it does not matter when the lower
ones are dropped::

    score 1      │        │ ▪▪▪▪▪▪ │ ▪▪▪▪▪▪ │ ▪▪▪▪   │
    score 2      │     ▪▪ │ ▪▪▪▪▪▪ │ ▪▪▪▪▪▪ │ ▪▪     │
    their sum    │  high  │ middle │  low   │ dropped

A mean is thus good to 11 digits of the largest score, and to 15 decimals if all are under 2.
"""

import math
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, helper, inlined, int64, kernel, record
from rasterpoly.pipeline.sheet import SE, TO_EAST, Sheet

_DIGIT_BITS = 19  # so that 2**44 digits, one for each pixel of the largest raster, fit in 63 bits
_DIGIT, _DIGIT_MASK = 2.0**_DIGIT_BITS, 2**_DIGIT_BITS - 1
_TOO_LARGE = _DIGIT**3
_FIRST_SCALE = _TOO_LARGE / 2 * _DIGIT**50  # scores under 2 fill all three places of a later one
# A Shapefile refuses more decimals. Smaller means need them, and larger ones have no more.
_DECIMALS, _LEAST_ROUNDED, _MOST_ROUNDED = 15, 1e-4, 8

SUM = record(
    scale="f8",  # a score times this is in units of the low place
    high="i8",
    middle="i8",
    low="i8",
    infinite="f8",  # the sum of the scores that are, whose order does not matter
    count="i8",
)


class Scores(NamedTuple):
    """Under a window. There is a layer for the key of each face that counts."""

    layers: Array  # NaN where there are no data
    keys: Array


def with_sums(sheet: Sheet, scores: Scores) -> Sheet:
    """Add up the scores under the faces of a window that nothing will clean any more."""
    order, counted = np.argsort(scores.keys), sheet.faces["counted"]
    layer_of = np.full(len(counted), -1)
    layer_of[counted] = order[np.searchsorted(scores.keys[order], sheet.faces["key"][counted])]
    return sheet._replace(sums=_sum_faces(sheet.nodes, layer_of, scores.layers, sheet.top))


def means_of(sums: Array) -> Array:
    """NaN where no pixel has a score."""
    total = (sums["high"] * _DIGIT + sums["middle"]) * _DIGIT + sums["low"]
    with np.errstate(invalid="ignore"):
        means = np.asarray(total / sums["count"] / sums["scale"] + sums["infinite"])
    is_too_long = (np.abs(means) >= _LEAST_ROUNDED) & (np.abs(means) < _MOST_ROUNDED)
    means[is_too_long] = means[is_too_long].round(_DECIMALS)
    return means


@kernel
def add_up(sums: Array, groups: Array, count: int) -> Array:
    """One sum for each group, which are numbered from 0 up to `count`."""
    totals = _no_sums(count)
    for index in range(len(sums)):
        total, part = totals[groups[index]], sums[index]
        while total.scale > part.scale:
            _drop_a_place(total)
        high, middle, low, scale = part.high, part.middle, part.low, part.scale
        while scale > total.scale:
            high, middle, low, scale = 0, high, middle, scale / _DIGIT
        total.high += high
        total.middle += middle
        total.low += low
        total.infinite += part.infinite
        total.count += part.count
    return totals


@kernel
def _no_sums(count: int) -> Array:
    sums = np.zeros(count, SUM)
    for index in range(count):
        sums[index].scale = _FIRST_SCALE
    return sums


@inlined
def _drop_a_place(total: np.record) -> None:
    total.high, total.middle, total.low = 0, total.high, total.middle
    total.scale /= _DIGIT


@kernel
def _sum_faces(nodes: Array, layer_of: Array, layers: Array, top: int) -> Array:
    """Sweep the rows. A column's face changes only where a level edge lies across it."""
    _, height, width = layers.shape
    sums, face_at, node = _no_sums(len(layer_of)), np.empty(width, np.int32), 0
    for row in range(height):
        while nodes[node].y == top + row:  # the frame's bottom line comes after the last row
            if nodes[node].edges & TO_EAST:
                face_at[nodes[node].x : nodes[node + 1].x] = nodes[node].faces[SE]
            node += 1
        _add_row(sums, face_at, layer_of, layers, row)
    return sums


@helper
def _add_row(sums: Array, face_at: Array, layer_of: Array, layers: Array, row: int) -> None:
    start = 0
    while start < len(face_at):
        face, stop = face_at[start], start + 1
        while stop < len(face_at) and face_at[stop] == face:
            stop += 1
        if layer_of[face] >= 0:
            _add_run(sums[face], layers[layer_of[face], row, start:stop])
        start = stop


@inlined
def _add_run(total: np.record, scores: Array) -> None:
    for index in range(len(scores)):
        size = abs(np.float64(scores[index]))
        while size * total.scale >= _TOO_LARGE and size < math.inf:
            _drop_a_place(total)
    scale, high, middle, low, count = total.scale, 0, 0, 0, 0
    for index in range(len(scores)):
        score = np.float64(scores[index])
        count += not math.isnan(score)
        if math.isinf(score):
            total.infinite += score
        digits = int64(abs(score) * scale) if math.isfinite(score) else 0
        sign = -1 if score < 0 else 1
        high += sign * (digits >> 2 * _DIGIT_BITS)
        middle += sign * (digits >> _DIGIT_BITS & _DIGIT_MASK)
        low += sign * (digits & _DIGIT_MASK)
    total.high, total.middle, total.low = total.high + high, total.middle + middle, total.low + low
    total.count += count
