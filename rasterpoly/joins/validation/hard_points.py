"""Points to test polygons with."""

import numpy as np

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array


def hard_points(polygons: Flat, count: int, seed: int) -> tuple[Array, Array]:
    """Half at random, and half where a crossing test goes wrong if it ever does."""
    if not len(polygons.coords):
        return np.empty(0), np.empty(0)
    rng = np.random.default_rng(seed)
    anywhere = rng.uniform(polygons.coords.min(axis=0), polygons.coords.max(axis=0), (count, 2))
    starts = rng.choice(np.flatnonzero(polygons.starts_edge()), count // 2)
    start, end = polygons.coords[starts], polygons.coords[starts + 1]
    along = rng.choice([0, 0.5, np.nan], (len(starts), 1))
    hard = start + np.where(np.isnan(along), rng.random(along.shape), along) * (end - start)
    hard = np.nextafter(hard, hard + rng.choice([-np.inf, 0, 0, np.inf], hard.shape))
    below_vertex = rng.random(len(starts)) < 0.25
    drop = np.abs(end - start).sum(axis=1) * rng.exponential(2, len(starts))
    hard[below_vertex] = np.column_stack([start[:, 0], start[:, 1] - drop])[below_vertex]
    xs, ys = np.concatenate([hard, anywhere[len(hard) :]]).T
    return xs, ys
