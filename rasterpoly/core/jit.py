"""How kernels are declared, and what they all share."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numba.extending import register_jitable

from rasterpoly.core.compiler import compile_function

Array: TypeAlias = np.ndarray[Any, Any]
Function = TypeVar("Function", bound=Callable[..., Any])
# Kernels cast with this. On a constant it also stops Numba compiling a callee anew for that value.
int64 = cast(Callable[[Any], int], np.int64)
uint64 = cast(Callable[[Any], int], np.uint64)
float32 = cast(Callable[[Any], float], np.float32)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, or that allocates."""
    return cast(Function, compile_function(function, True, _nrt=True, no_cfunc_wrapper=True))


def helper(function: Function, inline: bool = False) -> Function:
    """Compile a function that only kernels call, and that allocates nothing.

    It counts no references to its arrays, which would cost more than its work.
    """
    hints = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, compile_function(function, False, forceinline=inline, **hints))


def inlined(function: Function) -> Function:
    """A `helper` in an inner loop, where passing its arguments would cost more than its work."""
    return helper(function, inline=True)


def fusable(function: Function) -> Function:
    """Mark a short function that only calls kernels. It stays Python, and kernels may call it."""
    return cast(Function, register_jitable(inline="always")(function))


def record(**fields: Any) -> np.dtype[Any]:
    """A dtype whose fields are attributes, in kernels and with the compiler off alike."""
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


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
