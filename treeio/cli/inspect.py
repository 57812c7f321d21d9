"""`treeio inspect`."""

from typing import Annotated

import typer

from treeio.cli.options import JsonOption, ModelArgument
from treeio.cli.showing import show
from treeio.cli.table_options import LabelsOption, load_labelled


def inspect(
    model: ModelArgument,
    full: Annotated[bool, typer.Option("--all", help="Show every feature, label and parameter.")] = False,
    labels: LabelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say what a model predicts, from what, how, and what to watch out for.

    Example: treeio inspect model.json
    """
    summary = load_labelled(model, labels).summary()
    show(summary.in_full() if full else summary, as_json)
