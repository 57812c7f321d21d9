"""Score tables of any kind: `treeio.tables` encodes them, and `treeio.runtime` scores the matrices."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Any, Self

import numpy as np

from treeio.layout import Ensemble, Features
from treeio.layout.arrays import Array, Floats, Ints
from treeio.runtime.scorer import DTYPES, Scorer
from treeio.runtime.threads import count_threads, run_in_chunks
from treeio.tables.encoder import Encoded, Encoder
from treeio.tables.frames import is_sparse
from treeio.tables.one_row import RowEncoder
from treeio.tables.unseen import Unseen, check_unseen


class TableScorer:
    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble
        self._scorer = Scorer(ensemble)
        self._narrow_scorer: Callable[[], Scorer] = cache(partial(_narrow_scorer, ensemble))
        self._encoder = Encoder(ensemble)
        self._direct_array = np.ndarray if self._encoder.arrays_hold_codes else None
        self._encode_row = RowEncoder(self._encoder).encode

    def up_to(self, n_rounds: int) -> Self:
        """A scorer of the first rounds, which shares this one's plans."""
        scorer = copy(self)
        scorer._scorer, scorer._encoder = self._scorer.up_to(n_rounds), self._encoder.up_to(n_rounds)
        scorer._narrow_scorer = lambda: self._narrow_scorer().up_to(n_rounds)
        return scorer

    def predict(
        self,
        table: Any,
        margin: bool = False,
        threads: int | None = None,
        missing: float | None = None,
        base_margin: Any = None,
        unseen: Unseen = "warn",
    ) -> Floats:
        """Outputs or margins, in the source library's shape and dtype."""
        if unseen != "warn":
            check_unseen(unseen)
        # One row takes microseconds, so its usual forms skip everything below.
        if type(table) is self._direct_array:
            if table.dtype in DTYPES:
                if table.ndim == 2:
                    return self._scorer.predict(table, margin, threads, missing, base_margin)
                if table.ndim == 1 and len(table):
                    return self._scorer.predict(table[None], margin, threads, missing, base_margin)
        elif type(table) is dict and (row := self._encode_row(table)) is not None:
            return self._scorer.predict(row, margin, threads, missing, base_margin)

        scorer, encoded = self._prepare(table, unseen, missing)
        if _is_small(encoded, threads):
            return scorer.predict(encoded.whole(), margin, threads, missing, base_margin)
        starts = None if base_margin is None else scorer.read_base_margin(base_margin, encoded.n_rows)

        def score(first: int, last: int) -> Floats:
            start = None if starts is None else starts[first:last]
            return scorer.predict(encoded.block(first, last), margin, 1, missing, start)

        return _by_blocks(score, encoded, threads)

    def leaves(
        self, table: Any, threads: int | None = None, missing: float | None = None, unseen: Unseen = "warn"
    ) -> Ints:
        """The source's number for the leaf at which each row ends in each tree, with shape (rows, trees)."""
        scorer, encoded = self._prepare(table, unseen, missing)
        number = self._ensemble.trees.number
        if _is_small(encoded, threads):
            return scorer.leaves(encoded.whole(), threads, missing, number)
        return _by_blocks(lambda a, b: scorer.leaves(encoded.block(a, b), 1, missing, number), encoded, threads)

    def _prepare(self, table: Any, unseen: Unseen, missing: float | None) -> tuple[Scorer, Encoded]:
        if is_sparse(table) and 0 < len(used := self._ensemble.used_features) < self._ensemble.features.count:
            check_unseen(unseen)
            return self._narrow_scorer(), self._encoder.encode_sparse(table, used)
        return self._scorer, self._encoder.encode(table, unseen, missing)


def scorer_up_to(ensemble: Ensemble, planned: dict[int, TableScorer], n_rounds: int) -> TableScorer:
    """A scorer of the first rounds, from one in `planned`, so that a learning curve does not plan at every point.

    A plan serves every count down to a quarter of its own. Below that, too much of its work would be for later trees.
    """
    size = usual if n_rounds <= (usual := ensemble.count_rounds()) else ensemble.n_rounds
    while size // 4 >= n_rounds > 0:
        size //= 4
    if size not in planned:
        planned[size] = TableScorer(ensemble.first_rounds(size))
    return planned[size] if size == n_rounds else planned[size].up_to(n_rounds)


def _narrow_scorer(ensemble: Ensemble) -> Scorer:
    """Scores matrices of the used features alone, so that a sparse matrix's width costs nothing."""
    trees, used = ensemble.trees, ensemble.used_features
    linear = trees.linear
    if linear:
        linear = replace(linear, features=replace(linear.features, items=used.searchsorted(linear.features.items)))
    trees = replace(trees, feature=np.where(trees.is_leaf, -1, used.searchsorted(trees.feature)), linear=linear)
    return Scorer(replace(ensemble, trees=trees, features=Features(len(used))))


def _is_small(encoded: Encoded, threads: int | None) -> bool:
    """Whether there are too few blocks to share out, so that the scorer had better share out the rows."""
    return encoded.n_rows <= encoded.block_rows * count_threads(threads)


def _by_blocks(score: Callable[[int, int], Array], encoded: Encoded, threads: int | None) -> Array:
    """Each thread encodes a block and scores it while it is in that core's cache."""
    none = score(0, 0)
    result = np.empty((encoded.n_rows, *none.shape[1:]), none.dtype)

    def fill(first: int, last: int) -> None:
        result[first:last] = score(first, last)

    run_in_chunks(fill, encoded.n_rows, encoded.block_rows, count_threads(threads))
    return result
