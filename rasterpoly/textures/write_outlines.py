"""The outlines of many images, in one file."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd

from rasterpoly.adapters.rasters.pictures import SUFFIXES, files_in
from rasterpoly.core.checks import check_count
from rasterpoly.core.flat import Flat
from rasterpoly.core.geometries import polygons_of
from rasterpoly.core.jit import Array
from rasterpoly.core.options import PathLike
from rasterpoly.core.progress import with_progress
from rasterpoly.core.signatures import options_for, public
from rasterpoly.core.threads import ordered_map, thread_count
from rasterpoly.export.formats import FORMATS
from rasterpoly.export.output import Output, OutputOptions
from rasterpoly.export.staging import staged
from rasterpoly.textures.convex import convex_pieces
from rasterpoly.textures.cutter import Cutter, OutlineOptions
from rasterpoly.textures.parts import Parts
from rasterpoly.textures.sprites import Sprite, contact_sheet, svg, vertex_lists
from rasterpoly.textures.texture import read_texture

_DRAWINGS = {".json": vertex_lists, ".svg": svg}


class OutlineFileOptions(OutlineOptions, OutputOptions, total=False):
    """`write_outlines` takes the options of both `outline` and `write`."""


class OutlineCounts(NamedTuple):
    """The numbers of `polygons` written, of `images` outlined, and of images that `failed`."""

    polygons: int
    images: int
    failed: int


@public(Cutter, Output)
def write_outlines(
    images: PathLike | Iterable[PathLike],
    path: PathLike,
    *,
    convex: bool = False,
    piece_vertices: int | None = 8,
    on_error: Callable[[Exception], object] | None = None,
    **options: Unpack[OutlineFileOptions],
) -> OutlineCounts:
    """Outline image files, and write them all to one file for a game engine or drawing program.

    Parameters
    ----------
    images
        The path of an image or of a folder of images, or a list of such paths.
    path
        A .json file of vertex lists, an .svg file, or any other format of `write`.
    convex, piece_vertices
        Whether to split the parts as `convex_parts` does, and the most vertices in a piece.
    on_error
        A function to call with the error of each bad image; the other images, if there are any, are
        then written. By default the error is raised, and nothing is written.
    threshold, background, tolerance, solid, min_area, grid, simplify, min_turn, max_vertices
        As in `outline`, and so are `enclose`, `origin` and `scale`.
    overwrite, to_crs, precision, rfc7946, preview, threads, progress
        As in `write`. A `preview` shows the outlines over their images.

    Returns
    -------
    OutlineCounts
        The numbers of `polygons` written, of `images` outlined, and of images that `failed`.
    """
    cutter = Cutter(**options_for(Cutter, options))
    if piece_vertices is not None:
        check_count("piece_vertices", piece_vertices, least=3)
    given = [images] if isinstance(images, str | os.PathLike) else list(images)
    if not given:
        raise ValueError("images is empty; expected the path of at least one image or folder")
    files = [file for each in given for file in _images_in(os.fspath(each))]
    output = Output.of(os.fspath(path), options, files, suffixes={*FORMATS, *_DRAWINGS})
    draw = _DRAWINGS.get(output.target.suffix.lower())
    if draw and (output.precision is not None or output.to_crs is not None):
        raise ValueError(f"{path} is a drawing, which is neither rounded nor reprojected")
    threads = thread_count(output.threads)
    cutter = replace(cutter, threads=max(1, threads // len(files)))

    def attempt(file: str) -> Sprite | Exception:
        try:
            return _cut(file, cutter, convex, piece_vertices, output.preview is not None)
        except (ValueError, TypeError, OSError) as error:
            return error

    sprites, outcomes = [], ordered_map(attempt, files, threads, ahead=2 * threads)
    for outcome in with_progress(outcomes, len(files), "outline", output.progress, "image"):
        if isinstance(outcome, Sprite):
            sprites.append(outcome)
        elif on_error is None:
            raise outcome
        else:
            on_error(outcome)
    if sprites and draw:
        with staged(path, output.overwrite) as temporary:
            temporary.write_bytes(draw(sprites))
    elif sprites:
        frames = [each.parts.to_frame().assign(image=each.name) for each in sprites]
        replace(output, preview=None).write_frame(pd.concat(frames, ignore_index=True))
    if sprites and output.preview is not None:
        output.draw(*contact_sheet(sprites))
    polygons = sum(len(each.on_image.kinds) for each in sprites)
    return OutlineCounts(polygons, len(sprites), len(files) - len(sprites))


def _images_in(name: str) -> list[str]:
    if not Path(name).is_dir():
        return [name]
    found = files_in(Path(name), SUFFIXES, nested=False)
    if not found:
        raise FileNotFoundError(f"the folder {name} has no images")
    return [str(Path(name, each)) for each in found]


def _cut(file: str, cutter: Cutter, convex: bool, most: int | None, is_shown: bool) -> Sprite:
    texture = read_texture(file, cutter.background is not None)
    shapes, columns = cutter.cut(texture)
    pixels = columns.pop("pixels")
    columns |= {"part": np.arange(len(pixels)), "pixels": pixels}
    if convex:  # the first triangles come from GEOS
        shapes, rows = convex_pieces(polygons_of(shapes), most)
        columns = {name: column[rows] for name, column in columns.items()}
    on_image = shapes
    if cutter.grid is not None:
        on_image = _on_sheet(shapes, columns["frame"], cutter.grid, texture.size[0])
    parts = cutter.to_world(Parts(shapes, columns), texture)
    return Sprite(file, texture.size, parts, on_image, texture.rgba() if is_shown else None)


def _on_sheet(shapes: Flat, frames: Array, grid: tuple[int, int], width: int) -> Flat:
    """Polygons moved from their own frames' coordinates to the whole sheet's."""
    row, column = np.divmod(frames, max(1, width // grid[0]))
    sizes = np.diff(shapes.ring_offsets[shapes.part_offsets])
    corners = np.repeat(np.column_stack([column, row]) * grid, sizes, axis=0)
    return shapes._replace(coords=shapes.coords + corners)
