"""Score a matrix with every tree of an `Ensemble`."""

import numpy as np

from treeio.layout import Ensemble, fold
from treeio.layout.arrays import Floats, Ints
from treeio.layout.routing import reached_leaves
from treeio.runtime.links import apply_link


class Scorer:
    """`rows` is a float32 or float64 matrix in any memory order, with one column for each of the model's features."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        self.rules = fold(ensemble)

    def _marked(self, rows: Floats, missing: float | None) -> Floats:
        with np.errstate(over="ignore"):
            rows = rows.astype(self.rules.comparison_dtype(rows.dtype))
        rows[rows == (self.ensemble.missing if missing is None else missing)] = np.nan
        return rows

    def leaves(self, rows: Floats, threads: int | None = None, missing: float | None = None) -> Ints:
        """The node of `Trees` at which each row ends in each tree, with shape (rows, trees)."""
        return reached_leaves(self.ensemble.trees, self.rules, self._marked(rows, missing))

    def predict(
        self,
        rows: Floats,
        margin: bool = False,
        threads: int | None = None,
        missing: float | None = None,
        base_margin: Floats | None = None,
    ) -> Floats:
        """Outputs or margins, in the source library's shape and dtype."""
        ensemble, trees = self.ensemble, self.ensemble.trees
        out = np.empty((len(rows), ensemble.n_outputs), self.rules.value.dtype)
        out[:] = ensemble.base_margin if base_margin is None else np.reshape(base_margin, (len(rows), -1))
        leaves, rows = self.leaves(rows, threads, missing), self._marked(rows, missing)
        if ensemble.coefficients is not None:
            weights = ensemble.coefficients.astype(out.dtype)
            out += weights[-1]
            for feature in range(rows.shape[1]):
                out += np.where(np.isnan(rows[:, feature]), 0, rows[:, feature])[:, None] * weights[feature]
        for tree, first in enumerate(trees.output):
            value = self.rules.value[leaves[:, tree]]
            if linear := trees.linear:
                for row, leaf in enumerate(leaves[:, tree]):
                    x = rows[row, linear.features[leaf]]
                    x[abs(x) <= ensemble.conventions.zero_band] = 0
                    if not np.isnan(x).any():
                        value[row] = linear.constant[leaf]
                        for term in x * linear.coefficients[linear.features.start[leaf] :][: len(x)]:
                            value[row] += term
            out[:, first : first + trees.leaf_width] += value
        if not margin:
            out = apply_link(ensemble, out)
        return out[:, 0] if out.shape[1] == 1 else out
