"""Gather the commands, and turn errors into messages."""

import gc
import sys
import warnings
from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec

import typer

from treeio.errors import TreeioError

COMMANDS = (
    *("inspect", "dump", "importance", "trace", "plot", "report", "diff"),
    *("predict", "explain", "convert", "verify", "train"),
)


def build_app(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    """The command NAME is the function NAME in the module `treeio.cli.NAME`."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Inspect, score, explain, convert and train gradient-boosted tree models.")(lambda: None)
    for name in commands:
        if find_spec(f"treeio.cli.{name}"):
            app.command(name)(getattr(import_module(f"treeio.cli.{name}"), name))
    return app


def main() -> None:
    gc.set_threshold(200_000)  # Collecting during the imports, and at exit, would be a third of a short run.
    chosen = [name for name in sys.argv[1:2] if name in COMMANDS]  # Import only the command that will run.
    warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
    try:
        build_app(chosen or COMMANDS)(prog_name="treeio")
    except TreeioError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
    finally:
        gc.freeze()


def _fail(message: str) -> None:
    _say(message)
    sys.exit(2)


def _say(message: str) -> None:
    # Names from a file may hold terminal escapes.
    printable = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message)
    print(f"treeio: {printable}", file=sys.stderr)
