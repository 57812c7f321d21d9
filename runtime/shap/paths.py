"""What SHAP needs to know about the path to each node, worked out with one NumPy step a level.

An edge goes by the node that it leads to. A root stands for the edge above it, which every row follows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treeio.layout import Trees
from treeio.layout.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Paths:
    """The arrays are parallel to the nodes of `trees`."""

    trees: Trees

    @cached_property
    def split_levels(self) -> list[Ints]:
        """The splits at depth 0, 1 and so on."""
        return [level[~self.trees.is_leaf[level]] for level in self.trees.levels[:-1]]

    @cached_property
    def earlier(self) -> Ints:
        """For a split, the last edge above it that tests the same feature, or else the root."""
        earlier = self.trees.earlier_tests()
        return np.where(earlier < 0, self.trees.roots[self.trees.tree], earlier)

    @cached_property
    def share(self) -> Floats:
        """A node's part of its parent's cover. Where the parent has none, each child gets half, as in XGBoost."""
        cover, splits = self.trees.cover, self.trees.splits
        left = self.trees.left[splits]
        both = cover[left] + cover[left + 1]  # The parent's own may differ by rounding.
        share = np.ones(self.trees.n_nodes)
        for child in left, left + 1:
            share[child] = np.divide(cover[child], both, out=np.full(len(both), 0.5), where=both * cover[splits] > 0)
        return share

    @cached_property
    def feature_share(self) -> Floats:
        """The product of the shares of this edge and of those above it that test the same feature."""
        product = self.share.copy()
        for level in self.split_levels:
            for side in 0, 1:
                product[self.trees.left[level] + side] *= product[self.earlier[level]]
        return product

    @cached_property
    def features_tested(self) -> Ints:
        """For each tree, the most distinct features that one of its paths tests."""
        trees = self.trees
        count = np.zeros(trees.n_nodes, np.int64)
        for level in self.split_levels:
            left = trees.left[level]
            count[left] = count[left + 1] = count[level] + (trees.parent[self.earlier[level]] < 0)
        return np.maximum.reduceat(count, trees.roots)

    @cached_property
    def place(self) -> Ints:
        """A node's position in the stack of a depth-first walk: 1 at a root, then a pair for each level."""
        trees = self.trees
        return np.where(trees.left[trees.parent] == np.arange(trees.n_nodes), 2 * trees.depth, 2 * trees.depth + 1)

    def means(self, values: Floats) -> Floats:
        """Each tree's mean leaf, weighted by cover."""
        mean = values.astype(np.float64)
        for level in reversed(self.split_levels):
            left = self.trees.left[level]
            mean[level] = mean[left] * self.share[left, None] + mean[left + 1] * self.share[left + 1, None]
        return mean[self.trees.roots]

    def partners(self) -> Iterator[tuple[Ints, Ints]]:
        """Level by level, each split beside the last edge of every other feature on the path to it."""
        trees = self.trees
        split = edge = np.zeros(0, np.int64)
        for level in self.split_levels:
            other = edge != self.earlier[split]
            split, edge = split[other], edge[other]
            yield split, edge
            inherited, own = trees.left[split], trees.left[level]
            split = np.concatenate([inherited, inherited + 1, own, own + 1])
            edge = np.concatenate([edge, edge, own, own + 1])
            goes_on = ~trees.is_leaf[split]
            split, edge = split[goes_on], edge[goes_on]
