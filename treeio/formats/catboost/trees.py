"""CatBoost's oblivious and nested trees. In both, a row that passes a split's test goes right."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from treeio.errors import ModelFormatError
from treeio.formats.documents import Section, numbers
from treeio.formats.nested import flatten
from treeio.formats.rewrites import summed_upwards
from treeio.layout import Ragged, SplitKind, Trees, arrange, limits
from treeio.layout.arrays import Floats, Ints, offsets, spans

_TEST = np.dtype([("feature", np.int64), ("border", np.float64), ("default_left", bool), ("code", np.int64)])
_NO_TEST = (-1, np.nan, False, -1)


@dataclass(frozen=True)
class Columns:
    """Splits count float and categorical features apart."""

    numeric: list[tuple[int, bool]]
    """Each float feature's column, and whether NaN goes left."""
    one_hot: list[tuple[int, dict[int, int]]]
    """Each categorical feature's column, and the code of each hash."""

    def test(self, split: Section) -> tuple[int, float, bool, int]:
        kind = split.get("split_type", str)
        if kind == "FloatFeature" and 0 <= (index := split.get("float_feature_index", int)) < len(self.numeric):
            column, nan_left = self.numeric[index]
            return column, split.parse("border", float), nan_left, -1
        if kind == "OneHotFeature" and 0 <= (index := split.get("cat_feature_index", int)) < len(self.one_hot):
            column, codes = self.one_hot[index]
            if (value := split.get("value", int) & 0xFFFFFFFF) in codes:
                return column, np.nan, True, codes[value]
        raise ModelFormatError(f"{split.path}: 'features_info' does not describe this {kind!r:.40} split")


class _Shape(NamedTuple):
    """The nodes of all trees, each tree breadth first."""

    start: Ints
    left: Ints
    splits: list[Section]
    split_of_node: Ints
    """A position in `splits`, and -1 at a leaf."""
    leaf_values: Floats
    leaf_weights: Floats


def read_trees(root: Section, columns: Columns, scale: float) -> Trees:
    shape = _nested(root) if "trees" in root else _oblivious(root)
    test = np.array([*map(columns.test, shape.splits), _NO_TEST], _TEST)[shape.split_of_node]
    is_leaf, one_hot = shape.left < 0, test["code"] >= 0
    value, cover = np.full((len(test), shape.leaf_values.shape[1]), np.nan), np.full(len(test), np.nan)
    value[is_leaf], cover[is_leaf] = shape.leaf_values, shape.leaf_weights
    n_leaves = (np.diff(shape.start) + 1) // 2
    number = np.empty(len(test), np.int64)
    number[is_leaf], number[~is_leaf] = spans(0 * n_leaves, n_leaves), spans(0 * n_leaves, n_leaves - 1)
    with np.errstate(over="ignore"):
        border = test["border"].astype(np.float32)
    trees = arrange(
        shape.start,
        shape.left,
        shape.left + 1,
        feature=test["feature"],
        threshold=border,
        kind=np.where(one_hot, SplitKind.CATEGORICAL, SplitKind.NUMERIC),
        default_left=test["default_left"],
        value=value,
        number=number,
        categories=Ragged(offsets(one_hot), test["code"][one_hot]),
        weight=scale,
    )
    return replace(trees, cover=summed_upwards(trees, cover))


def _oblivious(root: Section) -> _Shape:
    """One split serves a whole level. The last is the root's, which puts the leaves in CatBoost's order."""
    trees = root.sections("oblivious_trees")
    splits = [tree.sections("splits")[::-1] if tree.content.get("splits") else [] for tree in trees]
    depth = np.array([len(levels) for levels in splits], np.int64)
    limits.check_count(int(depth.max(initial=0)), "levels in one oblivious tree", limits.MAX_NODES.bit_length())
    sizes = (2 << depth) - 1
    limits.check_count(int(sizes.sum()), "nodes", limits.MAX_NODES)
    values = [tree.floats("leaf_values") for tree in trees]
    width = max(1, len(values[0]) >> depth[0]) if trees else 1
    weights = []
    for tree, leaves, found in zip(trees, 1 << depth, values, strict=True):
        weighed = tree.content.get("leaf_weights")
        weights.append(tree.floats("leaf_weights") if weighed else np.broadcast_to(np.nan, leaves))
        if len(found) != leaves * width or len(weights[-1]) != leaves:
            raise ModelFormatError(f"{tree.path}: expected {leaves * width} leaf values and {leaves} weights")
    position = spans(0 * sizes, sizes)
    level = np.frexp(position + 1)[1] - 1
    is_split = level < depth.repeat(sizes)
    return _Shape(
        start=offsets(sizes),
        left=np.where(is_split, 2 * position + 1, -1),
        splits=[*chain.from_iterable(splits)],
        split_of_node=np.where(is_split, offsets(depth)[:-1].repeat(sizes) + level, -1),
        leaf_values=np.concatenate([np.zeros(0), *values]).reshape(-1, width),
        leaf_weights=np.concatenate([np.zeros(0), *weights]),
    )


def _nested(root: Section) -> _Shape:
    nodes = flatten(root.get("trees", list), "left", "right")
    is_split = nodes.left >= 0
    tree = np.arange(len(nodes.start) - 1).repeat(np.diff(nodes.start))
    splits, values = nodes.field("split", None, {}, required=True), nodes.field(None, "value", [], required=True)
    vectors = [values[i] if isinstance(values[i], list) else [values[i]] for i in np.flatnonzero(~is_split)]
    width = max([1, *map(len, vectors)])
    if any(len(vector) != width for vector in vectors):
        raise ModelFormatError(f"some leaves have {width} values and others fewer")
    return _Shape(
        start=nodes.start,
        left=nodes.left,
        splits=[Section(splits[i], f"trees[{tree[i]}].split") for i in np.flatnonzero(is_split)],
        split_of_node=np.where(is_split, is_split.cumsum() - 1, -1),
        leaf_values=numbers([*chain.from_iterable(vectors)], np.float64, "the leaves' 'value'").reshape(-1, width),
        leaf_weights=nodes.floats(None, "weight")[~is_split],
    )
