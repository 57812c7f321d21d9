"""`treeio predict`."""

import sys
from typing import Annotated

import typer

from treeio.cli.options import ModelArgument, OutputOption, RoundsOption, ThreadsOption, parse_rounds
from treeio.cli.progress import announce_compiling, tracked
from treeio.cli.table_options import (
    DataArgument,
    KeepOption,
    LabelsOption,
    MissingOption,
    UnseenOption,
    limit_polars,
    load_labelled,
)
from treeio.errors import InputError
from treeio.files import refuse_overwriting


def predict(
    model: ModelArgument,
    data: DataArgument,
    output: OutputOption = None,
    keep: KeepOption = None,
    margin: Annotated[bool, typer.Option("--margin", help="Give raw margins, before the link function.")] = False,
    leaves: Annotated[bool, typer.Option("--leaves", help="Give the leaf that each tree sends the row to.")] = False,
    rounds: RoundsOption = None,
    missing: MissingOption = None,
    base_margin: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Start each row from this margin. One for each output.")
    ] = None,
    unseen: UnseenOption = "warn",
    labels: LabelsOption = None,
    threads: ThreadsOption = None,
) -> None:
    """Score a table. Results go to CSV, TSV or Parquet, by the output's suffix.

    Example: treeio predict model.json customers.csv --keep id -o scores.csv
    """
    refuse_overwriting(output, model, data, labels)
    if leaves and (margin or base_margin):
        raise InputError("--leaves gives leaf numbers, so it cannot go with --margin or --base-margin.")
    limit_polars(threads)
    import polars as pl

    from treeio.tables.reading import Batch, read_batches
    from treeio.tables.results import leaf_columns, prediction_columns
    from treeio.tables.writing import is_parquet, without_formulas, write_results

    loaded, count = load_labelled(model, labels), parse_rounds(rounds)
    announce_compiling()

    def score(batch: Batch) -> pl.DataFrame:
        if leaves:
            return batch.beside(leaf_columns(loaded.predict_leaves(batch.rows, count, threads, missing=missing)))
        scores = loaded.predict(batch.rows, margin, count, threads, missing=missing, base_margin=batch.base_margin)
        results = pl.DataFrame(prediction_columns(loaded.ensemble, scores, margin))
        return batch.beside((results if is_parquet(output) else without_formulas(results)).to_dict())

    batches = read_batches(
        data, loaded.ensemble, keep or (), unseen, missing=missing, base_margin=base_margin or (), threads=threads
    )
    batches = tracked(batches, "Scoring", output is not None or not sys.stdout.isatty())
    width = len(loaded.ensemble.trees) if leaves else loaded.ensemble.n_outputs
    write_results(output, (score(part) for batch in batches for part in batch.parts(width)))
