"""A model is explained a segment of trees at a time.

That bounds the working memory, and sums in two stages, which keeps float32 accurate on any number of trees.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from treeio.layout import Ensemble, fold
from treeio.layout.arrays import Array, Floats, Ints, offsets
from treeio.runtime.block import BLOCK
from treeio.runtime.conditions.bitmaps import fill_bitmaps, new_workspace, plan_conditions
from treeio.runtime.jit import for_any_matrix
from treeio.runtime.shap.covers import with_whole_covers
from treeio.runtime.shap.paths import Paths
from treeio.runtime.shap.program import depth_first_splits, lay_out

_SPLITS_A_SLOT = 512
_FEWEST_SPLITS, _MOST_SPLITS = 1 << 12, 1 << 15
_MOST_PAIRS = 1 << 16


class PairTable(NamedTuple):
    """The first three fields are those of `quadrature.Pairs`."""

    start: Ints
    place: Ints
    slot: Ints
    cells: Ints
    """Each slot's two positions in a flattened (features, features, outputs) array, with shape (2, slots)."""


class Segment:
    """Some trees, ready for the kernels. A slot sums the contributions of one feature to one output."""

    @np.errstate(over="ignore", invalid="ignore")  # Interventional SHAP goes ahead whatever the covers hold.
    def __init__(self, ensemble: Ensemble, chosen: Ints, input_dtype: np.dtype[np.floating]) -> None:
        self._whole, self.chosen = ensemble, chosen
        part = self._part()
        trees, rules, paths = part.trees, fold(part), Paths(part.trees)
        self.conditions, condition = plan_conditions(trees, rules, input_dtype)
        self._fillers: dict[np.dtype[np.floating], Callable[..., None]] = {}
        self.places, self.features_tested = int(paths.place.max()) + 1, int(paths.features_tested.max())

        cell = trees.feature.astype(np.int64) * ensemble.n_outputs + trees.output[trees.tree]
        self.cells = np.unique(cell[trees.splits])[None]
        """Each slot's position in a flattened (features, outputs) array."""
        self.means = paths.means(rules.value)
        # A constant changes no contribution, and taking it out spares the kernels a cancellation.
        largest = np.abs(rules.value).max()
        centre = np.nan_to_num(self.means).clip(-largest, largest)
        centred = (rules.value - centre[trees.tree]).astype(rules.value.dtype)
        self.program = lay_out(paths, condition, self.cells[0].searchsorted(cell), centred)
        self.points = int(self.program.walks["points"].max())

    def answer(self, rows: Floats) -> Iterator[tuple[slice, Array]]:
        """Each block of the rows, with a bitmap for each condition. The next block's bitmaps overwrite them."""
        workspace = new_workspace(self.conditions)
        if rows.dtype not in self._fillers:
            self._fillers[rows.dtype] = for_any_matrix(fill_bitmaps, rows.dtype, 0, 0.0, self.conditions, workspace)
        fill = self._fillers[rows.dtype]
        for first in range(0, len(rows), BLOCK):
            fill(rows, first, math.nan, self.conditions, workspace)
            yield slice(first, first + BLOCK), workspace.bitmaps

    @cached_property
    def pair_tables(self) -> list[PairTable]:
        """Every split beside each other feature on its path. Long paths need several tables."""
        paths = Paths(self._part().trees)
        trees, number = paths.trees, np.zeros(paths.trees.n_nodes, np.int64)
        number[depth_first_splits(paths)] = np.arange(len(trees.splits))
        tables, shape = [], (self._whole.features.count, self._whole.features.count, self._whole.n_outputs)
        for split, edge in _batched(paths.partners()):
            order = np.argsort(number[split], kind="stable")
            split, edge = split[order], edge[order]
            features = np.sort([trees.feature[split], trees.feature[trees.parent[edge]]], axis=0)
            cell = np.ravel_multi_index((*features, trees.output[trees.tree[split]]), shape)
            above, slot = np.unique(cell, return_inverse=True)
            first, second, output = np.unravel_index(above, shape)
            cells = np.stack([above, np.ravel_multi_index((second, first, output), shape)])
            start = offsets(np.bincount(number[split], minlength=len(trees.splits))).astype(np.int32)
            tables.append(PairTable(start, paths.place[edge].astype(np.int16), slot.astype(np.int32), cells))
        return tables

    def _part(self) -> Ensemble:
        trees = self._whole.trees.take(self.chosen)
        part = replace(self._whole, trees=trees, round_start=np.array([0, len(trees)]), best_rounds=None)
        return replace(part, trees=with_whole_covers(part))


def split_into_segments(ensemble: Ensemble, input_dtype: np.dtype[np.floating]) -> list[Segment]:
    """The trees that have a split, in groups that are long enough to be worth emptying their slots."""
    trees = ensemble.trees
    splits = np.diff(trees.start) // 2
    chosen = np.flatnonzero(splits)
    chosen = chosen[np.argsort(trees.output[chosen], kind="stable")]
    slots = len(ensemble.used_features) * ensemble.n_outputs
    # Each slot takes memory, and in a very wide model nearly each split has its own.
    size = np.clip(_SPLITS_A_SLOT * slots, _FEWEST_SPLITS, _MOST_SPLITS) if slots <= _FEWEST_SPLITS else _FEWEST_SPLITS
    ends = np.flatnonzero(np.diff(offsets(splits[chosen])[:-1] // size)) + 1
    return [Segment(ensemble, group, input_dtype) for group in np.split(chosen, ends) if len(group)]


def _batched(levels: Iterator[tuple[Ints, Ints]]) -> Iterator[Ints]:
    waiting, count = [], 0
    for level in levels:
        waiting.append(np.stack(level))
        if (count := count + len(level[0])) >= _MOST_PAIRS:
            yield np.concatenate(waiting, axis=1)
            waiting, count = [], 0
    if count:
        yield np.concatenate(waiting, axis=1)
