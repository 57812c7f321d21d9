"""Arguments and options of the commands that read a table."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import orjson
import typer

import treeio
from treeio.tables.unseen import Unseen

_DATA_HELP = "A CSV or TSV file (gzipped or not), a Parquet file or folder, or - for standard input."

DataArgument = Annotated[Path, typer.Argument(metavar="DATA", help=_DATA_HELP)]
DataOption = Annotated[Path | None, typer.Option("--data", metavar="DATA", help=_DATA_HELP)]
KeepOption = Annotated[
    list[str] | None, typer.Option("--keep", metavar="COLUMN", help="Copy a column to the output. May be repeated.")
]
UnseenOption = Annotated[
    Unseen, typer.Option("--unseen", help="For a label not seen in training: score it as missing and warn, or stop.")
]
MissingOption = Annotated[
    float | None, typer.Option("--missing", metavar="NUMBER", help="A number that stands for a missing value.")
]
LabelsOption = Annotated[
    Path | None,
    typer.Option("--labels", metavar="FILE", help="A JSON object with each category's labels in code order."),
]


def limit_polars(threads: int | None) -> None:
    """Call before polars is imported. It would use every core, and read Parquet ahead for each of them."""
    os.environ.setdefault("POLARS_ROW_GROUP_PREFETCH_SIZE", "2")
    if threads:
        os.environ["POLARS_MAX_THREADS"] = str(threads)


def load_labelled(model: Path, labels: Path | None, missing: float | None = None) -> treeio.Model:
    """The model, with the labels of a `--labels` file and the `--missing` value in place of its own."""
    try:
        loaded = treeio.load(model)
    except (treeio.ModelFormatError, IsADirectoryError) as error:
        if {".csv", ".tsv", ".parquet"} & {suffix.lower() for suffix in model.suffixes[-2:]}:
            raise treeio.InputError(f"{model} is a table, not a model. The model comes first: see --help.") from error
        raise
    if missing is not None:
        loaded = treeio.Model(replace(loaded.ensemble, missing=missing))
    if labels is None:
        return loaded
    try:
        return loaded.with_labels(orjson.loads(labels.read_text(encoding="utf-8-sig")))
    except (orjson.JSONDecodeError, UnicodeDecodeError) as error:
        raise treeio.InputError(f'{labels} is not JSON in UTF-8 like {{"size": ["S", "M", "L"]}}: {error}') from error
    except treeio.InputError as error:
        raise treeio.InputError(f"{labels}: {error}") from error
