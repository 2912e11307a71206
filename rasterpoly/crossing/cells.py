"""How the grid's cells are stored. Only this file knows which bit means what.

Each cell has one 32-bit *word*: EMPTY, or the one polygon that covers the cell, or a reference to a
list. The lists lie end to end in one array, each with a *group* for each polygon, in rising order::

    work │ polygon, edge count and parity, edge, edge, … │ polygon, … │ END
           └─ the word refers to here

`work` is about how many edge tests the slab tree would save a point in this cell.
"""

from rasterpoly.core.jit import Array, inlined

EMPTY = -1
END = -1
MAX_POINTS = 2**28  # an edge's number and its two flags then fit in 31 bits
GROUP_HEADER = 2  # numbers before a group's edges


@inlined
def word_for_list(first_group: int) -> int:
    """Below EMPTY, because `work` comes first and so no group starts at 0."""
    return ~first_group


@inlined
def has_list(word: int) -> bool:
    return word < EMPTY


@inlined
def first_group(word: int) -> int:
    return ~word


@inlined
def work_of(lists: Array, word: int) -> int:
    return int(lists[first_group(word) - 1])


@inlined
def write_group_header(lists: Array, group: int, polygon: int, edges: int, parity: int) -> None:
    lists[group], lists[group + 1] = polygon, 2 * edges + parity


@inlined
def polygon_of(lists: Array, group: int) -> int:
    """END, after a list's last group."""
    return int(lists[group])


@inlined
def parity_of(lists: Array, group: int) -> int:
    return int(lists[group + 1] & 1)


@inlined
def next_group(lists: Array, group: int) -> int:
    return group + GROUP_HEADER + int(lists[group + 1] >> 1)


@inlined
def pack_edge(edge: int, high_start: bool, high_end: bool) -> int:
    """An edge, and whether each of its ends lies in the cell's column, above the cell."""
    return 4 * edge + 2 * high_end + high_start


@inlined
def unpack_edge(listed: int) -> tuple[int, bool, bool]:
    return listed >> 2, listed & 1 != 0, listed & 2 != 0


@inlined
def pack_owner(polygon: int, flips: bool) -> int:
    """While the grid is built: an edge's polygon, and whether it flips the parity further down."""
    return 2 * polygon + flips


@inlined
def unpack_owner(owner: int) -> tuple[int, int]:
    return owner >> 1, owner & 1
