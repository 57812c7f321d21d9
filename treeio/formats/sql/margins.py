"""Each margin as a sum of CASE expressions."""

from itertools import pairwise

import numpy as np

from treeio.errors import ConversionError
from treeio.formats.rewrites import scalar_trees
from treeio.formats.sql.dialects import Dialect, grouped
from treeio.layout import Ensemble, Rules, Trees, fold
from treeio.layout.arrays import Array, Bools, Ints
from treeio.layout.ordering import preorder

_PLUS = "\n      + "


def margin_sums(ensemble: Ensemble, dialect: Dialect) -> list[str]:
    terms = [[dialect.number(base)] for base in ensemble.base_margin.tolist()]
    if ensemble.coefficients is not None:
        for total, (*weights, bias) in zip(terms, ensemble.coefficients.T.tolist(), strict=True):
            total += [
                dialect.number(bias),
                *(f"coalesce(x{f} * {dialect.number(w)}, 0)" for f, w in enumerate(weights)),
            ]
    ensemble = scalar_trees(ensemble)
    for output, expression in zip(ensemble.trees.output, _expressions(ensemble, dialect), strict=True):
        terms[output].append(expression)
    return [grouped(total, _PLUS) for total in terms]


def _expressions(ensemble: Ensemble, dialect: Dialect) -> list[str]:
    """One for each tree. At a split, the simpler child goes under THEN, and the other continues the same CASE.

    So a chain of any length is one flat CASE, and nesting is at most the logarithm of the number of leaves.
    """
    trees, rules = ensemble.trees, fold(ensemble)
    splits, leaves = trees.splits, np.flatnonzero(trees.is_leaf)
    nesting, left = _nesting(trees), trees.left[splits]
    if (deepest := nesting.max(initial=0)) > dialect.max_nesting:
        raise ConversionError(
            f"Tree {trees.tree[nesting.argmax()]} needs CASE nested {deepest} deep, and {dialect.title} parses "
            f"{dialect.max_nesting}. Write it for DuckDB or PostgreSQL, or train shallower trees."
        )
    # Between equals, THEN takes the side that missing values do not, whose test is shorter.
    then_left = nesting[left] < nesting[left + 1] + ~rules.missing_left[splits]
    continues = np.zeros(trees.n_nodes, bool)
    continues[left + then_left] = True

    words = np.empty(trees.n_nodes, object)
    words[splits] = np.where(continues[splits], "WHEN ", "CASE WHEN ") + _tests(trees, rules, then_left, dialect)
    words[leaves] = _leaf_values(trees, rules, leaves, dialect)
    words[splits] += " THEN"
    words[continues & trees.is_leaf] = "ELSE " + words[continues & trees.is_leaf] + " END"
    ordered = words[preorder(trees, right_first=continues[trees.left])]
    return [" ".join(ordered[first:last]) for first, last in pairwise(trees.start)]


def _nesting(trees: Trees) -> Ints:
    """How deep CASE nests under each node: its Strahler number."""
    nesting = np.zeros(trees.n_nodes, np.int64)
    for level in reversed(trees.levels[1:]):
        left, right = nesting[level[::2]], nesting[level[1::2]]
        nesting[trees.parent[level[::2]]] = np.maximum(left, right) + (left == right)
    return nesting


def _tests(trees: Trees, rules: Rules, then_left: Bools, dialect: Dialect) -> Array:
    """For each split, a condition that is true if a row goes the way of THEN, and otherwise false or NULL."""
    band, listed_go_left = dialect.number(rules.conventions.zero_band), rules.conventions.listed_go_left
    columns = (trees.feature, rules.cut, rules.missing_left, rules.zero_is_missing, trees.is_categorical)

    def test(node: int, left: bool, feature: int, cut: float, missing_left: bool, zero: bool, is_set: bool) -> str:
        x = f"{'c' if is_set else 'x'}{feature}"
        if is_set and (codes := trees.categories[node].tolist()):
            passes = f"{x} {'IN' if left == listed_go_left else 'NOT IN'} ({', '.join(map(str, codes))})"
        elif cut == cut:
            passes = f"{x} {'<=' if left else '>'} {dialect.number(cut)}"
        else:  # Every value that is present goes the same way.
            passes = f"{x} {'=' if left == (is_set and not listed_go_left) else '<>'} {x}"
        if missing_left == left:
            return f"{passes} OR {x} IS NULL" + (f" OR abs({x}) <= {band}" if zero else "")
        return passes + (f" AND abs({x}) > {band}" if zero else "")

    arguments = (trees.splits.tolist(), then_left.tolist(), *(column[trees.splits].tolist() for column in columns))
    return np.array([*map(test, *arguments)], object)


def _leaf_values(trees: Trees, rules: Rules, leaves: Ints, dialect: Dialect) -> list[str]:
    plain = [*map(dialect.number, rules.value[leaves, 0].tolist())]
    if (linear := trees.linear) is None:
        return plain

    def formula(leaf: int, fallback: str) -> str:
        weight, first = float(trees.weight[trees.tree[leaf]]), linear.features.start[leaf]
        terms = [
            f"x{feature} * {dialect.number(float(linear.coefficients[term]) * weight)}"
            for term, feature in enumerate(linear.features[leaf], first)
        ]
        constant = dialect.number(float(linear.constant[leaf]) * weight)
        return f"coalesce({grouped([constant, *terms], ' + ')}, {fallback})" if terms else constant

    return [*map(formula, leaves.tolist(), plain)]
