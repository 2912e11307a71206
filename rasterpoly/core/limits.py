"""How large a job may be, and refusing one that is larger before it does harm."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from rasterpoly.core.flat import Flat

MAX_SIDE = 100_000_000  # pixels; keeps every cross product within 64 bits
MAX_PIXELS_IN_MEMORY = 2**35  # 34 gigapixels
MAX_PIXELS_STREAMED = 2**44  # a global 10 m map has 2**43
MAX_IMAGE_PIXELS = 2**28  # a 16,384 × 16,384 texture
MAX_ANNOTATED_SIDE, MAX_ANNOTATED_PIXELS = 2**20, 2**32 - 1  # COCO counts its runs in 32 bits

_BYTES_PER_RING = 400
_UNCHECKED_BYTES = 2**24  # asking what is free would slow so small a step
_OWN_GROUPS, _ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# A control group's files for its limit and its use, in versions 2 and 1, and the prefix of the
# totals in its statistics.
_GROUP_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)
STREAM_INSTEAD = "use rasterpoly.convert or iter_vectorize, which stream"


class _HasGeometry(Protocol):
    @property
    def geometry(self) -> "Flat": ...


Rows = TypeVar("Rows", bound=_HasGeometry)


def check_raster_size(name: str, height: int, width: int, streamed: bool) -> None:
    size = f"{name} is {width:,} × {height:,} pixels"
    if max(height, width) > MAX_SIDE:
        raise ValueError(f"{size}; the limit is {MAX_SIDE:,} a side")
    if height * width > MAX_PIXELS_STREAMED:
        raise ValueError(f"{size}; the limit is {MAX_PIXELS_STREAMED:,} in all")
    if not streamed and height * width > MAX_PIXELS_IN_MEMORY:
        raise ValueError(f"{size}; above {MAX_PIXELS_IN_MEMORY:,} in all, {STREAM_INSTEAD}")


def check_annotated_size(name: str, height: Any, width: Any) -> tuple[int, int]:
    """The size of a mask, or of an image that has annotations, as whole numbers."""
    for side in (height, width):
        if not (type(side) is int or (isinstance(side, Real) and side % 1 == 0)) or side < 1:
            raise ValueError(
                f"{name} needs a width and a height in whole pixels; got {width!r} and {height!r}"
            )
    height, width = int(height), int(width)
    if max(height, width) > MAX_ANNOTATED_SIDE or height * width > MAX_ANNOTATED_PIXELS:
        raise ValueError(
            f"{name} is {width:,} × {height:,} pixels; the limit is {MAX_ANNOTATED_SIDE:,} a side "
            f"and {MAX_ANNOTATED_PIXELS:,} in all"
        )
    return height, width


def require_memory(needed: float, purpose: str, advice: str) -> None:
    """Refuse a large allocation that would not fit, rather than be killed half-way through it."""
    if needed > _UNCHECKED_BYTES and needed > (free := _free_memory(needed)):
        raise MemoryError(
            f"{purpose} needs about {needed / 2**20:,.0f} MiB more, "
            f"and {max(free, 0) / 2**20:,.0f} MiB are free; {advice}"
        )


def while_they_fit(batches: Iterable[Rows], bytes_per_vertex: int) -> Iterator[Rows]:
    """Pass on batches of flat polygons while there is room to build them, and to order them all."""
    held = 0
    for batch in batches:
        vertices, rings = len(batch.geometry.coords), len(batch.geometry.ring_offsets)
        size = bytes_per_vertex * vertices + _BYTES_PER_RING * rings
        held += size
        require_memory(2 * size + held / 8, "the result", STREAM_INSTEAD)
        yield batch


def _free_memory(needed: float) -> int:
    import psutil  # a small job never asks

    free = psutil.virtual_memory().available
    if free < needed:  # swap is slow to ask about
        free += psutil.swap_memory().free
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            free = min(free, cap - process.memory_info().vms)
    return int(min([free, *_free_in_containers()]))


def _free_in_containers() -> Iterator[int]:
    """What each of Linux's control groups round this process still allows it."""
    for group, (limit_file, use_file, total) in _limited_groups():
        with suppress(OSError, ValueError, KeyError):
            limit, used = (int((group / name).read_text()) for name in (limit_file, use_file))
            counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
            # Cached files count as use, but are dropped before anything is killed.
            cached = int(counts[f"{total}inactive_file"]) + int(counts[f"{total}active_file"])
            yield limit - used + cached


@cache
def _limited_groups() -> list[tuple[Path, tuple[str, str, str]]]:
    """The process's groups and their ancestors. In a container, its own may be the root."""
    found = []
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            own = Path(name.lstrip("/"))
            found += [_ALL_GROUPS / controllers / each for each in (own, *own.parents)]
    return [(group, each) for group in found for each in _GROUP_FILES if _is_limit(group / each[0])]


def _is_limit(file: Path) -> bool:
    """Version 2 writes "max" for no limit, and version 1 a number near 2**63."""
    with suppress(OSError, ValueError):
        return int(file.read_text()) < 2**62
    return False
