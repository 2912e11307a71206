"""What the simplify stage is asked to do."""

import math
from typing import NamedTuple

# These two bound how far a boundary can move, and so how much of a window a seam has to keep.
MAX_TURN_SHIFT = 16.0  # pixels that `min_turn` may add to the tolerance
MAX_LEG = 32.0  # pixels along each edge that a rounded corner may take


class Rule(NamedTuple):
    """Lengths and angles are measured after the map (x, y) → (x + shear·y, aspect·y)."""

    tolerance: float = 0.0
    lossless: bool = False
    min_turn: float = 0.0  # radians
    smooth: int = 0
    shear: float = 0.0
    aspect: float = 1.0
    refit: bool = False  # then move vertices to nearby corners that fit the area better
    enclose: bool = False  # for a mask: shortcuts may only add to it

    @property
    def active(self) -> bool:
        return bool(self.tolerance or self.lossless or self.min_turn or self.smooth)

    @property
    def reach(self) -> int:
        """No corner further than this many pixels from an arc has a say in its result."""
        if not self.active:
            return 0
        shift = self.tolerance + (MAX_TURN_SHIFT if self.min_turn else 0)
        pixels_per_unit = math.hypot(1, math.hypot(1, self.shear) / self.aspect)
        return (
            math.ceil(min(3 * shift * pixels_per_unit + (MAX_LEG if self.smooth else 0), 2**30)) + 3
        )
