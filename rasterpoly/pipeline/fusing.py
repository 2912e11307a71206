"""Steps that Python can call one by one, and that a kernel can also run in one go."""

from typing import cast

from numba.extending import register_jitable

from rasterpoly.jit import Function


def fusable(function: Function) -> Function:
    """Mark a short function that only calls kernels. It stays Python, and kernels may call it."""
    return cast(Function, register_jitable(inline="always")(function))
