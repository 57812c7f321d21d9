"""How much the trees rely on each feature, and on each pair of features."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from treeio.errors import InputError
from treeio.inspection.display import Result, Section, Table
from treeio.inspection.excerpt import whole_number
from treeio.inspection.paths import earlier_branches
from treeio.inspection.text import counted, percent, rounded
from treeio.layout import Ensemble, Trees
from treeio.layout.arrays import Array, Floats, Ints
from treeio.plain import plain
from treeio.wording import shortened

if TYPE_CHECKING:
    import polars as pl

TREE_MEASURES = ("splits", "total_gain", "mean_gain", "total_cover", "mean_cover")
MEASURES = (*TREE_MEASURES, "coefficient")


class Pair(NamedTuple):
    """The splits on either feature that lie below a split on the other."""

    first: str
    second: str
    splits: int
    total_gain: float


class Importance(Result):
    """Each measure has an entry for each feature, in the model's order, and is NaN where the file does not record it.

    Every stored tree counts, without its weight, as in the libraries' own importances.
    """

    def __init__(self, ensemble: Ensemble, by: str = "total_gain", top: int = 30) -> None:
        self._ensemble, trees, count = ensemble, ensemble.trees, ensemble.features.count
        splits = trees.splits
        if not ensemble.source.counts_gainless_splits:
            splits = splits[~(trees.gain[splits] <= 0)]

        def total(statistic: Floats) -> Floats:
            if np.isnan(statistic).all():
                return np.full(count, np.nan)
            return np.bincount(trees.feature[splits], statistic[splits], count).astype(np.float64)

        self.features = [ensemble.features.name(feature) for feature in range(count)]
        self.splits: Ints = np.bincount(trees.feature[splits], minlength=count)
        self.total_gain, self.total_cover = total(trees.gain), total(trees.cover)
        self.mean_gain = self.total_gain / np.maximum(self.splits, 1)
        self.mean_cover = self.total_cover / np.maximum(self.splits, 1)
        self.coefficient: Floats = np.full(count, np.nan)
        """For a linear model: the size of the feature's coefficient, summed over the outputs."""
        if ensemble.coefficients is not None:
            self.coefficient = np.abs(ensemble.coefficients[:-1]).sum(axis=1)
        self.by = self._recorded(by)
        """The measure that ranks the features: the one asked for, if the file records it."""
        self.top = whole_number(top, "top", least=1)
        """How many features and pairs are shown."""

    def ranked(self, by: str = "total_gain", top: int = 30) -> "Importance":
        """The same, shown in the order of another measure or at another length."""
        return Importance(self._ensemble, by, top)

    @property
    def values(self) -> Array:
        return np.asarray(getattr(self, self.by))

    @cached_property
    def order(self) -> Ints:
        """The features, most important first."""
        return np.argsort(-self.values, kind="stable")

    @cached_property
    @np.errstate(invalid="ignore")
    def share(self) -> Floats:
        """Each feature's part of the sum of the ranking measure."""
        return np.asarray(self.values / (self.values.sum() or 1))

    @cached_property
    def pairs(self) -> list[Pair]:
        """The `top` pairs of features that gain most from following each other along a path."""
        trees, count = self._ensemble.trees, len(self.features)
        keys, splits, gains = np.zeros(0, np.int64), np.zeros(0), np.zeros(0)
        for below, above in _features_above(trees):
            own = trees.feature[below].astype(np.int64)
            found = np.minimum(own, above) * count + np.maximum(own, above)
            keys, slot = np.unique(np.append(keys, found), return_inverse=True)
            splits = np.bincount(slot, np.append(splits, np.ones(len(below))))
            gains = np.bincount(slot, np.append(gains, trees.gain[below]))
        return [
            Pair(self.features[keys[i] // count], self.features[keys[i] % count], int(splits[i]), float(gains[i]))
            for i in np.lexsort((-splits, -gains))[: self.top]
        ]

    def to_frame(self) -> "pl.DataFrame":
        """A row for each feature, most important first."""
        import polars as pl

        return pl.DataFrame(self._columns(), nan_to_null=True)[self.order]

    def to_dict(self) -> dict[str, Any]:
        columns = {name: plain(column) for name, column in self._columns().items()}
        features = [{name: column[feature] for name, column in columns.items()} for feature in self.order.tolist()]
        return {"by": self.by, "features": features, "pairs": [plain(pair._asdict()) for pair in self.pairs]}

    def sections(self) -> list[Section]:
        _, *measures = self._columns()
        rows = [
            [
                shortened(self.features[feature], 60),
                percent(self.share[feature]),
                *(rounded(getattr(self, measure)[feature], 4, ",") for measure in measures),
            ]
            for feature in self.order[: self.top]
        ]
        header = ["feature", "share", *(measure.replace("_", " ") for measure in measures)]
        hidden = len(self.features) - len(rows)
        features = Section(
            f"Features by {self.by.replace('_', ' ')}",
            table=Table(header, rows, "<".ljust(len(header), ">")),
            note=f"... and {counted(hidden, 'more feature')}" if hidden else "",
        )
        return [features, self.pairs_section()] if self.pairs else [features]

    def pairs_section(self) -> Section:
        rows = [
            [shortened(first, 40), shortened(second, 40), f"{splits:,}", rounded(gain, 4, ",")]
            for first, second, splits, gain in self.pairs
        ]
        return Section("Pairs along paths", table=Table(["feature", "with", "splits", "total gain"], rows, "<<>>"))

    def _columns(self) -> dict[str, Any]:
        measures = TREE_MEASURES if self._ensemble.coefficients is None else ["coefficient"]
        return {"feature": self.features} | {measure: getattr(self, measure) for measure in measures}

    def _recorded(self, measure: str) -> str:
        if measure not in MEASURES:
            raise InputError(f"There is no importance measure {measure!r}. Choose from {', '.join(MEASURES)}.")
        return next((name for name in (measure, "coefficient", "splits") if self._has(name)), "coefficient")

    def _has(self, measure: str) -> bool:
        is_linear = self._ensemble.coefficients is not None
        return is_linear == (measure == "coefficient") and not np.isnan(getattr(self, measure)).any()


def measure_importance(ensemble: Ensemble) -> Importance:
    return Importance(ensemble)


def _features_above(trees: Trees) -> Iterator[tuple[Ints, Ints]]:
    """Splits, each beside another feature that its path has tested. A feature tested twice comes once."""
    is_first = earlier_branches(trees) == np.arange(trees.n_nodes)
    below = above = trees.splits
    batch: list[tuple[Ints, Ints]] = []
    waiting = 0
    while len(below):
        has_parent = trees.parent[above] >= 0
        below, above = below[has_parent], above[has_parent]
        feature = trees.feature[trees.parent[above]]
        counts = is_first[above] & (feature != trees.feature[below])
        batch.append((below[counts], feature[counts]))
        above, waiting = trees.parent[above], waiting + counts.sum()
        if waiting > 1 << 21 or not len(below):  # Batches bound the memory, and keep a long chain from many sorts.
            yield np.concatenate([splits for splits, _ in batch]), np.concatenate([other for _, other in batch])
            batch, waiting = [], 0
