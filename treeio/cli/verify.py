"""`treeio verify`"""

import json
from pathlib import Path
from typing import Annotated

import typer

import treeio
from treeio.cli.options import JsonOption, ModelArgument
from treeio.cli.progress import announce_compiling
from treeio.cli.table_options import DataOption

NativeOption = Annotated[bool, typer.Option("--native", help="Also run the file in XGBoost, LightGBM or onnxruntime.")]


def verify(
    model: ModelArgument,
    other: Annotated[Path, typer.Argument(metavar="OTHER", help="The model file to compare it with.")],
    data: DataOption = None,
    native: NativeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Check that two models agree, on rows that reach every leaf and threshold. Exits with 1 if they do not.

    Example: treeio verify model.json model.txt --data rows.csv --native
    """
    announce_compiling()
    result = treeio.verify(model, other, data, native=native)
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)
    raise typer.Exit(0 if result else 1)
