"""Find each row's leaf in a tree of any shape, with one bit selection a split.

Number the leaves from left to right, and let slot i be the bitmap of the rows whose leaf number is at least i.
Each split lies between two neighbouring leaves, so it decides one slot. If its subtree holds the leaves a to c - 1,
that slot is slot a where the split's condition holds and slot c elsewhere. Bit b of the leaf number is then the XOR
of every 2**b-th slot.
"""

from functools import reduce
from operator import or_, xor
from typing import NamedTuple

import numpy as np

from treeio.layout import Trees
from treeio.layout.arrays import Array, Bools, Ints, offsets, spans
from treeio.runtime.block import WORDS, aligned_zeros
from treeio.runtime.simd import (
    LANES,
    U32,
    Memory,
    Value,
    constant,
    loop,
    prefetch,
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
_AHEAD = 32
"""How many selections early a condition is fetched. Those of a large model do not fit the L2 cache."""


class SlotPlan(NamedTuple):
    selections: Ints
    """Packed, as loads are what limits the speed. From the low end: the slot written, the slot taken where the
    condition holds, the slot taken elsewhere, and the condition."""
    first: Ints
    size: Ints
    """Each tree's first slot, and how many it has."""
    last_selection: Ints
    """The selections up to here must have run before the tree's slots are read."""
    number: Ints
    """Each leaf's number in its tree."""


def plan_slots(trees: Trees, chosen: Bools, condition_of_node: Ints) -> SlotPlan:
    first, count = _leaf_ranges(trees) if chosen.any() else np.zeros((2, trees.n_nodes), np.int32)
    n_leaves = count[trees.roots] * chosen
    n_slots = -(-n_leaves // _RUN) * _RUN
    start = offsets(n_slots)
    group = start[:-1] // _GROUP_SLOTS
    first_slot = _FIRST_SLOT + start[:-1] - start[np.searchsorted(group, group)]

    # A tree's slot 0 is never needed. Emptying it too makes the selections come in whole runs.
    splits, n_empty = trees.splits[chosen[trees.tree[trees.splits]]], n_slots - n_leaves + chosen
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
    last_selection = start[np.searchsorted(group, group, "right")]
    in_turn = np.append(selections[np.argsort(turn, kind="stable")], np.zeros(_AHEAD, np.int64))
    return SlotPlan(in_turn, first_slot, n_slots, last_selection, first)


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


def new_slots(ends: Ints) -> Array:
    """Room for trees whose slots end where given."""
    slots = aligned_zeros(int(ends.max(initial=_FIRST_SLOT)), WORDS, np.uint32)
    slots[_ALL_ROWS] = 0xFFFFFFFF
    return slots


@vector_code
def fill_slots(selections: Memory, first: Value, last: Value, bitmaps: Memory, slots: Memory) -> None:
    for run in loop(first, last, _RUN):
        for later in range(_AHEAD, _AHEAD + _RUN):
            prefetch(bitmaps + (selections[run + later] >> 3 * _SLOT_BITS) * WORDS)
        for selection in [selections[run + k] for k in range(_RUN)]:
            result, low, high = (
                slots + (selection >> k * _SLOT_BITS & (1 << _SLOT_BITS) - 1) * WORDS for k in range(3)
            )
            condition = bitmaps + (selection >> 3 * _SLOT_BITS) * WORDS
            for word in range(0, WORDS, LANES):
                result[word] = select_bits(condition.load(word), low.load(word), high.load(word))


def planes_from_slots(slots: Memory, first_slot: Value, n_slots: Value, size: int) -> list[Value]:
    """The bits of each row's leaf number, lowest first. Slots are taken a page at a time, unrolled."""
    page, n_planes = size if size <= 256 else 64, size.bit_length() - 1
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
