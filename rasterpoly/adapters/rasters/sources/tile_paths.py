"""Telling a list, folder or pattern of tiles from one raster, and finding their files."""

import glob
import os
from pathlib import Path
from typing import Any

# A picture or a VRT in a folder of tiles is more likely to be a view of them than one of them.
_TILE_SUFFIXES = (
    ".tif", ".tiff", ".img", ".jp2", ".nc", ".asc", ".hgt", ".bil", ".grd", ".rst", ".sdat",
)  # fmt: skip
_SIDECARS = (".xml", ".ovr", ".msk", ".prj", ".hdr", ".dbf", ".cpg", ".wld", ".tfw", ".pgw", ".jgw")
_RASTERS_IN_FOLDERS = (".zarray", ".zgroup", "zarr.json", "hdr.adf")  # Zarr's and ArcInfo's marks


def tiles_in(source: Any) -> list[Any]:
    """The paths or datasets of the tiles, in order; none if the source is a raster by itself."""
    if isinstance(source, list | tuple):
        are_tiles = all(_is_path(each) or hasattr(each, "read_masks") for each in source)
        return [tile for each in source for tile in tiles_in(each) or [each]] if are_tiles else []
    if not _is_path(source):
        return []
    name = os.fspath(source)
    if os.path.isdir(name):  # noqa: PTH112  `Path` raises for a name that is too long
        names = [path.name for path in Path(name).iterdir()]
        if set(names) & set(_RASTERS_IN_FOLDERS):
            return []
        tiles = [each for each in names if each.lower().endswith(_TILE_SUFFIXES)]
        return [str(Path(name, each)) for each in sorted(tiles) if not each.startswith(".")]
    if not set("*?[") & set(name) or os.path.lexists(name):
        return []
    found = glob.glob(name, recursive=True)  # noqa: PTH207  `Path.glob` takes no absolute pattern
    return sorted(each for each in found if not each.lower().endswith(_SIDECARS))


def is_surely_raster(path: str) -> bool:
    """Whether its suffix says so, or it is a folder with the mark of a raster format."""
    has_mark = any(os.path.lexists(Path(path, mark)) for mark in _RASTERS_IN_FOLDERS)
    return has_mark or path.lower().endswith((*_TILE_SUFFIXES, ".png"))


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)
