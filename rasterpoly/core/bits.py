"""Single instructions of the processor. The bit scans take a uint64 that is not 0."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

Scan = Callable[[np.uint64], int]
_IS_OFF = getattr(numba.config, "DISABLE_JIT", False)


def _instruction(name: str) -> Callable[[Scan], Scan]:
    """Put LLVM's instruction in a function's place, unless the compiler is off."""

    def typed(_context: Any, word: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            never_zero = context.get_constant(types.boolean, True)
            return getattr(builder, name)(arguments[0], never_zero)

        return types.int64(types.uint64), generate

    return lambda plain: plain if _IS_OFF else cast(Scan, intrinsic(typed))


@_instruction("cttz")
def trailing_zeros(word: np.uint64) -> int:
    lowest_bit = int(word) & -int(word)
    return lowest_bit.bit_length() - 1


@_instruction("ctlz")
def leading_zeros(word: np.uint64) -> int:
    return 64 - int(word).bit_length()


def _typed_prefetch(_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        start = context.make_array(array)(context, builder, arguments[0]).data
        pointer, word = context.get_value_type(types.voidptr), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        instruction = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        address = builder.bitcast(builder.gep(start, [arguments[1]]), pointer)
        to_read, into_nearest_cache, as_data = word(0), word(3), word(1)
        builder.call(instruction, [address, to_read, into_nearest_cache, as_data])
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


# Start to load the element at a flat index of a contiguous array. Any index is harmless.
prefetch: Callable[[Any, int], None] = (
    (lambda _array, _index: None) if _IS_OFF else cast(Any, intrinsic(_typed_prefetch))
)
