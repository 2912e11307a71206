"""FlatGeobuf and Shapefile, as one Arrow stream into GDAL."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyogrio
import pyproj
from pyogrio.errors import DataLayerError, DataSourceError

from rasterpoly.adapters.tables.shapefiles import short_part
from rasterpoly.export.batches import Features
from rasterpoly.export.layers import ELSEWHERE, SHAPEFILE, Layer, default_name, layer_of
from rasterpoly.export.output import Output
from rasterpoly.export.staging import check_room
from rasterpoly.export.tables import converted
from rasterpoly.geodesy.crs import same_crs

_SHAPEFILE_BYTES = 2**31 - 1
_ROWS_TO_GDAL = 1024
_WKB_FIELD = {"ARROW:extension:name": "ogc.wkb"}


def write_flatgeobuf(features: Features, temporary: Path, output: Output) -> None:
    _write(features, temporary, output, "FlatGeobuf")


def write_shapefile(features: Features, temporary: Path, output: Output) -> None:
    _write(features, temporary, output, SHAPEFILE)


def _write(features: Features, temporary: Path, output: Output, driver: str) -> None:
    """The file is checked afterwards, since GDAL keeps quiet about errors on closing."""
    target = output.target
    layer = layer_of(features, output.layer or default_name(target), driver)
    with _plainly_named(temporary) as path:
        try:
            _write_layer(features, path, layer, output)
        except _GdalError as error:
            check_room(temporary.parent)  # the system's reason is the better one, if it has one
            cause = str(error).replace(str(path.with_suffix("")), target.stem)
            raise OSError(f"cannot write {target}: {cause}") from error


class _GdalError(Exception):
    """The file could not be written, through no fault in the features."""


@contextmanager
def _in_gdal() -> Iterator[None]:
    try:
        yield
    except (DataSourceError, DataLayerError, RuntimeError) as error:
        raise _GdalError(error) from error


def _write_layer(features: Features, path: Path, layer: Layer, output: Output) -> None:
    driver, crs = layer.driver, features.crs
    geometry = pa.field(layer.geometry_name, pa.binary(), metadata=_WKB_FIELD)
    schema = pa.schema([*layer.fields, geometry])
    failures: list[BaseException] = []
    rows = 0

    def batches() -> Generator[pa.RecordBatch]:
        nonlocal rows
        try:
            for columns in converted(features, layer.stored, output):
                rows += len(columns[-1])
                # GDAL holds the interpreter lock through a batch; short ones let other threads on.
                yield from pa.Table.from_arrays(columns, schema=schema).to_batches(_ROWS_TO_GDAL)
                _check_size(path)
        except GeneratorExit:
            raise
        except BaseException as error:  # GDAL would turn it into a message, even Ctrl-C
            failures.append(error)
            raise

    prj = _prj_text(crs, path) if driver == SHAPEFILE and crs else None

    def to_gdal(source: pa.RecordBatchReader | pa.Table, options: dict[str, str] | None) -> None:
        # The field's metadata marks the geometry. Were it named here as well, pyogrio would warn
        # of a frame with no CRS.
        with _in_gdal():
            pyogrio.write_arrow(
                source,
                path,
                layer=None if driver == SHAPEFILE else layer.name,
                driver=driver,
                geometry_type=layer.kind,
                crs=crs.to_wkt() if crs and not prj else None,
                layer_options=options,
            )

    # FlatGeobuf's index would reorder the rows, and refuse missing geometries.
    options = None if driver == SHAPEFILE else {"SPATIAL_INDEX": "NO"}
    with closing(batches()) as stream:
        try:
            to_gdal(pa.RecordBatchReader.from_batches(schema, stream), options)
        except _GdalError:
            if failures:
                raise failures[0] from None
            raise
    if driver == "FlatGeobuf" and rows == 0:  # with no index, GDAL 3.9 writes not even a header
        to_gdal(schema.empty_table(), None)
    _check_size(path)
    _check_written(path, rows)
    if prj:
        path.with_suffix(".prj").write_text(prj, "utf-8")


def _check_size(path: Path) -> None:
    """GDAL goes on writing a Shapefile beyond the size that other programs can read."""
    for part in (path, path.with_suffix(".dbf")) if path.suffix == ".shp" else ():
        if part.exists() and part.stat().st_size > _SHAPEFILE_BYTES:
            raise ValueError(f"a Shapefile's {part.suffix} holds at most 2 GB; {ELSEWHERE}")


def _check_written(path: Path, rows: int) -> None:
    with _in_gdal():
        found = pyogrio.read_info(path, layer=0, force_feature_count=True)
    if found["features"] != rows:
        raise _GdalError(f"only {found['features']:,} of {rows:,} rows reached the file")
    if path.suffix == ".shp" and (part := short_part(path)):
        raise _GdalError(f"there was no room for the end of {part}")


@contextmanager
def _plainly_named(temporary: Path) -> Iterator[Path]:
    """Another way to the file, if pyogrio would take its path for an address, as with a "!"."""
    if pyogrio.util.vsi_path(str(temporary)) == str(temporary):
        yield temporary
        return
    with TemporaryDirectory() as folder:
        link = Path(folder, "link")
        link.symlink_to(temporary.parent, target_is_directory=True)
        yield link / temporary.name


def _prj_text(crs: pyproj.CRS, path: Path) -> str:
    """The CRS in a form that GDAL reads back unchanged, as tried on an empty Shapefile."""
    nothing = pa.schema([pa.field("geom", pa.binary(), metadata=_WKB_FIELD)]).empty_table()
    with TemporaryDirectory(dir=path.parent) as folder, _in_gdal():
        trial = Path(folder, path.name)
        pyogrio.write_arrow(nothing, trial, geometry_type="Point")
        for dialect in ("WKT1_ESRI", "WKT1_GDAL"):  # the usual one has no datum shifts
            with suppress(pyproj.exceptions.CRSError, pyogrio.errors.CRSError):
                text = crs.to_wkt(dialect)
                trial.with_suffix(".prj").write_text(text, "utf-8")
                found = pyogrio.read_info(trial)["crs"]
                if same_crs(crs, found):
                    return str(text)
    raise ValueError(
        f"a Shapefile cannot hold the CRS {crs.name!r} exactly; reproject, or {ELSEWHERE}"
    )
