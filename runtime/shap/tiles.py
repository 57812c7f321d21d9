"""The SHAP kernels work on tiles: one number for each of a few registers' worth of rows."""

import numpy as np
from numpy.typing import DTypeLike

from treeio.layout.arrays import Array, Floats, Ints
from treeio.runtime.block import WORDS, aligned_zeros
from treeio.runtime.jit import helper
from treeio.runtime.simd import LANES, U32, Memory, Operand, Value, call, constant, select, size_of, stack, vector

TILE_BYTES = max(16 * LANES, 8 * WORDS)
"""Four registers, but at least a strip of float64. Fewer leave the processor waiting, and more spill."""
_ROWS_AT_ONCE = 8
"""Rows of a result can be a power of two apart, and more than this would compete for one cache set."""


def new_tiles(count: int, dtype: DTypeLike, narrow: bool | None = None) -> Floats:
    """A narrow tile is one strip of rows."""
    return aligned_zeros(count, WORDS if narrow else TILE_BYTES // np.dtype(dtype).itemsize, dtype)


def new_bitmaps(count: int) -> Array:
    return aligned_zeros(count, WORDS, np.uint32)


class Items:
    """In vector code, an array of tiles or of bitmaps. A number that is stored goes to every lane."""

    def __init__(self, memory: Memory, narrow: bool = False) -> None:
        self._memory = memory
        self.lanes = WORDS if narrow or memory.element == U32 else TILE_BYTES // size_of(memory.element)
        self.zero = constant(0, memory.element, self.lanes)

    def __getitem__(self, index: Value | int) -> Value:
        return self._memory.load(index * self.lanes, self.lanes)

    def __setitem__(self, index: Value | int, item: Operand) -> None:
        self._memory[index * self.lanes] = self.zero.like(item)

    def local(self) -> "Items":
        """One such item, zero at first, that a loop can add to."""
        local = Items(stack(self._memory.element, self.lanes), narrow=self.lanes == WORDS)
        local[0] = 0
        return local

    def where(self, bitmap: Value, chosen: Operand, other: Operand) -> Value:
        """A tile with `chosen` for those of the bitmap's first rows whose bits are set, and `other` for the rest."""
        words = bitmap.shuffle([row % WORDS for row in range(self.lanes)])
        bits = vector([constant(1 << row // WORDS, U32, None) for row in range(self.lanes)])
        return select(~(words & bits).equals(0), self.zero.like(chosen), other)


def multiply_add(tile: Value, factor: Operand, addend: Operand) -> Value:
    name = f"llvm.fmuladd.v{tile.lanes}f{8 * size_of(tile.element)}"
    return call(name, tile, tile.like(factor), tile.like(addend))


@helper
def empty_totals(totals: Floats, cells: Ints, output: int, out: Floats) -> None:
    """Add the tile `totals[slot]` to the columns `cells[:, slot] + output` of the first rows of `out`, and zero it."""
    count = min(totals.shape[1], len(out))
    for first in range(0, count, _ROWS_AT_ONCE):
        for copy in range(len(cells)):
            for slot in range(len(totals)):
                column = np.uint64(cells[copy, slot] + output)
                for row in range(first, min(first + _ROWS_AT_ONCE, count)):
                    out[np.uint64(row), column] += totals[slot, np.uint64(row)]
    for slot in range(len(totals)):
        for row in range(totals.shape[1]):
            totals[slot, row] = 0
