"""The index of some polygons: a grid, and a slab tree once the grid proves too slow.

Whether a grid is slow depends on where the points fall, so the index looks at a sample of them
before it answers. When the work that the tree would have saved reaches the cost of building it, the
tree takes over. Ordinary polygons never pay for one, and no shape costs much more than the tree.

Nothing here takes a lock, so forks are safe. Threads that race may miscount the work or build the
tree twice, and neither changes an answer.
"""

from collections.abc import Callable

import numpy as np

from rasterpoly.core.flat import Flat
from rasterpoly.core.jit import Array, frozen
from rasterpoly.core.limits import require_memory
from rasterpoly.core.threads import map_slices
from rasterpoly.crossing import queries, slab_queries
from rasterpoly.crossing.grid import EdgeGrid, build_grid
from rasterpoly.crossing.pairs import arrange_pairs
from rasterpoly.crossing.slabs import MAX_COORDINATE, SlabTree, build_slab_tree
from rasterpoly.crossing.sorting import z_order

THE_ONLY_POLYGON = frozen(np.empty(0, np.int64))  # in place of a polygon number for each point
_LEAST_PER_THREAD = 50_000
# The tree's costs, in tests of one edge in the grid.
_TREE_COST_PER_VERTEX = 30
_TREE_COST_PER_POINT = 40


class Index:
    """Locates points, given as `frozen` 1-D arrays, in polygons with finite x and y."""

    def __init__(self, flat: Flat, expected_points: int) -> None:
        self.flat = flat
        self.grid = grid = build_grid(flat, expected_points)
        self.tree: SlabTree | None = None
        self._tree_cost = _TREE_COST_PER_VERTEX * len(flat.coords)
        self._may_need_tree = (
            grid.most_work > _TREE_COST_PER_POINT and max(map(abs, self.bounds)) < MAX_COORDINATE
        )
        # Any points whose work would pay for the tree are then sampled about 16 times or more.
        self._sample_step = max(1, self._tree_cost // (16 * grid.most_work + 1))
        self._until_sample = self._wasted = 0

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        xs, ys = self.grid.columns.knots, self.grid.rows.knots
        return float(xs[0]), float(ys[0]), float(xs[-1]), float(ys[-1])

    @property
    def nbytes(self) -> int:
        arrays = [*self.flat, self.grid.cells, self.grid.lists, *(self.tree or ())[1:]]
        return sum(array.nbytes for array in arrays)

    def _tree_for(self, xs: Array, ys: Array) -> SlabTree | None:
        """The tree, if it has been built or these points make it worth building."""
        if self._may_need_tree and self.tree is None:
            first, step = max(self._until_sample, 0), self._sample_step
            samples = len(range(first, len(xs), step))
            self._until_sample = first + samples * step - len(xs)
            if samples:
                work = queries.total_work(self.grid, xs, ys, first, step)
                self._wasted = max(0, self._wasted + step * (work - samples * _TREE_COST_PER_POINT))
                if self._wasted > self._tree_cost:
                    self.tree = build_slab_tree(self.flat)
        return self.tree

    def _in_z_order(self, xs: Array, ys: Array) -> tuple[Array, Array, Array]:
        """An order, and the points in it. Neighbours take the same way through the tree, which is
        then in the processor's cache."""
        order = z_order(xs, ys, self.bounds)
        return order, frozen(xs[order]), frozen(ys[order])

    def locate(self, polygons: Array, xs: Array, ys: Array, threads: int | None) -> Array:
        """Each point's location in its own polygon."""
        tree, out = self._tree_for(xs, ys), np.empty(len(xs), np.int8)
        if tree is None:
            return _fill(out, queries.locate_in, self.grid, (polygons, xs, ys), threads)
        order, xs, ys = self._in_z_order(xs, ys)
        polygons = frozen(polygons[order]) if len(polygons) else polygons
        out[order] = _fill(out.copy(), slab_queries.locate_in, tree, (polygons, xs, ys), threads)
        return out

    def locate_one(self, x: float, y: float) -> int:
        """One point's location in polygon 0. It makes arrays only when it is the next sample."""
        if self._may_need_tree:
            self._until_sample -= 1
            if self.tree is None and self._until_sample < 0:
                self._tree_for(frozen(np.array([x])), frozen(np.array([y])))
            if self.tree is not None:
                return slab_queries.locate_one(self.tree, x, y)
        return queries.locate_one(self.grid, x, y)

    def first_match(self, xs: Array, ys: Array, threads: int | None) -> Array:
        """For each point, the lowest polygon that holds or touches it, or −1."""
        tree, out = self._tree_for(xs, ys), np.empty(len(xs), np.intp)
        if tree is None:
            return _fill(out, queries.first_match, self.grid, (xs, ys), threads)
        order, xs, ys = self._in_z_order(xs, ys)
        out[order] = _fill(out.copy(), slab_queries.first_match, tree, (xs, ys), threads)
        return out

    def all_matches(
        self, xs: Array, ys: Array, least: int, most: int, threads: int | None
    ) -> Array:
        """The points and polygons of the pairs whose location is from `least` to `most`."""
        tree = self._tree_for(xs, ys)
        if tree is None:
            return _gather(queries.all_matches, self.grid, xs, ys, (least, most), threads)
        order, xs, ys = self._in_z_order(xs, ys)
        points, polygons = _gather(slab_queries.all_matches, tree, xs, ys, (least, most), threads)
        return np.stack(arrange_pairs(order[points], polygons, len(xs), False))


def _fill(
    out: Array,
    ask: Callable[..., None],
    structure: object,
    inputs: tuple[Array, ...],
    threads: int | None,
) -> Array:
    """Share out a kernel that gives one answer for each point."""
    map_slices(
        lambda part: ask(structure, *[each[part] for each in inputs], out[part]),
        len(out),
        _LEAST_PER_THREAD,
        threads,
    )
    return out


def _gather(
    ask: Callable[..., tuple[int, int]],
    structure: EdgeGrid | SlabTree,
    xs: Array,
    ys: Array,
    wanted: tuple[int, int],
    threads: int | None,
) -> Array:
    """Share out a kernel that gives pairs, with more room each time that it runs out."""

    def match(part: slice) -> list[Array]:
        found, done, room = [], part.start, part.stop - part.start + 1024
        while done < part.stop:
            require_memory(3 * 8 * room, "the matching pairs", "query fewer points at a time")
            pairs = np.empty((2, room), np.int32 if len(xs) < 2**31 else np.int64)
            count, done = ask(structure, xs[: part.stop], ys[: part.stop], wanted, done, pairs)
            found.append(pairs[:, :count])
            room *= 2
        return found

    parts = map_slices(match, len(xs), _LEAST_PER_THREAD, threads)
    pieces = [np.empty((2, 0), np.intp), *(piece for part in parts for piece in part)]
    return np.concatenate(pieces, axis=1, dtype=np.intp)


class RayCounter:
    """Counts all of a ray's crossings, where an `Index` knows only their parity."""

    def __init__(self, flat: Flat, expected_points: int) -> None:
        self._flat = flat
        self._grid = build_grid(flat, expected_points, one_row=True)

    def count(self, polygons: Array, xs: Array, ys: Array, threads: int | None) -> Array:
        """Each point's crossing number in its own polygon."""
        structure, out = (self._grid, self._flat), np.empty(len(xs), np.int64)
        return _fill(out, queries.count_in, structure, (polygons, xs, ys), threads)

    def count_one(self, x: float, y: float) -> int:
        return queries.count_one(self._grid, x, y)
