"""Add up the trees for a block of rows.

Leaves are added in the model's order and precision, so that margins equal the source library's to the last bit.
"""

from typing import Any, NamedTuple

import numpy as np

from treeio.layout import Rules, Trees
from treeio.layout.arrays import Array, Bools, Floats, Ints, offsets
from treeio.runtime.block import BLOCK, WORDS, aligned_zeros, transpose_bits
from treeio.runtime.conditions.bitmaps import Conditions, Workspace, fill_bitmaps
from treeio.runtime.jit import lean_kernel
from treeio.runtime.lookup import OVERREAD, Table
from treeio.runtime.simd import LANES, U8, U16, U32, Memory, Value, branches, constant, loop, stack, vector_code
from treeio.runtime.slicing.levels import (
    MIN_DEPTH,
    full_sizes,
    is_symmetric,
    plan_levels,
    planes_from_levels,
    planes_if_symmetric,
)
from treeio.runtime.slicing.slots import MAX_LEAVES, fill_slots, new_slots, plan_slots, planes_from_slots

_MOST_FILLING = 2.5
"""A node costs less by levels than by slots, but each gap costs as much, and makes the table of leaves larger."""

_BY_SLOTS, _BY_LEVELS, _SYMMETRIC = _WAYS = range(3)

TREE = np.dtype([(name, np.int32) for name in ("way", "first", "size", "first_leaf", "output", "last_selection")])
"""`first` and `size` are those of the tree's `LevelPlan` or `SlotPlan`."""


class Program(NamedTuple):
    trees: Array
    nodes: Array
    selections: Ints
    leaves: Floats
    """Shape (leaf width, leaves)."""


class Scratch(NamedTuple):
    slots: Array
    totals: Floats


def suits_levels(trees: Trees) -> Bools:
    """The trees that are full enough to be worth filling in."""
    limit: Floats = (_MOST_FILLING * trees.n_leaves).clip(1 << MIN_DEPTH, MAX_LEAVES)
    return full_sizes(trees) <= limit


def plan_program(trees: Trees, rules: Rules, conditions: Conditions, condition_of_node: Ints) -> Program:
    by_levels = suits_levels(trees)
    levels = plan_levels(trees, by_levels, condition_of_node, no_rows=conditions.total)
    slots = plan_slots(trees, ~by_levels, condition_of_node)
    first_leaf = offsets(levels.size + slots.size)

    records = np.empty(len(trees), TREE)
    records["way"] = np.where(by_levels, np.where(is_symmetric(levels), _SYMMETRIC, _BY_LEVELS), _BY_SLOTS)
    records["first"] = np.where(by_levels, levels.first, slots.first)
    records["size"], records["first_leaf"] = np.diff(first_leaf), first_leaf[:-1]
    records["output"], records["last_selection"] = trees.output, slots.last_selection
    leaves = aligned_zeros(trees.leaf_width, first_leaf[-1] + OVERREAD, rules.value.dtype)
    at_leaf = np.flatnonzero(trees.is_leaf)
    tree = trees.tree[at_leaf]
    number = np.where(by_levels[tree], levels.number[at_leaf], slots.number[at_leaf])
    leaves[:, first_leaf[tree] + number] = rules.value[at_leaf].T
    return Program(records, levels.nodes, slots.selections, leaves)


def new_scratch(program: Program, n_outputs: int) -> Scratch:
    by_slots = program.trees[program.trees["way"] == _BY_SLOTS]
    slots = new_slots(by_slots["first"] + by_slots["size"])
    return Scratch(slots, aligned_zeros(n_outputs, BLOCK, program.leaves.dtype))


@lean_kernel
def add_trees(
    rows: Floats,
    margins: Floats,
    missing: float,
    n_trees: int,
    conditions: Conditions,
    program: Program,
    workspace: Workspace,
    scratch: Scratch,
) -> None:
    """Add the first trees' leaves to each row's margins."""
    slots, totals = scratch
    width, stride = program.leaves.shape
    for first_row in range(0, len(rows), BLOCK):
        fill_bitmaps(rows, first_row, missing, conditions, workspace)
        block = margins[first_row : first_row + BLOCK]
        for output in range(len(totals)):
            for row in range(len(block)):
                totals[output, row] = block[row, output]
        done = 0
        for tree in program.trees[:n_trees]:
            fill_slots(program.selections, done, tree["last_selection"], workspace.bitmaps, slots)
            done = tree["last_selection"]
            _add_leaves(tree, program, workspace.bitmaps, scratch, width, stride, len(block))
        for output in range(len(totals)):
            for row in range(len(block)):
                block[row, output] = totals[output, row]


@vector_code
def _add_leaves(
    tree: Any, program: Any, bitmaps: Memory, scratch: Any, width: Value, stride: Value, n_rows: Value
) -> None:
    """Find each row's leaf number in one tree, and add that leaf's values to the totals."""
    numbers = stack(U32, 16 * WORDS)
    for size in branches(tree.size, [16, 32, 64, 128, 256, MAX_LEAVES]):
        field, bits = (U8, 8) if size <= 256 else (U16, 16)
        for way in branches(tree.way, _WAYS):
            for word in loop(0, WORDS, LANES):
                if way == _BY_SLOTS:
                    planes = planes_from_slots(scratch.slots + word, tree.first, tree.size, size)
                else:
                    find_planes = planes_from_levels if way == _BY_LEVELS else planes_if_symmetric
                    planes = find_planes(program.nodes + tree.first, bitmaps + word, tree.size, size)
                for k, fields in enumerate(transpose_bits(planes + [constant(0)] * (bits - len(planes)))):
                    numbers[word + k * WORDS] = fields
        # Strip s is now field `s // bits` of the words `numbers[s % bits]`.
        for column in loop(0, width):
            table = Table(program.leaves + tree.first_leaf + column * stride, size)
            for first_row in loop(0, n_rows, bits * WORDS):
                total = scratch.totals + (tree.output + column) * BLOCK + first_row
                place = first_row / (bits * WORDS)
                for row in range(0, bits * WORDS, LANES) if table.in_registers else loop(0, bits * WORDS, LANES):
                    total[row] = total.load(row) + table.at(numbers + row, field, place)
