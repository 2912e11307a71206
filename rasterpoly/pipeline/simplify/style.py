"""What the simplify stage is asked to do, and how far that can move a boundary."""

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from rasterpoly.pipeline.simplify.metric import Metric

if TYPE_CHECKING:
    from rasterpoly.pipeline.simplify.gauge import Gauge

Mapper: TypeAlias = Callable[[Callable[[Any], Any], Any], Iterable[Any]]  # `map`, or one on threads

MAX_TURN_SHIFT = 16.0  # pixels by which `min_turn` may move a line


class Style(NamedTuple):
    """Distances are in the metric's units."""

    tolerance: float = 0.0
    lossless: bool = False
    square: bool = False  # straight walls and right angles, within the tolerance
    enclose: bool = False  # for a mask: a new line may only add to it
    min_turn: float = 0.0  # radians
    smooth: float = 0.0
    subpixel: bool = False
    metric: Metric = Metric()
    ground: Metric = Metric()  # in which `square` makes right angles
    gauge: "Gauge | None" = None  # gives each arc its own tolerance and metrics, within these

    @property
    def active(self) -> bool:
        return self.needs_guard or self.lossless or self.subpixel

    @property
    def needs_guard(self) -> bool:
        return bool(self.tolerance or self.min_turn or self.smooth)

    @property
    def blur(self) -> float:
        """The deviation of `smooth`'s Gaussian, in pixels. Longer edges need a wider one."""
        pixels = self.tolerance * self.metric.pixels_per_unit
        return min(1.5 * self.smooth * max(1.0, math.sqrt(pixels)), 32.0)

    @property
    def smooth_shift(self) -> float:
        """The pixels by which `smooth` may move a line."""
        return 0.9 + 0.15 * self.blur if self.smooth else 0.0

    @property
    def furthest(self) -> int:
        """The most pixels between a traced boundary and any cell that its new line touches.

        Each step adds its own shift. Interpolating or a lossless line adds under 1, and a cell's
        middle is under 1 from the line.
        """
        shift = self.tolerance + (MAX_TURN_SHIFT if self.min_turn else 0)
        return math.ceil(min(shift * self.metric.pixels_per_unit + self.smooth_shift, 2**28)) + 2

    @property
    def reach(self) -> int:
        """No boundary further than this many pixels from an arc has a say in its line.

        The guard asks only whether another boundary is as near to a cell as the arc is. The cell
        is within `furthest` of the arc, so that boundary is within twice as much.
        """
        return 2 * self.furthest + 1 if self.needs_guard else 0
