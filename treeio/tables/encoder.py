"""Any table to a matrix in the model's column order and category codes."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from treeio.errors import InputError
from treeio.layout import Conventions, Ensemble, Features
from treeio.layout.arrays import Array, Floats, Ints
from treeio.tables import sparse
from treeio.tables.codebook import Codebook, HashedCodebook
from treeio.tables.coding import Lookup, codes_of, holds_codes, no_labels, numbers_of
from treeio.tables.columns import Column, Factor, Table, factorize, take_column
from treeio.tables.frames import is_sparse, view
from treeio.tables.names import check_width, match_features
from treeio.tables.pairing import Labels, pair_from_table
from treeio.tables.unseen import Tally, Unseen

BLOCK_CELLS = 1 << 18
"""Few enough that a block is still in the processor's cache when it is scored."""
_MOST_CELLS = 1 << 23
_KERNEL_ROWS = 512
"""The kernels take rows in groups of this many."""


@dataclass(frozen=True)
class Encoded:
    """A checked table, any run of whose rows can be had as a matrix."""

    n_rows: int
    block_rows: int
    block: Callable[[int, int], Floats]
    labels: Labels = field(default_factory=dict)
    """The label lists that the model's file left open and this table paired."""

    def spans(self) -> list[tuple[int, int]]:
        """The first and last row of each block. An empty table has one empty block."""
        firsts = range(0, max(1, self.n_rows), self.block_rows)
        return [(first, min(first + self.block_rows, self.n_rows)) for first in firsts]

    def whole(self) -> Floats:
        return self.block(0, self.n_rows)


class Encoder:
    """Encodes tables for a model, or for `Features` alone where there is no model yet."""

    def __init__(self, model: Ensemble | Features) -> None:
        self._ensemble = model if isinstance(model, Ensemble) else None
        self._n_rounds = model.n_rounds if isinstance(model, Ensemble) else 0
        self.features = model.features if isinstance(model, Ensemble) else model
        self.conventions = model.conventions if isinstance(model, Ensemble) else Conventions()
        self.codebooks = {feature: Codebook(labels) for feature, labels in self.features.labels.items()}
        self.codebooks |= {feature: HashedCodebook(hashes) for feature, hashes in self.features.label_hashes.items()}
        self.arrays_hold_codes = self.features.label_hashes.keys() <= self.features.labels.keys()
        """Nobody can know the codes of labels that are stored only as hashes, so there an array holds labels too."""
        self.match = lru_cache(maxsize=16)(partial(match_features, self.features))

    def up_to(self, n_rounds: int) -> Self:
        """An encoder for the model's first rounds, which asks nothing of a feature that only later ones use."""
        encoder = copy(self)
        encoder._n_rounds = n_rounds
        return encoder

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
        if not self.arrays_hold_codes:
            raise InputError("This model's categories need labels, which a sparse matrix cannot hold. Use a frame.")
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
        if not self.arrays_hold_codes:
            codebooks = {f: codebook for f, codebook in self.codebooks.items() if f not in self.features.labels}
            return self._encode_columns(list(array.T), codebooks, Tally("warn"), None)
        if array.dtype == dtype:
            return Encoded(len(array), max(1, len(array)), lambda a, b: array if b - a == len(array) else array[a:b])
        return Encoded(len(array), _block_rows(array.shape[1]), lambda a, b: array[a:b].astype(dtype))

    def _encode_table(self, table: Table, tally: Tally, missing: float | None) -> Encoded:
        n_rows, width = table.shape
        positions = self.match(table.names, width)
        has_labels = self.codebooks or self.features.unpaired_labels
        if not has_labels and (floats := table.floats(positions)) is not None:
            return self._encode_array(floats)
        columns = [take_column(table, position) for position in positions]
        paired = pair_from_table(self.features, columns) if self.features.unpaired_labels and n_rows else {}
        codebooks = self.codebooks | {feature: Codebook(labels) for feature, labels in paired.items()}
        if self._ensemble:
            missing = self._ensemble.missing_value(missing)
        return replace(self._encode_columns(columns, codebooks, tally, missing), labels=paired)

    def _encode_columns(
        self, columns: list[Column], codebooks: dict[int, Codebook], tally: Tally, missing: float | None
    ) -> Encoded:
        numbers = [
            codes_of(self.features.name(feature), factorize(column), codebooks[feature], tally, missing)
            if feature in codebooks
            else self._numbers(feature, column)
            for feature, column in enumerate(columns)
        ]
        # A source that compares in float64 must see integers and doubles exactly.
        fits_float32 = all(np.can_cast(dtype, np.float32) for dtype in {column.dtype for column in numbers})
        dtype = np.float32 if fits_float32 else self.conventions.input_precision
        numbers = [column.astype(dtype) if isinstance(column, Lookup) else column for column in numbers]
        return Encoded(len(numbers[0]), _block_rows(len(numbers)), partial(_stack, numbers, dtype))

    def _numbers(self, feature: int, column: Column) -> Array | Lookup:
        """The values of a feature that has no labels."""
        if not isinstance(column, Factor):
            return column
        name = self.features.name(feature)
        if feature not in self.features.categorical or holds_codes(column):
            return numbers_of(name, column)
        if self._ensemble and feature not in self._ensemble.first_rounds(self._n_rounds).used_features:
            return np.full(len(column.index), np.nan, np.float32)
        raise InputError(f"Column {name!r} holds labels. {no_labels(self.features, feature)}")


@np.errstate(over="ignore")
def _stack(columns: list[Array | Lookup], dtype: DTypeLike, first: int, last: int) -> Floats:
    block = np.empty((len(columns), last - first), dtype)
    for target, column in zip(block, columns, strict=True):
        if isinstance(column, Lookup):
            column.numbers.take(column.index[first:last], out=target, mode="wrap")
        else:
            target[:] = column[first:last]
    return block.T


def _block_rows(width: int) -> int:
    groups = BLOCK_CELLS // (width * _KERNEL_ROWS)
    return groups * _KERNEL_ROWS or max(1, min(_KERNEL_ROWS, _MOST_CELLS // width))
