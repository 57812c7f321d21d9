"""`Model`, the facade over the layers below. Each is imported on first use, so looking at a file stays quick."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from treeio.formats.reading import ModelSource, read
from treeio.layout import Ensemble, Label, Rounds
from treeio.layout.arrays import Floats, Ints

if TYPE_CHECKING:
    from treeio.runtime.scorer import Scorer


def load(source: ModelSource) -> Model:
    """Load a model from a path, bytes or an open file, gzipped or not. The content decides the format."""
    return Model(read(source))


class Model:
    """A tree model. It never changes, and can be pickled, shared between threads and used after `fork`."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        self._scorers: dict[int, Scorer] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.ensemble,)

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """`None` if the model has no real names, so that columns go by position."""
        return self.ensemble.features.names

    @property
    def classes(self) -> tuple[Label, ...] | None:
        """The class labels, where the model has them."""
        return self.ensemble.classes

    def predict(
        self,
        X: Any,
        margin: bool = False,
        rounds: Rounds = None,
        threads: int | None = None,
        *,
        missing: float | None = None,
        base_margin: Any = None,
    ) -> Floats:
        return self._scorer(rounds).predict(np.asarray(X), margin, threads, missing, base_margin)

    def predict_leaves(
        self, X: Any, rounds: Rounds = None, threads: int | None = None, *, missing: float | None = None
    ) -> Ints:
        scorer = self._scorer(rounds)
        return scorer.ensemble.trees.number[scorer.leaves(np.asarray(X), threads, missing)]

    def _scorer(self, rounds: Rounds) -> Scorer:
        count = self.ensemble.count_rounds(rounds)
        if count not in self._scorers:
            from treeio.runtime.scorer import Scorer

            self._scorers[count] = Scorer(self.ensemble.up_to(rounds))
        return self._scorers[count]
