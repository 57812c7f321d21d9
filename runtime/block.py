"""A block of 512 rows, and its bitmaps.

A block is 32 strips of 16 rows. A bitmap is 16 words of 32 bits, and row r is bit `r // 16` of word `r % 16`.
With that order, going between bitmaps and a number for each row never moves data across vector lanes.
"""

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout.arrays import Array
from treeio.runtime.simd import Value, select_bits

WORDS = 16
STRIPS = 32
BLOCK = WORDS * STRIPS


def aligned_zeros(rows: int, columns: int, dtype: DTypeLike) -> Array:
    """A matrix that starts on a cache line, so that no vector straddles two."""
    size = rows * columns * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(rows, columns)


def transpose_bits(vectors: list[Value]) -> list[Value]:
    """Transpose bit matrices: with n vectors, bit j of an n-bit field of vector i becomes bit i of vector j."""
    vectors, distance = list(vectors), len(vectors) // 2
    while distance:
        lower = vectors[0].like(sum(1 << bit for bit in range(32) if not bit & distance))
        for i in (i for i in range(len(vectors)) if not i & distance):
            first, second = vectors[i], vectors[i + distance]
            vectors[i] = select_bits(lower, first, second << distance)
            vectors[i + distance] = select_bits(lower, first >> distance, second)
        distance //= 2
    return vectors
