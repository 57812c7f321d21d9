"""Share tasks among threads inside a kernel. A tree has hundreds of steps, too short to hand to a pool one by one.

The leader posts a count of tasks and takes them itself, and the other threads take what they can. So the leader never
waits for a thread that has not started, and as waiting threads give up the processor, a busy machine is not stalled.
"""

import os

from llvmlite import ir
from numba.core import cgutils

from treeio.layout.arrays import Ints
from treeio.runtime.jit import helper
from treeio.runtime.simd import U32, U64, Memory, Value, current_builder, vector_code

BOARD_SIZE = 32
_LOOKS_A_TURN = 1 << 12
_PATIENCE = 1 << 21
"""About a millisecond: enough to bridge the gap between two small trees, where waking a thread would cost most."""
_UNTAKEN, _UNFINISHED = 0, 16
"""A cache line apart."""


@helper
def post(board: Ints, count: int) -> None:
    _add(board, _UNFINISHED, count)
    _add(board, _UNTAKEN, count)


@helper
def take(board: Ints) -> int:
    """The number of a task that is now this thread's, or a negative one if there is none."""
    while True:
        untaken: int = _read(board, _UNTAKEN)
        if untaken <= 0 or _replace(board, _UNTAKEN, untaken, untaken - 1):
            return untaken - 1


@helper
def finish(board: Ints) -> None:
    _add(board, _UNFINISHED, -1)


@helper
def wait_for_others(board: Ints) -> None:
    looks = 0
    while _read(board, _UNFINISHED):
        looks += 1
        if looks % _LOOKS_A_TURN == 0:
            _give_way()


@helper
def wait_for_tasks(board: Ints) -> bool:
    """Whether tasks came before this thread's patience ran out."""
    for looks in range(1, _PATIENCE):
        if _read(board, _UNTAKEN):
            return True
        if looks % _LOOKS_A_TURN == 0:
            _give_way()
    return False


@vector_code
def _read(board: Memory, at: Value) -> Value:
    return Value(current_builder().load_atomic((board + at).pointer, "acquire", 8, typ=U64))


@vector_code
def _add(board: Memory, at: Value, amount: Value) -> None:
    current_builder().atomic_rmw("add", (board + at).pointer, amount.ir, "acq_rel")


@vector_code
def _replace(board: Memory, at: Value, expected: Value, new: Value) -> Value:
    outcome = current_builder().cmpxchg((board + at).pointer, expected.ir, new.ir, "acq_rel", "acquire")
    return Value(current_builder().extract_value(outcome, 1))


@vector_code
def _give_way() -> None:
    builder, name = current_builder(), "SwitchToThread" if os.name == "nt" else "sched_yield"
    builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(U32, []), name), [])
