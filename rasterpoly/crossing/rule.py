"""The one crossing rule, which every point query uses."""

from rasterpoly.core.jit import inlined
from rasterpoly.crossing.orientation import orientation

INSIDE, BOUNDARY, OUTSIDE = 1, 0, -1


@inlined
def meet_ray(x1: float, y1: float, x2: float, y2: float, x: float, y: float) -> tuple[bool, bool]:
    """Whether an edge crosses the upward ray from (x, y), and whether the point is on the edge.

    The edge counts when min(x1, x2) < x ≤ max(x1, x2) and it lies at or above the point. Leaving
    out its left end makes a ray through a vertex count once, or not at all, as it should.
    """
    west, east = min(x1, x2), max(x1, x2)
    south, north = min(y1, y2), max(y1, y2)
    spans = (west < x) & (x <= east)
    if not ((west <= x) & (x <= east) & (south <= y) & (y <= north)):
        return spans & (y < south), False
    side = orientation(x1, y1, x2, y2, x, y)
    return spans & (side <= 0 if x1 < x2 else side >= 0), side == 0


@inlined
def location_from(crossings: int, on_edge: bool) -> int:
    return BOUNDARY if on_edge else (INSIDE if crossings & 1 else OUTSIDE)
