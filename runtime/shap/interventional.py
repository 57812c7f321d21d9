"""Interventional SHAP values, for a block of rows against a set of background rows.

A row passes a feature of a leaf's path if it follows every edge that tests it. Say that a row fails a of them and a
background row fails k. If they fail the same feature, no mixture of the two reaches the leaf. Otherwise each of the k
gains `(k - 1)! a! / (a + k)!` of the leaf's value, and each of the a loses `k! (a - 1)! / (a + k)!` of it.

Background rows that fail the same features are taken together. A depth-first search finds those groups by splitting
bitmaps, and leaves out the ones that no row of the block can mix with.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout.arrays import Array, Bools, Floats, Ints
from treeio.runtime.block import BLOCK, STRIPS, WORDS
from treeio.runtime.jit import helper, lean_kernel
from treeio.runtime.shap.program import LEFT_LEAF, RIGHT_LEAF, ROOT, Program, first_child
from treeio.runtime.shap.tiles import TILE_BYTES, Items, empty_totals, multiply_add, new_bitmaps, new_tiles
from treeio.runtime.simd import U32, Memory, Value, any_lane, constant, count_bits, loop, stack, vector_code


class Rows(NamedTuple):
    """Some blocks of rows. Each array holds bitmaps, `blocks` at a time."""

    blocks: int
    conditions: Array
    follows: Array
    """For each place, the rows that follow the edge and the earlier ones on its feature. At the root, all there are."""


class Path(NamedTuple):
    """The path to the current leaf. A position counts its distinct features."""

    edges: Ints
    """For each depth: the edge's place, that of the earlier edge on its feature, and its slot."""
    superseded: Bools
    place: Ints
    """For each position, the place of the feature's last edge."""
    slot: Ints


class Search(NamedTuple):
    """Working memory. Level k of the search is a group that fails k features. Tiles come `stride` at a time."""

    stride: int
    failed: Ints
    """For each level, the position that its group failed last."""
    group: Array
    mixable: Array
    """For each level, the rows that pass all that its group fails."""
    failures: Floats
    """How many features each row fails."""
    weights: Floats
    below: Floats
    """For each level, what the groups that were split from its group have gained."""
    gains: Floats
    """For each position."""


def new_rows(count: int, conditions: Array, places: int) -> Rows:
    blocks = -(-count // BLOCK)
    follows = new_bitmaps(places * blocks)
    strips = np.ceil((count - BLOCK * np.arange(blocks)[:, None] - np.arange(WORDS)) / WORDS)
    follows[ROOT * blocks :][:blocks] = 2 ** strips.clip(0, STRIPS) - 1
    return Rows(blocks, conditions, follows)


def new_path(places: int) -> Path:
    return Path(np.zeros((places // 2, 3), np.int64), np.zeros(places, bool), *np.zeros((2, places // 2), np.int64))


def new_search(positions: int, background: Rows, real: DTypeLike) -> Search:
    levels, stride = positions + 1, BLOCK * np.dtype(real).itemsize // TILE_BYTES
    bitmaps = new_bitmaps(levels * background.blocks), new_bitmaps(levels)
    tiles = (new_tiles(count * stride, real) for count in (1, levels, levels, levels))
    return Search(stride, np.zeros(levels, np.int64), *bitmaps, *tiles)


@lean_kernel
def add_block(
    program: Program,
    rows: Rows,
    background: Rows,
    scale: float,
    path: Path,
    search: Search,
    totals: Floats,
    cells: Ints,
    out: Floats,
) -> None:
    """Add to its `cells` of `out` each slot's SHAP value, summed over the background and multiplied by `scale`.

    `totals` has shape (tiles, slots, rows of a tile).
    """
    width, edges = totals.shape[2], path.edges
    tiles = -(-len(out) // width)
    for output in range(len(program.values)):
        for split in program.splits:
            _part_rows(split, rows)
            _part_rows(split, background)
            depth = split.place // 2 + 1
            edges[depth - 1, 0], edges[depth, 1], edges[depth, 2] = split.place, split.earlier, split.slot
            for side in range(2):
                if split.leaves & (RIGHT_LEAF if side else LEFT_LEAF):
                    edges[depth, 0] = 2 * depth + side
                    positions = _trace(path, depth)
                    _start(search, rows, background, path, positions, tiles)
                    reaching = _sum_gains(search, rows, background, path, positions, tiles)
                    value = scale * program.values[output, split.left + side]
                    _credit(search, rows, path, positions, tiles, float(reaching), value, totals, totals.shape[1])
        for tile in range(tiles):
            empty_totals(totals[tile], cells, output, out[tile * width :])


@helper
def _trace(path: Path, depth: int) -> int:
    """List the last edge of each feature on the path, and return how many there are."""
    edges, superseded, positions = path.edges, path.superseded, 0
    for level in range(depth, 0, -1):
        place = edges[level, 0]
        path.place[positions], path.slot[positions] = place, edges[level, 2]
        positions += not superseded[place]
        superseded[place], superseded[edges[level, 1]] = False, True
    return positions


@helper
def _sum_gains(search: Search, rows: Rows, background: Rows, path: Path, positions: int, tiles: int) -> int:
    """Fill `gains`, and return how many background rows reach the leaf."""
    k, position, weighed = 0, 0, 1
    while True:
        while position < positions:
            if _split_group(search, k, rows, background, path.place[np.uint64(position)]):
                k += 1
                search.failed[np.uint64(k)] = position
            position += 1
        members: int = _count_members(search, k, background.blocks)
        if k == 0:
            return members
        while weighed < k:
            _weigh_next(search, weighed, float(weighed), tiles)
            weighed += 1
        position = search.failed[np.uint64(k)]
        _leave_group(search, k, position, float(members), tiles)
        k, position = k - 1, position + 1


def _each_tile(tiles: Value, like: Items) -> Iterator[tuple[Value, Value]]:
    """Each tile's number, and its first strip in the block."""
    for tile in loop(0, tiles):
        yield tile, tile * (like.lanes // WORDS)


@vector_code
def _part_rows(split: Any, rows: Any) -> None:
    follows, left = Items(rows.follows), first_child(split.place) * rows.blocks
    for block in loop(0, rows.blocks):
        live = follows[split.earlier * rows.blocks + block]
        goes_right = live & Items(rows.conditions)[split.condition * rows.blocks + block]
        follows[left + block], follows[left + rows.blocks + block] = live ^ goes_right, goes_right


@vector_code
def _start(search: Any, rows: Any, background: Any, path: Any, positions: Value, tiles: Value) -> None:
    """Begin with the whole background as one group, and weigh the groups that fail one feature."""
    follows, failures = Items(rows.follows), Items(search.failures)
    Items(search.mixable)[0] = follows[ROOT]
    for block in loop(0, background.blocks):
        Items(search.group)[block] = Items(background.follows)[ROOT * background.blocks + block]
    for tile, strip in _each_tile(tiles, failures):
        count = failures.local()
        for position in loop(0, positions):
            count[0] = count.where(follows[path.place[position]] >> strip, count[0], count[0] + 1)
        failures[tile] = count[0]
        Items(search.weights)[search.stride + tile] = count.zero.like(1) / (count[0] + 1)


@vector_code
def _split_group(search: Any, k: Value, rows: Any, background: Any, place: Value) -> Value:
    """Move the members that fail an edge to the next level, and say if there are any that a row can mix with."""
    group, mixable, blocks = Items(search.group), Items(search.mixable), background.blocks
    moved = group.local()
    for block in loop(0, blocks):
        members = group[k * blocks + block]
        failing = members & ~Items(background.follows)[place * blocks + block]
        group[k * blocks + block], group[(k + 1) * blocks + block] = members ^ failing, failing
        moved[0] |= failing
    mixable[k + 1] = mixing = mixable[k] & Items(rows.follows)[place]
    return any_lane(~moved[0].equals(0)) & any_lane(~mixing.equals(0))


@vector_code
def _count_members(search: Any, k: Value, blocks: Value) -> Value:
    count = stack(U32, 1)
    count[0] = constant(0, U32, None)
    for block in loop(0, blocks):
        count[0] += count_bits(Items(search.group)[k * blocks + block])
    return count[0]


@vector_code
def _weigh_next(search: Any, k: Value, real_k: Value, tiles: Value) -> None:
    weights = Items(search.weights)
    for tile in loop(0, tiles):
        at = k * search.stride + tile
        weights[at + search.stride] = weights[at] * real_k / (Items(search.failures)[tile] + (real_k + 1))


@vector_code
def _leave_group(search: Any, k: Value, position: Value, members: Value, tiles: Value) -> None:
    """The feature that this group failed last gains from it and from all the groups that were split from it."""
    below, gains, mixable = Items(search.below), Items(search.gains), Items(search.mixable)[k]
    for tile, strip in _each_tile(tiles, gains):
        at = k * search.stride + tile
        gain = gains.where(mixable >> strip, multiply_add(Items(search.weights)[at], members, below[at]), 0)
        below[at] = 0
        below[at - search.stride] += gain
        gains[position * search.stride + tile] += gain


@vector_code
def _credit(
    search: Any,
    rows: Any,
    path: Any,
    positions: Value,
    tiles: Value,
    reaching: Value,
    value: Value,
    totals: Memory,
    slots: Value,
) -> None:
    """The features that a row fails share its whole loss: all the gains, and the background that reaches the leaf."""
    gains, sums = Items(search.gains), Items(totals)
    for tile, strip in _each_tile(tiles, gains):
        whole = gains.local()
        for position in loop(0, positions):
            whole[0] -= gains[position * search.stride + tile]
        loss = (whole[0] - reaching) / Items(search.failures)[tile]  # Not a number only where it is never chosen.
        for position in loop(0, positions):
            at, slot = position * search.stride + tile, tile * slots + path.slot[position]
            credit = gains.where(Items(rows.follows)[path.place[position]] >> strip, gains[at], loss)
            sums[slot], gains[at] = multiply_add(credit, value, sums[slot]), 0
