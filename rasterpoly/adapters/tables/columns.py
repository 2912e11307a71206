"""A column, from NumPy, pandas or Arrow. Nothing here imports the last two until it must."""

from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import shapely

from rasterpoly.core.jit import Array
from rasterpoly.core.names import refuse_repeats

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Column: TypeAlias = "Array | pd.Series | pa.Array | pa.ChunkedArray"
# GEOS writes the shortest digits that read back, but cuts them at this many decimals. Down to
# 0.0001, where it turns to exponents, 17 digits need 20; its own "full precision" is 16.
_WKT_DECIMALS = 20


def exact_wkt(geometries: Any) -> Any:
    """WKT that reads back as the same coordinates, for one geometry or an array."""
    return shapely.to_wkt(geometries, rounding_precision=_WKT_DECIMALS)


def is_series(column: Column) -> "TypeGuard[pd.Series]":
    return hasattr(column, "iloc")


def holds_geometries(column: Column) -> "TypeGuard[pd.Series]":
    return is_series(column) and column.dtype.name == "geometry"


def named_columns(frame: "pd.DataFrame") -> "dict[str, pd.Series]":
    """As in GeoPandas, an index that means something becomes columns."""
    import pandas as pd

    table, index = frame, frame.index
    if any(index.names) or (len(index) and index.dtype.kind not in "iu"):
        table = pd.DataFrame(frame, copy=False).reset_index(allow_duplicates=True)
    return by_text_names(table)


def by_text_names(table: "pd.DataFrame") -> "dict[str, pd.Series]":
    import pandas as pd

    names = [str(name) for name in table.columns.tolist()]
    refuse_repeats("the frame", names)
    columns = (column for _, column in pd.DataFrame(table, copy=False).items())
    return dict(zip(names, columns, strict=True))


def exact_column(values: list[Any]) -> Any:
    """Whole numbers stay whole where some are missing, and mixed values stay as they are."""
    import pandas as pd

    kinds = set(map(type, values))
    if kinds == {int, type(None)} and all(abs(value or 0) < 2**63 for value in values):
        return pd.array(values, "Int64")
    is_plain = kinds - {type(None)} in ({str}, {float}, {float, int}) or kinds in ({int}, {bool})
    return values if is_plain else pd.Series(values, dtype=object)
