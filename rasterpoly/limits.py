"""How large a job may be, and refusing one that is larger before it does harm."""

from collections.abc import Iterable, Iterator
from typing import Any

import psutil

MAX_SIDE = 100_000_000  # pixels; keeps every cross product within 64 bits
MAX_PIXELS_IN_MEMORY = 2**35  # 34 gigapixels
MAX_PIXELS_STREAMED = 2**44  # a global 10 m map has 2**43
MAX_IMAGE_PIXELS = 2**28  # a 16,384 × 16,384 texture

_BYTES_PER_RING = 400
STREAM_INSTEAD = "use rasterpoly.convert or iter_vectorize, which stream"


def check_raster_size(name: str, height: int, width: int, streamed: bool) -> None:
    size = f"{name} is {width:,} × {height:,} pixels"
    if max(height, width) > MAX_SIDE:
        raise ValueError(f"{size}; the limit is {MAX_SIDE:,} a side")
    if height * width > MAX_PIXELS_STREAMED:
        raise ValueError(f"{size}; the limit is {MAX_PIXELS_STREAMED:,} in all")
    if not streamed and height * width > MAX_PIXELS_IN_MEMORY:
        raise ValueError(f"{size}; above {MAX_PIXELS_IN_MEMORY:,} in all, {STREAM_INSTEAD}")


def require_memory(needed: float, purpose: str, advice: str) -> None:
    """Refuse a large allocation that would not fit, rather than be killed half-way through it."""
    if needed > 2**25 and needed > (free := _free_memory()):
        raise MemoryError(
            f"{purpose} needs about {needed / 2**20:,.0f} MiB more, "
            f"and {max(free, 0) / 2**20:,.0f} MiB are free; {advice}"
        )


def while_they_fit(batches: Iterable[Any], bytes_per_vertex: int) -> Iterator[Any]:
    """Pass on batches of flat polygons while there is room to build them, and to order them all."""
    held = 0
    for batch in batches:
        size = bytes_per_vertex * len(batch.coords) + _BYTES_PER_RING * len(batch.ring_offsets)
        held += size
        require_memory(2 * size + held / 8, "the result", STREAM_INSTEAD)
        yield batch


def _free_memory() -> int:
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            free = min(free, cap - process.memory_info().vms)
    return int(free)
