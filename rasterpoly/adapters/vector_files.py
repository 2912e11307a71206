"""Reading vector files, and telling them from rasters."""

from pathlib import Path

import geopandas
import pandas as pd
import pyarrow as pa
import pyogrio
from geopandas import GeoDataFrame
from pyogrio.errors import DataLayerError, DataSourceError

# Integers and booleans stay so where some are missing, and so long ids keep every digit.
_NULLABLE = {
    pa.from_numpy_dtype(kind.numpy_dtype): kind
    for kind in map(pd.api.types.pandas_dtype, ["Int16", "Int32", "Int64", "boolean"])
}


def read_vector(path: str, layer: str | None = None) -> GeoDataFrame | None:
    """The file's features, or None if it is no vector file."""
    arrow_options = {"types_mapper": _NULLABLE.get}
    if Path(path).suffix.lower() in (".parquet", ".geoparquet"):
        try:
            return geopandas.read_parquet(path, to_pandas_kwargs=arrow_options)
        except ValueError as error:
            raise ValueError(f"cannot read {path} as GeoParquet: {error}") from error
    try:
        layers = [name for name, kind in pyogrio.list_layers(path) if kind]
    except DataSourceError:
        return None
    if not layers:
        return None
    if layer not in layers and (layer is not None or len(layers) > 1):
        raise ValueError(
            f"{path} has the layers {', '.join(layers)}; choose one with the layer option"
        )
    try:
        return pyogrio.read_dataframe(
            path, layer=layer or layers[0], use_arrow=True, arrow_to_pandas_kwargs=arrow_options
        )
    except (DataSourceError, DataLayerError) as error:
        raise OSError(f"cannot read {path}: {error}") from error
