"""Whether two models have trees in common, whatever formats they came in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from treeio.inspection.text import NEAR_ZERO, counted
from treeio.layout import Ensemble, Label, fold
from treeio.layout.arrays import Array, Bools, Floats, Ints
from treeio.layout.ordering import preorder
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
        message = f"Both have the same splits in their first {counted(alike, 'tree')}, but other leaves or base scores."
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
        same = bool(matched) and np.array_equal(before[np.append(counterpart, -1)], after)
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
    # Labels count only where both models have them.
    labelled = {int(counterpart[feature]) for feature in _labels(new)} & _labels(old).keys()
    any_float32 = "float32" in (old.conventions.input_precision, new.conventions.input_precision)
    splits, values = _canonical(old, np.arange(old.features.count), count, any_float32, labelled)
    new_splits, new_values = _canonical(new, counterpart, count, any_float32, labelled)

    roots = old.trees.roots[:count]
    largest = np.maximum.reduceat(np.abs(np.nan_to_num(values)), roots)[old.trees.tree[: len(values)]]
    with np.errstate(invalid="ignore"):
        close = np.abs(values - new_values) <= _rounding(old, new) * largest
    same_splits = np.logical_and.reduceat(np.all(list(map(_equal, splits, new_splits)), axis=0), roots)
    same_leaves = np.logical_and.reduceat((close | _equal(values, new_values)).all(axis=1), roots)
    return _leading(same_splits), _leading(same_splits & same_leaves)


def _rounding(old: Ensemble, new: Ensemble) -> float:
    """The relative error that a conversion between the two may have put into a leaf."""
    if old.conventions == new.conventions:
        return 0
    return 2 * max(float(np.finfo(side.conventions.sum_precision).eps) for side in (old, new))


@np.errstate(all="ignore")  # Leaves and base scores may be infinite.
def _canonical(
    ensemble: Ensemble, features: Ints, count: int, as_float32: bool, labelled: set[int]
) -> tuple[list[Array], Floats]:
    """The splits and leaves of the first trees, in a form that does not depend on the source's conventions."""
    trees, rules = ensemble.trees, fold(ensemble)
    swapped = trees.is_categorical & (not ensemble.conventions.listed_go_left)
    order = preorder(trees, swapped)[: trees.start[count]]
    cut = np.where(np.abs(rules.cut) < NEAR_ZERO, np.where(rules.cut < 0, -NEAR_ZERO, 0), rules.cut)
    splits = [
        np.where(trees.is_leaf, -1, features[trees.feature]),
        floor32(cut) if as_float32 else cut,
        rules.missing_left ^ swapped,
        rules.zero_is_missing,
        _category_marks(ensemble, features, labelled),
    ]
    # One format's base score lies inside another's first trees.
    outputs, first = np.unique(trees.output, return_index=True)
    base = np.zeros((len(trees), trees.leaf_width))
    base[first] = ensemble.base_margin[outputs[:, None] + np.arange(trees.leaf_width)]
    values = rules.value + np.where(trees.is_leaf[:, None], base[trees.tree], 0)
    at_a_point: Floats = np.zeros(trees.n_nodes)
    if linear := trees.linear:  # Two formulas that agree at an arbitrary point are the same.
        terms = linear.coefficients * (2 + np.sin(features[linear.features.items]))
        at_a_point = linear.constant + np.bincount(linear.features.owner, terms, trees.n_nodes)
    return [column[order] for column in splits], np.column_stack([values, at_a_point])[order]


def _labels(ensemble: Ensemble) -> Mapping[int, Sequence[Label]]:
    return {**ensemble.features.label_hashes, **ensemble.features.labels}


def _category_marks(ensemble: Ensemble, features: Ints, labelled: set[int]) -> Array:
    """For each node, a hash of the set that it lists: of labels for the `labelled` features, and else of codes."""
    trees, labels = ensemble.trees, _labels(ensemble)
    owner = trees.categories.owner
    pairs, position = np.unique(
        trees.feature[owner].astype(np.int64) << 32 | trees.categories.items, return_inverse=True
    )
    hashes = [
        hash(
            f"label {labels[feature][code]}"
            if features[feature] in labelled and code < len(labels[feature])
            else str(code)
        )
        for feature, code in zip((pairs >> 32).tolist(), (pairs & 0xFFFFFFFF).tolist(), strict=True)
    ]
    marks = np.zeros(trees.n_nodes, np.int64)
    np.add.at(marks, owner, np.array(hashes, np.int64)[position])
    return marks


def _equal(first: Array, second: Array) -> Bools:
    return np.asarray((first == second) | ((first != first) & (second != second)))


def _leading(flags: Bools) -> int:
    return int(np.append(flags, False).argmin())
