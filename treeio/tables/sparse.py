"""Make a sparse matrix dense a few rows at a time."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout.arrays import Floats, Ints


def by_rows(matrix: Any, features: Ints | None) -> Any:
    """The matrix in CSR form, with only the given columns, and with each entry stored once."""
    rows = matrix.tocsr()
    if features is not None:
        rows = rows[:, features]
    if not rows.has_canonical_format:
        rows = rows.copy() if rows is matrix else rows
        rows.sum_duplicates()
    return rows


def dense_block(rows: Any, first: int, last: int, dtype: DTypeLike, absent: float) -> Floats:
    block = np.full((last - first, rows.shape[1]), absent, dtype, order="F")
    starts = rows.indptr[first : last + 1]
    stored = slice(starts[0], starts[-1])
    block[np.repeat(np.arange(last - first), np.diff(starts)), rows.indices[stored]] = rows.data[stored]
    return block
