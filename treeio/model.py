"""`Model`, the facade over the layers below. Each is imported on first use, so looking at a file stays quick."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from treeio.errors import Float32Warning
from treeio.files import StrPath
from treeio.formats.reading import ModelSource, read
from treeio.layout import Ensemble, Label, Rounds
from treeio.layout.arrays import Floats, Ints

if TYPE_CHECKING:
    import polars as pl

    from treeio.conversion.verification import Verification
    from treeio.explanation.dependence import PartialDependence
    from treeio.explanation.explainer import Explainer
    from treeio.explanation.result import Explanation
    from treeio.inspection.diff import Diff
    from treeio.inspection.importance import Importance
    from treeio.inspection.plots import Picture
    from treeio.inspection.report import Report
    from treeio.inspection.summary import Summary
    from treeio.inspection.trace import Trace
    from treeio.scoring import TableScorer

Table = Any
"""An array, a pandas, polars or Arrow frame, a SciPy sparse matrix, a dict, or a list of dicts."""
TreeChoice = int | Iterable[int] | None
Unseen = Literal["warn", "error"]
Engine = TypeVar("Engine")


class Model:
    """A tree model. It never changes, and can be pickled, shared between threads and used after `fork`.

    Methods that take rows share these options:

    rounds
        "all", "best" or a count. `None` uses the rounds that the model's author used.
    threads
        `None` uses every core. Results do not depend on it.
    missing
        A value that stands for missing, beside NaN.
    unseen
        A category label that the model does not know scores as missing, with a warning, or raises with "error".
    """

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        self._scorers = _PerRounds(ensemble, partial(_scorer, ensemble, {}))
        self._explainers = _PerRounds(ensemble, partial(_explainer, ensemble))

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.ensemble,)

    def __repr__(self) -> str:
        ensemble = self.ensemble
        return (
            f"<treeio.Model from {ensemble.source.library}: {ensemble.objective.name}, "
            f"{len(ensemble.trees):,} trees, {ensemble.features.count:,} features>"
        )

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """`None` if the model has no real names, so that columns go by position."""
        return self.ensemble.features.names

    @property
    def classes(self) -> tuple[Label, ...] | None:
        """The class labels, where the model has them."""
        return self.ensemble.classes

    @property
    def history(self) -> dict[str, dict[str, list[float]]]:
        """For a model that treeio trained: each metric, round by round, on each set."""
        return dict(self.ensemble.source.details.get("history", {}))

    def with_labels(self, labels: Mapping[Any, Sequence[Label]]) -> Model:
        """A copy that knows these features' category labels, each list in code order."""
        from treeio.tables.labels import with_labels

        return Model(with_labels(self.ensemble, labels))

    def predict(
        self,
        X: Table,
        margin: bool = False,
        rounds: Rounds = None,
        threads: int | None = None,
        *,
        missing: float | None = None,
        base_margin: Any = None,
        unseen: Unseen = "warn",
    ) -> Floats:
        """What the source library's `Booster.predict` returns, in the same shape and dtype.

        `margin` gives the scores before the link. `base_margin` has a value for each row and output,
        and takes the place of the model's base score.
        """
        return self._scorers[rounds].predict(X, margin, threads, missing, base_margin, unseen)

    def predict_leaves(
        self,
        X: Table,
        rounds: Rounds = None,
        threads: int | None = None,
        *,
        missing: float | None = None,
        unseen: Unseen = "warn",
    ) -> Ints:
        """The leaf that each row reaches in each tree, numbered as the source library does. Shape (rows, trees)."""
        return self._scorers[rounds].leaves(X, threads, missing, unseen)

    def explain(
        self,
        X: Table,
        background: Table | None = None,
        threads: int | None = None,
        *,
        rounds: Rounds = None,
        missing: float | None = None,
        unseen: Unseen = "warn",
    ) -> Explanation:
        """Exact SHAP values: path-dependent, or interventional against the rows in `background`."""
        return self._explainers[rounds].explain(X, background, threads, missing, unseen)

    def interactions(
        self,
        X: Table,
        threads: int | None = None,
        *,
        rounds: Rounds = None,
        missing: float | None = None,
        unseen: Unseen = "warn",
    ) -> Floats:
        """SHAP interaction values, with shape (rows, features, features), and then outputs if there are several."""
        return self._explainers[rounds].interactions(X, threads, missing, unseen)

    def partial_dependence(
        self,
        X: Table,
        feature: str | int,
        *,
        grid: Any = None,
        margin: bool = False,
        rounds: Rounds = None,
        threads: int | None = None,
        missing: float | None = None,
        unseen: Unseen = "warn",
    ) -> PartialDependence:
        """The mean prediction over the rows, as one feature is set to each value of a grid."""
        from treeio.explanation.dependence import partial_dependence

        return partial_dependence(self.ensemble.up_to(rounds), X, feature, grid, margin, threads, missing, unseen)

    def summary(self) -> Summary:
        """What the model predicts, from what, how, and what to watch out for."""
        from treeio.inspection.summary import summarize

        return summarize(self.ensemble)

    def dump(self, format: str = "text", trees: TreeChoice = None, depth: int | None = None) -> str:
        """The trees as "text", "rules", "json" or "dot"."""
        from treeio.inspection.dump import dump

        return dump(self.ensemble, format, trees, depth)

    def nodes(self, trees: TreeChoice = None, depth: int | None = None) -> pl.DataFrame:
        """A table with a row for each node."""
        from treeio.inspection.nodes import node_table

        return node_table(self.ensemble, trees, depth)

    def importance(self) -> Importance:
        """Each feature's splits, gain and cover, and the strongest pairs of features."""
        from treeio.inspection.importance import measure_importance

        return measure_importance(self.ensemble)

    def trace(self, row: Table, tree: int = 0, rounds: Rounds = None, missing: float | None = None) -> Trace:
        """One row's path through a tree, and its running score round by round."""
        from treeio.inspection.trace import trace_row

        return trace_row(self.ensemble.up_to(rounds), row, tree, missing)

    def plot_tree(
        self, tree: int = 0, row: Table | None = None, depth: int | None = None, missing: float | None = None
    ) -> Picture:
        """A picture of a tree, with the path of `row` marked."""
        from treeio.inspection.plots import plot_tree

        return plot_tree(self.ensemble, tree, row, depth, missing)

    def plot_importance(self, by: str = "total_gain", top: int = 20) -> Picture:
        """A picture of the most important features."""
        from treeio.inspection.plots import plot_importance

        return plot_importance(self.ensemble, by, top)

    def report(self, data: Table | None = None) -> Report:
        """One self-contained HTML page about the model. With `data`, it explains those rows too."""
        from treeio.inspection.report import build_report

        return build_report(self.ensemble, data)

    def save(
        self, path: StrPath, format: str | None = None, *, rounds: Rounds = None, **options: Any
    ) -> Verification | None:
        """Write an equivalent model, or raise `ConversionError`.

        `format` is treeio, xgboost, lightgbm, onnx, sql or c, and by default follows the suffix.
        Returns the proof that `treeio convert` prints, or `None` for an export that was not verified.
        """
        from treeio.conversion.saving import save

        proof = save(self.ensemble, path, format, rounds, **options)
        if proof and proof.float32_only and options.get("data") is None:
            message = f"{path} was written, but agrees with the model on float32 rows only. {proof.notes[0]}"
            warnings.warn(message, Float32Warning, stacklevel=2)
        return proof


def load(source: ModelSource) -> Model:
    """Load a model from a path, bytes or an open file, gzipped or not. The content decides the format."""
    return Model(read(source))


def from_model(model: object) -> Model:
    """Take over a live XGBoost, LightGBM, scikit-learn or CatBoost model."""
    from treeio.formats.objects import read_object

    return Model(read_object(model))


def diff(
    old: Model | ModelSource, new: Model | ModelSource, data: Table | None = None, keep: Sequence[str] = ()
) -> Diff:
    """What changed between two models, and with `data`, how far the scores moved. `keep` columns name the rows."""
    from treeio.inspection.diff import compare

    return compare(ensemble_of(old), ensemble_of(new), data, keep)


def verify(
    model: Model | ModelSource, other: Model | ModelSource, data: Table | None = None, *, native: bool = False
) -> Verification:
    """Check that two models agree, on rows built to reach every leaf and threshold, and on `data`.

    `native` runs model files in their own libraries.
    """
    from treeio.conversion.verification import verify

    first, second = (side.ensemble if isinstance(side, Model) else side for side in (model, other))
    return verify(first, second, data, native)


def ensemble_of(model: Model | ModelSource) -> Ensemble:
    return model.ensemble if isinstance(model, Model) else read(model)


class _PerRounds(Generic[Engine]):
    """Builds an engine for the rounds asked for, and remembers the usual one and the latest other."""

    def __init__(self, ensemble: Ensemble, build: Callable[[int], Engine]) -> None:
        self._ensemble, self._build = ensemble, build
        self._usual: Engine | None = None
        self._latest: tuple[int, Engine] | None = None

    def __getitem__(self, rounds: Rounds) -> Engine:
        if rounds is None or (count := self._ensemble.count_rounds(rounds)) == self._ensemble.count_rounds():
            if self._usual is None:
                self._usual = self._build(self._ensemble.count_rounds())
            return self._usual
        latest = self._latest
        if latest is None or latest[0] != count:
            latest = self._latest = count, self._build(count)
        return latest[1]


def _scorer(ensemble: Ensemble, planned: dict[int, TableScorer], n_rounds: int) -> TableScorer:
    from treeio.scoring import scorer_up_to

    return scorer_up_to(ensemble, planned, n_rounds)


def _explainer(ensemble: Ensemble, n_rounds: int) -> Explainer:
    from treeio.explanation.explainer import Explainer

    return Explainer(ensemble.first_rounds(n_rounds))
