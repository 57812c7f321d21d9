"""Score rows with two whole models, and describe the first row on which they differ."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from treeio.conversion.outline import shared_domain
from treeio.conversion.pairs import Parting, Side, TreePairs
from treeio.conversion.probes import Probes
from treeio.conversion.result import Mismatch
from treeio.formats.rewrites import scalar_trees
from treeio.layout import Ensemble
from treeio.layout.arrays import Bools, Floats, Ints
from treeio.runtime.scorer import Scorer

_BLOCK_CELLS = 1 << 21
_SHOWN_FEATURES = 20


class Margins:
    """A model's margins as its link sees them, with shape (rows, outputs)."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble, self.factor, self.scorer = ensemble, ensemble.margin_factor, Scorer(ensemble)

    def __call__(self, rows: Floats) -> Floats:
        return self.scorer.predict(rows, margin=True).reshape(len(rows), -1).astype(np.float64) * self.factor

    @cached_property
    def exact(self) -> "Margins":
        """Added in float64, so that the rounding of a long float32 sum cannot hide a wrong leaf."""
        conventions = replace(self.ensemble.conventions, sum_precision="float64")
        return (
            self
            if conventions == self.ensemble.conventions
            else Margins(replace(self.ensemble, conventions=conventions))
        )

    @cached_property
    def size(self) -> "Margins":
        """The sum of the magnitudes of a margin's terms, which is what rounding errors grow with."""
        ensemble = self.exact.ensemble
        trees = replace(ensemble.trees, value=np.abs(ensemble.trees.value), weight=np.abs(ensemble.trees.weight))
        return Margins(replace(ensemble, trees=trees, base_margin=np.abs(ensemble.base_margin)))


class Comparison:
    """Two models of the same outline, and the tally of the rows that both have scored."""

    def __init__(self, first: Ensemble, second: Ensemble, converted: bool = False) -> None:
        self.models = first, second
        self.domain = shared_domain(first, second, converted)
        self.width = max(first.features.count, first.n_outputs)
        self.margins = Margins(first), Margins(second)
        self.scored, self.largest_difference = 0, 0.0
        is_float32 = "float32" in (first.conventions.sum_precision, second.conventions.sum_precision)
        self.epsilon = 2.0**-23 if is_float32 else 2.0**-50 * (1 + len(first.trees)) ** 0.5
        alike = self.models if first.trees.leaf_width == second.trees.leaf_width else map(scalar_trees, self.models)
        one, other = (Side(Probes(model, self.domain), model.margin_factor) for model in alike)
        self.pairs = TreePairs((one, other), self.epsilon)

    @property
    def n_probes(self) -> int:
        return sum(len(side.probes) for side in self.pairs.sides)

    def suspect_rows(self) -> Iterator[Floats]:
        """The probes on which two paired trees differ. Other trees may yet make up for it."""
        for number, side in enumerate(self.pairs.sides):
            suspects = self.pairs.suspects(number)
            for fill in (False, True):  # Without filling, a row is the very one that raised the suspicion.
                yield from (side.probes.rows(block, fill) for block in self._blocks(suspects))

    def sample_rows(self, limit: int, cells: int) -> Iterator[Floats]:
        """Up to `limit` of the probes, and a few random rows, which are all that a model without splits has."""
        limit = max(2, min(limit, cells // self.width))
        for side in self.pairs.sides:
            yield from map(side.probes.rows, self._blocks(side.probes.sample(limit // 2)))
        yield self.pairs.sides[0].probes.random_rows(min(limit, 32))

    def check(self, rows: Floats, other_rows: Floats | None = None, offset: int | None = None) -> Mismatch | None:
        """`other_rows` are the same rows as the second model encodes them, and `offset` their place in the data."""
        both = rows, rows if other_rows is None else other_rows
        if len(rows) == 0:
            return None
        first, second = self.margins
        margins = first(both[0]), second(both[1])
        gap = float(distance(*margins).max())
        self.scored, self.largest_difference = self.scored + len(rows), max(self.largest_difference, gap)
        if gap == 0:
            return None
        exact = first.exact(both[0]), second.exact(both[1])
        wrong = beyond(*exact, self.epsilon * (np.abs(first.size(both[0])) + np.abs(exact[0])))
        if not wrong.any():
            return None
        row, output = map(int, np.unravel_index(wrong.argmax(), wrong.shape))
        found = self._explain(both[0][row], both[1][row])
        pair = float(margins[0][row, output]), float(margins[1][row, output])
        return replace(found, margins=pair, output=output, data_row=None if offset is None else offset + row)

    def _blocks(self, probes: Ints) -> list[Ints]:
        size = max(1, min(8192, _BLOCK_CELLS // self.width))
        return [probes[first : first + size] for first in range(0, len(probes), size)]

    def _explain(self, row: Floats, other_row: Floats) -> Mismatch:
        parting = self.pairs.locate(row, other_row)
        if parting is None:
            reason = "No split is to blame: the base scores, constant trees or linear terms differ."
            return at_row(reason, self.models[0], row)
        side = int(parting.nodes[0] is None)
        trees, node = self.pairs.sides[side].trees, parting.nodes[side] or 0
        if None in parting.nodes:
            reason = f"The {('first', 'second')[side]} model has a tree that the other lacks."
        else:
            reason = "A leaf has another value." if trees.is_leaf[node] else "A split sends this row the other way."
        return replace(
            at_row(reason, self.models[0], row, parting.features),
            tree=self._tree(side, node),
            node=int(trees.number[node]),
            feature=None if trees.is_leaf[node] else self.models[0].features.name(trees.feature[node]),
            splits=(self._describe(0, parting, row), self._describe(1, parting, other_row)),
        )

    def _tree(self, side: int, node: int) -> int:
        trees = self.pairs.sides[side].trees
        return int(trees.tree[node]) * trees.leaf_width // self.models[side].trees.leaf_width

    def _describe(self, side: int, parting: Parting, row: Floats) -> str:
        probes, node = self.pairs.sides[side].probes, parting.nodes[side]
        if node is None:
            return "no such tree"
        trees, conventions = probes.trees, probes.ensemble.conventions
        place = f"tree {self._tree(side, node)}, {'leaf' if trees.is_leaf[node] else 'split'} {trees.number[node]}"
        if trees.is_leaf[node]:
            return f"{place}: {', '.join(f'{value:.9g}' for value in trees.value[node][:5])}"
        if trees.is_categorical[node]:
            codes = ", ".join([*map(str, trees.categories[node][:12]), *["..."] * (len(trees.categories[node]) > 12)])
            test = f"{'in' if conventions.listed_go_left else 'not in'} {{{codes}}}"
        else:
            test = f"{'<=' if conventions.equal_goes_left else '<'} {float(trees.threshold[node])!r}"
        went_left = probes.child(np.array([node]), row[trees.feature[[node]]])[0] == trees.left[node]
        return (
            f"{place}: left if {probes.ensemble.features.name(trees.feature[node])!r} {test}, "
            f"missing goes {'left' if probes.rules.missing_left[node] else 'right'}; "
            f"the row goes {'left' if went_left else 'right'}"
        )


def at_row(reason: str, model: Ensemble, row: Floats, features: Ints | None = None) -> Mismatch:
    shown = model.used_features[:_SHOWN_FEATURES] if features is None else features
    return Mismatch(reason, tuple(row.tolist()), values={model.features.name(f): float(row[f]) for f in shown})


def distance(one: Floats, other: Floats) -> Floats:
    """Zero where both are NaN or the same infinity, and infinite where only one is."""
    same = (one == other) | (np.isnan(one) & np.isnan(other))
    return np.where(same, 0, np.nan_to_num(np.abs(one - other), nan=np.inf, posinf=np.inf))


def beyond(one: Floats, other: Floats, allowed: Floats) -> Bools:
    return distance(one, other) > np.nan_to_num(allowed, posinf=0)
