"""From a sprite to outlines."""

from typing import Unpack

from geopandas import GeoDataFrame

from rasterpoly.adapters.rasters.sources import RasterSource
from rasterpoly.core.signatures import public
from rasterpoly.textures.cutter import Cutter, OutlineOptions
from rasterpoly.textures.texture import read_texture


@public(Cutter)
def outline(image: RasterSource, **options: Unpack[OutlineOptions]) -> GeoDataFrame:
    """Outline an image's solid pixels: one valid Polygon per part, largest first, with its holes.

    Parameters
    ----------
    image
        A path, a Pillow image, a rasterio dataset or an array. A 2-D array is taken as the alpha.
    threshold
        A pixel is solid where its alpha, from 0 to 255, is above this.
    background, tolerance
        For an image with no transparency: the colour that is flooded in from the border, and how
        far each channel may differ from it.
    solid
        Fill what transparency cannot reach from the border.
    min_area
        Leave out parts with fewer pixels.
    grid
        The (width, height) of a sprite sheet's frames. Each is outlined on its own, in its own
        coordinates, and numbered by rows in a `frame` column.
    simplify, min_turn
        The furthest that the outline may move, in pixels, and the least turn that keeps a vertex,
        in degrees; as in `vectorize`.
    max_vertices
        Fit the closest outline with at most this many vertices to each part, its holes included.
        The fit starts from the exact outline, unless `simplify` is above 1 or `min_turn` is set.
    enclose
        Never cut off any of a solid pixel.
    origin, scale
        Where (0, 0) is; y runs up unless it is "top-left". `scale` is world units per pixel.
    threads
        One per core by default. The result does not depend on it.

    Examples
    --------
    >>> import numpy as np
    >>> outline(np.ones((2, 4), bool), origin="center").to_wkt()
       pixels                                  geometry
    0       8  POLYGON ((-2 1, -2 -1, 2 -1, 2 1, -2 1))
    """
    cutter = Cutter(**options)
    texture = read_texture(image, cutter.background is not None)
    return cutter.to_world(cutter.cut(texture), texture).to_frame()
