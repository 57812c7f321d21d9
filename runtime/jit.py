"""The one way that kernels are compiled: without the GIL, and cached on disk."""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numpy.typing import DTypeLike

Function = TypeVar("Function", bound=Callable[..., Any])

Int = int | np.signedinteger[Any]
"""A kernel passes NumPy integers as constants, since numba compiles a callee again for each plain one."""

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
            dispatcher._cache = _KernelCache(function)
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


class _KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _KeyedFiles(self.cache_path, self._impl.filename_base, _digest(function.__module__))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it needs to compile, which is a third of a short command's time."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class _KeyedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """One file for each compilation, named by a hash of all that went into it.

    Numba numbers its files and keeps an index, which processes that start together can leave pointing at the code
    for other types. It also watches only a kernel's own source file, and not those of the functions that it calls.
    """

    def load(self, key: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return self._load_data(self._name(key))

    def save(self, key: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk costs the next process a compile, and this one nothing.
            self._save_data(self._name(key), compiled)

    def _name(self, key: Any) -> str:
        inputs = repr((key, self._source_stamp, numba.__version__, numba.config.BOUNDSCHECK))
        return f"{Path(self._index_name).stem}.{hashlib.sha256(inputs.encode()).hexdigest()[:20]}.nbc"


@cache
def _digest(module: str) -> str:
    """A hash of a module's source, and of the kernel modules that it imports."""
    source = Path(sys.modules[module].__file__ or "").read_text(encoding="utf-8")
    digest = hashlib.sha256(source.encode())
    for origin, names in _KERNEL_IMPORT.findall(source):
        for imported in (origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))):
            if imported in sys.modules and not hasattr(sys.modules[imported], "__path__"):
                digest.update(_digest(imported).encode())
    return digest.hexdigest()
