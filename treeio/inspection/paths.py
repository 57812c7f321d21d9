"""What a row must be like to reach each node."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from treeio.layout import Ensemble, Trees, fold
from treeio.layout.arrays import Array, Bools, Floats, Ints
from treeio.layout.routing import goes_left


@dataclass(frozen=True, eq=False)
class Branches:
    """For each node, what the branch that leads to it asks of one feature."""

    feature: Ints
    """-1 at a root."""
    low: Floats
    high: Floats
    """The thresholds as the source wrote them, and NaN where there is no such bound."""
    listed: Bools
    """Whether this is the side of a categorical split that its listed categories take."""
    missing: Bools
    """Whether a missing value passes."""
    zero: Bools
    """Whether zero passes the bounds. A split that takes zero for missing can overrule them."""

    @classmethod
    def of(cls, ensemble: Ensemble) -> Self:
        trees, rules = ensemble.trees, fold(ensemble)
        splits = trees.splits
        left, categorical = trees.left[splits], trees.is_categorical[splits]

        def column(at_left: Array | float, at_right: Array | float, at_root: Array) -> Array:
            values = np.full(trees.n_nodes, at_root)
            values[left], values[left + 1] = at_left, at_right
            return values

        threshold = np.where(categorical, np.nan, trees.threshold[splits])
        listed_left, missing_left = ensemble.conventions.listed_go_left, rules.missing_left[splits]
        zero_left = np.zeros(len(splits), bool)
        zero_left[~categorical] = goes_left(trees, rules, splits[~categorical], np.zeros((~categorical).sum()))
        return cls(
            feature=column(trees.feature[splits], trees.feature[splits], np.array(-1)),
            low=column(np.nan, threshold, np.array(np.nan)),
            high=column(threshold, np.nan, np.array(np.nan)),
            listed=column(categorical & listed_left, categorical & (not listed_left), np.array(False)),
            missing=column(missing_left, ~missing_left, np.array(True)),
            zero=column(categorical | zero_left, categorical | ~zero_left, np.array(True)),
        )

    def merged(self, earlier: Ints) -> Self:
        """Each branch joined with those above it that ask about the same feature."""
        return replace(
            self,
            low=_accumulate(np.fmax, self.low, earlier),
            high=_accumulate(np.fmin, self.high, earlier),
            listed=_accumulate(np.logical_or, self.listed, earlier),
            missing=_accumulate(np.logical_and, self.missing, earlier),
            zero=_accumulate(np.logical_and, self.zero, earlier),
        )


def earlier_branches(trees: Trees) -> Ints:
    """For each node, the nearest one above it whose branch asks about the same feature, or else itself."""
    earlier = trees.earlier_tests()[trees.parent]
    return np.where((earlier < 0) | (trees.parent < 0), np.arange(trees.n_nodes), earlier)


def unreachable_branches(ensemble: Ensemble) -> Ints:
    """The topmost nodes at which no row can arrive, because the conditions on the way contradict each other."""
    trees = ensemble.trees
    branches, earlier = Branches.of(ensemble), earlier_branches(trees)
    merged = branches.merged(earlier)
    no_number = (merged.low >= merged.high) & ~merged.zero
    no_category = merged.listed & ~_has_listed_category(trees, branches, earlier)
    closed = (no_number | no_category) & ~merged.missing
    if not closed.any():
        return np.flatnonzero(closed)
    parent = np.where(trees.parent < 0, np.arange(trees.n_nodes), trees.parent)
    return np.flatnonzero(closed & ~_accumulate(np.logical_or, closed, parent)[parent])


def _has_listed_category(trees: Trees, branches: Branches, earlier: Ints) -> Bools:
    """Whether a category that the tree lists passes a branch and the earlier ones, tried 64 at a time as bits."""
    owner = trees.categories.owner
    rank = _rank_within(trees.tree[owner], trees.categories.items)
    found = np.zeros(trees.n_nodes, bool)
    for word in range(rank.max(initial=-1) // 64 + 1):
        here = rank // 64 == word
        bits = np.zeros(trees.n_nodes, np.uint64)
        np.add.at(bits, owner[here], np.uint64(1) << (rank[here] % 64).astype(np.uint64))
        passing = np.where(branches.listed, bits[trees.parent], ~bits[trees.parent])
        found |= _accumulate(np.bitwise_and, passing, earlier) != 0
    return found


def _rank_within(groups: Ints, values: Ints) -> Ints:
    """Small numbers that tell apart the values of one group. The groups ascend."""
    if values.max(initial=0) < 1024:
        return values
    distinct, position = np.unique(groups.astype(np.int64) << 32 | values, return_inverse=True)
    return np.asarray(position - np.searchsorted(distinct >> 32, groups))


def _accumulate(join: np.ufunc, values: Array, above: Ints) -> Array:
    """Join each value with all those up its chain, whose top points at itself. Each step doubles the reach."""
    while not np.array_equal(higher := above[above], above):
        values, above = join(values, values[above]), higher
    return np.asarray(join(values, values[above]))
