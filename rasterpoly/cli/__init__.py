"""The command line. Commands import the heavy libraries only when they run."""

import ctypes
import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

import click

from rasterpoly import __version__
from rasterpoly.cli import annotate, join, outline, rasterize, shared, stats, validate, vectorize

_M_ARENA_MAX = -8


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="rasterpoly")
def commands() -> None:
    """Rasters to valid polygons, and points to the polygons that hold them."""


for module in (vectorize, join, stats, rasterize, validate, annotate, outline):
    commands.add_command(module.command)


def run(arguments: list[str] | None = None) -> int:
    """Run a command and return its status. Bad input gives one line, not a traceback."""
    try:
        return int(commands.main(arguments, "rasterpoly", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except click.Abort:
        return _fail("interrupted; no partial output was left", 130)
    except MemoryError as error:
        return _fail(f"out of memory: {error}", 1)
    except (ValueError, TypeError, OSError, LookupError) as error:
        name = (sys.argv[1:] if arguments is None else arguments)[0]
        return _fail(str(error), 1, commands.commands.get(name))


def _fail(message: str, status: int, command: click.Command | None = None) -> int:
    with suppress(OSError):  # the terminal may be gone
        click.echo(shared.complaint(message, command), err=True)
    return status


def _hang_up(number: int, _frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)  # the terminal and the shell may each send one
    raise KeyboardInterrupt


def _share_one_heap() -> None:
    """glibc gives each thread a heap of its own, and what one frees the others cannot use."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 1)


def main() -> NoReturn:
    signal.signal(
        signal.SIGTERM, signal.default_int_handler
    )  # so that staged files are cleared away
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, _hang_up)
    if sys.stderr is None:  # closed by the caller
        sys.stderr = io.StringIO()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we use none, and starting them takes time
    _share_one_heap()
    gc.disable()  # until `shared.call`: importing makes many objects and no garbage
    status = run()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(status)  # every file is closed, and unloading the libraries would only take time
