"""Time rasterpoly beside its peers: python -m tests.benchmarks [SUITE ...]"""

import argparse
from importlib import import_module
from pathlib import Path

from tests.common import SHARED

SUITES = [
    "vectorizing",
    "arrow",
    "simplifying",
    "maps",
    "shaping",
    "accuracy",
    "sweep",
    "points",
    "joins",
    "zonal",
    "layers",
    "masks",
    "exporting",
    "textures",
    "streaming",
    "startup",
]

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}")
parser.add_argument("--data", type=Path, default=SHARED, help="the folder of real files")
parser.add_argument("--rasters", type=Path, action="append", help="any folder of .tif files")
parser.add_argument("--gdal", default="gdal", help="the gdal command, 3.11 or later")
settings = parser.parse_args()
settings.rasters = settings.rasters or [settings.data / "landcover", settings.data / "masks"]
if __name__ == "__main__":
    for suite in settings.suites or SUITES:
        import_module(f"tests.benchmarks.{suite}").run(settings)
