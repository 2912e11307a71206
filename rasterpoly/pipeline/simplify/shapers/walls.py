"""Straight walls fitted to stretches of a line by least squares.

The data are the middles of the links. On a traced line each lies between two pixel centres that
the true boundary parts, so they are off by as much to one side as to the other.
"""

import math
from typing import NamedTuple

from rasterpoly.core.jit import Array, inlined, int64, uint64
from rasterpoly.pipeline.simplify.lines import inverse_length, measured
from rasterpoly.pipeline.simplify.metric import Metric

Sums = tuple[float, float, float, float, float, float]  # of 1, u, v, u², uv and v²
Spread = tuple[float, float, float]  # the sums of u², uv and v² about some point

SECTION = 2**13  # links in one table of running sums; more would drown a wall's misfit in rounding


class Section(NamedTuple):
    """The running sums of part of a line, and the junctions that its end walls pass through."""

    sums: Array
    last: int
    starts_pinned: bool
    ends_pinned: bool
    end_u: float
    end_v: float


@inlined
def section_at(old: Array, first: int, is_loop: bool, metric: Metric, sums: Array) -> Section:
    line = old[first : first + SECTION + 1]
    _fill_sums(line, metric, sums)
    starts, ends = first == 0 and not is_loop, first + len(line) == len(old) and not is_loop
    end_u, end_v = measured(metric, line[-1].x - line[0].x, line[-1].y - line[0].y)
    return Section(sums, len(line) - 1, starts, ends, end_u, end_v)


@inlined
def spread_of(section: Section, first: int, last: int) -> Spread:
    """A stretch's spread about a point that its wall passes through."""
    sums = _sums_between(section.sums, uint64(first), uint64(last))
    u, v = centre_of(sums)
    if section.starts_pinned & (first == 0):
        u, v = 0.0, 0.0
    elif section.ends_pinned & (last == section.last):
        u, v = section.end_u, section.end_v
    return spread_about(sums, u, v)


@inlined
def misfit(section: Section, first: int, last: int) -> float:
    """The squared distances from a stretch to its best wall."""
    spread = spread_of(section, first, last)
    if (last - first == section.last) & section.starts_pinned & section.ends_pinned:
        u, v = section.end_u, section.end_v
        return misfit_along(spread, u, v) * inverse_length(u, v)
    return least_misfit(spread)


@inlined
def _fill_sums(line: Array, metric: Metric, table: Array) -> None:
    """Row i of the table gets the sums over the first i links, measured from the line's start."""
    sum_u = sum_v = sum_uu = sum_uv = sum_vv = 0.0
    x, y = line[0].x, line[0].y
    for index in range(len(line)):
        table[index, 0], table[index, 1] = sum_u, sum_v
        table[index, 2], table[index, 3], table[index, 4] = sum_uu, sum_uv, sum_vv
        u, v = _middle(line, index, min(index + 1, len(line) - 1), x, y, metric)
        sum_u, sum_v = sum_u + u, sum_v + v
        sum_uu, sum_uv, sum_vv = sum_uu + u * u, sum_uv + u * v, sum_vv + v * v


@inlined
def _middle(
    line: Array, one: int, other: int, x: float, y: float, metric: Metric
) -> tuple[float, float]:
    start, end = line[one], line[other]
    return measured(metric, (start.x + end.x) / 2 - x, (start.y + end.y) / 2 - y)


@inlined
def _sums_between(table: Array, first: int, last: int) -> Sums:
    return (
        float(int64(last - first)),
        table[last, 0] - table[first, 0],
        table[last, 1] - table[first, 1],
        table[last, 2] - table[first, 2],
        table[last, 3] - table[first, 3],
        table[last, 4] - table[first, 4],
    )


@inlined
def sums_along(line: Array, first: int, last: int, metric: Metric) -> Sums:
    """A stretch's sums, measured from its first point, without a table."""
    sum_u = sum_v = sum_uu = sum_uv = sum_vv = 0.0
    x, y = line[first].x, line[first].y
    for index in range(first, last):
        u, v = _middle(line, index, index + 1, x, y, metric)
        sum_u, sum_v = sum_u + u, sum_v + v
        sum_uu, sum_uv, sum_vv = sum_uu + u * u, sum_uv + u * v, sum_vv + v * v
    return float(last - first), sum_u, sum_v, sum_uu, sum_uv, sum_vv


@inlined
def centre_of(sums: Sums) -> tuple[float, float]:
    share = 1 / sums[0]
    return sums[1] * share, sums[2] * share


@inlined
def spread_about(sums: Sums, u: float, v: float) -> Spread:
    count, sum_u, sum_v, sum_uu, sum_uv, sum_vv = sums
    return (
        sum_uu + u * (count * u - 2 * sum_u),
        sum_uv + u * (count * v - sum_v) - v * sum_u,
        sum_vv + v * (count * v - 2 * sum_v),
    )


@inlined
def least_misfit(spread: Spread) -> float:
    """The squared distances to the best line through the point: the smaller eigenvalue."""
    uu, uv, vv = spread
    return (uu + vv) / 2 - math.sqrt((uu - vv) ** 2 / 4 + uv * uv)


@inlined
def misfit_along(spread: Spread, u: float, v: float) -> float:
    """The squared distances to the line through the point in a direction of length 1."""
    uu, uv, vv = spread
    return uu * v * v - 2 * uv * u * v + vv * u * u


@inlined
def best_direction(spread: Spread) -> tuple[float, float]:
    """The direction of the best line through the point. Its length is not 1."""
    uu, uv, vv = spread
    least = least_misfit(spread)
    return (uu - least, uv) if uu >= vv else (uv, vv - least)
