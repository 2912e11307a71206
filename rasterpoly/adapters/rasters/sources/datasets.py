"""Files and open datasets, as rasterio describes them."""

import os
import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from rasterpoly.adapters.rasters.legends import Legend
from rasterpoly.adapters.rasters.sources.bands import (
    Bands,
    Packing,
    clear_entries,
    parse_colour_key,
)
from rasterpoly.adapters.rasters.sources.crs import (
    WGS84,
    could_be_degrees,
    tags_say_degrees,
    tags_say_kilometres,
)
from rasterpoly.adapters.rasters.sources.gdal import callers_settings, open_dataset, using_gdal
from rasterpoly.adapters.rasters.sources.mosaics import combined
from rasterpoly.adapters.rasters.sources.stacks import axes_in_tags
from rasterpoly.adapters.rasters.sources.strips import in_fixed_strips
from rasterpoly.adapters.rasters.sources.truncation import check_dataset_is_whole
from rasterpoly.adapters.rasters.sources.windows import (
    PagesReader,
    WindowReader,
    description_of,
    has_mask_band,
    lock_of,
)
from rasterpoly.core.jit import Array
from rasterpoly.geodesy.crs import parse_crs

_PICTURE_DRIVERS = {"PNG", "GIF", "BMP"}
# These go straight to any window. Others may decode from the top each time they are opened.
_SEEKING_DRIVERS = {"GTiff", "VRT", "GTI", "HFA", "ENVI", "EHdr", "GPKG", "JP2OpenJPEG", "Zarr"}


def from_path(path: str | os.PathLike[str], variable: str | None = None) -> Bands:
    settings = callers_settings()
    with using_gdal(settings):
        bands, pages = _describe_file(os.fspath(path), settings, variable)
        return _with_pages(bands, pages, settings)


def from_tiles(tiles: list[Any], name: str | None, variable: str | None) -> Bands:
    """The tiles are paths or open datasets."""
    # GDAL would list the whole folder for each tile, to find the files that go with it.
    settings = {"GDAL_DISABLE_READDIR_ON_OPEN": "TRUE"} | callers_settings()

    def describe(tile: Any) -> Bands:
        if not isinstance(tile, str | os.PathLike):
            return from_dataset(tile)
        bands, pages = _describe_file(os.fspath(tile), settings, variable, may_stay_open=False)
        return _with_pages(bands, pages, settings)

    with using_gdal(settings):
        return combined(list(map(describe, tiles)), name)


def from_dataset(dataset: DatasetReader, indexes: Any = None) -> Bands:
    """`indexes` are those of a `rasterio.band`."""
    if dataset.closed:
        raise ValueError(f"{dataset.name} is closed; pass its path, or keep it open")
    settings = callers_settings()
    with using_gdal(settings), lock_of(dataset):
        bands = _describe(dataset, WindowReader(dataset.name, dataset, settings, shared=True))
        if indexes is None:
            return _with_pages(bands, _pages(dataset), settings)
    chosen = np.ravel(indexes)
    if not np.isin(chosen, dataset.indexes).all():
        raise ValueError(f"{bands.name} has {dataset.count} band(s), from 1; got band {indexes}")
    return replace(bands, chosen=int(chosen[0]) - 1 if len(chosen) == 1 else None)


def _describe_file(
    path: str, settings: dict[str, Any], variable: str | None = None, may_stay_open: bool = True
) -> tuple[Bands, list[str]]:
    if variable is not None:
        path = _path_of_variable(path, variable)
    dataset = open_dataset(path)
    stays_open = may_stay_open and not _can_seek(dataset)
    try:
        is_stack = stays_open and dataset.count > 4  # so no picture, whose bands are read by turns
        reader = WindowReader(path, dataset, settings, stays_open, is_stack)
        return _describe(dataset, reader), _pages(dataset)
    finally:
        if not stays_open:
            dataset.close()


def _path_of_variable(path: str, variable: str) -> str:
    with open_dataset(path, pixels_only=True) as dataset:
        paths = _variables(dataset)
        if not paths and dataset.count and (only := dataset.tags(1).get("NETCDF_VARNAME")):
            paths = {only: path}
    if variable not in paths:
        known = f"it has {', '.join(paths)}" if paths else "it has only bands"
        raise ValueError(f"{path} has no variable {variable!r}; {known}")
    return paths[variable]


def _variables(dataset: DatasetReader) -> dict[str, str]:
    """GDAL's name for each, as in NETCDF:"a.nc":rain."""
    return {name.rpartition(":")[2].lstrip("/"): name for name in _subdatasets(dataset)}


def _can_seek(dataset: DatasetReader) -> bool:
    if dataset.driver == "GTiff" and dataset.compression and dataset.block_shapes[0][0] == 1:
        # GDAL shows one vast compressed strip as rows, of which only the first has an offset.
        return dataset.get_tag_item("BLOCK_OFFSET_0_1", "TIFF", bidx=1) is not None
    return dataset.driver in _SEEKING_DRIVERS


def _pages(dataset: DatasetReader) -> list[str]:
    """GDAL's names for the pages of a TIFF that has several."""
    if dataset.driver != "GTiff" or dataset.mode != "r" or dataset.name.startswith("GTIFF_DIR:"):
        return []
    return _subdatasets(dataset)


def _subdatasets(dataset: DatasetReader) -> list[str]:
    return [name for key, name in dataset.tags(ns="SUBDATASETS").items() if key.endswith("_NAME")]


def _with_pages(first: Bands, names: list[str], settings: dict[str, Any]) -> Bands:
    if len(names) < 2:
        return first
    pages = [_describe_file(name, settings)[0] for name in names]
    if any((len(page.dtypes), page.shape) != (1, first.shape) for page in pages):
        raise ValueError(
            f"{first.name} has {len(pages)} pages, which are not single bands of one size; "
            f"choose a page by its name, from {names[0]} to {names[-1]}"
        )
    return replace(
        first,
        reader=PagesReader(tuple(page.reader for page in pages)),
        dtypes=tuple(page.dtypes[0] for page in pages),
        nodata=tuple(page.nodata[0] for page in pages),
        packing=tuple(page.packing_of(0) for page in pages),
        colour_key=None,
        palette=None,
        legend_of=partial(_legend_of_page, pages),
        are_pages=True,
    )


def _legend_of_page(pages: list[Bands], page: int) -> Legend | None:
    return pages[page].legend_of(0)


def _describe(dataset: DatasetReader, reader: WindowReader) -> Bands:
    if dataset.count == 0:
        variables = _variables(dataset)
        example = next(iter(variables.values()), "")
        raise ValueError(
            f"{reader.name} has no bands, but the variables {', '.join(variables)}; choose one "
            f"with variable=, or by a name such as {example}"
        )
    if reader.file is not None and dataset.mode == "r":
        check_dataset_is_whole(dataset, reader.file)
    roles, flags = dataset.colorinterp, dataset.mask_flag_enums
    placed = not dataset.transform.is_identity
    unplaced = None
    if not placed and (dataset.gcps[0] or dataset.rpcs or dataset.tags(ns="GEOLOCATION")):
        unplaced = "is located only by ground control points, RPCs or geolocation arrays"
    has_key = {MaskFlags.per_dataset, MaskFlags.nodata} <= set(flags[0])
    palette = _palette(dataset) if roles[0] == ColorInterp.palette else None
    clear = clear_entries(palette) if dataset.driver in _PICTURE_DRIVERS else ()
    bands = Bands(
        name=reader.name,
        reader=reader,
        height=dataset.height,
        width=dataset.width,
        dtypes=tuple(
            np.dtype("complex64" if "complex" in name else name) for name in dataset.dtypes
        ),
        nodata=tuple(
            _nodata(dataset, band) if list(kinds) == [MaskFlags.nodata] else None
            for band, kinds in enumerate(flags)
        ),
        more_nodata=clear if len(clear) > 1 else (),  # GDAL's nodata is a lone one
        colour_key=parse_colour_key(dataset.tags(), dataset.count) if has_key else None,
        has_mask_band=has_mask_band(flags[0]),
        has_band_masks=any(not kinds for kinds in flags),  # GDAL's flags for a band's own mask
        packing=tuple(map(Packing, dataset.scales, dataset.offsets)),
        alpha=roles.index(ColorInterp.alpha) if ColorInterp.alpha in roles else None,
        is_picture=roles[:3] == (ColorInterp.red, ColorInterp.green, ColorInterp.blue),
        transform=dataset.transform if placed else None,
        unplaced=unplaced,
        crs=_crs(dataset, placed),
        in_kilometres=dataset.driver == "netCDF" and tags_say_kilometres(dataset.tags()),
        palette=palette,
        palette_is_paint=dataset.driver in _PICTURE_DRIVERS,
        bits=int(dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 0)) or None,
        block_rows=_block_rows(dataset),
        block_columns=dataset.block_shapes[0][1] if _can_seek(dataset) else None,
        names=dataset.descriptions,
        axes=axes_in_tags(dataset.tags, dataset.count),
        legend_of=reader.legend_of,
        driver=dataset.driver,
    )
    return in_fixed_strips(bands) if _may_resample(dataset) else bands


def _crs(dataset: DatasetReader, placed: bool) -> Any:
    if dataset.crs:
        return parse_crs(dataset.crs.to_wkt(version="WKT2_2019"))
    if placed and tags_say_degrees(dataset.tags()):
        return parse_crs(WGS84) if could_be_degrees(dataset.transform, *dataset.shape) else None
    return None


def _nodata(dataset: DatasetReader, band: int) -> Any:
    nodata, dtype = dataset.nodatavals[band], dataset.dtypes[band]
    if dtype not in ("int64", "uint64"):
        # GDAL's mask drops the fraction where the pixels are integers.
        return int(nodata) if nodata is not None and dtype.startswith(("int", "uint")) else nodata
    # rasterio rounds a 64-bit nodata to a float; GDAL's own description has every digit.
    return int(description_of(dataset, band).findtext("NoDataValue", ""))


def _may_resample(dataset: DatasetReader) -> bool:
    """Files never do, and nor do mosaics that only copy their files' pixels."""
    if dataset.driver != "VRT":
        return dataset.driver == "GTI"
    text = dataset.tags(ns="xml:VRT").get("xml:VRT", "")
    taken, placed = (
        re.findall(rf'<{rectangle} [^>]*(xSize="[^"]*" ySize="[^"]*")', text)
        for rectangle in ("SrcRect", "DstRect")
    )
    return taken != placed or re.search(r"subClass=|\.vrt<|vrt://", text) is not None


def _block_rows(dataset: DatasetReader) -> int:
    """A mosaic's own blocks are nominal; its first file's are the ones that get decoded."""
    if (
        dataset.driver == "VRT"
        and len(dataset.files) > 1
        and dataset.files[1].endswith((".tif", ".tiff"))
    ):
        with open_dataset(dataset.files[1], pixels_only=True) as tile:
            return int(tile.block_shapes[0][0])
    return int(dataset.block_shapes[0][0])


def _palette(dataset: DatasetReader) -> Array | None:
    try:
        table = dataset.colormap(1)
    except ValueError:  # the band is marked as a palette, but has no table
        return None
    return np.array([table[value] for value in range(len(table))], np.uint8) if table else None
