"""scikit-learn's two kinds of node array: `Tree`'s, and histogram gradient boosting's."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from treeio.formats.sklearn.categories import Encoding, in_bitsets, in_random_halves
from treeio.layout import Ragged, SplitKind, Trees, arrange, limits
from treeio.layout.arrays import Array, Bools, Ints, offsets

_HASH_SPLIT = 2


def read_exact_trees(
    estimators: list[Any], encoding: Encoding, *, is_classifier: bool, output: ArrayLike, weight: float
) -> Trees:
    states = [estimator.tree_.__getstate__() for estimator in estimators]
    start, column = _joined([state["nodes"] for state in states])
    value = np.concatenate([state["values"] for state in states]).reshape(start[-1], -1)
    if is_classifier:
        # Before 1.4 these were counts. With two classes, one output is enough.
        total = value.sum(axis=1, keepdims=True)
        value = value if np.allclose(total, 1) else value / np.where(total == 0, 1, total)
        value = value[:, 1:] if value.shape[1] == 2 else value
    left, right, cover = column("left_child"), column("right_child"), column("weighted_n_node_samples")
    root, impurity = start[:-1].repeat(np.diff(start)), column("impurity") * cover
    bitsets, kinds = (column("left_cat_bitset"), column("split_kind")) if encoding.codes else (left, left)

    def goes_left(nodes: Ints, count: int) -> Bools:
        if (kinds[nodes] == _HASH_SPLIT).any():
            return in_random_halves(bitsets[nodes, 0], count)
        return in_bitsets(bitsets[nodes], count)

    return _arranged(
        start,
        left,
        right,
        column("feature"),
        column("missing_go_to_left") != 0,
        encoding,
        goes_left,
        threshold=column("threshold"),
        value=value,
        cover=cover,
        gain=impurity - impurity[root + left] - impurity[root + right],
        output=output,
        weight=weight,
    )


def read_histogram_trees(predictors: list[Any], encoding: Encoding, n_outputs: int) -> Trees:
    start, column = _joined([predictor.nodes for predictor in predictors])
    # The estimator moves categorical columns to the front before its trees see them.
    original = np.argsort(~np.isin(np.arange(encoding.features.count), list(encoding.codes)), kind="stable")
    bitsets = [predictor.raw_left_cat_bitsets for predictor in predictors]
    bitset = offsets([*map(len, bitsets)])[:-1].repeat(np.diff(start)) + column("bitset_idx")
    return _arranged(
        start,
        np.where(column("is_leaf"), -1, column("left").astype(np.int64)),
        column("right").astype(np.int64),
        original[column("feature_idx")],
        column("missing_go_to_left") != 0,
        encoding,
        lambda nodes, count: in_bitsets(np.concatenate(bitsets)[bitset[nodes]], count),
        threshold=column("num_threshold"),
        # Only the leaves' values have the learning rate in them.
        value=np.where(column("is_leaf"), column("value"), np.nan),
        cover=column("count"),
        gain=column("gain"),
        output=np.arange(len(predictors)) % n_outputs,
    )


def _joined(nodes: list[Array]) -> tuple[Ints, Callable[[str], Array]]:
    start = offsets([*map(len, nodes)])
    limits.check_count(start[-1], "nodes", limits.MAX_NODES)
    return start, lambda name: np.concatenate([tree[name] for tree in nodes])


def _arranged(
    start: Ints,
    left: Ints,
    right: Ints,
    feature: Ints,
    missing_left: Bools,
    encoding: Encoding,
    goes_left: Callable[[Ints, int], Bools],
    *,
    threshold: Array,
    **fields: Any,
) -> Trees:
    """Unseen categories follow missing values, so each split lists the other side's, and has that side on the left."""
    categorical = (left >= 0) & np.isin(feature, list(encoding.codes))
    owners, listed = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    for column, codes in encoding.codes.items():
        nodes = np.flatnonzero(categorical & (feature == column))
        node, position = np.nonzero(goes_left(nodes, len(codes)) != missing_left[nodes, None])
        owners.append(nodes[node])
        listed.append(codes[position])
    swapped = categorical & missing_left
    return arrange(
        start,
        np.where(swapped, right, left),
        np.where(swapped, left, right),
        feature=feature,
        threshold=np.where(categorical, np.nan, threshold),
        kind=np.where(categorical, SplitKind.CATEGORICAL, SplitKind.NUMERIC),
        default_left=missing_left & ~categorical,
        categories=Ragged.of_sets(len(left), np.concatenate(owners), np.concatenate(listed)),
        **fields,
    )
