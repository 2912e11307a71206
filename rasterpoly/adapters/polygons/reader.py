"""The one reader of polygons, for every argument that takes them.

GeoPandas is imported only for a frame, since point queries and raster masks do without it.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, cast

import numpy as np
import shapely

from rasterpoly.adapters.polygons.areas import require_polygons
from rasterpoly.adapters.rasters.sources import is_a, open_bands
from rasterpoly.adapters.rasters.sources.tile_paths import is_surely_raster, tiles_in
from rasterpoly.adapters.tables.columns import exact_column
from rasterpoly.core.checks import refuse_layer
from rasterpoly.core.flat import COLLECTION, POLYGON
from rasterpoly.core.geometries import Geometries, as_geometries
from rasterpoly.core.jit import Array
from rasterpoly.core.names import free_name
from rasterpoly.core.options import PathLike
from rasterpoly.geodesy.crs import checked_crs, crs_of

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pyproj import CRS


class HasGeoInterface(Protocol):
    @property
    def __geo_interface__(self) -> Mapping[str, Any]: ...


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


GeoJson: TypeAlias = Mapping[str, Any] | HasGeoInterface
PolygonSource: TypeAlias = "Geometries | GeoJson | Sequence[GeoJson] | ArrowStream | PathLike"


def read_polygons(
    source: PolygonSource, layer: str | None = None, option: str | None = "layer"
) -> "GeoDataFrame":
    """A row for each, with its columns and its CRS. `option` is what names the layer."""
    from geopandas import GeoDataFrame

    if _is_table(source):
        from rasterpoly.adapters.tables.reader import open_table

        frame = open_table(source, layer, option).to_frame()
    elif isinstance(source, GeoDataFrame) and source.active_geometry_name is not None:
        frame = source
    elif _has_geojson(source):
        frame = _from_geojson(source)
    else:
        geometries = _shapely_array(source).ravel()
        index = source.index if is_a(source, "pandas", "Series") else None  # type: ignore[union-attr]
        frame = GeoDataFrame(geometry=geometries, index=index, crs=crs_of(source))
    if not _is_table(source):
        refuse_layer(layer, option, f"a {type(source).__name__}")
    _require_areas(as_geometries(frame))
    return frame


def read_geometries(source: PolygonSource) -> "tuple[Array, CRS | None]":
    """Only the geometries and their CRS. Shapely's come in the shape that they were given."""
    if isinstance(source, shapely.Geometry):
        return as_geometries(source), None
    if _is_table(source) or _has_geojson(source):
        source = read_polygons(source, option=None)
    geometries = _shapely_array(source)
    _require_areas(geometries.ravel())
    return geometries, crs_of(source)


def holds_polygons(source: Any) -> bool:
    """Whether an argument that takes polygons or a raster was given polygons."""
    if isinstance(source, str | os.PathLike):
        return _is_polygon_file(os.fspath(source))
    if _is_table(source) or is_a(source, "pandas", "Series") or is_a(source, "pandas", "DataFrame"):
        return True
    if hasattr(type(source), "to_crs"):  # such as a frame of dask-geopandas
        return True
    first = _first_of(source)
    is_empty = first is None and source is not None
    return is_empty or isinstance(first, shapely.Geometry) or _is_geojson(first)


def _require_areas(geometries: Array) -> None:
    """A collection passes, since `make_valid` makes one of a polygon with a spike."""
    kinds = shapely.get_type_id(geometries)
    require_polygons(geometries, np.where(kinds == COLLECTION, POLYGON, kinds))


def _is_polygon_file(path: str) -> bool:
    if is_surely_raster(path) or tiles_in(path):
        return False
    from rasterpoly.adapters.tables.reader import is_table_file

    if is_table_file(path):
        return True
    try:
        with suppress(ValueError):  # it is a raster, though one that needs options
            open_bands(path)
    except OSError as error:
        cause = error.__cause__ or error
        raise type(error)(f"cannot open {path} as polygons or as a raster: {cause}") from error
    return False


def _is_table(source: object) -> bool:
    """pandas and xarray have Arrow's interface too, for frames of Shapely's objects and rasters."""
    is_arrow = hasattr(type(source), "__arrow_c_stream__") and not hasattr(type(source), "loc")
    return is_arrow or isinstance(source, str | os.PathLike)


def _first_of(source: Any) -> Any:
    """The first entry of a list or an array that is not missing. Anything else is its own."""
    is_array = (
        hasattr(source, "__len__") and getattr(getattr(source, "dtype", 0), "kind", "") == "O"
    )
    if not is_array and not isinstance(source, list | tuple):
        return source
    entries = source.flat if isinstance(source, np.ndarray) else source
    return next((each for each in entries if each is not None), None)


def _has_geojson(source: Any) -> bool:
    """A list may mix mappings with Shapely's geometries, so one of each type is looked at."""
    if not isinstance(source, list | tuple):
        return _is_geojson(_first_of(source))
    return any(map(_is_geojson, dict(zip(map(type, source), source, strict=True)).values()))


def _is_geojson(given: object) -> bool:
    is_native = isinstance(given, shapely.Geometry) or hasattr(type(given), "to_crs")
    is_mapping = isinstance(given, Mapping) and isinstance(given.get("type"), str)  # so no Dataset
    return not is_native and (is_mapping or hasattr(given, "__geo_interface__"))


def _shapely_array(source: Any) -> Array:
    is_plain_table = is_a(source, "pandas", "DataFrame") and not hasattr(source, "geometry")
    first = source if is_plain_table else _first_of(geometries := as_geometries(source))
    if first is not None and not isinstance(first, shapely.Geometry):
        raise TypeError(
            "polygons must be Shapely geometries, GeoJSON mappings, a GeoDataFrame or GeoSeries, "
            f"an Arrow table or a vector file; got {type(first).__name__}"
        )
    return geometries


def _from_geojson(source: Any) -> "GeoDataFrame":
    """As in `rasterio.mask`, they have no CRS, unless a `crs` member names one."""
    from geopandas import GeoDataFrame

    features, crs = [], None
    try:
        for each in [source] if _is_geojson(source) else source:
            mapping = getattr(each, "__geo_interface__", each) or {"geometry": None}
            crs = _named_crs(mapping["crs"]) if mapping.get("crs") else crs
            features += mapping.get("features", [mapping])
        shapes = [each.get("geometry", each) for each in features]
        geometries = [shapely.geometry.shape(each) if each else None for each in shapes]
    except (AttributeError, LookupError, TypeError, shapely.errors.ShapelyError) as error:
        raise ValueError(f"the polygons are not GeoJSON geometries or features: {error}") from error
    ids = [{"id": each["id"]} if "id" in each else {} for each in features]
    properties = [
        own | (each.get("properties") or {}) for own, each in zip(ids, features, strict=True)
    ]
    columns = {
        name: exact_column([each.get(name) for each in properties])
        for name in dict.fromkeys(name for each in properties for name in each)
    }
    name = free_name("geometry", columns)
    return GeoDataFrame(columns | {name: geometries}, geometry=name, crs=crs)


def _named_crs(member: Any) -> "CRS":
    """GeoJSON of 2008 gives a name or an EPSG code among the member's properties."""
    if isinstance(member, Mapping):
        member = member["properties"].get("name") or member["properties"]["code"]
    return cast("CRS", checked_crs(member))
