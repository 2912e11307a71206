"""`min_area`, window by window, with the result of `merging.py` on the whole raster.

A window takes the turns that it can be sure of, and *defers* a group that reaches a seam or lies
beside one that it has deferred already. The ruling takes the remaining turns, on a graph of only
the deferred groups and their neighbours, which are all deferred or fixed.

That changes the order of the turns, but not what they do:

- A group's value changes only at its own turn, and whatever joins it only puts that turn off. So
  what a window cannot see of a group can make its turn later, and never earlier.
- A turn reads only the neighbours' values and the lengths of their borders. It reads neither their
  sizes nor which of them are one, which a window could not know.
- So when a window takes a turn, every neighbour still has the value that it would have in the
  whole raster. And the earlier turns that were deferred cannot tell, as none is beside it.

Deferring spreads only to later turns. Lots keep such chains short among groups of one size, and
groups grow as the chains do, so a survey's size follows its seams, even on noise.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from rasterpoly.core.jit import Array, kernel
from rasterpoly.pipeline.clean.graph import (
    CONTACT,
    DEFERRED,
    FIXED,
    GROUP,
    OPEN,
    SMALL,
    Adjacency,
    fill_groups,
    join_groups,
    link_contacts,
    link_nodes,
    list_neighbours,
    unlinked,
)
from rasterpoly.pipeline.clean.merging import merge
from rasterpoly.pipeline.clean.passes import PAINT, sizes_of
from rasterpoly.pipeline.ground import Ground
from rasterpoly.pipeline.sheet import BEYOND, NE, SE, Protected, Sheet, first_in_row


class Runs(NamedTuple):
    """The groups along a window's first or last row. The last run is BEYOND the raster."""

    starts: Array
    groups: Array


class Merged(NamedTuple):
    """A window after the turns that it could take."""

    roots: Array  # of each face's group
    keys: Array  # of each group
    deferred: Array  # the groups, in order

    def paint(self, decided: Array | None) -> Array:
        """`decided` is the paint of the deferred groups."""
        paint = np.empty(len(self.keys), PAINT)
        paint["key"], paint["counted"] = self.keys, True
        paint["counted"][BEYOND] = False
        if decided is not None:
            paint[self.deferred] = decided
        return paint.take(self.roots)


class SpeckRuling(NamedTuple):
    decided: Array
    merged: Merged | None


class Remainder(NamedTuple):
    """A window's survey: the part of its graph that it left undecided."""

    groups: Array
    contacts: Array
    top: Runs
    bottom: Runs
    merged: Merged | None  # only where the sheet is kept, to save taking its turns again


class Specks(NamedTuple):
    min_area: float
    diagonal: bool
    ground: Ground | None = None
    merges: bool = True  # or small regions are dropped, as the pieces of instances are
    is_ordered: bool = False  # the keys are the numbers of bins
    protected: Protected | None = None
    corner: tuple[int, int] = (0, 0)  # on the source's grid, so that a crop changes no lots

    def survey(self, sheet: Sheet, is_kept: bool) -> Remainder:
        seams = _seams(sheet)
        graph = self._graph(sheet, seams)
        merged = self._merge(graph)
        contacts = _deferred_contacts(graph, merged.deferred).copy()
        top, bottom = (merged.roots[runs.groups] for runs in seams)
        needed = np.zeros(len(graph.groups), np.bool_)
        needed[np.concatenate([merged.deferred, contacts["other"], top, bottom])] = True
        number = np.cumsum(needed, dtype=np.int32) - 1
        contacts["one"], contacts["other"] = number[contacts["one"]], number[contacts["other"]]
        return Remainder(
            graph.groups[needed],
            contacts,
            Runs(seams[0].starts, number[top]),
            Runs(seams[1].starts, number[bottom]),
            merged if is_kept else None,
        )

    def rule(self, surveys: Sequence[Remainder]) -> list[SpeckRuling]:
        starts = list(accumulate((len(each.groups) for each in surveys), initial=0))
        groups = np.concatenate([each.groups for each in surveys], dtype=GROUP)
        deferred = np.flatnonzero(groups["state"] == DEFERRED)
        groups["state"][deferred] = SMALL
        contacts = np.concatenate(self._contacts(surveys, starts), dtype=CONTACT)
        graph = unlinked(groups, 2 * len(contacts))
        _join_equals(graph, contacts, self.min_area)
        graph = graph.trimmed(link_contacts(graph, contacts) if self.merges else 0)
        del contacts
        decided = self._merge(graph).paint(None)[deferred]
        shares = np.split(decided, np.searchsorted(deferred, starts[1:-1]))
        return [
            SpeckRuling(share, each.merged) for share, each in zip(shares, surveys, strict=True)
        ]

    def paint(self, sheet: Sheet, ruling: SpeckRuling | None) -> Array:
        if ruling is None:
            return self._merge(self._graph(sheet, ())).paint(None)
        merged = ruling.merged or self._merge(self._graph(sheet, _seams(sheet)))
        return merged.paint(ruling.decided)

    def _merge(self, graph: Adjacency) -> Merged:
        merge(graph, self.min_area, self.is_ordered)
        # Nothing joins a deferred group in its window, so those are all roots.
        deferred = np.flatnonzero(graph.groups["state"] == DEFERRED)
        return Merged(_roots(graph.parent), graph.groups["key"].copy(), deferred)

    def _graph(self, sheet: Sheet, seams: Sequence[Runs]) -> Adjacency:
        nodes, faces = sheet.nodes, sheet.faces
        # A node ends two edges, and is a corner between two pairs. Each has two sides.
        graph = unlinked(np.empty(len(faces), GROUP), len(nodes) * (8 if self.diagonal else 4))
        sizes, width = sizes_of(sheet, self.ground), int(nodes[-1]["x"])
        fill_groups(graph, faces, sizes, self.min_area, width, *self.corner)
        states = graph.groups["state"]
        if self.protected is not None:
            states[self.protected.among(np.ascontiguousarray(faces["key"]))] = FIXED
        for runs in seams:
            regions = graph.parent[runs.groups]
            states[regions] = np.maximum(states[regions], OPEN)
        return graph.trimmed(link_nodes(graph, nodes, self.diagonal) if self.merges else 0)

    def _contacts(self, surveys: Sequence[Remainder], starts: list[int]) -> list[Array]:
        """Those within the windows and across the seams, with the groups numbered through."""
        parts = []
        for index, each in enumerate(surveys):
            within = each.contacts
            parts.append(
                _numbered(within["one"], within["other"], within["length"], *[starts[index]] * 2)
            )
            if index:
                across = _across(surveys[index - 1].bottom, each.top, self.diagonal)
                parts.append(_numbered(*across, starts[index - 1], starts[index]))
        return parts


def _seams(sheet: Sheet) -> tuple[Runs, Runs]:
    top_end, bottom_start = _frame_lines(sheet.nodes, sheet.top, sheet.bottom)
    top, bottom = sheet.nodes[:top_end], sheet.nodes[bottom_start:]
    return (
        Runs(top["x"].copy(), top["faces"][:, SE]),
        Runs(bottom["x"].copy(), bottom["faces"][:, NE]),
    )


@kernel
def _frame_lines(nodes: Array, top: int, bottom: int) -> tuple[int, int]:
    return first_in_row(nodes, top + 1), first_in_row(nodes, bottom)


def _across(upper: Runs, lower: Runs, diagonal: bool) -> tuple[Array, Array, Array]:
    """The groups that meet across a seam, and for how long."""
    starts = np.union1d(upper.starts, lower.starts)
    above, below = (
        runs.groups[np.searchsorted(runs.starts, starts[:-1], "right") - 1]
        for runs in (upper, lower)
    )
    lengths = np.diff(starts)
    if diagonal:
        above = np.concatenate([above, above[:-1], above[1:]])
        below = np.concatenate([below, below[1:], below[:-1]])
        lengths = np.pad(lengths, (0, len(above) - len(lengths)))
    counts = (above != BEYOND) & (below != BEYOND)
    return above[counts], below[counts], lengths[counts]


def _numbered(one: Array, other: Array, lengths: Array, start: int, other_start: int) -> Array:
    contacts = np.empty(len(one), CONTACT)
    contacts["one"], contacts["other"], contacts["length"] = (
        one + start,
        other + other_start,
        lengths,
    )
    return contacts


@kernel
def _roots(parent: Array) -> Array:
    for item in range(len(parent)):
        parent[item] = parent[parent[item]]  # a parent comes before its child
    return parent


@kernel
def _deferred_contacts(graph: Adjacency, deferred: Array) -> Array:
    """One for each pair of groups of which one or both are deferred."""
    groups = graph.groups
    contacts, found = np.empty(len(graph.borders), CONTACT), np.empty(len(graph.borders), CONTACT)
    slot = np.full(len(groups), -1, np.int64)  # the latest contact with each group
    count = 0
    for group in deferred:
        start = count
        for at in range(list_neighbours(graph, group, found)):
            other = found[at].other
            if groups[other].state == DEFERRED and other < group:
                continue
            if slot[other] < start:
                contacts[count].one, contacts[count].other, contacts[count].length = group, other, 0
                slot[other] = count
                count += 1
            contacts[slot[other]].length += found[at].length
    return contacts[:count]


@kernel
def _join_equals(graph: Adjacency, contacts: Array, min_area: float) -> None:
    """Put together the groups that the seams cut."""
    for index in range(len(contacts)):
        one, other = contacts[index].one, contacts[index].other
        if graph.groups[one].key == graph.groups[other].key:
            join_groups(graph, one, other, min_area)
