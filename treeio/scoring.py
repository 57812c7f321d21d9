"""Score tables of any kind: `treeio.tables` encodes them, and `treeio.runtime` scores the matrices."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from treeio.errors import InputError
from treeio.layout import Ensemble, Features
from treeio.layout.arrays import Array, Floats, Ints
from treeio.runtime.scorer import Scorer
from treeio.tables.encoder import Encoded, Encoder
from treeio.tables.frames import is_sparse
from treeio.tables.one_row import RowEncoder
from treeio.tables.unseen import Unseen, check_unseen

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


class TableScorer:
    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        self._scorer = Scorer(ensemble)
        self._encoder = Encoder(ensemble)
        self._direct_array = np.ndarray if self._encoder.arrays_hold_codes else None
        self._encode_row = RowEncoder(self._encoder).encode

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
            if (dtype := table.dtype) is _FLOAT32 or dtype is _FLOAT64:
                if table.ndim == 2:
                    return self._scorer.predict(table, margin, threads, missing, base_margin)
                if table.ndim == 1 and len(table):
                    return self._scorer.predict(table[None], margin, threads, missing, base_margin)
        elif type(table) is dict and (row := self._encode_row(table)) is not None:
            return self._scorer.predict(row, margin, threads, missing, base_margin)

        scorer, encoded = self._prepare(table, unseen, missing)
        if encoded.n_rows <= encoded.block_rows:
            return scorer.predict(encoded.whole(), margin, threads, missing, base_margin)
        starts = None if base_margin is None else _by_row(base_margin, encoded.n_rows)
        return _joined(
            encoded,
            lambda rows, span: scorer.predict(
                rows, margin, threads, missing, starts if starts is None else starts[span]
            ),
        )

    def leaves(
        self, table: Any, threads: int | None = None, missing: float | None = None, unseen: Unseen = "warn"
    ) -> Ints:
        """The source's number for the leaf at which each row ends in each tree, with shape (rows, trees)."""
        scorer, encoded = self._prepare(table, unseen, missing)
        return _joined(encoded, lambda rows, _: self.ensemble.trees.number[scorer.leaves(rows, threads, missing)])

    def _prepare(self, table: Any, unseen: Unseen, missing: float | None) -> tuple[Scorer, Encoded]:
        if is_sparse(table) and 0 < len(used := self.ensemble.used_features) < self.ensemble.features.count:
            check_unseen(unseen)
            return self._narrow_scorer, self._encoder.encode_sparse(table, used)
        return self._scorer, self._encoder.encode(table, unseen, missing)

    @cached_property
    def _narrow_scorer(self) -> Scorer:
        """Scores matrices of the used features alone, so that a sparse matrix's width costs nothing."""
        trees, used = self.ensemble.trees, self.ensemble.used_features
        linear = trees.linear
        if linear:
            linear = replace(linear, features=replace(linear.features, items=used.searchsorted(linear.features.items)))
        trees = replace(trees, feature=np.where(trees.is_leaf, -1, used.searchsorted(trees.feature)), linear=linear)
        return Scorer(replace(self.ensemble, trees=trees, features=Features(len(used))))


def _by_row(base_margin: Any, n_rows: int) -> Array:
    margins = np.asarray(base_margin)
    if margins.ndim == 0 or len(margins) != n_rows:
        raise InputError(f"`base_margin` has shape {margins.shape}, but needs an entry for each of {n_rows:,} rows.")
    return margins


def _joined(encoded: Encoded, score: Callable[[Floats, slice], Array]) -> Array:
    """The results of every block, in one array."""
    (first, last), *rest = encoded.spans()
    head = score(encoded.block(first, last), slice(first, last))
    if not rest:
        return head
    results = np.empty((encoded.n_rows, *head.shape[1:]), head.dtype)
    results[first:last] = head
    for first, last in rest:
        results[first:last] = score(encoded.block(first, last), slice(first, last))
    return results
