import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio import features
from scipy import ndimage

from rasterpoly import shapes, vectorize
from tests.checker import burn, check_coverage, check_exact, check_valid, checked
from tests.common import (
    REAL_RASTERS,
    SHARED,
    UTM,
    blobs,
    drawn,
    needs_shared,
    nested_rings,
    random_raster,
    seeds,
    spiral,
    stem,
)

TRANSFORMS = [
    Affine.identity(),
    UTM,
    Affine(2, 0, 5, 0, 3, 7),
    Affine(3, 1, 10, 1, -2, 20),
    Affine(0, 1, 0, 1, 0, 0),
]


def test_pixels_that_meet_at_a_corner():
    pixels = drawn("1 0 / 0 1")
    assert len(checked(pixels, nodata=0)) == 2
    (both,) = checked(pixels, nodata=0, connectivity=8).geometry
    assert (both.geom_type, both.area) == ("MultiPolygon", 2)


def test_a_hole_that_touches_its_shell():
    (polygon,) = checked(drawn("1 1 0 / 1 0 1 / 1 1 1"), nodata=0).geometry
    assert polygon.area == 7
    assert polygon.exterior.intersection(polygon.interiors[0]) == shapely.Point(2, 1)


def test_a_diamond_is_four_squares():
    (diamond,) = checked(drawn("0 1 0 / 1 0 1 / 0 1 0"), nodata=0, connectivity=8).geometry
    assert [part.area for part in diamond.geoms] == [1, 1, 1, 1]


def test_a_junction_on_a_straight_edge_is_a_vertex():
    assert (1, 1) in checked(drawn("1 1 / 2 3")).geometry[0].exterior.coords


@pytest.mark.parametrize(
    ("pixels", "count"),
    [
        (nested_rings(50), 51),
        (spiral(20), 2),
        (drawn("1 1 1 1 1 1 1 / 1 0 1 0 1 0 1 / 1 0 1 0 1 0 1"), 4),
        (np.indices((9, 9)).sum(axis=0) % 2, 81),
        (drawn("1 1 2 1"), 3),
        (drawn("1 / 1 / 2 / 1"), 3),
        (drawn("5"), 1),
    ],
    ids=["nested", "spiral", "comb", "checkerboard", "row", "column", "pixel"],
)
def test_awkward_shapes(pixels, count):
    assert len(checked(pixels)) == count


@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (3, 3)])
@pytest.mark.parametrize("options", [{}, {"dissolve": True, "min_area": 3, "simplify": 1}])
def test_nothing_to_find(shape, options):
    frame = vectorize(np.zeros(shape, "int16"), nodata=0, crs=32612, **options)
    check_valid(frame)
    assert (len(frame), frame.crs, frame["value"].dtype) == (0, "EPSG:32612", "int16")


@pytest.mark.parametrize("seed", seeds(150))
def test_random_rasters_have_scipys_regions(seed):
    rng = np.random.default_rng(seed)
    pixels, connectivity = random_raster(rng), rng.choice([4, 8])
    mask = rng.random(pixels.shape) < 0.9 if seed % 3 == 0 else None
    counted = (pixels != seed % 4) & (True if mask is None else mask)
    transform = TRANSFORMS[seed % len(TRANSFORMS)]
    frame = checked(
        pixels, counted, nodata=seed % 4, mask=mask, connectivity=connectivity, transform=transform
    )
    structure = ndimage.generate_binary_structure(2, connectivity // 4)
    regions = sum(ndimage.label((pixels == v) & counted, structure)[1] for v in np.unique(pixels))
    assert len(frame) == regions


@pytest.mark.parametrize("seed", seeds(20))
def test_dissolve_gives_one_row_per_value(seed):
    pixels = random_raster(np.random.default_rng(seed))
    frame = checked(pixels, dissolve=True, connectivity=4 + 4 * (seed % 2))
    assert sorted(frame["value"]) == sorted(np.unique(pixels))


@pytest.mark.parametrize("seed", seeds(20))
def test_sort_agrees_with_an_angle_sort_on_star_shaped_figures(seed):
    """Rectangles that all hold the centre make a figure that is star-shaped round it."""
    pixels = np.zeros((40, 40), bool)
    for up, down, left, right in np.random.default_rng(seed).integers(1, 19, (6, 4)):
        pixels[20 - up : 20 + down, 20 - left : 20 + right] = True
    padded = np.pad(pixels, 1).astype(int)
    y, x = np.nonzero((padded[:-1, :-1] + padded[1:, :-1] + padded[:-1, 1:] + padded[1:, 1:]) % 2)
    by_angle = np.column_stack([x, y])[np.argsort(np.arctan2(y - 20, x - 20))]
    ring = np.array(vectorize(pixels).geometry[0].exterior.coords)[:-1]
    start = (by_angle == ring[0]).all(axis=1).argmax()
    assert np.array_equal(ring, np.roll(by_angle, -start, axis=0))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"connectivity": 8},
        {"simplify": 2, "smooth": 1},
        {"min_area": 9, "fill_holes": True, "nodata": 0},
    ],
)
def test_threads_change_nothing(options):
    rng = np.random.default_rng(0)
    pixels = blobs(rng, (900, 800), 4, 4) * (rng.random((900, 800)) < 0.99)
    alone = vectorize(pixels, threads=1, **options).to_wkb()
    for threads in (2, 5):
        assert vectorize(pixels, threads=threads, **options).to_wkb().equals(alone)


@needs_shared
@pytest.mark.parametrize("path", REAL_RASTERS, ids=stem)
def test_real_rasters_have_gdals_regions(path):
    frame = vectorize(path)
    with rasterio.open(path) as dataset:
        pixels, counted, transform = dataset.read(1), dataset.read_masks(1) > 0, dataset.transform
        assert frame.crs == dataset.crs
    check_valid(frame)
    check_coverage(frame, pixels.shape, transform, counted.all())
    check_exact(frame, pixels, counted, transform)
    assert len(frame) == sum(1 for _ in features.shapes(pixels, counted))


@pytest.mark.parametrize("seed", seeds(40))
def test_shapes_yields_rasterios_regions(seed):
    rng = np.random.default_rng(seed)
    pixels = random_raster(rng)
    mask = (rng.random(pixels.shape) < 0.8).astype("u1") if seed % 2 else None
    arguments = pixels, mask, rng.choice([4, 8]), UTM

    def regions(pairs):
        found = [(shapely.geometry.shape(geometry), value) for geometry, value in pairs]
        return sorted((value, shape.bounds, shape.area) for shape, value in found)

    ours = list(shapes(*arguments))
    assert regions(ours) == regions(features.shapes(*arguments))
    assert all(
        shapely.geometry.shape(geometry).is_valid and type(value) is float
        for geometry, value in ours
    )


def test_shapes_come_in_scan_order():
    pixels = blobs(np.random.default_rng(0), (900, 800), 4, 6)
    geometries = [shapely.geometry.shape(geometry) for geometry, _ in shapes(pixels)]
    assert geometries == vectorize(pixels, threads=1).geometry.tolist()


def test_shapes_takes_a_transform_as_numbers():
    assert list(shapes(drawn("1"), transform=UTM[:6])) == list(shapes(drawn("1"), transform=UTM))
    with pytest.raises(TypeError, match=r"Affine\.from_gdal"):
        list(shapes(drawn("1"), transform=UTM.to_gdal()))


def test_shapes_keeps_false_and_large_integers():
    assert [value for _, value in shapes(np.array([[True, False]]))] == [1.0, 0.0]
    assert [value for _, value in shapes(np.array([[2**53, 2**53 + 1]]))] == [2**53, 2**53 + 1]


@needs_shared
class TestGdalConformance:
    folder = SHARED / "conformance" / "gdal"

    def frame(self, name, **options):
        frame = vectorize(self.folder / f"polygonize_{name}", **options)
        check_valid(frame)
        return frame

    @pytest.mark.parametrize(
        ("name", "options", "count"),
        [
            ("in.grd", {}, 13),
            ("in.grd", {"nodata": None}, 17),
            ("in.grd", {"nodata": None, "connectivity": 8}, 16),
            ("in_2.grd", {}, 125),
            ("in_3.grd", {}, 3),
            ("in_4.grd", {"nodata": None}, 3),
            ("check_area.tif", {}, 1378),
        ],
    )
    def test_regions(self, name, options, count):
        frame = self.frame(name, **options)
        with rasterio.open(self.folder / f"polygonize_{name}") as dataset:
            pixels = dataset.read(1, masked="nodata" not in options)
            check_exact(frame, np.asarray(pixels), ~np.ma.getmaskarray(pixels), dataset.transform)
        assert len(frame) == count

    def test_the_letter_b(self):
        letter = max(
            self.frame("in_2.grd").query("value == 0").geometry, key=lambda part: part.area
        )
        assert (letter.area, letter.bounds, len(letter.interiors)) == (450, (6, -40, 31, -3), 2)
        # GDAL keeps no vertex where only a neighbour turns.
        corners = shapely.get_num_coordinates(shapely.get_rings(letter.simplify(0)))
        assert corners.tolist() == [47, 13, 13]

    @pytest.mark.parametrize("name", ["in_3.grd", "in_4.grd"])
    def test_holes_that_meet_stay_apart(self, name):
        assert len(self.frame(name, nodata=None).geometry[0].interiors) == 2

    def test_bars_that_meet_at_corners(self):
        mask = self.folder / "polygonize_in_5_mask.grd"
        bounds = {bar.bounds for bar in self.frame("in_5.grd", mask=mask).geometry}
        assert bounds == {(1, 3, 3, 4), (0, 1, 1, 3), (3, 1, 4, 3), (1, 0, 3, 1)}
        frame = self.frame("in_5.grd", mask=mask, connectivity=8)
        assert (burn(frame, (4, 4), Affine(1, 0, 0, 0, -1, 4)) == 0).sum() == frame.area.item() == 8
