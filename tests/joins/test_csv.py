import csv
import io

import geopandas
import numpy as np
import pyarrow as pa
import pytest
import shapely

from rasterpoly import join
from rasterpoly.adapters.tables import csv_rows
from rasterpoly.core import threads

ZONES = geopandas.GeoDataFrame(geometry=[shapely.box(-180, -80, 180, 80)], crs=4326)


@pytest.fixture(params=[1, 1 << 20], ids=["a line at a time", "at once"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(csv_rows, "_BATCH_CHARACTERS", request.param)

    def call(text, x=None, y=None):
        (tmp_path / "in.csv").write_bytes(text.encode())
        return join(tmp_path / "in.csv", ZONES[["geometry"]], how="left", x=x, y=y)

    return call


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "text",
    [
        "Survey\n\nid,lon,lat\na,1.5,2.5\n\n b,3.5,4.5\n",
        '"Survey\nof 2020"\n\nid,lon,lat\na,1.5,2.5\nb,3.5,4.5',
        "id,lon,lat\na,1.5,2.5,\nb,3.5,4.5,\n",
        "id,lon,lat\na,1.5,2.5\nb,3.5,4.5,,, \n",
        '"id","lon","lat"\n"a",1.5,2.5,\n"b",3.5,4.5,\n',
        '"id","lon","lat"\n"1","a",1.5,2.5\n"2","b",3.5,4.5\n',
        '"","id","lon","lat"\n"1","a",1.5,2.5\n"2","b",3.5,4.5\n',
        '"lon","lat","id","note"\n"1",1.5,2.5,"a",\n"2",3.5,4.5,"b",\n',
        "lon\tlat\tid\n1\t1.5\t2.5\ta\n2\t3.5\t4.5\tb\n",
        "id,lon,lat\n,-,-\na,1.5,2.5\nb,3.5,4.5\n",
        "id,lon,lat\n,degrees_east,degrees_north\na,1.5,2.5\nb,3.5,4.5\n",
        'id,lon,lat,pipe\na,1.5,2.5,5" wide\nb,3.5,4.5,6" wide\n',
        'id,lon,lat,note\na,1.5,2.5,"\n1, High St, Ely, UK\n"\n"b" ,3.5,4.5\n',
    ],
)
def test_every_row_is_read(read, text, end):
    points = read(text.replace("\n", end))
    assert [name.strip() for name in points["id"]] == ["a", "b"]
    assert (points.geometry.x.tolist(), points.geometry.y.tolist()) == ([1.5, 3.5], [2.5, 4.5])


@pytest.mark.parametrize(
    "rows",
    [
        'b,x,1,2,"\nc,x,1,2,"\n',
        '",x,1,2,y\n",x,1,2,y\n',
        'b,",1,2,y\nc,x,1,2,"\n',
        '"b,b",x,1,2,"\nc,x,,,"\n',
        '",",1,2,3\n',
        'b,x,",",y\n',
        'b,x,1,2,"\nc,x,1,2,y\n',
        'b,"x,1,2,y\nc,"x",1,2,y\n',
        'b,x,1,2,"pipe\nc,x,1,2,5"\n',
        'b,"x,1,2,y',
    ],
)
def test_a_stray_quote_is_named_by_its_line(read, rows):
    with pytest.raises(ValueError, match='line 4: a " opens a cell'):
        read('id,kind,lon,lat,note\na,x,1,2,"two\nlines"\n' + rows)


@pytest.mark.parametrize(
    "text",
    ["lon,lat\n1.5,2.5,10\n3.5,4.5,20\n", "id,lon,lat\n1,1.5,2.5,10.5\n2,3.5,4.5,20.5\n"],
)
def test_a_spare_last_cell_is_not_taken_for_a_row_name(read, text):
    with pytest.raises(ValueError, match=r"row 2 has \d cells"):
        read(text)


@pytest.mark.parametrize(
    ("header", "point"),
    [
        ("Longitude (W),Latitude (S)", (-10, -20)),
        ("lon [°W],lat [°N]", (-10, 20)),
        ("Long (deg E),Lat (degrees_south)", (10, -20)),
        ("lon,lat\ndegrees_west,degS", (-10, -20)),
        ('"lon (west positive, east negative)",lat', (-10, 20)),
        ("lon (E/W),lat (N/S)", (10, 20)),
        ("lon (-W),lat (south is negative)", (10, 20)),
        ("lon (WGS 84),lat (degrees)", (10, 20)),
    ],
)
def test_the_header_gives_the_hemisphere(read, header, point):
    points = read(header + "\n10,20\n")
    assert (*points.geometry.x, *points.geometry.y) == point


def test_a_doubtful_hemisphere_is_a_question(read):
    with pytest.raises(ValueError, match=r"row 3: .* '-10', which may be west or east"):
        read("Longitude (W),Latitude\n10,20\n-10,20\n")
    with pytest.raises(ValueError, match=r"row 2: lat_S .* south or north"):
        read("lon,lat_S\n10,20\n", "lon", "lat_S")


def test_what_python_writes_comes_back(read):
    rng = np.random.default_rng(0)
    letters = ["a", "é", ",", '"', "\n", "\r\n", " "]
    notes = ["".join(rng.choice(letters, rng.integers(6))) for _ in range(200)] + ["a," * 100_000]
    text = io.StringIO()
    csv.writer(text).writerows([["id", "note", "lon", "lat"], *([0, note, 1, 2] for note in notes)])
    assert read(text.getvalue())["note"].tolist() == notes
    assert csv.field_size_limit() < len(notes[-1])  # the process's own limit is as it was


def test_a_header_alone_gives_no_points(read):
    assert list(read("id,lon,lat\n").columns) == ["id", "lon", "lat", "geometry", "index_right"]


def test_one_thread_starts_no_pool(tmp_path, monkeypatch):
    (tmp_path / "in.csv").write_text("lon,lat\n" + "1,0\n" * 100_000)
    limits = []
    monkeypatch.setattr(pa, "set_cpu_count", limits.append)
    monkeypatch.setattr(pa, "set_io_thread_count", limits.append)
    monkeypatch.delattr(threads, "ThreadPoolExecutor")
    zones = ZONES.to_crs(3857)
    counts = join(tmp_path / "in.csv", zones, tmp_path / "out.parquet", threads=1)
    assert limits == []  # Arrow's pools belong to the process
    assert counts.matched == 100_000
