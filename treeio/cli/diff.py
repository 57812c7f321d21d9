"""`treeio diff`."""

from pathlib import Path
from typing import Annotated

import typer

import treeio
from treeio.cli.options import JsonOption
from treeio.cli.progress import announce_compiling
from treeio.cli.showing import show
from treeio.cli.table_options import DataOption, KeepOption


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A model file.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="A model file, in the same format or another.")],
    data: DataOption = None,
    keep: KeepOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say what changed between two models, and with --data, how far the scores moved and on which rows.

    Example: treeio diff march.json april.txt --data customers.csv --keep id
    """
    before, after, table = treeio.load(old), treeio.load(new), None
    if data:
        from treeio.tables.reading import read_table

        announce_compiling()
        table = read_table(data, before.ensemble, after.ensemble, keep=keep or ())
    show(treeio.diff(before, after, table, keep or ()), as_json)
