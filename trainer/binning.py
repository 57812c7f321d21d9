"""Replace each value by the number of its bin: at most 255 for a feature, and one more for missing values."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout.arrays import Array, Bools, Floats, Ints
from treeio.runtime.jit import for_any_matrix, lean_kernel

BINS = 256
_MOST_CATEGORIES = 32 * (BINS - 1)
_ROWS_A_CATEGORY = 10
"""Beyond the first column's worth, a category needs this many rows to be kept."""
_SPIKE_BINS = 8
"""A value with the rows of this many bins is a spike."""


@dataclass(frozen=True)
class Bins:
    """A row for each piece. A feature is one piece, unless it has more categories than a byte can number.

    A piece's bins for values come first, and then the one for missing values and for all other categories.
    """

    feature: Ints
    edges: Floats
    """The largest value in each bin, or a category's code. Padded with infinity."""
    n_values: Ints
    categorical: Bools

    @classmethod
    def of(cls, edges: list[Floats], categorical: Bools) -> Self:
        parted = [[own] if len(own) < BINS else np.array_split(own, -(-len(own) // (BINS - 1))) for own in edges]
        pieces, counts = [piece for own in parted for piece in own], list(map(len, parted))
        feature, padded = np.repeat(np.arange(len(edges)), counts), np.full((len(pieces), BINS), np.inf)
        for row, piece in zip(padded, pieces, strict=True):
            row[: len(piece)] = piece
        return cls(feature, padded, np.array([len(piece) for piece in pieces], np.int64), categorical[feature])


def choose_edges(values: Floats, counts: Ints, categorical: bool, max_bins: int) -> Floats:
    """From a feature's distinct values, ascending and without NaN, and how often each occurs."""
    if categorical:
        valid = (values >= 0) & (values < 2**31 - 2)
        codes, code = np.unique(np.trunc(values[valid]), return_inverse=True)
        rows = np.bincount(code, counts[valid])
        kept = np.clip((rows >= _ROWS_A_CATEGORY).sum(), BINS - 1, _MOST_CATEGORIES)
        return np.sort(codes[np.argsort(-rows, kind="stable")[:kept]])
    last = np.arange(len(values) - 1) if len(values) <= max_bins else _bin_ends(counts, max_bins)
    below, above = values[last], values[last + 1]
    with np.errstate(invalid="ignore"):
        halfway = below / 2 + above / 2
    return np.append(np.where((below <= halfway) & (halfway < above), halfway, below), np.inf)


def _bin_ends(counts: Ints, n_bins: int) -> Ints:
    """The last value of each bin but the last. A spike, such as zero among signed amounts, shares its bin with none."""
    ends, is_spike = _quantile_ends(counts, n_bins), counts > _SPIKE_BINS * counts.sum() / n_bins
    around = np.flatnonzero(is_spike[:-1] | is_spike[1:])
    if set(around.tolist()) <= set(ends.tolist()):
        return ends
    return np.union1d(_quantile_ends(counts, n_bins - len(around)), around)


def _quantile_ends(counts: Ints, n_bins: int) -> Ints:
    """Bins of about equal counts. A common value fills one bin, and takes none from the others."""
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
        self._tables = bins.feature, bins.edges, bins.n_values, bins.categorical
        self._run = for_any_matrix(_bin, dtype, *self._tables, np.empty((0, 0), np.uint8), 0)

    def write(self, rows: Floats, columns: Array, first_row: int) -> None:
        """Put the bins of `rows` in `columns`, whose shape is (pieces, all rows)."""
        self._run(rows, *self._tables, columns, first_row)

    def of_piece(self, piece: int, values: Floats) -> Array:
        binned = np.empty((1, len(values)), np.uint8)
        self._run(
            values[:, None], np.zeros(1, np.int64), *(table[piece : piece + 1] for table in self._tables[1:]), binned, 0
        )
        return binned.ravel()


@lean_kernel
def _bin(
    rows: Floats, features: Ints, edges: Floats, n_values: Ints, categorical: Bools, columns: Array, first_row: int
) -> None:
    for first in range(0, len(rows), 256):
        for piece in range(len(features)):
            column, own, missing, is_category = features[piece], edges[piece], n_values[piece], categorical[piece]
            for row in range(first, min(first + 256, len(rows))):
                x = rows[row, column]
                value, at = np.trunc(x) if is_category else x, np.uint64(0)
                for step in (128, 64, 32, 16, 8, 4, 2, 1):
                    at += np.uint64(step * (own[at + np.uint64(step - 1)] < value))
                present = (x >= 0) & (own[at] == value) if is_category else x == x
                columns[piece, first_row + row] = at if present else np.uint64(missing)
