"""Annotation files as GeoDataFrames."""

import json
from pathlib import Path

import numpy as np
from geopandas import GeoDataFrame

from rasterpoly.adapters.tables.columns import exact_column
from rasterpoly.core.geometries import polygons_of
from rasterpoly.core.options import Options, PathLike
from rasterpoly.core.signatures import public
from rasterpoly.masks.formats import read_dataset
from rasterpoly.masks.frame_layout import ABOUT, COUNTED_OFF, OWN_COLUMNS, RENAMED
from rasterpoly.masks.images import Images


@public()
def read_annotations(path: PathLike, *, images: Images | None = None) -> GeoDataFrame:
    """Read a COCO file, a COCO results file or a YOLO dataset, with every geometry valid.

    Parameters
    ----------
    path
        A COCO .json file; or a YOLO dataset's folder or YAML, or a folder or .txt file of labels.
    images
        Where to find the images' sizes: their folder, a mapping of names to (width, height), or
        one such size for all. By default, YOLO's are in `images`, beside `labels`. For a results
        file, give the annotation file that it was made for, which also has the names.

    Returns
    -------
    GeoDataFrame
        A row for each annotation: `image`, `width`, `height`, `category`, its ids and its other
        fields, such as `score` or `iscrowd`, and `geometry` in pixels. An image with no
        annotation has a row with no category and no geometry.
    """
    dataset = read_dataset(Path(path), images, Options())
    pictures = {each["id"]: each for each in dataset.images}
    names = {each["id"]: each["name"] for each in dataset.categories}
    used = {each["image_id"] for each in dataset.annotations}
    rows = dataset.annotations + [{"image_id": number} for number in pictures if number not in used]
    columns = {
        column: [pictures[row["image_id"]][key] for row in rows]
        for column, key in (("image", "file_name"), ("width", "width"), ("height", "height"))
    }
    columns["category"] = [names.get(row.get("category_id")) for row in rows]
    for key in dict.fromkeys(
        ["id", "image_id", "category_id", *(key for row in rows for key in row)]
    ):
        name = RENAMED + key if key in OWN_COLUMNS else key
        columns[name] = exact_column([row.get(key) for row in rows])
    if not dataset.has_own_ids:  # after a merge, nothing would tell that these were made up
        del columns["image_id"]
    geometries = np.full(len(rows), None)
    geometries[: len(dataset.annotations)] = polygons_of(dataset.geometry)
    frame = GeoDataFrame(columns, geometry=geometries)
    about = dataset.about | {"images": dataset.images, "categories": dataset.categories}
    if not dataset.has_own_ids:
        about[COUNTED_OFF] = True
    frame.attrs[ABOUT] = json.dumps(about)
    return frame
