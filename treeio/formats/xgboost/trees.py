"""Read XGBoost's per-tree arrays, a field at a time over all trees."""

from typing import Any

import numpy as np

from treeio.errors import ModelFormatError
from treeio.formats.documents import Section, numbers, packed
from treeio.formats.xgboost.floats import as_float32
from treeio.layout import Ragged, SplitKind, Trees, arrange, limits
from treeio.layout.arrays import Array, Bools, Floats, Ints, offsets, spans

CATEGORY_LIMIT = 1 << 24


class _Fields:
    """Joins one field of every tree into one array, checking each tree's share of it."""

    def __init__(self, trees: list[Section]) -> None:
        self.trees = trees
        self._contents = [tree.content for tree in trees]

    def __contains__(self, key: str) -> bool:
        return any(key in tree for tree in self._contents)

    def sizes(self, key: str) -> Ints:
        return np.fromiter(map(len, self._parts(key)), np.int64)

    def integers(self, key: str, sizes: Ints) -> Ints:
        return self._join(key, sizes, np.int64).astype(np.int64, copy=False)

    def floats(self, key: str, sizes: Ints) -> Floats:
        values = self._join(key, sizes, np.float64)
        return values if values.dtype == np.float32 else as_float32(values.astype(np.float64, copy=False))

    def _parts(self, key: str) -> list[Any]:
        parts = [tree.get(key) for tree in self._contents]
        if not set(map(type, parts)) <= {list, np.ndarray}:
            tree = [isinstance(part, list | np.ndarray) for part in parts].index(False)
            raise ModelFormatError(f"tree {tree}: the list {key!r} is missing")
        return parts

    def _join(self, key: str, sizes: Ints, dtype: type[np.int64] | type[np.float64]) -> Array:
        """The values as `dtype`, or as a narrower type that UBJSON holds them in."""
        parts = self._parts(key)
        found = np.fromiter(map(len, parts), np.int64)
        if (found != sizes).any():
            tree = (found != sizes).argmax()
            raise ModelFormatError(f"tree {tree}, field {key!r}: expected {sizes[tree]} values, found {found[tree]}")
        if set(map(type, parts)) == {np.ndarray} and np.can_cast((joined := np.concatenate(parts)).dtype, dtype):
            return joined
        if (values := packed(parts, dtype)) is not None:
            return values
        # Again, tree by tree, to say where.
        return np.concatenate([numbers(part, dtype, f"tree {i}, field {key!r}") for i, part in enumerate(parts)])


def read_trees(model: Section, weight: Floats | None, n_outputs: int) -> Trees:
    fields = _Fields(model.sections("trees"))
    output = model.integers("tree_info")
    count = model.section("gbtree_model_param").parse("num_trees", int)
    for what, found in ("trees", fields.trees), ("entries in tree_info", output), ("DART weights", weight):
        if found is not None and len(found) != count:
            raise ModelFormatError(f"the model announces {count} trees but has {len(found)} {what}")
    sizes = fields.sizes("left_children")
    start = offsets(sizes)
    limits.check_count(start[-1], "nodes", limits.MAX_NODES)
    left, right = fields.integers("left_children", sizes), fields.integers("right_children", sizes)
    threshold = fields.floats("split_conditions", sizes)
    categorical = np.zeros(len(left), bool)
    if "split_type" in fields:
        categorical = (fields.integers("split_type", sizes) != 0) & (left != -1)
    cover = fields.floats("sum_hessian", sizes) if "sum_hessian" in fields else np.nan
    return arrange(
        start,
        left,
        right,
        feature=fields.integers("split_indices", sizes),
        threshold=np.where(categorical, np.nan, threshold),
        kind=categorical * np.uint8(SplitKind.CATEGORICAL),
        default_left=fields.integers("default_left", sizes),
        value=_values(fields, sizes, left == -1, right, threshold, n_outputs),
        cover=cover,
        hessian=cover,
        gain=fields.floats("loss_changes", sizes) if "loss_changes" in fields else np.nan,
        categories=_categories(fields, start, categorical) if categorical.any() else None,
        output=output.clip(-1, n_outputs),
        weight=1.0 if weight is None else weight,
    )


def _values(fields: _Fields, sizes: Ints, is_leaf: Bools, right: Ints, condition: Floats, n_outputs: int) -> Floats:
    widths = {max(1, tree.section("tree_param").parse("size_leaf_vector", int, 1)) for tree in fields.trees}
    if widths <= {1}:
        return np.where(is_leaf, condition, fields.floats("base_weights", sizes))
    if widths != {n_outputs}:
        raise ModelFormatError(f"its leaves hold {sorted(widths)[:5]} values, but the model has {n_outputs} outputs")
    if "leaf_weights" not in fields:
        return fields.floats("base_weights", sizes * n_outputs).reshape(-1, n_outputs)
    # From 3.2 a leaf's right child is its row in `leaf_weights`.
    rows = fields.sizes("leaf_weights") // n_outputs
    leaf_weights = fields.floats("leaf_weights", rows * n_outputs).reshape(-1, n_outputs)
    tree, row = np.repeat(np.arange(len(sizes)), sizes)[is_leaf], right[is_leaf]
    if (stray := (row < 0) | (row >= rows[tree])).any():
        raise ModelFormatError(f"tree {tree[stray.argmax()]}: a leaf points outside 'leaf_weights'")
    if len(is_leaf) > 2 * len(leaf_weights):
        raise ModelFormatError("there are more leaves than 'leaf_weights' has rows")
    value = np.full((len(is_leaf), n_outputs), np.nan, np.float32)
    if (fields.sizes("base_weights") == sizes * n_outputs).all():
        value = fields.floats("base_weights", sizes * n_outputs).reshape(-1, n_outputs)
    value[is_leaf] = leaf_weights[offsets(rows)[tree] + row]
    return value


def _categories(fields: _Fields, start: Ints, categorical: Bools) -> Ragged:
    sets, stored = fields.sizes("categories_nodes"), fields.sizes("categories")
    tree = np.repeat(np.arange(len(sets)), sets)
    node, first, size = (fields.integers(f"categories_{key}", sets) for key in ("nodes", "segments", "sizes"))
    stray = (node < 0) | (node >= np.diff(start)[tree]) | (first < 0) | (size < 0) | (size > stored[tree] - first)
    if stray.any():
        raise ModelFormatError(f"tree {tree[stray.argmax()]}: a category set points outside the tree or its categories")
    if size.sum() > stored.sum():
        raise ModelFormatError("the category sets overlap")
    node = node + start[tree]
    unlisted = categorical.copy()
    unlisted[node] = False
    if unlisted.any():
        culprit = np.searchsorted(start, unlisted.argmax(), side="right") - 1
        raise ModelFormatError(f"tree {culprit}: a categorical split has no category set")
    size = size * categorical[node]  # Pruning can leave a set behind on a leaf.
    codes = fields.integers("categories", stored)[spans(first + offsets(stored)[tree], size)]
    if (stray := (codes < 0) | (codes >= CATEGORY_LIMIT)).any():
        culprit = np.repeat(tree, size)[stray.argmax()]
        raise ModelFormatError(f"tree {culprit}: {codes[stray.argmax()]} is not a category code")
    return Ragged.of_sets(len(categorical), np.repeat(node, size), codes)
