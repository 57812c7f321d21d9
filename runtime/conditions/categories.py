"""Answer 32 categorical splits with one lookup: each category has a word whose bits say where it goes."""

from typing import NamedTuple

import numpy as np

from treeio.layout import Rules, Trees
from treeio.layout.arrays import Array, Ints, offsets, spans
from treeio.runtime.jit import helper
from treeio.runtime.lookup import OVERREAD

Real = float | np.floating

MISSING, UNLISTED, FIRST_CODE = 0, 1, 2
"""The entries of a table."""

FEATURE = np.dtype(
    [(name, np.int64) for name in ("feature", "first_word", "n_tables", "n_codes", "first_code")]
    + [("lowest", np.float64)]
)
"""A feature's tables lie in `words`. Its entries stand for the codes 0, 1, ..., or if `first_code >= 0`, for
those listed from there in `codes`. A value below `lowest` is no category."""

_SPLITS_A_RECORD = 1024
"""A feature with more splits gets several records, or its tables would grow as its splits times its codes."""


class CategoryTables(NamedTuple):
    features: Array
    words: Array
    """A set bit sends the category right."""
    codes: Ints


def plan_categories(trees: Trees, rules: Rules) -> tuple[CategoryTables, Ints]:
    """The tables, and for each categorical split in turn its bit, counted through all tables."""
    nodes, same_as = _distinct_splits(trees, rules)
    tested = trees.feature[nodes].astype(np.int64)
    share = (np.arange(len(nodes)) - tested.searchsorted(tested)) // _SPLITS_A_RECORD
    used, feature, n_splits = np.unique(tested << 32 | share, return_inverse=True, return_counts=True)
    sets = trees.categories.take(nodes)
    owner = sets.owner
    codes, n_codes, first_code, position = _number_codes(feature[owner], sets.items, len(used))

    n_tables, size = -(-n_splits // 32), n_codes + FIRST_CODE
    first_word = offsets(n_tables * size)
    place = spans(0 * n_splits, n_splits)
    table, bit = first_word[feature] + place // 32 * size[feature], (1 << place % 32).astype(np.uint32)
    words = np.zeros(first_word[-1] + OVERREAD, np.uint32)
    np.add.at(words, table[owner] + FIRST_CODE + position, bit[owner])
    listed_go_left = rules.conventions.listed_go_left
    np.add.at(words, table + MISSING, bit * (rules.missing_left[nodes] == listed_go_left))

    features = np.empty(len(used), FEATURE)
    features["feature"], features["first_word"], features["n_tables"] = used >> 32, first_word[:-1], n_tables
    features["n_codes"], features["first_code"] = n_codes, first_code
    features["lowest"] = np.nextafter(rules.category_floor, 1)
    tables = CategoryTables(features, ~words if listed_go_left else words, codes)
    return tables, (32 * offsets(n_tables)[feature] + place)[same_as]


def _distinct_splits(trees: Trees, rules: Rules) -> tuple[Ints, Ints]:
    """The categorical splits by feature, without repeats of small sets, and which of them each split equals."""
    nodes = np.flatnonzero(trees.is_categorical)
    bits = trees.categories.small_items[nodes]
    is_small = (np.bitwise_count(bits) == trees.categories.sizes[nodes]) & (bits < 1 << 62)
    members = np.where(is_small, bits.astype(np.int64) << 1 | rules.missing_left[nodes], ~nodes)
    key = trees.feature[nodes].astype(np.int64) << 32 | np.unique(members, return_inverse=True)[1]
    _, first, same_as = np.unique(key, return_index=True, return_inverse=True)
    return nodes[first], same_as


def _number_codes(feature: Ints, code: Ints, n_features: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Give each code its own entry. Only where few of a wide range of codes are listed are the gaps left out."""
    n_codes = np.zeros(n_features, np.int64)
    np.maximum.at(n_codes, feature, code.astype(np.int64) + 1)
    sparse = n_codes > np.minimum(4096, 512 * np.bincount(feature, minlength=n_features))
    in_sparse = sparse[feature]
    pairs, rank = np.unique(feature[in_sparse] << 32 | code[in_sparse], return_inverse=True)
    first = np.searchsorted(pairs >> 32, np.arange(n_features + 1))
    position = code.astype(np.int64)
    position[in_sparse] = rank - first[feature[in_sparse]]
    return pairs & 0xFFFFFFFF, np.where(sparse, np.diff(first), n_codes), np.where(sparse, first[:-1], -1), position


@helper
def direct_entry(x: Real, missing: Real, lowest: float, n_codes: int) -> int:
    """A value's entry in a table for the codes below `n_codes`."""
    known = (x >= lowest) & (x < n_codes)
    entry = np.int32(x if known else UNLISTED - FIRST_CODE) + FIRST_CODE
    return MISSING if (x != x) | (x == missing) else entry  # type: ignore[return-value]


@helper
def table_entry(x: Real, missing: Real, feature: np.void, codes: Ints) -> int:
    """A value's entry in any of this feature's tables."""
    first, count = feature["first_code"], feature["n_codes"]
    entry = direct_entry(x, missing, feature["lowest"], count if first < 0 else 2**31 - FIRST_CODE)
    if first < 0 or entry < FIRST_CODE:
        return entry
    at = first
    while count > 1:
        at += (count >> 1) * (codes[at + (count >> 1)] <= entry - FIRST_CODE)
        count -= count >> 1
    return at - first + FIRST_CODE if codes[at] == entry - FIRST_CODE else UNLISTED
