"""What the simplify stage is asked to do, which shapers do it, and how far they move a boundary.

A new shaper is a file in `shapers/`, a field of `Style`, and an entry in `SHAPERS`.
"""

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from rasterpoly.pipeline.simplify.metric import Bound, Metric, bound_of

if TYPE_CHECKING:
    from rasterpoly.pipeline.simplify.belts import Belts

Mapper: TypeAlias = Callable[[Callable[[Any], Any], Any], Iterable[Any]]  # `map`, or one on threads

_ANY_TURN = 4.0  # more than π
_TURN_SHIFT = 16.0  # by which `min_turn` may move a line
_BLUR_PER_SMOOTH, _MOST_BLUR = 1.5, 32.0  # pixels
_SMOOTH_SHIFT, _SHIFT_PER_BLUR = 0.9, 0.15  # pixels by which `smooth` may move a line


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
    belts: "Belts | None" = None  # give each arc its own tolerance and metrics, within these

    @property
    def shapers(self) -> list["Shaper"]:
        return [shaper for shaper in SHAPERS if shaper.is_asked(self)]

    @property
    def active(self) -> bool:
        return bool(self.subpixel or self.shapers)

    @property
    def needs_guard(self) -> bool:
        return any(shaper.bound for shaper in self.shapers)

    @property
    def blur(self) -> float:
        """The deviation of `smooth`'s Gaussian, in pixels. Longer edges need a wider one."""
        pixels = self.tolerance * self.metric.pixels_per_unit
        return min(_BLUR_PER_SMOOTH * self.smooth * max(1.0, math.sqrt(pixels)), _MOST_BLUR)

    @property
    def furthest(self) -> int:
        """The most pixels between a traced boundary and any cell that its new line touches.

        Each shaper adds its own bound. Interpolating or a lossless line adds under 1, and a cell's
        middle is under 1 from the line.
        """
        bounds = [shaper.bound(self) for shaper in self.shapers if shaper.bound]
        shift = sum(bound.tolerance * bound.pixels_per_unit for bound in bounds)
        return math.ceil(min(shift, 2**28)) + 2

    @property
    def reach(self) -> int:
        """No boundary further than this many pixels from an arc has a say in its line.

        The guard asks only whether another boundary is as near to a cell as the arc is. The cell
        is within `furthest` of the arc, so that boundary is within twice as much.
        """
        return 2 * self.furthest + 1 if self.needs_guard else 0


class Shaper(NamedTuple):
    """One way to draw lines, called as `function(arcs, lines, guard, bound, *settings)`.

    One that has no bound stays in its own steps' cells, and is called as `function(traced, lines)`.
    """

    function: str  # in `shapers/`; it is named, so that a run loads only what it uses
    is_asked: Callable[[Style], object]
    bound: Callable[[Style], Bound] | None = None
    settings: Callable[[Style], tuple[object, ...]] = lambda style: ()


# They run in this order, each on the lines of the one before.
SHAPERS = (
    Shaper("lossless.keep_centres", is_asked=lambda style: style.lossless),
    Shaper(
        "shortcuts.drop_vertices",
        is_asked=lambda style: style.tolerance and style.enclose,
        bound=lambda style: bound_of(style.tolerance, style.metric),
        settings=lambda style: (_ANY_TURN, True),
    ),
    Shaper(
        "square.square_walls",
        is_asked=lambda style: style.tolerance and style.square and not style.enclose,
        bound=lambda style: bound_of(style.tolerance, style.metric),
        settings=lambda style: (style.ground,),
    ),
    Shaper(
        "fit.fit_walls",
        is_asked=lambda style: style.tolerance and not (style.square or style.enclose),
        bound=lambda style: bound_of(style.tolerance, style.metric),
    ),
    Shaper(
        "shortcuts.drop_vertices",
        is_asked=lambda style: style.min_turn,
        bound=lambda style: bound_of(_TURN_SHIFT, style.metric),
        settings=lambda style: (style.min_turn, style.enclose),
    ),
    Shaper(
        "smooth.smooth_lines",
        is_asked=lambda style: style.smooth,
        bound=lambda style: bound_of(_SMOOTH_SHIFT + _SHIFT_PER_BLUR * style.blur, Metric()),
        settings=lambda style: (style.blur,),
    ),
)
