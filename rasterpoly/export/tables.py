"""Batches as Arrow columns, for every format but GeoJSON."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from rasterpoly.core.threads import ordered_map, thread_count
from rasterpoly.export.batches import Batch, Features, in_pieces

Result = TypeVar("Result")


def converted(
    features: Features, convert: Callable[[Batch], Result], threads: int | None
) -> Iterator[Result]:
    """`convert` on each piece of the features, a step ahead of the writer."""
    return ordered_map(convert, in_pieces(features.batches), min(thread_count(threads), 2), ahead=2)


def unused_name(name: str, taken: list[str]) -> str:
    """For a column of our own. Case is ignored, as SQLite and DuckDB ignore it."""
    return unused_name(f"{name}_", taken) if name in map(str.lower, taken) else name
