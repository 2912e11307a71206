"""Making a fork safe while another thread makes its first call.

A first call imports libraries and compiles kernels, each under a lock. A child that is forked just
then has the lock but not the thread that would release it, and hangs. Those locks belong to Python
and Numba, so a fork waits until none of our calls is inside either.
"""

import sys
import threading
import time
from types import FrameType

_PAUSE = 0.002  # seconds


def wait_for_loading() -> None:
    if not _our_threads():
        return
    while True:
        # Having just woken, this thread keeps the interpreter from the check until the fork.
        time.sleep(_PAUSE)
        if not any(packages & {"importlib", "numba"} for packages in _our_threads()):
            return


def _our_threads() -> list[set[str]]:
    """For each other thread that is in a call of ours, the packages that this has called into."""
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    return [packages for packages in map(_called_by_us, frames.values()) if packages]


def _called_by_us(frame: FrameType | None) -> set[str]:
    inner: list[str] = []
    while frame is not None:
        inner.append(str(frame.f_globals.get("__name__")).partition(".")[0])
        frame = frame.f_back
    while inner and inner[-1] != "rasterpoly":
        inner.pop()
    return set(inner)
