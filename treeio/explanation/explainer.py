"""Explain tables of any kind: `treeio.tables` encodes them, and `treeio.runtime.shap` attributes the matrices."""

import math
from typing import Any

import numpy as np

from treeio.errors import InputError
from treeio.explanation.result import Explanation
from treeio.explanation.rows import with_table_labels
from treeio.explanation.units import margin_unit, output_names
from treeio.layout import Ensemble, Task
from treeio.layout.arrays import Floats
from treeio.layout.routing import mark_missing
from treeio.runtime.links import apply_link
from treeio.runtime.scorer import Scorer
from treeio.runtime.shap.attributor import Attributor
from treeio.runtime.threads import count_threads
from treeio.tables.encoder import Encoder
from treeio.tables.pairing import Labels
from treeio.tables.unseen import Unseen


class Explainer:
    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        self._attributor = Attributor(ensemble)
        self.scorer = Scorer(ensemble)
        self._encoder = Encoder(ensemble)
        self._unit, self._output_names = margin_unit(ensemble), output_names(ensemble)

    def explain(
        self,
        table: Any,
        background: Any = None,
        threads: int | None = None,
        missing: float | None = None,
        unseen: Unseen = "warn",
    ) -> Explanation:
        missing = self.ensemble.missing_value(missing)
        encoded = self._encoder.encode(table, unseen, missing)
        rows = mark_missing(self.ensemble, encoded.whole(), missing)
        typical = None if background is None else self.read_background(background, missing, unseen)
        return self.explain_matrix(rows, typical, threads, encoded.labels)

    @np.errstate(all="ignore")  # Inputs may be infinite, and sums may overflow.
    def explain_matrix(
        self, rows: Floats, background: Floats | None, threads: int | None, labels: Labels
    ) -> Explanation:
        """For matrices that are encoded already, with NaN where missing. `labels` is as in `Encoded`."""
        ensemble, threads = self.ensemble, count_threads(threads)
        if background is None:
            values, base = self._path_dependent(rows, threads)
        else:
            values, base = self._interventional(rows, background, threads)
        margins = self._margins(rows, threads)
        return Explanation(
            values=_squeezed(values),
            base_values=_squeezed(base.astype(values.dtype)[None].repeat(len(rows), axis=0)),
            margins=_squeezed(margins),
            predictions=_squeezed(apply_link(ensemble, margins.copy())),
            data=rows,
            features=with_table_labels(ensemble.features, labels),
            output_names=self._output_names,
            is_multiclass=ensemble.objective.task is Task.MULTICLASS,
            unit=self._unit,
            method="path-dependent" if background is None else "interventional",
        )

    @np.errstate(all="ignore")
    def interactions(
        self, table: Any, threads: int | None = None, missing: float | None = None, unseen: Unseen = "warn"
    ) -> Floats:
        """Each pair's effect is halved between its two cells, and the diagonal has what is left of a SHAP value."""
        ensemble, threads = self.ensemble, count_threads(threads)
        missing = ensemble.missing_value(missing)
        rows = mark_missing(ensemble, self._encoder.encode(table, unseen, missing).whole(), missing)
        values, _ = self._path_dependent(rows, threads)
        interactions = self._zeros(len(rows), rows.shape[1], rows.shape[1])
        self._attributor.add_interactions(rows, threads, interactions)
        values -= np.einsum("rijk->rik", interactions)
        np.einsum("riik->rik", interactions)[:] = values
        return _squeezed(interactions)

    def read_background(self, table: Any, missing: float | None = None, unseen: Unseen = "warn") -> Floats:
        """The background as a matrix, with NaN where it is missing."""
        missing = self.ensemble.missing_value(missing)
        try:
            rows = self._encoder.encode(table, unseen, missing).whole()
        except InputError as error:
            raise InputError(f"In the background: {error}") from error
        if len(rows) == 0:
            raise InputError("The background has no rows. Give some typical ones, or leave it out.")
        return mark_missing(self.ensemble, rows, missing)

    def _path_dependent(self, rows: Floats, threads: int) -> tuple[Floats, Floats]:
        """The values and the base value. A linear model starts from a row with every feature missing."""
        values = self._zeros(*rows.shape)
        self._attributor.add_values(rows, threads, values)
        base = self._attributor.expected_margin(rows.dtype)
        if (coefficients := self.ensemble.coefficients) is not None:
            np.multiply(_present(rows)[..., None], coefficients[:-1], out=values)
            base = base + coefficients[-1]
        return values, base

    def _interventional(self, rows: Floats, background: Floats, threads: int) -> tuple[Floats, Floats]:
        values = self._zeros(*rows.shape)
        self._attributor.add_interventional(rows, background, threads, values)
        if (coefficients := self.ensemble.coefficients) is not None:
            typical = _present(background).mean(axis=0, dtype=np.float64)
            np.multiply((_present(rows) - typical)[..., None], coefficients[:-1], out=values)
        return values, self._margins(background, threads).mean(axis=0, dtype=np.float64)

    def _margins(self, rows: Floats, threads: int) -> Floats:
        return self.scorer.predict(rows, True, threads, math.nan).reshape(len(rows), self.ensemble.n_outputs)

    def _zeros(self, *shape: int) -> Floats:
        shape = (*shape, self.ensemble.n_outputs)
        try:
            return np.zeros(shape, self._attributor.dtype)
        except (MemoryError, ValueError) as error:
            size = math.prod(shape) * self._attributor.dtype.itemsize
            raise InputError(f"The result would take {size / 1e9:,.0f} GB. Explain fewer rows at a time.") from error


def _present(rows: Floats) -> Floats:
    return np.where(np.isnan(rows), 0, rows)


def _squeezed(array: Floats) -> Floats:
    """Without the last axis, if there is one output."""
    return array[..., 0] if array.shape[-1] == 1 else array
