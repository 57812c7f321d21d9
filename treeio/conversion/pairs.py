"""Compare two models tree by tree, so that each probe walks two trees instead of all of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from treeio.conversion.probes import Probes
from treeio.layout.arrays import Bools, Floats, Ints

_BLOCK = 4096


class Side:
    """One model's probes, and its leaves in terms that a conversion does not change."""

    def __init__(self, probes: Probes, factor: float) -> None:
        ensemble, trees = probes.ensemble, probes.trees
        self.probes, self.trees = probes, trees
        self.real_trees = np.flatnonzero(np.diff(trees.start) > 1)
        self.own_value = probes.rules.value.astype(np.float64) * factor
        if linear := trees.linear:  # A linear leaf counts as its value at one arbitrary point, added to its plain one.
            terms = linear.coefficients * np.sqrt(linear.features.items + 2.0)
            at_point = linear.constant + np.bincount(linear.features.owner, terms, trees.n_nodes)
            self.own_value += np.where(linear.features.sizes > 0, at_point, 0)[:, None] * factor

        # Formats differ in where they keep a constant, so all of it goes to each output's first real tree.
        columns = trees.output[:, None] + np.arange(trees.leaf_width)
        constant, stumps = ensemble.base_margin * factor, np.diff(trees.start) == 1
        np.add.at(constant, columns[stumps], self.own_value[trees.roots[stumps]])
        first = self.real_trees[np.unique(trees.output[self.real_trees], return_index=True)[1]]
        self.shift = np.zeros(columns.shape)
        self.shift[first] = constant[columns[first]]

    def value(self, leaves: Ints) -> Floats:
        return self.own_value[leaves] + self.shift[self.trees.tree[leaves]]

    def leaves(self, splits: Ints, rows: Floats, column_of: Ints) -> Ints:
        """Where each row ends, from the split beside it."""
        node = splits.copy()
        walking = np.arange(len(node))
        while len(walking):
            at = node[walking]
            node[walking] = at = self.probes.child(at, rows[walking, column_of[self.trees.feature[at]]])
            walking = walking[~self.trees.is_leaf[at]]
        return node

    def reached(self, row: Floats) -> Ints:
        """Where one row ends in every tree."""
        leaves, rows = self.trees.roots.copy(), np.broadcast_to(row, (len(self.real_trees), len(row)))
        leaves[self.real_trees] = self.leaves(leaves[self.real_trees], rows, np.arange(len(row)))
        return leaves


class Parting(NamedTuple):
    """Where a row's paths part: a split, or else the leaf itself. `None` where a model has no such tree."""

    nodes: tuple[int | None, int | None]
    features: Ints
    """Those that the row's paths test."""


@dataclass(frozen=True)
class TreePairs:
    """The n-th tree with splits of each output in one model is paired with the same in the other."""

    sides: tuple[Side, Side]
    epsilon: float

    def suspects(self, side: int) -> Ints:
        """The probes of one model on which a tree and its partner differ, or that have no partner to try."""
        own, other = self.sides[side], self.sides[1 - side]
        tree = own.trees.tree[own.probes.split]
        partner = _partners(own, other)[tree]
        suspect, paired = partner < 0, np.flatnonzero(partner >= 0)
        # Two trees that decide alike at every pair of splits need no walking.
        paired = paired[~(self._alike[side][tree[paired]] & self._alike[1 - side][partner[paired]])]
        for first in range(0, len(paired), _BLOCK):
            block = paired[first : first + _BLOCK]
            rows, column_of = _narrow_rows(own.probes, block)
            here = own.leaves(own.probes.split[block], rows, column_of)
            there = other.leaves(other.trees.roots[partner[block]], rows, column_of)
            suspect[block] = self._differ(own, here, other.value(there))
        return np.flatnonzero(suspect)

    def locate(self, row: Floats, other_row: Floats) -> Parting | None:
        """The tree that differs most on a row, given as each model encodes it."""
        first, second = self.sides
        reached = first.reached(row), second.reached(other_row)
        partner = _partners(first, second)
        own, other = reached[0][partner >= 0], reached[1][partner[partner >= 0]]
        # Leaves that are equal but for the models' constants mean that the constants differ, not the tree.
        differs = self._differ(first, own, second.value(other))
        differs &= (first.own_value[own] != second.own_value[other]).any(axis=1)
        if not differs.any():
            return self._lone_tree(reached)
        worst = np.where(differs, np.abs(first.value(own) - second.value(other)).max(axis=1), -1).argmax()
        path, other_path = first.trees.path_to(own[worst])[::-1], second.trees.path_to(other[worst])[::-1]
        nodes = (
            self._fork(first, path, second.value(other[[worst]])),
            self._fork(second, other_path, first.value(own[[worst]])),
        )
        return Parting(nodes, np.union1d(first.trees.feature[path[1:]], second.trees.feature[other_path[1:]]))

    @cached_property
    def _alike(self) -> tuple[Bools, Bools]:
        return self._agree_node_by_node(*self.sides), self._agree_node_by_node(*self.sides[::-1])

    def _agree_node_by_node(self, own: Side, other: Side) -> Bools:
        """The trees in which every probe takes the same step from its split's twin, and every leaf equals its twin."""
        partner = _partners(own, other)
        probes, twin = own.probes, _twins(own, other, partner)
        wrong = twin[probes.reached] < 0
        tried = np.flatnonzero(~wrong)
        wrong[tried] = other.probes.child(twin[probes.split[tried]], probes.value[tried]) != twin[probes.reached[tried]]
        leaves = np.flatnonzero(own.trees.is_leaf & probes.reachable & (twin >= 0))
        unequal = ~other.trees.is_leaf[twin[leaves]] | self._differ(own, leaves, other.value(twin[leaves]))
        agree = partner >= 0
        agree[own.trees.tree[np.append(probes.split[wrong], leaves[unequal])]] = False
        return agree

    def _lone_tree(self, reached: tuple[Ints, Ints]) -> Parting | None:
        for number, side in enumerate(self.sides):
            lone = side.real_trees[_partners(side, self.sides[1 - number])[side.real_trees] < 0]
            if len(lone):
                *splits, leaf = side.trees.path_to(reached[number][lone[0]])
                return Parting((None, leaf) if number else (leaf, None), np.unique(side.trees.feature[splits]))
        return None

    def _differ(self, side: Side, leaves: Ints, other: Floats) -> Bools:
        value = side.value(leaves)
        allowed = 2 * self.epsilon * (np.abs(side.own_value[leaves]) + np.abs(side.shift[side.trees.tree[leaves]]))
        return np.any((value != other) & ~(np.abs(value - other) <= allowed), axis=1)

    def _fork(self, side: Side, path: list[int], wanted: Floats) -> int:
        """The last split on the path from which a leaf with the other model's value can be reached, else the leaf."""
        trees = side.trees
        nodes = np.arange(*trees.start[trees.tree[path[0]] :][:2])
        leaves = nodes[trees.is_leaf[nodes]]
        above = leaves[~self._differ(side, leaves, wanted)]
        leads_there = set()
        while len(above := np.unique(trees.parent[above[trees.parent[above] >= 0]])):
            leads_there.update(above.tolist())
        return next((node for node in path if node in leads_there), path[0])


def _partners(own: Side, other: Side) -> Ints:
    """For each tree, its partner in the other model, or -1."""

    def keys(side: Side) -> tuple[Ints, Ints]:
        trees = side.real_trees[np.argsort(side.trees.output[side.real_trees], kind="stable")]
        output = side.trees.output[trees].astype(np.int64)
        return trees, output << 32 | np.arange(len(trees)) - np.searchsorted(output, output)

    (own_trees, own_keys), (other_trees, other_keys) = keys(own), keys(other)
    _, here, there = np.intersect1d(own_keys, other_keys, assume_unique=True, return_indices=True)
    partner = np.full(len(own.trees), -1)
    partner[own_trees[here]] = other_trees[there]
    return partner


def _twins(own: Side, other: Side, partner: Ints) -> Ints:
    """For each node, the one in its tree's partner that the same probes lead to, or -1 once their features differ."""
    trees, probes, twin = own.trees, own.probes, np.full(own.trees.n_nodes, -1)
    twin[trees.roots[partner >= 0]] = other.trees.roots[partner[partner >= 0]]
    probe_of = np.full(trees.n_nodes, -1)
    probe_of[probes.split] = np.arange(len(probes))
    for level in trees.levels:
        splits = level[(twin[level] >= 0) & (probe_of[level] >= 0)]
        splits = splits[trees.feature[splits] == other.trees.feature[twin[splits]]]
        here, there = probes.reached[probe_of[splits]], other.probes.child(twin[splits], probes.value[probe_of[splits]])
        twin[here] = there
        twin[2 * trees.left[splits] + 1 - here] = 2 * other.trees.left[twin[splits]] + 1 - there  # The other children.
    return twin


def _narrow_rows(probes: Probes, chosen: Ints) -> tuple[Floats, Ints]:
    """These probes with a column for just the features that they set, and a column of zeros for all others."""
    cells = probes.cells(chosen)
    used = np.zeros(probes.ensemble.features.count, bool)
    for _, feature, _ in cells:
        used[feature] = True
    column_of = np.cumsum(used) * used
    rows = np.zeros((len(chosen), used.sum() + 1))
    for row, feature, value in cells:
        rows[row, column_of[feature]] = value
    return rows, column_of
