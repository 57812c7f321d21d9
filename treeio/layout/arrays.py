"""Array types, and the base of the layout's immutable records."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from treeio.errors import ModelFormatError

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]


def offsets(sizes: ArrayLike) -> Ints:
    """Where each of a run of pieces starts, and last where the run ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def spans(first: Ints, sizes: Ints) -> Ints:
    """`arange(first[i], first[i] + sizes[i])` for every i, joined."""
    start = offsets(sizes)
    return np.arange(start[-1]) + np.repeat(first - start[:-1], sizes)


def check_offsets(start: Ints, total: int, what: str) -> None:
    """Refuse offsets that do not cut `total` items into consecutive pieces."""
    if len(start) == 0 or start[0] != 0 or start[-1] != total or (start[1:] < start[:-1]).any():
        raise ModelFormatError(f"the offsets of the {what} do not rise from 0 to {total}")


@dataclass(frozen=True, eq=False)
class Record:
    """A frozen dataclass whose arrays are read-only, and which is validated again when unpickled."""

    def _freeze(self, name: str, dtype: DTypeLike, *shape: int | None) -> None:
        """Make a field a contiguous read-only array of this dtype and shape. `None` allows any length."""
        given = np.asarray(getattr(self, name))
        if given.ndim != len(shape) or any(n not in (None, found) for n, found in zip(shape, given.shape, strict=True)):
            raise ModelFormatError(f"the array {name!r} has shape {given.shape}, expected {shape}")
        array = np.ascontiguousarray(given, dtype).view()
        array.flags.writeable = False
        object.__setattr__(self, name, array)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))
