"""Numba's cache, across runs, upgrades and damage."""

import os
import shutil

import pytest

from tests.common import ROOT, run_python

# A small kernel that calls into another file.
_SCRIPT = """
    import numpy, rasterpoly
    from numba.core import event
    from rasterpoly.probe import ask
    with event.install_recorder("numba:compile") as compiles:
        print(ask(numpy.zeros(1)), "compiled" if compiles.buffer else "loaded", end="")
    """
_PROBE = """
from rasterpoly.core.jit import kernel
from rasterpoly.probe_middle import middle

@kernel
def ask(array):
    return middle(array)
"""
_MIDDLE = """
from rasterpoly.core.jit import inlined
from rasterpoly.probe_constants import (
    ANSWER,
)

@inlined
def middle(array):
    return ANSWER * len(array)
"""


@pytest.fixture
def installed(tmp_path):
    """Runs the script on a copy of the package, after a preamble and with other variables."""
    package = tmp_path / "rasterpoly"
    shutil.copytree(ROOT / "rasterpoly", package, ignore=shutil.ignore_patterns("__pycache__"))
    for name, text in ("probe", _PROBE), ("probe_middle", _MIDDLE), ("probe_constants", "ANSWER=1"):
        (package / f"{name}.py").write_text(text)

    def run(preamble="", **variables):
        plain = {"NUMBA_CACHE_DIR": "", "PYTHONDONTWRITEBYTECODE": "1"}
        script = f"\n    {preamble}{_SCRIPT}"
        return run_python(script, cwd=tmp_path, env=os.environ | plain | variables)

    return run


_RENAMED = (
    "import numba.core.ccallback, numba.core.caching as caching, numba.core.cpu as cpu; "
    "del caching.FunctionCache, cpu.CPUTargetOptions"
)


@pytest.mark.parametrize("preamble", ["", _RENAMED], ids=["as it is", "private names gone"])
def test_an_upgrade_of_any_file_that_a_kernel_uses(tmp_path, installed, preamble):
    assert [installed(preamble), installed(preamble)] == ["1 compiled", "1 loaded"]
    (tmp_path / "rasterpoly" / "probe_constants.py").write_text("ANSWER=2")
    assert installed(preamble) == "2 compiled"


def test_bounds_checks_have_their_own_cache(installed):
    runs = [installed(NUMBA_BOUNDSCHECK=setting) for setting in "010"]
    assert runs == ["1 compiled", "1 compiled", "1 loaded"]


def test_damaged_cache_files(tmp_path, installed):
    installed()
    for pattern, share in ("*.nbi", 0), ("*.nbi", 0.7), ("*.nbc", 0), ("*.nbc", 0.5):
        (file,) = tmp_path.rglob(pattern)
        file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
        assert installed() == "1 compiled"
    assert installed() == "1 loaded"


def test_no_room_for_the_cache(installed):
    pytest.importorskip("resource")
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert installed(full) == "1 compiled"


def test_the_pipeline_without_undocumented_options():
    script = f"""
        {_RENAMED}
        import rasterpoly
        print(*rasterpoly.vectorize([[1, 1, 2]]).area)
        """
    assert run_python(script) == "2.0 1.0\n"


def test_a_later_run_compiles_nothing():
    script = """
        import numpy, rasterpoly
        from numba.core import event
        with event.install_recorder("numba:compile") as compiles:
            frame = rasterpoly.vectorize(numpy.eye(3, dtype="u1"), simplify=1, crs=3857)
            rasterpoly.to_geojson(frame)
        print(len(compiles.buffer))
        """
    run_python(script)
    assert run_python(script) == "0\n"


def test_with_nowhere_to_cache(tmp_path, installed):
    """Files stand where the cache folders would go, which stops even root."""
    for package in list(tmp_path.rglob("__init__.py")):
        (package.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    home = {
        "HOME": str(tmp_path / "home"),
        "XDG_CACHE_HOME": str(tmp_path / "home"),
        "NUMBA_CACHE_DIR": "",
    }
    assert installed(**home) == installed(**home) == "1 compiled"
