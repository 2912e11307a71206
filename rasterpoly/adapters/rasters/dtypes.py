"""Stand-ins for the dtypes that GDAL and the kernels cannot compute with."""

from typing import Any

import numpy as np


def numeric_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Bytes for booleans, and float32 for float16. Any other dtype stays as it is."""
    return np.dtype({"b1": "u1", "f2": "f4"}.get(dtype.str[1:], dtype))
