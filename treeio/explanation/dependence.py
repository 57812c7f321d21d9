"""Partial dependence: the mean prediction over some rows, as one feature is set to each value of a grid."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from treeio.errors import InputError
from treeio.explanation.rows import with_table_labels
from treeio.explanation.units import margin_unit, output_names, prediction_unit
from treeio.layout import Ensemble, Features, Label, Link
from treeio.layout.arrays import Floats
from treeio.layout.routing import mark_missing
from treeio.runtime.links import apply_link
from treeio.runtime.scorer import Scorer
from treeio.tables.cells import as_number
from treeio.tables.coding import no_labels
from treeio.tables.encoder import Encoded, Encoder
from treeio.tables.labels import find_feature
from treeio.tables.unseen import Unseen
from treeio.wording import quoted

if TYPE_CHECKING:
    import polars as pl

_MOST_NUMBERS, _MOST_CATEGORIES = 50, 200
_CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class PartialDependence:
    feature: str
    grid: tuple[Label, ...]
    """Numbers, or labels where the feature has them."""
    values: Floats
    """The mean at each point of the grid. Several outputs add a last axis."""
    categorical: bool
    unit: str
    output_names: tuple[str, ...]

    def to_frame(self) -> pl.DataFrame:
        """A line for each point of the grid."""
        import polars as pl

        names = ["mean"] if self.values.ndim == 1 else [f"mean_{name}" for name in self.output_names]
        means = pl.from_numpy(self.values.reshape(len(self.grid), -1), names, orient="row")
        return means.insert_column(0, pl.Series("value", self.grid, strict=False))


@np.errstate(all="ignore")  # Inputs and leaves may be infinite.
def partial_dependence(
    ensemble: Ensemble,
    table: Any,
    feature: str | int,
    grid: Iterable[Any] | None = None,
    margin: bool = False,
    threads: int | None = None,
    missing: float | None = None,
    unseen: Unseen = "warn",
    scorer: Scorer | None = None,
) -> PartialDependence:
    """`scorer` is one for this model, from a caller that has it already."""
    column, missing = find_feature(ensemble.features, feature), ensemble.missing_value(missing)
    encoded = Encoder(ensemble).encode(table, unseen, missing)
    if encoded.n_rows == 0:
        raise InputError("The table has no rows, and partial dependence is a mean over rows. Give some typical ones.")
    features = with_table_labels(ensemble.features, encoded.labels)
    if grid is None:
        held = np.concatenate([rows[:, column].copy() for rows in _blocks(ensemble, encoded, missing)])
        shown, numbers = _default_grid(features, column, held[np.isfinite(held)])
    else:
        shown, numbers = _given_grid(features, column, grid)

    scorer, totals = scorer or Scorer(ensemble), np.zeros((len(numbers), ensemble.n_outputs))
    if gives_class := ensemble.objective.link is Link.ARGMAX and not margin:  # A mean of class numbers says nothing.
        ensemble = replace(ensemble, objective=replace(ensemble.objective, link=Link.SOFTMAX))
    for block in _blocks(ensemble, encoded, missing):
        rows = np.array(block, ensemble.conventions.input_precision, order="F")
        for total, number in zip(totals, numbers, strict=True):
            rows[:, column] = number
            scores = scorer.predict(rows, margin or gives_class, threads, missing)
            total += (apply_link(ensemble, scores) if gives_class else scores).sum(axis=0, dtype=np.float64)
    return PartialDependence(
        feature=features.name(column),
        grid=shown,
        values=(totals[:, 0] if ensemble.n_outputs == 1 else totals) / encoded.n_rows,
        categorical=column in features.categorical or column in features.labels,
        unit=margin_unit(ensemble) if margin else prediction_unit(ensemble),
        output_names=output_names(ensemble),
    )


def _blocks(ensemble: Ensemble, encoded: Encoded, missing: float) -> Iterator[Floats]:
    step = max(1, _CELLS_AT_ONCE // ensemble.features.count)
    for first in range(0, encoded.n_rows, step):
        yield mark_missing(ensemble, encoded.block(first, min(first + step, encoded.n_rows)), missing)


def _default_grid(features: Features, column: int, held: Floats) -> tuple[tuple[Label, ...], Floats]:
    """Every label or value if there are few. Otherwise the commonest categories, or evenly spaced quantiles."""
    labels = features.labels.get(column, ())
    if column in features.label_hashes and not labels:
        raise InputError(
            f"The model stores only hashes of the labels of {features.name(column)!r}. List some in `grid`."
        )
    if 0 < len(labels) <= _MOST_CATEGORIES:
        return labels, np.arange(len(labels), dtype=np.float64)
    if labels or column in features.categorical:
        held = np.trunc(held[(held >= 0) & (held < (len(labels) or 2**31))])
        codes, counts = np.unique(held, return_counts=True)
        numbers = np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]])
        shown = tuple(labels[code] if labels else code for code in map(int, numbers))
    else:
        if len(numbers := np.unique(held)) > _MOST_NUMBERS:
            numbers = np.unique(np.quantile(held, np.linspace(0.01, 0.99, _MOST_NUMBERS), method="inverted_cdf"))
        shown = tuple(numbers.tolist())
    if not shown:
        raise InputError(f"Column {features.name(column)!r} holds no values to make a grid from. Give `grid`.")
    return shown, numbers


def _given_grid(features: Features, column: int, grid: Iterable[Any]) -> tuple[tuple[Label, ...], Floats]:
    is_list = isinstance(grid, Iterable) and not isinstance(grid, str)
    shown = tuple(value.item() if isinstance(value, np.generic) else value for value in grid) if is_list else ()
    if not shown:
        raise InputError(f"`grid` must be a list of one or more values to try, not {grid!r:.60}.")
    if (codebook := Encoder(features).codebooks.get(column)) is not None:
        try:
            return shown, np.array([codebook[value] for value in shown])
        except (KeyError, TypeError) as error:
            known = f"{features.name(column)!r}: {quoted(codebook.labels)}"
            raise InputError(f"The grid holds {error}, which is not among the labels of {known}.") from error
    numbers = [as_number(value) for value in shown]
    if None in numbers:
        advice = no_labels(features, column) if column in features.categorical else "Correct it."
        raise InputError(f"The grid holds {shown[numbers.index(None)]!r:.60}, which is not a number. {advice}")
    return shown, np.array(numbers)
