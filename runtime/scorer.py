"""Score a matrix with every tree of an `Ensemble`."""

import math
from collections.abc import Callable
from copy import copy
from functools import cache, partial
from typing import Any, Self

import numpy as np

from treeio.errors import InputError
from treeio.layout import Ensemble, Link, fold
from treeio.layout.arrays import Floats, Ints
from treeio.layout.routing import as_read
from treeio.runtime.block import BLOCK
from treeio.runtime.engines import Costs, Slicer, Walker, estimate_costs
from treeio.runtime.linear import add_linear_leaves, add_linear_model
from treeio.runtime.links import link_of
from treeio.runtime.threads import count_threads, run_in_chunks

_WORTH_A_THREAD = 60_000
"""Nanoseconds of work for which it pays to wake another thread."""
_LONGEST_CHUNK = 10_000_000
"""Nanoseconds between chances to see Ctrl-C."""
_CHUNK_CELLS = 1 << 20
"""Bounds the working memory of linear models, which copy their chunk."""
DTYPES = {np.dtype(np.float32), np.dtype(np.float64)}


class Scorer:
    """`rows` is a float32 or float64 matrix in any memory order, with one column for each of the model's features."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble
        self._rules = fold(ensemble)
        self._walker = cache(partial(Walker, ensemble, self._rules))
        self._slicer = cache(partial(Slicer, ensemble, self._rules))
        self._costs = estimate_costs(ensemble)
        self._base_margin = ensemble.base_margin.astype(self._rules.value.dtype)[None]
        self._is_linear = ensemble.has_linear_terms
        self._n_trees, self._link = len(ensemble.trees), link_of(ensemble.objective, ensemble.n_rounds)
        self._width, self._one_output = ensemble.features.count, ensemble.n_outputs == 1
        self._picks_class = ensemble.objective.link is Link.ARGMAX
        self._few_rows, self._rows_worth_walking = (0, 0) if self._is_linear else _small_batches(self._costs)

    def up_to(self, n_rounds: int) -> Self:
        """A scorer of the first rounds, which shares this one's plans."""
        scorer, ensemble = copy(self), self._ensemble
        scorer._n_trees, scorer._link = int(ensemble.round_start[n_rounds]), link_of(ensemble.objective, n_rounds)
        return scorer

    def predict(
        self,
        rows: Floats,
        margin: bool = False,
        threads: int | None = None,
        missing: float | None = None,
        base_margin: Any = None,
    ) -> Floats:
        """Outputs or margins, in the source library's shape and dtype."""
        missing, count = self._check(rows, threads, missing), len(rows)
        link = None if margin else self._link
        if base_margin is not None:
            margins = self.read_base_margin(base_margin, count)
        else:
            margins = self._base_margin.copy() if count == 1 else self._base_margin.repeat(count, 0)
        if count <= self._few_rows:
            engine = self._walker if count <= self._rows_worth_walking else self._slicer
            engine(rows.dtype).add_trees(rows, margins, missing, self._n_trees)
            if link:
                link(margins)
        else:
            self._score_in_chunks(rows, margins, link, threads, missing)
        if self._one_output:
            return margins.ravel()
        return margins[:, 0].copy() if self._picks_class and not margin else margins

    def leaves(
        self, rows: Floats, threads: int | None = None, missing: float | None = None, numbers: Ints | None = None
    ) -> Ints:
        """The node at which each row ends in each tree, or its entry in `numbers`, with shape (rows, trees)."""
        marker = self._check(rows, threads, missing)
        leaves, walker = np.empty((len(rows), self._n_trees), np.int32), self._walker(rows.dtype)

        def find(first: int, last: int) -> None:
            walker.find_leaves(rows[first:last], leaves[first:last], marker)
            if numbers is not None:
                numbers.take(leaves[first:last], out=leaves[first:last], mode="clip")

        run_in_chunks(find, len(rows), *_share_out(len(rows), 1, self._costs.walked_row, threads))
        return leaves

    def _score_in_chunks(
        self,
        rows: Floats,
        margins: Floats,
        link: Callable[[Floats], object] | None,
        threads: int | None,
        missing: float,
    ) -> None:
        count, costs = len(rows), self._costs
        add: Callable[[Floats, Floats, float, int], None]
        if self._is_linear:
            add = self._add_linear
            chunk, threads = _share_out(count, 1, costs.walked_row, threads)
            chunk = min(chunk, _CHUNK_CELLS // (rows.shape[1] + self._n_trees) + 1)
        elif math.ceil(count / BLOCK) * costs.sliced_block < count * (costs.walked_row - costs.sliced_row):
            add = self._slicer(rows.dtype).add_trees
            chunk, threads = _share_out(count, BLOCK, costs.sliced_block + BLOCK * costs.sliced_row, threads)
        else:
            add = self._walker(rows.dtype).add_trees
            chunk, threads = _share_out(count, 1, costs.walked_row, threads)

        def score(first: int, last: int) -> None:
            add(rows[first:last], margins[first:last], missing, self._n_trees)
            if link:
                link(margins[first:last])

        run_in_chunks(score, count, chunk, threads)

    def _add_linear(self, rows: Floats, margins: Floats, missing: float, n_trees: int) -> None:
        read = as_read(self._ensemble, rows, missing).copy()  # One memory order, so that the kernels compile once.
        if self._ensemble.coefficients is not None:
            add_linear_model(self._ensemble.coefficients, read, margins)
        else:
            add_linear_leaves(self._ensemble.trees, self._rules, self.leaves(rows, 1, missing), read, margins)

    def _check(self, rows: Floats, threads: int | None, missing: float | None) -> float:
        """Refuse what a kernel cannot be trusted with, and return the value that stands for missing."""
        if rows.ndim != 2 or rows.dtype not in DTYPES:
            raise InputError(f"Expected a matrix of float32 or float64, not {rows.ndim}-dimensional {rows.dtype}.")
        if rows.shape[1] != self._width:
            raise InputError(f"The model takes {self._width} features, but the rows have {rows.shape[1]} columns.")
        if threads is not None:
            count_threads(threads)
        return self._ensemble.missing if missing is None else self._ensemble.missing_value(missing)

    def read_base_margin(self, base_margin: Any, count: int) -> Floats:
        """A checked copy, with shape (rows, outputs)."""
        shape = count, self._ensemble.n_outputs
        try:
            margins = np.array(base_margin, self._base_margin.dtype, order="C")
        except (TypeError, ValueError) as error:
            raise InputError(f"`base_margin` must hold numbers: {error}") from error
        if margins.shape not in (shape, (math.prod(shape),)):
            raise InputError(f"`base_margin` needs a value for each row and output, {shape}, not {margins.shape}.")
        return margins.reshape(shape)


def _small_batches(costs: Costs) -> tuple[int, int]:
    """Up to how many rows there is nothing to share out, and up to how many of those the walker is quicker."""
    saving, for_one_thread = costs.walked_row - costs.sliced_row, max(1, int(_WORTH_A_THREAD / costs.walked_row))
    if costs.sliced_block >= saving * min(for_one_thread, BLOCK):
        return for_one_thread, for_one_thread
    return BLOCK, max(1, int(costs.sliced_block / saving))


def _share_out(count: int, unit: int, unit_cost: float, threads: int | None) -> tuple[int, int]:
    """The rows in a chunk, a multiple of `unit`, and how many threads the work is worth."""
    units = math.ceil(count / unit)
    worth = int(units * unit_cost / _WORTH_A_THREAD)
    threads = min(worth, count_threads(threads)) if worth > 1 else 1
    # A few chunks for each thread, so that one that starts late takes fewer.
    chunks = max(1 if threads == 1 else min(worth, 4 * threads), units * unit_cost / _LONGEST_CHUNK)
    return max(1, math.ceil(units / chunks)) * unit, threads
