"""The transform that a grid of pixel centres describes."""

import numpy as np
from affine import Affine

from rasterpoly.core.jit import Array

_SLACK = 0.01  # of a pixel, beyond the coordinates' own rounding


def compose(outer: Affine, inner: Affine) -> Affine:
    """`inner`, then `outer`. The operator for this differs between versions of affine."""
    return Affine(*(_matrix(outer) @ _matrix(inner))[:2].ravel().tolist())


def fit_transform(xs: Array, ys: Array, stored: Affine | None) -> Affine | None:
    """None if the centres are uneven. `xs` and `ys` are 2-D, and broadcast against each other.

    A stored transform is stale once the array is sliced, but it is exact where coordinates are
    rounded. So it is used if the centres are some regular selection of its pixels.
    """
    shape = np.broadcast_shapes(xs.shape, ys.shape)
    known = stored or Affine.identity()
    fitted = Affine(*_fit(xs, shape, known.a, known.b), *_fit(ys, shape, known.d, known.e))
    if fitted.is_degenerate or not np.isfinite(fitted[:6]).all():
        return None
    if stored is not None:
        selected = _selection_of(stored, fitted)
        if not selected.is_degenerate and _fits(selected, xs, ys, is_exact=True):
            return selected
    return fitted if _fits(fitted, xs, ys, is_exact=False) else None


def _matrix(transform: Affine) -> Array:
    return np.array([transform[:3], transform[3:6], (0, 0, 1)], float)


def _fit(
    centres: Array, shape: tuple[int, ...], per_column: float, per_row: float
) -> tuple[float, float, float]:
    rows, columns = shape
    origin = float(centres[0, 0])
    if columns > 1:
        per_column = (float(centres[0, -1]) - origin) / (columns - 1)
    if rows > 1:
        per_row = (float(centres[-1, 0]) - origin) / (rows - 1)
    return per_column, per_row, origin - (per_column + per_row) / 2


def _selection_of(stored: Affine, fitted: Affine) -> Affine:
    """The nearest transform to `fitted` that starts on a stored pixel and takes whole steps."""
    relative = _matrix(compose(~stored, fitted))[:2]
    steps = np.round(relative[:, :2])
    first_centre = np.floor(relative @ (0.5, 0.5, 1)) + 0.5
    corner = first_centre - steps.sum(axis=1) / 2
    return compose(stored, Affine(*np.column_stack([steps, corner]).ravel().tolist()))


def _fits(transform: Affine, xs: Array, ys: Array, is_exact: bool) -> bool:
    """An exact transform leaves one rounding. A fitted one has that of its end points too."""
    if (transform.b or transform.d) and xs.shape != ys.shape:
        return False
    for centres, (per_column, per_row, origin) in ((xs, transform[:3]), (ys, transform[3:6])):
        rows, columns = np.ogrid[: centres.shape[0], : centres.shape[1]]
        expected = origin + per_column * (columns + 0.5) + per_row * (rows + 0.5)
        pixel = np.hypot(per_column, per_row)
        spacing = float(np.spacing(np.abs(centres).max())) if centres.dtype.kind == "f" else 0
        rounding = min(spacing, pixel) / 2 if is_exact else min(2 * spacing, 0.4 * pixel)
        if not np.abs(centres - expected).max() <= _SLACK * pixel + rounding:
            return False
    return True
