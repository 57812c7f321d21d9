"""Branches and leaves in words, with names and labels. Every view of a tree takes its text from here."""

from functools import cache, cached_property, partial
from itertools import chain, pairwise

import numpy as np

from treeio.inspection.paths import Branches, earlier_branches
from treeio.inspection.pieces import Pieces, column, each_text, either, only_at, spell_each, spell_floats
from treeio.inspection.text import exact, rounded, threshold_text, vector
from treeio.layout import Ensemble, Features, Ragged
from treeio.layout.arrays import Array, Bools, Floats, Ints, offsets
from treeio.wording import printable, shortened

_NO_TEST, _BELOW, _ABOVE, _NOT_IN = 0, 1, 3, 5
_OPERATORS = ("", " < ", " <= ", " >= ", " > ", " not in ", " in ")
"""The constants above are places here. The next place is for an equal value that goes left, or a listed category."""
_OTHERS = column(zero + missing for zero in ("", " except zero", " or zero") for missing in ("", " or missing"))


class Phrases:
    """The text is exact and complete, unless `most` limits the labels in a set, for a picture."""

    def __init__(self, ensemble: Ensemble, most: int | None = None) -> None:
        self._ensemble, self._trees, self._most = ensemble, ensemble.trees, most
        self._name = cache(self._spell_name)

    @cached_property
    def branches(self) -> Branches:
        return Branches.of(self._ensemble)

    def conditions(self, nodes: Ints) -> list[str]:
        """What sends a row to each node from its parent. A root has no text."""
        return each_text(self.condition_pieces(nodes))

    def condition_pieces(self, nodes: Ints) -> Pieces:
        trees, parent = self._trees, self._trees.parent[nodes]
        has_set = trees.is_categorical[parent] & (parent >= 0)
        splits, position = np.unique(parent[has_set], return_inverse=True)
        sets = self._sets(trees.feature[splits], trees.categories.take(splits))
        return self._conditions(self.branches, nodes, has_set, sets[position])

    def merged_conditions(self, nodes: Ints) -> list[str]:
        """The same, each joined with all that the path has asked of that feature before. Parents must come first."""
        earlier = earlier_branches(self._trees)
        merged = self.branches.merged(earlier)
        codes = self._merged_codes(nodes, earlier, merged.listed)
        has_set = np.isin(nodes, list(codes))
        sets = self._sets(merged.feature[nodes[has_set]], _ragged([*map(sorted, codes.values())]))
        return each_text(self._conditions(merged, nodes, has_set, sets))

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
        return each_text(self.statistic_pieces(nodes))

    def statistic_pieces(self, nodes: Ints) -> Pieces:
        trees = self._trees
        keys = 2 * trees.number[nodes].astype(np.int64) + trees.is_leaf[nodes]
        pieces = [spell_each(keys, lambda key: f"{'leaf' if key % 2 else 'node'} {key // 2}")]
        with np.errstate(over="ignore"):
            gain = trees.gain[nodes].astype(np.float32)  # More digits would be noise.
        for words, values in (", cover ", trees.cover[nodes]), (", gain ", gain):
            known = values[is_known := ~np.isnan(values)]
            texts = [rounded(x, 4) for x in known.tolist()] if self._most else exact(known, "float32")
            pieces += [either(is_known, words), only_at(is_known, texts)]
        return pieces

    def _conditions(self, branches: Branches, nodes: Ints, has_set: Bools, sets: Array) -> Pieces:
        """Most are one test, such as "x < 2" or "x in {1}", and then the odd values that pass too."""
        feature, zero = branches.feature[nodes], branches.zero[nodes]
        low, high = branches.low[nodes], branches.high[nodes]
        has_low, has_high = ~np.isnan(low), ~np.isnan(high)
        has_bound = has_low | has_high
        operator, operands = np.where(has_set, _NOT_IN + branches.listed[nodes], _NO_TEST), only_at(has_set, sets)
        membership, members = operator[mixed := has_set & has_bound], operands[mixed]
        operands[has_bound], equal_goes_left = self._thresholds(np.where(has_high, high, low)[has_bound])
        operator[has_bound] = np.where(has_high[has_bound], _BELOW, _ABOVE) + equal_goes_left
        subjects = self._subjects(feature, operator)

        numbers, equal_goes_left = self._thresholds(low[both := has_low & has_high])
        subjects[both] = numbers + either(equal_goes_left, " < ", " <= ") + subjects[both]
        ordered = has_bound & np.isin(feature, list(self._ensemble.features.labels))
        operands[ordered] += " " + self._ordered_labels(feature[ordered], low[ordered], high[ordered])
        operands[mixed] += " and " + self._subjects(feature[mixed], membership) + members

        zero_is_odd = zero != self._within(0, low, high)
        others = _OTHERS.take(2 * zero_is_odd * (1 + zero) + (branches.missing[nodes] & (feature >= 0)))
        for i in np.flatnonzero(low >= high).tolist():
            subjects[i], operands[i] = self._name(int(feature[i])), " is "
            others[i] = others[i].removeprefix(" or ") or "impossible"
        return [subjects, operands, others]

    def _subjects(self, feature: Ints, operator: Ints) -> Array:
        """Each feature's name with the operator after it."""

        def spell(key: int) -> str:
            tested, sign = divmod(key, len(_OPERATORS))
            return "" if sign == _NO_TEST else self._name(tested) + _OPERATORS[sign]

        return spell_each(feature.clip(0) * len(_OPERATORS) + operator, spell)

    def _thresholds(self, bounds: Floats) -> tuple[Array, Bools]:
        """Each threshold's text, and whether a value equal to what the text says goes left."""
        conventions = self._ensemble.conventions
        equal_goes_left = np.full(len(bounds), conventions.equal_goes_left)
        if not self._most:
            return spell_floats(bounds, partial(exact, precision=conventions.input_precision)), equal_goes_left
        texts = spell_floats(bounds, lambda distinct: map(threshold_text, distinct.tolist()))
        return texts, np.where((texts == "0") & (bounds != 0), bounds > 0, equal_goes_left)

    def _within(self, x: Array | float, low: Floats, high: Floats) -> Bools:
        if self._ensemble.conventions.equal_goes_left:
            return ~((x <= low) | (x > high))
        return ~((x < low) | (x >= high))

    def _ordered_labels(self, feature: Ints, low: Floats, high: Floats) -> Array:
        """An ordered category is split as a number. These are the labels of the codes within the bounds."""
        labels = self._ensemble.features.labels
        codes = [
            np.flatnonzero(self._within(np.arange(len(labels[tested])), lower, upper)).tolist()
            for tested, lower, upper in zip(feature.tolist(), low, high, strict=True)
        ]
        return self._sets(feature, _ragged(codes))

    def _merged_codes(self, nodes: Ints, earlier: Ints, merged_listed: Bools) -> dict[int, set[int]]:
        """For each node whose path has tested categories of its feature: those that pass, or else those that do not."""
        trees, codes = self._trees, dict[int, set[int]]()
        for node in nodes[np.isin(self.branches.feature[nodes], trees.feature[trees.is_categorical])].tolist():
            known = codes.get(before := int(earlier[node]))
            if trees.is_categorical[split := trees.parent[node]]:
                own, listed = set(trees.categories[split].tolist()), self.branches.listed[node]
                if known is None:
                    codes[node] = own
                elif merged_listed[before]:
                    codes[node] = known & own if listed else known - own
                else:
                    codes[node] = own - known if listed else known | own
            elif known is not None:
                codes[node] = known
        return codes

    def _sets(self, feature: Ints, codes: Ragged) -> Array:
        """Each list of codes as a set of its feature's labels."""
        width = int(codes.items.max(initial=0)) + 1
        keys = np.repeat(feature.astype(np.int64), codes.sizes) * width + codes.items
        labels = spell_each(keys, lambda key: self._spell_label(*divmod(key, width))).tolist()
        most = self._most or len(labels)
        return column(
            f"{{{', '.join(labels[first:last])}}}"
            if last - first <= most
            else f"{{{', '.join(labels[first : first + most])} and {last - first - most:,} more}}"
            for first, last in pairwise(codes.start.tolist())
        )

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


def _ragged(lists: list[list[int]]) -> Ragged:
    return Ragged(offsets([*map(len, lists)]), np.fromiter(chain.from_iterable(lists), np.int32))
