"""Read the tables for `treeio train`, and choose what the user left open."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from treeio.errors import InputError
from treeio.model import Model
from treeio.tables.names import find_columns, is_index
from treeio.tables.reading import read_training_table
from treeio.tables.training import target_values
from treeio.trainer.parameters import Parameters
from treeio.trainer.targets import infer_objective

_HELD_OUT, _MOST_ROUNDS, _PATIENCE = 0.1, 2000, 50
_FEW_ROWS = 200
"""Below this, a held-out share says too little, and the usual `min_rows` leaves few splits to make."""


@dataclass(frozen=True)
class Columns:
    target: str
    weight: str | None
    group: str | None
    drop: Sequence[str]
    categorical: Sequence[str]

    def read(self, path: Path, as_labels: Sequence[str]) -> pl.DataFrame:
        return read_training_table(path, self.target, list(dict.fromkeys([*as_labels, *filter(None, [self.group])])))


@dataclass(frozen=True)
class Plan:
    arguments: dict[str, Any]
    """For `treeio.train`."""
    choices: list[str]
    """Sentences that tell the user about them."""


def make_plan(
    data: Path,
    columns: Columns,
    objective: str | None,
    validation: str | None,
    start: Model | None,
    given: dict[str, Any],
) -> Plan:
    dropped = [name for name in dict.fromkeys(columns.drop) if not is_index(name)]
    classes = [columns.target] * (objective in ("binary", "multiclass"))
    table = columns.read(data, [*dropped, *columns.categorical, *classes])
    target = table.to_series(*find_columns([columns.target], table.columns))
    table = table.drop(table.columns[position] for position in find_columns(dropped, table.columns))
    if target.name not in table:
        raise InputError(f"The target {target.name!r} is never a feature. Leave it out of --drop.")
    objective, task = _objective(objective, target, columns, start, given)
    held_out, stopping = _validation(validation, table, columns)
    chosen = _parameters(given, target, validated=held_out is not None)
    if patience := chosen.get("early_stopping"):
        stopping += f", and stopping after {patience} rounds without progress"
    arguments = {"X": table, "y": target.name, "weight": columns.weight, "groups": columns.group, "start_from": start}
    arguments |= {"objective": objective, "categorical": columns.categorical, "validation": held_out}
    choices = [f"Predicting {target.name!r} from {len(table):,} rows.", f"Objective: {task}.", f"{stopping}."]
    return Plan(arguments | chosen, choices)


def _objective(
    asked: str | None, target: pl.Series, columns: Columns, start: Model | None, given: dict[str, Any]
) -> tuple[str | None, str]:
    if asked:
        return asked, asked
    if start:
        return None, f"{start.ensemble.objective.loss}, as in the model to continue"
    if columns.group:
        return "lambdarank", "lambdarank, as --group is given"
    for name, objective in ("quantiles", "quantile"), ("huber_delta", "huber"), ("tweedie_power", "tweedie"):
        if name in given:
            return objective, f"{objective}, as --{name.replace('_', '-')} is given"
    objective = infer_objective(target_values(target))
    task = "regression" if objective == "squared_error" else "classification"
    count = target.drop_nulls().n_unique()
    reason = f"the target has {count:,} different value{'s' * (count != 1)}"
    return objective, f"{objective} ({task}), as {reason}. --objective chooses another"


def _validation(asked: str | None, table: pl.DataFrame, columns: Columns) -> tuple[Any, str]:
    if asked is None and len(table) < _FEW_ROWS:
        return None, "There are too few rows to hold any out"
    try:
        share = _HELD_OUT if asked is None else float(asked)
    except ValueError:
        return _validation_file(Path(str(asked)), table, columns), f"Validating on {asked!r}"
    if not 0 <= share < 1:
        raise InputError(f"--validation must be a file, or a share below 1 such as 0.2, not {asked}.")
    return share or None, f"Holding out {100 * share:g}% for validation" if share else "Holding out no rows"


def _validation_file(path: Path, table: pl.DataFrame, columns: Columns) -> tuple[Any, ...]:
    ignored = [name for name in columns.drop if not is_index(name)]
    labelled = table.select(pl.col(pl.String)).columns
    return columns.read(path, [*ignored, *labelled]), columns.target, columns.weight, columns.group


def _parameters(given: dict[str, Any], target: pl.Series, validated: bool) -> dict[str, Any]:
    chosen: dict[str, Any] = {"early_stopping": _PATIENCE} if validated else {}
    if len(target) < _FEW_ROWS:
        chosen["min_rows"] = max(1, len(target) * Parameters.min_rows // _FEW_ROWS)
    chosen |= given
    chosen["early_stopping"] = chosen.get("early_stopping") or None
    if isinstance(weights := chosen.get("class_weight"), dict):
        labels = {str(label).lower(): label for label in target.unique()} | {label: label for label in target.unique()}
        chosen["class_weight"] = {labels.get(text, labels.get(text.lower(), text)): weights[text] for text in weights}
    return {"rounds": _MOST_ROUNDS if chosen["early_stopping"] else Parameters.rounds} | chosen
