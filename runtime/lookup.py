"""Look up a vector of indices in a table: by permuting registers where the table fits in a few, else by loads."""

from typing import Any

from treeio.runtime.simd import LANES, U32, Memory, Value, call, select, size_of, vector

ANY_SIZE = 1 << 31
OVERREAD = 256
"""A table may be read this many entries past its start, so arrays of tables end in as much padding."""


def register_sizes(element: Any) -> list[int]:
    """The table sizes at which permutes beat loads on this CPU."""
    wide = size_of(element) == 8
    if LANES == 16:
        return [16, 32, 64, 128] if wide else [16, 32, 64, 128, 256]
    if LANES == 8:
        return [8, 16] if wide else [8, 16, 32]
    return []


class Table:
    """A table of 32-bit or 64-bit numbers. Make it outside the loop that uses it, as it loads its registers once."""

    def __init__(self, memory: Memory, size: int) -> None:
        self.memory = memory
        self.in_registers = size in register_sizes(memory.element)
        words = size_of(memory.element) // 4
        registers = [memory.load(first).view(U32) for first in range(0, size if self.in_registers else 0, LANES)]
        # The low and high words of 64-bit numbers are two tables of their own.
        self.halves = [[r.shuffle(range(word, words * LANES, words)) for r in registers] for word in range(words)]

    def at(self, words: Memory, field: Any = U32, place: Value | int = 0) -> Value:
        """Look up a vector of indices that lie in memory, each in one field of a 32-bit word."""
        if not self.in_registers:
            indices = words.view(field) + place
            return vector([self.memory[indices[4 // size_of(field) * lane]] for lane in range(LANES)])
        index = words.load(0) >> 8 * size_of(field) * place  # A permute ignores the fields above.
        low, *high = (_permute(registers, index) for registers in self.halves)
        if high:
            low = low.shuffle([lane + half for lane in range(LANES) for half in (0, LANES)], *high)
        return low.view(self.memory.element)


def _permute(registers: list[Value], index: Value) -> Value:
    if len(registers) == 1:
        return call("llvm.x86.avx512.permvar.si.512" if LANES == 16 else "llvm.x86.avx2.permd", registers[0], index)
    if len(registers) == 2 and LANES == 16:
        return call("llvm.x86.avx512.vpermi2var.d.512", registers[0], index, registers[1])
    half = len(registers) // 2
    in_upper_half = index << 32 - (half * LANES).bit_length() < 0
    return select(in_upper_half, _permute(registers[half:], index), _permute(registers[:half], index))
