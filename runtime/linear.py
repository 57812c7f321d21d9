"""The linear parts of models, added term by term in the libraries' order."""

import numpy as np

from treeio.layout import Ensemble, Rules
from treeio.layout.arrays import Floats, Ints
from treeio.runtime.jit import kernel


def add_linear_model(rules: Rules, coefficients: Floats, rows: Floats, margins: Floats, missing: float) -> None:
    _add_terms(_marked(rules, rows, missing), coefficients.astype(margins.dtype), margins)


def add_linear_leaves(
    ensemble: Ensemble, rules: Rules, leaves: Ints, rows: Floats, margins: Floats, missing: float
) -> None:
    trees, linear = ensemble.trees, ensemble.trees.linear
    assert linear is not None
    terms = linear.constant, linear.features.start, linear.features.items, linear.coefficients
    _add_leaves(_marked(rules, rows, missing), leaves, terms, rules.value, trees.output, trees.weight, margins)


@np.errstate(over="ignore")
def _marked(rules: Rules, rows: Floats, missing: float) -> Floats:
    """A copy of the rows as the model reads them."""
    marked = rows.astype(rules.comparison_dtype(rows.dtype), order="C")
    marked[marked == marked.dtype.type(missing)] = np.nan
    if band := rules.conventions.zero_band:
        marked[np.abs(marked) <= band] = 0
    return marked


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
