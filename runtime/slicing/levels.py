"""Find each row's leaf in a tree whose levels are nearly full, without storing anything for its nodes.

Let bit l of a leaf's number be the way that its path turns at level l. The bits before it then number the nodes of
that level, so they pick bit l from among those nodes' conditions. A gap holds the condition that no row meets.
"""

from typing import NamedTuple

import numpy as np

from treeio.layout import Trees
from treeio.layout.arrays import Array, Bools, Ints, offsets, spans
from treeio.runtime.block import WORDS
from treeio.runtime.simd import LANES, U32, Memory, Value, call, constant, loop, select_bits, stack

MIN_DEPTH = 4
_PAGE_DEPTH = 5
"""Nodes are taken 2**5 at a time, unrolled."""


class LevelPlan(NamedTuple):
    nodes: Array
    """Where each node's bitmap starts. Level l of a tree is `nodes[first + 2**l :][: 2**l]`."""
    first: Ints
    size: Ints
    number: Ints
    """Each leaf's number in its tree."""


def full_sizes(trees: Trees) -> Ints:
    """How many leaves each tree has once its levels are filled in."""
    return 1 << trees.tree_depth.clip(MIN_DEPTH, 30).astype(np.int64)


def plan_levels(trees: Trees, chosen: Bools, condition_of_node: Ints, no_rows: int) -> LevelPlan:
    size = full_sizes(trees) * chosen
    start, number = offsets(size), np.zeros(trees.n_nodes, np.int32)
    nodes = np.full(start[-1], no_rows * WORDS, np.uint32)
    level, width = trees.roots[chosen], 1
    while len(splits := level[~trees.is_leaf[level]]):
        left, place = trees.left[splits], number[splits]
        nodes[start[trees.tree[splits]] + width + place] = condition_of_node[splits] * WORDS
        number[left], number[left + 1] = place, place + width
        level, width = np.append(left, left + 1), 2 * width
    return LevelPlan(nodes, start[:-1], size, number)


def is_symmetric(plan: LevelPlan) -> Bools:
    """The trees that ask a single question at each level, as CatBoost's do."""
    place = spans(0 * plan.size, plan.size)
    changes = offsets((place & place - 1 != 0) & (plan.nodes != np.roll(plan.nodes, 1)))
    return np.diff(changes[offsets(plan.size)]) < 1


def planes_if_symmetric(nodes: Memory, bitmaps: Memory, n_leaves: Value, size: int) -> list[Value]:
    """There is nothing to pick. Levels that the tree lacks take `nodes[0]`, which is always a gap."""
    return [bitmaps.load(nodes[n_leaves - 1 & 1 << level]) for level in range(size.bit_length() - 1)]


def planes_from_levels(nodes: Memory, bitmaps: Memory, n_leaves: Value, size: int) -> list[Value]:
    """The bits of each row's leaf number, lowest first, in a tree of `n_leaves` out of at most `size`."""

    def pick(first: Memory, planes: list[Value]) -> Value:
        if not planes:
            return bitmaps.load(first[0])
        *lower, top = planes
        return select_bits(top, pick(first + (1 << len(lower)), lower), pick(first, lower))

    depth = size.bit_length() - 1
    planes: list[Value] = []
    for level in range(min(depth, _PAGE_DEPTH + 1)):
        planes.append(pick(nodes + (1 << level), planes))
    if len(planes) == depth:
        return planes

    # A deeper level is picked within each page, and then among the pages.
    upper, pages = stack(U32, (depth - _PAGE_DEPTH) * LANES), stack(U32, (size >> _PAGE_DEPTH + 1) * LANES)
    for k, plane in enumerate([planes.pop(), *[constant(0)] * (depth - _PAGE_DEPTH - 1)]):
        upper[k * LANES] = plane
    for above in loop(1, call("llvm.ctpop.i64", n_leaves - 1) - _PAGE_DEPTH):
        n_pages = above.like(1) << above
        for page in loop(0, n_pages):
            pages[page * LANES] = pick(nodes + (n_pages + page << _PAGE_DEPTH), planes)
        for step in loop(0, above):
            for page in loop(0, n_pages >> step + 1):
                pair = pages + 2 * page * LANES
                pages[page * LANES] = select_bits(upper.load(step * LANES), pair.load(LANES), pair.load(0))
        upper[above * LANES] = pages.load(0)
    return planes + [upper.load(k * LANES) for k in range(depth - _PAGE_DEPTH)]
