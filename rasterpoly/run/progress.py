"""The progress bar."""

from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def with_progress(items: Iterable[Item], total: int, label: str, shown: bool) -> Iterable[Item]:
    if not shown:
        return items
    from tqdm.auto import tqdm

    return tqdm(items, total=total, desc=label, unit="window", leave=False)
