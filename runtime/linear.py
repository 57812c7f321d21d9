"""The linear parts of models, added term by term in the libraries' order. Rows come from `as_read`."""

import numpy as np

from treeio.layout import Rules, Trees
from treeio.layout.arrays import Floats, Ints
from treeio.runtime.jit import kernel


def add_linear_model(coefficients: Floats, rows: Floats, margins: Floats) -> None:
    _add_terms(rows, coefficients.astype(margins.dtype), margins)


def add_linear_leaves(trees: Trees, rules: Rules, leaves: Ints, rows: Floats, margins: Floats) -> None:
    linear = trees.linear
    assert linear is not None
    terms = linear.constant, linear.features.start, linear.features.items, linear.coefficients
    _add_leaves(rows, leaves, terms, rules.value, trees.output, trees.weight, margins)


@kernel
def _add_terms(rows: Floats, coefficients: Floats, margins: Floats) -> None:
    for row in range(len(rows)):
        for output in range(margins.shape[1]):
            total = margins[row, output] + coefficients[-1, output]
            for feature in range(rows.shape[1]):
                if not np.isnan(rows[row, feature]):
                    total += rows[row, feature] * coefficients[feature, output]
            margins[row, output] = total


@kernel
def _add_leaves(
    rows: Floats,
    leaves: Ints,
    terms: tuple[Floats, Ints, Ints, Floats],
    plain_values: Floats,
    outputs: Ints,
    weights: Floats,
    margins: Floats,
) -> None:
    constant, start, features, coefficients = terms
    for row in range(len(rows)):
        for tree, leaf in enumerate(leaves[row]):
            value, any_missing = constant[leaf], False
            for term in range(start[leaf], start[leaf + 1]):
                x = rows[row, features[term]]
                value += coefficients[term] * x
                any_missing |= np.isnan(x)
            margins[row, outputs[tree]] += plain_values[leaf, 0] if any_missing else value * weights[tree]
