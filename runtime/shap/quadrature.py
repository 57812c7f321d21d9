"""Path-dependent SHAP values and interactions, for many rows at once.

Let each feature be known with probability t. A row takes its own side at a split on a known feature, and both sides
by their shares of the cover at the others. A feature's Shapley value is the integral, for t from 0 to 1, of what
knowing it adds to the expected score. That is a polynomial in t, so Gauss-Legendre quadrature gives it exactly.

Take a split whose left child has the share r, below edges on the same feature whose shares multiply to z. Then

    pull = (1 if the row goes left, else 0) - r, or 0 if the row has strayed from one of those edges
    odds = t + z (1 - t), the chance of passing those edges
    left = r + pull t / odds, the chance of going left from here

The walk carries the chance of reaching each node down, and the expected score below each node up.
The split adds `pull * reach * (score on the left - score on the right) * z / odds^2` to its feature's integrand.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from treeio.layout.arrays import Array, Floats, Ints
from treeio.runtime import simd
from treeio.runtime.block import WORDS
from treeio.runtime.jit import lean_kernel
from treeio.runtime.shap.program import EVERY_ROW, LEFT_LEAF, MOST_POINTS, RIGHT_LEAF, ROOT, Program, first_child
from treeio.runtime.shap.tiles import Items, empty_totals, multiply_add
from treeio.runtime.simd import U64, Memory, Value, branches, loop, vector_code

_BOTH_LEAVES = LEFT_LEAF | RIGHT_LEAF


class Stack(NamedTuple):
    """Working memory for each place of the walk."""

    follows: Array
    """A bitmap of the rows that follow the edge, and the earlier ones on its feature."""
    state: Floats
    """A tile for each point: the node's reach on the way down, replaced by its expected score on the way up."""
    narrow: Literal[True] | None
    """Whether the tiles are. `None` has another type than `True`, so each gets a kernel of its own."""


class Pairs(NamedTuple):
    """Split i interacts with the edges at `place[start[i] : start[i + 1]]`, each summed in the `slot` beside it."""

    start: Ints
    place: Ints
    slot: Ints
    slopes: Floats
    """Laid out like `Stack.state`: by what part knowing the edge's feature changes the reach of all below it."""
    terms: Floats
    """A tile for each point, with what the current split adds to the integrand."""


@lean_kernel
def add_block(
    program: Program, bitmaps: Array, stack: Stack, pairs: Pairs | None, totals: Floats, cells: Ints, out: Floats
) -> None:
    """Add each slot's SHAP value, or with `pairs` its interaction, to its `cells` of `out`, for one block of rows."""
    for output in range(len(program.values)):
        values = program.values[output]
        for first_row in range(0, len(out), totals.shape[1]):
            strip = first_row // WORDS
            for walk in program.walks:
                _start(walk, program.weights, stack)
                for at in range(walk.first_step, walk.last_step):
                    step = program.steps[np.uint64(at)]
                    if step >= 0:
                        _descend(program.splits[step], walk, program.points, bitmaps, strip, stack, pairs)
                    else:
                        split = program.splits[~step]
                        _ascend(split, walk, program.points, bitmaps, strip, stack, pairs, ~step, values, totals)
            empty_totals(totals, cells, output, out[first_row:])


class _Visit:
    """What the ways down and up through a split have in common. `strip` is the tile's first in the block."""

    def __init__(self, split: Any, walk: Any, points: Memory, bitmaps: Memory, strip: Value, stack: Any) -> None:
        self.tiles = partial(Items, narrow=stack.narrow is not None)
        self.follows, self.state = Items(stack.follows), self.tiles(stack.state)
        self.t, self.count = points.load(walk.first_point, MOST_POINTS), walk.points
        self.ones = self.t.like(1)
        self.r, self.z, self.one = split.left_share, split.earlier_share, split.left_share.like(1)
        self.child = first_child(split.place)
        self.here, self.left, self.right = (place * walk.points for place in (split.place, self.child, self.child + 1))
        live = self.follows[split.earlier]
        self.goes_right = live & (Items(bitmaps)[split.condition] >> strip)
        self.goes_left = live ^ self.goes_right
        self.pull = self.state.where(
            self.goes_left, self.one - self.r, self.state.where(self.goes_right, self.r * -1, 0)
        )

    def points(self) -> Iterator[tuple[Value, Value, Value]]:
        """Each point's number, `t / odds` and `z / odds^2`. One division serves all the points."""
        inverse = self.ones / self.odds(self.z)
        leans, weights = _spilled(self.t * inverse), _spilled(inverse * inverse * self.z)
        for q in loop(0, self.count):
            yield q, leans[q], weights[q]

    def odds(self, z: Value) -> Value:
        return multiply_add(self.ones - self.t, z, self.t)


def _spilled(numbers: Value) -> Memory:
    memory = simd.stack(numbers.element, MOST_POINTS)
    memory[0] = numbers
    return memory


@vector_code
def _start(walk: Any, weights: Memory, stack: Any) -> None:
    Items(stack.follows)[ROOT] = EVERY_ROW
    for q in loop(0, walk.points):
        Items(stack.state, stack.narrow is not None)[ROOT * walk.points + q] = weights[walk.first_point + q]


@vector_code
def _descend(split: Any, walk: Any, points: Memory, bitmaps: Memory, strip: Value, stack: Any, pairs: Any) -> None:
    visit = _Visit(split, walk, points, bitmaps, strip, stack)
    state = visit.state
    visit.follows[visit.child], visit.follows[visit.child + 1] = visit.goes_left, visit.goes_right
    for leaves in branches(split.leaves, range(_BOTH_LEAVES)):
        for q, lean, _ in visit.points():
            reach = state[visit.here + q]
            left_reach = reach * multiply_add(visit.pull, lean, visit.r)
            if not leaves & LEFT_LEAF:
                state[visit.left + q] = left_reach
            if not leaves & RIGHT_LEAF:
                state[visit.right + q] = reach - left_reach
    if pairs:
        _set_slopes(visit, visit.tiles(pairs.slopes))


@vector_code
def _ascend(
    split: Any,
    walk: Any,
    points: Memory,
    bitmaps: Memory,
    strip: Value,
    stack: Any,
    pairs: Any,
    index: Value,
    values: Memory,
    totals: Memory,
) -> None:
    visit = _Visit(split, walk, points, bitmaps, strip, stack)
    state, sums, integral = visit.state, visit.tiles(totals), visit.state.local()
    left_leaf, right_leaf = values[split.left], values[split.left + 1]
    for leaves in branches(split.leaves, range(_BOTH_LEAVES + 1)):
        for q, lean, weight in visit.points():
            reach = state[visit.here + q]
            if leaves == _BOTH_LEAVES:  # Half of all splits, and their gap is the same for every row.
                gap = left_leaf - right_leaf
                term, weight = reach, weight * gap
                state[visit.here + q] = multiply_add(visit.pull, lean * gap, right_leaf + visit.r * gap)
            else:
                right = right_leaf if leaves & RIGHT_LEAF else state[visit.right + q]
                gap = (reach.like(left_leaf) if leaves & LEFT_LEAF else state[visit.left + q]) - right
                term = reach * gap
                state[visit.here + q] = multiply_add(multiply_add(visit.pull, lean, visit.r), gap, right)
            if pairs:
                visit.tiles(pairs.terms)[q] = term * weight
            else:
                integral[0] = multiply_add(term, weight, integral[0])
    if pairs:
        _add_pairs(visit, pairs, index, sums)
    else:
        sums[split.slot] = multiply_add(integral[0], visit.pull, sums[split.slot])


def _set_slopes(visit: _Visit, slopes: Items) -> None:
    """They are halved, because an interaction is shared between its two features."""
    strayed = _spilled(visit.ones / (visit.t - 1) * 0.5)
    for first, rows, share in (
        (visit.left, visit.goes_left, visit.r),
        (visit.right, visit.goes_right, visit.one - visit.r),
    ):
        z = visit.z * share
        followed = _spilled((visit.ones - z) / visit.odds(z) * 0.5)
        for q in loop(0, visit.count):
            slopes[first + q] = slopes.where(rows, followed[q], strayed[q])


def _add_pairs(visit: _Visit, pairs: Any, index: Value, sums: Items) -> None:
    for at in loop(pairs.start[index], pairs.start[index + 1]):
        edge, slot, integral = visit.count * pairs.place[at], pairs.slot[at].cast(U64), sums.local()
        for q in loop(0, visit.count):
            integral[0] = multiply_add(visit.tiles(pairs.terms)[q], visit.tiles(pairs.slopes)[edge + q], integral[0])
        sums[slot] = multiply_add(integral[0], visit.pull, sums[slot])
