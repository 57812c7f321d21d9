"""Where the trees split each feature."""

import numpy as np

from treeio.layout import Ensemble
from treeio.layout.arrays import Floats, Ints, offsets


class Usage:
    def __init__(self, ensemble: Ensemble) -> None:
        self._trees = trees = ensemble.trees
        count, tested = ensemble.features.count, trees.feature[trees.splits]
        self._splits = trees.splits[np.argsort(tested, kind="stable")]
        self._start = offsets(np.bincount(tested, minlength=count))
        self.is_used = np.zeros(count, bool)
        self.is_used[ensemble.used_features] = True
        if ensemble.coefficients is not None:
            self.is_used = ensemble.coefficients[:-1].any(axis=1)

    def thresholds(self, feature: int) -> Floats:
        """One for each numeric split, leaving out those that only part missing values from the rest."""
        splits = self._splits_on(feature)
        thresholds = self._trees.threshold[splits[~self._trees.is_categorical[splits]]]
        return thresholds[np.abs(thresholds) < 1e300]  # Some releases write this in place of infinity.

    def categories(self, feature: int) -> tuple[Ints, Ints]:
        """The codes that splits list, and how many splits list each."""
        categories = self._trees.categories
        return np.unique(categories.items[categories.positions(self._splits_on(feature))], return_counts=True)

    def _splits_on(self, feature: int) -> Ints:
        return self._splits[self._start[feature] : self._start[feature + 1]]
