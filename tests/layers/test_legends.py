"""Names, colours and ranges, and the style that they give a GeoPackage."""

import json
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import geopandas
import numpy as np
import pyogrio
import pytest
import rasterio
import xarray

import rasterpoly
from tests.common import SHARED, drawn, needs_shared, save_raster

PIXELS = drawn("1 2 3")
NAMES, COLOURS = ["Water", "Forêt, mixed", None], ["#0000ff", "#006400", None]


def listed(column):
    return [None if each != each else each for each in column.tolist()]


def with_description(path, band):
    save_raster(path, PIXELS)
    text = f'<PAMDataset><PAMRasterBand band="1">{band}</PAMRasterBand></PAMDataset>'
    path.with_name(path.name + ".aux.xml").write_text(text, "utf-8")
    return path


def attribute_table(fields, rows, attributes=""):
    defined = (
        f'<FieldDefn index="{at}"><Name>{name}</Name><Type>{kind}</Type><Usage>{usage}</Usage>'
        "</FieldDefn>"
        for at, (name, kind, usage) in enumerate(fields)
    )
    filled = (
        f'<Row index="{at}">{"".join(f"<F>{cell}</F>" for cell in row)}</Row>'
        for at, row in enumerate(rows)
    )
    inner = "".join([*defined, *filled])
    return f"<GDALRasterAttributeTable {attributes}>{inner}</GDALRasterAttributeTable>"


@pytest.mark.parametrize(
    "band",
    [
        attribute_table(
            [("v", 0, 5), ("n", 2, 2), ("c1", 0, 6), ("c2", 0, 7), ("c3", 0, 8)],
            [(2, NAMES[1], 0, 100, 0), (1, "Water", 0, 0, 255)],
        ),
        attribute_table(
            [
                ("VALUE", 0, 0),
                ("COUNT", 1, 0),
                ("Red", 1, 0),
                ("Green", 1, 0),
                ("Blue", 1, 0),
                ("NLCD_Land", 2, 0),
            ],
            [(1, 7, 0, 0, 1, "Water"), (2, 9, 0, 0.392157, 0, NAMES[1])],
        ),
        attribute_table(
            [("Class_Names", 2, 0), ("Color", 2, 0)],
            [("Water", "#0000FF"), (NAMES[1], "#006400")],
            'Row0Min="1" BinSize="1"',
        ),
    ],
    ids=["by usage", "ArcGIS", "by row"],
)
def test_an_attribute_table(tmp_path, band):
    frame = rasterpoly.vectorize(
        with_description(tmp_path / "a.tif", band), columns=["name", "color"]
    )
    assert (listed(frame["name"]), listed(frame["color"])) == (NAMES, COLOURS)


def test_category_names_and_a_colour_table(tmp_path):
    path = with_description(
        tmp_path / "a.tif", "<CategoryNames><Category/><Category>$ea</Category></CategoryNames>"
    )
    with rasterio.open(path, "r+") as dataset:
        dataset.write_colormap(1, {1: (1, 2, 3), 2: (255, 0, 16)})
    with rasterio.open(path) as dataset:
        for source in (path, dataset):
            frame = rasterpoly.vectorize(source, columns=["color", "name"])
            assert list(frame.columns) == ["value", "pixels", "color", "name", "geometry"]
            assert listed(frame["name"]) == ["$ea", None, None]
            assert frame["color"].tolist()[:2] == ["#010203", "#ff0010"]
    renamed = rasterpoly.vectorize(path, legend={2: "Rock"}, columns=["name", "color"])
    assert (listed(renamed["name"]), renamed["color"][1]) == ([None, "Rock", None], "#ff0010")
    for shown, source in ((frame, None), (rasterpoly.vectorize(path), path)):
        legend = rasterpoly.preview(shown, source=source).axes[0].get_legend()
        assert [text.get_text() for text in legend.get_texts()] == ["$ea", "2", "3"]
        assert legend.get_patches()[1].get_facecolor()[:3] == (1, 0, 16 / 255)
    with pytest.raises(ValueError, match="has no names for these classes; pass legend="):
        rasterpoly.vectorize(path, bins=[2], columns="name")


@needs_shared
def test_real_category_names():
    frame = rasterpoly.vectorize(
        SHARED / "legends/nlcd_zion_named.tif", dissolve=True, columns="name"
    )
    assert frame.set_index("value")["name"][[1, 4, 8]].tolist() == ["Water", "Forest", "Wetlands"]


def test_flags_and_the_colours_of_a_picture():
    flagged = xarray.DataArray(PIXELS, attrs={"flag_values": [1, 3], "flag_meanings": "sea ice"})
    assert listed(rasterpoly.vectorize(flagged, columns="name")["name"]) == ["sea", None, "ice"]
    picture = np.array([[[1, 2, 3], [255, 0, 16]]] * 2, "u1")
    for pixels in (picture, picture.astype("u2") * 257):
        frame = rasterpoly.vectorize(pixels, band="rgb", columns="color")
        assert frame["color"].tolist() == ["#010203", "#ff0010"]


@pytest.mark.parametrize(
    "text",
    [
        'value,name,color\n1,Water,#0000ff\n2,"Forêt, mixed",#006400\n',
        "\ufeffLand cover, 2020\r\n\r\nColour;Class;Code\r\n"
        "blue; Water ;1\r\n;;\r\n006400;Forêt, mixed;2,0\r\n",
        "1\tWater\t0 0 255\r2\tForêt, mixed\trgb(0, 100, 0)",
        'id,Label,R,G,B,notes\n1,Water,0,0,255,"two\nlines"\n2, "Forêt, mixed",0,100,0\n3,,,,,,\n',
        "1,0;Water;blue\n2,0;Forêt, mixed;006400\n",
        "# note\n" * 150 + 'value, "name (short, or long)", color\n# a, b\n1,Water,blue\n'
        '2,"Forêt, mixed",006400',
        "VALUE|NAME|HEX\n# checked\n1.0|Water|#00F\n2|Forêt, mixed|#006400FF\n1|Water|\n",
    ],
)
def test_a_csv_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    frame = rasterpoly.vectorize(PIXELS, legend=tmp_path / "a.csv")
    assert (listed(frame["name"]), listed(frame["color"])) == (NAMES, COLOURS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"value,name\n1,a\n1,b\n", "line 3: value 1 is both 'a' and 'b'"),
        (b"value,name\none,a\n", "line 2: the value 'one' is not a number"),
        (b"value,name,color\n1,a,6400\n", "line 2: '6400' is not a colour"),
        (b"value,name\n1,Forest, mixed\n", "line 2 has a cell too many"),
        (b'value,name\n1,"\n2,"\n', "runs on into other cells or rows"),
        (b'value,name\n1,"Water\n2,Rock\n', "runs on into other cells or rows"),
        (b"value;name\n1,000;a\n", "decimals or thousands"),
        (b"value,name\n1,For\xeat\n", "is not UTF-8"),
        (b"a,b\nc,d\n", "has no classes"),
        (b"", "has no classes"),
    ],
)
def test_a_bad_csv(tmp_path, text, message):
    (tmp_path / "a.csv").write_bytes(text)
    with pytest.raises(ValueError, match=message):
        rasterpoly.vectorize(PIXELS, legend=tmp_path / "a.csv")


@pytest.mark.parametrize("bins", [[1.5, 2.5], [2.5, 1.5]])
def test_ranges_hold_their_pixels(bins):
    frame = rasterpoly.vectorize(PIXELS, bins=bins, columns="range")
    assert listed(frame["lower"]) == [None, 1.5, 2.5]
    assert listed(frame["upper"]) == [1.5, 2.5, None]
    assert rasterpoly.vectorize(PIXELS, threshold=2, columns="range")["lower"].tolist() == [2]
    with pytest.raises(ValueError, match="pass bins or threshold"):
        rasterpoly.vectorize(PIXELS, columns="range")


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "parquet", "fgb", "shp"])
def test_every_route_gives_the_same_columns(tmp_path, suffix):
    source, out = save_raster(tmp_path / "a.tif", PIXELS), tmp_path / f"a.{suffix}"
    options = {"bins": [1.5, 2.5], "legend": {0: ("Water", "blue"), 1: (NAMES[1], (0, 100, 0))}}
    options["columns"] = ["name", "color", "range", "area"]
    expected = rasterpoly.vectorize(source, **options)
    rasterpoly.convert(source, out, **options)
    written = (
        geopandas.read_parquet(out) if suffix == "parquet" else geopandas.read_file(out, layer=0)
    )
    for frame in (
        written,
        geopandas.GeoDataFrame.from_arrow(rasterpoly.vectorize_arrow(source, **options)),
        rasterpoly.vectorize_dask(source, **options).compute(),
    ):
        assert list(frame.columns) == list(expected.columns)
        for name in expected.columns[:-1]:
            assert listed(frame[name].astype(object).where(frame[name].notna())) == listed(
                expected[name]
            )


def test_a_geopackage_with_colours_carries_a_style(tmp_path):
    legend = {1: ("<Water>", "blue"), 2: ("Forêt", "#006400")}
    rasterpoly.convert(
        PIXELS,
        tmp_path / "a.gpkg",
        legend=legend,
        layer="cover",
        crs=32612,
        transform=rasterio.Affine.scale(2),
    )
    assert pyogrio.list_layers(tmp_path / "a.gpkg")[:, 0].tolist() == ["cover", "layer_styles"]
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as database:
        query = "SELECT f_table_name, styleQML FROM layer_styles WHERE useAsDefault"
        ((name, text),) = database.execute(query)
    style = ElementTree.fromstring(text).find("renderer-v2")
    assert (name, style.get("attr")) == ("cover", "value")
    labels = [(each.get("value"), each.get("label")) for each in style.iter("category")]
    assert labels == [("1", "<Water>"), ("2", "Forêt"), ("3", "3"), ("", "other")]
    fills = [each.get("v") for each in style.iterfind(".//prop[@k='color']")]
    assert fills[:2] == ["0,0,255,255", "0,100,0,255"]

    frame = rasterpoly.vectorize(PIXELS).assign(color=["red wine", "white", "rosé"])
    rasterpoly.write(frame, tmp_path / "b.gpkg")
    assert len(pyogrio.list_layers(tmp_path / "b.gpkg")) == 1
    assert json.loads(rasterpoly.to_geojson(frame))["features"][2]["properties"]["color"] == "rosé"
