"""The options that public functions share: named for editors, and checked when they are called."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from functools import wraps
from typing import Any, TypeVar, cast, get_args

Function = TypeVar("Function", bound=Callable[..., Any])


def public(*holders: Any, **own_defaults: Any) -> Callable[[Function], Function]:
    """Mark a public function, so that a misspelt option is an error which names the nearest.

    If it takes ``**options: Unpack[...]``, `help` shows each of those. `holders` are the
    dataclasses that they end up in, which have their defaults, but for `own_defaults`.
    """

    def decorate(function: Function) -> Function:
        signature = _spelt_out(inspect.signature(function), holders, own_defaults)
        known = frozenset(signature.parameters)

        @wraps(function)
        def checked(*arguments: Any, **options: Any) -> Any:
            if options and not known.issuperset(options):
                unknown = min(options.keys() - known)
                raise TypeError(
                    f"{function.__qualname__.removesuffix('.__init__')} has no option {unknown!r}"
                    + _nearest(unknown, known - {"self"})
                )
            return function(*arguments, **own_defaults | options if own_defaults else options)

        checked.__signature__ = signature  # type: ignore[attr-defined]
        return cast(Function, checked)

    return decorate


def _spelt_out(
    signature: inspect.Signature, holders: Iterable[Any], own_defaults: Mapping[str, Any]
) -> inspect.Signature:
    *named, last = signature.parameters.values()
    if last.kind is not last.VAR_KEYWORD:
        return signature
    defaults = {field.name: field.default for holder in holders for field in fields(holder)}
    defaults.update(own_defaults)
    (options,) = get_args(last.annotation)
    named += [
        inspect.Parameter(name, last.KEYWORD_ONLY, default=defaults[name], annotation=annotation)
        for name, annotation in options.__annotations__.items()
    ]
    return signature.replace(parameters=named)


def _nearest(given: str, known: Iterable[str]) -> str:
    """The end of an error message, which offers the most alike of some words."""
    from difflib import get_close_matches

    found = get_close_matches(given.lower(), sorted(known), n=1, cutoff=0.5)
    return f"; the nearest is {found[0]!r}" if found else f"; it has {', '.join(sorted(known))}"


def options_for(holder: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a call's options that are fields of a dataclass."""
    return {name: value for name, value in options.items() if name in holder.__dataclass_fields__}
