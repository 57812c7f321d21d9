"""`treeio explain`."""

import sys
from pathlib import Path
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

TopOption = Annotated[
    int | None, typer.Option(metavar="K", min=1, help="Give each row's K strongest reasons.", show_default="all")
]
GroupOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=COLUMNS", help="Count columns as one reason: colour=colour_* or place=lat,lon."),
]
BackgroundOption = Annotated[
    Path | None, typer.Option(metavar="DATA", help="Compare with these rows (interventional SHAP).")
]


def explain(
    model: ModelArgument,
    data: DataArgument,
    output: OutputOption = None,
    top: TopOption = None,
    keep: KeepOption = None,
    group: GroupOption = None,
    background: BackgroundOption = None,
    rounds: RoundsOption = None,
    missing: MissingOption = None,
    unseen: UnseenOption = "warn",
    labels: LabelsOption = None,
    threads: ThreadsOption = None,
) -> None:
    """Say why each row scores as it does: its top reasons, or every feature's SHAP value.

    Example: treeio explain model.json loans.csv --top 3 --keep id -o why.csv
    """
    refuse_overwriting(output, model, data, background, labels)
    groups = _parse_groups(group or [])
    limit_polars(threads)
    from treeio.explanation.streaming import explain_batches
    from treeio.explanation.units import margin_unit
    from treeio.tables.reading import read_batches, read_table
    from treeio.tables.writing import is_parquet, write_results

    ensemble = load_labelled(model, labels).ensemble.up_to(parse_rounds(rounds))
    announce_compiling()
    batches = read_batches(data, ensemble, keep or (), unseen, missing=missing, threads=threads)
    frames = explain_batches(
        ensemble,
        tracked(batches, "Explaining", output is not None or not sys.stdout.isatty()),
        top=top,
        groups=groups,
        background=None if background is None else read_table(background, ensemble),
        threads=threads,
        missing=missing,
        unseen=unseen,
        for_spreadsheet=not is_parquet(output),
    )
    write_results(output, frames)
    print(f"treeio: contributions are in {margin_unit(ensemble)}.", file=sys.stderr)


def _parse_groups(options: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for option in options:
        name, _, columns = option.partition("=")
        if not (name and columns):
            raise InputError(f"--group takes NAME=COLUMNS, as in colour=colour_* or place=lat,lon, not {option!r}.")
        groups.setdefault(name, []).extend(columns.split(","))
    return groups
