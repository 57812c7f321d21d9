"""Rows built from a model's own splits. They reach every reachable leaf, and sit on and beside every threshold."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout import Ensemble, Ragged, fold
from treeio.layout.arrays import Bools, Floats, Ints, offsets, spans
from treeio.layout.routing import goes_left, mark_missing
from treeio.layout.rules import floor32

_AT_ONCE = 1 << 15
"""Few enough values that the arrays made in routing them stay in the cache."""


@dataclass(frozen=True)
class Domain:
    """The input values to try."""

    float32: bool = False
    dead_band: float = 0.0
    """No value this near to zero is tried, except zero."""
    whole_categories: bool = False
    """Whether to try only whole numbers for a feature with categorical splits."""

    @np.errstate(over="ignore")
    def around(self, cut: Floats) -> tuple[Floats, Floats]:
        """The largest value that is not above each cut, and the smallest that is."""
        below = self._floor(cut)
        below = np.where(self._is_dead(below), np.where(below > 0, 0, -self._next(self.dead_band)), below)
        above = self._next(cut)
        above = np.where(self._is_dead(above), np.where(above < 0, 0, self._next(self.dead_band)), above)
        return below, above

    def _floor(self, values: Floats | float) -> Floats:
        values = np.atleast_1d(np.asarray(values, np.float64))
        return floor32(values) if self.float32 else values

    def _next(self, values: Floats | float) -> Floats:
        floor = self._floor(values)
        return np.nextafter(floor, floor.dtype.type(np.inf)).astype(np.float64)

    def _is_dead(self, values: Floats) -> Bools:
        size = np.abs(values.astype(np.float64))
        return (size > 0) & (size <= self.dead_band)


def probe_rows(ensemble: Ensemble, dtype: DTypeLike = np.float64, limit: int | None = None) -> Floats:
    """A matrix of probes, with codes for categories. If there are more than `limit`, a seeded sample of them."""
    probes = Probes(ensemble, Domain(float32=np.dtype(dtype) == np.float32))
    return np.concatenate([probes.rows(probes.sample(limit)), probes.random_rows(8)]).astype(dtype)


class Probes:
    """A probe is a split and a value that can arrive there. Its row adds the values that lead to that split."""

    def __init__(self, ensemble: Ensemble, domain: Domain) -> None:
        self.ensemble, self.domain = ensemble, domain
        self.trees, self.rules = ensemble.trees, fold(ensemble)
        self._earlier, self._beside = self.trees.earlier_tests(), self._values_beside_cuts()
        split, value, child = self._arrivals(*self._that_arrive(*self._whole_if_categorical(*self._candidates())))
        self.reachable = self._find_reachable(child)
        live = np.flatnonzero(self.reachable[split])
        order = live[np.argsort(split[live], kind="stable")]
        self.split, self.value, self.reached = split[order], value[order], child[order]
        # For each node, a value that its parent's feature can have. A plain number if there is one, written last.
        self._entry = np.full(self.trees.n_nodes, np.nan)
        for chosen in (~np.isnan(value), np.abs(value) < 1e30):
            self._entry[child[chosen]] = value[chosen]
        self._pool = self._values_by_feature()

    def __len__(self) -> int:
        return len(self.split)

    def sample(self, limit: int | None) -> Ints:
        if limit is None or limit >= len(self):
            return np.arange(len(self))
        return np.sort(np.random.default_rng(0).choice(len(self), limit, replace=False))

    def cells(self, probes: Ints) -> list[tuple[Ints, Ints, Floats]]:
        """The rows, features and values that make up these probes. Later cells overwrite earlier ones."""
        trees, row, node = self.trees, np.arange(len(probes)), self.split[probes]
        cells = [(row, trees.feature[node], self.value[probes])]
        while (climbing := trees.parent[node] >= 0).any():
            row, node = row[climbing], node[climbing]
            cells.append((row, trees.feature[trees.parent[node]], self._entry[node]))
            node = trees.parent[node]
        return cells[::-1]

    def rows(self, probes: Ints, fill: bool = True) -> Floats:
        """These probes as a matrix. The features that a probe leaves free are random, or else zero."""
        rows = self.random_rows(len(probes)) if fill else np.zeros((len(probes), self.ensemble.features.count))
        for row, feature, value in self.cells(probes):
            rows[row, feature] = value
        return rows

    def random_rows(self, count: int) -> Floats:
        """Seeded rows of the moderate values that the probes use for each feature, with a few NaN."""
        random, (start, values) = np.random.default_rng(count), self._pool
        shape = count, self.ensemble.features.count
        rows = values[start[:-1] + (random.random(shape) * np.diff(start)).astype(np.int64)]
        rows[random.random(shape) < 0.02] = np.nan
        return rows

    def child(self, splits: Ints, values: Floats) -> Ints:
        """Where each value goes from the split beside it."""
        values, child = mark_missing(self.ensemble, values, self.ensemble.missing), self.trees.left[splits]
        for first in range(0, len(splits), _AT_ONCE):
            some = slice(first, first + _AT_ONCE)
            child[some] += ~goes_left(self.trees, self.rules, splits[some], values[some])
        return child

    def _values_beside_cuts(self) -> Floats:
        """Two rows parallel to the nodes, with NaN where there is no numeric split."""
        trees, cut = self.trees, self.rules.cut
        numeric, beside = trees.splits[~trees.is_categorical[trees.splits]], np.full((2, trees.n_nodes), np.nan)
        beside[:, numeric] = self.domain.around(np.where(np.isnan(cut[numeric]), -np.inf, cut[numeric]))
        return beside

    def _candidates(self) -> tuple[Ints, Floats]:
        """The values that each split brings in. The first split on a feature brings the special ones."""
        trees, rules = self.trees, self.rules
        numeric = trees.splits[~trees.is_categorical[trees.splits]]
        pairs = [(numeric, side[numeric]) for side in self._beside]
        pairs.append((trees.categories.owner, self._floor(trees.categories.items.astype(np.float64))))
        first = trees.splits[self._earlier[trees.splits] < 0]

        def first_on_features_of(marked: Bools) -> Ints:
            return first[np.isin(trees.feature[first], trees.feature[marked])]

        def bring(splits: Ints, values: Floats | list[float]) -> None:
            pairs.append((np.repeat(splits, len(values)), np.tile(values, len(splits))))

        def edges(lowest: float, highest: float) -> Floats:
            return np.concatenate(self.domain.around(np.array([np.nextafter(lowest, -np.inf), highest])))

        bring(first, [np.nan, 0.0])
        band, precision = rules.conventions.zero_band, rules.conventions.input_precision
        bring(first_on_features_of(rules.zero_is_missing), edges(-band, band))
        if not math.isnan(marker := self.ensemble.missing):
            (rounded,) = self._floor(np.array([marker]).astype(precision).astype(np.float64))
            step = abs(rounded) * 2.0**-22 + 2.0**-100 if precision == "float32" else 0 * rounded
            bring(first, np.append(rounded, edges(rounded - step, rounded + step)))
        coded = first_on_features_of(trees.is_categorical)
        bring(coded, [-1.0, -0.5, 2.0**31])
        pairs.append((coded, self._floor(_unlisted_codes(self.ensemble)[trees.feature[coded]])))
        return np.concatenate([split for split, _ in pairs]), np.concatenate([value for _, value in pairs])

    def _whole_if_categorical(self, split: Ints, value: Floats) -> tuple[Ints, Floats]:
        if not self.domain.whole_categories:
            return split, value
        feature = self.trees.feature
        odd = np.isin(feature[split], feature[self.trees.is_categorical]) & (value > np.floor(value))
        return np.append(split, split[odd]), np.append(np.where(odd, np.floor(value), value), np.ceil(value[odd]))

    def _floor(self, values: Floats) -> Floats:
        return self.domain.around(values)[0]

    def _that_arrive(self, split: Ints, value: Floats) -> tuple[Ints, Floats]:
        """Drop the values that an earlier split on the same feature sends elsewhere, or brings in itself."""
        arrives = np.ones(len(split), bool)
        tested, wanted = np.arange(len(split)), self._earlier[split]
        while (pending := wanted >= 0).any():
            tested, wanted = tested[pending], wanted[pending]
            above = self.trees.parent[wanted]
            passes = (self.child(above, value[tested]) == wanted) & ~self._brings(above, value[tested])
            arrives[tested[~passes]] = False
            tested, wanted = tested[passes], self._earlier[above[passes]]
        return split[arrives], value[arrives]

    def _brings(self, splits: Ints, values: Floats) -> Bools:
        brings: Bools = (values == self._beside[0, splits]) | (values == self._beside[1, splits])
        is_code = np.flatnonzero(self.trees.is_categorical[splits] & (values == np.floor(values.clip(0, 2**31 - 1))))
        brings[is_code] = self.trees.categories.contains(splits[is_code], values[is_code].astype(np.int64))
        return brings

    def _arrivals(self, split: Ints, value: Floats) -> tuple[Ints, Floats, Ints]:
        """Hand each value on to the later splits on its feature. Returns splits, values and the children reached."""
        followers = np.flatnonzero(self._earlier >= 0)
        later = Ragged.of_sets(self.trees.n_nodes, self._earlier[followers], followers)
        sizes, steps = later.sizes, [(split, value, self.child(split, value))]
        while len(child := steps[-1][2]):
            split = later.items[spans(later.start[child], sizes[child])]
            value = np.repeat(steps[-1][1], sizes[child])
            steps.append((split, value, self.child(split, value)))
        splits, values, children = (np.concatenate(column) for column in zip(*steps, strict=True))
        return splits, values, children

    def _find_reachable(self, entered: Ints) -> Bools:
        """The nodes with no dead branch above them. Below one, the splits on other features still get values."""
        trees, reachable = self.trees, np.zeros(self.trees.n_nodes, bool)
        reachable[entered] = reachable[trees.roots] = True
        for level in trees.levels[1:]:
            reachable[level] &= reachable[trees.parent[level]]
        return reachable

    def _values_by_feature(self) -> tuple[Ints, Floats]:
        count, some = self.ensemble.features.count, self.sample(100_000)
        some = some[np.abs(self.value[some]) < 1e30]
        # Two plain values for every feature, since linear models use features that no split does.
        feature = np.concatenate([self.trees.feature[self.split[some]], np.tile(np.arange(count), 2)])
        value = np.concatenate([self.value[some], np.repeat([1.0, 3.0], count)])
        return offsets(np.bincount(feature)), value[np.argsort(feature, kind="stable")]


def _unlisted_codes(ensemble: Ensemble) -> Floats:
    """For each feature, a code above all that its splits list."""
    categories = ensemble.trees.categories
    codes = np.zeros(ensemble.features.count)
    np.maximum.at(codes, ensemble.trees.feature[categories.owner], categories.items + 1.0)
    return codes
