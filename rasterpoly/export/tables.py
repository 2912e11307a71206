"""Batches as Arrow columns, for every format but GeoJSON."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from rasterpoly.core.progress import with_progress
from rasterpoly.core.threads import ordered_map, thread_count
from rasterpoly.export.batches import Batch, Features, in_pieces
from rasterpoly.export.output import Output

Result = TypeVar("Result")


def converted(
    features: Features, convert: Callable[[Batch], Result], output: Output
) -> Iterator[Result]:
    """`convert` on each piece of the features, a step ahead of the writer."""
    threads = min(thread_count(output.threads), 2)
    pieces = ordered_map(convert, in_pieces(features.batches), threads, ahead=2)
    return iter(with_progress(pieces, None, "write", output.progress, "batch"))
