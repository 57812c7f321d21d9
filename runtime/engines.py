"""The two ways to add up the trees, each prepared for one input dtype, and what each is expected to cost."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout import Ensemble, Rules, Trees
from treeio.layout.arrays import Floats, Ints
from treeio.runtime.block import WORDS
from treeio.runtime.conditions.bitmaps import Workspace, new_workspace, plan_conditions
from treeio.runtime.jit import for_any_matrix
from treeio.runtime.simd import LANES
from treeio.runtime.slicing.levels import full_sizes
from treeio.runtime.slicing.program import Scratch, add_trees, new_scratch, plan_program, suits_levels
from treeio.runtime.slicing.slots import MAX_LEAVES
from treeio.runtime.walker import plan_walk, rows_at_once, walk_trees

_MAX_CONDITIONS = 500_000
"""Beyond this a block's bitmaps fit no cache."""
_NO_LEAVES = np.empty((0, 0), np.int32)


class Costs(NamedTuple):
    """Rough nanoseconds. Both engines give the same bits, so an error here costs only time."""

    walked_row: float
    sliced_block: float
    """What a block costs however few rows it has."""
    sliced_row: float


def estimate_costs(ensemble: Ensemble) -> Costs:
    trees, n_features, n_leaves = ensemble.trees, len(ensemble.used_features), ensemble.trees.n_leaves
    steps = float((np.bincount(trees.tree, trees.depth * trees.is_leaf, len(trees)) / n_leaves).sum())
    additions = len(trees) * trees.leaf_width
    leaf_numbers = float(np.where(suits_levels(trees), 0.7 * full_sizes(trees), 1.9 * n_leaves).sum())
    vectors = WORDS / LANES  # For each bitmap.
    sliced_block = vectors * (1000 + 70 * n_features + leaf_numbers + 3 * additions)
    return Costs(
        walked_row=10 + 1.5 * n_features + 0.65 * steps + 0.5 * additions,
        sliced_block=sliced_block if _can_slice(trees, n_leaves) else np.inf,
        sliced_row=vectors * (2 + 0.3 * n_features + 0.07 * additions),
    )


def _can_slice(trees: Trees, n_leaves: Ints) -> bool:
    if trees.linear or n_leaves.max(initial=0) > MAX_LEAVES:
        return False
    few_splits = len(trees.splits) <= _MAX_CONDITIONS
    return few_splits or len(np.unique(trees.threshold)) + int(trees.is_categorical.sum()) <= _MAX_CONDITIONS


class Walker:
    def __init__(self, ensemble: Ensemble, rules: Rules, dtype: DTypeLike) -> None:
        self._walk = walk = plan_walk(ensemble.trees, rules, dtype)
        self._new_keys = partial(np.empty, (rows_at_once(walk), walk.n_keys), walk.nodes.dtype)
        self._idle = [self._new_keys()]
        self._no_margins = np.empty((0, 0), rules.value.dtype)
        self._run = for_any_matrix(walk_trees, dtype, self._no_margins, _NO_LEAVES, 0.0, 0, self._idle[0], walk)

    def add_trees(self, rows: Floats, margins: Floats, missing: float, n_trees: int, leaves: Ints = _NO_LEAVES) -> None:
        try:
            keys = self._idle.pop()
        except IndexError:
            keys = self._new_keys()
        self._run(rows, margins, leaves, missing, n_trees, keys, self._walk)
        self._idle.append(keys)

    def find_leaves(self, rows: Floats, leaves: Ints, missing: float) -> None:
        self.add_trees(rows, self._no_margins, missing, leaves.shape[1], leaves)


class Slicer:
    def __init__(self, ensemble: Ensemble, rules: Rules, dtype: DTypeLike) -> None:
        self._conditions, condition_of_node = plan_conditions(ensemble.trees, rules, dtype)
        self._program = plan_program(ensemble.trees, rules, self._conditions, condition_of_node)
        self._n_outputs = ensemble.n_outputs
        # Kept between calls, because touching fresh memory can take longer than scoring a block.
        self._idle = [self._new_memory()]
        margins = np.empty((0, 0), rules.value.dtype)
        self._run = for_any_matrix(add_trees, dtype, margins, 0.0, 0, self._conditions, self._program, *self._idle[0])

    def add_trees(self, rows: Floats, margins: Floats, missing: float, n_trees: int) -> None:
        try:
            memory = self._idle.pop()
        except IndexError:
            memory = self._new_memory()
        self._run(rows, margins, missing, n_trees, self._conditions, self._program, *memory)
        self._idle.append(memory)

    def _new_memory(self) -> tuple[Workspace, Scratch]:
        return new_workspace(self._conditions), new_scratch(self._program, self._n_outputs)
