"""The other ways from an array to a GeoDataFrame. Each is handed its mask ready-made."""

import contourrs
import geopandas
import numpy as np
import xarray
import xrspatial
from rasterio import features
from shapely.geometry import shape


def with_rasterio(sample, mask, connectivity=4):
    pairs = list(features.shapes(sample.pixels, mask, connectivity, sample.transform))
    geometries = [shape(geometry) for geometry, _ in pairs]
    return geopandas.GeoDataFrame(
        {"value": [value for _, value in pairs]}, geometry=geometries, crs=sample.crs
    )


def with_contourrs(sample, mask, connectivity=4):
    table = contourrs.shapes_arrow(sample.pixels, mask, connectivity, sample.transform[:6])
    return geopandas.GeoDataFrame.from_arrow(table)


def with_xrspatial(sample, mask, connectivity=4):
    return xrspatial.polygonize(
        xarray.DataArray(sample.pixels),
        None if mask is None else xarray.DataArray(mask),
        connectivity,
        np.array(sample.transform[:6], float),
        return_type="geopandas",
    )


PEERS = {"rasterio": with_rasterio, "contourrs": with_contourrs, "xarray-spatial": with_xrspatial}
