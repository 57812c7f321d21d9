"""Follow the folded rules in plain NumPy: for a few rows without loading the kernels, and as their reference."""

import math

import numpy as np

from treeio.layout.arrays import Array, Bools, Floats, Ints
from treeio.layout.ensemble import Ensemble
from treeio.layout.rules import Rules
from treeio.layout.trees import Trees


@np.errstate(over="ignore")
def mark_missing(ensemble: Ensemble, rows: Floats, missing: float) -> Floats:
    """The rows with NaN for `missing`. They are copied only if they hold it."""
    if math.isnan(missing):
        return rows
    read = rows if rows.dtype == np.float32 else rows.astype(ensemble.conventions.input_precision, copy=False)
    is_missing = read == read.dtype.type(missing)
    return np.where(is_missing, np.nan, rows) if is_missing.any() else rows


@np.errstate(over="ignore")
def as_read(ensemble: Ensemble, values: Array, missing: float) -> Floats:
    """The values as the model sees them: in its precision, with NaN for `missing` and 0 within its zero band."""
    read = mark_missing(ensemble, values, missing).astype(ensemble.conventions.input_precision, copy=False)
    band = ensemble.conventions.zero_band
    return np.where(np.abs(read) <= band, 0, read) if band else read


@np.errstate(over="ignore", invalid="ignore")
def goes_left(trees: Trees, rules: Rules, nodes: Ints, x: Floats) -> Bools:
    """Whether each value goes left at the split beside it."""
    conventions = rules.conventions
    x = x.astype(np.float64)
    rounded = x.astype(conventions.input_precision).astype(np.float64)
    left = x <= rules.cut[nodes]
    if (categorical := trees.is_categorical[nodes]).any():
        value = rounded[categorical]
        code = np.where((value > rules.category_floor) & (value < 2**31), value, -1).astype(np.int64)
        left[categorical] = trees.categories.contains(nodes[categorical], code) == conventions.listed_go_left
    missing = np.isnan(x) | (rules.zero_is_missing[nodes] & (np.abs(rounded) <= conventions.zero_band))
    return np.where(missing, rules.missing_left[nodes], left)


def reached_leaves(trees: Trees, rules: Rules, rows: Floats) -> Ints:
    """The node at which each row ends in each tree, with shape (rows, trees)."""
    node = np.tile(trees.roots, len(rows))
    walking = np.flatnonzero(~trees.is_leaf[node])
    while len(walking):
        at = node[walking]
        x = rows[walking // len(trees), trees.feature[at]]
        node[walking] = trees.left[at] + ~goes_left(trees, rules, at, x)
        walking = walking[~trees.is_leaf[node[walking]]]
    return node.reshape(len(rows), len(trees))
