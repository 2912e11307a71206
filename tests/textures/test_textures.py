from collections import Counter
from fractions import Fraction
from itertools import pairwise

import geopandas
import numpy as np
import pymunk
import pymunk.autogeometry
import pytest
import shapely
from PIL import Image
from scipy import ndimage

from rasterpoly import convex_parts, outline, vectorize
from rasterpoly.core.geometries import flatten
from rasterpoly.textures import fitting
from rasterpoly.textures.shaping.contact import interiors_meet
from rasterpoly.textures.shaping.triangles import sweep_triangles
from tests.checker import burn
from tests.common import ROOT, SHARED, blobs, drawn, needs_shared, random_raster, seeds, stem

RING = drawn("0 0 0 0 0 0 / 0 1 1 1 0 1 / 0 1 0 1 0 1 / 0 1 1 1 0 0") > 0
DISC = np.hypot(*np.ogrid[-49.5:50, -49.5:50]) < 45


def solid_pixels(frame, shape):
    return burn(frame, shape) >= 0


def vertex_counts(frame):
    return [len(shapely.get_coordinates(part)) - len(part.interiors) - 1 for part in frame.geometry]


def overlap(one, other):
    return one.intersection(other).area / one.union(other).area


def assert_tiles(pieces, polygon, most):
    for piece in pieces:
        ring = np.array(piece.exterior.coords)
        edges = np.diff(ring, axis=0)
        following = np.roll(edges, -1, axis=0)
        assert 3 <= len(edges) <= most
        assert piece.is_valid
        assert (edges[:, 0] * following[:, 1] - edges[:, 1] * following[:, 0] > 0).all()
    assert shapely.area(pieces).sum() == pytest.approx(polygon.area, rel=1e-9)
    grid = polygon.area**0.5 * 1e-10
    assert (
        shapely.symmetric_difference(
            shapely.union_all(pieces, grid_size=grid), polygon, grid_size=grid
        ).area
        < 1e-7 * polygon.area
    )


def assert_tiles_exactly(triangles, polygon):
    """Anticlockwise triangles whose edges add up to a polygon's boundary cover each point as often
    as that boundary winds round it: once inside, and never outside. GEOS cannot judge this, as its
    union may fail on a sliver."""

    def exact(points):
        return [(Fraction(x), Fraction(y)) for x, y in points]

    def turn(a, b, c):
        return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])

    edges = Counter()
    for a, b, c in map(exact, triangles):
        assert turn(a, b, c) != 0
        edges.update(pairwise([a, b, c, a] if turn(a, b, c) > 0 else [a, c, b, a]))
    for ring in shapely.get_rings(shapely.orient_polygons(polygon)):
        edges.update(pairwise(exact(ring.coords)[::-1]))
    points, unmatched = sorted({start for start, _ in edges}), Counter()
    for (a, b), count in edges.items():
        if count > edges[b, a]:  # it may yet cancel in stretches, between vertices that lie on it
            stops = [c for c in points if min(a, b) <= c <= max(a, b) and turn(a, b, c) == 0]
            for stretch in pairwise(stops):
                unmatched[stretch] += (count - edges[b, a]) * (1 if a < b else -1)
    assert not any(unmatched.values())


def test_parts_come_largest_first_with_their_holes():
    frame = outline(RING[:, ::-1], simplify=0)
    assert frame["pixels"].tolist() == frame.area.tolist() == [8, 2]
    assert len(frame.geometry[0].interiors) == 1
    assert outline(RING, solid=True, min_area=3)["pixels"].tolist() == [9]


def test_every_form_of_transparency(tmp_path):
    alpha = RING * np.uint8(255)
    rgba = np.dstack([alpha // 2] * 3 + [alpha])
    keyed = {"transparency": 0}
    for name, image, options in [
        ("rgba", Image.fromarray(rgba), {}),
        ("la", Image.fromarray(rgba[..., 2:]), {}),
        ("palette", Image.fromarray(rgba).quantize(2), {}),
        ("grey key", Image.fromarray(alpha), keyed),
        ("deep key", Image.fromarray(alpha.astype("u2")), keyed),
        (
            "colour key",
            Image.fromarray(rgba[..., :3] * np.uint8([0, 1, 1])),
            {"transparency": (0, 0, 0)},
        ),
    ]:
        image.save(tmp_path / f"{name}.png", **options)
        with Image.open(tmp_path / f"{name}.png") as opened:
            for source in (tmp_path / f"{name}.png", opened):
                assert np.array_equal(
                    solid_pixels(outline(source, simplify=0), RING.shape), RING
                ), name
    for array in (
        RING,
        alpha,
        alpha / 255,
        rgba,
        rgba[..., 2:],
        rgba / 255,
        rgba.astype("u2") * 257,
        np.ma.array(rgba[..., :3], mask=rgba[..., :3] == 0),
    ):
        assert np.array_equal(solid_pixels(outline(array, simplify=0), RING.shape), RING)


@needs_shared
@pytest.mark.parametrize("path", sorted(SHARED.glob("sprites/*.png")), ids=stem)
def test_real_sprites(path):
    if path.stem == "pngsuite_basn0g01":
        assert outline(path, background="white")["pixels"].sum() > 400
        return
    with Image.open(path) as image:
        alpha = np.asarray(image.convert("RGBA"))[..., 3]
        if path.stem == "pngsuite_tbbn0g04":  # Pillow compares the 4-bit key with 8-bit levels
            alpha = (np.asarray(image) != 255) * 255
        for source in (path, Image.open(path)):
            assert np.array_equal(
                solid_pixels(outline(source, simplify=0, threshold=60), alpha.shape), alpha > 60
            )


def test_background_is_flooded_from_the_border():
    picture = np.dstack([np.where(RING, 20, 250).astype("u1")] * 3)
    picture[0, 0] = 240
    with pytest.raises(ValueError, match=r'no transparency; pass .*background="#f0f0f0"'):
        outline(picture)
    for background in ("white", "#fff", (255, 255, 255), 255):
        assert outline(picture, background=background)["pixels"].tolist() == [9, 2]
    assert outline(picture, background="white", tolerance=6)["pixels"].tolist() == [9, 2, 1]
    alpha = np.full(RING.shape, 255, "u1")
    alpha[2, 2] = 0
    assert outline(np.dstack([picture, alpha]), background="white")["pixels"].tolist() == [8, 2]


@pytest.mark.parametrize("seed", seeds(15))
def test_solid_fills_what_scipy_fills(seed):
    mask = random_raster(np.random.default_rng(seed)) > 0
    assert np.array_equal(
        solid_pixels(outline(mask, solid=True, simplify=0), mask.shape),
        ndimage.binary_fill_holes(mask),
    )


@pytest.mark.parametrize(
    ("origin", "bounds"),
    [("top-left", (2, 2, 8, 8)), ("bottom-left", (2, 0, 8, 6)), ("center", (-4, -4, 2, 2))],
)
def test_origin_and_scale(origin, bounds):
    part = outline(RING, origin=origin, scale=2, simplify=0).geometry[0]
    assert part.bounds == bounds
    assert part.exterior.is_ccw


def test_frames_are_outlined_apart():
    sheet = np.ones((4, 6), bool)
    sheet[:2, 3:] = False
    frame = outline(sheet, grid=(3, 2), simplify=0)
    assert frame["frame"].tolist() == [0, 2, 3]
    assert {part.bounds for part in frame.geometry} == {(0, 0, 3, 2)}
    with pytest.raises(ValueError, match="no whole number of 4 × 2 frames"):
        outline(sheet, grid=(4, 2))


def test_nothing_faint_and_broken_images(tmp_path):
    assert list(outline(np.zeros((3, 3, 4), "u1")).columns) == ["pixels", "geometry"]
    with pytest.raises(ValueError, match="fainter than threshold=127: its alpha reaches only 90"):
        outline(RING * np.uint8(90))
    (tmp_path / "broken.png").write_bytes((ROOT / "data" / "sprite.png").read_bytes()[:300])
    with pytest.raises(OSError, match=r"broken\.png"):
        outline(tmp_path / "broken.png")


@pytest.mark.parametrize("seed", seeds(60))
def test_enclose_and_budgets_on_anything(seed):
    rng = np.random.default_rng(seed)
    mask = random_raster(rng) > 0
    exact = outline(mask, simplify=0, solid=seed % 2 == 0)
    holes = max((len(part.interiors) for part in exact.geometry), default=0)
    budget = int(3 * (holes + 1) + rng.choice([0, 1, 5, 20]))
    for options in (
        {"enclose": True, "simplify": rng.choice([1, 4])},
        {"max_vertices": budget},
        {"max_vertices": budget, "enclose": True},
    ):
        frame = outline(mask, solid=seed % 2 == 0, **options)
        assert frame.is_valid.all()
        assert frame["pixels"].equals(exact["pixels"])
        assert max(vertex_counts(frame), default=0) <= options.get("max_vertices", np.inf)
        assert "enclose" not in options or frame.covers(exact.geometry).all()
        assert (
            "simplify" not in options
            or (frame.hausdorff_distance(exact.geometry) <= options["simplify"]).all()
        )


@pytest.mark.parametrize("sides", [3, 4, 8, 16])
def test_budgets_come_near_the_regular_polygon(sides):
    (exact,) = outline(DISC, simplify=0).geometry
    round_it = sides * np.tan(np.pi / sides) / np.pi
    assert outline(DISC, max_vertices=sides, enclose=True).area[0] < 1.05 * round_it * exact.area
    in_it = sides * np.sin(2 * np.pi / sides) / (2 * np.pi)
    assert overlap(outline(DISC, max_vertices=sides).geometry[0], exact) > in_it


def assert_apart(frame):
    first, second = np.triu_indices(len(frame), 1)
    parts = frame.geometry.to_numpy()
    assert not shapely.relate_pattern(parts[first], parts[second], "T********").any()


@pytest.mark.parametrize("seed", seeds(30))
def test_fitted_parts_do_not_overlap(seed):
    mask = np.random.default_rng(seed).random((16, 16)) < 0.4
    assert_apart(outline(mask, solid=True, max_vertices=3 + seed % 6))


@pytest.mark.parametrize("enclose", [False, True])
@pytest.mark.parametrize("longest", [20, 3000], ids=["simplified first", "as traced"])
def test_a_fit_goes_round_a_part_in_a_notch(enclose, longest, monkeypatch):
    monkeypatch.setattr(fitting, "_FITTED_VERTICES", longest)
    mask = DISC.copy()
    mask[:12, 48:51] = False
    mask[8:11, 49] = True
    frame = outline(mask, max_vertices=10, enclose=enclose)
    assert len(frame) == 2
    assert_apart(frame)


def test_a_budget_too_small_for_the_holes():
    with pytest.raises(ValueError, match=r"1 hole.*solid=True"):
        outline(RING, max_vertices=5)


@pytest.mark.parametrize("seed", seeds(40))
def test_convex_parts_tile_any_polygon(seed):
    rng = np.random.default_rng(seed)
    frame = vectorize(
        random_raster(rng, 24), connectivity=8, simplify=seed % 3, smooth=int(seed % 5 == 0)
    )
    frame = frame.set_geometry(
        frame.rotate(33, (0, 0)).reverse() if seed % 4 == 1 else frame.geometry
    )
    frame = frame[frame.is_valid].set_axis(frame.index[frame.is_valid] * 2 + 5)
    most = [3, 4, 8, None][seed % 4 - 1]
    pieces = convex_parts(frame, max_vertices=most)
    for label, polygon in frame.geometry.items():
        assert_tiles(pieces.geometry[[label]].to_numpy(), polygon, most or np.inf)


@pytest.mark.parametrize("seed", [14, 28, 231])
def test_convex_parts_where_geos_finds_no_triangles(seed):
    part = outline(np.random.default_rng(seed).random((30, 30)) < 0.75).geometry[0]
    assert_tiles(convex_parts(part).geometry.to_numpy(), part, 8)


@pytest.mark.parametrize("seed", seeds(12))
def test_the_sweep_triangulates_touching_rings(seed):
    noise = outline(np.random.default_rng(seed).random((16, 16)) < 0.75, simplify=seed % 3)
    hole_on_an_edge = shapely.Polygon(
        shapely.box(0, 0, 4, 4).exterior, [[(2, 0), (2, 0), (3, 2), (1, 2)]]
    )
    for part in [*noise.geometry, hole_on_an_edge]:
        assert_tiles_exactly(sweep_triangles(flatten(np.array([part]))), part)
    assert convex_parts(noise).area.sum() == pytest.approx(noise.area.sum(), rel=1e-9)


def test_the_exact_check_of_tiling_misses_nothing():
    square = shapely.box(0, 0, 1, 1)
    lower, upper = [(0, 0), (1, 0), (1, 1)], [(0, 0), (1, 1), (0, 1)]
    assert_tiles_exactly([lower, upper], square)
    for wrong in (
        [lower],
        [lower, upper, upper],
        [lower, [(0, 0), (1, 0), (0, 1)]],
        [lower, [(0, 1e-15), (1, 1), (0, 1)]],
    ):
        with pytest.raises(AssertionError):
            assert_tiles_exactly(wrong, square)


def test_interiors_meet_where_shapely_says_so():
    """On so small a lattice, most pairs touch, share edges or cross at vertices."""
    rng = np.random.default_rng(0)
    hulls = shapely.convex_hull(shapely.multipoints(rng.integers(0, 5, (1200, 3, 2))))
    hulls = [*hulls[shapely.area(hulls) > 0], shapely.box(-9, -9, 9, 9)]
    for one, other in pairwise(hulls):
        if not one.equals(other):
            found = interiors_meet(flatten(np.array([one])), flatten(np.array([other])))
            assert found == one.relate_pattern(other, "T********"), (one, other)


def refused_by_box2d(pieces):
    box2d = pytest.importorskip("pyb2d3")
    rings = [np.array(piece.exterior.coords[:-1], "f4") for piece in pieces.geometry]
    return pieces[[box2d.compute_hull(ring).count < 3 for ring in rings]]


def test_box2d_takes_a_low_bump_with_no_corner_opposite():
    shape = shapely.box(0, 0, 1, 1) | shapely.box(0.4, 1, 0.6, 1.005)
    pieces = convex_parts(shape)
    assert_tiles(pieces.geometry.to_numpy(), shape, 8)
    assert refused_by_box2d(pieces).empty


@needs_shared
@pytest.mark.parametrize("path", sorted(SHARED.glob("sprites/kenney*.png")), ids=stem)
def test_box2d_takes_the_pieces_of_real_sprites(path):
    parts = outline(path, max_vertices=24, solid=True, min_area=20, threshold=60, origin="center")
    for scale in (1 / 32, 1 / 100):
        pieces = convex_parts(parts.scale(scale, scale, origin=(0, 0)))
        assert pieces.area.sum() == pytest.approx(parts.area.sum() * scale**2)
        assert refused_by_box2d(pieces).empty


def test_convex_parts_of_odd_input():
    series = geopandas.GeoSeries(
        [None, shapely.Polygon(), shapely.box(0, 0, 1, 1)], list("abc"), crs=3857
    )
    pieces = convex_parts(series)
    assert (pieces.index.tolist(), pieces.crs) == (["c"], series.crs)
    with pytest.raises(ValueError, match="Self-intersection"):
        convex_parts([shapely.Polygon([(0, 0), (1, 1), (1, 0), (0, 1)])])


def test_no_more_pieces_than_pymunk():
    mask = ndimage.binary_fill_holes(blobs(np.random.default_rng(0), (200, 200), 4, 5) == 3)
    parts = outline(mask, min_area=50, solid=True, simplify=1.5)
    theirs = sum(
        len(pymunk.autogeometry.convex_decomposition(list(part.exterior.coords), 0))
        for part in parts.geometry
    )
    assert len(convex_parts(parts, max_vertices=None)) <= theirs


def test_a_ball_comes_to_rest_in_a_cup():
    cup = np.ones((60, 60), bool)
    cup[:45, 10:50] = False
    space = pymunk.Space()
    space.gravity = 0, -200
    for piece in convex_parts(outline(cup, origin="bottom-left")).geometry:
        space.add(pymunk.Poly(space.static_body, piece.exterior.coords[:-1]))
    ball = pymunk.Body(1, 10)
    ball.position = 30, 90
    space.add(ball, pymunk.Circle(ball, 4))
    for _ in range(600):
        space.step(1 / 200)
    assert tuple(ball.position) == pytest.approx((30, 15 + 4), abs=0.3)
