"""Names for the columns that we add."""

from collections.abc import Container, Hashable, Iterable


def free_name(name: str, taken: Iterable[Hashable], ignoring_case: bool = False) -> str:
    """The name, with as many underscores after it as make it differ from all that are taken."""
    names = {str(each).lower() if ignoring_case else each for each in taken}
    while name in names:
        name = f"{name}_"
    return name


def refuse_taken(names: Iterable[str], taken: Container[Hashable]) -> None:
    for name in names:
        if name in taken:
            raise ValueError(
                f"the polygons already have a column named {name!r}; rename or drop it"
            )


def refuse_repeats(source: str, names: list[str]) -> None:
    if len(set(names)) < len(names):
        raise ValueError(
            f"{source} has two columns named {max(names, key=names.count)!r}; rename one"
        )
