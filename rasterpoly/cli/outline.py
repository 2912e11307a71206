"""`rasterpoly outline`."""

import re
from pathlib import Path
from typing import Any

import click

from rasterpoly.cli import shared

_SUFFIXES = (".geojson", ".json", ".svg")
_IMAGE_SUFFIXES = {".png", ".gif", ".bmp", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".tga"}


def _colour(text: str) -> Any:
    return [int(level) for level in text.split(",")] if re.fullmatch(r"[\d, ]+", text) else text


@click.command("outline")
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@click.argument("out")
@click.option("--threshold", type=shared.NUMBER, help="Solid above this alpha; 127 by default.")
@click.option(
    "--background",
    type=shared.parsed("colour", _colour),
    help="To flood in from the border: white, #ff00ff or 255,0,255.",
)
@click.option(
    "--tolerance", type=shared.NUMBER, help="How far a channel may differ from it; 16 by default."
)
@click.option("--solid", is_flag=True, help="Fill the holes.")
@click.option("--min-area", type=shared.NUMBER, help="Leave out parts with fewer pixels.")
@click.option(
    "--grid",
    type=shared.parsed("WxH", lambda text: tuple(map(int, re.split("[xX,]", text)))),
    help="The size of a sprite sheet's frames.",
)
@shared.boundary_flags
@click.option("--max-vertices", type=int, help="For each part, its holes included.")
@click.option("--enclose", is_flag=True, help="Never cut off a solid pixel.")
@click.option(
    "--origin",
    type=click.Choice(["top-left", "bottom-left", "center"]),
    help="y runs up unless it is top-left.",
)
@click.option("--scale", type=shared.NUMBER, help="World units per pixel.")
@click.option("--convex", is_flag=True, help="Split the parts into convex pieces.")
@click.option(
    "--piece-vertices", type=int, default=8, show_default=True, help="The most in a convex piece."
)
@shared.picture_flags
def command(
    images: tuple[str, ...],
    out: str,
    convex: bool,
    piece_vertices: int,
    overwrite: bool,
    preview: str | None,
    **flags: Any,
) -> int:
    """Outline the solid pixels of images, or of the images in folders.

    OUT is .geojson, .svg, .json (plain vertex lists), or - for GeoJSON on standard output. A bad
    image is reported, the rest are written, and the status is 1.
    """
    import pandas as pd

    from rasterpoly.export.files import STANDARD_OUTPUT, write
    from rasterpoly.export.staging import check_target, staged
    from rasterpoly.textures import sprites as formats
    from rasterpoly.textures.outline import Cutter, outline

    paths = [path for image in images for path in _images_in(image)]
    shared.check_files(paths, out, preview, overwrite)
    suffix = ".geojson" if out == STANDARD_OUTPUT else check_target(out, _SUFFIXES, overwrite)
    shared.get_ready()
    cutter = Cutter(**(outline.__kwdefaults__ or {}) | shared.given(flags))
    sprites = []
    for path in paths:
        try:
            sprites.append(
                _cut(path, cutter, piece_vertices if convex else None, preview is not None)
            )
        except (ValueError, TypeError, OSError) as error:
            shared.report(f"rasterpoly: {' '.join(str(error).split())}")
    if not sprites:
        return 1

    if suffix == ".geojson":
        write(
            pd.concat([each.parts.assign(image=each.name) for each in sprites], ignore_index=True),
            out,
            overwrite=overwrite,
        )
    else:
        with staged(out, overwrite) as draft:
            draft.write_bytes(
                formats.svg(sprites) if suffix == ".svg" else formats.vertex_lists(sprites)
            )
    if preview:
        from rasterpoly.export import picture

        outlines, sheet = formats.contact_sheet(sprites)
        picture.preview(outlines, preview, source=sheet, overwrite=overwrite)
    shared.report(
        f"{sum(len(each.parts) for each in sprites):,} polygons from {len(sprites):,} of "
        f"{len(paths):,} images to {out}"
    )
    return 1 if len(sprites) < len(paths) else 0


def _images_in(name: str) -> list[str]:
    if not Path(name).is_dir():
        return [name]
    found = sorted(
        str(path) for path in Path(name).iterdir() if path.suffix.lower() in _IMAGE_SUFFIXES
    )
    if not found:
        raise FileNotFoundError(f"the folder {name} has no images")
    return found


def _cut(path: str, cutter: Any, piece_vertices: int | None, shown: bool) -> Any:
    import numpy as np
    import shapely

    from rasterpoly.textures.convex import convex_parts
    from rasterpoly.textures.sprites import Sprite
    from rasterpoly.textures.texture import read_texture

    texture = read_texture(path, cutter.background is not None)
    parts = cutter.cut(texture)
    parts.insert(len(parts.columns) - 2, "part", range(len(parts)))
    if piece_vertices is not None:
        parts = convex_parts(parts, max_vertices=piece_vertices)
    on_image = parts.geometry.to_numpy()
    if cutter.grid:
        row, column = np.divmod(
            parts["frame"].to_numpy(), max(1, texture.size[0] // cutter.grid[0])
        )
        corners = np.repeat(
            np.column_stack([column, row]) * cutter.grid,
            shapely.get_num_coordinates(on_image),
            axis=0,
        )
        on_image = shapely.transform(on_image, lambda xy: xy + corners)
    return Sprite(
        path,
        texture.size,
        cutter.to_world(parts, texture),
        on_image,
        texture.rgba() if shown else None,
    )
