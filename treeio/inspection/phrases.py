"""Branches and leaves in words, with names and labels. Every view of a tree takes its text from here."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from treeio.inspection.paths import Branches, earlier_branches
from treeio.inspection.text import exact, printable, rounded, shortened, threshold_text, vector
from treeio.layout import Ensemble, Features
from treeio.layout.arrays import Array, Floats, Ints

_UNDER_ZERO = "just under 0"


class Phrases:
    """The text is exact and complete, unless `most` limits the labels in a set, for a picture."""

    def __init__(self, ensemble: Ensemble, most: int | None = None) -> None:
        self._ensemble, self._trees, self._most = ensemble, ensemble.trees, most
        self._below, self._above = ("<=", "<") if ensemble.conventions.equal_goes_left else ("<", "<=")
        self._name = cache(self._spell_name)
        self._label = cache(self._spell_label)

    @cached_property
    def branches(self) -> Branches:
        return Branches.of(self._ensemble)

    def conditions(self, nodes: Ints) -> list[str]:
        """What sends a row to each node from its parent. A root has no text."""
        return self._conditions(self.branches, nodes, np.arange(self._trees.n_nodes))

    def merged_conditions(self, nodes: Ints) -> list[str]:
        """The same, each joined with all that the path has asked of that feature before."""
        earlier = earlier_branches(self._trees)
        return self._conditions(self.branches.merged(earlier), nodes, earlier)

    def values(self, leaves: Ints) -> list[str]:
        """What each leaf holds, before its tree's weight."""
        values, width = self._trees.value[leaves], self._trees.leaf_width
        if self._most:
            texts = [vector(row, 4) for row in values.tolist()]
        else:
            texts = exact(values, self._ensemble.conventions.sum_precision)
            if width > 1:
                texts = [f"[{', '.join(texts[first : first + width])}]" for first in range(0, len(texts), width)]
        if not self._trees.linear:
            return texts
        return [self._formula(leaf, text) for leaf, text in zip(leaves.tolist(), texts, strict=True)]

    def statistics(self, nodes: Ints) -> list[str]:
        """Such as "node 3, cover 120, gain 4.5", with the source's own numbering."""
        trees, digits = self._trees, 4 if self._most else 6
        columns = (column[nodes].tolist() for column in (trees.is_leaf, trees.number, trees.cover, trees.gain))
        return [
            f"{'leaf' if is_leaf else 'node'} {number}"
            + (f", cover {rounded(cover, digits)}" if cover == cover else "")
            + (f", gain {rounded(gain, digits)}" if gain == gain else "")
            for is_leaf, number, cover, gain in zip(*columns, strict=True)
        ]

    def _conditions(self, branches: Branches, nodes: Ints, earlier: Ints) -> list[str]:
        low, high, zero = branches.low[nodes], branches.high[nodes], branches.zero[nodes]
        within = ~(low >= 0) & ~(high < 0) if self._below == "<=" else ~(low > 0) & ~(high <= 0)
        zero_words = np.array(["", " or zero", " except zero"])[(zero != within) * (2 - zero)]
        columns: list[Array] = [nodes, branches.feature[nodes], low >= high, zero_words, branches.missing[nodes]]
        bounds = (self._thresholds(bound) for bound in (low, high))
        categorical, labels = (
            set(self._trees.feature[self._trees.is_categorical].tolist()),
            self._ensemble.features.labels,
        )
        texts = []
        for node, feature, empty, zero_word, missing, above, below in zip(
            *(column.tolist() for column in columns), *bounds, strict=True
        ):
            if feature < 0:
                texts.append("")
                continue
            name = self._name(feature)
            tests = [] if empty or not (above or below) else [self._interval(name, above, below)]
            if tests and feature in labels:
                tests[0] += f" {self._ordered_labels(feature, branches.low[node], branches.high[node])}"
            if feature in categorical and not empty:
                tests += self._membership(feature, node, earlier)
            ways = f"{'' if empty else ' and '.join(tests)}{zero_word}{' or missing' if missing else ''}"
            texts.append(f"{name} is {ways.removeprefix(' or ') or 'impossible'}" if empty else ways)
        return texts

    def _thresholds(self, bounds: Floats) -> list[str]:
        texts, known = np.full(len(bounds), "", object), ~np.isnan(bounds)
        if self._most:
            texts[known] = [threshold_text(bound) for bound in bounds[known].tolist()]
            if self._below == "<=":  # "At most just under zero" must not turn into "at most 0".
                texts[(bounds < 0) & (texts == "0")] = _UNDER_ZERO
        else:
            texts[known] = exact(bounds[known], self._ensemble.conventions.input_precision)
        return list(texts)

    def _interval(self, name: str, low: str, high: str) -> str:
        above, low = ("<=", "0") if low == _UNDER_ZERO else (self._above, low)
        below, high = ("<", "0") if high == _UNDER_ZERO else (self._below, high)
        if not high:
            return f"{name} {above.replace('<', '>')} {low}"
        return f"{low} {above} {name} {below} {high}" if low else f"{name} {below} {high}"

    def _ordered_labels(self, feature: int, low: float, high: float) -> str:
        """An ordered category is split as a number. These are the labels of the codes within the bounds."""
        codes = np.arange(len(self._ensemble.features.labels[feature]))
        outside = (codes <= low) | (codes > high) if self._below == "<=" else (codes < low) | (codes >= high)
        return self._set(feature, codes[~outside].tolist())

    def _membership(self, feature: int, node: int, earlier: Ints) -> list[str]:
        """The test that all the categorical splits up the chain of `earlier` come to, if there are any."""
        allowed, barred, below = [], [], -1
        while node != below:
            if self._trees.is_categorical[split := self._trees.parent[node]]:
                (allowed if self.branches.listed[node] else barred).append(self._trees.categories[split].tolist())
            below, node = node, int(earlier[node])
        if allowed:
            codes = set(allowed[0]).intersection(*allowed[1:]).difference(*barred)
            return [f"{self._name(feature)} in {self._set(feature, sorted(codes))}"]
        return [f"{self._name(feature)} not in {self._set(feature, sorted(set().union(*barred)))}"] if barred else []

    def _set(self, feature: int, codes: Sequence[int]) -> str:
        labels = [self._label(feature, code) for code in codes[: self._most]]
        more = f" and {len(codes) - len(labels):,} more" if len(codes) > len(labels) else ""
        return f"{{{', '.join(labels)}{more}}}"

    def _formula(self, leaf: int, fallback: str) -> str:
        linear = self._trees.linear
        assert linear
        names = [self._name(feature) for feature in linear.features[leaf].tolist()]
        numbers = np.append(linear.constant[leaf], linear.coefficients[linear.features.start[leaf] :][: len(names)])
        constant, *factors = [rounded(number, 4) for number in numbers] if self._most else exact(numbers)
        terms = (f" {'-' if f[0] == '-' else '+'} {f.lstrip('-')} * {n}" for f, n in zip(factors, names, strict=True))
        formula = constant + "".join(terms)
        return f"{formula}, or {fallback} if a term is missing" if names else formula

    def _spell_name(self, feature: int) -> str:
        name = printable(self._ensemble.features.name(feature))
        return shortened(name, 40) if self._most else name

    def _spell_label(self, feature: int, code: int) -> str:
        features = self._ensemble.features
        if code >= len(labels := features.labels.get(feature, ())):
            return code_text(features, feature, code)
        return shortened(printable(labels[code]), 24) if self._most else repr(labels[code])


def code_text(features: Features, feature: int, code: int) -> str:
    """A category's label, or what the file has in its place."""
    labels, hashes = features.labels.get(feature, ()), features.label_hashes.get(feature, ())
    if code < len(labels):
        return printable(labels[code])
    return f"hash {hashes[code]}" if code < len(hashes) else f"code {code}" if labels else str(code)
