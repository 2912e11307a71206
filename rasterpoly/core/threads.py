"""Running work on threads. Pools live for one call, so forking the process is safe."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from numbers import Integral
from threading import Event
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None = None) -> int:
    """The number asked for, or one per core that this process may use."""
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not isinstance(threads, Integral) or threads < 1:
        raise ValueError(f"threads must be a whole number, 1 or more; got {threads!r}")
    return int(threads)


def ordered_map(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int | None = None
) -> Iterator[Result]:
    """Like `map`, but on threads, and at most `ahead` items in front of the consumer."""
    if threads == 1 or (isinstance(items, Sequence) and len(items) <= 1):
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="rasterpoly")
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if ahead is not None and len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def map_slices(
    work: Callable[[slice], Result], count: int, least: int, threads: int | None = None
) -> list[Result]:
    """Share `range(count)` among the threads, giving each at least `least` items."""
    if count < 2 * least and threads is None:
        return [work(slice(0, count))]
    shares = max(1, min(count // least, thread_count(threads)))
    slices = [slice(count * i // shares, count * (i + 1) // shares) for i in range(shares)]
    return list(ordered_map(work, slices, shares))


def drain(items: list[Item]) -> Iterator[Item]:
    """Empty a list in order, so that each item is freed as soon as it has been used."""
    items.reverse()
    while items:
        yield items.pop()


def in_background(items: Iterator[Item], abandoned: Event) -> Generator[Item]:
    """Run a generator on a thread of its own, one item ahead of the consumer.

    `abandoned` is set when the consumer stops, so that a long step can give up.
    """
    with ThreadPoolExecutor(1, thread_name_prefix="rasterpoly") as pool:
        try:
            coming = pool.submit(list, islice(items, 1))
            while arrived := coming.result():
                coming = pool.submit(list, islice(items, 1))
                yield arrived.pop()
        finally:
            abandoned.set()
