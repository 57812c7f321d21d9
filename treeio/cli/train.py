"""`treeio train`."""

from pathlib import Path
from typing import Annotated

import typer

from treeio.cli.options import ThreadsOption, refuse_standard_output
from treeio.cli.progress import announce_compiling
from treeio.cli.table_options import DataArgument, limit_polars
from treeio.cli.train_options import LOSS, given_parameters, parameter
from treeio.files import refuse_overwriting, refuse_unwritable
from treeio.formats.writing import choose_format
from treeio.model import load

_OBJECTIVES = "squared_error, absolute_error, huber, quantile, poisson, gamma, tweedie, binary, multiclass, lambdarank."
_INTERRUPTED = 130

Count = int | None
Number = float | None
Text = str | None
Texts = list[str] | None


def train(
    context: typer.Context,
    data: DataArgument,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="A .treeio, .json or .txt file.")],
    format: Annotated[Text, typer.Option(help="As for convert.", show_default="by MODEL's suffix")] = None,
    objective: Annotated[Text, typer.Option(help=_OBJECTIVES, show_default="by the target")] = None,
    drop: Annotated[Texts, typer.Option(metavar="COLUMN", help="Leave out a column. May be repeated.")] = None,
    categorical: Annotated[Texts, typer.Option(metavar="COLUMN", help="Take a column's numbers as labels.")] = None,
    weight: Annotated[Text, typer.Option(metavar="COLUMN", help="Each row's weight.")] = None,
    group: Annotated[Text, typer.Option(metavar="COLUMN", help="Each row's query, for ranking.")] = None,
    start_from: Annotated[Path | None, typer.Option(metavar="MODEL", help="Add rounds to this model.")] = None,
    validation: Annotated[
        Text, typer.Option(metavar="SHARE|DATA", help="Rows to stop early on. 0 for none.", show_default="0.1")
    ] = None,
    rounds: Annotated[Count, typer.Option(help="At most.", show_default="2000, or 100 without validation")] = None,
    early_stopping: Annotated[
        Count, typer.Option(help="Stop after this many rounds without progress. 0 for never.", show_default="50")
    ] = None,
    threads: ThreadsOption = None,
    learning_rate: Annotated[Number, parameter("learning_rate", "Scales each tree.")] = None,
    max_depth: Annotated[Count, parameter("max_depth", "6 if --max-leaves is not given either.")] = None,
    max_leaves: Annotated[Count, parameter("max_leaves", "The most leaves in a tree.")] = None,
    growth: Annotated[Text, parameter("growth", "Best leaf first, or level by level.", metavar="leaf|depth")] = None,
    max_bins: Annotated[Count, parameter("max_bins", "The most bins for a feature.")] = None,
    min_rows: Annotated[Count, parameter("min_rows", "The fewest rows in a leaf.")] = None,
    min_hessian: Annotated[Number, parameter("min_hessian", "The least hessian in a leaf.")] = None,
    min_gain: Annotated[Number, parameter("min_gain", "The least gain of a split.")] = None,
    l1: Annotated[Number, parameter("l1", "L1 penalty on leaf values.")] = None,
    l2: Annotated[Number, parameter("l2", "L2 penalty on leaf values.")] = None,
    category_smoothing: Annotated[Number, parameter("category_smoothing", "Holds back rare categories.")] = None,
    row_share: Annotated[Number, parameter("row_share", "The share of rows drawn for each round.")] = None,
    column_share: Annotated[Number, parameter("column_share", "The share of columns drawn for each tree.")] = None,
    goss: Annotated[Text, parameter("goss", "Shares of rows, kept by gradient and drawn.", metavar="TOP,REST")] = None,
    monotone: Annotated[Texts, parameter("monotone", "1 only rises, -1 only falls.", metavar="COLUMN=SIGN")] = None,
    interactions: Annotated[Texts, parameter("interactions", "Columns that may share a path.", metavar="A,B")] = None,
    seed: Annotated[Count, parameter("seed", "Decides the held-out rows and the sampling.")] = None,
    class_weight: Annotated[Texts, parameter("class_weight", "Or `balanced`.", LOSS, "CLASS=WEIGHT")] = None,
    quantiles: Annotated[Text, parameter("quantiles", "One output for each.", LOSS, "A,B")] = None,
    huber_delta: Annotated[Number, parameter("huber_delta", "Where the Huber loss turns linear.", LOSS)] = None,
    tweedie_power: Annotated[Number, parameter("tweedie_power", "Between 1 and 2.", LOSS)] = None,
    metrics: Annotated[Text, parameter("metrics", "The first decides when to stop.", LOSS, "A,B")] = None,
) -> None:
    """Train a model on every other column of a table. Ctrl-C keeps the rounds finished so far.

    Example: treeio train customers.csv --target churned --drop id -o churn.treeio
    """
    refuse_standard_output(output)
    refuse_overwriting(output, data, validation, start_from)
    refuse_unwritable(output)
    written_as, parameters = choose_format(output, format), given_parameters(context.params)
    limit_polars(threads)
    from treeio.cli.train_plan import Columns, make_plan
    from treeio.cli.train_run import run_plan

    columns = Columns(target, weight, group, drop or [], categorical or [])
    plan = make_plan(data, columns, objective, validation, load(start_from) if start_from else None, parameters)
    announce_compiling()
    if not run_plan(plan, output, written_as, threads):
        raise typer.Exit(_INTERRUPTED)
