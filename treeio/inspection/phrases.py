"""Branches and leaves in words, with names and labels. Every view of a tree takes its text from here."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Literal

import numpy as np

from treeio.inspection.paths import Branches, earlier_branches
from treeio.inspection.text import exact, rounded, threshold_text, vector
from treeio.layout import Ensemble, Features
from treeio.layout.arrays import Array, Bools, Floats, Ints
from treeio.wording import printable, shortened

Membership = tuple[Literal["in", "not in"], set[int]]


class Phrases:
    """The text is exact and complete, unless `most` limits the labels in a set, for a picture."""

    def __init__(self, ensemble: Ensemble, most: int | None = None) -> None:
        self._ensemble, self._trees, self._most = ensemble, ensemble.trees, most
        self._name = cache(self._spell_name)
        self._label = cache(self._spell_label)

    @cached_property
    def branches(self) -> Branches:
        return Branches.of(self._ensemble)

    def conditions(self, nodes: Ints) -> list[str]:
        """What sends a row to each node from its parent. A root has no text."""
        return self._conditions(self.branches, nodes, np.arange(self._trees.n_nodes))

    def merged_conditions(self, nodes: Ints) -> list[str]:
        """The same, each joined with all that the path has asked of that feature before. Parents must come first."""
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
        trees = self._trees
        texts = _choose(trees.is_leaf[nodes], "leaf ", "node ") + _texts(list(map(str, trees.number[nodes].tolist())))
        with np.errstate(over="ignore"):
            gain = trees.gain[nodes].astype(np.float32)  # More digits would be noise.
        for words, values in (", cover ", trees.cover[nodes]), (", gain ", gain):
            known = values[is_known := ~np.isnan(values)]
            texts[is_known] += words + _texts(
                [rounded(x, 4) for x in known.tolist()] if self._most else exact(known, "float32")
            )
        return list(texts)

    def _conditions(self, branches: Branches, nodes: Ints, earlier: Ints) -> list[str]:
        feature, zero = branches.feature[nodes], branches.zero[nodes]
        low, high = branches.low[nodes], branches.high[nodes]
        names = _texts([self._name(tested) if tested >= 0 else "" for tested in feature.tolist()])
        tests = self._intervals(names, low, high)
        self._add_categories(tests, branches, nodes, earlier)
        zero_is_odd = zero != self._within(0, low, high)
        others = _choose(zero_is_odd, _choose(zero, " or zero", " except zero"), "")
        others += _choose(branches.missing[nodes] & (feature >= 0), " or missing", "")
        texts = tests + others
        for i in np.flatnonzero(low >= high).tolist():
            texts[i] = f"{names[i]} is {others[i].removeprefix(' or ') or 'impossible'}"
        return list(texts)

    def _add_categories(self, tests: Array, branches: Branches, nodes: Ints, earlier: Ints) -> None:
        trees, labels = self._trees, self._ensemble.features.labels
        concerned = np.isin(branches.feature[nodes], np.append(trees.feature[trees.is_categorical], list(labels)))
        memberships: dict[int, Membership | None] = {}
        for i, node in zip(np.flatnonzero(concerned).tolist(), nodes[concerned].tolist(), strict=True):
            feature = int(branches.feature[node])
            if tests[i] and feature in labels:
                tests[i] += f" {self._ordered_labels(feature, branches.low[node], branches.high[node])}"
            memberships[node] = membership = self._narrowed(memberships.get(int(earlier[node])), node)
            if membership:
                word, codes = membership
                tests[i] += f"{tests[i] and ' and '}{self._name(feature)} {word} {self._set(feature, sorted(codes))}"

    def _intervals(self, names: Array, low: Floats, high: Floats) -> Array:
        """Such as "x < 2", "x >= 1" and "1 <= x < 2", and no text where there is no bound."""
        texts, has_low, has_high = np.full(len(names), "", object), ~np.isnan(low), ~np.isnan(high)
        numbers, equal_goes_left = self._thresholds(high[has_high])
        texts[has_high] = names[has_high] + _choose(equal_goes_left, " <= ", " < ") + numbers
        numbers, equal_goes_left = self._thresholds(low[both := has_low & has_high])
        texts[both] = numbers + _choose(equal_goes_left, " < ", " <= ") + texts[both]
        numbers, equal_goes_left = self._thresholds(low[alone := has_low & ~has_high])
        texts[alone] = names[alone] + _choose(equal_goes_left, " > ", " >= ") + numbers
        return texts

    def _thresholds(self, bounds: Floats) -> tuple[Array, Bools]:
        """Each threshold's text, and whether a value equal to what the text says goes left."""
        conventions = self._ensemble.conventions
        equal_goes_left = np.full(len(bounds), conventions.equal_goes_left)
        if not self._most:
            return _texts(exact(bounds, conventions.input_precision)), equal_goes_left
        texts = _texts([threshold_text(bound) for bound in bounds.tolist()])
        return texts, np.where((texts == "0") & (bounds != 0), bounds > 0, equal_goes_left)

    def _within(self, x: Array | float, low: Floats, high: Floats) -> Bools:
        if self._ensemble.conventions.equal_goes_left:
            return ~((x <= low) | (x > high))
        return ~((x < low) | (x >= high))

    def _ordered_labels(self, feature: int, low: Floats, high: Floats) -> str:
        """An ordered category is split as a number. These are the labels of the codes within the bounds."""
        codes = np.arange(len(self._ensemble.features.labels[feature]))
        return self._set(feature, codes[self._within(codes, low, high)].tolist())

    def _narrowed(self, before: Membership | None, node: int) -> Membership | None:
        """The categories that pass an earlier test, if there is one, and then the branch to this node."""
        if not self._trees.is_categorical[split := self._trees.parent[node]]:
            return before
        codes, listed = set(self._trees.categories[split].tolist()), bool(self.branches.listed[node])
        word, known = before or ("not in", set())
        if word == "in":
            return "in", known & codes if listed else known - codes
        return ("in", codes - known) if listed else ("not in", known | codes)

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


def _texts(texts: list[str] | str) -> Array:
    """Strings in an array, where `+` joins them a column at a time."""
    return np.array(texts, object)


def _choose(condition: Bools, if_true: Array | str, if_false: str) -> Array:
    return np.where(condition, np.asarray(if_true, object), _texts(if_false))
