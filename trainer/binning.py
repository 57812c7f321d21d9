"""Replace each value by the number of its bin: at most 255 for a feature, and one more for missing values."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout.arrays import Array, Bools, Floats, Ints
from treeio.runtime.jit import for_any_matrix, lean_kernel

BINS = 256


@dataclass(frozen=True)
class Bins:
    """A row for each feature. Its bins for values come first, and then the one for missing values."""

    edges: Floats
    """The largest value in each bin, or a category's code. Padded with infinity."""
    n_values: Ints
    categorical: Bools

    @classmethod
    def of(cls, edges: list[Floats], categorical: Bools) -> Self:
        padded = np.full((len(edges), BINS), np.inf)
        for row, own in zip(padded, edges, strict=True):
            row[: len(own)] = own
        return cls(padded, np.array([len(own) for own in edges], np.int64), categorical)


def choose_edges(values: Floats, counts: Ints, categorical: bool, max_bins: int) -> Floats:
    """From a feature's distinct values, ascending and without NaN, and how often each occurs."""
    if categorical:
        valid = (values >= 0) & (values < 2**31 - 2)
        codes, code = np.unique(np.trunc(values[valid]), return_inverse=True)
        commonest = np.argsort(-np.bincount(code, counts[valid]), kind="stable")[: BINS - 1]
        return np.sort(codes[commonest])
    last = np.arange(len(values) - 1) if len(values) <= max_bins else _quantile_ends(counts, max_bins)
    below, above = values[last], values[last + 1]
    with np.errstate(invalid="ignore"):
        halfway = below / 2 + above / 2
    return np.append(np.where((below <= halfway) & (halfway < above), halfway, below), np.inf)


def _quantile_ends(counts: Ints, n_bins: int) -> Ints:
    """The last value of each bin but the last. A common value fills one bin, and takes none from the others."""
    size = counts.sum() / n_bins
    for _ in range(4):
        common = counts > size
        size = counts[~common].sum() / max(1, n_bins - int(common.sum()))
    weight = np.minimum(counts, size)
    filled = np.cumsum(weight)
    bin_of_value = ((filled - weight / 2) * (n_bins / filled[-1])).astype(np.int64)
    return np.flatnonzero(np.diff(bin_of_value))


class Binner:
    """Bins matrices of one dtype, in any memory order."""

    def __init__(self, bins: Bins, dtype: DTypeLike) -> None:
        self._tables = bins.edges, bins.n_values, bins.categorical
        self._run = for_any_matrix(_bin, dtype, 0, *self._tables, np.empty((0, 0), np.uint8), 0)

    def write(self, rows: Floats, columns: Array, first_row: int = 0, first_feature: int = 0) -> None:
        """Put the bins of `rows` in `columns`, whose shape is (features, all rows)."""
        self._run(rows, first_feature, *self._tables, columns, first_row)


@lean_kernel
def _bin(
    rows: Floats, first_feature: int, edges: Floats, n_values: Ints, categorical: Bools, columns: Array, first_row: int
) -> None:
    for first in range(0, len(rows), 256):
        for column in range(rows.shape[1]):
            feature = first_feature + column
            own, missing, is_category = edges[feature], n_values[feature], categorical[feature]
            for row in range(first, min(first + 256, len(rows))):
                x = rows[row, column]
                value, at = np.trunc(x) if is_category else x, np.uint64(0)
                for step in (128, 64, 32, 16, 8, 4, 2, 1):
                    at += np.uint64(step * (own[at + np.uint64(step - 1)] < value))
                present = (x >= 0) & (own[at] == value) if is_category else x == x
                columns[column, first_row + row] = at if present else np.uint64(missing)
