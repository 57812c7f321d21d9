"""Score 512 rows at a time, with one bit for each row.

Number a tree's leaves from left to right, and let slot i be the bitmap of the rows whose leaf number is at least i.
Each split lies between two neighbouring leaves, so it decides one slot. If its subtree holds the leaves a to c - 1,
that slot is slot a where the split's condition holds and slot c elsewhere: one bit selection a node, for any shape
of tree. Bit b of the leaf number is then the XOR of every 2**b-th slot. Leaves are added in the model's order and
precision, so that margins equal the source library's to the last bit.
"""

from functools import reduce
from operator import or_, xor
from typing import Any, NamedTuple

import numpy as np

from treeio.layout import Rules, Trees
from treeio.layout.arrays import Array, Floats, Ints, offsets, spans
from treeio.runtime.block import BLOCK, WORDS, aligned_zeros, transpose_bits
from treeio.runtime.conditions.bitmaps import Conditions, Workspace, fill_bitmaps
from treeio.runtime.jit import lean_kernel
from treeio.runtime.lookup import OVERREAD, Table
from treeio.runtime.simd import (
    LANES,
    U8,
    U16,
    U32,
    Memory,
    Value,
    branches,
    constant,
    loop,
    select,
    select_bits,
    stack,
    vector_code,
)

MAX_LEAVES = 4096
_RUN = 8
"""A tree's slots are padded with empty ones to a multiple of this."""
_NO_ROWS, _ALL_ROWS, _FIRST_SLOT = 0, _RUN, _RUN + 1
"""The slots start with a run of empty ones."""
_GROUP_SLOTS = 256
"""Trees are worked on together, so that no selection waits for the one before, while their slots fit the L1 cache."""
_SLOT_BITS = 13

TREE = np.dtype([(name, np.int32) for name in ("first_slot", "n_slots", "first_leaf", "output", "last_selection")])
"""The selections up to `last_selection` must have run before the tree's slots are read."""


class Program(NamedTuple):
    trees: Array
    selections: Ints
    """Packed, as loads are what limits the speed. From the low end: the slot written, the slot taken where the
    condition holds, the slot taken elsewhere, and the condition."""
    leaves: Floats
    """Shape (leaf width, leaves)."""


class Scratch(NamedTuple):
    slots: Array
    totals: Floats


def plan_program(trees: Trees, rules: Rules, condition_of_node: Ints) -> Program:
    first, count = _leaf_ranges(trees)
    n_leaves = count[trees.roots]
    n_slots = -(-n_leaves // _RUN) * _RUN
    first_leaf = offsets(n_slots)
    group = first_leaf[:-1] // _GROUP_SLOTS
    first_slot = _FIRST_SLOT + first_leaf[:-1] - first_leaf[np.searchsorted(group, group)]

    # A tree's slot 0 is never needed. Emptying it too makes the selections come in whole runs.
    splits, n_empty = trees.splits, n_slots - n_leaves + 1
    padding = np.repeat(first_slot, n_empty) + spans(n_leaves, n_empty) % np.repeat(n_slots, n_empty)
    tree, low = trees.tree[splits], first[splits]
    middle, high = first[trees.left[splits] + 1], low + count[splits]
    base = first_slot[tree]
    operands = (
        base + middle,
        np.where(low == 0, _ALL_ROWS, base + low),
        np.where(high == n_leaves[tree], _NO_ROWS, base + high),
        condition_of_node[splits].astype(np.int64),
    )
    selections = np.append(reduce(or_, (field << k * _SLOT_BITS for k, field in enumerate(operands))), padding)
    turn = np.append(group[tree] * MAX_LEAVES + trees.depth[splits], np.repeat(group, n_empty) * MAX_LEAVES)
    order = np.argsort(turn, kind="stable")

    records = np.empty(len(trees), TREE)
    records["first_slot"], records["n_slots"], records["first_leaf"] = first_slot, n_slots, first_leaf[:-1]
    records["output"] = trees.output
    records["last_selection"] = first_leaf[np.searchsorted(group, group, "right")]
    leaves = aligned_zeros(trees.leaf_width, first_leaf[-1] + OVERREAD, rules.value.dtype)
    at_leaf = np.flatnonzero(trees.is_leaf)
    leaves[:, first_leaf[trees.tree[at_leaf]] + first[at_leaf]] = rules.value[at_leaf].T
    return Program(records, selections[order], leaves)


def _leaf_ranges(trees: Trees) -> tuple[Ints, Ints]:
    """The number of the leftmost leaf below each node, and how many leaves are below it."""
    first, count = np.zeros(trees.n_nodes, np.int32), np.ones(trees.n_nodes, np.int32)
    families = [(trees.parent[level[::2]], level[::2], level[1::2]) for level in trees.levels[1:]]
    for parent, left, right in reversed(families):
        count[parent] = count[left] + count[right]
    for parent, left, right in families:
        first[left] = start = first[parent]
        first[right] = start + count[left]
    return first, count


def new_scratch(program: Program, n_outputs: int) -> Scratch:
    n_slots = (program.trees["first_slot"] + program.trees["n_slots"]).max(initial=_FIRST_SLOT)
    slots = aligned_zeros(n_slots, WORDS, np.uint32)
    slots[_ALL_ROWS] = 0xFFFFFFFF
    return Scratch(slots, aligned_zeros(n_outputs, BLOCK, program.leaves.dtype))


@lean_kernel
def add_trees(
    rows: Floats,
    margins: Floats,
    missing: float,
    conditions: Conditions,
    program: Program,
    workspace: Workspace,
    scratch: Scratch,
) -> None:
    """Add every tree's leaf to each row's margins."""
    slots, totals = scratch
    width, stride = program.leaves.shape
    for first_row in range(0, len(rows), BLOCK):
        fill_bitmaps(rows, first_row, missing, conditions, workspace)
        block = margins[first_row : first_row + BLOCK]
        for output in range(len(totals)):
            for row in range(len(block)):
                totals[output, row] = block[row, output]
        done = 0
        for tree in program.trees:
            _select(program.selections, done, tree["last_selection"], workspace.bitmaps, slots)
            done = tree["last_selection"]
            _add_leaves(tree, slots, program.leaves, width, stride, totals, len(block))
        for output in range(len(totals)):
            for row in range(len(block)):
                block[row, output] = totals[output, row]


@vector_code
def _select(selections: Memory, first: Value, last: Value, bitmaps: Memory, slots: Memory) -> None:
    for run in loop(first, last, _RUN):
        for selection in [selections[run + k] for k in range(_RUN)]:
            result, low, high = (
                slots + (selection >> k * _SLOT_BITS & (1 << _SLOT_BITS) - 1) * WORDS for k in range(3)
            )
            condition = bitmaps + (selection >> 3 * _SLOT_BITS) * WORDS
            for word in range(0, WORDS, LANES):
                result[word] = select_bits(condition.load(word), low.load(word), high.load(word))


@vector_code
def _add_leaves(
    tree: Any, slots: Memory, leaves: Memory, width: Value, stride: Value, totals: Memory, n_rows: Value
) -> None:
    """Find each row's leaf number in one tree, and add that leaf's values to the totals."""
    numbers = stack(U32, 16 * WORDS)
    for size in branches(tree.n_slots, [16, 32, 64, 128, 256, MAX_LEAVES]):
        field, bits = (U8, 8) if size <= 256 else (U16, 16)
        for word in loop(0, WORDS, LANES):
            planes = _leaf_number_planes(slots + word, tree.first_slot, tree.n_slots, size)
            for k, fields in enumerate(transpose_bits(planes + [constant(0)] * (bits - len(planes)))):
                numbers[word + k * WORDS] = fields
        # Strip s is now field `s // bits` of the words `numbers[s % bits]`.
        for column in loop(0, width):
            table = Table(leaves + tree.first_leaf + column * stride, size)
            for first_row in loop(0, n_rows, bits * WORDS):
                total, place = totals + (tree.output + column) * BLOCK + first_row, first_row / (bits * WORDS)
                for row in range(0, bits * WORDS, LANES) if table.in_registers else loop(0, bits * WORDS, LANES):
                    total[row] = total.load(row) + table.at(numbers + row, field, place)


def _leaf_number_planes(slots: Memory, first_slot: Value, n_slots: Value, size: int) -> list[Value]:
    """The bits of each row's leaf number, lowest first. Slots are taken a page at a time, unrolled."""
    page, n_planes = min(size, 256) if size <= 256 else 64, size.bit_length() - 1
    planes = stack(U32, n_planes * LANES)
    for plane in range(n_planes):
        planes[plane * LANES] = constant(0)
    for start in loop(0, n_slots if size > page else page, page):
        runs = [select(start + run < n_slots, first_slot + start + run, _NO_ROWS) for run in range(0, page, _RUN)]
        rows = [slots.load((run + k) * WORDS) for run in runs for k in range(_RUN)]
        # XOR each slot into the plane of its lowest set bit. That gives the leaf number's Gray code.
        for plane in range(n_planes):
            if 1 << plane < page:
                flips = reduce(xor, rows[1 << plane :: 2 << plane])
            else:
                flips = select((start & (2 << plane) - 1).equals(1 << plane), rows[0], 0)
            planes[plane * LANES] = planes.load(plane * LANES) ^ flips
    gray = [planes.load(plane * LANES) for plane in range(n_planes)]
    return [reduce(xor, reversed(gray[plane:])) for plane in range(n_planes)]
