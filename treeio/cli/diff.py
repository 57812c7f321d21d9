"""`treeio diff`."""

from pathlib import Path
from typing import Annotated

import typer

import treeio
from treeio.cli.options import JsonOption
from treeio.cli.progress import announce_compiling
from treeio.cli.showing import show
from treeio.cli.table_options import DataOption, KeepOption, MissingOption, load_labelled


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A model file.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="A model file, in the same format or another.")],
    data: DataOption = None,
    keep: KeepOption = None,
    missing: MissingOption = None,
    old_labels: Annotated[Path | None, typer.Option(metavar="FILE", help="As --labels in predict, for OLD.")] = None,
    new_labels: Annotated[Path | None, typer.Option(metavar="FILE", help="The same for NEW.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Say what changed between two models, and with --data, how far the scores moved and on which rows.

    Example: treeio diff march.json april.txt --data customers.csv --keep id
    """
    before, after, table = load_labelled(old, old_labels, missing), load_labelled(new, new_labels, missing), None
    if data:
        from treeio.tables.reading import read_table

        announce_compiling()
        table = read_table(data, before.ensemble, after.ensemble, keep=keep or ())
    show(treeio.diff(before, after, table, keep or ()), as_json)
