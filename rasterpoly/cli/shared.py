"""Flags and habits that the commands share."""

import gc
import logging
import os
import re
import sys
from collections.abc import Callable
from typing import Any, TypeVar, get_args

import click

from rasterpoly.core.options import BAND_WORDS, Units

Result = TypeVar("Result")
Decorator = Callable[[Any], Any]


def parsed(description: str, parse: Callable[[str], object]) -> click.ParamType:
    class Parsed(click.ParamType):
        name = description

        def convert(
            self, value: object, parameter: click.Parameter | None, context: click.Context | None
        ) -> object:
            try:
                return parse(value) if isinstance(value, str) else value
            except ValueError:
                self.fail(f"expected {description}; got {value!r}", parameter, context)

    return Parsed()


def number(text: str) -> float:
    """Whole numbers stay exact."""
    try:
        return int(text)
    except ValueError:
        return float(text)


def number_or(**words: object) -> click.ParamType:
    return parsed(
        "|".join(["number", *words]),
        lambda text: words[text.lower()] if text.lower() in words else number(text),
    )


NUMBER = parsed("number", number)
NUMBERS = parsed("n,n,...", lambda text: [number(each) for each in text.split(",")])


def flags(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _affine(text: str) -> Any:
    from affine import Affine

    a, b, c, d, e, f = map(float, text.split(","))
    return Affine(a, b, c, d, e, f)


def _bands(text: str) -> Any:
    if text.lower() in BAND_WORDS:
        return text.lower()
    return [int(each) for each in text.split(",")] if "," in text else int(text)


def _edges(text: str) -> Any:
    """A bare number stays one, to be refused, since it may be meant as a count of classes."""
    edges = [number(each) for each in text.strip("[]").split(",")]
    return edges if len(edges) > 1 or text.startswith("[") else edges[0]


def _classes(text: str) -> Any:
    return [None if each.strip().lower() == "none" else number(each) for each in text.split(",")]


def _new_values(text: str) -> Any:
    """Pairs such as 11=1,12=none, or else a file's path."""
    if os.path.exists(text) or not re.match(r"[\s{]*[-+]?[\d.]+\s*([=:,]|$)", text):  # noqa: PTH110
        return text
    pairs = [each.split("=") for each in text.split(",")]
    found = {(number(old), _classes(new)[0]) for old, new in pairs}
    if len(dict(found)) < len(found):
        raise ValueError
    return dict(found)


def _scale(text: str) -> Any:
    """Scales are whole numbers, so in 1:50.000 the point marks thousands, as in much of Europe."""
    text = re.sub(r"^1\s*[:/]", "", text.strip()).strip()
    is_grouped = re.fullmatch(r"\d{1,3}([,.'\s])\d{3}(\1\d{3})*", text)
    return number(re.sub(r"\D", "", text) if is_grouped else text)


BANDS = parsed("n,...|all|alpha|rgb", _bands)
NAMES = parsed("name,...", lambda text: [name.strip() for name in text.lower().split(",")])

variable_flag = click.option("--variable", help="Where a netCDF file has several.")
placing_flags = flags(
    click.option(
        "--transform",
        type=parsed("a,b,c,d,e,f", _affine),
        help="In Affine's order, in place of the raster's.",
    ),
    click.option(
        "--crs", help="In place of the raster's, such as EPSG:32612. It does not reproject."
    ),
)
nodata_flag = click.option(
    "--nodata",
    type=number_or(none=None),
    help="The stored value to leave out, in place of the file's.",
)
threads_flag = click.option("--threads", type=int, help="One per core by default.")
simplify_flag = click.option(
    "--simplify", type=number_or(lossless="lossless"), help="The furthest that a boundary may move."
)
boundary_flags = flags(
    simplify_flag,
    click.option("--min-turn", type=NUMBER, help="Then drop vertices that turn by fewer degrees."),
)
fill_holes_flag = click.option(
    "--fill-holes",
    type=number_or(all=True, true=True),
    is_flag=False,
    flag_value="all",
    help="Fill smaller enclosed patches of left-out pixels; alone, fill all.",
)
curve_flags = flags(
    click.option("--smooth", type=NUMBER, help="Lastly, make fair curves; a strength up to 8."),
    click.option("--square", type=NUMBER, help="Make right angles, moving walls at most this far."),
    click.option(
        "--subpixel",
        is_flag=True,
        help="Put borders where levels or scores are crossed.",
    ),
)
raster_flags = flags(
    click.option(
        "--band",
        type=parsed("|".join(["n,...", *BAND_WORDS]), _bands),
        help="Which band, page, file or time step to read, or several. argmax takes the band with "
        "the highest score, and combine the patches that are equal in every band.",
    ),
    variable_flag,
    click.option(
        "--mask",
        metavar="FILE",
        help="Polygons in any CRS, or a raster that is not 0 where pixels count.",
    ),
    nodata_flag,
    click.option(
        "--reclass",
        type=parsed("old=new,...|CSV", _new_values),
        help="First change values, as in 11=1,12=1,90=none.",
    ),
    click.option("--values", type=NUMBERS, help="Keep only these values."),
    click.option("--threshold", type=NUMBER, help="Vectorize the pixels above this."),
    click.option("--bins", type=parsed("n,n,...", _edges), help="Class edges for continuous data."),
    click.option(
        "--connectivity",
        type=int,
        metavar="4|8",
        help="With 8, pieces that meet at a corner are one.",
    ),
    click.option(
        "--map-scale",
        type=parsed("1:n", _scale),
        help="Generalize for a map printed at this scale, such as 1:50000.",
    ),
    click.option("--min-width", type=NUMBER, help="Narrower tails, slits and necks go."),
    click.option("--min-area", type=NUMBER, help="A smaller region joins a neighbour."),
    click.option(
        "--protect",
        type=parsed("n,n,...", _classes),
        help="Take nothing from these values; none is for left-out pixels.",
    ),
    fill_holes_flag,
    boundary_flags,
    curve_flags,
    click.option(
        "--units",
        type=click.Choice(get_args(Units), case_sensitive=False),
        metavar="pixel|map|metre",
        help="Of --min-width, --min-area, --fill-holes, --simplify and --square.",
    ),
    click.option("--dissolve", is_flag=True, help="One row per value."),
    click.option(
        "--columns", type=NAMES, help="Add any of name, color, area, range and confidence."
    ),
    click.option("--legend", metavar="CSV", help="Values, names and colours, in place of its own."),
    threads_flag,
)
overwrite_flag = click.option("--overwrite", is_flag=True, help="Replace files that exist.")
picture_flags = flags(
    overwrite_flag,
    click.option("--preview", metavar="FILE", help="Draw the result in a .png, .svg or .pdf."),
)
precision_flag = click.option("--precision", type=int, help="GeoJSON: decimals to round to.")
to_crs_flag = click.option("--to-crs", help="Reproject the result, such as to EPSG:32632.")
output_flags = flags(
    to_crs_flag,
    precision_flag,
    click.option(
        "--keep-crs",
        "rfc7946",
        is_flag=True,
        flag_value=False,
        default=True,
        help="GeoJSON: keep the CRS, not longitude and latitude.",
    ),
    picture_flags,
)
layer_flag = click.option("--layer", help="Where the file of polygons has several layers.")


def complaint(message: str, command: click.Command | None = None) -> str:
    """One line, with the library's advice, such as ``overwrite=True``, in a command's flags."""
    for flag in command.params if command else ():
        if not isinstance(flag, click.Option):
            continue
        # A path may start with a folder such as band=1.
        option, spelling = rf"(?<![^\s(]){flag.name}=(?!\S*[/\\])", flag.opts[-1]
        # A switch takes the place of the value too, and any other flag goes before it.
        message = re.sub(rf"{option}(True|False|(?=[\s,;)]|$))", spelling, message)
        message = re.sub(option, f"{spelling} ", message)
    return f"rasterpoly: {' '.join(message.split())}"


def report(message: str) -> None:
    click.echo(message, err=True)


def call(function: Callable[..., Result], *arguments: Any, **flags: Any) -> Result:
    """A public function, with only the flags that were typed, so that the defaults stand once."""
    source = click.get_current_context().get_parameter_source
    given = {
        name: value
        for name, value in flags.items()
        if source(name) != click.core.ParameterSource.DEFAULT
    }
    _get_ready(given.get("threads"))
    log, handler = logging.getLogger("rasterpoly"), logging.StreamHandler(sys.stderr)
    log.addHandler(handler)  # it shows notes, such as a CRS that had to be assumed
    try:
        return function(*arguments, progress=sys.stderr.isatty(), **given)
    finally:
        log.removeHandler(handler)


def _get_ready(threads: int | None) -> None:
    """Limit the libraries' threads, restart the collector, and explain a slow first run."""
    if threads is not None:
        import pyarrow

        from rasterpoly.core.threads import thread_count

        threads = thread_count(threads)
        pyarrow.set_cpu_count(threads)
        pyarrow.set_io_thread_count(threads)
        os.environ["OGR_GPKG_NUM_THREADS"] = str(threads)
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    if not sys.stderr.isatty():
        return
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, _event: event.Event) -> None:
            if not self.said:
                self.said = True
                report("\rCompiling for this machine; that takes some seconds, and happens once.")

        def on_end(self, _event: event.Event) -> None:
            pass

    event.register("numba:compile", Announcer())
