"""Walk rows down the trees, several walks in step: for a few rows, for very large trees, and to name the leaves.

A row is first written out as unsigned keys: two for each numeric feature, with missing values as the lowest key in
one and the highest in the other, and one for each table of categorical answers. Every kind of split is then the same
branch-free test, `key << shift > cut`.
"""

from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout import Rules, Trees
from treeio.layout.arrays import Array, Floats, Ints
from treeio.runtime.conditions.categories import FIRST_CODE, CategoryTables, plan_categories, table_entry
from treeio.runtime.conditions.cuts import order_keys
from treeio.runtime.jit import lean_kernel
from treeio.runtime.simd import (
    F32,
    U32,
    U64,
    Memory,
    Value,
    branches,
    loop,
    prefetch,
    repeat_until,
    select,
    size_of,
    stack,
    vector_code,
)

ABREAST = 8
"""Walks taken in step. They are independent, so the CPU overlaps their loads."""
_MAX_KEYS = 1 << 21
_SMALL_TREE, _LARGEST_SHARE = 1024, 512
"""In nodes. A small tree is soon in the cache anyway, and few rows visit too little of a large one."""
_LINK_FIELDS = {4: (5, 16), 8: (6, 32)}
"""A link holds the shift, the key's number and the distance to the left child. For each size of link in bytes,
the bits at which the last two start."""

READING = np.dtype([("feature", np.int64), ("zero_band", np.float64)])


class Walk(NamedTuple):
    n_keys: int
    leaf_width: int
    precision: np.floating
    """Its type is the one in which inputs are compared."""
    readings: Array
    categorical: CategoryTables
    nodes: Array
    """Each node's link and cut. A leaf's link is 0, and no key is above its cut, so a walk stays there."""
    trees: Ints
    """Each tree's root and first output. Some leaves follow, so that the last trees make a full group."""
    values: Floats


def plan_walk(trees: Trees, rules: Rules, input_dtype: DTypeLike) -> Walk:
    dtype = rules.comparison_dtype(input_dtype)
    numeric, categorical = np.flatnonzero(~trees.is_leaf & ~trees.is_categorical), np.flatnonzero(trees.is_categorical)
    used, reading = np.unique(2 * trees.feature[numeric] + rules.zero_is_missing[numeric], return_inverse=True)
    readings = np.empty(len(used), READING)
    readings["feature"], readings["zero_band"] = used >> 1, np.where(used & 1, rules.conventions.zero_band, -1)
    tables, bit = plan_categories(trees, rules)
    n_keys = max(1, 2 * len(readings) + int(tables.features["n_tables"].sum()))

    distance = np.where(trees.is_leaf, 0, trees.left - np.arange(trees.n_nodes))
    size = 4 if dtype == np.float32 and n_keys <= 1 << 11 and distance.max(initial=0) < 1 << 16 else 8
    key_start, distance_start = _LINK_FIELDS[size]
    link = distance << distance_start
    link[numeric] |= (2 * reading + ~rules.missing_left[numeric]) << key_start
    link[categorical] |= (2 * len(readings) + bit // 32) << key_start | 8 * size - 1 - bit % 32
    nodes = np.empty((trees.n_nodes, 2), f"u{size}")
    nodes[:, 0], nodes[:, 1] = link, np.iinfo(nodes.dtype).max
    nodes[numeric, 1] = order_keys(rules.cuts(dtype)[numeric])
    nodes[categorical, 1] >>= 1  # The shift puts the answer in the top bit.

    starts = np.full((len(trees) + ABREAST, 2), trees.n_nodes - 1)
    starts[: len(trees), 0], starts[: len(trees), 1] = trees.roots, trees.output
    return Walk(n_keys, trees.leaf_width, dtype.type(0), readings, tables, nodes, starts, rules.value)


def rows_at_once(walk: Walk) -> int:
    """Enough rows to pay for fetching a tree into the cache, but no more, as their keys compete with it."""
    usual_tree = len(walk.nodes) // max(1, len(walk.trees) - ABREAST)
    return ABREAST * max(1, min(max(32, usual_tree // 2), _MAX_KEYS // walk.n_keys) // ABREAST)


@lean_kernel
def walk_trees(
    rows: Floats, margins: Floats, leaves: Ints, missing: float, n_trees: int, keys: Array, walk: Walk
) -> None:
    """Add the first trees' leaves to each row's margins, or if `margins` has no columns, put the nodes in `leaves`.

    `keys` has a row for each of the rows that are walked at once.
    """
    features, words, codes = walk.categorical
    real = type(walk.precision)
    for first in range(0, len(rows), len(keys)):
        count = min(len(keys), len(rows) - first)
        for row in range(count):
            at = row * walk.n_keys
            for reading in walk.readings:
                _write_keys(real(rows[first + row, reading["feature"]]), real(missing), reading["zero_band"], keys, at)
                at += 2
            for feature in features:
                entry = table_entry(real(rows[first + row, feature["feature"]]), real(missing), feature, codes)
                size = feature["n_codes"] + FIRST_CODE
                _copy_answers(words, feature["first_word"] + entry, size, feature["n_tables"], keys, at)
                at += feature["n_tables"]
        _walk(walk, keys, first, count, n_trees, margins, margins.shape[1], leaves)


@vector_code
def _write_keys(x: Value, missing: Value, zero_band: Value, keys: Memory, at: Value) -> None:
    bits = (x + 0.0).view(U32 if x.element == F32 else U64)
    key = select(bits < 0, ~bits, bits ^ 1 << bits.element.width - 1).cast(keys.element)  # As in `order_keys`.
    present = (abs(x) > zero_band) & ~x.equals(missing)
    keys[at], keys[at + 1] = select(present, key, 0), select(present, key, -1)


@vector_code
def _copy_answers(words: Memory, first: Value, stride: Value, n_tables: Value, keys: Memory, at: Value) -> None:
    for table in loop(0, n_tables):
        keys[at + table] = words[first + table * stride].cast(keys.element)


@vector_code
def _walk(
    walk: Any, keys: Memory, first: Value, count: Value, n_trees: Value, margins: Memory, width: Value, leaves: Memory
) -> None:
    def record(row: Value, tree: Value, leaf: Value, case: int) -> None:
        if case == 0:
            leaves[(first + row) * n_trees + tree] = leaf.cast(leaves.element)
        elif case == 1:
            margins[first + row] = margins[first + row] + walk.values[leaf]
        else:
            totals = margins + (first + row) * width + walk.trees[2 * tree + 1]
            for column in loop(0, walk.leaf_width):
                totals[column] = totals[column] + walk.values[leaf * walk.leaf_width + column]

    # Rows that walk one tree together share its trip through the cache. The few left over take several trees at once.
    together = count & -ABREAST
    for tree in loop(0, select(together > 0, n_trees, 0)):
        for row in loop(0, together, ABREAST):
            _fetch_share(walk, tree + 1, row / ABREAST, together / ABREAST)
            row_keys = [keys + (row + lane) * walk.n_keys for lane in range(ABREAST)]
            reached = _descend(walk.nodes, [walk.trees[2 * tree]] * ABREAST, row_keys)
            for case in branches(width, [0, 1, 2]):
                for lane in range(ABREAST) if case == 1 else loop(0, ABREAST):
                    record(row + lane, tree, reached[lane], case)
    for row in loop(together, count):
        for group in loop(0, n_trees, ABREAST):
            roots = [walk.trees[2 * (group + lane)] for lane in range(ABREAST)]
            reached = _descend(walk.nodes, roots, [keys + row * walk.n_keys] * ABREAST)
            for case in branches(width, [0, 1, 2]):
                for tree in loop(group, select(group + ABREAST < n_trees, group + ABREAST, n_trees)):
                    record(row, tree, reached[tree - group], case)


def _fetch_share(walk: Any, tree: Value, part: Value, n_parts: Value) -> None:
    """Fetch a part of a large tree before its turn. In order, that is far quicker than as the walks come upon it."""
    root, size = walk.trees[2 * tree], walk.trees[2 * tree + 2] - walk.trees[2 * tree]
    share = select((size > _SMALL_TREE) & (size < n_parts * _LARGEST_SHARE), size, 0) / n_parts
    for node in loop(root + part * share, root + (part + 1) * share, 8):
        prefetch(walk.nodes + 2 * node)
        prefetch(walk.values + node * walk.leaf_width)


def _descend(nodes: Memory, roots: list[Value], keys: list[Memory]) -> Memory:
    """Take several walks in step until all are at leaves, and return where they ended."""
    key_start, distance_start = _LINK_FIELDS[size_of(nodes.element)]
    at, reached = stack(U64, ABREAST), stack(U64, ABREAST)
    for lane, root in enumerate(roots):
        at[lane] = root

    def step() -> Value:
        for lane in range(ABREAST):
            link, cut = nodes[2 * at[lane]], nodes[2 * at[lane] + 1]
            key = keys[lane][(link & (1 << distance_start) - 1) >> key_start] << (link & (1 << key_start) - 1)
            at[lane] = at[lane] + (link >> distance_start) + key.above(cut)
        return reduce(or_, (nodes[2 * at[lane]] for lane in range(ABREAST))).equals(0)

    repeat_until(step)
    for lane in range(ABREAST):  # A copy, so that `at` itself can live in registers.
        reached[lane] = at[lane]
    return reached
