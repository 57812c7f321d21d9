"""The part of the graph that turns the matrix into float64 margins."""

from typing import Any

import numpy as np

from treeio.formats.exports import places
from treeio.formats.onnx.graph import Graph
from treeio.formats.rewrites import scalar_trees
from treeio.layout import Ensemble, LinearLeaves, Rules, Trees, fold
from treeio.layout.arrays import Array, Floats, Ints

_AT_MOST, _EQUAL, _MEMBER = 0, 4, 6


def add_margins(graph: Graph, ensemble: Ensemble, matrix: str) -> str:
    conventions = ensemble.conventions
    if ensemble.coefficients is not None:
        return _linear_model(graph, ensemble.coefficients, ensemble.base_margin, graph.cast(matrix, np.float64))
    ensemble = scalar_trees(ensemble)
    trees, rules = ensemble.trees, fold(ensemble)
    in_float32 = conventions.input_precision == conventions.sum_precision == "float32" and not trees.linear
    dtype = "float32" if in_float32 else "float64"
    if conventions.input_precision != dtype:
        matrix = graph.cast(matrix, dtype)
    if trees.linear:
        return _linear_leaves(graph, ensemble, trees.linear, rules, matrix)
    base = ensemble.base_margin.astype(dtype)
    return graph.cast(_sums(graph, ensemble, rules, matrix, base, trees.output, rules.value[:, 0]), np.float64)


def _sums(
    graph: Graph, ensemble: Ensemble, rules: Rules, matrix: str, base: Floats, target: Ints, value: Floats
) -> str:
    """Each target's base, plus the values of the leaves reached in its trees. `base` has the dtype of the matrix.

    The operator has no base score and no tree without a split, so each of those becomes a stub: a split with two equal
    leaves. The base comes first, which keeps the source's order of addition. The stubs' leaves are numbered first,
    which keeps a root's two children from sharing a number: older onnxruntimes take such a root for a leaf.
    """
    trees = ensemble.trees
    bare = trees.is_leaf[trees.roots]
    stub_values = np.concatenate([base, value[trees.roots[bare]]]).repeat(2)
    stub_targets = np.concatenate([np.arange(len(base)), target[bare]]).repeat(2)
    place = places(trees) + trees.is_leaf * len(stub_values)
    matrix, column = _tested_columns(graph, ensemble, rules, matrix, base.dtype)
    stubs = len(trees.splits) + np.arange(len(stub_values) // 2)
    roots = place[trees.roots]
    roots[bare] = stubs[len(base) :]
    return graph.apply(
        "TreeEnsemble",
        matrix,
        domain="ai.onnx.ml",
        n_targets=len(base),
        tree_roots=[*stubs[: len(base)].tolist(), *roots.tolist()],
        leaf_targetids=np.concatenate([stub_targets, target[trees.tree[trees.is_leaf]]]).tolist(),
        leaf_weights=np.concatenate([stub_values, value[trees.is_leaf]]).astype(base.dtype),
        **_split_attributes(trees, rules, place, column, len(stubs), base.dtype),
    )


def _split_attributes(
    trees: Trees, rules: Rules, place: Ints, column: Ints, n_stubs: int, dtype: np.dtype
) -> dict[str, Any]:
    def with_stubs(values: Array, filler: Ints | int) -> Array:
        return np.concatenate([values, np.broadcast_to(filler, n_stubs)])

    splits = trees.splits
    true_is_right = trees.is_categorical[splits] & (not rules.conventions.listed_go_left)
    true, false = trees.left[splits] + true_is_right, trees.left[splits] + ~true_is_right
    cut, n_listed = rules.cuts(dtype)[splits], trees.categories.sizes[splits]
    # A test that nothing passes is `x == NaN`: an empty set does not load.
    mode = np.select([n_listed > 0, np.isnan(cut)], [_MEMBER, _EQUAL], _AT_MOST)
    members = np.insert(trees.categories.items.astype(dtype), n_listed[n_listed > 0].cumsum(), np.nan)
    return {
        "nodes_featureids": with_stubs(column, 0).tolist(),
        "nodes_modes": with_stubs(mode, _AT_MOST).astype(np.uint8),
        "nodes_splits": with_stubs(cut, 0).astype(dtype),
        "nodes_missing_value_tracks_true": with_stubs(rules.missing_left[splits] != true_is_right, 0).tolist(),
        "nodes_truenodeids": with_stubs(place[true], 2 * np.arange(n_stubs)).tolist(),
        "nodes_trueleafs": with_stubs(trees.is_leaf[true], 1).tolist(),
        "nodes_falsenodeids": with_stubs(place[false], 2 * np.arange(n_stubs) + 1).tolist(),
        "nodes_falseleafs": with_stubs(trees.is_leaf[false], 1).tolist(),
    } | ({"membership_values": members} if len(members) else {})


def _tested_columns(graph: Graph, ensemble: Ensemble, rules: Rules, matrix: str, dtype: np.dtype) -> tuple[str, Ints]:
    """Append what the operator cannot work out for itself, and say which column each split tests."""
    trees = ensemble.trees

    def category_codes(x: str) -> str:
        """-1 for a value that is no category. NaN fails the comparison, and so stays NaN."""
        floor = graph.constant(rules.category_floor if rules.category_floor == -1 else 0, dtype)
        below = graph.apply("LessOrEqual" if rules.category_floor == -1 else "Less", x, floor)
        invalid = graph.apply("Or", below, graph.apply("GreaterOrEqual", x, graph.constant(2**31, dtype)))
        return graph.apply("Where", invalid, graph.constant(-1, dtype), graph.apply("Floor", graph.apply("Abs", x)))

    def zero_as_missing(x: str) -> str:
        return _replace_zero(graph, rules, x, np.nan, dtype)

    column, parts, width = trees.feature[trees.splits].astype(np.int64), [matrix], ensemble.features.count
    for needed, derive in [(trees.is_categorical, category_codes), (rules.zero_is_missing, zero_as_missing)]:
        features, position = np.unique(trees.feature[needed], return_inverse=True)
        if len(features):
            parts.append(derive(graph.columns(matrix, features)))
            column[needed[trees.splits]] = width + position
            width += len(features)
    return graph.side_by_side(parts), column


def _replace_zero(graph: Graph, rules: Rules, x: str, replacement: float, dtype: np.dtype) -> str:
    is_zero = graph.apply("LessOrEqual", graph.apply("Abs", x), graph.constant(rules.conventions.zero_band, dtype))
    return graph.apply("Where", is_zero, graph.constant(replacement, dtype), x)


def _linear_model(graph: Graph, coefficients: Floats, base: Floats, matrix: str) -> str:
    present = graph.apply("Where", graph.apply("IsNaN", matrix), graph.constant(0), matrix)
    products = graph.apply("MatMul", present, graph.constant(coefficients[:-1]))
    return graph.apply("Add", products, graph.constant(base + coefficients[-1]))


def _linear_leaves(graph: Graph, ensemble: Ensemble, linear: LinearLeaves, rules: Rules, matrix: str) -> str:
    """The trees only say which leaf each row reaches. The terms are then looked up, one of every leaf at a time."""
    trees = ensemble.trees
    leaves = np.flatnonzero(trees.is_leaf)
    reached = _sums(graph, ensemble, rules, matrix, np.zeros(len(trees)), np.arange(len(trees)), places(trees) * 1.0)
    reached = graph.cast(reached, np.int64)

    def of_leaf(values: Array) -> str:
        return graph.apply("Gather", graph.constant(values, values.dtype), reached)

    # A leaf that has run out of terms reads an extra column of zeros.
    x = _replace_zero(graph, rules, matrix, 0, np.dtype(np.float64))
    x = graph.apply("Pad", x, graph.constant([0, 0, 0, 1], np.int64))
    features = np.append(linear.features.items, ensemble.features.count).astype(np.int64)
    value, is_missing = of_leaf(linear.constant[leaves]), graph.constant(False, bool)
    for slot in range(linear.features.sizes.max()):
        term = np.where(slot < linear.features.sizes[leaves], linear.features.start[leaves] + slot, -1)
        given = graph.apply("GatherElements", x, of_leaf(features[term]), axis=1)
        value = graph.apply("Add", value, graph.apply("Mul", given, of_leaf(np.append(linear.coefficients, 0)[term])))
        is_missing = graph.apply("Or", is_missing, graph.apply("IsNaN", given))
    value = graph.apply("Mul", value, graph.constant(trees.weight))
    value = graph.apply("Where", is_missing, of_leaf(rules.value[leaves, 0].astype(np.float64)), value)
    sums = [
        graph.apply("ReduceSum", graph.columns(value, np.flatnonzero(trees.output == k)), graph.constant([1], np.int64))
        for k in range(ensemble.n_outputs)
    ]
    return graph.apply("Add", graph.side_by_side(sums), graph.constant(ensemble.base_margin))
