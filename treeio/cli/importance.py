"""`treeio importance`."""

from typing import Annotated

import typer

from treeio.cli.options import JsonOption, ModelArgument
from treeio.cli.showing import ByOption, show
from treeio.cli.table_options import load_labelled


def importance(
    model: ModelArgument,
    by: ByOption = "total_gain",
    top: Annotated[int, typer.Option(min=1, help="How many features and pairs to show.")] = 30,
    as_json: JsonOption = False,
) -> None:
    """Rank the features by splits, gain or cover, and list the strongest pairs.

    Example: treeio importance model.json --by splits --top 10
    """
    show(load_labelled(model, None).importance().ranked(by, top), as_json)
