"""Exclusive feature bundling: features that are never away from their usual value in the same row share a column."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from treeio.layout.arrays import Array, Bools, Ints
from treeio.trainer.binning import BINS

_OPEN_BUNDLES = 64
"""A feature is tried against this many, so that the time stays in line with the stored entries."""


class SparseFeature(NamedTuple):
    number: int
    size: int
    usual_bin: int
    rows: Ints
    """The rows that are in another bin."""
    bins: Array


@dataclass
class Bundle:
    """Each member's bins follow the last member's. A row that is usual in all has the first member's usual bin."""

    column: Array
    members: list[tuple[SparseFeature, int]] = field(default_factory=list)
    """Each with the place of its first bin."""
    size: int = 0

    def takes(self, feature: SparseFeature) -> bool:
        if self.size + feature.size > BINS:
            return False
        return not (self._taken(feature.rows[:64]).any() or self._taken(feature.rows).any())

    def add(self, feature: SparseFeature) -> None:
        self.column[feature.rows] = feature.bins + self.size
        self.members.append((feature, self.size))
        self.size += feature.size

    def _taken(self, rows: Ints) -> Bools:
        return np.not_equal(self.column[rows], self.members[0][0].usual_bin)


def bundle(features: list[SparseFeature], n_rows: int) -> list[Bundle]:
    """No conflict is tolerated, so bundling changes no split."""
    bundles: list[Bundle] = []
    for feature in sorted(features, key=lambda feature: -len(feature.rows)):
        home = next((other for other in bundles[-_OPEN_BUNDLES:] if other.takes(feature)), None)
        if home is None:
            bundles.append(home := Bundle(np.full(n_rows, feature.usual_bin, np.uint8)))
        home.add(feature)
    return bundles
