"""Copy a block of rows into columns, a window of neighbouring features at a time, so that they stay in the L1 cache."""

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout.arrays import Array, Floats, Ints
from treeio.runtime.block import BLOCK, WORDS, aligned_zeros
from treeio.runtime.jit import helper
from treeio.runtime.simd import LANES, U8, Memory, Value, loop, vector_code

WIDTH = 16
_COLUMN = BLOCK + WORDS
"""Columns a power of two apart would compete for the same cache sets."""

WINDOW = np.dtype([("first", np.int64), ("used", np.int64)])
"""The features from `first`, which is a multiple of `WIDTH`. `used` has a bit for each."""


def plan_windows(features: Ints) -> Array:
    first, window = np.unique(features - features % WIDTH, return_inverse=True)
    windows = np.zeros(len(first), WINDOW)
    windows["first"] = first
    np.bitwise_or.at(windows["used"], window, 1 << features % WIDTH)
    return windows


def new_columns(dtype: DTypeLike) -> Floats:
    return aligned_zeros(WIDTH, _COLUMN, dtype)


def column_of(columns: Memory, feature: Value) -> Memory:
    return columns + (feature & WIDTH - 1) * _COLUMN


@helper
def copy_window(rows: Floats, first_row: int, count: int, window: np.void, columns: Floats) -> None:
    first, (row_stride, column_stride), done = window["first"], rows.strides, 0
    offset = first_row * row_stride + first * column_stride
    if column_stride == rows.itemsize and row_stride > rows.itemsize:
        # A window may reach past the end of a row, but not past the end of the last one.
        overreach = max(0, first + WIDTH - rows.shape[1]) * rows.itemsize
        safe_rows = len(rows) - (overreach + row_stride - 1) // row_stride
        done = max(0, min(count, safe_rows - first_row)) & -LANES
        _transpose(rows, offset, row_stride, min(WIDTH, rows.shape[1] - first), done, columns)
    elif row_stride == rows.itemsize:
        done = count & -LANES
    for column in range(WIDTH):
        if window["used"] >> column & 1:
            if row_stride == rows.itemsize:
                _copy(rows, offset + column * column_stride, done, columns, column)
            for row in range(done, count):
                columns[column, row] = rows[first_row + row, first + column]


@helper
def share_of_next_block(rows: Floats, first_row: int, feature: int) -> int:
    """The offset of one column's worth of the next block. Those of all features cover it, in either memory order."""
    return (first_row + BLOCK) * rows.strides[0] + feature * max(rows.strides[1], BLOCK * rows.itemsize)


@vector_code
def _copy(rows: Memory, offset: Value, n_rows: Value, columns: Memory, column: Value) -> None:
    """Offsets and strides are in bytes."""
    source, target = (rows.view(U8) + offset).view(rows.element), column_of(columns, column)
    for row in loop(0, n_rows, LANES):
        target[row] = source.load(row).cast(columns.element)


@vector_code
def _transpose(rows: Memory, offset: Value, stride: Value, width: Value, n_rows: Value, columns: Memory) -> None:
    for row in loop(0, n_rows, LANES):
        sources = [(rows.view(U8) + offset + (row + lane) * stride).view(rows.element) for lane in range(LANES)]
        for first in loop(0, width, LANES):
            square = [source.load(first).cast(columns.element) for source in sources]
            for k, strip in enumerate(_transposed(square)):
                columns[(first + k) * _COLUMN + row] = strip


def _transposed(square: list[Value]) -> list[Value]:
    distance = LANES // 2
    while distance:
        lower = [lane + LANES - distance if lane & distance else lane for lane in range(LANES)]
        for i in (i for i in range(LANES) if not i & distance):
            first, second = square[i], square[i + distance]
            square[i] = first.shuffle(lower, second)
            square[i + distance] = first.shuffle([lane + distance for lane in lower], second)
        distance //= 2
    return square
