"""The one way out: where a call's vectors go, and how they are written and drawn."""

import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rasterpoly.core.checks import check_count
from rasterpoly.core.options import PathLike, VectorizeOptions, WorkOptions
from rasterpoly.core.signatures import options_for
from rasterpoly.core.threads import thread_count
from rasterpoly.export.batches import Batch, Features, noting
from rasterpoly.export.collisions import check_apart
from rasterpoly.export.formats import FORMATS, GEOJSON, PICTURE_SUFFIXES, Format
from rasterpoly.export.staging import check_target, staged
from rasterpoly.geodesy.crs import checked_crs, same_crs

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

STANDARD_OUTPUT = "-"


class OutputOptions(WorkOptions, total=False):
    overwrite: bool
    to_crs: Any
    precision: int | None
    rfc7946: bool
    preview: PathLike | None


class ConvertOptions(VectorizeOptions, OutputOptions, total=False):
    """The options of a function that both vectorizes and writes."""


@dataclass(frozen=True)
class Output:
    """See `rasterpoly.write` for the meanings. With no `path`, it may still draw a picture."""

    path: PathLike | None
    overwrite: bool = False
    to_crs: Any = None
    precision: int | None = None
    rfc7946: bool = True
    preview: PathLike | None = None
    layer: str | None = None
    threads: int | None = None
    progress: bool = False

    @classmethod
    def of(
        cls,
        path: PathLike | None,
        options: Mapping[str, Any],
        inputs: Iterable[object] = (),
        layer: str | None = None,
        suffixes: Collection[str] = FORMATS,
    ) -> "Output":
        """Check a call's arguments. This refuses what would fail or do harm, so call it first."""
        own = options_for(cls, options)
        if own.get("to_crs") is not None:
            own["to_crs"] = checked_crs(own["to_crs"], "to_crs")
        output = cls(path, layer=layer, **own)
        more = [options.get(name) for name in ("mask", "legend", "reclass")]
        check_apart([path, output.preview], [*inputs, *more])
        output._check(suffixes)
        return output

    def _check(self, suffixes: Collection[str]) -> None:
        thread_count(self.threads)
        if self.preview is not None:
            check_target(self.preview, PICTURE_SUFFIXES, self.overwrite)
        if self.precision is not None:
            check_count("precision", self.precision, least=0, most=20)
        if self.path is None:
            if self.to_crs is not None:
                raise ValueError(
                    "to_crs= reprojects a file as it is written, and none is asked for"
                )
            return
        if self.path != STANDARD_OUTPUT:
            check_target(self.path, suffixes, self.overwrite)
        elif sys.stdout is None or getattr(sys.stdout, "closed", False):
            raise OSError("cannot write to standard output: it is closed")
        if self.precision is not None and not self.format.is_geojson:
            raise ValueError(f"precision is for GeoJSON; {self.path} keeps coordinates in full")
        if self.format.names_layers:
            from rasterpoly.export.layers import check_layers

            check_layers(self.layer, self.target)
        elif self.layer is not None:
            listed = " and ".join(name for name, each in FORMATS.items() if each.names_layers)
            raise ValueError(f"layer= is for {listed} files; {self.path} names no layers")

    @property
    def target(self) -> Path:
        return Path(self.path or STANDARD_OUTPUT)

    @property
    def format(self) -> Format:
        return FORMATS.get(self.target.suffix.lower(), GEOJSON)

    @property
    def is_rfc7946(self) -> bool:
        """GeoJSON in any other CRS that is asked for has to name it."""
        in_wgs84 = self.to_crs is None or same_crs(self.to_crs, checked_crs("OGC:CRS84"))
        return self.format.is_geojson and self.rfc7946 and in_wgs84

    def write_frame(self, frame: "GeoDataFrame", under: Any = None, **more: Any) -> None:
        """`under` is the picture's `source`, and `more` are fields of `Features`."""
        if self.path is not None:
            from rasterpoly.export.frames import features_of, features_with_layout

            describe = features_with_layout if self.format.keeps_index else features_of
            self._write(replace(describe(frame), **more))
        self.draw(frame, under)

    def write_stream(self, features: Features) -> "GeoDataFrame | None":
        """Write batches that show their own progress. For a picture, keep and return the rows."""
        quiet = replace(self, progress=False)
        if self.preview is None:
            quiet._write(features)
            return None
        from rasterpoly.export.frames import frame_of

        kept: list[Batch] = []
        quiet._write(replace(features, batches=noting(features.batches, kept)))
        return frame_of(replace(features, batches=kept))

    def draw(self, frame: "GeoDataFrame", under: Any) -> None:
        if self.preview is not None:
            from rasterpoly.export.picture import preview

            preview(frame, self.preview, source=under, overwrite=self.overwrite)

    def _write(self, features: Features) -> None:
        if self.to_crs is not None and features.crs is None:
            raise ValueError("to_crs= needs a CRS to start from; pass crs=, or use set_crs")
        if self.to_crs is not None and not self.is_rfc7946:
            from rasterpoly.export.to_crs import reprojected

            features = reprojected(features, self.to_crs, self.threads)
        module, _, function = self.format.writer.partition(".")
        writer = getattr(import_module(f"rasterpoly.export.{module}"), function)
        if self.path == STANDARD_OUTPUT:
            writer(features, None, self)
        else:
            with staged(self.target, self.overwrite) as temporary:
                writer(features, temporary, self)
