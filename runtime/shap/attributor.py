"""Run the SHAP kernels over a matrix, segment by segment and on several threads."""

from collections.abc import Callable
from functools import cache, partial
from typing import Literal

import numpy as np

from treeio.errors import InputError
from treeio.layout import Ensemble
from treeio.layout.arrays import Array, Floats
from treeio.runtime.block import BLOCK, WORDS
from treeio.runtime.shap import interventional, quadrature
from treeio.runtime.shap.covers import check_covers
from treeio.runtime.shap.segment import PairTable, Segment, split_into_segments
from treeio.runtime.shap.tiles import new_bitmaps, new_tiles
from treeio.runtime.threads import run_in_chunks

_MOST_ROWS_A_CHUNK = 4 * BLOCK
_MOST_BACKGROUND_BLOCKS, _MOST_BACKGROUND_BITMAPS = 16, 1 << 18


class Attributor:
    """Attributions of a model's trees. Each method adds them to `out`, a C-contiguous array of `dtype`.

    `rows` is a float32 or float64 matrix in any memory order, with NaN where a value is missing.
    It must have a column for each feature, which is not checked here.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        trees = ensemble.trees
        if trees.linear:
            raise InputError(
                "This model has linear leaves, whose SHAP values cannot be computed exactly. "
                "Use partial dependence, or train it without linear_tree."
            )
        if (bad := trees.is_leaf & ~np.isfinite(trees.value).all(axis=1)).any():
            raise InputError(
                f"Tree {trees.tree[bad.argmax()]} has a leaf that is not finite, so it has no SHAP values."
            )
        self.ensemble = ensemble
        self.dtype = np.dtype(ensemble.conventions.sum_precision)
        self._check_covers = cache(partial(check_covers, trees))
        self._segments = cache(partial(split_into_segments, ensemble))
        self.expected_margin = cache(self._find_expected_margin)

    def add_values(self, rows: Floats, threads: int, out: Floats) -> None:
        """Path-dependent SHAP values, with shape (rows, features, outputs)."""
        self._check_covers()
        for segment in self._segments(rows.dtype):
            _in_chunks(partial(_add_integrals, segment, None), rows, threads, out)

    def add_interactions(self, rows: Floats, threads: int, out: Floats) -> None:
        """Path-dependent interactions, with shape (rows, features, features, outputs). The diagonal is left out."""
        self._check_covers()
        for segment in self._segments(rows.dtype):
            for table in segment.pair_tables:
                _in_chunks(partial(_add_integrals, segment, table), rows, threads, out)

    def add_interventional(self, rows: Floats, background: Floats, threads: int, out: Floats) -> None:
        """Interventional SHAP values, with shape (rows, features, outputs)."""
        scale = 1 / len(background)
        for segment in self._segments(np.result_type(rows, background)):
            step = BLOCK * min(_MOST_BACKGROUND_BLOCKS, _MOST_BACKGROUND_BITMAPS // segment.conditions.total + 1)
            for first in range(0, len(background), step):
                some = background[first : first + step]
                add = partial(_add_interventional, segment, len(some), _answer_background(segment, some), scale)
                _in_chunks(add, rows, threads, out)

    def _find_expected_margin(self, input_dtype: np.dtype[np.floating]) -> Floats:
        """The mean margin of the training rows, by the covers. The dtype only picks segments that are at hand."""
        trees, margin = self.ensemble.trees, self.ensemble.base_margin.copy()
        means = trees.value[trees.roots] * trees.weight[:, None]  # Right for a tree that is one leaf.
        for segment in self._segments(input_dtype):
            means[segment.chosen] = segment.means
        np.add.at(margin, trees.output[:, None] + np.arange(trees.leaf_width), means)
        return margin


def _in_chunks(add: Callable[[Floats, Floats], None], rows: Floats, threads: int, out: Floats) -> None:
    """Call `add(rows, out)` on runs of rows, with each row of `out` flattened."""
    if len(rows):
        flat = out.reshape(len(rows), -1)
        chunk = min(_MOST_ROWS_A_CHUNK, -(-len(rows) // (threads * 64)) * 64)
        run_in_chunks(lambda first, last: add(rows[first:last], flat[first:last]), len(rows), chunk, threads)


def _add_integrals(segment: Segment, table: PairTable | None, rows: Floats, out: Floats) -> None:
    narrow: Literal[True] | None = True if len(rows) <= WORDS else None
    tiles = partial(new_tiles, dtype=out.dtype, narrow=narrow)
    stack = quadrature.Stack(new_bitmaps(segment.places), tiles(segment.places * segment.points), narrow)
    pairs = table and quadrature.Pairs(*table[:3], tiles(len(stack.state)), tiles(segment.points))
    cells = table.cells if table else segment.cells
    totals = tiles(cells.shape[1])
    for block, bitmaps in segment.answer(rows):
        quadrature.add_block(segment.program, bitmaps, stack, pairs, totals, cells, out[block])


def _answer_background(segment: Segment, background: Floats) -> Array:
    """Each condition's bitmaps, for one block after another."""
    answers = np.stack([bitmaps.copy() for _, bitmaps in segment.answer(background)], axis=1)
    return answers.reshape(-1, WORDS)


def _add_interventional(segment: Segment, count: int, answers: Array, scale: float, rows: Floats, out: Floats) -> None:
    background, path = interventional.new_rows(count, answers, segment.places), interventional.new_path(segment.places)
    search, slots = interventional.new_search(segment.features_tested, background, out.dtype), segment.cells.shape[1]
    totals = new_tiles(search.stride * slots, out.dtype).reshape(search.stride, slots, -1)
    for block, bitmaps in segment.answer(rows):
        ours = interventional.new_rows(len(out[block]), bitmaps, segment.places)
        interventional.add_block(
            segment.program, ours, background, scale, path, search, totals, segment.cells, out[block]
        )
