"""Run kernels on a pool of ordinary threads. Numba's own threading can abort after `fork` or under several callers."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from numbers import Integral

from treeio.errors import InputError


def count_threads(threads: int | None) -> int:
    """How many threads a `threads` argument asks for. `None` is one for each core that this process may use."""
    if type(threads) is int and threads >= 1:  # Quicker than the check below, which counts when scoring one row.
        return threads
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(threads, Integral) or threads < 1:
        raise InputError(f"`threads` must be 1 or more, or left out to use every core, not {threads!r}.")
    return threads


def run_in_chunks(work: Callable[[int, int], object], count: int, chunk: int, threads: int) -> None:
    """Call `work(first, last)` over `range(count)`, `chunk` items at a time.

    The calling thread takes chunks too, so it sees Ctrl-C between them and never waits for a busy pool.
    """
    firsts = list(reversed(range(0, count, chunk)))

    def drain() -> None:
        try:
            for first in iter(take, None):
                work(first, min(first + chunk, count))
        finally:
            firsts.clear()

    def take() -> int | None:
        try:
            return firsts.pop()
        except IndexError:
            return None

    others = [pool().submit(drain) for _ in range(min(threads, len(firsts)) - 1)]
    try:
        drain()
    finally:
        for other in others:
            if not other.cancel():
                other.result()


@cache
def pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(64, os.cpu_count() or 1), thread_name_prefix="treeio")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.cache_clear)  # The child has none of the parent's threads.
