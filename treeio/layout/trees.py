"""All the trees of a model, as one set of parallel arrays."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from treeio.errors import ModelFormatError
from treeio.layout import limits
from treeio.layout.arrays import Array, Bools, Floats, Ints, Record, check_offsets, offsets, spans
from treeio.layout.ragged import Ragged


class SplitKind(IntEnum):
    NUMERIC = 0
    """NaN follows `default_left`. Leaves have this kind too."""
    NAN_AS_ZERO = 1
    """NaN is compared as 0, whatever `default_left` says."""
    ZERO_AS_MISSING = 2
    """NaN and zero both follow `default_left`."""
    CATEGORICAL = 3
    """The node's `categories` go one way and other values the other. NaN follows `default_left`."""


@dataclass(frozen=True, eq=False)
class LinearLeaves(Record):
    """A leaf gives `constant + sum(coefficient * x[feature])`, or its plain value if one of those x is NaN."""

    constant: Floats
    features: Ragged
    coefficients: Floats
    """Parallel to `features.items`."""

    def __post_init__(self) -> None:
        self._freeze("constant", np.float64, len(self.features))
        self._freeze("coefficients", np.float64, len(self.features.items))

    def take(self, nodes: Ints) -> Self:
        coefficients = self.coefficients[self.features.positions(nodes)]
        return type(self)(self.constant[nodes], self.features.take(nodes), coefficients)


NODE_COLUMNS = {
    "feature": np.int32,
    "threshold": np.float64,
    "kind": np.uint8,
    "default_left": np.bool_,
    "cover": np.float64,
    "hessian": np.float64,
    "gain": np.float64,
    "number": np.int32,
}


@dataclass(frozen=True, eq=False)
class Trees(Record):
    """Tree t owns the nodes `start[t] : start[t + 1]`, listed breadth first, left before right.

    That order fixes the shape: the children of a tree's i-th split are its nodes 2i + 1 and 2i + 2.
    So a cycle, a shared child or a stray node cannot be written down. `arrange` builds this from any order.
    Numbers are as the source wrote them, and a statistic that it does not record is NaN.
    """

    start: Ints
    output: Ints
    """For each tree, the first output that it adds to."""
    weight: Floats
    """For each tree, a factor on its leaves."""

    feature: Ints
    """The column that a split tests, and -1 at a leaf."""
    threshold: Floats
    kind: Array
    default_left: Bools
    value: Floats
    """Shape (nodes, leaf width). At a split it plays no part in scoring."""
    cover: Floats
    """The weight of the training rows that reached the node, as the source's SHAP counts it."""
    hessian: Floats
    gain: Floats
    number: Ints
    """What the source calls the node. Leaves and splits may be numbered apart."""
    categories: Ragged
    """Each node's category codes, ascending."""
    linear: LinearLeaves | None = None

    def __post_init__(self) -> None:
        self._freeze("start", np.int64, None)
        self._freeze("feature", np.int32, None)
        limits.check_count(self.n_nodes, "nodes", limits.MAX_NODES)
        check_offsets(self.start, self.n_nodes, "trees")
        self._freeze("output", np.int32, len(self))
        self._freeze("weight", np.float64, len(self))
        self._freeze("value", np.float64, self.n_nodes, None)
        for name, dtype in NODE_COLUMNS.items():
            self._freeze(name, dtype, self.n_nodes)
        self._check_shape()
        self._check_contents()

    def __len__(self) -> int:
        return len(self.start) - 1

    @property
    def n_nodes(self) -> int:
        return len(self.feature)

    @property
    def n_leaves(self) -> Ints:
        """How many leaves each tree has."""
        return np.asarray((np.diff(self.start) + 1) // 2)

    @property
    def leaf_width(self) -> int:
        """How many outputs each leaf adds to: one, or all of them."""
        return int(self.value.shape[1])

    @property
    def roots(self) -> Ints:
        return self.start[:-1]

    @cached_property
    def is_leaf(self) -> Bools:
        return self.feature < 0

    @cached_property
    def is_categorical(self) -> Bools:
        return np.equal(self.kind, np.uint8(SplitKind.CATEGORICAL))

    @cached_property
    def splits(self) -> Ints:
        """The nodes that are not leaves."""
        return np.flatnonzero(~self.is_leaf)

    @cached_property
    def tree(self) -> Ints:
        """The tree that each node is in."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.start))

    @cached_property
    def left(self) -> Ints:
        """Each node's left child, and -1 at a leaf. The right child is `left + 1`."""
        left = np.full(self.n_nodes, -1, np.int32)
        # Before a split's children come one root a tree, and two children for each earlier split.
        left[self.splits] = 2 * np.arange(len(self.splits)) + self.tree[self.splits] + 1
        return left

    @cached_property
    def parent(self) -> Ints:
        """Each node's parent, and -1 at a root."""
        parent = np.full(self.n_nodes, -1, np.int32)
        left = self.left[self.splits]
        parent[left] = parent[left + 1] = self.splits
        return parent

    @cached_property
    def levels(self) -> list[Ints]:
        """The nodes at depth 0, 1 and so on, over all trees: a pass up or down is one NumPy step a level."""
        levels: list[Ints] = []
        level = self.roots
        while len(level):
            limits.check_count(len(levels), "levels in one tree", limits.MAX_DEPTH)
            levels.append(level)
            left = self.left[level]
            level = np.repeat(left[left >= 0].astype(np.int64), 2)
            level[1::2] += 1
        return levels

    @cached_property
    def depth(self) -> Ints:
        """Each node's distance from its root."""
        depth = np.zeros(self.n_nodes, np.int32)
        for distance, level in enumerate(self.levels):
            depth[level] = distance
        return depth

    @property
    def tree_depth(self) -> Ints:
        return self.depth[self.start[1:] - 1]

    def path_to(self, node: int) -> list[int]:
        """The nodes from the root down to this one."""
        path = [int(node)]
        while (parent := int(self.parent[path[-1]])) >= 0:
            path.append(parent)
        return path[::-1]

    def earlier_tests(self) -> Ints:
        """For each split, the node just below the nearest split above it on the same feature, or -1."""
        earlier = np.full(self.n_nodes, -1)
        split = node = self.splits
        while len(split):
            parent = self.parent[node]
            found = (parent >= 0) & (self.feature[parent] == self.feature[split])
            earlier[split[found]] = node[found]
            climbing = (parent >= 0) & ~found
            split, node = split[climbing], parent[climbing]
        return earlier

    def take(self, trees: Ints) -> Self:
        """The given trees, in the given order."""
        sizes = np.diff(self.start)[trees]
        nodes = spans(self.start[trees], sizes)
        return replace(
            self,
            start=offsets(sizes),
            output=self.output[trees],
            weight=self.weight[trees],
            value=self.value[nodes],
            categories=self.categories.take(nodes),
            linear=self.linear and self.linear.take(nodes),
            **{name: getattr(self, name)[nodes] for name in NODE_COLUMNS},
        )

    def refuse(self, bad: Bools, problem: str) -> None:
        """Raise an error that names the first node marked in `bad`, if there is one."""
        if bad.any():
            node = bad.argmax()
            role = "leaf" if self.is_leaf[node] else "node"
            raise ModelFormatError(f"tree {self.tree[node]}, {role} {self.number[node]}: {problem}")

    def _check_shape(self) -> None:
        splits = np.diff(np.searchsorted(self.splits, self.start))
        if (uneven := np.diff(self.start) != 2 * splits + 1).any():
            raise ModelFormatError(f"tree {uneven.argmax()}: there must be one more leaf than there are splits")
        self.refuse(~self.is_leaf & (self.left <= np.arange(self.n_nodes)), "no path from the root leads here")
        limits.check_count(int(self.tree_depth.max(initial=0)), "levels in one tree", limits.MAX_DEPTH)

    def _check_contents(self) -> None:
        limits.check_count(self.leaf_width, "values in a leaf", limits.MAX_OUTPUTS, least=1)
        if len(self.categories) != self.n_nodes or (self.linear and len(self.linear.constant) != self.n_nodes):
            raise ModelFormatError("the category sets and linear leaves need one entry a node")
        if self.linear and self.leaf_width != 1:
            raise ModelFormatError("linear leaves must have one output")
        if not np.isfinite(self.weight).all():
            raise ModelFormatError(f"tree {np.isfinite(self.weight).argmin()}: its weight is not a finite number")
        self.refuse(self.feature < -1, "the feature number is negative")
        self.refuse(self.kind > max(SplitKind), "unknown kind of split")
        self.refuse(self.is_leaf & (self.kind != 0), "a leaf is marked as a split")
        self.refuse(~self.is_leaf & ~self.is_categorical & np.isnan(self.threshold), "the threshold is NaN")
        if len(codes := self.categories.items):
            limits.check_count(len(codes), "categories listed in splits", limits.MAX_LISTED_CATEGORIES)
            self.refuse(~self.is_categorical & (self.categories.sizes > 0), "only categorical splits list categories")
            if codes.min() < 0 or (np.diff(self.categories.keys) <= 0).any():
                raise ModelFormatError("each split's category codes must ascend from 0 or more")
