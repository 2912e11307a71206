"""The files that make up a Shapefile, and whether they are whole."""

import struct
from pathlib import Path

# The data, then the indexes and descriptions that GDAL, QGIS and ArcGIS keep beside them.
_PARTS = (
    *(".shp", ".shx", ".dbf", ".prj", ".cpg"),
    *(".qix", ".sbn", ".sbx", ".fbn", ".fbx", ".idm", ".ind", ".ain", ".aih", ".ixs", ".mxs"),
    *(".qpj", ".shp.xml"),
)
_HEADER_BYTES = 32  # as much as holds the sizes, in each of the three headers


def parts_of(path: Path) -> list[Path]:
    """Every name that readers would take as part of this Shapefile, whether it exists or not."""
    return [path.with_suffix(case(part)) for part in _PARTS for case in (str.lower, str.upper)]


def short_part(path: Path) -> Path | None:
    """A part that is shorter than its own header says. GDAL reads and writes those in silence."""
    for part in parts_of(path):
        suffix = part.suffix.lower()
        if suffix not in (".shp", ".shx", ".dbf") or not part.is_file():
            continue
        with part.open("rb") as file:
            header = file.read(_HEADER_BYTES)
        if len(header) < _HEADER_BYTES or part.stat().st_size < _declared_size(header, suffix):
            return part
    return None


def _declared_size(header: bytes, suffix: str) -> int:
    if suffix == ".dbf":
        rows, header_bytes, row_bytes = struct.unpack_from("<IHH", header, 4)
        return int(header_bytes + rows * row_bytes)
    (words,) = struct.unpack_from(">I", header, 24)
    return int(2 * words)
