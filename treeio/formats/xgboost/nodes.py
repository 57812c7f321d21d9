"""Write XGBoost's per-tree arrays, a field at a time over all trees."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from treeio.errors import ConversionError
from treeio.formats.rewrites import Sketch, summed_upwards
from treeio.formats.xgboost.trees import CATEGORY_LIMIT
from treeio.layout import Ensemble, SplitKind, Trees, fold
from treeio.layout.arrays import Array, Ints, offsets

_NO_NODE = 2**31 - 1
_MAX_PRUNING = 16


def write_trees(ensemble: Ensemble, from_xgboost: bool) -> list[dict[str, Any]]:
    """No split may treat zero as missing. Leaves are written without their tree's weight."""
    trees = _in_xgboost_terms(ensemble)
    _refuse_large_values(ensemble, trees)
    if not from_xgboost:
        trees = _with_positive_covers(trees)
    number = _numbers(trees)
    sizes = np.zeros(len(trees), np.int64)
    np.maximum.at(sizes, trees.tree, number + 1)
    fields = _node_fields(trees, number, sizes) | _category_fields(trees, number)
    shared = {"num_feature": str(ensemble.features.count), "size_leaf_vector": str(trees.leaf_width)}
    deleted = sizes - np.diff(trees.start)
    return [
        {key: pieces[tree] for key, pieces in fields.items()}
        | {"id": tree, "tree_param": {"num_deleted": str(deleted[tree]), "num_nodes": str(sizes[tree])} | shared}
        for tree in range(len(trees))
    ]


def _in_xgboost_terms(ensemble: Ensemble) -> Trees:
    """Trees that give the model's answers, for float32 inputs, under XGBoost's conventions."""
    trees, rules = ensemble.trees, fold(ensemble)
    # XGBoost refuses an empty list of categories, which is a split that sends every value one way.
    unlisted = trees.is_categorical & (trees.categories.sizes == 0)
    listing, cut = trees.is_categorical & ~unlisted, rules.cuts(np.float32)
    all_go_left = (cut == np.inf) | (unlisted & (not ensemble.conventions.listed_go_left))
    # Nothing is below -inf, whereas inf is not below inf.
    threshold = np.where(np.isnan(cut) | all_go_left, -np.inf, np.nextafter(cut, np.float32(np.inf)) + np.float32(0))
    kind = listing * np.uint8(SplitKind.CATEGORICAL)
    sketch = Sketch(replace(trees, threshold=threshold, kind=kind, default_left=rules.missing_left))
    sketch.swap(all_go_left | (listing & ensemble.conventions.listed_go_left))
    return sketch.finish()


def _refuse_large_values(ensemble: Ensemble, trees: Trees) -> None:
    codes = trees.categories.items
    if len(codes) and codes.max() >= CATEGORY_LIMIT:
        feature = ensemble.features.name(trees.feature[trees.categories.owner[codes.argmax()]])
        raise ConversionError(
            f"XGBoost's category codes end at {CATEGORY_LIMIT - 1:,}, and {feature!r} has the code {codes.max():,}. "
            "Save the model as LightGBM or .treeio."
        )
    leaves = trees.value[trees.is_leaf]
    if (np.isfinite(leaves) & np.isinf(leaves.astype(np.float32))).any():
        raise ConversionError("A leaf is too large for XGBoost's float32. Save the model as LightGBM or .treeio.")


def _with_positive_covers(trees: Trees) -> Trees:
    """Up to 3.2, one cover of zero makes SHAP values NaN."""
    if not (trees.cover <= 0).any():
        return trees
    least = np.maximum(trees.cover[trees.roots], 1)[trees.tree] * 2.0**-30
    return replace(trees, cover=summed_upwards(trees, np.maximum(trees.cover, least)))


def _numbers(trees: Trees) -> Ints:
    """The source's node numbers, so that leaves keep theirs, if XGBoost can use them. Otherwise breadth first."""
    number, left = trees.number.astype(np.int64), trees.left[trees.splits]
    usable = (
        not number[trees.roots].any()
        and (number[left + 1] == number[left] + 1).all()  # XGBoost assumes so, and would answer wrongly.
        and ((number >= 0) & (number < _MAX_PRUNING * np.diff(trees.start)[trees.tree] + 256)).all()
        and np.diff(np.sort(trees.tree.astype(np.int64) << 32 | number)).all()
    )
    return number if usable else np.arange(trees.n_nodes) - trees.start[trees.tree]


def _node_fields(trees: Trees, number: Ints, sizes: Ints) -> dict[str, list[Array]]:
    slot, is_leaf, width = offsets(sizes)[trees.tree] + number, trees.is_leaf, trees.leaf_width

    def field(values: Array, dtype: type, pruned: int = 0) -> list[Array]:
        """A number that no node has is a pruned node's."""
        column: Array = np.full((sizes.sum(), *values.shape[1:]), pruned, dtype)
        column[slot] = values
        return _pieces(column.ravel(), sizes * (width if values.ndim == 2 else 1))

    left = np.where(is_leaf, -1, number[trees.left])
    right = np.where(is_leaf, -1, left + 1)
    fields = {}
    if width > 1:  # From 3.2 a leaf's right child is its row in `leaf_weights`. Earlier releases read `base_weights`.
        n_leaves = trees.n_leaves
        right[is_leaf] = np.arange(is_leaf.sum()) - np.repeat(offsets(n_leaves)[:-1], n_leaves)
        fields["leaf_weights"] = _pieces(trees.value[is_leaf].astype(np.float32).ravel(), n_leaves * width)
    condition = np.where(is_leaf, trees.value[:, 0] * (width == 1), np.where(trees.is_categorical, 0, trees.threshold))
    return fields | {
        "base_weights": field(np.where(np.isfinite(trees.value) | is_leaf[:, None], trees.value, 0), np.float32),
        "default_left": field(trees.default_left, np.uint8, pruned=1),
        "left_children": field(left, np.int32, pruned=-1),
        "loss_changes": field(np.nan_to_num(trees.gain), np.float32),
        "parents": field(np.where(trees.parent < 0, _NO_NODE if width == 1 else -1, number[trees.parent]), np.int32),
        "right_children": field(right, np.int32, pruned=-1),
        "split_conditions": field(condition, np.float32),
        "split_indices": field(np.maximum(trees.feature, 0), np.int32, pruned=_NO_NODE),
        "split_type": field(trees.is_categorical, np.uint8),
        "sum_hessian": field(trees.cover, np.float32),
    }


def _category_fields(trees: Trees, number: Ints) -> dict[str, list[Array]]:
    nodes = np.flatnonzero(trees.is_categorical)
    nodes = nodes[np.lexsort((number[nodes], trees.tree[nodes]))]
    lists, n_sets = trees.categories.take(nodes), np.bincount(trees.tree[nodes], minlength=len(trees))
    code_start = lists.start[offsets(n_sets)]
    return {
        "categories": _pieces(lists.items, np.diff(code_start)),
        "categories_nodes": _pieces(number[nodes].astype(np.int32), n_sets),
        "categories_segments": _pieces(lists.start[:-1] - code_start[trees.tree[nodes]], n_sets),
        "categories_sizes": _pieces(lists.sizes, n_sets),
    }


def _pieces(values: Array, sizes: Ints) -> list[Array]:
    return [values[first:last] for first, last in pairwise(offsets(sizes).tolist())]
