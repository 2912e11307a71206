"""Numba's settings and its cache. This is the only file that uses Numba's undocumented names.

Each of them only saves time. Where a release of Numba lacks one, the documented way is used.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from rasterpoly([\w.]*) import (\([^)]*|.*)", re.MULTILINE)

try:
    from numba.core.caching import FunctionCache
    from numba.core.cpu import CPUTargetOptions
    from numba.core.runtime import rtsys
except ImportError:
    FunctionCache = CPUTargetOptions = rtsys = object  # type: ignore[misc,assignment]


def compile_function(function: Callable[..., Any], cached: bool, **hints: bool) -> Any:
    """Compile on first use. `hints` are undocumented options, passed only if Numba has them."""
    if getattr(numba.config, "DISABLE_JIT", False):
        return function
    hints = {name: hint for name, hint in hints.items() if hasattr(CPUTargetOptions, name)}
    if cached:
        # Numba names cache files after the function, and notices changes to its own file only.
        function.__qualname__ += f"_{_fingerprint(Path(function.__code__.co_filename))}"
    # No fastmath: the predicates are exact. No parallel=True: our threads compose with Dask's.
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", **hints}
    compiled = numba.njit(**options)(function)
    if cached:
        with suppress(RuntimeError):  # no cache folder is writable
            needed = (compiled, "_cache"), (FunctionCache, "_load_overload"), (rtsys, "initialize")
            if all(hasattr(*each) for each in needed):
                compiled._cache = _SturdyCache(function)
            else:
                compiled = numba.njit(cache=True, **options)(function)
    return compiled


class _SturdyCache(FunctionCache):
    """Numba's cache, but a damaged file or a full disk only costs a compile.

    Loading does not first import the whole compiler and SciPy, which takes longer than all the
    rest of a small job. A compile still imports what it needs.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            rtsys.initialize(target_context)
            loaded = self._load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None
        # Processes that compile different types at once can leave one under the other's name.
        return loaded if loaded is not None and loaded.signature.args == tuple(sig) else None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


@cache
def _fingerprint(module: Path) -> str:
    """A digest of all that can shape a module's kernels: it, what it imports, and the settings."""
    sources, unread = {}, [module]
    while unread:
        path = unread.pop()
        if path not in sources:
            sources[path], imported = _read_module(path)
            unread += imported
    digest = hashlib.sha256(b"checked" if getattr(numba.config, "BOUNDSCHECK", False) else b"")
    for path in sorted(sources):
        digest.update(sources[path])
    return digest.hexdigest()[:12]


@cache
def _read_module(path: Path) -> tuple[bytes, list[Path]]:
    """A module's source, and the files of ours that it imports at its top."""
    if not path.is_file():  # a frozen program, whose cache Numba keys to the executable
        return b"", []
    source, imported = path.read_bytes(), []
    for dotted, names in _IMPORT.findall(source):
        place = _PACKAGE.joinpath(*dotted.decode().split("."))
        if place.is_dir():
            imported.append(place / "__init__.py")
            imported += [place / f"{name}.py" for name in re.findall(r"\w+", names.decode())]
        else:
            imported.append(place.with_suffix(".py"))
    return source, imported
