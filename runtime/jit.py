"""The one way that kernels are compiled: without the GIL, and cached on disk."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy.typing import DTypeLike

Function = TypeVar("Function", bound=Callable[..., Any])

_KERNEL_IMPORT = re.compile(r"^from (treeio\.(?:runtime|trainer)[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. No fastmath: it assumes that NaN never occurs, and reorders sums."""
    return _cached(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that cannot allocate. It counts no references, which makes each array far cheaper to pass in."""
    return _cached(function, _nrt=False)


def _cached(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
            dispatcher._cache = _SourceCache(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined into them, and cached with them."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def for_any_matrix(function: Callable[..., None], dtype: DTypeLike, *examples: Any) -> Callable[..., None]:
    """Compile a kernel once for a first argument in any memory order, and other arguments like `examples`.

    The result skips numba's type checks, which take longer than scoring a row. The caller must pass just these types.
    """
    matrix = numba.types.Array(numba.from_dtype(np.dtype(dtype)), 2, "A", readonly=True)
    return cast(Callable[..., None], cast(Any, function).compile((matrix, *map(numba.typeof, examples))))


class _SourceCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache watches only a kernel's own file. This one also watches the files of what it calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = (_digest(function.__module__), numba.config.BOUNDSCHECK)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk costs the next process a compile, and this one nothing.
            super().save_overload(signature, compiled)


@cache
def _digest(module: str) -> str:
    source = Path(sys.modules[module].__file__ or "").read_text(encoding="utf-8")
    digest = hashlib.sha256(source.encode())
    for origin, names in _KERNEL_IMPORT.findall(source):
        for imported in (origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))):
            if imported in sys.modules and not hasattr(sys.modules[imported], "__path__"):
                digest.update(_digest(imported).encode())
    return digest.hexdigest()
