"""xarray DataArrays, and Datasets that hold one."""

import os
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from xarray import DataArray, Dataset, Variable

from rasterpoly.adapters.rasters.legends import Legend, flag_legend
from rasterpoly.adapters.rasters.sources.arrays import from_layers
from rasterpoly.adapters.rasters.sources.bands import Bands, Packing, parse_colour_key
from rasterpoly.adapters.rasters.sources.georeference import (
    CRS_ATTRIBUTES,
    TRANSFORM_ATTRIBUTES,
    georeference,
    mapping_name,
    spatial_dims,
)
from rasterpoly.adapters.rasters.sources.stacks import BandAxis
from rasterpoly.adapters.rasters.sources.strips import in_fixed_strips
from rasterpoly.adapters.rasters.sources.truncation import check_netcdf_is_whole


def from_xarray(array: DataArray, assumed_crs: Any) -> Bands:
    name = "the DataArray" if array.name is None else f"the DataArray {array.name!r}"
    if array.ndim < 2:
        raise ValueError(f"{name} has dims {array.dims}; a raster has at least two")
    y_dim, x_dim = spatial_dims(array)
    others = [dim for dim in array.dims if dim not in (y_dim, x_dim)]
    stacked = [dim for dim in others if array.sizes[dim] != 1]
    if len(stacked) > 1:
        raise ValueError(f"{name} has dims {array.dims}; select along all but one of {stacked}")
    variable = array.variable.isel({dim: 0 for dim in others if dim not in stacked})
    variable = variable.transpose(*stacked, y_dim, x_dim)

    origin = str(array.encoding.get("source", ""))
    if origin.endswith(".nc") and "://" not in origin and Path(origin).is_file():
        check_netcdf_is_whole(Path(origin))
    bands = from_layers(
        _Layers(variable),
        name,
        is_picture=False,
        names=_band_names(array, (stacked or others)[0]) if others else (),
        axes=_axes(array, stacked or others),
        legend_of=partial(_flag_legend, array.attrs, _unsigned_bits(array)),
        transposed=array.dims.index(x_dim) < array.dims.index(y_dim),
        **georeference(array, name, assumed_crs)._asdict(),
    )
    if array.dtype != bool:  # a comparison keeps the attributes of what was compared
        bands = _with_meanings(bands, array)
    is_unmasked = "rasterio_dtype" in array.encoding and "dtype" not in array.encoding
    if is_unmasked and not origin.endswith(".nc") and os.path.isfile(origin):  # noqa: PTH113
        bands = _with_mask_of_file(bands, array, origin)
    may_resample = origin.endswith(".vrt") or origin.startswith("WarpedVRT(")
    return in_fixed_strips(bands) if may_resample and not array.chunks else bands


def _band_names(array: DataArray, dim: Hashable) -> tuple[str, ...]:
    """Its coordinates along a dim; but rioxarray numbers bands, and keeps descriptions apart."""
    if dim not in array.indexes:
        return tuple(f"band{number + 1}" for number in range(array.sizes[dim]))
    index, described = array.indexes[dim], array.attrs.get("long_name")
    if dim == "band" and index.dtype.kind in "iu":
        if isinstance(described, tuple | list) and list(index - 1) == list(range(len(described))):
            return tuple(described)
        return tuple(f"band{number}" for number in index)
    if index.nlevels > 1 or " since " in str(array[dim].attrs.get("units")):
        return ()  # its axis names them
    return tuple(index.astype(str))


def _axes(array: DataArray, dims: list[Hashable]) -> tuple[BandAxis, ...]:
    """A dim with no coordinates is numbered from 1, as `band` numbers it."""
    axes = []
    for dim in dims:
        coordinate = array[dim]
        values = coordinate.values if dim in array.coords else coordinate.values + 1
        units, calendar = coordinate.attrs.get("units", ""), coordinate.attrs.get("calendar")
        is_number = values.dtype.kind in "iuf"
        axes.append(
            BandAxis(str(dim), values, str(units) if is_number else "", calendar or "standard")
        )
    return tuple(axes)


def _flag_legend(attributes: dict[Any, Any], unsigned_bits: int | None, band: int) -> Legend:
    return flag_legend(attributes, unsigned_bits)


def _unsigned_bits(array: DataArray) -> int | None:
    """The size of the file's integers, if `_Unsigned` marks them, before decoding or after."""
    if (array.encoding | array.attrs).get("_Unsigned") != "true":
        return None
    return 8 * int(np.dtype(array.encoding.get("dtype", array.dtype)).itemsize)


def _with_mask_of_file(bands: Bands, array: DataArray, path: str) -> Bands:
    """Unless it is told to mask, rioxarray drops a file's mask band and the role of its alpha."""
    from rasterio.enums import MaskFlags

    from rasterpoly.adapters.rasters.sources.gdal import callers_settings, open_dataset, using_gdal
    from rasterpoly.adapters.rasters.sources.windows import has_mask_band

    with using_gdal(callers_settings()), open_dataset(path, pixels_only=True) as dataset:
        flags, alpha = dataset.mask_flag_enums[0], dataset.count  # GDAL heeds only a last alpha
    numbers = np.ravel(array.coords.get("band", [])).tolist()
    if MaskFlags.alpha in flags and alpha in numbers:
        return bands if len(numbers) == 1 else replace(bands, alpha=numbers.index(alpha))
    is_lost = MaskFlags.alpha in flags or has_mask_band(flags)
    return replace(bands, lost_mask=path) if is_lost else bands


def raster_in(dataset: Dataset, variable: str | None) -> DataArray:
    bounds = {each.attrs.get("bounds") for each in dataset.coords.values()}
    names = [name for name, each in dataset.items() if each.ndim >= 2 and name not in bounds]
    if variable not in names and (variable is not None or len(names) != 1):
        raise ValueError(
            f"the Dataset has {len(names)} variables with two or more dims, {names}; "
            "name one of them with variable=, or pass dataset[name]"
        )
    array = dataset[variable or names[0]]
    if (mapping := mapping_name(array)) in dataset.variables:
        array = array.assign_coords({mapping: ((), 0, dataset[mapping].attrs)})
    inherited = {*CRS_ATTRIBUTES, *TRANSFORM_ATTRIBUTES} & set(dataset.attrs) - set(array.attrs)
    return array.assign_attrs({key: dataset.attrs[key] for key in inherited})


def _with_meanings(bands: Bands, array: DataArray) -> Bands:
    """Nodata and packing. Decoding moves these out of the attributes, so they apply only once."""
    attributes, count = array.attrs, len(bands.dtypes)

    def per_band(one_key: str, many_key: str, default: Any) -> list[Any]:
        values = np.ravel(attributes.get(one_key, attributes.get(many_key, default))).tolist()
        if len(values) == count or len(set(values)) == 1:
            return values if len(values) == count else values[:1] * count
        if "band" not in array.coords:
            raise ValueError(
                f"{bands.name} has {count} band(s), but {many_key}={values}; "
                f"set its attribute {one_key!r} to the right one"
            )
        return [values[number - 1] for number in np.ravel(array["band"]).tolist()]

    missing = _listed(attributes, "_FillValue", "missing_value")
    missing = missing or _listed(attributes, "fill_value") or _listed(attributes, "nodata")
    if _is_unsigned(array):
        missing = [value % 256**array.dtype.itemsize for value in missing]
    # Arithmetic makes floats and drops the encoding, but keeps the attributes.
    is_doubtful = array.dtype.kind == "f" and not {"dtype", "rasterio_dtype"} & set(array.encoding)
    scales, offsets = per_band("scale_factor", "scales", 1), per_band("add_offset", "offsets", 0)
    return replace(
        bands,
        nodata=tuple(missing[:1] * count or per_band("nodatavals", "nodatavals", None)),
        more_nodata=tuple(value for value in missing[1:] if value != missing[0]),
        colour_key=parse_colour_key(attributes, count),
        unpacked_by=_applied_packing(array),
        packing=tuple(
            Packing(float(scale), float(offset), is_doubtful)
            for scale, offset in zip(scales, offsets, strict=True)
        ),
    )


def _applied_packing(array: DataArray) -> Packing | None:
    scale, offset = array.encoding.get("scale_factor", 1), array.encoding.get("add_offset", 0)
    packing = Packing(float(np.ravel(scale)[0]), float(np.ravel(offset)[0]))
    return None if packing.is_plain or array.dtype.kind != "f" else packing


def _listed(attributes: dict[Any, Any], *keys: str) -> list[Any]:
    """The numbers under these keys. Some files give them as text."""
    values = [value for key in keys for value in np.ravel(attributes.get(key, [])).tolist()]
    return [float(each) if isinstance(each, str) else each for each in values if each is not None]


def _is_unsigned(array: DataArray | Variable) -> bool:
    """Classic netCDF has only signed integers, and marks those that stand for unsigned ones."""
    return array.dtype.kind == "i" and array.attrs.get("_Unsigned") == "true"


class _Layers:
    """A (band, row, column) view that leaves a lazily opened file unread until it is sliced."""

    def __init__(self, variable: Variable) -> None:
        self.variable, self.dtype = variable, variable.dtype
        if _is_unsigned(variable):
            self.dtype = np.dtype(f"u{variable.dtype.itemsize}")
        self.shape = (1, *variable.shape)[-3:]
        self.chunks = variable.chunks and ((1,), *variable.chunks)[-3:]

    def __getitem__(self, window: tuple[slice, ...]) -> Any:
        variable = self.variable
        layers = variable[window].data if variable.ndim == 3 else variable[window[1:]].data[None]
        return layers.astype(self.dtype) if _is_unsigned(variable) else layers
