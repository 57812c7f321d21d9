"""Arguments and options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

import typer

from treeio.errors import InputError
from treeio.files import refuse_unwritable
from treeio.layout import Rounds


def _checked_output(output: Path | None) -> Path | None:
    """A path that cannot be written is refused before the work, and `-` is standard output."""
    if output is None or str(output) == "-":
        return None
    refuse_unwritable(output)
    return output


def refuse_standard_output(output: Path) -> None:
    if str(output) == "-":
        raise InputError("A model cannot go to standard output. Give the name of a file.")


ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file, gzipped or not.")]
OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", callback=_checked_output, help="Write here instead of to standard output."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ThreadsOption = Annotated[int | None, typer.Option(min=1, help="How many threads to use.", show_default="every core")]
RoundsOption = Annotated[
    str | None,
    typer.Option(metavar="all|best|N", help="The boosting rounds to use.", show_default="those its author used"),
]


def parse_rounds(text: str | None) -> Rounds:
    match text:
        case None | "all" | "best":
            return text
        case _ if text.isdecimal():
            return int(text)
    raise InputError(f"--rounds must be all, best or a count, not {text!r}.")
