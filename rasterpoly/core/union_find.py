"""Union-find, over an array that holds each item's parent."""

from rasterpoly.core.jit import Array, helper


@helper
def find_root(parent: Array, item: int) -> int:
    """The representative of `item`'s set."""
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


@helper
def unite(parent: Array, one: int, other: int) -> None:
    """The earlier representative stays, which keeps faces in scan order."""
    one, other = find_root(parent, one), find_root(parent, other)
    parent[max(one, other)] = min(one, other)


@helper
def number_sets(parent: Array) -> int:
    """Replace each parent with its set's number, in order of first member; return how many.

    `unite` keeps every parent before its child, so a parent has its number by the time it is read.
    """
    count = 0
    for item in range(len(parent)):
        if parent[item] == item:
            parent[item] = count
            count += 1
        else:
            parent[item] = parent[parent[item]]
    return count
