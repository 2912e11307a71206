"""Checks on single arguments."""

import math
from numbers import Integral, Real
from typing import Any, TypeVar

Choice = TypeVar("Choice")
_OTHER_SPELLINGS = dict.fromkeys(["meter", "metres", "meters", "m"], "metre") | {"centre": "center"}


def spelt(name: str, given: Any, choices: tuple[Choice, ...]) -> Choice:
    """The choice that a word stands for, in its British or its American spelling."""
    word = _OTHER_SPELLINGS.get(given, given) if isinstance(given, str) else given
    check_choice(name, word if word in choices else given, choices)
    return choices[choices.index(word)]


def check_choice(name: str, given: object, choices: tuple[object, ...]) -> None:
    if given not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {given!r}")


def check_amount(name: str, given: float, most: float = math.inf, alternative: str = "") -> None:
    if not is_number(given) or not 0 <= given <= most:
        span = "0 or more" if most == math.inf else f"from 0 to {most}"
        raise ValueError(f"{name} must be a number, {span}{alternative}; got {given!r}")


def check_count(name: str, given: object, least: int, most: float = math.inf) -> None:
    if not isinstance(given, Integral) or not least <= int(given) <= most:
        span = f"{least} or more" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a whole number, {span}; got {given!r}")


def refuse_layer(layer: str | None, option: str | None, source: str) -> None:
    """Refuse a layer's name for a source that has no layers."""
    if layer is not None:
        raise ValueError(
            f"{option}={layer!r} names a layer of a vector file, and {source} has none"
        )


def is_number(given: object) -> bool:
    if isinstance(given, (int, float)):
        return True  # many times faster than asking `Real`, which tells in a small call
    return isinstance(given, Real) or getattr(getattr(given, "dtype", None), "kind", "") == "b"
