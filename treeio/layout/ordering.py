"""The order of nodes: from any order to the breadth-first one of `Trees`, and from that to depth first."""

import numpy as np
from numpy.typing import ArrayLike

from treeio.errors import ModelFormatError
from treeio.layout import limits
from treeio.layout.arrays import Array, Bools, Floats, Ints, offsets
from treeio.layout.ragged import Ragged
from treeio.layout.trees import LinearLeaves, SplitKind, Trees


def arrange(
    start: Ints,
    left: Ints,
    right: Ints,
    *,
    feature: Ints,
    threshold: Floats,
    value: Floats,
    kind: ArrayLike = SplitKind.NUMERIC,
    default_left: ArrayLike = False,
    cover: ArrayLike = np.nan,
    hessian: ArrayLike = np.nan,
    gain: ArrayLike = np.nan,
    number: Ints | None = None,
    categories: Ragged | None = None,
    linear: LinearLeaves | None = None,
    output: ArrayLike = 0,
    weight: ArrayLike = 1.0,
) -> Trees:
    """Put the nodes in breadth-first order, and drop those that no root leads to.

    Tree t owns the nodes `start[t] : start[t + 1]`, its root first. `left` and `right` count from that root,
    and `left` is -1 at a leaf. The other arguments are the fields of `Trees`, where one value may stand for all.
    """
    sizes = np.diff(start)
    if (sizes < 1).any():
        raise ModelFormatError(f"tree {(sizes < 1).argmax()}: it has no nodes")
    tree = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    position = np.arange(len(tree)) - start[tree]
    number = position if number is None else number
    is_split = left != -1

    def refuse(bad: Bools, problem: str) -> None:
        if bad.any():
            raise ModelFormatError(f"tree {tree[bad.argmax()]}, node {number[bad.argmax()]}: {problem}")

    outside = (np.minimum(left, right) < 0) | (np.maximum(left, right) >= sizes[tree])
    refuse(is_split & outside, "a child is outside the tree")
    refuse(is_split & ((feature < 0) | (feature >= limits.MAX_FEATURES)), "the feature number is out of range")
    children = np.stack([left + start[tree], right + start[tree]], axis=1)
    arrivals = np.bincount(children.compress(is_split, axis=0).ravel(), minlength=len(tree))
    refuse(arrivals > (position > 0), "it is reached twice, so the nodes do not form a tree")
    order = _breadth_first(start[:-1], children, is_split, tree)
    splits = is_split[order]

    def ordered(column: ArrayLike) -> Array:
        return np.take(column, order, axis=0) if np.ndim(column) else np.full(len(order), column)

    return Trees(
        start=offsets(np.bincount(tree[order], minlength=len(sizes))),
        output=np.broadcast_to(output, len(sizes)),
        weight=np.broadcast_to(weight, len(sizes)),
        feature=np.where(splits, ordered(feature), -1),
        threshold=np.where(splits, ordered(threshold), np.nan),
        kind=ordered(kind) * splits,
        default_left=ordered(default_left).astype(bool) & splits,
        value=ordered(value[:, None] if value.ndim == 1 else value),
        cover=ordered(cover),
        hessian=ordered(hessian),
        gain=np.where(splits, ordered(gain), np.nan),
        number=ordered(number),
        categories=Ragged.empty(len(order)) if categories is None else categories.take(order),
        linear=linear and linear.take(order),
    )


def _breadth_first(roots: Ints, children: Ints, is_split: Bools, tree: Ints) -> Ints:
    levels = [roots]
    while len(level := children.take(levels[-1][is_split[levels[-1]]], axis=0).ravel()):
        limits.check_count(len(levels), "levels in one tree", limits.MAX_DEPTH)
        levels.append(level)
    by_level: Ints = np.concatenate(levels)
    return by_level[np.argsort(tree[by_level], kind="stable")]


def walk_depth_first(trees: Trees, steps: ArrayLike = 1, right_first: ArrayLike = False) -> tuple[Ints, Ints]:
    """When a walk through the trees arrives at each node and how long it stays, if the node itself takes `steps`.

    Only a split's first step comes before its children's. By default a node arrives at its place in preorder.
    """
    split_levels = [level[~trees.is_leaf[level]] for level in trees.levels]
    swapped = np.broadcast_to(right_first, trees.n_nodes)
    stay = np.full(trees.n_nodes, steps, np.int64)
    for splits in reversed(split_levels):
        stay[splits] += stay[trees.left[splits]] + stay[trees.left[splits] + 1]
    arrival = np.zeros(trees.n_nodes, np.int64)
    arrival[trees.roots] = offsets(stay[trees.roots])[:-1]
    for splits in split_levels:
        first, second = trees.left[splits] + swapped[splits], trees.left[splits] + ~swapped[splits]
        arrival[first] = arrival[splits] + 1
        arrival[second] = arrival[first] + stay[first]
    return arrival, stay


def preorder(trees: Trees, right_first: ArrayLike = False) -> Ints:
    """The nodes depth first: left before right, except at the splits marked in `right_first`."""
    order = np.empty(trees.n_nodes, np.int64)
    order[walk_depth_first(trees, right_first=right_first)[0]] = np.arange(trees.n_nodes)
    return order
