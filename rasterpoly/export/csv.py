"""CSV in UTF-8, with the geometry as WKT."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from rasterpoly.adapters.tables.arrow_columns import plain_values, to_arrow
from rasterpoly.adapters.tables.columns import exact_wkt
from rasterpoly.export.batches import Batch, Features
from rasterpoly.export.output import Output
from rasterpoly.export.tables import converted
from rasterpoly.export.wkb import to_shapely

# What a spreadsheet would run. Signed numbers and telephone numbers are not among them.
_FORMULA = r"^\s*(?:[=@]|[+-].*[A-Za-z].*[(|!])"


def write_csv(features: Features, path: Path, output: Output) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    untouched = set(features.verbatim or ())

    def convert(batch: Batch) -> pa.Table:
        names, columns = [], []
        for name, given in batch.columns.items():
            column = plain_values(to_arrow(name, given))
            if pa.types.is_nested(column.type):
                raise TypeError(f"CSV cannot hold column {name!r}, of type {column.type}")
            is_text = column.type in (pa.string(), pa.large_string())
            names.append(name if name in untouched else _defused(name).as_py())
            columns.append(_defused(column) if is_text and name not in untouched else column)
        if features.verbatim is None:
            names.append(_defused(features.geometry_name).as_py())
            columns.append(_as_wkt(batch))
        return pa.Table.from_arrays(columns, names)

    with path.open("wb") as file:
        for number, table in enumerate(converted(features, convert, output)):
            csv.write_csv(table, file, csv.WriteOptions(include_header=number == 0))


def _defused(texts: str | pa.Array) -> pa.Scalar | pa.Array:
    return pc.replace_substring_regex(texts, f"(?s)({_FORMULA})", r"'\1")


def _as_wkt(batch: Batch) -> pa.Array:
    return pa.array(exact_wkt(to_shapely(batch.geometry)), pa.large_string())
