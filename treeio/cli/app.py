"""Gather the commands, and turn errors into messages."""

import gc
import os
import re
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from treeio.cli.interrupts import exit_after_interrupts
from treeio.errors import TreeioError
from treeio.wording import printable

COMMANDS = (
    *("inspect", "dump", "importance", "trace", "plot", "report", "diff"),
    *("predict", "explain", "convert", "verify", "train"),
)
_CLOSED_PIPE = 141
"""What a shell reports for a program that SIGPIPE ended."""


def build_app(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    """The command NAME is the function NAME in the module `treeio.cli.NAME`."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback()(_treeio)
    for name in commands:
        app.command(name)(getattr(import_module(f"treeio.cli.{name}"), name))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"treeio {version('treeio-gbdt')}")
        raise typer.Exit


def _treeio(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Inspect, score, explain, convert and train gradient-boosted tree models.

    Example: treeio inspect model.json
    """


def main() -> None:
    gc.set_threshold(200_000)  # Collecting during the imports, and at exit, would be a third of a short run.
    sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115 (Python gives `None` for a closed one.)
    chosen = [name for name in sys.argv[1:2] if name in COMMANDS]  # Import only the command that will run.
    warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
    exit_after_interrupts(2 if chosen == ["train"] else 1)  # Training takes the first as a call to save its rounds.
    app = build_app(chosen or COMMANDS)
    try:
        _run(app)
    except BrokenPipeError:
        sys.exit(_CLOSED_PIPE)
    except TreeioError as error:
        _fail(_with_flags(str(error), app))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
    except MemoryError:
        _fail("There is not enough memory. Give fewer rows, or use a machine with more.")
    finally:
        _drop_unwritten()
        gc.freeze()


def _run(app: typer.Typer) -> None:
    try:
        app(prog_name="treeio")
    except SystemExit as ending:
        if isinstance(ending.__context__, BrokenPipeError):  # Typer and rich exit with 1, which is for `verify`.
            raise ending.__context__ from None
        sys.stdout.flush()
        raise


def _with_flags(message: str, app: typer.Typer) -> str:
    """The library's messages name Python arguments, as in `rounds` or unseen="warn". Here those are options."""
    commands = typer.main.get_group(app).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}

    def spell(found: re.Match[str]) -> str:
        flag = f"--{(found[1] or found[2]).replace('_', '-')}"
        return found[0] if flag not in flags else flag if found[1] else f"{flag} {found[3]}"

    return re.sub(r'`(\w+)`|(?<= )(\w+)="(\w+)"', spell, message)


def _drop_unwritten() -> None:
    """Python would try a failed stream again as it exits, then complain and change the status."""
    for stream in filter(None, [sys.__stdout__, sys.__stderr__]):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()


def _fail(message: str) -> None:
    with suppress(OSError):
        _say(message)
    sys.exit(2)


def _say(message: str) -> None:
    print("treeio:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
