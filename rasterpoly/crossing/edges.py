"""The edges of flat polygons, and their heights.

Edge number e runs from point e to point e + 1, so a ring's last point starts no edge. A polygon is
a row: the even-odd rule takes all its rings together, whichever parts they belong to.
"""

from rasterpoly.core.jit import Array, inlined


@inlined
def ends_of(points: Array, edge: int) -> tuple[float, float, float, float]:
    return points[edge, 0], points[edge, 1], points[edge + 1, 0], points[edge + 1, 1]


@inlined
def rounding_slack(one: float, other: float) -> float:
    """More than the error of ``one + t * (other - one)``, for a share t from 0 to 1.

    The share is a quotient of two differences, so it has three roundings, and the formula adds
    three. Each moves the result by at most 2⁻⁵³ × (|one| + |other|), which makes 7e-16 of that sum
    in all. The last term covers products that underflow.
    """
    return 1e-14 * abs(one) + 1e-14 * abs(other) + 1e-300


@inlined
def height_at(points: Array, edge: int, x: float) -> tuple[float, float]:
    """An interval that holds the y of an edge at x, or at its nearer end. Not for upright edges."""
    x1, y1, x2, y2 = ends_of(points, edge)
    y = y1 + min(max((x - x1) / (x2 - x1), 0.0), 1.0) * (y2 - y1)
    return y - rounding_slack(y1, y2), y + rounding_slack(y1, y2)
