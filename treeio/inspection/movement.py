"""How far the predictions for a table moved from one model to another, and on which rows."""

from collections.abc import Sequence
from operator import ne
from typing import Any

import numpy as np

from treeio.errors import InputError
from treeio.inspection.display import Section, Table
from treeio.inspection.text import counted, percent, rounded, vector
from treeio.layout import Ensemble, Features, Link, Task
from treeio.layout.arrays import Floats, Ints
from treeio.plain import plain
from treeio.scoring import TableScorer
from treeio.tables.columns import Factor, take_column
from treeio.tables.columns import Table as Columns
from treeio.tables.frames import is_sparse, view
from treeio.tables.names import feature_positions, find_columns
from treeio.wording import quoted, shortened

SHOWN_ROWS = 10


class Movement:
    """Each model scores with the rounds that its author used."""

    def __init__(self, old: Ensemble, new: Ensemble, data: Any, keep: Sequence[str], by_position: bool) -> None:
        """`by_position` says whether the models agree on the place of each feature."""
        table = data if is_sparse(data) else view(data)
        if getattr(table, "names", None) is None and not by_position:
            raise InputError("The models order their features differently, so the data needs column names.")
        if not isinstance(table, Columns) and (recoded := _recoded(old.features, new.features)):
            raise InputError(
                f"The models code the labels of {quoted(recoded)} differently, so one array cannot suit both. "
                "Give a frame with the labels."
            )
        keep = [keep] if isinstance(keep, str) else keep
        self.old, self.new = _predict(old, table, keep, "old"), _predict(new, table, keep, "new")
        """The predictions, with shape (rows, outputs)."""
        if not len(self.old):
            raise InputError("The data has no rows, so there are no scores to compare.")
        if self.old.shape != self.new.shape:
            sizes = f"{self.old.shape[1]} and {self.new.shape[1]}"
            raise InputError(
                f"The models give {sizes} values a row, so their scores do not compare. Leave out the data."
            )
        with np.errstate(all="ignore"):
            unchanged = (self.new == self.old) | (np.isnan(self.new) & np.isnan(self.old))
            self.change: Floats = np.where(unchanged, 0, self.new - self.old)
        self.distance: Floats = np.abs(self.change).max(axis=1)
        """For each row, the largest change of any output."""
        ranked = np.argsort(-np.nan_to_num(self.distance, nan=np.inf), kind="stable")[:SHOWN_ROWS]
        self.moved_most: Ints = ranked[self.distance[ranked] != 0]
        """The rows that moved farthest, counted from 0."""
        before, after = _decisions(old, self.old), _decisions(new, self.new)
        self.changed_class = None if before is None or after is None else np.flatnonzero((before != after).any(axis=1))
        """For classifiers, the rows whose likeliest class is another."""
        self._kept = _cells(table, keep, self.moved_most)

    @np.errstate(all="ignore")
    def to_dict(self) -> dict[str, Any]:
        median, high = np.quantile(self.distance, [0.5, 0.95])
        content = {
            "rows": len(self.distance),
            "rows_moved": np.count_nonzero(self.distance),
            "rows_changing_class": None if self.changed_class is None else len(self.changed_class),
            "mean_old": self.old.mean(axis=0),
            "mean_new": self.new.mean(axis=0),
            "distance": {"mean": self.distance.mean(), "median": median, "p95": high, "max": self.distance.max()},
            "moved_most": [
                {"row": row, "kept": {name: cells[i] for name, cells in self._kept.items()}}
                | {name: getattr(self, name)[row].squeeze() for name in ("old", "new", "change")}
                for i, row in enumerate(self.moved_most)
            ],
        }
        return dict(plain(content))

    @np.errstate(all="ignore")
    def sections(self) -> list[Section]:
        figures = self.to_dict()
        count, flips = figures["rows"], figures["rows_changing_class"]
        spread = {
            name: rounded(float(value or 0), 4) for name, value in figures["distance"].items() if value is not None
        }
        facts = {
            "Rows moved": f"{figures['rows_moved']:,} of {count:,}",
            "Mean score": f"{vector(self.old.mean(axis=0))} before, {vector(self.new.mean(axis=0))} now",
            "Distance": ", ".join(f"{name} {value}" for name, value in spread.items()),
        }
        if flips is not None:
            facts["Class changed"] = f"{counted(flips, 'row')} ({percent(flips / count)})"
        rows = [
            [
                str(row),
                *(shortened(str(cells[i]), 40) for cells in self._kept.values()),
                *(vector(self.old[row]), vector(self.new[row]), vector(self.change[row], 4, "+")),
            ]
            for i, row in enumerate(self.moved_most)
        ]
        table = Table(["row", *self._kept, "old", "new", "change"], rows, f">{'<' * len(self._kept)}>>>")
        return [Section("Scores", facts), *([Section("Rows that moved most", table=table)] if rows else [])]


def _recoded(old: Features, new: Features) -> list[str]:
    """The features for which one code is a different label in each model."""
    both = sorted(old.labels.keys() & new.labels.keys())
    return [new.name(f) for f in both if any(map(ne, old.labels[f], new.labels[f]))]


def _predict(ensemble: Ensemble, table: Any, keep: Sequence[str], which: str) -> Floats:
    try:
        if keep and isinstance(table, Columns) and table.names:  # Kept columns must not count as features by position.
            table = table.select(feature_positions(ensemble.features, table.names, {*find_columns(keep, table.names)}))
        predictions = TableScorer(ensemble.up_to()).predict(table).astype(np.float64)
    except InputError as error:
        raise InputError(f"The data does not fit the {which} model. {error}") from error
    return predictions[:, None] if predictions.ndim == 1 else predictions


def _decisions(ensemble: Ensemble, predictions: Floats) -> Any:
    objective = ensemble.objective
    if objective.task is Task.BINARY:
        return predictions > objective.class_threshold
    if objective.task is Task.MULTICLASS:
        return predictions if objective.link is Link.ARGMAX else predictions.argmax(axis=1, keepdims=True)
    return None


def _cells(table: Any, names: Sequence[str], rows: Ints) -> dict[str, list[Any]]:
    """What the named columns hold in these rows."""
    cells = {}
    for name, position in zip(names, find_columns(names, getattr(table, "names", None) or ()), strict=True):
        column = take_column(table, position)
        if isinstance(column, Factor):
            values = [None if index < 0 else column.values[index] for index in column.index[rows]]
            cells[name] = [value if isinstance(value, int | float | None) else str(value) for value in values]
        else:
            cells[name] = column[rows].tolist()
    return cells
