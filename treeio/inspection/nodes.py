"""A table with a row for each node."""

import numpy as np
import polars as pl

from treeio.inspection.excerpt import Excerpt, TreeChoice
from treeio.inspection.text import json_text
from treeio.layout import Ensemble, Ragged, SplitKind, fold
from treeio.layout.arrays import Array, Bools, Ints, offsets
from treeio.plain import plain
from treeio.tables.writing import without_formulas
from treeio.wording import printable


def node_table(ensemble: Ensemble, trees: TreeChoice = None, depth: int | None = None) -> pl.DataFrame:
    """A row goes `left` if `feature operator threshold` holds, or `feature operator categories`."""
    excerpt = Excerpt(ensemble, trees, depth)
    table = pl.DataFrame(_position(excerpt) | _split(excerpt.ensemble) | _contents(excerpt.ensemble))
    return table if depth is None else table.filter(excerpt.is_shown)


def for_spreadsheet(table: pl.DataFrame) -> pl.DataFrame:
    """The table for a CSV file: lists become JSON, and no name can pass for a formula or steer a terminal."""
    lists = [
        pl.Series(
            column.name, [cell if cell is None else json_text(plain(cell)) for cell in column.to_list()], pl.String
        )
        for column in table.iter_columns()
        if column.dtype.is_nested()
    ]
    names = {name: printable(name) for name in table["feature"].drop_nulls().unique()}
    return without_formulas(table.with_columns(*lists, pl.col("feature").replace(names)))


def _position(excerpt: Excerpt) -> dict[str, pl.Series]:
    trees = excerpt.trees
    root = trees.start[trees.tree].astype(np.int32)
    left = _where(~trees.is_leaf, trees.left - root)
    return {
        "tree": pl.Series(excerpt.numbers.astype(np.int32)[trees.tree]),
        "round": pl.Series(excerpt.rounds.astype(np.int32)[trees.tree]),
        "output": pl.Series(trees.output[trees.tree]),
        "node": pl.Series(np.arange(trees.n_nodes, dtype=np.int32) - root),
        "number": pl.Series(trees.number),
        "depth": pl.Series(trees.depth),
        "is_leaf": pl.Series(trees.is_leaf),
        "parent": _where(trees.parent >= 0, trees.parent - root),
        "left": left,
        "right": left + 1,
    }


def _split(ensemble: Ensemble) -> dict[str, pl.Series]:
    trees, conventions = ensemble.trees, ensemble.conventions
    is_split = ~trees.is_leaf
    feature = _where(is_split, trees.feature)
    operators = ["<=" if conventions.equal_goes_left else "<", "in" if conventions.listed_go_left else "not in"]
    return {
        "feature": _names(ensemble).gather(feature),
        "feature_index": feature,
        "operator": pl.Series(operators).gather(_where(is_split, trees.is_categorical.view(np.uint8))),
        "threshold": _where(is_split & ~trees.is_categorical, trees.threshold),
        "categories": _lists(trees.categories, pl.Series(trees.categories.items), trees.is_categorical),
        "labels": _labels(ensemble),
        "missing": pl.Series(["right", "left"]).gather(_where(is_split, fold(ensemble).missing_left.view(np.uint8))),
        "zero_is_missing": _where(is_split, trees.kind == np.uint8(SplitKind.ZERO_AS_MISSING)),
    }


def _contents(ensemble: Ensemble) -> dict[str, pl.Series]:
    trees = ensemble.trees
    columns = {
        "value": _where(trees.is_leaf, trees.value[:, 0] if trees.leaf_width == 1 else trees.value),
        "weight": pl.Series(trees.weight[trees.tree]),
        **{name: pl.Series(getattr(trees, name), nan_to_null=True) for name in ("gain", "cover", "hessian")},
    }
    if linear := trees.linear:
        columns["constant"] = _where(trees.is_leaf, linear.constant)
        columns["terms"] = _lists(linear.features, _names(ensemble).gather(linear.features.items), trees.is_leaf)
        columns["coefficients"] = _lists(linear.features, pl.Series(linear.coefficients), trees.is_leaf)
    return columns


def _names(ensemble: Ensemble) -> pl.Series:
    features = ensemble.features
    return pl.Series([features.name(feature) for feature in range(features.count)])


def _labels(ensemble: Ensemble) -> pl.Series:
    """The labels of each split's categories, where its feature has labels."""
    trees, known = ensemble.trees, dict(sorted(ensemble.features.labels.items()))
    if not known:
        return _nulls(pl.List(pl.String), trees.n_nodes)
    sizes = np.zeros(ensemble.features.count, np.int64)
    sizes[list(known)] = [len(labels) for labels in known.values()]
    every_label = pl.Series([str(label) for labels in known.values() for label in labels], dtype=pl.String)
    feature, code = trees.feature[trees.categories.owner], trees.categories.items
    listed = every_label.gather(_where(code < sizes[feature], offsets(sizes)[feature] + code))
    return _lists(trees.categories, listed, trees.is_categorical & (sizes[trees.feature] > 0))


def _lists(lists: Ragged, items: pl.Series, present: Bools) -> pl.Series:
    """A column of lists, cut from `items` as `lists` is."""
    if not present.any():
        return _nulls(pl.List(items.dtype), len(lists))
    grouped = pl.DataFrame({"owner": lists.owner, "item": items}).set_sorted("owner")
    filled = grouped.group_by("owner", maintain_order=True).agg("item")["item"]
    position: Ints = np.where(lists.sizes > 0, np.cumsum(lists.sizes > 0), 0)
    return pl.Series([[]], dtype=filled.dtype).append(filled).gather(_where(present, position))


def _where(present: Bools, values: Array) -> pl.Series:
    """The values, and null where they are not `present`."""
    series = pl.Series(values)
    return series.zip_with(pl.Series(present), _nulls(series.dtype, len(series)))


def _nulls(dtype: pl.DataType, count: int) -> pl.Series:
    return pl.Series([None], dtype=dtype).new_from_index(0, count)
