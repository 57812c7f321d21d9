"""Rewrite a model into the simpler shapes that a target can hold.

Each rewrite of an `Ensemble` keeps its margins, SHAP values and `Conventions`, and returns the model itself
when there is nothing to do.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from treeio.errors import ConversionError
from treeio.layout import Ensemble, Ragged, SplitKind, Trees, fold
from treeio.layout.arrays import Bools, Floats, Ints, offsets, spans
from treeio.layout.routing import goes_left
from treeio.layout.trees import NODE_COLUMNS

MAX_COPIED_NODES = 4_000_000


def scalar_trees(ensemble: Ensemble) -> Ensemble:
    """Turn each tree whose leaves hold several values into one tree for each of them."""
    trees, width = ensemble.trees, ensemble.trees.leaf_width
    if width == 1:
        return ensemble
    origin, column = np.divmod(np.arange(len(trees) * width), width)
    copies = replace(trees, value=trees.value[:, :1]).take(origin)
    value = trees.value[spans(trees.start[origin], np.diff(copies.start)), column[copies.tree], None]
    copies = replace(copies, value=value, output=copies.output + column)
    return replace(ensemble, trees=copies, round_start=ensemble.round_start * width)


def weights_in_leaves(ensemble: Ensemble) -> Ensemble:
    """Multiply each tree's weight into its leaves."""
    trees, dtype = ensemble.trees, ensemble.conventions.sum_precision
    if (trees.weight == 1).all():
        return ensemble
    value = trees.value.astype(dtype) * trees.weight.astype(dtype)[trees.tree, None]
    return replace(ensemble, trees=replace(trees, value=value, weight=np.ones(len(trees))))


def base_in_leaves(ensemble: Ensemble) -> Ensemble:
    """No base margin, and scalar trees of weight 1."""
    return without_base_margin(weights_in_leaves(scalar_trees(ensemble)))


def without_base_margin(ensemble: Ensemble) -> Ensemble:
    """Add the base margin to the first tree of each output. That is the sum's first step anyway, so no bit changes."""
    if not ensemble.base_margin.any():
        return ensemble
    dtype, width = ensemble.conventions.sum_precision, ensemble.trees.leaf_width
    base, zeros = ensemble.base_margin.astype(dtype), np.zeros(ensemble.n_outputs)
    if ensemble.coefficients is not None:
        coefficients = ensemble.coefficients.astype(dtype)
        coefficients[-1] += base
        return replace(ensemble, coefficients=coefficients, base_margin=zeros)
    outputs = np.arange(0, ensemble.n_outputs, width)
    trees = with_empty_trees(ensemble.trees, np.setdiff1d(outputs, ensemble.trees.output))
    first = np.unique(trees.output, return_index=True)[1]
    nodes = spans(trees.start[first], np.diff(trees.start)[first])
    shift = base.reshape(-1, width)[trees.output[trees.tree[nodes]] // width]
    value, weight, linear = trees.value.copy(), trees.weight.copy(), trees.linear
    value[nodes] = value[nodes].astype(dtype) * weight[trees.tree[nodes], None].astype(dtype) + shift
    weight[first] = 1
    if linear:
        linear = replace(linear, constant=linear.constant + np.bincount(nodes, shift[:, 0], trees.n_nodes))
    return replace(
        ensemble,
        trees=replace(trees, value=value, weight=weight, linear=linear),
        round_start=np.append(ensemble.round_start[: max(1, ensemble.n_rounds)], len(trees)),
        base_margin=zeros,
    )


def without_zero_splits(ensemble: Ensemble) -> Ensemble:
    """Replace the splits that `Rules.zero_is_missing` marks by plain ones. That copies both their subtrees."""
    rules, band = fold(ensemble), ensemble.conventions.zero_band
    advice = "its splits treat zero as missing. Save it as .treeio, LightGBM, SQL or C, which can say so directly"
    return _isolate(ensemble, rules.zero_is_missing, -band, band, advice)


@np.errstate(over="ignore")
def without_missing_value(ensemble: Ensemble, only: Bools | None = None) -> Ensemble:
    """Build `Ensemble.missing` into the splits, for a target in which only NaN is missing. That copies subtrees.

    `only` marks the splits to rewrite, if the others take care of that value themselves.
    """
    if math.isnan(ensemble.missing):
        return ensemble
    advice = (
        f"it reads {ensemble.missing:g} as missing, which the format cannot record. "
        f"Convert it with missing=nan (--missing nan), and replace {ensemble.missing:g} by NaN in your rows"
    )
    marker = float(np.array(ensemble.missing, ensemble.conventions.input_precision))
    lost_in_band = ensemble.conventions.zero_band > 0 and abs(marker) <= ensemble.conventions.zero_band
    if ensemble.has_linear_terms or math.isinf(marker) or lost_in_band:
        raise ConversionError(f"The model cannot be written, because {advice}.")
    if only is None:
        ensemble = without_zero_splits(ensemble)
    trees, rules = ensemble.trees, fold(ensemble)
    strays = np.zeros(trees.n_nodes, bool)
    sides = goes_left(trees, rules, trees.splits, np.full(len(trees.splits), marker))
    strays[trees.splits] = sides != rules.missing_left[trees.splits]
    return _isolate(
        replace(ensemble, missing=math.nan), strays if only is None else strays & only, marker, marker, advice
    )


def with_empty_trees(trees: Trees, outputs: Ints) -> Trees:
    """Append a tree that adds nothing for each of the given outputs."""
    if len(outputs) == 0:
        return trees
    leaf = {"feature": -1, "threshold": np.nan, "cover": 1, "hessian": 1, "gain": np.nan}

    def padded(array: Any, filler: Any = 0) -> Any:
        return np.concatenate([array, np.full((len(outputs), *array.shape[1:]), filler, array.dtype)])

    def lists(ragged: Ragged) -> Ragged:
        return Ragged(padded(ragged.start, ragged.start[-1]), ragged.items)

    linear = trees.linear
    return Trees(
        start=offsets(padded(np.diff(trees.start), 1)),
        output=np.append(trees.output, outputs),
        weight=padded(trees.weight, 1),
        value=padded(trees.value),
        categories=lists(trees.categories),
        linear=linear and replace(linear, constant=padded(linear.constant), features=lists(linear.features)),
        **{name: padded(getattr(trees, name), leaf.get(name, 0)) for name in NODE_COLUMNS},
    )


def summed_upwards(trees: Trees, amounts: Floats) -> Floats:
    """The leaves' amounts, and at each split the sum of those below it."""
    amounts = amounts.copy()
    for level in reversed(trees.levels):
        splits = level[~trees.is_leaf[level]]
        amounts[splits] = amounts[trees.left[splits]] + amounts[trees.left[splits] + 1]
    return amounts


class Sketch:
    """Trees being redrawn: splits can be added, changed and pointed at any subtree, even one that is in use."""

    def __init__(self, trees: Trees) -> None:
        self.trees = trees
        self.roots = trees.roots
        self.origin = np.arange(trees.n_nodes)
        self.children = np.stack([trees.left, trees.left + 1], axis=1).astype(np.int64)
        self.threshold, self.kind = trees.threshold.copy(), trees.kind.copy()
        self.default_left = trees.default_left.copy()

    def swap(self, splits: Bools) -> None:
        """Exchange the children of these splits of the original trees. Missing values follow their subtree."""
        nodes = np.flatnonzero(splits)
        self.children[nodes] = self.children[nodes, ::-1]
        self.default_left[nodes] ^= True

    def add(self, like: Ints, threshold: float, default_left: bool, left: Ints, right: Ints) -> Ints:
        """Add a numeric split on the feature of each node in `like`, and return the new nodes."""
        added = np.arange(len(like)) + len(self.origin)
        self.origin = np.append(self.origin, like)
        self.children = np.concatenate([self.children, np.stack([left, right], axis=1)])
        self.threshold = np.append(self.threshold, np.full(len(like), threshold))
        self.kind = np.append(self.kind, np.full(len(like), SplitKind.NUMERIC, np.uint8))
        self.default_left = np.append(self.default_left, np.full(len(like), default_left))
        return added

    def substitute(self, old: Ints, new: Ints) -> None:
        """Make what led to each old node lead to the new one, except the splits added for that very node."""
        target = np.arange(len(self.origin))
        target[old] = new
        self.roots = target[self.roots]
        self.children = np.where(self.children == self.origin[:, None], self.children, target[self.children])

    def finish(self, advice: str = "") -> Trees:
        """Copy each shared subtree. The copies of a node share its cover and gain, which keeps SHAP values."""
        old, nodes = self.trees, self._breadth_first(advice)
        origin = self.origin[nodes]
        start = offsets(np.bincount(old.tree[origin], minlength=len(old)))
        copies = np.bincount(origin)[origin]
        listing = self.kind[nodes] == SplitKind.CATEGORICAL
        trees = replace(
            old,
            start=start,
            feature=old.feature[origin],
            threshold=self.threshold[nodes],
            kind=self.kind[nodes],
            default_left=self.default_left[nodes],
            value=old.value[origin],
            cover=old.cover[origin] / copies,
            hessian=old.hessian[origin] / copies,
            gain=old.gain[origin] / copies,
            number=old.number[origin],
            # The last node is a leaf, so it lists nothing.
            categories=old.categories.take(np.where(listing, origin, old.n_nodes - 1)),
            linear=old.linear and old.linear.take(origin),
        )
        if len(self.origin) == old.n_nodes:
            return trees
        return replace(trees, cover=summed_upwards(trees, trees.cover), hessian=summed_upwards(trees, trees.hessian))

    def _breadth_first(self, advice: str) -> Ints:
        is_split, limit = ~self.trees.is_leaf[self.origin], self.trees.n_nodes + MAX_COPIED_NODES
        levels, count = [self.roots], len(self.roots)
        while len(level := self.children[levels[-1][is_split[levels[-1]]]].ravel()):
            levels.append(level)
            if (count := count + len(level)) > limit:
                raise ConversionError(f"The model would grow by over {MAX_COPIED_NODES:,} nodes, because {advice}.")
        nodes: Ints = np.concatenate(levels)
        return nodes[np.argsort(self.trees.tree[self.origin[nodes]], kind="stable")]


def _isolate(ensemble: Ensemble, marked: Bools, lowest: float, highest: float, advice: str) -> Ensemble:
    """Put two splits above each marked one, which send the values in a closed range the way of NaN."""
    nodes = np.flatnonzero(marked)
    if len(nodes) == 0:
        return ensemble
    trees, rules, sketch = ensemble.trees, fold(ensemble), Sketch(ensemble.trees)
    cut, left = rules.cut[nodes], trees.left[nodes]
    if ensemble.conventions.equal_goes_left:
        below, within = np.nextafter(lowest, -np.inf), highest
    else:
        below, within = lowest, np.nextafter(highest, np.inf)
    if lowest <= 0 <= highest:
        sketch.kind[marked & (trees.kind == SplitKind.ZERO_AS_MISSING)] = SplitKind.NUMERIC
    # The old split is needed only on the side of the range where its cut lies.
    lower, higher = np.where(cut >= lowest, left, nodes), np.where(cut < highest, left + 1, nodes)
    inner = sketch.add(nodes, within, True, left + ~rules.missing_left[nodes], higher)
    sketch.substitute(nodes, sketch.add(nodes, below, False, lower, inner))
    return replace(ensemble, trees=sketch.finish(advice))
