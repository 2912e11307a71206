"""Kernels run with bounds checks, unless NUMBA_BOUNDSCHECK=0. `--quick` runs a sample of cases."""

import os
import random
from collections import defaultdict
from pathlib import Path

os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(__file__).parent.parent / ".pytest_cache/numba"))
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # or boto3 asks the network for keys

_QUICK_CASES = 4


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help=f"{_QUICK_CASES} cases of each test")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        cases = defaultdict(list)
        for item in items:
            cases[item.nodeid.partition("[")[0]].append(item)
        draw = random.Random(0).sample
        items[:] = [
            item for group in cases.values() for item in draw(group, min(len(group), _QUICK_CASES))
        ]
