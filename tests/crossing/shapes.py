"""Layouts that crowd a plain grid. Each function makes about `count` polygons."""

import numpy as np
import shapely


def level_strips(count):
    steps = np.arange(count + 1) / count
    return shapely.box(0, steps[:-1], 1, steps[1:])


def upright_strips(count):
    return shapely.transform(level_strips(count), lambda xy: xy[:, ::-1])


def strips_both_ways(count):
    beside = shapely.transform(upright_strips(count // 2), lambda xy: xy + np.array([1, 0]))
    return np.concatenate([level_strips(count // 2), beside])


def distant_clusters(count):
    rng = np.random.default_rng(0)
    corners = rng.choice(rng.random((300, 2)) * 1e6, count) + rng.random((count, 2))
    return shapely.box(*corners.T, *(corners + (300 / count) ** 0.5 / 2).T)


def diagonal_boxes(count):
    steps = np.arange(count)
    return shapely.box(steps, steps, steps + 1, steps + 1)


def slanted_slivers(count):
    shear = np.array([[1, 1], [0, 1]])
    return shapely.transform(level_strips(count), lambda xy: xy @ shear @ shear.T)


def _circle(sides):
    angles = np.arange(sides) * 2 * np.pi / sides
    return np.column_stack([np.cos(angles), np.sin(angles)])


def fan(count):
    rim = _circle(count)
    # Not round the origin: beside that, the hard points are too small for Shapely to judge.
    return shapely.polygons(2 + np.stack([0 * rim, rim, np.roll(rim, -1, axis=0)], axis=1))


def concentric_rings(count):
    """An eighth as many, since each has eight times a box's edges."""
    circles = shapely.linearrings(np.arange(1, count // 8 + 2)[:, None, None] * _circle(16))
    return shapely.polygons(circles[1:], circles[:-1, None])


SHAPES = {
    make.__name__.replace("_", " "): make
    for make in (
        level_strips,
        upright_strips,
        strips_both_ways,
        distant_clusters,
        diagonal_boxes,
        slanted_slivers,
        fan,
        concentric_rings,
    )
}


def points_among(polygons, count):
    """x and y, each point in the box of a random polygon, which is where the work is."""
    rng = np.random.default_rng(0)
    boxes = rng.choice(shapely.bounds(polygons), count)
    return rng.uniform(boxes[:, :2], boxes[:, 2:]).T.copy()
