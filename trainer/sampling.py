"""Choose the rows and the features that each tree learns from."""

import numpy as np

from treeio.layout.arrays import Array, Bools, Floats
from treeio.trainer.parameters import Parameters


class Sampler:
    def __init__(self, parameters: Parameters, weight: Floats, n_rows: int, n_features: int) -> None:
        """`weight` covers the training rows, and `n_rows` counts the validation rows after them too."""
        self._parameters, self._n_features = parameters, n_features
        self._random = np.random.default_rng(parameters.seed)
        self._weighted = weight > 0
        self._validation = np.arange(len(weight), n_rows, dtype=np.uint32)
        self._everything = self._in_order(self._weighted)

    def rows(self, gradients: Floats, totals: Floats) -> tuple[Array, int]:
        """All rows with those to learn from first, and how many they are. GOSS also reweights its arguments."""
        goss, share, count = self._parameters.goss, self._parameters.row_share, len(self._weighted)
        if goss is None and share == 1:
            return self._everything
        draw = self._random.random(count, np.float32)
        if goss is None:
            chosen = draw < share
        else:
            top_share, other_share = goss
            # The draw breaks ties, of which the first round of a classifier has nothing else.
            size = np.abs(gradients[:, :, 0]).sum(axis=0) * (1 + self._random.random(count, np.float32) / 1024)
            rank = int(count * (1 - top_share))
            top = size >= np.partition(size, rank)[rank]
            factor = (1 - top_share) / other_share
            chosen = top | (draw < 1 / factor)
            gradients[:, chosen & ~top] *= factor
            totals *= factor
        chosen &= self._weighted
        return self._in_order(chosen) if chosen.any() else self._everything

    def features(self) -> Bools:
        if self._parameters.column_share == 1:
            return np.ones(self._n_features, bool)
        return self._random.permutation(self._n_features) < max(
            1, round(self._parameters.column_share * self._n_features)
        )

    def _in_order(self, chosen: Bools) -> tuple[Array, int]:
        learnt, riders = np.flatnonzero(chosen), np.flatnonzero(~chosen)
        return np.concatenate([learnt, riders, self._validation], dtype=np.uint32, casting="unsafe"), len(learnt)
