"""The Numba settings, in one place."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: the predicates are exact. No parallel=True: our own threads compose with Dask's.
_SETTINGS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, or that allocates."""
    try:
        return cast(Function, numba.njit(cache=True, _nrt=True, **_SETTINGS)(function))
    except RuntimeError:  # no cache folder is writable
        return cast(Function, numba.njit(_nrt=True, **_SETTINGS)(function))


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing.

    It counts no references to its arrays, which would cost more than its work.
    """
    compiler = numba.njit(_nrt=False, no_cpython_wrapper=True, **_SETTINGS)
    return cast(Function, compiler(function))


def inlined(function: Function) -> Function:
    """A `helper` in an inner loop, where passing its arguments would cost more than its work."""
    compiler = numba.njit(_nrt=False, no_cpython_wrapper=True, forceinline=True, **_SETTINGS)
    return cast(Function, compiler(function))


def frozen(array: Array, dtype: Any = None) -> Array:
    """A contiguous, aligned, read-only view, so that every input shares one compiled kernel."""
    array = np.ascontiguousarray(array, dtype)
    view = array.view() if array.flags.aligned else array.copy()
    view.flags.writeable = False
    return view
