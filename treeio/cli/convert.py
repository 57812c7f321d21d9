"""`treeio convert`"""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from treeio.cli.options import JsonOption, ModelArgument, RoundsOption, parse_rounds, refuse_standard_output
from treeio.cli.progress import announce_compiling
from treeio.cli.table_options import DataOption, LabelsOption, MissingOption, load_labelled
from treeio.cli.verify import NativeOption
from treeio.errors import InputError
from treeio.files import refuse_overwriting

_EXPORTS = "ONNX, SQL and C"
_UNVERIFIED = "It is not verified, as treeio does not read this format. Of the exports, only ONNX can be, by --native."


def convert(
    model: ModelArgument,
    output: Annotated[
        Path | None, typer.Argument(metavar="OUT", help="A .treeio, .json, .ubj, .txt, .onnx, .sql or .c file.")
    ] = None,
    named_output: Annotated[Path | None, typer.Option("--output", "-o", help="Another way to give OUT.")] = None,
    format: Annotated[
        str | None,
        typer.Option(
            "--format", "-f", help="treeio, xgboost, lightgbm, onnx, sql or c.", show_default="by OUT's suffix"
        ),
    ] = None,
    rounds: RoundsOption = None,
    margin: Annotated[
        bool, typer.Option("--margin", help="Write a model that gives the scores before the link.")
    ] = False,
    missing: MissingOption = None,
    labels: LabelsOption = None,
    codes: Annotated[
        bool, typer.Option("--codes", help="Write a model that takes category codes, not labels.")
    ] = False,
    data: DataOption = None,
    native: NativeOption = False,
    as_json: JsonOption = False,
    portable: Annotated[
        bool, typer.Option("--portable", help="XGBoost: for releases before 3.1, put base scores into the trees.")
    ] = False,
    precision: Annotated[
        str | None, typer.Option(help="ONNX: the input's type, float64 or float32.", rich_help_panel=_EXPORTS)
    ] = None,
    named_inputs: Annotated[
        bool, typer.Option("--named-inputs", help="ONNX: an input for each feature.", rich_help_panel=_EXPORTS)
    ] = False,
    dialect: Annotated[
        str | None, typer.Option(help="SQL: duckdb, postgresql or sqlite.", rich_help_panel=_EXPORTS)
    ] = None,
    table: Annotated[str | None, typer.Option(help="SQL: the table to score.", rich_help_panel=_EXPORTS)] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="SQL: copy a column. May be repeated.", rich_help_panel=_EXPORTS),
    ] = None,
    prefix: Annotated[str | None, typer.Option(help="C: how each name starts.", rich_help_panel=_EXPORTS)] = None,
) -> None:
    """Write an equivalent model in another format. A model file is verified before it is put in place.

    Example: treeio convert model.json model.txt
    """
    from treeio.conversion.saving import save

    if (output and named_output) or not (output := output or named_output):
        raise InputError("Name one file to write, as in: treeio convert model.json model.txt")
    refuse_standard_output(output)
    refuse_overwriting(output, model, data, labels)
    announce_compiling()
    given = {"precision": precision, "named_inputs": named_inputs, "dialect": dialect, "table": table, "keep": keep}
    given |= {"prefix": prefix, "portable": portable}
    options = {name: value for name, value in given.items() if value not in (None, False)}
    ensemble = load_labelled(model, labels).ensemble
    proof = save(
        ensemble,
        output,
        format,
        parse_rounds(rounds),
        margin=margin,
        missing=missing,
        codes=codes,
        data=data,
        native=native,
        **options,
    )
    if as_json:
        print(json.dumps({"output": str(output), "verification": proof and proof.to_dict()}, indent=2))
    else:
        print(f"Wrote {output}.", proof or _UNVERIFIED, file=sys.stderr)
