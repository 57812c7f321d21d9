"""`treeio importance`."""

from typing import Annotated

import typer

import treeio
from treeio.cli.options import JsonOption, ModelArgument
from treeio.cli.showing import ByOption, show


def importance(
    model: ModelArgument,
    by: ByOption = "total_gain",
    top: Annotated[int, typer.Option(min=1, help="How many features and pairs to show.")] = 30,
    as_json: JsonOption = False,
) -> None:
    """Rank the features by splits, gain or cover, and list the strongest pairs.

    Example: treeio importance model.json --by splits --top 10
    """
    show(treeio.load(model).importance().ranked(by, top), as_json)
