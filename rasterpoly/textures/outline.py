"""From a sprite to outlines."""

from typing import Any, Literal

from geopandas import GeoDataFrame

from rasterpoly.textures.cutter import Cutter
from rasterpoly.textures.texture import Colour, read_texture


def outline(
    image: Any,
    *,
    threshold: float = 127,
    background: Colour | None = None,
    tolerance: float = 16,
    solid: bool = False,
    min_area: float = 0,
    grid: tuple[int, int] | None = None,
    simplify: float | Literal["lossless"] = 1.0,
    min_turn: float = 0,
    max_vertices: int | None = None,
    enclose: bool = False,
    origin: Literal["top-left", "bottom-left", "center"] = "top-left",
    scale: float = 1.0,
) -> GeoDataFrame:
    """Outline an image's solid pixels: one valid Polygon per part, largest first, with its holes.

    Parameters
    ----------
    image
        A path, a Pillow image, or an array. A 2-D array is taken as the alpha.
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
        Where (0, 0) is; y runs up unless it is "top-left". And world units per pixel.

    Examples
    --------
    >>> import numpy as np
    >>> outline(np.ones((2, 4), bool), origin="center").to_wkt()
       pixels                                  geometry
    0       8  POLYGON ((-2 1, -2 -1, 2 -1, 2 1, -2 1))
    """
    arguments = dict(locals())
    cutter = Cutter(**{name: arguments[name] for name in arguments if name != "image"})
    texture = read_texture(image, background is not None)
    return cutter.to_world(cutter.cut(texture), texture).to_frame()
