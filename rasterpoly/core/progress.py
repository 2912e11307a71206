"""The progress bar."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def with_progress(
    items: Iterable[Item], total: int | None, label: str, shown: bool, unit: str = "window"
) -> Iterable[Item]:
    if not shown:
        return items
    from tqdm.auto import tqdm

    return tqdm(items, total=total, desc=label, unit=unit, leave=False)


def with_progress_by_band(jobs: list[Item], shown: bool) -> Iterator[tuple[Item, bool]]:
    """Each job, and whether it is to show a bar of its own, as it does if it is the only one."""
    for job in with_progress(jobs, len(jobs), "vectorize", shown and len(jobs) > 1, "band"):
        yield job, shown and len(jobs) == 1
