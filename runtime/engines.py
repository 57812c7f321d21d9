"""The two ways to add up the trees, each prepared for one input dtype, and what each is expected to cost."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout import Ensemble, Rules, Trees
from treeio.layout.arrays import Floats, Ints
from treeio.runtime import bitslice
from treeio.runtime.conditions.bitmaps import Workspace, new_workspace, plan_conditions
from treeio.runtime.jit import for_any_matrix
from treeio.runtime.walker import plan_walk, walk_trees

_MAX_CONDITIONS = 500_000
"""Beyond this a block's bitmaps fit no cache."""
_NO_LEAVES = np.empty((0, 0), np.int32)


class Costs(NamedTuple):
    """Rough nanoseconds. Both engines give the same bits, so an error here costs only time."""

    walked_row: float
    sliced_block: float


def estimate_costs(ensemble: Ensemble) -> Costs:
    trees, n_features = ensemble.trees, len(ensemble.used_features)
    n_leaves = (np.diff(trees.start) + 1) // 2
    steps = float((np.bincount(trees.tree, trees.depth * trees.is_leaf, len(trees)) / n_leaves).sum())
    additions = len(trees) * trees.leaf_width
    walked_row = 10 + 2 * n_features + 0.8 * steps + additions
    sliced_block = 2000 + 400 * n_features + 2 * len(trees.splits) + 40 * additions
    return Costs(walked_row, sliced_block if _can_slice(trees, n_leaves) else np.inf)


def _can_slice(trees: Trees, n_leaves: Ints) -> bool:
    if trees.linear or n_leaves.max(initial=0) > bitslice.MAX_LEAVES:
        return False
    few_splits = len(trees.splits) <= _MAX_CONDITIONS
    return few_splits or len(np.unique(trees.threshold)) + int(trees.is_categorical.sum()) <= _MAX_CONDITIONS


class Walker:
    def __init__(self, ensemble: Ensemble, rules: Rules, dtype: DTypeLike) -> None:
        self._walk = plan_walk(ensemble.trees, rules, dtype)
        self._no_margins = np.empty((0, 0), rules.value.dtype)
        self._run = for_any_matrix(walk_trees, dtype, self._no_margins, _NO_LEAVES, 0.0, self._walk)

    def add_trees(self, rows: Floats, margins: Floats, missing: float) -> None:
        self._run(rows, margins, _NO_LEAVES, missing, self._walk)

    def find_leaves(self, rows: Floats, leaves: Ints, missing: float) -> None:
        self._run(rows, self._no_margins, leaves, missing, self._walk)


class Slicer:
    def __init__(self, ensemble: Ensemble, rules: Rules, dtype: DTypeLike) -> None:
        self._conditions, condition_of_node = plan_conditions(ensemble.trees, rules, dtype)
        self._program = bitslice.plan_program(ensemble.trees, rules, condition_of_node)
        self._n_outputs = ensemble.n_outputs
        # Kept between calls, because touching fresh memory can take longer than scoring a block.
        self._idle = [self._new_memory()]
        margins = np.empty((0, 0), rules.value.dtype)
        self._run = for_any_matrix(
            bitslice.add_trees, dtype, margins, 0.0, self._conditions, self._program, *self._idle[0]
        )

    def add_trees(self, rows: Floats, margins: Floats, missing: float) -> None:
        try:
            memory = self._idle.pop()
        except IndexError:
            memory = self._new_memory()
        self._run(rows, margins, missing, self._conditions, self._program, *memory)
        self._idle.append(memory)

    def _new_memory(self) -> tuple[Workspace, bitslice.Scratch]:
        return new_workspace(self._conditions), bitslice.new_scratch(self._program, self._n_outputs)
