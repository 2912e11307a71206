"""Refusing an output that would replace an input, or another output."""

import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from rasterpoly.adapters.rasters.sources.tile_paths import tiles_in
from rasterpoly.core.options import PathLike
from rasterpoly.export.staging import existing_files


def check_apart(outputs: Iterable[PathLike | None], inputs: Iterable[Any]) -> None:
    """`inputs` are paths, or sources of `vectorize`. None, in either, stands for one not given."""
    targets = [Path(output) for output in outputs if output is not None]
    for first, second in combinations(targets, 2):
        if os.path.realpath(first) == os.path.realpath(second):
            raise ValueError(f"{first} and {second} are one file; give each output its own name")
    replaced = {
        identity: target
        for target in targets
        for file in existing_files(target)
        if (identity := _identity(file))
    }
    if not replaced:
        return
    # A frame comes from no file, and its columns could be taken for a dataset's attributes.
    for source in (each for each in inputs if not hasattr(type(each), "to_crs")):
        for file in _files_of(source):
            if (identity := _identity(file)) in replaced:
                raise ValueError(
                    f"writing {replaced[identity]} would replace the input {file}; "
                    "give the output another name"
                )


def _identity(file: Path) -> tuple[int, int] | None:
    """What every name and link of one file has in common."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _files_of(source: Any) -> list[Path]:
    tiles = tiles_in(source)
    files = []
    for name in {name for each in tiles or [source] for name in _names_of(each)}:
        is_plain_tile = tiles and not name.lower().endswith(".vrt")  # there may be thousands
        files += [Path(name)] if is_plain_tile else _files_behind(name, set())
    return files


def _names_of(source: Any) -> list[str]:
    """A path, or those that a band, a dataset, a DataArray or a Pillow image came from."""
    if isinstance(source, str | os.PathLike):
        return [os.fspath(source)]
    if hasattr(source, "dims"):
        names = [source.encoding.get("source")]
    else:
        source = getattr(source, "ds", source)
        names = [*getattr(source, "files", ()), getattr(source, "filename", None)]
    return [os.fspath(name) for name in names if name and isinstance(name, str | os.PathLike)]


def _files_behind(name: str, seen: set[str]) -> list[Path]:
    """The file, its companions, and the files that it refers to."""
    from rasterpoly.adapters.rasters.sources.gdal import callers_settings, open_dataset, using_gdal

    path = Path(name)
    if os.path.realpath(path) in seen:
        return []
    seen.add(os.path.realpath(path))
    files = existing_files(path.with_suffix(".shp") if path.suffix.lower() == ".dbf" else path)
    if files and path.is_dir():
        layers = [each for each in path.iterdir() if each.suffix.lower() == ".shp"]
        layers += [each for each in path.rglob("*") if "parq" in each.suffix.lower()]
        files += [file for layer in layers for file in existing_files(layer)]
    # It need not be a raster.
    with suppress(OSError), using_gdal(callers_settings()), open_dataset(name) as dataset:
        files += map(Path, dataset.files)
    if path.suffix.lower() == ".vrt":
        with suppress(OSError, ElementTree.ParseError):
            for element in ElementTree.parse(path).iter("SrcDataSource"):  # a vector VRT's
                folder = path.parent if element.get("relativeToVRT") == "1" else Path()
                files += existing_files(folder / (element.text or ""))
    nested = [file for file in files if file.suffix.lower() == ".vrt"]
    return files + [file for each in nested for file in _files_behind(str(each), seen)]
