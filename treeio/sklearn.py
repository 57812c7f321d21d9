"""The trainer as scikit-learn estimators."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from treeio.errors import InputError
from treeio.extras import needs_extra
from treeio.layout import Link
from treeio.layout.arrays import Array, Floats
from treeio.model import Model, Table, ensemble_of
from treeio.tables.frames import is_a
from treeio.trainer.losses import GradientFunction
from treeio.trainer.parameters import Parameters
from treeio.trainer.targets import classes_of
from treeio.training import train

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["TreeioClassifier", "TreeioRanker", "TreeioRegressor"]


@dataclass(eq=False, repr=False, kw_only=True)
class _Estimator(BaseEstimator):  # type: ignore[misc]
    rounds: int = Parameters.rounds
    learning_rate: float = Parameters.learning_rate
    max_depth: int | None = None
    max_leaves: int | None = None
    growth: str = Parameters.growth
    max_bins: int = Parameters.max_bins
    min_rows: int = Parameters.min_rows
    min_hessian: float = Parameters.min_hessian
    min_gain: float = Parameters.min_gain
    l1: float = Parameters.l1
    l2: float = Parameters.l2
    category_smoothing: float = Parameters.category_smoothing
    row_share: float = Parameters.row_share
    column_share: float = Parameters.column_share
    goss: tuple[float, float] | None = None
    monotone: Mapping[Any, int] | Sequence[int] | None = None
    interactions: Sequence[Sequence[Any]] | None = None
    categorical: Iterable[str | int] = ()
    validation: float | None = None
    metrics: str | Sequence[str] | None = None
    early_stopping: int | None = None
    seed: int = Parameters.seed
    threads: int | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the total gain."""
        check_is_fitted(self)
        gains = np.asarray(self.model_.importance().total_gain, np.float64)
        return gains / (gains.sum() or 1)

    def _fit(self, X: Table, y: Array, weight: Any, **options: Any) -> Self:
        weight = None if weight is None else np.asarray(weight)
        self.model_: Model = train(self._checked(X, reset=True), y, weight=weight, **self.get_params(False) | options)
        return self

    def _score(self, X: Table, margin: bool = False) -> Floats:
        check_is_fitted(self, "model_")
        return self.model_.predict(self._checked(X, reset=False), margin, threads=self.threads)

    def _checked(self, X: Table, reset: bool) -> Table:
        # As an array, a frame would lose its labels.
        is_frame = is_a(X, "pandas", "DataFrame") or is_a(X, "polars", "DataFrame") or is_a(X, "pyarrow", "Table")
        return validate_data(
            self, X, reset=reset, skip_check_array=is_frame, accept_sparse=True, ensure_all_finite=False
        )


@dataclass(eq=False, repr=False)
class TreeioRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Boosted trees for a number. The parameters are those of `treeio.train`, and `model_` is the fitted `Model`."""

    objective: str | GradientFunction = "squared_error"
    _: KW_ONLY
    quantiles: float | Sequence[float] = 0.5
    huber_delta: float = Parameters.huber_delta
    tweedie_power: float = Parameters.tweedie_power

    def fit(self, X: Table, y: Any, sample_weight: Any = None, **options: Any) -> Self:
        """`options` go to `treeio.train`: `validation` sets, `start_from`, `callbacks` and `progress`."""
        return self._fit(X, column_or_1d(y, warn=True), sample_weight, **options)

    def predict(self, X: Table) -> Floats:
        return self._score(X)


@dataclass(eq=False, repr=False, kw_only=True)
class TreeioClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Boosted trees for a class. The parameters are those of `treeio.train`, and `model_` is the fitted `Model`."""

    class_weight: Mapping[Any, float] | str | None = None

    def fit(self, X: Table, y: Any, sample_weight: Any = None, **options: Any) -> Self:
        """`options` go to `treeio.train`: `validation` sets, `start_from`, `callbacks` and `progress`."""
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if options.get("start_from") is not None:
            options["start_from"] = start = Model(ensemble_of(options["start_from"]))
            if start.ensemble.objective.link not in (Link.SIGMOID, Link.SOFTMAX):
                raise InputError("`start_from` does not predict probabilities. Continue it with `treeio.train`.")
            self.classes_ = np.array(classes_of(start.ensemble))  # These rows may lack some.
        objective = "multiclass" if len(self.classes_) > 2 else "binary"
        return self._fit(X, y, sample_weight, objective=objective, **options)

    def predict(self, X: Table) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Table) -> Floats:
        shares = self._score(X)
        return np.column_stack([1 - shares, shares]) if shares.ndim == 1 else shares

    def decision_function(self, X: Table) -> Floats:
        return self._score(X, margin=True)


class TreeioRanker(_Estimator):
    """LambdaRank. The parameters are those of `treeio.train`, and `model_` is the fitted `Model`."""

    def fit(self, X: Table, y: Any, groups: Any = None, weight: Any = None, **options: Any) -> Self:
        """`y` is each row's relevance, and `groups` says which query it is in.

        `weight` is not called `sample_weight`, which promises the model of repeated rows. Those would change the ranks.
        """
        y = column_or_1d(y, warn=True)
        if groups is None:
            warnings.warn("Without `groups`, all rows are ranked as one query.", stacklevel=2)
            groups = np.zeros(len(y), int)
        return self._fit(X, y, weight, objective="lambdarank", groups=groups, **options)

    def predict(self, X: Table) -> Floats:
        """Scores that order the rows of a query, highest first."""
        return self._score(X)
