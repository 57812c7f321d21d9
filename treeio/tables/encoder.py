"""Any table to a matrix in the model's column order and category codes."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from treeio.errors import InputError
from treeio.layout import Conventions, Ensemble, Features
from treeio.layout.arrays import Array, Floats, Ints
from treeio.tables import sparse
from treeio.tables.cells import as_number, is_missing, listing
from treeio.tables.codebook import Codebook
from treeio.tables.columns import Column, Factor, Table, factorize, take_column
from treeio.tables.frames import is_sparse, view
from treeio.tables.names import check_width, match_features
from treeio.tables.pairing import pair_from_table
from treeio.tables.unseen import Tally, Unseen

BLOCK_CELLS = 1 << 21
_KERNEL_ROWS = 512
"""The kernels take rows in groups of this many."""


@dataclass(frozen=True)
class Encoded:
    """A checked table, any run of whose rows can be had as a matrix."""

    n_rows: int
    block_rows: int
    block: Callable[[int, int], Floats]

    def spans(self) -> list[tuple[int, int]]:
        """The first and last row of each block. An empty table has one empty block."""
        firsts = range(0, max(1, self.n_rows), self.block_rows)
        return [(first, min(first + self.block_rows, self.n_rows)) for first in firsts]

    def whole(self) -> Floats:
        return self.block(0, self.n_rows)


class Encoder:
    """Encodes tables for a model, or for `Features` alone where there is no model yet."""

    def __init__(self, model: Ensemble | Features, conventions: Conventions | None = None) -> None:
        self._ensemble = model if isinstance(model, Ensemble) else None
        self.features = model.features if isinstance(model, Ensemble) else model
        self.conventions = model.conventions if isinstance(model, Ensemble) else conventions or Conventions()
        self.codebooks = {feature: Codebook(labels) for feature, labels in self.features.labels.items()}
        self.match = lru_cache(maxsize=16)(partial(match_features, self.features))

    def blocks(self, table: Any, unseen: Unseen = "warn") -> Iterator[Floats]:
        """The table as matrices of bounded size. An array of floats comes back as it is."""
        encoded = self.encode(table, unseen)
        return (encoded.block(*span) for span in encoded.spans())

    def matrix(self, table: Any, unseen: Unseen = "warn") -> Floats:
        return self.encode(table, unseen).whole()

    def encode(self, table: Any, unseen: Unseen | Tally = "warn", missing: float | None = None) -> Encoded:
        """Check a table. Unseen labels are reported now, unless the caller keeps a tally over several tables."""
        tally = unseen if isinstance(unseen, Tally) else Tally(unseen)
        if is_sparse(table):
            return self.encode_sparse(table)
        seen = view(table)
        encoded = self._encode_table(seen, tally, missing) if isinstance(seen, Table) else self._encode_array(seen)
        if tally is not unseen:
            tally.warn()
        return encoded

    def encode_sparse(self, matrix: Any, features: Ints | None = None) -> Encoded:
        """Blocks of a sparse matrix, with only the given features if there are any."""
        matrix = matrix.reshape(1, -1) if matrix.ndim == 1 else matrix
        check_width(self.features, matrix.shape[1])
        rows = sparse.by_rows(matrix, features)
        absent = math.nan if self.conventions.absent_is_missing else 0.0
        block = partial(sparse.dense_block, rows, dtype=self._array_dtype(rows.dtype), absent=absent)
        return Encoded(rows.shape[0], _block_rows(rows.shape[1]), block)

    def _array_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        if dtype.kind not in "biuf":
            raise InputError(f"The matrix holds {dtype} values. Give real numbers.")
        if dtype.kind == "f":
            return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
        return np.dtype(self.conventions.integer_precision)

    def _encode_array(self, array: Array) -> Encoded:
        array = array.reshape(0, self.features.count) if array.shape == (1, 0) else array  # An empty list.
        check_width(self.features, array.shape[1])
        dtype = self._array_dtype(array.dtype)
        if array.dtype == dtype:
            return Encoded(len(array), max(1, len(array)), lambda a, b: array if b - a == len(array) else array[a:b])
        return Encoded(len(array), _block_rows(array.shape[1]), lambda a, b: array[a:b].astype(dtype))

    def _encode_table(self, table: Table, tally: Tally, missing: float | None) -> Encoded:
        n_rows, width = table.shape
        positions = self.match(table.names, width)
        has_labels = self.codebooks or self.features.unpaired_labels
        if not has_labels and positions == list(range(width)) and (floats := table.floats()) is not None:
            return self._encode_array(floats)
        columns = {feature: take_column(table, position) for feature, position in enumerate(positions)}
        codebooks = self.codebooks
        if self.features.unpaired_labels and n_rows:
            codebooks = codebooks | {
                f: Codebook(labels) for f, labels in pair_from_table(self.features, columns).items()
            }
        if missing is None and self._ensemble:
            missing = self._ensemble.missing
        numbers = [
            _codes(self.features.name(feature), factorize(column), codebooks[feature], tally, missing)
            if feature in codebooks
            else self._numbers(feature, column)
            for feature, column in columns.items()
        ]
        exact = np.result_type(np.float32, *{column.dtype for column in numbers})
        dtype = np.float32 if exact == np.float32 else self.conventions.input_precision
        return Encoded(n_rows, _block_rows(len(numbers)), partial(_stack, numbers, dtype))

    def _numbers(self, feature: int, column: Column) -> Array:
        """The values of a feature that has no labels."""
        if not isinstance(column, Factor):
            return column
        if feature in self.features.categorical and not _holds_codes(column):
            if self._ensemble and feature not in self._ensemble.used_features:
                return np.full(len(column.index), np.nan, np.float32)
            raise InputError(
                f"Column {self.features.name(feature)!r} holds labels. {no_labels(self.features, feature)}"
            )
        numbers = [as_number(value) for value in column.values]
        if None in numbers and (bad := np.array([n is None for n in (*numbers, 0)])[column.index]).any():
            raise InputError(
                f"Row {bad.argmax()}, column {self.features.name(feature)!r}: "
                f"{column.values[column.index[bad.argmax()]]!r:.60} is not a number. "
                "Correct it, or give this feature's labels with model.with_labels if it was an ordered category."
            )
        return np.array([*numbers, np.nan], np.float64)[column.index]


def no_labels(features: Features, feature: int) -> str:
    """Why a categorical feature cannot take labels, and what to do."""
    state = "damaged labels" if feature in features.damaged_labels else "no labels"
    return (
        f"The model file has {state} for this category, only codes. Give the labels in the order of training, "
        f"with model.with_labels({{{features.name(feature)!r}: [...]}}) or --labels, or pass the codes as numbers."
    )


def _holds_codes(column: Factor) -> bool:
    """Whether a column means the same with or without the labels that the model was trained with."""
    if column.declared and list(column.values) != list(range(len(column.values))):
        return not column.present()
    return all(is_missing(v) or (not isinstance(v, str) and as_number(v) is not None) for v in column.values)


def _codes(name: str, column: Factor, codebook: Codebook, tally: Tally, missing: float | None) -> Floats:
    codes = np.array([*map(codebook.get, column.values), np.nan], np.float32)
    if len(doubtful := np.flatnonzero(np.isnan(codes[:-1]))):
        counts, unseen = column.counts(), []
        for i in doubtful[counts[doubtful] > 0].tolist():
            with suppress(KeyError):
                codes[i] = codebook[column.values[i]]
                continue
            if missing is None or as_number(column.values[i]) != missing:
                unseen.append(i)
        if labels := [column.values[i] for i in unseen]:
            if not codebook.takes_numbers and np.isnan(codes).all() and all(isinstance(v, int | float) for v in labels):
                raise InputError(
                    f"Column {name!r} holds numbers ({listing(labels, 3)}), but its labels are text "
                    f"({listing(codebook.labels, 3)}). Give the labels, or pass codes in a NumPy array."
                )
            tally.add(name, labels, int(counts[unseen].sum()))
    return codes.take(column.index)


@np.errstate(over="ignore")
def _stack(columns: list[Array], dtype: DTypeLike, first: int, last: int) -> Floats:
    block = np.empty((len(columns), last - first), dtype)
    for target, column in zip(block, columns, strict=True):
        target[:] = column[first:last]
    return block.T


def _block_rows(width: int) -> int:
    groups = BLOCK_CELLS // (width * _KERNEL_ROWS)
    return groups * _KERNEL_ROWS or max(1, min(_KERNEL_ROWS, 4 * BLOCK_CELLS // width))
