"""Check the covers that path-dependent SHAP weighs branches by, and make them add up."""

import numpy as np

from treeio.errors import InputError
from treeio.layout import Ensemble, Ragged, SplitKind, Trees, arrange
from treeio.layout.arrays import Array, offsets

_ROUNDING = 1e-6


def check_covers(trees: Trees) -> None:
    advice = "Give background rows (background= or --background): interventional SHAP needs no cover."
    in_split_tree = np.diff(trees.start)[trees.tree] > 1
    if len(trees.splits) and not (trees.cover[trees.splits] > 0).any():
        raise InputError(f"This model file stores no cover, which path-dependent SHAP needs. {advice}")
    if (bad := in_split_tree & ~((trees.cover >= 0) & (trees.cover < np.inf))).any():
        node = bad.argmax()
        raise InputError(f"Tree {trees.tree[node]} has a node whose cover is {trees.cover[node]:g}. {advice}")


def with_whole_covers(ensemble: Ensemble) -> Trees:
    """Trees with the same scores, in which each split's cover is the sum of its children's.

    In an edited file it may not be, and the libraries let the difference score nothing. So above each such split
    goes another on the same feature, which sends the difference, and no row, to a leaf of zero.
    """
    trees, other_side = ensemble.trees, int(ensemble.conventions.listed_go_left)
    left = trees.left[trees.splits]
    own, both = trees.cover[trees.splits], trees.cover[left] + trees.cover[left + 1]
    uneven = (own > 0) & (np.abs(own - both) > _ROUNDING * own)
    if not uneven.any():
        return trees
    # Such a node becomes three in a row: the new split, the old one, and the new leaf.
    copies = np.ones(trees.n_nodes, np.int64)
    copies[trees.splits[uneven]] = 3
    moved, origin = offsets(copies), np.repeat(np.arange(trees.n_nodes), copies)
    added, start = moved[trees.splits[uneven]], moved[trees.start]

    def column(values: Array, new_split: object, new_leaf: object) -> Array:
        values = values[origin]
        values[added], values[added + 2] = new_split, new_leaf
        return values

    old_left, old_right = (np.where(trees.is_leaf, -1, moved[trees.left + side]) for side in (0, 1))
    left, right = column(old_left, added + 1 + other_side, -1), column(old_right, added + 2 - other_side, -1)
    cover = column(trees.cover, own[uneven], (own - both)[uneven])
    cover[added + 1] = both[uneven]
    root, old_split = start[trees.tree[origin]], moved[:-1] + copies // 2
    return arrange(
        start,
        np.where(left < 0, -1, left - root),
        right - root,
        feature=trees.feature[origin],
        threshold=trees.threshold[origin],
        value=column(trees.value, 0, 0),
        kind=column(trees.kind, SplitKind.CATEGORICAL, 0),
        default_left=column(trees.default_left, not other_side, False),
        cover=cover,
        categories=Ragged.of_sets(len(origin), old_split[trees.categories.owner], trees.categories.items),
        output=trees.output,
        weight=trees.weight,
    )
