"""Choose the rows and the features that each tree learns from."""

import numpy as np

from treeio.layout.arrays import Bools, Floats
from treeio.trainer.parameters import Parameters


class Sampler:
    def __init__(self, parameters: Parameters, weight: Floats, n_features: int) -> None:
        self._parameters, self._n_features = parameters, n_features
        self._random = np.random.default_rng(parameters.seed)
        self._weighted = weight > 0
        self.reweights = parameters.goss is not None

    def rows(self, gradients: Floats, totals: Floats) -> Bools:
        """The training rows to learn from. GOSS also reweights its arguments."""
        goss, share, count = self._parameters.goss, self._parameters.row_share, len(self._weighted)
        if goss is None and share == 1:
            return self._weighted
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
        return chosen if chosen.any() else self._weighted

    def features(self) -> Bools:
        if self._parameters.column_share == 1:
            return np.ones(self._n_features, bool)
        return self._random.permutation(self._n_features) < max(
            1, round(self._parameters.column_share * self._n_features)
        )
