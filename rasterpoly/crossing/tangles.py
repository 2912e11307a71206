"""Zones whose rings cross or whose parts overlap, and the trapezoids that they fill.

Coverage sums signed areas, which is right only if, along every line across the zone, the edges
take turns to enter a part and to leave it::

      +│░░░│−   +│░░░│−     plain          +│░░+│▓▓│−░░│−     tangled

`_is_plain` proves that for nearly every zone, by *chains*: runs of edges that all go down the rows,
or all up. Only the other zones pay for `trapezoids_of`, so a false alarm costs nothing but time.
"""

from typing import Any

import numpy as np

from rasterpoly.core import flat
from rasterpoly.core.flat import Flat, rings_of
from rasterpoly.core.jit import Array, helper, inlined, int64, kernel, record
from rasterpoly.core.threads import map_slices
from rasterpoly.crossing.scanline import Zones, zones_of

# `top` and `bottom` are points. It has had its neighbour on the left `since` that y.
_CHAIN = record(top="i8", bottom="i8", part="i8", sense="f8", west="f8", east="f8", since="f8")
# It is at `x` where the sweep last looked, and has faced the edge `partner` `since` that y.
_EDGE = record(x1="f8", y1="f8", x2="f8", y2="f8", part="i8", x="f8", partner="i8", since="f8")
_NONE = -1
_POINTS_PER_THREAD = 2**14

_Ends = tuple[int, int]  # the numbers of an edge's upper and lower points


def untangled(zones: Zones, threads: int = 1) -> Zones:
    """For scanning by coverage. Each tangled zone becomes trapezoids."""
    rows = tangled_rows(zones, threads)
    if len(rows) == 0:
        return zones
    pieces = flat.concatenate([trapezoids_of(zones.flat, row) for row in rows])
    return zones_of(flat.replace_rows(zones.flat, rows, pieces))


def tangled_rows(zones: Zones, threads: int = 1) -> Array:
    firsts = zones.flat.coord_offsets

    def find(points: slice) -> Array:
        return _find_tangled(zones, *np.searchsorted(firsts, [points.start, points.stop]))

    return np.concatenate(map_slices(find, int(firsts[-1]), _POINTS_PER_THREAD, threads))


@kernel
def _find_tangled(zones: Zones, first_zone: int, stop_zone: int) -> Array:
    shapes, most = zones.flat, int64(0)
    for zone in range(first_zone, stop_zone):
        first, stop = rings_of(shapes, zone)
        most = max(most, shapes.ring_offsets[stop] - shapes.ring_offsets[first])
    chains, ys = np.empty(most, _CHAIN), np.empty(2 * most)
    active, is_tangled = np.empty(most, np.int64), np.zeros(len(shapes.kinds), np.bool_)
    for zone in range(first_zone, stop_zone):
        if _is_star(zones, zone):
            continue
        count = _find_chains(zones, zone, chains)
        for chain in range(count):  # at one y, the ends come before the starts
            ys[chain] = shapes.coords[chains[chain].bottom, 1]
            ys[count + chain] = shapes.coords[chains[chain].top, 1]
        events = np.argsort(ys[: 2 * count], kind="mergesort")
        is_tangled[zone] = not _is_plain(shapes.coords, chains, ys, events, active)
    return np.flatnonzero(is_tangled)


@inlined
def _is_star(zones: Zones, zone: int) -> bool:
    """Whether it is one ring that goes once round the middle of its box, and never turns back."""
    ring, stop = rings_of(zones.flat, zone)
    if stop != ring + 1:
        return False
    coords, boxes, laps, turns_back = zones.flat.coords, zones.boxes, 0, False
    x, y = (boxes[ring, 0] + boxes[ring, 2]) / 2, (boxes[ring, 1] + boxes[ring, 3]) / 2
    for point in range(zones.flat.ring_offsets[ring] + 1, zones.flat.ring_offsets[stop]):
        x1, y1 = coords[point - 1, 0] - x, coords[point - 1, 1] - y
        x2, y2 = coords[point, 0] - x, coords[point, 1] - y
        turns_back |= (x1 * y2 - x2 * y1) * zones.senses[ring] >= 0
        laps += (y1 < 0) & (y2 >= 0)
    return laps == 1 and not turns_back


@helper
def _find_chains(zones: Zones, zone: int, chains: Array) -> int:
    shapes, coords, count = zones.flat, zones.flat.coords, int64(0)
    for part in range(shapes.row_offsets[zone], shapes.row_offsets[zone + 1]):
        for ring in range(shapes.part_offsets[part], shapes.part_offsets[part + 1]):
            point, last = shapes.ring_offsets[ring], shapes.ring_offsets[ring + 1] - 1
            while point < last:
                start, way = point, np.sign(coords[point + 1, 1] - coords[point, 1])
                if way == 0:
                    point += 1
                    continue
                west = east = coords[start, 0]
                while point < last and (coords[point + 1, 1] - coords[point, 1]) * way >= 0:
                    point += 1
                    west, east = min(west, coords[point, 0]), max(east, coords[point, 0])
                chain = chains[count]
                chain.top, chain.bottom = (start, point) if way > 0 else (point, start)
                chain.part, chain.sense = part, way * zones.senses[ring]
                chain.west, chain.east = west, east
                count += 1
    return count


@helper
def _is_plain(coords: Array, chains: Array, ys: Array, events: Array, active: Array) -> bool:
    """Sweep down the rows with the chains in order, and check each two neighbours as they part."""
    count, held = len(events) // 2, int64(0)
    for event in events:
        y, starts = ys[event], event >= count
        if starts:
            own = event - count
            place = _place_among(coords, chains, active[:held], own, y)
        else:
            own, place = event, int64(0)
            while active[place] != own:
                place += 1
        for right in range(place, min(place + (1 if starts else 2), held)):
            chain = chains[active[right]]
            if chain.since < y:
                if right == 0:
                    is_in_turn = chain.sense > 0
                else:
                    is_in_turn = _are_in_turn(coords, chains, active[right - 1], active[right], y)
                if not is_in_turn:
                    return False
                chain.since = y
        if starts:
            for index in range(held, place, -1):
                active[index] = active[index - 1]
            active[place], chains[own].since, held = own, y, held + 1
        else:
            held -= 1
            for index in range(place, held):
                active[index] = active[index + 1]
    return True


@inlined
def _place_among(coords: Array, chains: Array, active: Array, own: int, y: float) -> int:
    """Where a chain that starts at y belongs."""
    low, high = int64(0), len(active)
    while low < high:
        middle = (low + high) // 2
        other = active[middle]
        is_after = chains[other].east <= chains[own].west
        if not is_after and chains[other].west < chains[own].east:
            one, two = _edge_below(coords, chains, other, y), _edge_below(coords, chains, own, y)
            gap = _x_at(coords, two, y) - _x_at(coords, one, y)
            if gap == 0:
                lower = min(coords[one[1], 1], coords[two[1], 1])
                gap = _x_at(coords, two, lower) - _x_at(coords, one, lower)
            is_after = gap > 0
        low, high = (middle + 1, high) if is_after else (low, middle)
    return low


@inlined
def _are_in_turn(coords: Array, chains: Array, left: int, right: int, until: float) -> bool:
    """Whether two chains bound one part or one gap, and have kept to their sides."""
    first, second = chains[left], chains[right]
    if first.sense == second.sense or (first.sense > 0 and first.part != second.part):
        return False
    if first.east <= second.west:
        return True
    y = second.since
    one, two = _edge_below(coords, chains, left, y), _edge_below(coords, chains, right, y)
    while True:
        lower = min(coords[one[1], 1], coords[two[1], 1], until)
        east, west = (
            max(coords[one[0], 0], coords[one[1], 0]),
            min(coords[two[0], 0], coords[two[1], 0]),
        )
        if east > west and lower > y:
            for at in (y, lower):
                if _x_at(coords, one, at) > _x_at(coords, two, at):
                    return False
        if lower == until:
            return True
        y, one, two = lower, _onwards(coords, one, lower), _onwards(coords, two, lower)


@inlined
def _onwards(coords: Array, edge: _Ends, y: float) -> _Ends:
    """The next edge of its chain, if this one ends at y."""
    upper, lower = edge
    step = (lower - upper) * (coords[lower, 1] == y)
    return upper + step, lower + step


@inlined
def _edge_below(coords: Array, chains: Array, chain: int, y: float) -> _Ends:
    """The chain's edge that goes on from y."""
    upper, lower = chains[chain].top, chains[chain].bottom
    while abs(lower - upper) > 1:
        middle = (upper + lower) >> 1
        upper, lower = (middle, lower) if coords[middle, 1] <= y else (upper, middle)
    return upper, lower


@inlined
def _x_at(coords: Array, edge: _Ends, y: float) -> float:
    upper, lower = edge
    return _between(coords[upper, 0], coords[upper, 1], coords[lower, 0], coords[lower, 1], y)


@inlined
def _between(x1: float, y1: float, x2: float, y2: float, y: float) -> float:
    return x2 if y == y2 else x1 + (x2 - x1) * ((y - y1) / (y2 - y1))


def trapezoids_of(shapes: Flat, zone: int) -> Flat:
    """One row, whose parts tile the union of the zone's, each filled by the even-odd rule."""
    own = flat.between(shapes, zone, zone + 1)
    starts = np.flatnonzero(own.starts_edge()[:-1] & (np.diff(own.coords[:, 1]) != 0))
    rises = own.coords[starts, 1] > own.coords[starts + 1, 1]
    edges = np.zeros(len(starts), _EDGE)
    edges["x1"], edges["y1"] = own.coords[starts + rises].T
    edges["x2"], edges["y2"] = own.coords[starts + ~rises].T
    edges["part"] = np.searchsorted(own.ring_offsets[own.part_offsets], starts, "right") - 1
    edges["partner"] = _NONE
    edges = edges[np.argsort(edges["y1"], kind="stable")]
    is_inside = np.zeros(len(own.part_offsets), bool)
    corners = _sweep(edges, np.unique(own.coords[:, 1]), is_inside).reshape(-1, 2)
    rings = np.arange(len(corners) // 5 + 1)
    return flat.unite_rows(flat.polygons_from(rings, 5 * rings, corners), rings[[0, -1]])


@kernel
def _sweep(edges: Array, levels: Array, is_inside: Array) -> Array:
    """From one vertex or crossing to the next, the edges keep their order and their partners."""
    active, held, taken, corners = np.empty(len(edges), np.int64), 0, 0, [0.0][:0]
    for level in range(len(levels) - 1):
        top, bottom = levels[level], levels[level + 1]
        while taken < len(edges) and edges[taken].y1 <= top:
            active[held], held, taken = taken, held + 1, taken + 1
        _sort_at(edges, active[:held], top, top)
        cuts = _sort_at(edges, active[:held], bottom, top)
        for lower in np.unique(np.array(cuts)):
            _sort_at(edges, active[:held], (top + lower) / 2, (top + lower) / 2)
            depth, left = 0, _NONE
            for index in active[:held]:
                part = edges[index].part
                is_inside[part] = not is_inside[part]
                depth += 1 if is_inside[part] else -1
                if left == _NONE:
                    left = index
                    continue
                _pair(edges, index, int64(_NONE), top, corners)
                if depth == 0:
                    _pair(edges, left, index, top, corners)
                    left = _NONE
            top = lower
        before, held = held, 0
        for index in active[:before]:
            if edges[index].y2 > bottom:
                active[held], held = index, held + 1
            else:
                _pair(edges, index, int64(_NONE), bottom, corners)
    return np.array(corners)


@kernel
def _sort_at(edges: Array, active: Array, y: float, sorted_at: float) -> list[float]:
    """Sort the edges by their x at y. Return that y, and those at which any crossed on the way."""
    cuts = [y]
    for place in range(len(active)):
        own, edge = active[place], edges[active[place]]
        edge.x = _edge_at(edge, y)
        while place > 0 and edges[active[place - 1]].x > edge.x:
            other = edges[active[place - 1]]
            gap = _edge_at(edge, sorted_at) - _edge_at(other, sorted_at)
            if gap > 0:
                cuts.append(min(sorted_at + (y - sorted_at) * gap / (gap + other.x - edge.x), y))
            active[place], place = active[place - 1], place - 1
        active[place] = own
    return cuts


@kernel
def _pair(edges: Array, left: int, right: int, y: float, corners: list[float]) -> None:
    """Give an edge a partner on its right. The trapezoid that it had with another ends here."""
    edge = edges[left]
    if right == edge.partner:
        return
    if edge.partner != _NONE and edge.since < y:
        top, other = edge.since, edges[edge.partner]
        upper_left, lower_left = _edge_at(edge, top), _edge_at(edge, y)
        # Where the two cross, rounding must not twist the ring.
        upper_right, lower_right = (
            max(_edge_at(other, top), upper_left),
            max(_edge_at(other, y), lower_left),
        )
        if upper_left < upper_right or lower_left < lower_right:
            corners.extend([upper_left, top, upper_right, top, lower_right, y])
            corners.extend([lower_left, y, upper_left, top])
    edge.partner, edge.since = right, y


@inlined
def _edge_at(edge: Any, y: float) -> float:
    return _between(edge.x1, edge.y1, edge.x2, edge.y2, y)
