"""What the commands that show a model have in common."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from treeio.errors import InputError
from treeio.files import replacing

if TYPE_CHECKING:
    import polars as pl

    from treeio.inspection.display import Result
    from treeio.layout import Ensemble

TreeOption = Annotated[int, typer.Option(help="Which tree, from 0. A negative number counts from the end.")]
RowOption = Annotated[int, typer.Option(min=0, help="Which row of the data, from 0.")]
DepthOption = Annotated[int | None, typer.Option(min=0, help="Leave out what lies deeper. The root is at depth 0.")]
ByOption = Annotated[
    str, typer.Option(metavar="MEASURE", help="Rank by splits, total_gain, mean_gain, total_cover or mean_cover.")
]


def show(result: Result, as_json: bool) -> None:
    if as_json:
        write(None, [result.to_json(), "\n"])
    elif sys.stdout.isatty():
        from rich.console import Console

        Console().print(result, soft_wrap=True)
    else:
        typer.echo(str(result))


def write(output: Path | None, pieces: Iterable[str]) -> None:
    """Write UTF-8 to a file, whole or not at all, or else to standard output."""
    encoded = (piece.encode() for piece in pieces)
    if output is None:
        sys.stdout.buffer.writelines(encoded)
        sys.stdout.buffer.flush()
    else:
        with replacing(output) as draft, draft.open("wb") as file:
            file.writelines(encoded)


def refuse_terminal(output: Path | None, example: str) -> None:
    """A picture or a page may go into a pipe, but would only flood a terminal."""
    if output is None and sys.stdout.isatty():
        raise InputError(f"Name the file to write, as in -o {example}.")


def read_row(data: Path, ensemble: Ensemble, row: int, missing: float | None) -> pl.DataFrame:
    """One row of a file, which is read no farther than that."""
    from treeio.tables.reading import read_batches

    passed = 0
    for batch in read_batches(data, ensemble, missing=missing):
        if row < passed + len(batch.table):
            return batch.table.slice(row - passed, 1)
        passed += len(batch.table)
    raise InputError(f"There is no row {row} in {data}. It has {passed:,}, numbered from 0.")
