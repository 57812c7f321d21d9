"""For a block of rows, make the bitmap of those that go right under each condition."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout import Rules, Trees
from treeio.layout.arrays import Array, Floats, Ints
from treeio.runtime.block import BLOCK, STRIPS, WORDS, aligned_zeros, transpose_bits
from treeio.runtime.conditions.categories import (
    FIRST_CODE,
    CategoryTables,
    Real,
    direct_entry,
    plan_categories,
    table_entry,
)
from treeio.runtime.conditions.columns import (
    WIDTH,
    column_of,
    copy_window,
    new_columns,
    plan_windows,
    share_of_next_block,
)
from treeio.runtime.conditions.cuts import MIN_LEVELS, CutSearches, plan_cuts
from treeio.runtime.jit import helper, lean_kernel
from treeio.runtime.lookup import ANY_SIZE, Table, register_sizes
from treeio.runtime.simd import (
    LANES,
    U8,
    U32,
    Memory,
    Operand,
    Value,
    branches,
    constant,
    loop,
    prefetch,
    select,
    select_bits,
    size_of,
    stack,
    vector_code,
)


class Conditions(NamedTuple):
    """The numeric conditions are numbered first, then the categorical ones."""

    total: int
    windows: Array
    numeric: CutSearches
    categorical: CategoryTables


class Workspace(NamedTuple):
    """What one thread needs to answer the conditions."""

    bitmaps: Array
    """16 words for each condition, and for one more that no row meets. Row r of the block goes right if bit
    `r // 16` of word `r % 16` is set."""
    columns: Floats
    indices: Array


def plan_conditions(trees: Trees, rules: Rules, input_dtype: DTypeLike) -> tuple[Conditions, Ints]:
    """The conditions for rows of this dtype, and each node's condition (0 at a leaf)."""
    numeric, question = plan_cuts(trees, rules, rules.comparison_dtype(input_dtype))
    categorical, bit = plan_categories(trees, rules)
    windows = plan_windows(np.append(numeric.searches["feature"], categorical.features["feature"]))
    of_node = np.zeros(trees.n_nodes, np.int32)
    of_node[~trees.is_leaf & ~trees.is_categorical] = question
    of_node[trees.is_categorical] = len(numeric.questions) + bit
    total = len(numeric.questions) + 32 * int(categorical.features["n_tables"].sum())
    return Conditions(total, windows, numeric, categorical), of_node


def new_workspace(conditions: Conditions) -> Workspace:
    return Workspace(
        aligned_zeros(conditions.total + 1, WORDS, np.uint32),
        new_columns(conditions.numeric.cuts.dtype),
        aligned_zeros(1, BLOCK, np.uint32)[0],
    )


@lean_kernel
def fill_bitmaps(rows: Floats, first_row: int, missing: float, conditions: Conditions, workspace: Workspace) -> None:
    """Answer every condition for the block that starts at `first_row`. Bits past the last row mean nothing."""
    bitmaps, columns, indices = workspace
    searches, cuts, questions = conditions.numeric
    features, words, codes = conditions.categorical
    count, marker = min(BLOCK, len(rows) - first_row), columns.dtype.type(missing)
    searched, looked_up, condition = 0, 0, len(questions)
    for window in conditions.windows:
        copy_window(rows, first_row, count, window, columns)
        end = window["first"] + WIDTH
        while searched < len(searches) and searches[searched]["feature"] < end:
            search = searches[searched]
            upcoming = share_of_next_block(rows, first_row, search["feature"])
            _search(search, cuts, columns, count, indices, rows, upcoming)
            _answer_by_rank(search, questions, columns, marker, indices, bitmaps)
            searched += 1
        while looked_up < len(features) and features[looked_up]["feature"] < end:
            feature = features[looked_up]
            _find_entries(feature, codes, columns, marker, indices)
            size = feature["n_codes"] + FIRST_CODE
            for table in range(feature["n_tables"]):
                _answer_by_table(words, feature["first_word"] + table * size, size, indices, bitmaps, condition)
                condition += 32
            looked_up += 1


@helper
def _find_entries(feature: np.void, codes: Ints, columns: Floats, missing: Real, entries: Array) -> None:
    column, lowest, n_codes = feature["feature"] % WIDTH, feature["lowest"], feature["n_codes"]
    if feature["first_code"] < 0:  # Apart, because this loop vectorises.
        for row in range(BLOCK):
            entries[row] = direct_entry(columns[column, row], missing, lowest, n_codes)
    else:
        for row in range(BLOCK):
            entries[row] = table_entry(columns[column, row], missing, feature, codes)


@vector_code
def _search(
    search: Any, cuts: Memory, columns: Memory, n_rows: Value, paths: Memory, rows: Memory, upcoming: Value
) -> None:
    """Find each value's path down the search, a level at a time over the block, so that no step waits for the last."""
    column, heap = column_of(columns, search.feature), cuts + search.first_cut

    def step(row: Value, path: Value, cut: Value, width: Operand) -> Value:
        return select(column.load(row) <= cut, path, path | width)

    for levels in branches(search.levels, [1, MIN_LEVELS]):
        tables = [Table(heap + (1 << level), LANES) for level in range(1, levels)]
        for row in loop(0, n_rows, LANES):
            # Rows are read across their grain, which the processor cannot foresee.
            for line in range(0, LANES * size_of(rows.element), 64):
                prefetch(rows.view(U8) + upcoming + row * size_of(rows.element) + line)
            paths[row] = step(row, constant(0), heap[1], 1)
            for level, table in enumerate(tables, 1):
                paths[row] = step(row, paths.load(row), table.at(paths + row), 1 << level)
    for deeper in loop(MIN_LEVELS, search.levels):
        width = deeper.like(1) << deeper
        for size in branches(width, sorted({*register_sizes(cuts.element), 128} - {8, 256})):
            table = Table(heap + width, size)
            for row in loop(0, n_rows, LANES):
                paths[row] = step(row, paths.load(row), table.at(paths + row), width)


@vector_code
def _answer_by_rank(
    search: Any, questions: Memory, columns: Memory, missing: Value, paths: Memory, bitmaps: Memory
) -> None:
    """`rank >= 16h + l` is `high >= h` where `low >= l`, and `high >= h + 1` elsewhere: one selection a question."""
    low, high = stack(U32, 16 * WORDS), stack(U32, 2 * 17 * WORDS)
    for word in loop(0, WORDS, LANES):
        strips = [paths.load(word + strip * WORDS) for strip in range(STRIPS)]
        packed = [a | b << 8 | c << 16 | d << 24 for a, b, c, d in (strips[k::8] for k in range(8))]
        planes = transpose_bits(packed)[::-1]
        absent = constant(0)
        for strip in range(STRIPS):
            x = column_of(columns, search.feature).load(word + strip * WORDS)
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
