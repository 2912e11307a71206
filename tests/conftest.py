"""Run the kernels with bounds checks on, from a cache that matches the source.

Numba's own cache notices neither that setting nor an edit to a callee in another file.
"""

import hashlib
import os
from pathlib import Path

_ROOT = Path(__file__).parent.parent
_SOURCES = [path.read_bytes() for path in sorted(_ROOT.glob("rasterpoly/**/*.py"))]
_KERNELS = b"".join(
    source
    for source in _SOURCES
    if b"@kernel" in source or b"@helper" in source or b"@inlined" in source or b"numba" in source
)
_CHECKED = os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
os.environ["NUMBA_CACHE_DIR"] = str(
    _ROOT / ".pytest_cache" / f"numba-{_CHECKED}-{hashlib.sha256(_KERNELS).hexdigest()[:12]}"
)
