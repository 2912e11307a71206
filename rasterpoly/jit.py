"""The Numba settings, in one place."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Array: TypeAlias = np.ndarray[Any, Any]
Function = TypeVar("Function", bound=Callable[..., Any])
# Kernels cast with this. On a constant it also stops Numba compiling a callee anew for that value.
int64 = cast(Callable[[Any], int], np.int64)
uint64 = cast(Callable[[Any], int], np.uint64)

# No fastmath: the predicates are exact. No parallel=True: our own threads compose with Dask's.
_compiler: Any = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


class _QuickCache(FunctionCache):
    """Numba's cache, but loading from it does not first import the whole compiler and SciPy.

    That takes longer than all the rest of a small job. A compile still imports what it needs.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with suppress(OSError):
            loaded = self._load_overload(sig, target_context)
            # Processes that compile different types at once can leave one under the other's name.
            if loaded is not None and loaded.signature.args == tuple(sig):
                return loaded
        return None


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, or that allocates."""
    compiled = _compiler(_nrt=True)(function)
    with suppress(RuntimeError):  # no cache folder is writable
        compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


def helper(function: Function, inline: bool = False) -> Function:
    """Compile a function that only kernels call, and that allocates nothing.

    It counts no references to its arrays, which would cost more than its work.
    """
    compiled = _compiler(_nrt=False, no_cpython_wrapper=True, forceinline=inline)(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A `helper` in an inner loop, where passing its arguments would cost more than its work."""
    return helper(function, inline=True)


def frozen(array: Array, dtype: Any = None) -> Array:
    """A contiguous, aligned, read-only view, so that every input shares one compiled kernel."""
    array = np.ascontiguousarray(array, dtype)
    view = array.view() if array.flags.aligned else array.copy()
    view.flags.writeable = False
    return view


@inlined
def copy_bytes(out: Array, at: int, source: Array, start: int, stop: int) -> int:
    """Copy part of one byte array into another; return where it ends there."""
    for offset in range(np.uint64(stop - start)):  # unsigned indexes let the loop vectorize
        out[np.uint64(at) + offset] = source[np.uint64(start) + offset]
    return at + stop - start
