"""Lengths and angles, where pixels are not square."""

import math
from typing import NamedTuple


class Metric(NamedTuple):
    """Lengths and angles are measured after the map (x, y) → (x + shear·y, aspect·y)."""

    shear: float = 0.0
    aspect: float = 1.0

    @property
    def pixels_per_unit(self) -> float:
        """The most pixels that a length of 1 can span: the inverse map's larger singular value."""
        total, product = 1 + (1 + self.shear**2) / self.aspect**2, 1 / self.aspect
        return math.sqrt((total + math.sqrt(max(total**2 - 4 * product**2, 0))) / 2)


class Bound(NamedTuple):
    """How far a draft may stray from the old line."""

    tolerance: float
    metric: Metric
    pixels_per_unit: float  # the metric's, which a kernel cannot ask it for


def bound_of(tolerance: float, metric: Metric) -> Bound:
    return Bound(float(tolerance), metric, metric.pixels_per_unit)
