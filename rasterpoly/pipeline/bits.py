"""Bit scans that the processor does in one instruction."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _zero_counter(instruction: str) -> Any:
    def typed(_context: Any, word: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            never_zero = context.get_constant(types.boolean, True)
            return getattr(builder, instruction)(arguments[0], never_zero)

        return types.int64(types.uint64), generate

    return intrinsic(typed)


# Both take a uint64 that is not 0.
trailing_zeros = _zero_counter("cttz")
leading_zeros = _zero_counter("ctlz")
