"""With NUMBA_DISABLE_JIT=1 the kernels are plain Python, which a debugger can step through."""

import os

from tests.common import ROOT, run_python

OPTIONS = [
    {},
    {"nodata": 0},
    {"nodata": 0, "connectivity": 8},
    {"dissolve": True},
    {"min_area": 4},
    {"min_width": 3, "protect": [1]},
    {"nodata": 0, "fill_holes": True},
    {"nodata": 0, "connectivity": 8, "min_area": 3, "fill_holes": 5},
    {"simplify": 2, "min_turn": 30, "smooth": 1},
    {"square": 2},
    {"bins": [0.3, 1.6], "subpixel": True, "simplify": "lossless"},
]

# The raster is wider than one 64-bit word of columns, and `checked` cuts it at seams too.
_SCRIPT = """
    import hashlib, warnings
    import numpy as np
    from tests.checker import checked
    from tests.common import blobs

    warnings.simplefilter("error", RuntimeWarning)  # NumPy's scalars report overflows so
    pixels = blobs(np.random.default_rng(0), (9, 70), classes=3, sigma=0.8)
    for options in {options}:
        frame = checked(pixels, windows=(2,), **options)
        print(len(frame), hashlib.sha256(b"".join(frame.geometry.to_wkb())).hexdigest())
"""


def test_the_pipeline_gives_the_same_polygons_with_the_compiler_off():
    script = _SCRIPT.format(options=OPTIONS)
    plain = run_python(script, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, cwd=ROOT)
    assert len(plain.splitlines()) == len(OPTIONS)
    assert plain == run_python(script, env=os.environ | {"NUMBA_DISABLE_JIT": "0"}, cwd=ROOT)
