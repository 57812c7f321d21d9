"""The chosen trees of a model, down to a chosen depth."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral

import numpy as np

from treeio.errors import InputError
from treeio.inspection.meaning import output_titles
from treeio.inspection.text import counted, exact
from treeio.layout import Ensemble, limits
from treeio.layout.arrays import Ints
from treeio.layout.ordering import preorder
from treeio.wording import printable

TreeChoice = int | Iterable[int] | None


class Excerpt:
    def __init__(self, whole: Ensemble, trees: TreeChoice = None, depth: int | None = None) -> None:
        self.numbers = np.arange(len(whole.trees)) if trees is None else tree_numbers(whole, trees)
        """Each tree's number in the whole model, from 0."""
        self.rounds = np.searchsorted(whole.round_start, self.numbers, side="right")
        """Each tree's round, from 1."""
        self.ensemble = whole
        """A model of the chosen trees alone."""
        if trees is not None:
            chosen = whole.trees.take(self.numbers)
            self.ensemble = replace(whole, trees=chosen, round_start=np.array([0, len(chosen)]), best_rounds=None)
        self.trees = self.ensemble.trees
        self.depth = limits.MAX_DEPTH if depth is None else whole_number(depth, "depth", least=0)
        self.is_shown = self.trees.depth <= self.depth
        self.is_end = self.trees.is_leaf | (self.trees.depth == self.depth)
        """Whether nothing is shown below the node."""
        self._used_rounds = whole.count_rounds()
        self._outputs = output_titles(whole)

    def depth_first(self) -> Ints:
        order = preorder(self.trees)
        return order[self.is_shown[order]]

    def title(self, tree: int) -> str:
        """Such as "tree 7 (round 3, class 1)". `tree` counts within the excerpt."""
        notes = [f"round {self.rounds[tree]}"]
        if len(self._outputs) > self.trees.leaf_width:
            notes.append(printable(self._outputs[self.trees.output[tree]]))
        if (weight := self.trees.weight[tree]) != 1:
            notes.append(f"leaves times {exact(weight, self.ensemble.conventions.sum_precision)[0]}")
        if self.rounds[tree] > self._used_rounds:
            notes.append("not used")
        return f"tree {self.numbers[tree]} ({', '.join(notes)})"


def tree_numbers(ensemble: Ensemble, trees: int | Iterable[int]) -> Ints:
    """The chosen trees, each once. A negative number counts from the end."""
    count, chosen = len(ensemble.trees), []
    for tree in trees if isinstance(trees, Iterable) and not isinstance(trees, str) else [trees]:
        if not -count <= whole_number(tree, "tree") < count:
            known = f"The model has {counted(count, 'tree')}, numbered from 0." if count else "The model has no trees."
            raise InputError(f"There is no tree {tree}. {known}")
        chosen.append(tree % count)
    return np.array(list(dict.fromkeys(chosen)), np.int64)


def whole_number(value: object, name: str, least: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or (least is not None and int(value) < least):
        raise InputError(f"`{name}` must be a whole number{'' if least is None else f' from {least}'}, not {value!r}.")
    return int(value)
