"""Python's CSV parser, with no limit on the length of a cell, which may hold WKT.

`csv.field_size_limit` would lift the limit for the whole process. It is kept in the state of the
`_csv` module, so a second instance of that module has a limit of its own.
"""

import _csv
from collections.abc import Iterable
from importlib.util import module_from_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _csv import Reader

assert _csv.__spec__ is not None and _csv.__spec__.loader is not None
_own = module_from_spec(_csv.__spec__)
_csv.__spec__.loader.exec_module(_own)
_own.field_size_limit(2**31 - 1)

Error: type[Exception] = _own.Error


def reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> "Reader":
    return _own.reader(lines, delimiter=delimiter, strict=strict)
