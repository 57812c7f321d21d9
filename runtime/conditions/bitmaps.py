"""For a block of rows, make the bitmap of those that go right under each condition."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout import Rules, Trees
from treeio.layout.arrays import Array, Floats, Ints
from treeio.runtime.block import BLOCK, STRIPS, WORDS, aligned_zeros, transpose_bits
from treeio.runtime.conditions.categories import FIRST_CODE, CategoryTables, direct_entry, plan_categories, table_entry
from treeio.runtime.conditions.cuts import CutSearches, plan_cuts
from treeio.runtime.jit import helper, lean_kernel
from treeio.runtime.lookup import ANY_SIZE, Table, register_sizes
from treeio.runtime.simd import (
    LANES,
    U8,
    U32,
    Memory,
    Value,
    branches,
    constant,
    loop,
    select,
    select_bits,
    size_of,
    stack,
    vector,
    vector_code,
)

_COLUMN = BLOCK + WORDS
"""Columns a power of two apart would compete for the same cache sets."""


class Conditions(NamedTuple):
    """The numeric conditions are numbered first, then the categorical ones."""

    total: int
    features: Ints
    """The features that are split on. The `feature` fields of the two plans are positions in this list."""
    numeric: CutSearches
    categorical: CategoryTables


class Workspace(NamedTuple):
    """What one thread needs to answer the conditions."""

    bitmaps: Array
    """Shape (conditions, 16). Row r of the block goes right if bit `r // 16` of word `r % 16` is set."""
    columns: Floats
    indices: Array


def plan_conditions(trees: Trees, rules: Rules, input_dtype: DTypeLike) -> tuple[Conditions, Ints]:
    """The conditions for rows of this dtype, and each node's condition (0 at a leaf)."""
    numeric, question = plan_cuts(trees, rules, rules.comparison_dtype(input_dtype))
    categorical, bit = plan_categories(trees, rules)
    features = np.union1d(numeric.searches["feature"], categorical.features["feature"])
    for plan in numeric.searches, categorical.features:
        plan["feature"] = np.searchsorted(features, plan["feature"])
    of_node = np.zeros(trees.n_nodes, np.int32)
    of_node[~trees.is_leaf & ~trees.is_categorical] = question
    of_node[trees.is_categorical] = len(numeric.questions) + bit
    total = len(numeric.questions) + 32 * int(categorical.features["n_tables"].sum())
    return Conditions(total, features, numeric, categorical), of_node


def new_workspace(conditions: Conditions) -> Workspace:
    return Workspace(
        aligned_zeros(max(1, conditions.total), WORDS, np.uint32),
        aligned_zeros(len(conditions.features), _COLUMN, conditions.numeric.cuts.dtype),
        aligned_zeros(1, BLOCK, np.uint32)[0],
    )


@lean_kernel
def fill_bitmaps(rows: Floats, first_row: int, missing: float, conditions: Conditions, workspace: Workspace) -> None:
    """Answer every condition for the block that starts at `first_row`. Bits past the last row mean nothing."""
    bitmaps, columns, indices = workspace
    count = min(BLOCK, len(rows) - first_row)
    _copy_columns(rows, first_row, count, conditions.features, columns)
    marker = columns.dtype.type(missing)

    searches, cuts, questions = conditions.numeric
    for search in searches:
        _rank(search, cuts, columns, count, indices)
        _answer_by_rank(search, questions, columns, marker, indices, bitmaps)

    condition = len(questions)
    features, words, codes = conditions.categorical
    for feature in features:
        column, lowest, n_codes = feature["feature"], feature["lowest"], feature["n_codes"]
        if feature["first_code"] < 0:  # Apart, because this loop vectorises.
            for row in range(BLOCK):
                indices[row] = direct_entry(columns[column, row], marker, lowest, n_codes)
        else:
            for row in range(BLOCK):
                indices[row] = table_entry(columns[column, row], marker, feature, codes)
        size = n_codes + FIRST_CODE
        for table in range(feature["n_tables"]):
            _answer_by_table(words, feature["first_word"] + table * size, size, indices, bitmaps, condition)
            condition += 32


@helper
def _copy_columns(rows: Floats, first_row: int, count: int, features: Ints, columns: Floats) -> None:
    whole = count - count % WORDS
    row_stride, column_stride = rows.strides
    _copy_strips(rows, first_row * row_stride, row_stride, column_stride, whole, features, len(features), columns)
    for row in range(whole, count):
        for column in range(len(features)):
            columns[column, row] = rows[first_row + row, features[column]]


@vector_code
def _copy_strips(
    rows: Memory,
    offset: Value,
    row_stride: Value,
    column_stride: Value,
    n_rows: Value,
    features: Memory,
    n_features: Value,
    columns: Memory,
) -> None:
    """Read the input in the order in which it lies in memory. Offsets and strides are in bytes."""

    def cell(row: Value, column: Value) -> Memory:
        return (rows.view(U8) + offset + row * row_stride + features[column] * column_stride).view(rows.element)

    for scattered in branches((~row_stride.equals(size_of(rows.element))).cast(U32), [0, 1]):
        if scattered:
            for row in loop(0, n_rows, LANES):
                for column in loop(0, n_features):
                    strip = vector([cell(row + lane, column)[0] for lane in range(LANES)])
                    columns[column * _COLUMN + row] = strip.cast(columns.element)
        else:
            for column in loop(0, n_features):
                for row in loop(0, n_rows, LANES):
                    columns[column * _COLUMN + row] = cell(row, column).load(0).cast(columns.element)


@vector_code
def _rank(search: Any, cuts: Memory, columns: Memory, n_rows: Value, ranks: Memory) -> None:
    """Count the cuts below each value. A level at a time over the whole block, so that no step waits for the last."""
    column, heap = columns + search.feature * _COLUMN, cuts + search.first_cut
    for row in loop(0, n_rows, LANES):
        ranks[row] = select(column.load(row) <= heap[1], constant(0), 1)
    for level in loop(1, search.levels):
        width = level.like(1) << level
        for size in branches(width, sorted({*register_sizes(cuts.element), 128} - {256})):
            table = Table(heap + width, size)
            for row in loop(0, n_rows, LANES):
                twice = ranks.load(row) * 2
                ranks[row] = select(column.load(row) <= table.at(ranks + row), twice, twice + 1)


@vector_code
def _answer_by_rank(
    search: Any, questions: Memory, columns: Memory, missing: Value, ranks: Memory, bitmaps: Memory
) -> None:
    """`rank >= 16h + l` is `high >= h` where `low >= l`, and `high >= h + 1` elsewhere: one selection a question."""
    low, high = stack(U32, 16 * WORDS), stack(U32, 2 * 17 * WORDS)
    for word in loop(0, WORDS, LANES):
        strips = [ranks.load(word + strip * WORDS) for strip in range(STRIPS)]
        packed = [a | b << 8 | c << 16 | d << 24 for a, b, c, d in (strips[k::8] for k in range(8))]
        planes = transpose_bits(packed)
        absent = constant(0)
        for strip in range(STRIPS):
            x = columns.load(search.feature * _COLUMN + word + strip * WORDS)
            absent = select(~(abs(x) > search.zero_band) | x.equals(missing), absent | 1 << strip, absent)
        for k, rows in enumerate(_at_least(planes[:4])):
            low[word + k * WORDS] = rows
        for k, rows in enumerate([*_at_least(planes[4:]), constant(0)]):
            high[word + 2 * k * WORDS] = rows & ~absent
            high[word + (2 * k + 1) * WORDS] = rows | absent
    for at in loop(search.first_question, search.last_question):
        question = questions[at].cast(at.element)
        upper = high + ((question & 0xF0) * 2 + (question >> 8) * WORDS)
        for part in range(0, WORDS, LANES):
            reaches_low = low.load((question & 15) * WORDS + part)
            bitmaps[at * WORDS + part] = select_bits(reaches_low, upper.load(part), upper.load(2 * WORDS + part))


def _at_least(planes: list[Value]) -> list[Value]:
    """From the bit planes of a number, lowest first, the rows in which it is at least 0, 1, 2, ..."""
    rows = [constant(-1)]
    for plane in planes:
        rows = [plane | lower for lower in rows] + [plane & lower for lower in rows]
    return rows


@vector_code
def _answer_by_table(
    words: Memory, first_word: Value, n_entries: Value, entries: Memory, bitmaps: Memory, condition: Value
) -> None:
    """Look up each row's 32 answers, then transpose them into 32 bitmaps."""
    answers = bitmaps + condition * WORDS
    for size in branches(n_entries, [*register_sizes(U32), ANY_SIZE]):
        table = Table(words + first_word, size)
        for row in loop(0, BLOCK, LANES):
            answers[row] = table.at(entries + row)
    for word in loop(0, WORDS, LANES):
        for k, rows in enumerate(transpose_bits([answers.load(word + strip * WORDS) for strip in range(STRIPS)])):
            answers[word + k * WORDS] = rows
