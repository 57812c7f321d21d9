"""Trees laid out as the steps of a depth-first walk, which the kernels follow without recursion."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout.arrays import Array, Floats, Ints, offsets, spans
from treeio.layout.ordering import walk_depth_first
from treeio.runtime.shap.paths import Paths
from treeio.runtime.simd import Value

ROOT = 1
"""A root's place in the stack."""
LEFT_LEAF, RIGHT_LEAF = 1, 2
EVERY_ROW = 0xFFFFFFFF
MOST_POINTS = 8
"""How many quadrature points one walk carries. A deeper tree is walked several times, which bounds the stack."""
_MOST_STACK_ITEMS = 1 << 15

_WALK = np.dtype([(name, np.int32) for name in ("first_step", "last_step", "first_point", "points")])


class Program(NamedTuple):
    splits: Array
    """A record for each split, in depth-first order. See `_split_dtype`."""
    values: Floats
    """What the leaves add, with shape (leaf width, nodes)."""
    steps: Ints
    """`i` goes down through split i, and `~i` comes back up. A split with two leaves has only the way up."""
    walks: Array
    """Which steps to take with which quadrature points."""
    points: Floats
    weights: Floats


@cache
def _split_dtype(real: DTypeLike) -> np.dtype[np.void]:
    fields = [
        ("left_share", real),
        ("earlier_share", real),  # `Paths.feature_share` of the earlier edge.
        ("condition", np.int32),
        ("slot", np.int32),  # Where its feature's contributions are summed.
        ("left", np.int32),  # The left child's number, for looking up leaf values.
        ("place", np.int16),
        ("earlier", np.int16),  # The place of `Paths.earlier`.
        ("leaves", np.uint8),  # Which children are leaves: `LEFT_LEAF`, `RIGHT_LEAF`, both or neither.
    ]
    return np.dtype(fields, align=True)


def lay_out(paths: Paths, condition: Ints, slot: Ints, values: Floats) -> Program:
    """The arrays are parallel to the nodes, and `values` sets the precision. Every tree must have a split."""
    trees, real = paths.trees, values.dtype
    nodes = depth_first_splits(paths)
    left = trees.left[nodes]
    splits = np.zeros(len(nodes), _split_dtype(real))
    splits["left_share"] = paths.share[left]
    splits["earlier_share"] = paths.feature_share[paths.earlier[nodes]]
    splits["condition"], splits["slot"], splits["left"] = condition[nodes], slot[nodes], left
    splits["place"], splits["earlier"] = paths.place[nodes], paths.place[paths.earlier[nodes]]
    splits["leaves"] = LEFT_LEAF * trees.is_leaf[left] + RIGHT_LEAF * trees.is_leaf[left + 1]

    visits = np.zeros(trees.n_nodes, np.int64)
    visits[nodes] = np.where(splits["leaves"] == LEFT_LEAF | RIGHT_LEAF, 1, 2)
    arrival, stay = walk_depth_first(paths.trees, visits)
    steps = np.empty(visits.sum(), np.int32)
    steps[arrival[nodes]] = np.arange(len(nodes))
    steps[arrival[nodes] + stay[nodes] - 1] = ~np.arange(len(nodes))
    return Program(splits, np.ascontiguousarray(values.T), steps, *_walks(paths, offsets(stay[trees.roots]), real))


def depth_first_splits(paths: Paths) -> Ints:
    splits = paths.trees.splits
    nodes = np.empty_like(splits)
    nodes[walk_depth_first(paths.trees, ~paths.trees.is_leaf)[0][splits]] = splits
    return nodes


def first_child(place: Value) -> Value:
    """In vector code, the place of a node's left child. The right child's is the next."""
    return (place | 1) + 1


def _walks(paths: Paths, step_start: Ints, real: DTypeLike) -> tuple[Array, Floats, Floats]:
    counts, rule = np.unique(_points_needed(paths.features_tested, real), return_inverse=True)
    points, weights = np.concatenate([_gauss_legendre(count) for count in counts.tolist()], axis=1).astype(real)
    at_once = np.clip(_MOST_STACK_ITEMS // (2 * int(paths.trees.tree_depth.max()) + 2), 1, MOST_POINTS)
    repeats = -(-counts[rule] // at_once)
    tree = np.repeat(np.arange(len(rule)), repeats)
    done = spans(np.zeros_like(repeats), repeats) * at_once
    walks = np.empty(len(tree), _WALK)
    walks["first_step"], walks["last_step"] = step_start[tree], step_start[tree + 1]
    walks["first_point"] = offsets(counts)[rule[tree]] + done
    walks["points"] = np.minimum(at_once, counts[rule[tree]] - done)
    return walks, np.pad(points, (0, MOST_POINTS)), weights  # A walk loads that many, whatever it needs.


def _points_needed(features: Ints, real: DTypeLike) -> Ints:
    """With n features on a path the integrand has degree n - 1, so n / 2 points are exact.

    It is a product of probabilities, so q points miss by at most about exp(-4 q^2 / n). On a long path, that
    falls below rounding error first.
    """
    enough = np.ceil(np.sqrt(features * -math.log(np.spacing(np.ones(1, real))[0]) / 4))
    return np.asarray(np.minimum((features + 1) // 2, enough), np.int64)


@cache
def _gauss_legendre(count: int) -> Floats:
    """Points and weights for integrating from 0 to 1."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return np.array([(points + 1) / 2, weights / 2])
