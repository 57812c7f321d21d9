"""`treeio trace`."""

from typing import Annotated

import typer

from treeio.cli.options import JsonOption, ModelArgument, RoundsOption, parse_rounds
from treeio.cli.progress import announce_compiling
from treeio.cli.showing import RowOption, TreeOption, read_row, show
from treeio.cli.table_options import DataArgument, LabelsOption, MissingOption, load_labelled


def trace(
    model: ModelArgument,
    data: DataArgument,
    row: RowOption = 0,
    tree: TreeOption = 0,
    full: Annotated[bool, typer.Option("--all", help="Show every round.")] = False,
    rounds: RoundsOption = None,
    missing: MissingOption = None,
    labels: LabelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Follow one row through a tree, and its score from the base score to the prediction.

    Example: treeio trace model.json customers.csv --row 12 --tree 3
    """
    loaded = load_labelled(model, labels)
    announce_compiling()
    traced = loaded.trace(read_row(data, loaded.ensemble, row, missing), tree, parse_rounds(rounds), missing)
    show(traced.in_full() if full else traced, as_json)
