"""The edges of the other parts, which an outline must keep clear of while it is fitted."""

from typing import NamedTuple

import numpy as np

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array

BLOCK = 32  # edges that share a box, so that distant ones are passed over together


class Obstacles(NamedTuple):
    edges: Array  # rows of x1, y1, x2, y2
    boxes: Array  # west, south, east and north of each block
    reach: Array  # the box in which all edges are known, and which the outline may not leave


def edges_of(polygons: Flat) -> Array:
    """Rows of x1, y1, x2, y2."""
    starts = np.flatnonzero(polygons.starts_edge())
    return np.hstack([polygons.coords[starts], polygons.coords[starts + 1]])


def obstacles_within(polygons: Flat, reach: Array) -> Obstacles:
    edges = edges_of(polygons)
    low, high = np.minimum(edges[:, :2], edges[:, 2:]), np.maximum(edges[:, :2], edges[:, 2:])
    starts = np.arange(0, len(edges), BLOCK)
    boxes = np.hstack([np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)])
    return Obstacles(edges, boxes, reach)
