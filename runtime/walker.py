"""Walk rows down the trees, several trees at a time: for a few rows, for very large trees, and to name the leaves.

A row is first written out as unsigned keys: two for each numeric feature, with missing values as the lowest key in
one and the highest in the other, and one for each table of categorical answers. Every kind of split is then the same
branch-free test, `key & mask > cut`.
"""

from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout import Rules, Trees
from treeio.layout.arrays import Array, Floats, Ints
from treeio.runtime.conditions.categories import FIRST_CODE, CategoryTables, plan_categories, table_entry
from treeio.runtime.conditions.cuts import order_keys
from treeio.runtime.jit import helper, kernel
from treeio.runtime.simd import U64, Memory, Value, repeat_until, stack, vector_code

_KEY, _MASK, _CUT, _LEFT = range(4)
_ABREAST = 8
"""Trees walked in step. The walks are independent, so the CPU overlaps their loads."""
_KEYS = 32768
"""Keys held at a time. More rows share each tree's trip through the cache, until their keys no longer fit."""

READING = np.dtype([("feature", np.int64), ("zero_band", np.float64)])


class Walk(NamedTuple):
    n_keys: int
    readings: Array
    categorical: CategoryTables
    nodes: Array
    """Each node's key, mask, cut and left child. A leaf is its own left child."""
    roots: Ints
    """Padded with a leaf, so that the last trees make a full group."""
    outputs: Ints
    values: Floats
    precision: Floats
    """Empty. Its dtype is the one in which inputs are compared."""


def plan_walk(trees: Trees, rules: Rules, input_dtype: DTypeLike) -> Walk:
    dtype = rules.comparison_dtype(input_dtype)
    numeric = np.flatnonzero(~trees.is_leaf & ~trees.is_categorical)
    used, reading = np.unique(2 * trees.feature[numeric] + rules.zero_is_missing[numeric], return_inverse=True)
    readings = np.empty(len(used), READING)
    readings["feature"], readings["zero_band"] = used >> 1, np.where(used & 1, rules.conventions.zero_band, -1)
    tables, bit = plan_categories(trees, rules)

    nodes = np.zeros((trees.n_nodes, 4), f"u{dtype.itemsize}")
    nodes[:, _LEFT] = np.where(trees.is_leaf, np.arange(trees.n_nodes), trees.left)
    nodes[numeric, _KEY] = 2 * reading + ~rules.missing_left[numeric]
    nodes[numeric, _MASK] = np.iinfo(nodes.dtype).max
    nodes[numeric, _CUT] = order_keys(rules.cuts(dtype)[numeric])
    nodes[trees.is_categorical, _KEY] = 2 * len(readings) + bit // 32
    nodes[trees.is_categorical, _MASK] = 1 << bit % 32
    n_keys = max(1, 2 * len(readings) + int(tables.features["n_tables"].sum()))
    roots = np.append(trees.roots, [trees.n_nodes - 1] * _ABREAST)
    return Walk(n_keys, readings, tables, nodes, roots, trees.output, rules.value, np.empty(0, dtype))


@kernel
def walk_trees(rows: Floats, margins: Floats, leaves: Ints, missing: float, walk: Walk) -> None:
    """Add every tree's leaf to each row's margins, or if `leaves` has rows, put the nodes reached there."""
    nodes, roots, outputs, values, n_keys = walk.nodes, walk.roots, walk.outputs, walk.values, walk.n_keys
    at_once = max(1, min(len(rows), _KEYS // n_keys))
    keys, reached = np.empty(at_once * n_keys, nodes.dtype), np.empty(_ABREAST, np.uint32)
    for first_row in range(0, len(rows), at_once):
        last_row = min(first_row + at_once, len(rows))
        _write_keys(rows[first_row:last_row], missing, walk, keys)
        for first_tree in range(0, len(outputs), _ABREAST):
            n_trees = min(_ABREAST, len(outputs) - first_tree)
            for row in range(first_row, last_row):
                _descend(nodes, roots, first_tree, keys, (row - first_row) * n_keys, reached)
                if len(leaves):
                    for tree in range(n_trees):
                        leaves[row, first_tree + tree] = reached[tree]
                elif margins.shape[1] == 1:  # Apart, so that the sum stays in a register.
                    total = margins[row, 0]
                    for tree in range(n_trees):
                        total += values[reached[tree], 0]
                    margins[row, 0] = total
                else:
                    for tree in range(n_trees):
                        for column in range(values.shape[1]):
                            margins[row, outputs[first_tree + tree] + column] += values[reached[tree], column]


@helper
def _write_keys(rows: Floats, missing: float, walk: Walk, keys: Array) -> None:
    real, unsigned = walk.precision.dtype.type, keys.dtype.type
    highest = np.iinfo(keys.dtype).max
    sign = highest - (highest >> unsigned(1))
    as_floats = keys.view(walk.precision.dtype)
    features, words, codes = walk.categorical
    for row in range(len(rows)):
        at = np.uint32(row * walk.n_keys)
        for reading in walk.readings:
            x = real(rows[row, np.uint32(reading["feature"])])
            as_floats[at] = x + real(0)
            key = keys[at] ^ (highest if keys[at] >= sign else sign)  # As in `order_keys`.
            present = (abs(x) > reading["zero_band"]) & (x != real(missing))
            keys[at], keys[at + np.uint32(1)] = key if present else unsigned(0), key if present else highest
            at += np.uint32(2)
        for feature in features:
            word = feature["first_word"] + table_entry(
                real(rows[row, feature["feature"]]), real(missing), feature, codes
            )
            for table in range(feature["n_tables"]):
                keys[at] = words[word + table * (feature["n_codes"] + FIRST_CODE)]
                at += np.uint32(1)


@vector_code
def _descend(nodes: Memory, roots: Memory, first_tree: Value, keys: Memory, first_key: Value, reached: Memory) -> None:
    """Walk one row down several trees in step, until all walks are at leaves."""
    at = stack(U64, _ABREAST)
    for tree in range(_ABREAST):
        at[tree] = roots[first_tree + tree].cast(U64)

    def step() -> Value:
        masks = []
        for tree in range(_ABREAST):
            node = nodes + 4 * at[tree]
            goes_right = ((keys + first_key)[node[_KEY]] & node[_MASK]).above(node[_CUT])
            at[tree] = node[_LEFT].cast(U64) + goes_right
            masks.append((nodes + 4 * at[tree])[_MASK])
        return reduce(or_, masks).equals(0)

    repeat_until(step)
    for tree in range(_ABREAST):
        reached[tree] = at[tree].cast(reached.element)
