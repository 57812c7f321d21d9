"""The one shape that every kind of frame is seen in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from treeio.errors import InputError
from treeio.layout.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class Factor:
    """A column of anything but plain numbers: each value once, and for each row which it holds."""

    values: Sequence[Any]
    index: Ints
    """-1 in a row without a value."""
    declared: bool = False
    """Whether the column has a category type, in which case some values may be in no row."""
    ordered: bool = False

    def counts(self) -> Ints:
        """How many rows hold each value."""
        return np.bincount(self.index.astype(np.intp) + 1, minlength=len(self.values) + 1)[1:]

    def present(self) -> list[Any]:
        return [self.values[i] for i in np.flatnonzero(self.counts()).tolist()]


Column = Array | Factor
"""An array holds numbers or booleans, with NaN for missing."""


@dataclass(frozen=True)
class Table:
    names: tuple[str, ...] | None
    """`None` where the columns have only positions."""
    shape: tuple[int, int]
    column: Callable[[int], Column]
    """Converts on demand, so a column that the model does not use may hold anything."""
    floats: Callable[[list[int]], Floats | None] = lambda _: None
    """The given columns as one matrix, where they are plain numbers and that is quicker than taking each."""

    def select(self, positions: Sequence[int]) -> "Table":
        names = self.names and tuple(self.names[position] for position in positions)
        return Table(
            names,
            (self.shape[0], len(positions)),
            lambda i: self.column(positions[i]),
            lambda chosen: self.floats([positions[i] for i in chosen]),
        )


def column_of(values: Any) -> Column:
    """A column from a sequence of Python or NumPy values."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        return unmasked(values)
    kinds = set(map(type, values))
    if kinds <= {float, type(None)}:
        return np.array(values, np.float64)
    if kinds in ({int}, {bool}) and (numbers := np.array(values)).dtype.kind in "biu":
        return numbers
    seen: dict[Any, int] = {None: -1}
    index = np.array([seen.setdefault(value, len(seen) - 1) for value in values], np.intp)
    return Factor([value.item() if isinstance(value, np.str_ | np.number) else value for value in seen][1:], index)


def unmasked(array: Array) -> Array:
    """A plain array, with NaN where a masked array has no value."""
    if hasattr(array, "mask"):
        return np.where(array.mask, np.nan, np.asarray(array))
    return np.asarray(array)


def factorize(column: Column) -> Factor:
    """See a column of numbers as labels."""
    if isinstance(column, Factor):
        return column
    if column.dtype.kind in "iu" and len(column):
        least, most = int(column.min()), int(column.max())
        if most - least < min(len(column), 1024):  # Months, classes and the like need no sorting.
            return Factor(range(least, most + 1), np.subtract(column, column.min(), dtype=np.intp, casting="unsafe"))
    values, index = np.unique(column, return_inverse=True)
    return Factor(values.tolist(), index)


def take_column(table: Table, position: int) -> Column:
    try:
        return table.column(position)
    except TypeError as error:
        name = table.names[position] if table.names else position
        raise InputError(f"Column {name!r} must hold one number or label in each row ({error}).") from error
