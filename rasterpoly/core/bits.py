"""Bit scans that the processor does in one instruction. Both take a uint64 that is not 0."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

Scan = Callable[[np.uint64], int]


def _instruction(name: str) -> Callable[[Scan], Scan]:
    """Put LLVM's instruction in a function's place, unless the compiler is off."""

    def typed(_context: Any, word: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            never_zero = context.get_constant(types.boolean, True)
            return getattr(builder, name)(arguments[0], never_zero)

        return types.int64(types.uint64), generate

    is_off = getattr(numba.config, "DISABLE_JIT", False)
    return lambda plain: plain if is_off else cast(Scan, intrinsic(typed))


@_instruction("cttz")
def trailing_zeros(word: np.uint64) -> int:
    lowest_bit = int(word) & -int(word)
    return lowest_bit.bit_length() - 1


@_instruction("ctlz")
def leading_zeros(word: np.uint64) -> int:
    return 64 - int(word).bit_length()
