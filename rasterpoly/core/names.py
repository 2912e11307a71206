"""Names for the columns that a join adds."""

from collections.abc import Container, Hashable


def free_name(name: str, *taken: Container[Hashable]) -> str:
    """The name, with as many underscores after it as make it differ from all that are taken."""
    while any(name in names for names in taken):
        name += "_"
    return name
