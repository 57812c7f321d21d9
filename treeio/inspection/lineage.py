"""Whether two models have trees in common, whatever formats they came in."""

from dataclasses import dataclass

import numpy as np

from treeio.inspection.paths import preorder
from treeio.inspection.text import counted
from treeio.layout import Ensemble, Label, fold
from treeio.layout.arrays import Array, Bools, Floats, Ints
from treeio.layout.rules import floor32


@dataclass(frozen=True)
class Lineage:
    kind: str
    """One of "same", "continues", "shortened", "refitted", "diverges" and "unrelated"."""
    shared_trees: int
    """How many trees, from the first, are the same in both."""
    message: str


def find_lineage(old: Ensemble, new: Ensemble, counterpart: Ints) -> Lineage:
    """`counterpart` has the old model's number for each feature of the new, and a larger one for an added feature."""
    if old.n_outputs != new.n_outputs or old.trees.leaf_width != new.trees.leaf_width:
        return Lineage("unrelated", 0, "The models have no trees in common.")
    if not len(old.trees) and not len(new.trees):
        return _without_trees(old, new, counterpart)
    alike, shared = _count_alike(old, new, counterpart)
    before, after, first = len(old.trees), len(new.trees), f"first {counted(shared, 'tree')}"
    if shared == before == after:
        return Lineage("same", shared, f"Both models have the same {counted(shared, 'tree')}.")
    if shared == before > 0:
        added = counted(after - before, "tree")
        return Lineage("continues", shared, f"The new model continues the old: it keeps its {first} and adds {added}.")
    if shared == after > 0:
        return Lineage("shortened", shared, f"The old model continues the new, which is its {first} of {before:,}.")
    if alike == min(before, after) > 0:
        message = f"The same splits make up the first {counted(alike, 'tree')} of both, but leaf values differ."
        return Lineage("refitted", shared, message)
    caveat = " A conversion can reshape trees and keep their scores, which `verify` checks."
    caveat *= old.conventions != new.conventions
    if shared:
        return Lineage("diverges", shared, f"The models share their {first}, and differ from there on.{caveat}")
    return Lineage("unrelated", 0, f"Neither model continues the other: they differ from the first tree.{caveat}")


def _without_trees(old: Ensemble, new: Ensemble, counterpart: Ints) -> Lineage:
    before, after = old.coefficients, new.coefficients
    if before is None or after is None:
        same = before is after
    else:
        matched = len(before) == len(after) and counterpart.max() < old.features.count
        same = matched and np.array_equal(before[np.append(counterpart, -1)], after)
    if same and np.array_equal(old.base_margin, new.base_margin):
        return Lineage("same", 0, "Neither model has trees, and their numbers are the same.")
    return Lineage("unrelated", 0, "Neither model has trees, and their numbers differ.")


def _count_alike(old: Ensemble, new: Ensemble, counterpart: Ints) -> tuple[int, int]:
    """How many trees, from the first, have the same splits, and how many of those the same leaves too."""
    count = min(len(old.trees), len(new.trees))
    same_size = np.diff(old.trees.start)[:count] == np.diff(new.trees.start)[:count]
    count = _leading(same_size & (old.trees.output[:count] == new.trees.output[:count]))
    if not count:
        return 0, 0
    # A conversion rounds to the coarser precision, and labels count only where both models have them.
    conventions = old.conventions, new.conventions
    narrow = any(side.input_precision == "float32" for side in conventions)
    labelled = {int(counterpart[feature]) for feature in new.features.labels} & old.features.labels.keys()
    tokens: dict[Label, int] = {}
    (splits, values), (new_splits, new_values) = (
        _canonical(side, features, count, narrow, labelled, tokens)
        for side, features in ((old, np.arange(old.features.count)), (new, counterpart))
    )
    tolerance = (
        0.0
        if conventions[0] == conventions[1]
        else 2e-7
        if "float32" in {c.sum_precision for c in conventions}
        else 1e-15
    )
    roots = old.trees.roots[:count]
    same_split = np.logical_and.reduce([_equal(a, b) for a, b in zip(splits, new_splits, strict=True)])
    scale = np.maximum.reduceat(np.abs(np.nan_to_num(values)), roots)[old.trees.tree[: len(values)]]
    same_value = (_equal(values, new_values) | (np.abs(values - new_values) <= tolerance * scale)).all(axis=1)
    alike = np.logical_and.reduceat(same_split, roots)
    return _leading(alike), _leading(alike & np.logical_and.reduceat(same_value, roots))


def _canonical(
    ensemble: Ensemble, features: Ints, count: int, narrow: bool, labelled: set[int], tokens: dict[Label, int]
) -> tuple[list[Array], Floats]:
    """The splits and leaf values of the first trees, in a form that does not depend on the source's conventions."""
    trees, rules = ensemble.trees, fold(ensemble)
    swapped = trees.is_categorical & (not ensemble.conventions.listed_go_left)
    order = preorder(trees, swapped)[: trees.start[count]]
    cut = np.where(np.abs(rules.cut) < 1e-19, np.where(rules.cut < 0, -1e-19, 0), rules.cut)  # Zero bands differ.
    splits = [
        np.where(trees.is_leaf, -1, features[trees.feature]),
        floor32(cut) if narrow else cut,
        rules.missing_left ^ swapped,
        rules.zero_is_missing,
        _category_marks(ensemble, features, labelled, tokens),
    ]
    values = rules.value.astype(np.float64)
    # One format's base score lies inside another's first trees.
    outputs, first = np.unique(trees.output, return_index=True)
    base = np.zeros((len(trees), trees.leaf_width))
    base[first] = ensemble.base_margin[outputs[:, None] + np.arange(trees.leaf_width)]
    values += base[trees.tree] * trees.is_leaf[:, None]
    terms = np.zeros(trees.n_nodes)
    if linear := trees.linear:
        weighted = linear.coefficients * (2 + np.sin(features[linear.features.items]))
        terms = linear.constant + np.bincount(linear.features.owner, weighted, trees.n_nodes)
    return [column[order] for column in splits], np.column_stack([values, terms])[order]


def _category_marks(ensemble: Ensemble, features: Ints, labelled: set[int], tokens: dict[Label, int]) -> Array:
    """For each node, a hash of its set of labels, or of codes."""
    trees = ensemble.trees
    owner, token = trees.categories.owner, trees.categories.items.astype(np.uint64)
    tested = trees.feature[owner]
    for feature, labels in ensemble.features.labels.items():
        if features[feature] in labelled:
            known = (tested == feature) & (token < len(labels))
            token[known] = np.array([tokens.setdefault(str(label), 2**32 + len(tokens)) for label in labels])[
                token[known]
            ]
    for _ in range(3):
        token = (token + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        token ^= token >> np.uint64(29)
    marks = np.zeros(trees.n_nodes, np.uint64)
    np.add.at(marks, owner, token)
    return marks


def _equal(first: Array, second: Array) -> Bools:
    return np.asarray((first == second) | ((first != first) & (second != second)))


def _leading(flags: Bools) -> int:
    return int(np.append(flags, False).argmin())
