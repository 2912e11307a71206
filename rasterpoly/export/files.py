"""Writing features in the format that a file's name asks for."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rasterpoly.core.options import PathLike
from rasterpoly.core.threads import thread_count
from rasterpoly.export.batches import Features
from rasterpoly.export.staging import check_target, staged
from rasterpoly.geodesy.crs import checked_crs

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

STANDARD_OUTPUT = "-"
_LINES = (".geojsonl", ".geojsons", ".ndjson", ".jsonl")
_GEOJSON = (".geojson", ".json", *_LINES)
_PARQUET = (".parquet", ".geoparquet")
SUFFIXES = (*_GEOJSON, *_PARQUET, ".gpkg", ".fgb", ".shp", ".csv")


def write(
    frame: "GeoDataFrame",
    path: PathLike,
    *,
    overwrite: bool = False,
    precision: int | None = None,
    rfc7946: bool = True,
    to_crs: Any = None,
    layer: str | None = None,
    threads: int | None = None,
) -> None:
    """Write a frame, whole or not at all, in the format of the path's suffix.

    A value that the format cannot hold exactly is an error.

    Parameters
    ----------
    frame
        A GeoDataFrame or GeoSeries.
    path
        Ends in .geojson or .json, .geojsonl (one feature to a line), .parquet, .gpkg, .fgb, .shp
        or .csv. "-" is GeoJSON on standard output.
    overwrite
        Replace a file that exists, with any other layers in it.
    precision
        For GeoJSON: decimals to round coordinates to. The other formats keep them in full.
    rfc7946
        For GeoJSON: False keeps the frame's CRS in place of longitude and latitude. The other
        formats always keep it.
    to_crs
        A CRS to reproject to. Long edges get extra vertices, and neighbours keep their borders.
    layer
        The layer's name in a GeoPackage or FlatGeobuf file; by default, the file's.
    threads
        One per core by default.
    """
    output = Output(path, overwrite, precision, rfc7946, threads, to_crs, layer)
    output.write_frame(frame)


@dataclass(frozen=True)
class Output:
    """A place to write to. Making one checks it, so make it before the work."""

    path: PathLike
    overwrite: bool = False
    precision: int | None = None
    rfc7946: bool = True
    threads: int | None = None
    to_crs: Any = None
    layer: str | None = None

    def __post_init__(self) -> None:
        if self.path != STANDARD_OUTPUT:
            check_target(self.path, SUFFIXES, self.overwrite)
        elif sys.stdout is None or getattr(sys.stdout, "closed", False):
            raise OSError("cannot write to standard output: it is closed")
        thread_count(self.threads)
        if self.precision is not None and self.suffix not in _GEOJSON:
            raise ValueError(f"precision is for GeoJSON; {self.path} keeps coordinates in full")
        if self.to_crs is not None:
            object.__setattr__(self, "to_crs", checked_crs(self.to_crs, "to_crs"))
        if self.layer is not None:
            from rasterpoly.export.layers import check_layer_name

            check_layer_name(self.layer, Path(self.path))

    @property
    def suffix(self) -> str:
        return ".geojson" if self.path == STANDARD_OUTPUT else Path(self.path).suffix.lower()

    @property
    def _is_rfc7946(self) -> bool:
        """GeoJSON in any other CRS that is asked for has to name it."""
        in_wgs84 = self.to_crs is None or self.to_crs.equals("OGC:CRS84", ignore_axis_order=True)
        return self.suffix in _GEOJSON and self.rfc7946 and in_wgs84

    def write_frame(
        self,
        frame: "GeoDataFrame",
        from_csv: Iterable[str] | None = None,
        kinds: list[str] | None = None,
    ) -> None:
        """`kinds` are the geometry types to declare, where the frame may not show them all."""
        from rasterpoly.export.frames import checked_frame, features_of, features_with_layout

        describe = features_with_layout if self.suffix in _PARQUET else features_of
        self.write(describe(checked_frame(frame), kinds), from_csv)

    def write(self, features: Features, from_csv: Iterable[str] | None = None) -> None:
        """Each format's libraries are imported only when it is asked for."""
        if self.to_crs is not None and features.crs is None:
            raise ValueError("to_crs= needs a CRS to start from; pass crs=, or use set_crs")
        if self.to_crs is not None and not self._is_rfc7946:
            from rasterpoly.export.to_crs import reprojected

            features = reprojected(features, self.to_crs, self.threads)
        if self.path == STANDARD_OUTPUT:
            _print(self._geojson(features))
            return
        with staged(self.path, self.overwrite) as temporary:
            if self.suffix in _GEOJSON:
                with temporary.open("wb") as file:
                    file.writelines(self._geojson(features))
            elif self.suffix == ".csv":
                from rasterpoly.export.csv import write_csv

                with temporary.open("wb") as file:
                    write_csv(features, file, from_csv, self.threads)
            elif self.suffix in _PARQUET:
                from rasterpoly.export.parquet import write_parquet

                write_parquet(features, temporary, self.threads)
            elif self.suffix == ".gpkg":
                from rasterpoly.export.geopackage import write_geopackage

                write_geopackage(features, temporary, Path(self.path), self.layer, self.threads)
            else:
                from rasterpoly.export.ogr import write_ogr

                write_ogr(features, temporary, Path(self.path), self.layer, self.threads)

    def _geojson(self, features: Features) -> Iterable[bytes]:
        from rasterpoly.export.geojson import geojson_chunks

        chunks = geojson_chunks(
            features, self.precision, self._is_rfc7946, self.suffix in _LINES, self.threads
        )
        return _as_records(chunks) if self.suffix == ".geojsons" else chunks


def _as_records(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Whole lines as an RFC 8142 sequence, in which a record separator starts each."""
    for chunk in filter(len, chunks):
        yield b"\x1e" + bytes(chunk[:-1]).replace(b"\n", b"\n\x1e") + b"\n"


def _print(chunks: Iterable[bytes]) -> None:
    raw = getattr(sys.stdout, "buffer", None)  # a notebook's has none
    for chunk in chunks:
        try:
            if raw is None:
                sys.stdout.write(str(chunk, "utf-8"))
            else:
                sys.stdout.flush()  # what was printed earlier comes first
                rest = memoryview(chunk)
                while rest:  # with `python -u`, a write may take only a part
                    rest = rest[raw.write(rest) :]
            sys.stdout.flush()
        except OSError as error:
            cause = error.strerror or error
            raise type(error)(f"cannot write to standard output: {cause}") from error
