"""Random zones and grids, and the slow way to weigh their pixels."""

import numpy as np
import shapely
from affine import Affine

from rasterpoly.zonal import windows

TRANSFORMS = [
    Affine.identity(),
    Affine(30, 0, 500_000, 0, -30, 4_100_000),
    Affine(0.1, 0.04, -3.3, 0.03, -0.2, 7.7),
    Affine(0, -2, 0, -2, 0, 9),
]


def random_zones(rng, shape):
    """In pixels. They overlap, have holes and parts, are tiny or vast, and leave the grid."""
    size, zones = np.array(shape[::-1]), [None, shapely.Polygon()]
    for _ in range(8):
        middle, radius = rng.uniform(-0.1, 1.1, 2) * size, rng.choice([0.2, 2, 9, 4 * size.max()])
        corners = middle + rng.normal(0, radius, (rng.integers(3, 12), 2))
        if rng.random() < 0.3:  # through pixels' corners and centres
            corners = np.round(2 * corners) / 2
        zone = shapely.make_valid(
            shapely.Polygon(corners), method="structure", keep_collapsed=False
        )
        if rng.random() < 0.4:
            zone -= shapely.Point(middle).buffer(radius / 3, 3)
        zones.append(shapely.reverse(zone) if rng.random() < 0.5 else zone)
    zones += [shapely.box(0, 0, *size), shapely.box(-9, -9, -5, -5)]
    return rng.permutation(np.array(zones, object))


def on_map(zones, transform):
    a, b, c, d, e, f = transform[:6]
    return shapely.transform(zones, lambda xy: xy @ [[a, d], [b, e]] + (c, f))


def coverage(zone, shape):
    rows, columns = np.indices(shape)
    return np.nan_to_num(
        shapely.area(shapely.intersection(zone, shapely.box(columns, rows, columns + 1, rows + 1)))
    )


def use_windows_of(monkeypatch, rows, columns=None):
    for module in ("stats", "rasterize"):
        monkeypatch.setattr(
            f"rasterpoly.zonal.{module}.{windows.window_shape.__name__}",
            lambda shape, *_: (rows, columns or shape[1]),
        )
